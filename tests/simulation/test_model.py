import gc
import weakref

import equations as eq
import mesa
import mesa_geo
import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.registry import STEP_MODELS
from mesa_tima.registry import model_class as named

every_model = pytest.mark.parametrize("model_class", [*map(named, STEP_MODELS)])


@pytest.fixture(scope="module")
def town():
    return toy_city()


class Counting(mt.Resident):
    n_calls = 0

    def step(self):
        self.n_calls += 1
        super().step()


@every_model
def test_the_visits_table_is_consistent(town, model_class):
    visits = finished(model_class(town, n_steps=70, rng=1)).visits
    assert list(visits) == [
        *("resident", "step", "home_zone", "poi_id", "zone", "category", "action", "distance_km", "weight")
    ]
    assert list(zip(visits.resident, visits.step, strict=True)) == [
        (resident, step) for resident in range(1, 91) for step in range(1, 71)
    ]
    home, out = visits[visits.action == "home"], visits[visits.action != "home"]
    assert home.poi_id.isna().all() and home.category.isna().all() and (home.zone == home.home_zone).all()
    assert home.empty == (model_class is mt.Gravity)
    places = town.pois.set_index("poi_id").loc[out.poi_id]
    assert list(places.zone) == list(out.zone) and list(places.category) == list(out.category)
    assert ((out.action == "return") == out.duplicated(["resident", "poi_id"])).all()

    km = eq.Equations(model_class(town), 0).km
    home_point = len(town.pois) + visits.home_zone.cat.codes.astype(int)
    point = visits.poi_id.cat.codes.where(visits.action != "home", home_point)
    previous = point.shift(fill_value=0).where(visits.step > 1, home_point)
    np.testing.assert_allclose(visits.distance_km, km[previous, point], rtol=1e-6, atol=1e-9)


@every_model
def test_agents_one_by_one_make_the_same_visits(town, model_class):
    one_by_one = finished(model_class(town, resident_class=Counting, rng=5))
    assert set(one_by_one.residents.get("n_calls")) == {50}
    pd.testing.assert_frame_equal(one_by_one.visits, finished(model_class(town, rng=5)).visits)


def test_the_order_of_agents_does_not_matter(town):
    shuffled = mt.TIMA(town, rng=5)
    for _ in range(50):
        shuffled.residents.shuffle_do("step")
    pd.testing.assert_frame_equal(shuffled.visits, finished(mt.TIMA(town, rng=5)).visits)


@every_model
def test_threads_do_not_matter(town, model_class, monkeypatch):
    def visits(n_threads):
        monkeypatch.setenv("MESA_TIMA_THREADS", n_threads)
        return finished(model_class(town, residents_per_zone=1200, n_steps=12, rng=5)).visits

    pd.testing.assert_frame_equal(visits("1"), visits("5"))


@every_model
def test_some_homes_move_as_they_do_in_the_whole_city(town, model_class):
    whole = finished(model_class(town, rng=5)).visits
    part = finished(model_class(town, homes=["z7", "z2"], rng=5)).visits
    pd.testing.assert_frame_equal(part, whole[whole.home_zone.isin(["z2", "z7"])].reset_index(drop=True))


def test_seeds(town):
    first, second = finished(mt.TIMA(town)), finished(mt.TIMA(town))
    assert not first.visits.equals(second.visits)
    assert finished(mt.TIMA(town, rng=np.int64(first.seed))).visits.equals(first.visits)
    assert mt.EPR(town, rng=np.random.default_rng(1)).seed == mt.EPR(town, rng=np.random.default_rng(1)).seed


def test_running_measures_match_the_visits(town):
    model = finished(mt.TIMA(town, n_steps=12, rng=1))
    last = model.datacollector.get_model_vars_dataframe().iloc[-1]
    visits = model.visits
    now = visits[visits.step == 12]
    out = now[now.action != "home"]
    assert (last.step, last.seed) == (12, 1)
    expected = {
        "exploration_share": np.average(now.action == "explore", weights=now.weight),
        "home_share": np.average(now.action == "home", weights=now.weight),
        "step_distance_km": np.average(now.distance_km, weights=now.weight),
        "distinct_places": np.average(visits.groupby("resident").poi_id.nunique(), weights=now.weight),
        "food_share": np.average(out.category == "food", weights=out.weight),
    }
    assert dict(last[list(expected)]) == pytest.approx(expected)


def test_agents_show_their_rows(town):
    model = finished(mt.TIMA(town, "pandemic", n_steps=9, rng=1))
    assert all(isinstance(agent, mesa_geo.GeoAgent) for agent in model.agents)
    assert len(model.agents) == len({agent.unique_id for agent in model.agents}) == 90 + len(town.pois)
    table = model.priors.table.set_index(list(model.residents[0].persona))
    for resident in model.residents:
        own = model.visits[model.visits.resident == resident.unique_id]
        assert [place.poi_id if place else "" for place in resident.history] == list(
            own.poi_id.astype(object).fillna("")
        )
        assert resident.place is resident.history[-1] and resident.action == own.action.iloc[-1]
        assert (resident.home_zone, resident.weight) == (own.home_zone.iloc[0], own.weight.iloc[0])
        assert resident.parameters["alpha"] == 2 * table.alpha_multiplier[tuple(resident.persona.values())]
    now = model.visits[model.visits.step == 9]
    for place in model.pois:
        assert place.visitors.get("unique_id") == list(now.resident[now.poi_id == place.poi_id])


def test_within_keeps_homes_and_places_inside(nyc):
    visits = finished(mt.TIMA(nyc, within="36061", residents_per_zone=1, n_steps=10, rng=1)).visits
    assert visits.zone.str.startswith("36061").all() and visits.home_zone.str.startswith("36061").all()


def test_editing_the_priors_or_the_visits_afterwards_changes_nothing(town):
    priors = mt.Priors.load("routine")
    model = mt.TIMA(town, priors, rng=1)
    priors.table["explore_0"] = 0.0
    visits = finished(model).visits
    visits["step"] = 0
    assert model.visits.equals(finished(mt.TIMA(town, rng=1)).visits)
    assert model.priors.table.explore_0.min() > 0


def test_a_finished_model_is_freed(town):
    model = mt.TIMA(town)
    mesa.Agent(model)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"d_max_km": 0}, "d_max_km"),
        ({"opportunity": "counts"}, "opportunity"),
        ({"return_home": "no"}, "return_home"),
        ({"n_steps": 0}, "steps"),
        ({"residents_per_zone": 2.5}, "residents_per_zone"),
        ({"residents_per_zone": 10**9}, "GB of memory"),
        ({"n_steps": 10**10}, "GB of memory"),
        ({"homes": ["z77"]}, "'z77' is not a zone"),
        ({"homes": ["z4"]}, "Nobody lives"),
        ({"priors": "rutine"}, "rutine"),
        ({"rng": -1}, "seed"),
    ],
)
def test_bad_arguments(town, options, message):
    with pytest.raises(mt.TimaError, match=message):
        mt.TIMA(town, **options)


def test_social_epr_needs_incomes():
    with pytest.raises(mt.TimaError, match="needs incomes"):
        mt.SocialEPR(toy_city(without=["income"]))
