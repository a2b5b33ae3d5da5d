from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from toy_city import SOUTH, WEST, toy_city

from mesa_tima import TimaError
from mesa_tima.city.places import new_place
from mesa_tima.geometry import haversine_km
from mesa_tima.population import commutes, day_points, expected_residents, population_notes, synthesise
from mesa_tima.population.pooling import pooled_points
from mesa_tima.vocabulary import INDUSTRIES


@pytest.fixture(scope="module")
def toy():
    return toy_city()


@pytest.fixture(scope="module")
def everyone(toy):
    return synthesise(toy, "all")


def by_zone(residents, mask=None):
    rows = residents if mask is None else residents[mask]
    return rows.groupby("home_zone", observed=False)["weight"].sum().to_numpy()


def km(city, one, other):
    points = day_points(city)
    return haversine_km(
        *(points[axis].to_numpy()[rows] for rows in (one, other) for axis in ("latitude", "longitude"))
    )


def test_everyone_is_the_census_in_whole_households(toy, everyone):
    residents = everyone.residents
    assert residents.resident.tolist() == list(range(1, toy.zones.population.sum() + 1))
    np.testing.assert_array_equal(by_zone(residents), toy.zones.population)
    found = residents.groupby(["home_zone", "sex", "age"], observed=False).size().to_numpy()
    assert np.abs(found - toy.margins.sex_age.ravel()).sum() / 2 < 0.03 * len(residents)
    homes = residents.assign(home=everyone.home).groupby("household")
    assert (homes.home.nunique() == 1).all()
    assert (homes.resident.min() == homes.resident.min().index).all()
    assert (homes.size() == homes.household_size.first()).all()
    assert (homes.age_years.max()[~homes.group_quarters.any()] >= 18).all()


def test_ages_follow_the_fine_bands_of_each_zone(example):
    zones = example.zones.zone[example.zones.population > 800][:10]
    residents = synthesise(example, "all", homes=zones).residents
    band = np.digitize(residents.age_years, example.ages.lower_years) - 1
    census = example.ages.counts[zones.index].sum(axis=1)
    found = pd.crosstab(residents.home_zone.cat.codes, band).reindex(
        columns=range(census.shape[1]), fill_value=0
    )
    assert np.abs(found.to_numpy() - census).sum() / 2 < 0.02 * len(residents)


@pytest.mark.parametrize("size", [{"residents_per_zone": 7}, {"sample": 0.2}, {"residents_per_zone": "all"}])
def test_a_split_population_equals_the_whole(toy, size):
    whole = synthesise(toy, seed=3, **size)
    zones = toy.zones.zone.tolist()
    parts = [synthesise(toy, seed=3, homes=homes, **size) for homes in (zones[:3], zones[3:6], zones[6:])]
    pd.testing.assert_frame_equal(
        pd.concat([part.residents for part in parts], ignore_index=True), whole.residents
    )
    for name in ("keys", "home", "work", "school"):
        np.testing.assert_array_equal(np.concatenate([getattr(p, name) for p in parts]), getattr(whole, name))
    pd.testing.assert_frame_equal(parts[1].households, whole.households)
    assert parts[0].last_id == len(whole.residents)
    assert not whole.residents.equals(synthesise(toy, seed=4, **size).residents)


@pytest.mark.parametrize("per_zone", [1, 10])
def test_few_residents_a_zone_are_unbiased(toy, everyone, per_zone):
    runs = [synthesise(toy, per_zone, seed=seed).residents for seed in range(60)]
    np.testing.assert_allclose(by_zone(runs[0]), toy.zones.population)
    pooled = pd.concat(runs)
    mean_size = np.average(pooled.household_size, weights=pooled.weight)
    assert mean_size == pytest.approx(everyone.residents.household_size.mean(), rel=0.06)
    assert per_zone == 1 or len(pooled) / 60 == pytest.approx(
        expected_residents(toy, per_zone).sum(), rel=0.04
    )


def test_a_sample_has_equal_weights_and_full_workplaces(example):
    def colleagues(sample):
        residents = synthesise(example, sample=sample).residents
        assert (residents.weight == 1 / sample).all()
        assert residents.weight.sum() == pytest.approx(example.zones.population.sum(), rel=0.02)
        return residents.groupby("workplace").resident.transform("size").clip(upper=12).mean()

    assert colleagues(0.03) == pytest.approx(colleagues(0.5), rel=0.1)


def test_large_places_keep_their_own_staff_in_a_sample(example):
    is_large = np.arange(len(example.pois)) < 20
    pois = example.pois.assign(size=example.pois["size"] * np.where(is_large, 300, 1))
    city = replace(example, pois=pois)
    rows = np.flatnonzero(is_large & (day_points(city).jobs[: len(pois)] > 200))
    pooled = pooled_points(city, 0.01, seed=0)
    assert len(rows) > 3 and (pooled[rows] == rows).all()
    assert (pooled[: len(pois)] != np.arange(len(pois))).mean() > 0.5


@pytest.mark.parametrize("sample", [0, -0.1, 1.5, 10, float("nan"), "0.1", True])
def test_a_sample_must_be_a_share(toy, sample):
    with pytest.raises(TimaError, match="above 0 and at most 1"):
        synthesise(toy, sample=sample)


def test_a_sample_of_nobody_is_refused(toy):
    with pytest.raises(TimaError, match="holds no household"):
        synthesise(toy, sample=1e-9)


def test_households_fit_their_table_and_group_quarters_are_not_families(toy):
    population = toy.zones.population
    in_households = (population * np.where(population.index == 1, 0.7, 1)).mask(population.index == 2, 0)
    n_households = in_households / np.where(population.index % 2, 2.6, 3.2)
    table = pd.DataFrame(
        {"zone": toy.zones.zone, "households": n_households, "household_population": in_households}
    )
    residents = synthesise(replace(toy, households=table.assign(size_1=0.2 * n_households)), "all").residents
    is_head = (residents.household == residents.resident) & ~residents.group_quarters
    np.testing.assert_allclose(by_zone(residents, is_head), n_households, rtol=0.05)
    np.testing.assert_allclose(
        by_zone(residents, is_head & (residents.household_size == 1)), 0.2 * n_households, rtol=0.08
    )
    np.testing.assert_allclose(
        by_zone(residents, residents.group_quarters), population - in_households, atol=5
    )
    assert (residents.household_size[residents.group_quarters] == 1).all()


@pytest.mark.parametrize("without", [(), ("male_",)])
def test_children_learn_and_only_adults_work(without):
    city = toy_city(without=without)
    people = synthesise(city, "all")
    residents, age = people.residents, people.residents.age_years
    works = residents.workplace.notna()
    assert age[works].min() == 16
    assert (works == (residents.industry != "not employed")).all() and (works == (people.work >= 0)).all()
    expected = 0.45 * len(residents) if without else np.nansum(city.margins.sex_industry)
    assert works.sum() == pytest.approx(expected, rel=0.1)
    assert residents.school[age.between(5, 17)].notna().all()
    is_free = (age >= 18) & ~works & residents.school.isna()
    assert residents.school[(age < 5) & ~is_free.groupby(residents.household).transform("any")].notna().all()
    assert ("the census counts none" in population_notes(city)[2]) == bool(without)


def test_homes_are_spread_within_their_zones(toy, everyone):
    homes = day_points(toy).iloc[everyone.home]
    zone = everyone.residents.home_zone.cat.codes
    assert shapely.contains_xy(toy.zones.geometry.to_numpy()[zone], homes.longitude, homes.latitude).all()
    assert len(homes) / homes.latitude.nunique() == pytest.approx(50, rel=0.1)


@pytest.mark.parametrize("n_districts", [640, 3])
def test_nobody_commutes_to_the_far_zone(monkeypatch, n_districts):
    monkeypatch.setattr(commutes, "_N_DISTRICTS", n_districts)
    city = toy_city()
    city = replace(city, jobs=pd.DataFrame({"zone": city.zones.zone, "jobs": [500.0] * 9 + [0.0]}))
    people = synthesise(city, "all")
    for points in (people.work, people.school):
        assert km(city, people.home[points >= 0], points[points >= 0]).max() < 12


def test_workplaces_fill_the_jobs_of_each_industry_and_prefer_the_near(toy):
    jobs = pd.DataFrame(0.0, toy.zones.index, INDUSTRIES)
    jobs.loc[[0, 8], :] = [[300], [100]]
    jobs["construction"] = np.where(jobs.index == 4, 50.0, 0)
    city = replace(toy, jobs=jobs.assign(jobs=jobs.sum(axis=1), zone=toy.zones.zone))
    people = synthesise(city, "all", homes=toy.zones.zone[:9])
    works = people.work >= 0
    workers, points = people.residents[works], day_points(city).iloc[people.work[works]]
    zone = points.zone.to_numpy()
    assert (workers.industry.cat.codes.to_numpy() - 1 == points.industry).all()
    assert (workers.workplace.to_numpy() == points.id).all()
    assert set(zone[workers.industry == "construction"]) == {"z4"}
    assert (zone == "z0").sum() / np.isin(zone, ["z0", "z8"]).sum() == pytest.approx(0.75, abs=0.04)
    assert (zone[workers.home_zone == "z8"] == "z8").mean() > 2 * (
        zone[workers.home_zone == "z0"] == "z8"
    ).mean()
    assert set(points.role) >= {"place", "work"}
    n_left = round(4850 - np.nansum(toy.margins.sex_industry))
    assert f"{n_left:,} are left to people from outside" in population_notes(city)[3]


def test_jobs_without_sectors_are_filled_in_proportion(toy):
    # So few that the known places alone could hold all of them.
    jobs = pd.DataFrame({"zone": toy.zones.zone, "jobs": 0.0})
    jobs.loc[[0, 4, 8], "jobs"] = 10, 20, 70
    city = replace(toy, jobs=jobs)
    work = synthesise(city, "all", homes=toy.zones.zone[:9]).work
    shares = day_points(city).zone[work[work >= 0]].astype(str).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"z0": 0.1, "z4": 0.2, "z8": 0.7}, abs=0.03)


def test_pupils_fill_the_schools_of_their_grade(toy):
    enrolment = pd.DataFrame(0.0, range(3), [f"age_{age}" for age in range(3, 19)])
    enrolment.loc[:1, "age_5":"age_10"], enrolment.loc[2, "age_11":"age_17"] = [[150], [50]], 200
    schools = enrolment.assign(
        school_id=["big", "small", "high"],
        name="",
        latitude=SOUTH + np.array([0.01, 0.05, 0.03]),
        longitude=WEST + 0.03,
        zone=pd.Categorical(["z1", "z7", "z4"], dtype=toy.pois.zone.dtype),
    )
    residents = synthesise(replace(toy, schools=schools), "all", homes=toy.zones.zone[:9]).residents
    assert set(residents.school[residents.age_years.between(11, 17)]) == {"high"}
    shares = residents.school[residents.age_years.between(5, 10)].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"big": 0.75, "small": 0.25}, abs=0.05)


def test_a_new_place_moves_nobody(toy, everyone):
    shop = new_place(
        "supermarket", poi_id="new", latitude=SOUTH + 0.01, longitude=WEST + 0.01, zones=toy.zones
    )
    city = toy.with_places(shop)
    people = synthesise(city, "all")
    pd.testing.assert_frame_equal(people.residents, everyone.residents)
    assert day_points(city).id[len(toy.pois)] == "new"
    for name in ("home", "work", "school"):
        before, after = (getattr(each, name) for each in (everyone, people))
        np.testing.assert_array_equal(
            day_points(toy).latitude[before[before >= 0]], day_points(city).latitude[after[after >= 0]]
        )


OWN = pd.DataFrame(
    {
        "Home Zone": ["z0", "z1", "z0", "z0", "z2", "z2"],
        "household_id": ["a", "b", "a", "a", None, None],
        "gender": ["F", "M", "m", "f", "female", None],
        "age": ["41", "25-34", "9", "7.5", "over 60", None],
        "school": [None, None, "Oak", "Oak", None, None],
        "workplace": ["Acme", "Acme", None, None, "p7", None],
        "work_zone": ["z5", None, None, None, None, None],
    }
)


def test_own_people_keep_their_households_schools_and_workplaces(toy, tmp_path):
    people = synthesise(toy, people=OWN)
    residents = people.residents
    assert residents.household.tolist() == [1, 2, 1, 1, 5, 6]
    assert residents.sex[:5].tolist() == ["female", "male", "male", "female", "female"]
    assert residents.age_years[[0, 2, 3]].tolist() == [41, 9, 7]
    assert 25 <= residents.age_years[1] <= 34 and residents.age_years[4] >= 60
    assert residents.workplace.fillna("").tolist() == ["Acme", "Acme", "", "", "p7", ""]
    assert people.work[0] == people.work[1] and day_points(toy).zone[people.work[0]] == "z5"
    assert people.work[[2, 3, 4, 5]].tolist() == [-1, -1, 7, -1]
    assert people.school[2] == people.school[3] >= 0 and (people.school[[0, 1, 4, 5]] == -1).all()
    assert people.home[0] == people.home[2] == people.home[3]

    OWN.to_csv(tmp_path / "people.csv", sep=";", index=False)
    part = synthesise(toy, people=str(tmp_path / "people.csv"), homes=["z1"])
    pd.testing.assert_frame_equal(part.residents, residents[1:2].reset_index(drop=True))
    assert part.work.tolist() == [people.work[1]]


def test_own_staff_work_at_their_school_unless_the_id_is_a_number(toy):
    own = pd.DataFrame(
        {"home_zone": "z0", "age": [9, 40], "school": ["Oak", None], "workplace": [None, "Oak"]}
    )
    own = own.assign(school_zone=["z1", None], work_zone=[None, "z5"])
    named, numbered = (synthesise(toy, people=table) for table in (own, own.replace("Oak", "7")))
    assert named.work[1] == named.school[0]
    assert day_points(toy).zone[[numbered.school[0], numbered.work[1]]].tolist() == ["z1", "z5"]


def test_what_own_people_lack_is_said(toy, tmp_path):
    own = pd.DataFrame({"Zone": ["z3", "z1"], "Gender": "f", "age": 30, "hh": 1, "School ID": None})
    own.to_csv(tmp_path / "own.csv", index=False)
    assert synthesise(toy, people=own).residents.home_zone.tolist() == ["z3", "z1"]
    for source in (own, tmp_path / "own.csv"):
        assert population_notes(toy, source) == [
            "The people have no household column, so everyone lives alone.",
            "The people have no workplace column, so workplaces are drawn by industry and distance.",
        ]
    with pytest.raises(TimaError, match="people or a sample, not both"):
        synthesise(toy, sample=0.5, people=own)


def test_a_drawn_population_can_be_given_back(toy, everyone):
    again = synthesise(toy, people=everyone.residents, seed=9)
    pd.testing.assert_frame_equal(again.residents, everyone.residents)
    np.testing.assert_array_equal(again.work, everyone.work)
    np.testing.assert_array_equal(again.school, everyone.school)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"household_id": "a"}, "column household_id, row 2: .* different home zones"),
        ({"Home Zone": "nowhere"}, "row 1: 'nowhere' is not a zone"),
        ({"age": 130}, "column age, row 1: '130' is not an age"),
        ({"work_zone": ["z5", "z6", None, None, None, None]}, "row 2: 'z6' is a second zone"),
        ({"group_quarters": "perhaps"}, "neither true nor false"),
    ],
)
def test_bad_people_are_named(toy, change, message):
    with pytest.raises(TimaError, match=message):
        synthesise(toy, people=OWN.assign(**change))
