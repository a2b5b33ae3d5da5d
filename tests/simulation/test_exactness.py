"""Every move of the compiled models against the equations in plain NumPy."""

from types import SimpleNamespace

import equations as eq
import numpy as np
import pytest
from scipy import stats
from toy_city import SIDE, SOUTH, WEST, clustered, finished, toy_city

import mesa_tima as mt
from mesa_tima.simulation.crowd import BY_PRIORS

SIZE = {"residents_per_zone": 200, "n_steps": 30, "rng": 7}
ROUTINE, PANDEMIC = (mt.Priors.load(name).table for name in ("routine", "pandemic"))
MODELS = {
    "tima": (mt.TIMA, lambda model: eq.TIMA(model, ROUTINE)),
    "gravity": (mt.Gravity, lambda model: eq.Gravity(model, 1)),
    "epr": (mt.EPR, lambda model: eq.Equations(model, 0)),
    "d-epr": (mt.DensityEPR, lambda model: eq.DensityEPR(model, 2)),
    "social-epr": (mt.SocialEPR, eq.SocialEPR),
}


@pytest.fixture(scope="module")
def town():
    return toy_city()


def awkward_city(kind):
    rng = np.random.default_rng(1)
    places = clustered(200, rng)
    if kind == "many at one spot":
        places[:90], places[90:130] = places[0], places[90]
    if kind == "remote place":
        places[0] = WEST + SIDE / 2, SOUTH + 3.61
    if kind == "soon exhausted":
        places = places[places[:, 1] < SOUTH + SIDE][:7]
    if kind == "one place":
        places = [(WEST + 0.003, SOUTH + 0.003)]
    return toy_city(places, categories=["food", "arts"] if kind == "empty categories" else mt.CATEGORIES)


@pytest.mark.parametrize("name", MODELS)
def test_model_follows_its_equations(town, name):
    model_class, equations = MODELS[name]
    model = finished(model_class(town, **SIZE))
    assert eq.p_value(model, equations(model)) > eq.SIGNIFICANCE


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    "kind", ["many at one spot", "remote place", "empty categories", "soon exhausted", "one place"]
)
def test_awkward_cities(kind, name):
    model_class, equations = MODELS[name]
    model = finished(model_class(awkward_city(kind), **SIZE | {"residents_per_zone": 60}))
    assert eq.p_value(model, equations(model)) > eq.SIGNIFICANCE
    if kind == "soon exhausted" and name != "gravity":
        assert (model.visits.query("step < 25").groupby("resident").poi_id.nunique() == 7).mean() > 0.3


@pytest.mark.parametrize(
    "options",
    [
        *({"alpha": alpha} for alpha in (0.1, 0.7, 1.0, 3.3, 6.0, 10.0)),
        {"opportunity": "count"},
        {"return_home": False},
        {"d_max_km": 0.05},
    ],
    ids=str,
)
def test_tima_options(town, options):
    model = finished(mt.TIMA(town, **options, **SIZE))
    assert eq.p_value(model, eq.TIMA(model, ROUTINE, **options)) > eq.SIGNIFICANCE


@pytest.mark.parametrize("alpha", [0.1, 10.0])
@pytest.mark.parametrize("kind", ["many at one spot", "remote place"])
def test_extreme_exponents_in_awkward_cities(kind, alpha):
    model = finished(mt.TIMA(awkward_city(kind), alpha=alpha, **SIZE))
    assert eq.p_value(model, eq.TIMA(model, ROUTINE, alpha)) > eq.SIGNIFICANCE


@pytest.mark.parametrize("alpha", [2.0, 8.0])
def test_each_resident_has_its_own_exponent(town, alpha):
    model = finished(mt.TIMA(town, "pandemic", alpha=alpha, **SIZE))
    assert eq.p_value(model, eq.TIMA(model, PANDEMIC, alpha)) > eq.SIGNIFICANCE


@pytest.mark.parametrize("name", ["tima", "d-epr"])
def test_pools_much_larger_than_a_cover(name):
    model_class, equations = MODELS[name]
    model = finished(model_class(toy_city(n_places=2000), residents_per_zone=100, n_steps=15, rng=3))
    assert eq.p_value(model, equations(model)) > eq.SIGNIFICANCE


def test_long_runs_outgrow_their_arrays(town):
    model = mt.DensityEPR(town, residents_per_zone=8, n_steps=None, rng=2)
    for _ in range(400):
        model.step()
    assert max(resident.n_known_places for resident in model.residents) > 96
    assert eq.p_value(model, eq.DensityEPR(model, 2)) > eq.SIGNIFICANCE


@pytest.mark.parametrize("band_factor", [[3.0, 1.0, 0.2], [1.0, 1e-9, 3e-9]], ids=["mild", "forces the scan"])
def test_calibration_enters_every_draw(town, monkeypatch, band_factor):
    mass = np.random.default_rng(0).lognormal(size=len(town.pois))
    fitted = SimpleNamespace(
        check_settings=lambda **settings: None,
        fitted_with={},
        place_mass=lambda city: mass,
        category_factor=np.array([1, 2, 3, 1, 0.5, 1]),
        alpha_factor=0.8,
        band_edges_km=np.array([1.0 if band_factor[1] == 1 else 1e-6, 2.5]),
        band_factor=np.array(band_factor),
    )
    monkeypatch.setattr("mesa_tima.simulation.tima_rule.as_calibration", lambda calibration: calibration)
    model = finished(mt.TIMA(town, calibration=fitted, **SIZE | {"n_steps": 12}))
    equations = eq.TIMA(model, ROUTINE, alpha=1.6)
    band = np.digitize(equations.km[equations.home, : len(mass)], fitted.band_edges_km)
    equations.affinity *= mass * fitted.band_factor[band]
    equations.interest = equations.interest * fitted.category_factor
    assert eq.p_value(model, equations) > eq.SIGNIFICANCE


@pytest.mark.parametrize("name", [*MODELS, "tima without home"])
def test_closures_that_change_the_rule_as_those_of_priors_do(town, name):
    model_class, equations = MODELS[name.split()[0]]
    options = {"return_home": False} if "without" in name else {}
    model = model_class(town, **options, **SIZE)
    draw = np.random.default_rng(0).random(len(town.pois))
    is_food = (town.pois.category == "food").to_numpy()
    plan = {6: (draw > 0.5) & ~is_food, 12: draw < 0, 16: draw > 0.98, 20: draw >= 0}

    def is_open_at(step):
        return plan[max(start for start in plan if start <= step)] if step >= 6 else draw >= 0

    while model.running:
        model.reopen()
        model.movement.set_closed(~is_open_at(model.steps + 1), BY_PRIORS, True)
        model.step()
    equations = eq.TIMA(model, ROUTINE, **options) if options else equations(model)
    assert eq.p_value(model, equations, is_open_at) > eq.SIGNIFICANCE


def test_switching_priors_for_a_group(town):
    model = mt.TIMA(town, **SIZE)
    is_old = (model.population.age == "over 60").to_numpy()
    while model.running:
        if model.steps == 8:
            model.set_priors("pandemic", is_old)
        model.step()
    mixed = ROUTINE.copy()
    mixed[mixed.age == "over 60"] = PANDEMIC[PANDEMIC.age == "over 60"]
    before, after = eq.TIMA(model, ROUTINE), eq.TIMA(model, mixed)
    assert eq.p_value(model, lambda step: before if step <= 8 else after) > eq.SIGNIFICANCE
    assert eq.p_value(model, before) < eq.SIGNIFICANCE


def test_the_check_notices_small_mistakes(town):
    model = finished(mt.TIMA(town, **SIZE))
    mistakes = [
        eq.TIMA(model, ROUTINE, alpha=1.9),
        eq.TIMA(model, ROUTINE, alpha=2.1),
        eq.TIMA(model, ROUTINE.assign(race_white=1, race_black=1, race_other=1)),
        eq.TIMA(model, ROUTINE.assign(income_low=1, income_medium=1, income_high=1)),
        eq.TIMA(model, ROUTINE.assign(explore_5=ROUTINE.explore_10)),
        eq.TIMA(model, ROUTINE, opportunity="count"),
    ]
    assert [eq.p_value(model, mistake) < eq.SIGNIFICANCE for mistake in mistakes] == [True] * len(mistakes)
    model = finished(mt.DensityEPR(town, **SIZE))
    assert eq.p_value(model, eq.Equations(model, 2)) < eq.SIGNIFICANCE


@pytest.mark.parametrize(("level", "law"), [("low", (2, 1.5)), ("medium", (3.5, 1.25)), ("high", (5, 1))])
def test_social_exploration_rates_follow_their_beta_laws(town, level, law):
    model = mt.SocialEPR(town, residents_per_zone=300, rng=1)
    sigma = [one.parameters["sigma"] for one in model.residents if one.persona["income"] == level]
    assert stats.kstest(sigma, stats.beta(*law).cdf).pvalue > eq.SIGNIFICANCE
