"""Households, jobs and schools, in a town whose two tracts have 1,200 + 2,400 and 300 + 0 people."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from city_files import IDS, acs, census, places, town, zones

import mesa_tima as mt
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import INDUSTRIES

TRACTS = [IDS[0][:11], IDS[2][:11]]


def by_tract(**columns):
    return pd.DataFrame({"tract": TRACTS, **columns})


def schools(**columns):
    return places(2, school_id=["a", "b"], **columns)


def pupils(city):
    return [
        {age: n for age, n in row.items() if n} for row in city.schools.filter(like="age_").to_dict("records")
    ]


def test_a_tracts_households_are_shared_by_population():
    given = by_tract(households=[1200, 100], mean_household_size=[2.5, 3], one_person_households=[300, 10])
    table = town(households=given).households
    assert list(table) == ["zone", "households", "household_population", "size_1"]
    np.testing.assert_allclose(
        table.iloc[:, 1:], [[400, 1000, 100], [800, 2000, 200], [100, 300, 10], [0, 0, 0]]
    )


def test_another_years_population_is_not_taken_for_group_quarters():
    given = by_tract(population=[1800, 300], households=[600, 0], mean_household_size=[3, None])
    table = town(households=given).households
    np.testing.assert_allclose(table.household_population, [1200, 2400, 0, 0])
    np.testing.assert_allclose(table.households, [400, 800, 0, 0])


def test_households_as_the_acs_spells_them_in_the_census_or_beside_it():
    cells = {f"B11016_{n:03}E": [n, n, n, 0] for n in range(2, 17)} | {"B11016_001E": [124, 124, 124, 0]}
    inside = town(census=census(**cells, B25010_001E=2.0)).households
    assert inside.iloc[0, 1:].tolist() == [124, 248, 10, 14, 16, 18, 20, 22, 24, 2]
    given = [pd.DataFrame({"GEOID": IDS, **cells}), by_tract(B26001_001E=[900, 0])]
    beside = town(households=given).households
    assert beside.household_population.tolist() == [900, 1800, 300, 0]
    pd.testing.assert_frame_equal(beside.filter(like="size"), inside.filter(like="size"))


def test_sizes_with_an_open_end():
    sizes = {"1 person": [300, 30], "2 people": [600, 30], "3 or more people": [300, 40]}
    table = town(households=by_tract(**{f"{name} in household": n for name, n in sizes.items()})).households
    assert table.iloc[0, 1:].to_dict() == {"households": 400, "size_1": 100, "size_2": 200}


def test_a_tracts_jobs_follow_its_places_to_uninhabited_zones_too():
    pois = places(4).iloc[[0, 1, 3, 3, 3, 3]]
    assert town(pois=pois, jobs=by_tract(jobs=[10, 600])).jobs.jobs.tolist() == [5, 5, 100, 500]


def test_lodes_blocks_and_sectors():
    blocks = [int(IDS[0] + "001"), int(IDS[0] + "002"), int(IDS[3] + "000"), 60590001001000]
    sectors = {f"CNS{n:02}": [n, n, 0, 5] for n in range(1, 21)}
    wac = pd.DataFrame({"w_geocode": blocks, "C000": [210, 210, 0, 100], "CA01": 9, **sectors})
    jobs = town(jobs=wac).jobs
    assert jobs.jobs.tolist() == [420, 0, 0, 0]
    assert (jobs.loc[0, list(INDUSTRIES)] / 2).tolist() == [3, 4, 5, 6, 7, 11, 9, 21, 39, 31, 35, 19, 20]
    tracts = [*TRACTS, "06037101130", "06037101140"]
    assert town(zones=zones(tracts), census=census(id=tracts), jobs=wac).jobs.jobs.tolist() == [420, 0, 0, 0]


def test_a_merged_sector_is_split_as_the_residents_work():
    given = pd.DataFrame({"zone": IDS[:1], "jobs": 100, "trade": 70, "public_administration": 30})
    jobs = town(census=acs(), jobs=given).jobs.iloc[0]
    # The census has 10 × (8 + 35) people in wholesale, and 10 × (9 + 36) in retail.
    shares = jobs[["wholesale trade", "retail trade", "public administration"]].tolist()
    assert shares == pytest.approx([70 * 43 / 88, 70 * 45 / 88, 30], rel=0.001)


def test_commutes_are_summed_by_destination():
    commutes = pd.DataFrame({"geoid_o": IDS[:3], "geoid_d": [IDS[3], IDS[3], IDS[0]], "commuters": [4, 4, 1]})
    assert town(jobs=commutes).jobs.jobs.tolist() == [1, 0, 0, 8]


def test_a_state_wide_table_of_jobs_may_leave_out_block_groups_but_not_be_of_another_year():
    ids = [f"06037{1000 + n // 2}00{1 + n % 2}" for n in range(40)]

    def build(job_ids):
        people = pd.DataFrame({"id": ids[:20], "population": 900})
        return town(zones=zones(ids[:20]), census=people, jobs=pd.DataFrame({"id": job_ids, "jobs": 1}))

    assert build(ids[::2]).jobs.jobs.tolist() == [1, 0] * 10
    with pytest.raises(TimaError, match=r"Only 7 of 10 ids \(70%\) match"):
        build([zone[:-2] + "11" for zone in ids[:6:2]] + ids[6:])


@pytest.mark.parametrize(
    "columns",
    [
        {"grade_pre_k": [10, 0], "Grade K": [10, 0], "grade_1": [10, 0], "grade_12": [0, 7]},
        {"Reception": [10, 0], "year_1": [10, 0], "year_2": [10, 0], "year_13": [0, 7]},
        {"enrolment": [30, 7], "min_age": [4, 17], "max_age": [6, 17]},
        {"enrollment": [30, 7], "GSLO": ["PK", "12"], "GSHI": ["01", "12"]},
        {"pupils": [30, 7], "grades": ["Pre-K to 1", "12"]},
    ],
)
def test_pupils_by_age(columns):
    city = town(schools=schools(**columns))
    assert pupils(city) == [{"age_4": 10, "age_5": 10, "age_6": 10}, {"age_17": 7}]
    assert city.schools.zone.tolist() == IDS[:2] and len(city.pois) == 4


def test_dropped_schools_are_counted():
    given = places(4, grade_1=[5, 6, 0, 8]).assign(latitude=[34.005, None, 34.005, 50])
    summary = town(schools=given).summary
    for note in (
        "1 schools without coordinates, with 6",
        "1 schools outside the zones",
        "1 schools without pupils",
    ):
        assert note in summary


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"households": by_tract(households=9).assign(tract=["a", "b"])}, "No id of the households table"),
        ({"households": by_tract(population=9)}, "no column households"),
        ({"households": by_tract(households=[9000, 900])}, "9,900 households where 3,900 people live"),
        ({"households": by_tract(households=100, mean_household_size=250)}, "row 1: '250' is not a mean"),
        (
            {"households": by_tract(households=200, **{f"size_{n}": 1 / 7 for n in range(1, 8)})},
            "percentages",
        ),
        ({"jobs": by_tract(jobs=9).assign(tract=["a", "b"])}, "No id of the jobs table"),
        ({"jobs": by_tract(jobs=[1, -1])}, "column jobs, row 2: '-1' is negative"),
        ({"jobs": by_tract(jobs=0)}, "counts no job"),
        ({"jobs": by_tract(jobs=[1, 2]).assign(tract=TRACTS[0])}, "is there twice"),
        ({"jobs": by_tract(jobs=9, retail=9, construction=9)}, "18 jobs, but 36 in its sectors"),
        (
            {"jobs": pd.DataFrame({"h_geocode": [IDS[0] + "001"], "C000": 9})},
            "counts workers where they live",
        ),
        ({"schools": schools(grade_1=9).assign(latitude=10)}, "No school of the schools table lies inside"),
        ({"schools": schools(enrolment=9)}, "does not give its pupils' ages"),
        ({"schools": schools(enrolment=9, grades="first")}, "row 1: 'first' is not a pupil's grade"),
        ({"schools": schools(grade_1=9).assign(school_id="a")}, "row 2: 'a' is there twice"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(TimaError, match=message):
        town(**inputs)


def test_they_are_saved_cut_and_told(tmp_path):
    inputs = {
        "households": by_tract(households=[1200, 100]),
        "jobs": by_tract(jobs=[10, 60], retail=5),
        "schools": schools(grade_1=[9, 8]),
    }
    city = town(census=acs(), **inputs)
    city.save(tmp_path / "town")
    loaded = mt.City.load(tmp_path / "town")
    np.testing.assert_equal(tuple(loaded.ages), tuple(city.ages))
    for name in inputs:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(city, name))
        assert dataclasses.replace(city, **{name: None}).fingerprint != city.fingerprint
    for told in ("Ages: 23 bands", "Households: 1,300.", "Jobs: 70 in 4 zones", "Schools: 2, with 17 pupils"):
        assert told in loaded.summary
    part = loaded.within(TRACTS[1])
    assert part.jobs.jobs.tolist() == [30, 30] and part.households.zone.tolist() == IDS[2:]
    assert part.schools.empty and np.array_equal(part.ages.counts, city.ages.counts[2:])
    assert "Households: not given, so day models take them from US surveys" in town().summary
