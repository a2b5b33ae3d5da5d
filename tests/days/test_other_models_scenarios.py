"""Day models that move through a `Diary` follow each effect of a scenario, or refuse it."""

import pytest
from timed_files import toy_checkins
from toy_city import finished

import mesa_tima as mt
from mesa_tima.observed.timed.trajectories import Trajectories


@pytest.fixture(scope="module", params=["TimeGeo", "NearestTemplate"])
def under(request, example):
    trajectories = Trajectories.read(toy_checkins(example), example)

    def stays(**effects):
        scenario = mt.Scenario(**effects) if effects else None
        model = getattr(mt.days, request.param)(example, trajectories, n_days=2, scenario=scenario, rng=0)
        return finished(model).stays.merge(model.population[["resident", "age_years", "industry"]])

    return stays


def test_shares_capacities_and_closures_are_followed(under):
    usual = under().intent.value_counts()
    effects = {"change": {"work": 0.5, "retail": 0}, "closure": {"category": "food", "capacity": 0.5}}
    changed = under(**effects).intent.value_counts() / usual
    assert changed.retail == 0 and changed[["work", "food"]].between(0.35, 0.7).all()
    assert not (under(closure={"category": "food"}).intent == "food").any()


def test_closing_school_keeps_children_from_it_and_office_workers_can_stay_home(under):
    def counts(stays):
        at_school = stays.intent.isin(["work", "education"]) & (stays.age_years < 18)
        return at_school.sum(), ((stays.intent == "work") & (stays.industry == "professional services")).sum()

    usual, changed = counts(under()), counts(under(change={"school": 0, "work_from_home": 1}))
    assert changed[0] == 0 < usual[0] and changed[1] < 0.6 * usual[1]


@pytest.mark.parametrize("under", ["TimeGeo"], indirect=True)
def test_a_new_place_gets_visitors(under, example):
    spot = example.zones.loc[example.zones.population.idxmax(), ["latitude", "longitude"]].to_dict()
    shops = [{"kind": "supermarket", **spot}, {"kind": "restaurant", **spot}] * 10
    assert under(new_place=shops).poi_id.str.startswith("new-").any()


@pytest.mark.parametrize("change", [{"food": 1.5}, {"visit": 0}, {"nearer_home": 2}, {"priors": "pandemic"}])
def test_other_effects_are_refused(under, change):
    with pytest.raises(mt.TimaError, match=r"cannot .* use TIMA with a clock"):
        under(change=change)
