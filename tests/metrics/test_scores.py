import subprocess
import sys
from types import SimpleNamespace

import mesa
import numpy as np
import pandas as pd
import pytest
from observed_files import as_checkins, as_flows, as_panel, as_patterns, finished, place_visits
from scipy import stats

import mesa_tima as mt
from mesa_tima import metrics
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.names import DESCRIPTIVE, HEADLINE, LAWS
from mesa_tima.vocabulary import PERSONA


def kl(x, y):
    return stats.entropy(*(np.asarray(side) / np.sum(side) + 1e-10 for side in (x, y)))


def cpc(*sides):
    x, y = (side.groupby([side.home_zone.str[:11], side.zone.str[:11]]).weight.sum() for side in sides)
    return np.minimum(*(x / x.sum()).align(y / y.sum(), fill_value=0)).sum()


def distance_kl(simulated, real):
    ordered = real.sort_values("km")
    cap = ordered.km[ordered.weight.cumsum() >= 0.995 * real.weight.sum()].iloc[0]
    edges = [*np.linspace(0, cap + 1e-9, 51), np.inf]
    return kl(*(np.histogram(side.km, edges, weights=side.weight)[0] for side in (simulated, real)))


def with_km(visits, homes, destinations, home_key, destination_key):
    start, end = homes.loc[home_key], destinations.loc[destination_key]
    return visits.assign(km=haversine_km(start.latitude, start.longitude, end.latitude, end.longitude))


@pytest.fixture(scope="module")
def against_patterns(model, other):
    zones, pois = model.city.zones.set_index("zone"), model.city.pois.set_index("poi_id")
    sides = [with_km(v, zones, pois, v.home_zone, v.poi_id) for v in map(place_visits, (model, other))]
    return mt.evaluate(model, mt.Observed(as_patterns(other), panel=as_panel(other))), sides, zones


def test_headline_metrics_equal_a_direct_computation(against_patterns):
    scores, sides, zones = against_patterns
    x, y = (side.groupby("zone").weight.sum().reindex(zones.index, fill_value=0) for side in sides)
    x, y = (side * 50 * zones.population.sum() / side.sum() for side in (x, y))
    density = (np.log1p(x) / np.log1p(x).max() - np.log1p(y) / np.log1p(y).max())[x + y > 0]
    by_home = [side.groupby(["home_zone", "category"]).weight.sum().unstack(fill_value=0) for side in sides]

    def kde(table, category):
        totals = table.sum(axis=1)
        values = stats.gaussian_kde(table[category] / totals, weights=totals)(np.linspace(0, 1, 512))
        return values / values.sum()

    def by_dimension(name):
        label = zones[name].astype(str).groupby(zones.tract).agg(lambda labels: labels.mode().min())
        groups = [dict(list(side.groupby(side.home_zone.str[:11].map(label)))) for side in sides]
        return np.mean([cpc(groups[0][group], real) for group, real in groups[1].items()])

    expected = {
        "trip_distance_kl": distance_kl(*sides),
        "od_flow_cpc_tract": cpc(*sides),
        "visitation_density_mse": (density**2).mean(),
        "visits_per_location_ks": stats.ks_2samp(x / x.sum(), y / y.sum())[0],
        "poi_proportion_kl": np.mean(
            [kl(*(kde(table, name) for table in by_home)) for name in mt.CATEGORIES]
        ),
        "category_mix_kl": kl(*(table.sum() for table in by_home)),
        "stratified_od_cpc": np.mean([by_dimension(name) for name in PERSONA]),
    }
    assert scores[list(HEADLINE)].to_dict() == pytest.approx(expected, rel=1e-6)


def test_social_metrics_of_both_sides_equal_a_direct_computation(against_patterns):
    scores, sides, zones = against_patterns
    rank = zones.median_income.rank()
    for prefix, side in zip(["", "observed_"], sides, strict=True):
        pairs = side.assign(x=side.home_zone.map(rank), y=side.zone.map(rank)).dropna(subset=["x", "y"])
        c = np.cov(pairs.x, pairs.y, aweights=pairs.weight)
        expected = {
            "home_stay_rate": np.average(side.home_zone == side.zone, weights=side.weight),
            "income_rank_correlation": c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]),
            "experienced_segregation": metrics.experienced_segregation(side, zones.median_income),
        }
        assert {name: scores[prefix + name] for name in expected} == pytest.approx(expected, rel=1e-6)


def test_hotspots_are_esdas(against_patterns, example):
    import esda
    import libpysal

    scores, sides, zones = against_patterns
    queen, hot = libpysal.weights.Queen.from_dataframe(example.zones, use_index=False), []
    for side in sides:
        rich = side[side.home_zone.map(zones.income) == "high"]
        visits = rich.groupby("zone").weight.sum().reindex(zones.index, fill_value=0)
        gi = esda.G_Local(visits.to_numpy(), queen, transform="B", permutations=0)
        np.testing.assert_allclose(metrics.hotspots(visits, example).z, gi.Zs)
        hot.append(gi.Zs > 1.96)
    both, either = (hot[0] & hot[1]).sum(), (hot[0] | hot[1]).sum()
    assert 0 < both < either
    expected = [
        hot[0].sum(),
        hot[1].sum(),
        both,
        either,
        both / hot[1].sum(),
        both / hot[0].sum(),
        both / either,
    ]
    assert scores.filter(like="hotspots_high").tolist() == pytest.approx(expected)


def test_flows_are_compared_between_tract_centres_on_observed_origins(model, other):
    flows = as_flows(other)
    flows = flows[flows.origin.isin(flows.origin.unique()[::2])]
    centres = model.city.zones.groupby("tract")[["latitude", "longitude"]].mean()
    sides = [v[v.home_zone.str[:11].isin(set(flows.origin))] for v in map(place_visits, (model, other))]
    sides = [with_km(v, centres, centres, v.home_zone.str[:11], v.zone.str[:11]) for v in sides]
    for same_tract in (False, True):
        kept = [side[(side.km > 0) | same_tract] for side in sides]
        scores = mt.evaluate(model, mt.Observed(flows, same_tract=same_tract))
        assert scores["od_flow_cpc_tract"] == pytest.approx(cpc(*kept))
        assert scores["trip_distance_kl"] == pytest.approx(distance_kl(*kept))
    assert scores["experienced_segregation"] == mt.evaluate(model)["experienced_segregation"]


OWN_VISITS = {
    "patterns": (lambda model: mt.Observed(as_patterns(model), panel=as_panel(model)), 10),
    "tract flows": (as_flows, 5),
    "zone flows": (lambda model: mt.Observed(as_flows(model, 12), same_tract=True), 5),
    "check-ins": (as_checkins, 6),
    "check-ins with homes": (lambda model: model.visits.drop(columns=["weight", "action"]), 10),
}


@pytest.mark.parametrize("kind", OWN_VISITS)
def test_a_perfect_model_scores_perfectly_and_the_rest_is_explained(model, kind):
    make, n_supported = OWN_VISITS[kind]
    scores = mt.evaluate(model, make(model))
    fit = scores[[*HEADLINE, *LAWS]].dropna()
    assert len(fit) == n_supported
    assert fit.to_dict() == pytest.approx({name: float("cpc" in name) for name in fit.index}, abs=1e-9)
    for name in DESCRIPTIVE:
        assert not abs(scores[name] - scores[f"observed_{name}"]) > 1e-6, name
    assert (scores.filter(like="jaccard").dropna() == 1).all()
    assert list(scores.attrs["absent"]) == scores.index[scores.isna()].tolist()
    assert "there are no visits to measure" not in scores.attrs["absent"].values()


def test_without_observed_data_a_run_is_described(model):
    scores = mt.evaluate(model)
    assert tuple(scores.index) == metrics.METRICS
    assert scores[list(DESCRIPTIVE)].notna().all()
    assert set(scores.attrs["absent"].values()) == {"it needs observed data"}
    visits = place_visits(model).merge(model.city.pois[["poi_id", "latitude", "longitude"]], on="poi_id")
    for prefix, person in {"": "home_zone", "resident_": "resident"}.items():
        k_star = metrics.returner_k_star(metrics.mobility_laws(visits, person))
        assert scores[f"{prefix}returner_k_star"] == pytest.approx(k_star)


def test_a_run_with_no_visits_has_no_zero_scores(example, other):
    model = mt.TIMA(example, residents_per_zone=1, n_steps=2, rng=0)
    model.keep_home()
    model.run_model()
    for observed in (None, as_flows(other), as_patterns(other), as_checkins(other)):
        scores = mt.evaluate(model, observed)
        assert scores.dropna().filter(regex="^(?!.*observed)").empty
        assert scores.attrs["absent"]["home_stay_rate"] == "there are no visits to measure"


def test_every_form_of_a_run_scores_the_same(model, other, tmp_path):
    observed = mt.Observed(as_patterns(other), panel=as_panel(other))
    model.save(tmp_path / "run")
    model.visits.drop(columns="weight").to_csv(tmp_path / "visits.csv", index=False)
    visits = model.visits
    pieces = [piece for _, piece in visits.groupby(visits.home_zone.cat.codes // 50)]
    in_pieces = SimpleNamespace(city=model.city, population=model.population, visit_batches=lambda: pieces)
    own_places = as_checkins(model).assign(home_zone=place_visits(model).home_zone.to_numpy())
    expected = mt.evaluate(model, observed)
    for run in (tmp_path / "run", mt.Run.load(tmp_path / "run"), in_pieces, visits, tmp_path / "visits.csv"):
        pd.testing.assert_series_equal(mt.evaluate(run, observed, city=model.city), expected, rtol=1e-6)
    scores = mt.evaluate(own_places, observed, city=model.city)
    pd.testing.assert_series_equal(scores[list(HEADLINE)], expected[list(HEADLINE)])


def test_the_plain_functions_give_evaluates_scores(model, other, against_patterns):
    scores, city = against_patterns[0], model.city
    x, y = metrics.trip_table(model), metrics.trip_table(other)
    assert metrics.trip_distance_kl(x, y) == pytest.approx(scores["trip_distance_kl"])
    assert metrics.od_flow_cpc_tract(model.visits, place_visits(other), city) == pytest.approx(
        scores["od_flow_cpc_tract"]
    )
    assert metrics.stratified_od_cpc(x, y, city) == pytest.approx(scores["stratified_od_cpc"])
    assert metrics.home_stay_rate(model.visits, city) == pytest.approx(scores["home_stay_rate"])
    by_tract = place_visits(model).pipe(lambda v: v.groupby(v.zone.str[:11]).weight.sum())
    np.testing.assert_allclose(metrics.arrivals(x, city, "tract")["all"], by_tract)
    np.testing.assert_allclose(metrics.comparison(model).simulated.tract_arrivals["all"], by_tract)


def test_trips_beyond_100_km_are_left_out(example, model):
    far = example.pois.assign(latitude=example.pois.latitude + (example.pois.index % 2) * 2)
    city = mt.City(example.zones, example.margins, far, example.d_max_km)
    trips = metrics.trip_table(model.visits, city)
    assert trips["count"].sum() == (model.visits.poi_id.cat.codes % 2 == 0).sum()


def test_homes_that_were_not_simulated_are_left_out_of_the_observed_side(example, model):
    homes = example.zones.zone[:30]
    part = finished(mt.TIMA(example, residents_per_zone=4, homes=homes, rng=1))
    for observed in (as_flows(model), mt.Observed(as_patterns(model), panel=as_panel(model))):
        assert mt.evaluate(part, observed)["od_flow_cpc_tract"] == pytest.approx(1)
    with pytest.raises(mt.TimaError, match="None of the 30 simulated home zones"):
        mt.evaluate(part, as_flows(model).tail(100))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"poi_id": "nowhere"}, "column poi_id, row 1: 'nowhere' is not a place"),
        ({"home_zone": "12"}, "column home_zone, row 1: '12' is not a zone"),
        ({"weight": -1}, "column weight, row 1"),
    ],
)
def test_a_bad_visits_table_is_refused(model, change, message):
    with pytest.raises(mt.TimaError, match=message):
        mt.evaluate(place_visits(model).assign(**change), city=model.city)


def test_a_table_needs_its_city(model):
    with pytest.raises(mt.TimaError, match="needs its city"):
        mt.evaluate(model.visits)


def test_batch_run_gives_the_scores_in_the_last_step(example, other, tmp_path):
    as_flows(other).to_csv(path := tmp_path / "flows.csv", index=False)
    settings = {"city": example, "residents_per_zone": 1, "n_steps": 6, "observed": str(path), "rng": 5}
    rows = mesa.batch_run(mt.TIMA, settings, display_progress=False)
    expected = mt.evaluate(finished(mt.TIMA(**settings | {"rng": int(rows[-1]["seed"])})), path)
    assert rows[-1]["od_flow_cpc_tract"] == expected["od_flow_cpc_tract"]


def test_the_names_are_cheap_to_import():
    code = "import sys; from mesa_tima.metrics import METRICS; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
