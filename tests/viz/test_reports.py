from functools import partial

import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.activity import Activity


@pytest.fixture(scope="module")
def ranked(town, gravity_flows):
    return mt.compare(town, gravity_flows, n_seeds=2, scenario=None, rng=5)


def test_the_model_that_made_the_data_ranks_first(ranked):
    assert ranked.ranking.index[0] == "Gravity"
    assert len(ranked.ranking) == 5
    assert "d-EPR" in ranked.verdicts[0]


def test_each_row_of_scores_is_that_models_run_with_that_seed(ranked, town, gravity_flows):
    for model, seed in ((mt.TIMA, 5), (mt.EPR, 6)):
        alone = mt.evaluate(finished(model(town, rng=seed)), gravity_flows)
        np.testing.assert_allclose(ranked.scores.loc[model.label, seed], alone)


def test_nothing_is_ranked_without_observed_data(town):
    report = mt.compare(town, models=["tima", "d-epr"], n_seeds=1)
    assert report.ranking.empty and not report.verdicts
    assert "a ranking needs observed mobility" in str(report)
    assert [entry.label for entry in report.pair] == ["TIMA (routine)", "TIMA (pandemic)"]
    assert list(report.profiles) == ["TIMA", "d-EPR"]


def test_a_model_that_cannot_run_is_left_out_with_its_reason(tmp_path):
    report = mt.compare(toy_city(without=["median_income"]), n_seeds=1, n_steps=10)
    assert list(report.scores.index.unique("model")) == ["TIMA", "d-EPR", "EPR", "Gravity"]
    for text in (str(report), report.save(tmp_path).read_text("utf-8")):
        assert "Social-EPR is left out" in text and "needs incomes" in text


@pytest.fixture(scope="module")
def calibration(town, gravity_flows):
    return mt.calibrate(town, gravity_flows, rng=0)


def test_with_a_calibration_every_model_is_scored_on_the_origins_that_it_did_not_fit(
    town, gravity_flows, calibration
):
    unseen = gravity_flows[gravity_flows["origin"].isin(calibration.held_out_homes)]
    assert 0 < len(unseen) < len(gravity_flows)
    models = {"mine": partial(mt.TIMA, calibration=calibration), "d-EPR": mt.DensityEPR}
    report = mt.compare(town, gravity_flows, models=models, n_seeds=1, scenario=None)
    runs = {label: finished(model(town, rng=0)) for label, model in models.items()}
    expected = [mt.evaluate(run, unseen)["od_flow_cpc_tract"] for run in runs.values()]
    np.testing.assert_allclose(report.scores["od_flow_cpc_tract"], expected)
    np.testing.assert_allclose(mt.report(runs, observed=gravity_flows).scores["od_flow_cpc_tract"], expected)
    assert any("did not fit" in note for note in report.notes)


def test_calibrated_tima_is_never_scored_on_origins_that_it_fitted(town, gravity_flows, calibration):
    fitted = gravity_flows[~gravity_flows["origin"].isin(calibration.held_out_homes)]
    report = mt.compare(town, fitted, models=["tima"], calibration=calibration, n_seeds=1, scenario=None)
    assert list(report.left_out) == ["TIMA (calibrated)"]
    with pytest.raises(mt.TimaError, match="fitted on every origin"):
        mt.report(finished(mt.TIMA(town, calibration=calibration)), observed=fitted)


def test_a_week_matches_the_visits_table(town):
    model = finished(mt.TIMA(town, n_steps=20, rng=3))
    activity, visits = Activity.of(model), model.visits.merge(model.population[["resident", "income"]])
    rich = visits[visits["income"] == "high"]
    expected = {
        "food": rich["category"] == "food",
        "visits": rich["action"] != "home",
        "explored": rich["action"] == "explore",
        "km": rich["distance_km"],
    }
    for name, values in expected.items():
        assert activity.by_income.loc["high", name] == pytest.approx(
            50 * np.average(values, weights=rich["weight"])
        )
    by_place = visits.groupby("poi_id", observed=False)["weight"].sum()
    np.testing.assert_allclose(activity.by_place, by_place * 50 / 20)


def test_the_drawn_moves_are_the_runs_steps(town):
    model = finished(mt.TIMA(town, n_steps=5, rng=3))
    moves = Activity.of(model).moves
    points = pd.concat([town.pois, town.zones])[["latitude", "longitude"]].to_numpy()
    km = haversine_km(*points[moves["start"]].T, *points[moves["end"]].T)
    np.testing.assert_allclose(np.sort(km), np.sort(model.visits["distance_km"]), atol=1e-3)


def test_saved_runs_are_labelled_by_what_differs(runs, tmp_path):
    for run, name in zip([*runs, runs[0]], "abc", strict=True):
        run.save(tmp_path / name)
    saved = mt.report(tmp_path / "a", tmp_path / "b")
    assert list(saved.profiles) == ["TIMA (routine)", "TIMA (pandemic)"]
    pd.testing.assert_frame_equal(saved.scores, mt.report(runs).scores)
    assert list(mt.report(tmp_path / "a", tmp_path / "c").profiles) == ["TIMA (a)", "TIMA (c)"]


@pytest.mark.parametrize("larger", [{"n_steps": 200}, {"residents_per_zone": 100}])
def test_no_change_comes_from_size_alone(town, larger):
    made = mt.report(finished(mt.TIMA(town, rng=1)), finished(mt.TIMA(town, rng=1, **larger)))
    changes = made.changes.set_index(["income", "measure"]).loc["all", "percent_change"]
    assert (changes[["explored", "segregation", "visits"]].abs() < 3).all()
    assert any("cut to the shortest" in note for note in made.notes)


def test_the_table_of_changes_has_each_runs_weekly_visits(runs):
    changes = mt.report(runs).changes.set_index(["income", "measure"])
    for run, column in zip(runs, ("before", "after"), strict=True):
        expected = 50 * np.average(run.visits["category"] == "food", weights=run.visits["weight"])
        assert changes.loc[("all", "visits_food"), column] == pytest.approx(expected)


def test_day_models_and_users_classes_are_compared_on_flows(town, gravity_flows, tmp_path):
    models = ["clocked-tima", mt.Gravity, "mesa_tima:EPR", "timegeo"]
    made = mt.compare(town, gravity_flows, models=models, n_seeds=1, n_days=2, scenario=None)
    assert set(made.ranking.index) == {"TIMA with a clock", "Gravity", "EPR"}
    assert "trajectories" in made.left_out["TimeGeo"]
    timed = finished(mt.days.ClockedTIMA(town, n_days=2, rng=0))
    alone = mt.evaluate(timed, gravity_flows)["od_flow_cpc_tract"]
    assert made.ranking.at["TIMA with a clock", "od_flow_cpc_tract"] == pytest.approx(alone)

    timed.save(tmp_path / "timed")
    saved = mt.report(tmp_path / "timed", timed, observed=gravity_flows)
    work = saved.changes.set_index(["income", "measure"]).loc[("all", "visits_work")]
    stays = timed.stays[timed.stays["resident"].duplicated()]
    expected = stays.loc[stays["intent"] == "work", "weight"].sum() / timed.population["weight"].sum() * 7 / 2
    assert work["before"] == work["after"] == pytest.approx(expected)


def test_a_scenarios_new_place_does_not_make_another_city(town):
    place = town.pois.iloc[0]
    shop = {"kind": "supermarket", "latitude": place["latitude"], "longitude": place["longitude"]}
    scenario = mt.Scenario("A shop opens.", name="shop", new_place=[shop])
    made = mt.report([finished(mt.TIMA(town, scenario=each, n_steps=5, rng=0)) for each in (None, scenario)])
    assert list(made.profiles) == ["TIMA (routine)", "TIMA (shop)"]
    assert len(made.places) == len(town.pois)


def test_samples_that_missed_different_zones_compare(example, tmp_path):
    pair = [finished(mt.days.ClockedTIMA(example, sample=0.001, n_days=1, rng=seed)) for seed in (0, 1)]
    assert set(pair[0].population.home_zone) != set(pair[1].population.home_zone)
    made = mt.report(pair)
    made.save(tmp_path / "report")
    at_home = made.changes.query("income == 'all' and measure == 'home_percent'").iloc[0]
    assert 55 < at_home.before < 85 and abs(at_home.change) < 5
    part = mt.days.ClockedTIMA(example, sample=0.001, n_days=1, homes=example.zones["zone"][:50])
    with pytest.raises(mt.TimaError, match="same home zones"):
        mt.report(pair[0], finished(part))


def test_runs_that_do_not_compare_are_refused(runs, town):
    for other, message in [
        (finished(mt.TIMA(toy_city(), n_steps=1)), "of one city"),
        (finished(mt.TIMA(town, homes=town.zones["zone"][:3])), "same home zones"),
        (mt.TIMA(town), "has not made a step"),
        (runs[0].visits, "not DataFrame"),
    ]:
        with pytest.raises(mt.TimaError, match=message):
            mt.report(runs[0], other)
    with pytest.raises(mt.TimaError, match="cannot be labelled"):
        mt.report({"observed": runs[0]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n_seeds": 0}, "seeds"), ({"models": ["tema"]}, "no model"), ({"residents_per_zone": 0}, "resident")],
)
def test_a_bad_setting_is_an_error_and_no_left_out_model(town, settings, message):
    with pytest.raises(mt.TimaError, match=message):
        mt.compare(town, **settings)
