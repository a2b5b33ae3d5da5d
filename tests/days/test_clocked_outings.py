"""Where the outings of TIMA with a clock go, against brute force, and what scenarios do to its days."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, stays_at
from pandas.testing import assert_frame_equal
from scipy.stats import chisquare
from toy_city import SOUTH, WEST, finished, toy_city

import mesa_tima as mt
from mesa_tima.city.categorise import find_kinds
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.geometry import haversine_km
from mesa_tima.priors.calibration import Calibration

SIZE = {"n_days": 3, "residents_per_zone": 30, "rng": 3}
EXPLORATION = 0.4
NEW_SHOP = {"kind": "supermarket", "latitude": SOUTH + 0.025, "longitude": WEST + 0.015, "size": 6}


def daily(purpose, depart=480, arrive=540):
    """A survey in which everyone makes one outing a day."""
    trips = pd.DataFrame({"depart": [depart, 700], "arrive": [arrive, 720], "purpose": [purpose, "home"]})
    return trips.assign(person=1, age=70, worker=False, day="Monday")


@pytest.fixture(scope="module")
def town():
    city = toy_city(n_places=48, categories=["retail", "health"])
    turn = np.arange(48) % 3
    kinds = np.where(city.pois.category == "retail", np.where(turn, "supermarket", "clothes"), "")
    kinds = np.where(kinds == "", np.where(turn, "hospital", "food_bank"), kinds)
    known = city.pois.kind.cat.categories
    kinds = pd.Categorical([find_kinds(kind)[0] for kind in kinds], known)
    return replace(city, pois=city.pois.assign(kind=kinds, size=1.0 + np.arange(48) % 5))


def shoppers(town, purpose="groceries", survey=None, n=6000, **settings):
    people = pd.DataFrame({"home_zone": ["z0"] * n, "age_years": 80, "industry": "not employed"})
    priors = mt.Priors.load("routine")
    for column, value in {"explore_": EXPLORATION, "race_": 1, "income_": 1, "income_high": 0.5}.items():
        priors.table[[name for name in priors.table if name.startswith(column)]] = float(value)
    survey = daily(purpose) if survey is None else survey
    return finished(
        ClockedTIMA(town, None, priors, survey=survey, people=people, alpha=1.5, rng=0, **settings)
    )


def outings_and_pull(model):
    """Each resident's place on each day or -1, their distances to the places, and the places' weights."""
    pois, stays = model.city.pois, model.stays
    homes, out = stays.drop_duplicates("resident"), stays[stays.intent != "home"]
    places = np.full((len(homes), model.n_days), -1)
    places[out.resident - 1, out.start.dt.day - 1] = out.poi_id.cat.codes
    north, east = (homes[[axis]].to_numpy(float) for axis in ("latitude", "longitude"))
    km = haversine_km(north, east, pois.latitude.to_numpy(), pois.longitude.to_numpy()).clip(0.01)
    affinity = np.where(model.city.zones.income.to_numpy()[pois.zone.cat.codes] == "high", 0.5, 1)
    return places, km, (pois["size"] * affinity * (pois.kind == "supermarket")).to_numpy() * km**-1.5


def shares(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def assert_follows(places, chances):
    counts, expected = np.bincount(places, minlength=chances.shape[1]), chances.sum(axis=0)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.001


@pytest.mark.parametrize("scenario", [None, mt.Scenario(new_place=[NEW_SHOP, NEW_SHOP | {"size": 2}])])
def test_outings_explore_and_return_with_exact_probabilities(town, scenario):
    places, _, pull = outings_and_pull(shoppers(town, n_days=4, scenario=scenario))
    visits = np.zeros_like(pull)
    for day, today in enumerate(places.T):
        new = shares(pull * (visits == 0))
        assert_follows(today, EXPLORATION * new + (1 - EXPLORATION) * shares(visits) if day else new)
        visits[np.arange(len(today)), today] += 1


def test_a_calibration_weighs_the_places(town):
    by_zone = pd.Series(np.arange(1.0, 11), town.zones.zone)
    calibration = Calibration(
        "toy", town.fingerprint, 0.8, np.array([2.0]), np.array([1, 3.0]), np.ones(6), by_zone, {"alpha": 1.5}
    )
    places, km, pull = outings_and_pull(shoppers(town, n_days=1, calibration=calibration))
    pull *= km**0.3 * np.where(km < 2, 1, 3) * by_zone.to_numpy()[town.pois.zone.cat.codes]
    assert_follows(places[:, 0], shares(pull))


def test_nobody_returns_to_a_place_out_of_the_diarys_reach(town):
    places, km, _ = outings_and_pull(shoppers(town, survey=daily("groceries", 535), n_days=2))
    first_km, returns = km[np.arange(len(km)), places[:, 0]], places[:, 0] == places[:, 1]
    # Five minutes and five to spare reach about 2 km.
    assert returns[first_km < 1.8].mean() == pytest.approx(1 - EXPLORATION, abs=0.06)
    assert (first_km > 2.2).sum() > 100 and not returns[first_km > 2.2].any()


def test_a_closed_shops_customers_go_to_another_and_nobody_else_moves(town):
    usual, _, pull = outings_and_pull(shoppers(town, n_days=1))
    shop = np.bincount(usual[:, 0]).argmax()
    places = outings_and_pull(shoppers(town, n_days=1, scenario=mt.Scenario(closure={"id": f"p{shop}"})))[0]
    assert (places == usual)[usual != shop].all() and (places >= 0).mean() > 0.999
    pull[:, shop] = 0
    assert_follows(places[places >= 0], shares(pull)[places[:, 0] >= 0])
    closed = shoppers(town, n_days=1, n=100, scenario=mt.Scenario(closure={"kind": "supermarket"}))
    assert set(closed.stays.intent) == {"home"}


def test_patients_go_to_no_food_bank_and_unlisted_outings_go_to_jobs(town):
    stays = shoppers(town, "medical", n_days=2, n=200).stays.merge(town.pois, on="poi_id")
    assert len(stays) == 400 and set(stays.kind) == {"hospital"}
    model = shoppers(town, "meal", n_days=1, n=200)
    meals = model.stays.query("intent == 'food'")
    assert len(meals) == 200 and meals.poi_id.isna().all() and "meal" in model.notes[0]
    closed = shoppers(town, "meal", n_days=1, n=200, scenario=mt.Scenario(closure={"category": "food"}))
    assert set(closed.stays.intent) == {"home"}


@pytest.fixture(scope="module")
def plain(example):
    return finished(ClockedTIMA(example, **SIZE))


def under(plain, **effects):
    model = finished(ClockedTIMA(plain.city, scenario=mt.Scenario(**effects), **SIZE))
    check_stays(model, 3)
    return model


def ratios(model, plain, members=None):
    """Stays by intent, over those of the plain run."""
    stays = [
        run.stays[run.stays.resident.isin(members)] if members is not None else run.stays
        for run in (model, plain)
    ]
    return stays[0].intent.value_counts() / stays[1].intent.value_counts()


def untouched(model, plain):
    columns = ["resident", "start", "end", "intent", "latitude", "longitude", "host"]
    differing = pd.concat([model.stays[columns], plain.stays[columns]]).drop_duplicates(keep=False)
    return 1 - differing.resident.nunique() / len(plain.population)


@pytest.mark.parametrize("share", [0, 0.4, 1.5])
def test_a_share_of_one_activity_leaves_the_others(plain, share):
    changed = ratios(under(plain, change={"food": share}), plain)
    assert changed.food == pytest.approx(share, rel=0.07)
    assert np.allclose(changed[["retail", "arts", "visit", "school", "health"]], 1, atol=0.02)


def test_effects_keep_to_their_days(plain):
    stays = under(plain, change={"outings": 0, "work": 0, "school": 0, "start": 2, "end": 2}).stays
    out, usual = (table[table.intent != "home"] for table in (stays, plain.stays))
    assert ((out.end <= "2024-01-02") | (out.start >= "2024-01-03")).all()
    assert (out.start >= "2024-01-03").sum() == pytest.approx((usual.start >= "2024-01-03").sum(), rel=0.03)
    assert_frame_equal(*(table[table.end < "2024-01-02"].reset_index(drop=True) for table in (out, usual)))


def test_one_shop_more_or_less_touches_few_diaries(plain):
    busiest = plain.stays.poi_id[plain.stays.intent == "retail"].mode()[0]
    spot = plain.city.pois.set_index("poi_id").loc[busiest]
    opened = under(
        plain, new_place={"kind": "supermarket", "latitude": spot.latitude, "longitude": spot.longitude}
    )
    closed = under(plain, closure={"id": busiest})
    assert (opened.stays.poi_id == "new-1").any() and not (closed.stays.poi_id == busiest).any()
    assert 0.98 < untouched(opened, plain) < 1 and 0.98 < untouched(closed, plain) < 1


def test_a_capacity_turns_visitors_away_but_not_staff(plain):
    changed = ratios(under(plain, closure={"category": "food", "capacity": 0.5}), plain)
    assert changed.food == pytest.approx(0.5, abs=0.04) and changed.work > 0.93


def test_closed_schools_keep_pupils_staff_and_one_parent_at_home(plain):
    model, people = under(plain, closure={"category": "education"}), plain.population
    pois = plain.city.pois
    at_schools = model.stays.poi_id.isin(pois.poi_id[pois.category == "education"])
    assert not at_schools.any() and not (model.stays.intent == "education").any()
    assert ratios(model, plain, people.resident[people.age_years.between(5, 17)]).school == 0
    adults = people[people.age_years >= 18]
    is_minding = adults.household.isin(people.household[people.age_years.between(5, 11)])
    all_work = adults.workplace.notna().groupby(adults.household).transform("all")
    working = adults.resident.isin(model.stays.resident[model.stays.intent == "work"])
    assert not working[is_minding & all_work].groupby(adults.household).all().any()
    assert ratios(model, plain, adults.resident[is_minding & ~all_work]).work > 0.8
    now = stays_at(model, "2024-01-02 11:00")
    at_home = adults.resident.isin(now.resident[now.intent == "home"])
    assert at_home[is_minding].groupby(adults.household).any().mean() > 0.97
    assert ratios(model, plain).health <= 1


def test_more_visits_go_to_more_homes(plain):
    assert ratios(under(plain, change={"visit": 1.5}), plain).visit == pytest.approx(1.5, abs=0.12)


def test_working_from_home_follows_the_industry_and_holds_all_week(plain):
    model, people = under(plain, change={"work_from_home": 1}), plain.population
    commuters = (set(run.stays.resident[run.stays.intent == "work"]) for run in (plain, model))
    before, after = (people.industry[people.resident.isin(each)].value_counts() for each in commuters)
    assert (after / before)["finance and real estate"] == pytest.approx(0.33, abs=0.1)
    assert (after / before)["arts and food services"] == pytest.approx(0.92, abs=0.06)


def test_staying_nearer_home_shortens_returns_too(example):
    def km_from_home(scenario):
        model = ClockedTIMA(example, n_days=21, rng=0, scenario=scenario)
        stays = finished(model).stays
        homes = stays.groupby("resident")[["latitude", "longitude"]].transform("first")
        is_return = stays.duplicated(["resident", "poi_id"]) & stays.intent.isin(["retail", "food", "arts"])
        km = haversine_km(stays.latitude, stays.longitude, homes.latitude, homes.longitude)
        return km[is_return & (stays.start.dt.day >= 19)].mean()

    assert km_from_home(mt.Scenario(change={"nearer_home": 2, "start": 19})) < 0.85 * km_from_home(None)


def test_priors_change_how_often_from_the_start_or_mid_run(plain):
    def trips_after_day_one(model):
        so_far = finished(model).datacollector.get_model_vars_dataframe().trips_per_person
        return so_far.iloc[-1] - so_far[143]

    switched, pandemic = ClockedTIMA(plain.city, **SIZE), ClockedTIMA(plain.city, priors="pandemic", **SIZE)
    for _ in range(144):
        switched.step()
    switched.set_priors("pandemic")
    assert max(map(trips_after_day_one, (switched, pandemic))) < 0.75 * trips_after_day_one(plain)
    changed = ratios(pandemic, plain)
    assert changed.food == pytest.approx(0.36, abs=0.06) and changed.retail == pytest.approx(0.99, abs=0.1)


def test_an_inferred_ordinary_week_is_ordinary(plain):
    priors = mt.Priors.load("routine")
    priors.table[priors.table.filter(like="interest").columns] *= 0.5
    priors.metadata["name"] = "inferred routine"
    assert_frame_equal(finished(ClockedTIMA(plain.city, priors=priors, **SIZE)).stays, plain.stays)


def test_mid_run_calls_act_at_once_and_only_on_those_concerned(plain):
    model, people = ClockedTIMA(plain.city, **SIZE), plain.population
    for _ in range(144 + 66):
        model.close([])  # deciding again must change nothing
        model.step()
    so_far = [run.stays[run.stays.end < "2024-01-02 11:00"].reset_index(drop=True) for run in (model, plain)]
    assert_frame_equal(*so_far)
    model.close(category="education")
    toddlers = people[(people.age_years < 5) & (people.household_size > people.household_children)]
    model.keep_home(toddlers.resident.tolist())
    now = stays_at(finished(model), "2024-01-02 14:00").merge(people)
    at_home = now[now.intent == "home"]
    assert (
        not now.intent.isin(["education"]).any()
        and not (now.intent[now.age_years.between(5, 17)] == "school").any()
    )
    assert toddlers.resident.isin(at_home.resident).all()
    assert toddlers.household.isin(at_home.household[at_home.age_years >= 18]).all()
