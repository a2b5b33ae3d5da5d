import copy
import pickle

import mesa
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import chisquare
from toy_city import SIDE, SOUTH, WEST, finished, toy_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km

SIZE = {"residents_per_zone": 400, "rng": 3}
MIXED = mt.Scenario(
    change=[{"outings": 0.7, "work_from_home": 1, "nearer_home": 1.5, "start": 2, "end": 5}],
    closure=[{"id": [f"p{i}" for i in range(0, 300, 3)]}, {"category": "arts", "capacity": 0.5}],
)


@pytest.fixture(scope="module")
def town():
    return toy_city()


@pytest.fixture(scope="module")
def usual(town):
    return finished(mt.TIMA(town, **SIZE)).visits


def under(town, model_class=mt.TIMA, **effects):
    return finished(model_class(town, scenario=mt.Scenario(**effects), **SIZE))


def ratios(visits, usual):
    return visits.category.value_counts() / usual.category.value_counts()


def test_a_scenario_that_bites_nobody_changes_no_visit(town, usual):
    assert_frame_equal(under(town, change={"food": 1}).visits, usual)


def test_a_share_cuts_returns_and_explorations_and_sends_nobody_elsewhere(town, usual):
    visits = under(town, change={"food": 0.3, "arts": 0}).visits
    expected = dict.fromkeys(mt.CATEGORIES, 1) | {"food": 0.3, "arts": 0}
    assert ratios(visits, usual).to_dict() == pytest.approx(expected, abs=0.03)
    first = visits.dropna().groupby(["resident", "poi_id"], observed=True).cumcount() == 0
    assert first.equals(visits.dropna().action == "explore")


@pytest.mark.parametrize("model_class", [mt.TIMA, mt.Gravity, mt.EPR, mt.DensityEPR, mt.SocialEPR])
def test_when_a_whole_category_closes_its_visitors_stay_in(town, model_class):
    usual = finished(model_class(town, **SIZE)).visits
    closed = ["food", "arts", "education"]
    visits = under(town, model_class, closed=closed).visits
    assert not visits.category.isin(closed).any()
    n_usual = usual.category.isin(["retail", "other", "health"]).sum()
    assert visits.category.notna().sum() == pytest.approx(n_usual, rel=0.12)  # twice as many, if made up for


def test_the_mid_run_call_is_the_same_mechanism(town):
    model = mt.TIMA(town, **SIZE)
    for _ in range(15):  # day 3 starts at step 16
        model.step()
    model.close(category="food")
    assert_frame_equal(finished(model).visits, under(town, closure={"category": "food", "start": 3}).visits)


def test_customers_of_a_closed_shop_go_to_another_by_the_models_own_weights(town):
    settings = {"residents_per_zone": 100_000, "homes": ["z0"], "n_steps": 1, "rng": 1}
    usual = finished(mt.Gravity(town, **settings)).visits
    shop = usual.query("category == 'retail'").poi_id.mode()[0]
    visits = finished(mt.Gravity(town, scenario=mt.Scenario(closure={"id": shop}), **settings)).visits
    was_there = usual.poi_id == shop
    assert_frame_equal(visits[~was_there], usual[~was_there])

    others, home = town.pois.query("category == 'retail' and poi_id != @shop"), town.zones.iloc[0]
    km = haversine_km(home.latitude, home.longitude, others.latitude, others.longitude)
    weight = town.zones.population.to_numpy()[others.zone.cat.codes] / np.asarray(km)
    counts = visits.poi_id[was_there].value_counts()[others.poi_id[weight > 0]]
    assert counts.sum() == was_there.sum() > 1000
    assert chisquare(counts, weight[weight > 0] / weight.sum() * counts.sum()).pvalue > 0.001


def test_capacity_turns_away_its_share(town, usual):
    found = ratios(under(town, closure={"category": "food", "capacity": "25%"}).visits, usual)
    assert found[["food", "retail"]].tolist() == pytest.approx([0.25, 1], abs=0.02)


def test_a_change_keeps_to_its_group_area_and_days(town, usual):
    change = {"outings": 0, "age": "over 60", "area": ["z1", "z2"], "start": 2, "end": 2}
    model = under(town, change=change)
    people = model.population
    ids = people.resident[(people.age == "over 60") & people.home_zone.isin(["z1", "z2"])]
    visits = model.visits
    is_touched = visits.resident.isin(ids)
    assert_frame_equal(visits[~is_touched], usual[~is_touched])
    is_out = (visits[is_touched].action != "home").groupby(visits.step).any()
    assert is_out[~is_out].index.tolist() == list(range(9, 16))


def test_work_and_school_are_visits_to_ones_own_category(town, usual):
    model = under(town, change={"work_from_home": 1, "school": 0})

    def kept(is_in_group, category):
        ids = model.population.resident[is_in_group]
        return ratios(*(v[v.resident.isin(ids)] for v in (model.visits, usual)))[category]

    industry, is_child = model.population.industry, model.population.age == "under 18"
    assert kept(industry == "information", "other") == pytest.approx(1 - 0.72, abs=0.06)
    assert kept(industry == "retail trade", "retail") == pytest.approx(1 - 0.14, abs=0.06)
    assert kept(is_child, "education") == 0
    assert kept(is_child, "other") == pytest.approx(1, abs=0.05)


def test_nearer_home_and_priors_are_those_of_the_constructor(town):
    assert_frame_equal(
        under(town, change={"nearer_home": 1.5}).visits, finished(mt.TIMA(town, alpha=3, **SIZE)).visits
    )
    pandemic = finished(mt.TIMA(town, "pandemic", **SIZE)).visits
    assert_frame_equal(under(town, change={"priors": "pandemic"}).visits, pandemic)


def test_a_new_place_has_visitors_only_once_it_is_open(town):
    shop = {"kind": "supermarket", "longitude": WEST + SIDE / 2, "latitude": SOUTH + SIDE / 2, "start": 3}
    model = under(town, new_place=shop)
    there = model.visits.query("poi_id == 'new-1'")
    assert there.step.min() == 16 and set(there.zone) == {"z0"} and set(there.category) == {"retail"}
    assert len(town.pois) == len(model.city.pois) - 1


class OneByOne(mt.Resident):
    def step(self):
        super().step()


def test_batch_agent_part_and_copy_agree(town):
    settings = {"scenario": MIXED, "residents_per_zone": 6, "rng": 2}
    whole = finished(mt.TIMA(town, **settings)).visits
    assert_frame_equal(finished(mt.TIMA(town, resident_class=OneByOne, **settings)).visits, whole)
    part = finished(mt.TIMA(town, homes=["z3"], **settings)).visits
    assert_frame_equal(part, whole[whole.home_zone == "z3"].reset_index(drop=True))
    model = mt.TIMA(town, **settings)
    for _ in range(12):
        model.step()
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(finished(twin).visits, whole)


def test_batch_run_varies_the_scenario(town):
    parameters = {"city": town, "scenario": [None, mt.Scenario(change={"outings": 0})], "n_steps": 3}
    plain, shut = mesa.batch_run(mt.TIMA, parameters, display_progress=False)
    assert plain["home_share"] < 0.9 and shut["home_share"] == 1


def test_a_scenario_can_be_set_and_lifted_mid_run(town):
    model = mt.TIMA(town, **SIZE)
    for scenario in (None, mt.Scenario(closed=mt.CATEGORIES), None):
        model.set_scenario(scenario)
        model.step()
    assert (model.visits.action == "home").groupby(model.visits.step).all().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("model_class", "effects", "message"),
    [
        (mt.TIMA, {"situation": "It rains."}, "no effects"),
        (mt.TIMA, {"change": {"food": 1.2}}, "change 1: TIMA cannot add activities"),
        (mt.TIMA, {"change": {"visit": 0.5}}, "cannot change visits to other homes"),
        (mt.Gravity, {"change": {"priors": "pandemic"}}, "Gravity cannot follow other priors"),
        (mt.EPR, {"change": {"nearer_home": 2, "start": 5}}, "no heed to distance"),
        (mt.TIMA, {"change": {"food": 0, "start": "2024-01-02"}}, "no calendar"),
        (mt.TIMA, {"change": {"food": 0, "start": 8}}, "outside the run, which has 7 days"),
        (mt.TIMA, {"change": {"food": 0, "start": 3, "end": 2}}, "ends before it starts"),
        (mt.TIMA, {"change": {"food": 0, "age": "6 to 11"}}, "no ages in years"),
        (mt.TIMA, {"change": {"food": 0, "area": "y"}}, "no zone's id begins with 'y'"),
        (mt.TIMA, {"change": {"food": 0, "area": "z4"}}, "matches nobody"),
        (mt.TIMA, {"change": {"food": 0, "age": "under 18", "industry": "construction"}}, "matches nobody"),
        (mt.TIMA, {"closure": {"id": ["p1", "q7"]}}, "no place with the id 'q7'"),
        (mt.TIMA, {"closure": {"area": "z9"}}, "matches no place"),
        (mt.TIMA, {"new_place": {"kind": "supermarket", "latitude": 0, "longitude": 0}}, "new_place"),
    ],
)
@pytest.mark.parametrize("homes", [None, ["z1"]])
def test_what_cannot_be_honoured_is_refused_before_the_first_step(town, model_class, effects, message, homes):
    with pytest.raises(mt.TimaError, match=message):
        model_class(town, scenario=mt.Scenario(**effects), homes=homes)


def test_a_part_without_anyone_of_the_group_still_runs(town):
    scenario = mt.Scenario(change={"outings": 0, "area": "z2"})
    assert (finished(mt.TIMA(town, scenario=scenario, homes=["z1"])).visits.action != "home").any()
