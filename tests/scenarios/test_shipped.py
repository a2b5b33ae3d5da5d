import pytest
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.metrics.totals import measure_totals
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.scenarios import SHIPPED

UNMEASURED = {"remote-work", "school-closure", "transit-strike"}


@pytest.fixture(scope="module")
def sparse_town():
    """A town like Buffalo's files, with three categories of places, and like Leeds's, with no incomes."""
    return toy_city(categories=["retail", "education", "health"], without=["income", "graduates"])


@pytest.mark.parametrize("name", SHIPPED)
def test_it_asks_only_what_every_model_and_city_can_give(name):
    scenario = mt.Scenario.load(name)
    assert scenario.change and not scenario.closure and not scenario.new_place
    for change in scenario.change:
        assert change.needs <= {"share", "work_from_home"}
        assert not change.model_fields_set & {"start", "end", "area", "age", "income", "industry"}
    assert scenario.basis.startswith("Model-labelled" if name in UNMEASURED else "Fitted to")


@pytest.mark.parametrize("model", [mt.TIMA, mt.EPR, mt.days.ClockedTIMA])
def test_each_keeps_more_people_at_home(sparse_town, model):
    length = {"n_days": 1} if model is mt.days.ClockedTIMA else {"n_steps": 7}

    def visits(scenario):
        run = finished(model(sparse_town, scenario=scenario, residents_per_zone=60, rng=0, **length))
        return measure_totals(run).rates("all")["visits"].item()

    usual = visits(None)
    shares = {name: visits(name) / usual for name in SHIPPED}
    assert max(shares.values()) < 1
    assert shares["blizzard"] < shares["snow-day"] < shares["heavy-rain"]


def test_a_model_of_learnt_days_follows_each(example):
    checkins = Trajectories.read(toy_checkins(example), example)

    def n_outings(scenario):
        model = mt.days.TimeGeo(example, checkins, scenario=scenario, residents_per_zone=5, n_days=1, rng=0)
        return (finished(model).stays["intent"] != "home").sum()

    counts = {name: n_outings(name) for name in SHIPPED}
    assert counts["blizzard"] < 0.5 * n_outings(None) < counts["heavy-rain"]


def test_the_pandemic_matches_new_york_and_keeps_the_richer_at_home(nyc):
    usual, changed = (
        measure_totals(finished(mt.days.ClockedTIMA(nyc, sample=0.002, n_days=2, rng=0, scenario=scenario)))
        for scenario in (None, "pandemic")
    )
    change = 100 * (changed.rates("all") / usual.rates("all") - 1).iloc[0]
    # Google's series for 23 to 27 March 2020.
    assert change["visits_work"] == pytest.approx(-64, abs=10)
    assert change["visits_food"] == pytest.approx(-61, abs=12)
    assert change["home_hours"] == pytest.approx(29, abs=6)
    assert -61 < change["visits_retail"] < -28
    by_income = changed.rates("income") / usual.rates("income")
    assert by_income.at["high", "home_hours"] > by_income.at["low", "home_hours"]
    assert by_income.at["high", "visits_work"] < by_income.at["low", "visits_work"] - 0.05
