import runpy
from pathlib import Path

import mesa
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import chisquare
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km

Radiation = runpy.run_path(str(Path(__file__).parents[2] / "models" / "radiation" / "model.py"))["Radiation"]


@pytest.fixture(scope="module")
def town():
    return toy_city()


class Round(mt.MobilityModel):
    def choose_places(self, rows):
        return np.full(len(rows), [3, 5, 3, -1][self.steps - 1])


class OneByOne(mt.Resident):
    def step(self):
        super().step()


def test_a_rule_gives_visits_actions_distances_and_measures(town):
    model = finished(Round(town, n_steps=4, residents_per_zone=1))
    visits = model.visits.query("resident == 1")
    assert visits.poi_id.astype(object).fillna("").tolist() == ["p3", "p5", "p3", ""]
    assert visits.action.tolist() == ["explore", "explore", "return", "home"]
    a, b = town.pois.iloc[3], town.pois.iloc[5]
    assert visits.distance_km.iloc[1] == pytest.approx(
        haversine_km(a.latitude, a.longitude, b.latitude, b.longitude)
    )
    measures = model.datacollector.get_model_vars_dataframe()
    assert measures.home_share.tolist() == [0, 0, 0, 1] and model.label == "Round"


def test_closures_scenarios_and_keeping_home_hold_for_any_rule(town):
    model = Round(
        town, n_steps=4, residents_per_zone=200, scenario=mt.Scenario(change={"outings": 0.5}), rng=1
    )
    model.close("p5")
    model.keep_home([1])
    visits = finished(model).visits
    assert not (visits.poi_id == "p5").any() and (visits.query("resident == 1").action == "home").all()
    assert (visits.query("step == 1").poi_id == "p3").mean() == pytest.approx(0.5, abs=0.04)


def test_a_rule_may_build_on_the_models_own(town):
    class Unchanged(mt.TIMA):
        def choose_places(self, rows):
            return super().choose_places(rows)

    own, compiled = (finished(cls(town, rng=4)).visits for cls in (Unchanged, mt.TIMA))
    assert_frame_equal(own, compiled)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (lambda n: np.full(n, 300), "from -1 to 299"),
        (lambda n: np.zeros(n), "whole number"),
        (lambda n: [1], "each"),
    ],
)
def test_a_wrong_choice_is_an_error(town, choice, message):
    class Wrong(mt.MobilityModel):
        def choose_places(self, rows):
            return choice(len(rows))

    with pytest.raises(mt.TimaError, match=message):
        Wrong(town).step()


@pytest.mark.parametrize("view", ["place_rows", "is_present", "is_open"])
@pytest.mark.parametrize("model_class", [mt.TIMA, mt.days.ClockedTIMA])
def test_writing_to_a_view_is_an_error(town, model_class, view):
    with pytest.raises(ValueError, match="read-only"):
        getattr(model_class(town), view)[:] = 0


def test_the_radiation_study_follows_the_published_formula(town):
    visits = finished(Radiation(town, residents_per_zone=50_000, homes=["z1"], n_steps=1, rng=1)).visits
    zones, n = town.zones, town.pois.zone.value_counts(sort=False).to_numpy()
    km = haversine_km(zones.latitude[1], zones.longitude[1], zones.latitude, zones.longitude)
    m, between = n[1], np.array([n[km < each].sum() for each in km])
    weight = (m * n / ((m + between) * (m + n + between)))[n > 0]
    counts = visits.zone.value_counts(sort=False).to_numpy()[n > 0]
    assert chisquare(counts, weight / weight.sum() * len(visits)).pvalue > 0.001


def test_an_own_rule_is_the_same_by_agent_in_parts_and_in_batch_run(town):
    settings = {"residents_per_zone": 4, "n_steps": 6, "rng": 2}
    model = finished(Radiation(town, **settings))
    whole = model.visits
    assert_frame_equal(finished(Radiation(town, resident_class=OneByOne, **settings)).visits, whole)
    part = finished(Radiation(town, homes=["z3"], **settings)).visits
    assert_frame_equal(part, whole[whole.home_zone == "z3"].reset_index(drop=True))
    parameters = {"city": town, "residents_per_zone": 4, "n_steps": 6, "seed": 2}
    (row,) = mesa.batch_run(Radiation, parameters, display_progress=False)
    assert row["step_distance_km"] == model.datacollector.model_vars["step_distance_km"][-1]
