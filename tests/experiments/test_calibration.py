import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from observed_files import as_checkins, as_flows, as_panel, as_patterns, finished, place_visits

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import calibrating as fitting


@pytest.fixture(scope="module")
def small_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "ROUNDS", [(n // 20, step) for n, step in fitting.ROUNDS])
        yield


@pytest.fixture(scope="module")
def truth(example):
    """Known corrections, for the fit to find."""
    tracts = pd.Index(example.zones.tract.unique(), name="tract")
    attractiveness = pd.Series(np.random.default_rng(0).lognormal(0, 0.7, len(tracts)), tracts)
    bands, categories = (np.array([4.0]), np.array([1, 0.4])), np.array([1, 1, 1, 1, 3, 0.4])
    return mt.Calibration(example.name, example.fingerprint, 1.0, *bands, categories, attractiveness)


@pytest.fixture(scope="module")
def world(example, truth):
    return finished(mt.TIMA(example, calibration=truth, residents_per_zone=40, rng=7))


@pytest.fixture(scope="module")
def fitted(example, world, small_rounds):
    return mt.calibrate(example, as_flows(world))


def test_it_finds_known_corrections_from_flows(fitted, truth):
    assert np.corrcoef(np.log(fitted.attractiveness), np.log(truth.attractiveness))[0, 1] > 0.95
    before, after = fitted.scores["uncalibrated"], fitted.scores["calibrated"]
    assert after["od_flow_cpc_tract"] > before["od_flow_cpc_tract"] + 0.1
    assert after["trip_distance_kl"] < before["trip_distance_kl"] / 3
    assert (fitted.category_factor == 1).all()
    assert fitted.band_factor.max() / fitted.band_factor.min() < 31


def test_categories_are_fitted_where_the_data_has_them(example, world, truth, small_rounds):
    fitted = mt.calibrate(example, mt.Observed(as_patterns(world), panel=as_panel(world)))
    found = fitted.category_factor / fitted.category_factor[0]
    np.testing.assert_allclose(found, truth.category_factor, rtol=0.2)
    assert fitted.attractiveness.index.name == "zone"
    assert fitted.scores.loc["category_mix_kl", "calibrated"] < 0.005


def test_held_out_origins_play_no_part_in_the_fit(example, world, fitted, small_rounds):
    held_out = {zone[:11] for zone in fitted.held_out_homes}
    assert held_out.isdisjoint(zone[:11] for zone in fitted.fitted_homes)
    assert (len(held_out), len(fitted.fitted_homes)) == (10, 38 * 3)
    flows = as_flows(world)
    flows.loc[flows.origin.isin(held_out), "flow"] = 1
    again = mt.calibrate(example, flows)
    pd.testing.assert_series_equal(again.attractiveness, fitted.attractiveness)
    assert again.scores.loc["od_flow_cpc_tract", "calibrated"] < 0.6


def test_its_scores_are_those_of_a_run_on_unseen_origins(example, world, fitted):
    unseen = fitted.unseen(as_flows(world), example)
    assert tuple(example.zones.zone[unseen.homes]) == fitted.held_out_homes
    model = finished(mt.TIMA(example, calibration=fitted, residents_per_zone=100, rng=3))
    expected = fitted.scores.loc["od_flow_cpc_tract", "calibrated"]
    assert mt.evaluate(model, unseen)["od_flow_cpc_tract"] == pytest.approx(expected, abs=0.015)
    flows = as_flows(world)
    assert fitted.unseen(flows[flows.origin == fitted.fitted_homes[0][:11]], example) is None


def test_an_area_that_is_seen_rarely_stays_near_the_priors():
    observed, simulated = np.array([3.0, 3000, 1000]), np.array([1.0, 1000, 3002])
    factors = fitting._shrunk(np.ones(3), observed, simulated, prior=4, step=1)
    assert factors == pytest.approx([7 / 5, 3004 / 1004, 1004 / 3006])


def test_personas_still_differ_and_any_scenario_applies(example, truth):
    def shares(priors, calibration):
        model = finished(mt.TIMA(example, priors, calibration=calibration, residents_per_zone=20, rng=1))
        visits = place_visits(model).merge(model.population[["resident", "age"]])
        return pd.crosstab(visits.age, visits.category, normalize="index")

    plain, calibrated, pandemic = shares("routine", None), shares("routine", truth), shares("pandemic", truth)
    ratios = [table.education["under 18"] / table.education["over 60"] for table in (plain, calibrated)]
    assert ratios[0] > 2
    assert ratios[1] == pytest.approx(ratios[0], rel=0.3)
    assert (pandemic.food < calibrated.food).all()


def test_the_file_gives_the_same_visits(example, fitted, tmp_path):
    fitted.save(path := tmp_path / "calibration.json")
    loaded = mt.Calibration.load(path)
    assert loaded.summary == fitted.summary
    choices = fitted, path, pickle.loads(pickle.dumps(loaded))
    runs = [
        finished(mt.TIMA(example, calibration=each, residents_per_zone=1, rng=0)).visits for each in choices
    ]
    assert runs[0].equals(runs[1])
    assert runs[0].equals(runs[2])
    with pytest.raises(mt.TimaError, match="already exists"):
        fitted.save(path)


def test_overwrite_replaces_a_calibration_and_nothing_else(truth, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    truth.save("~/fit.json")
    replace(truth, alpha_factor=0.5).save("~/fit.json", overwrite=True)
    assert mt.Calibration.load(tmp_path / "fit.json").alpha_factor == 0.5
    (notes := tmp_path / "notes.json").write_text(text := '{"todo": "a mesa-tima calibration"}')
    with pytest.raises(mt.TimaError, match="will not be replaced"):
        truth.save(notes, overwrite=True)
    assert notes.read_text() == text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"alpha_factor": -1}, "alpha_factor must be finite and above 0"),
        ({"band_factor": [1]}, "one band_factor more"),
        ({"category_factor": {}}, "lacks 'retail'"),
        ({"attractiveness": {"1": "high"}}, "damaged"),
        ({"attractiveness_by": "geometry"}, "by zone or by tract"),
    ],
)
def test_a_damaged_file_is_refused(truth, tmp_path, change, message):
    truth.save(path := tmp_path / "calibration.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(mt.TimaError, match=message):
        mt.Calibration.load(path)


def test_it_serves_its_city_and_its_parts_alone(example, truth):
    part = example.within("99001")
    expected = truth.attractiveness[part.pois.zone.astype(str).str[:11]]
    np.testing.assert_array_equal(truth.place_mass(part), expected)
    with pytest.raises(mt.TimaError, match="fitted for another city"):
        mt.TIMA(replace(example, pois=example.pois[:-1]), calibration=truth)


def test_too_few_origins_are_refused(example, world):
    for observed in (as_flows(world)[:60], as_checkins(world)[:500]):
        with pytest.raises(mt.TimaError, match="at least 5 home tracts"):
            mt.calibrate(example, observed)
    with pytest.raises(mt.TimaError, match="held_out must be"):
        mt.calibrate(example, as_flows(world), held_out=0)


def test_timed_days_are_fitted_and_run_with_the_file(example, truth, small_rounds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "SCORING_PER_ZONE", 40)
    world = finished(mt.days.ClockedTIMA(example, calibration=truth, residents_per_zone=30, rng=7))
    stays = world.stays.query("intent != 'home'").merge(world.population[["resident", "home_zone"]])
    ends = [stays.home_zone.str[:11].rename("origin"), stays.zone.str[:11].rename("destination")]
    stays.groupby(ends).weight.sum().reset_index(name="flow").to_parquet("flows.parquet")
    assert main(["calibrate", "example", "--days", "--observed", "flows.parquet", "--out", "fit.json"]) == 0

    fit = mt.Calibration.load("fit.json")
    assert fit.is_for_days and (fit.category_factor == 1).all()
    assert np.corrcoef(np.log(fit.attractiveness), np.log(truth.attractiveness))[0, 1] > 0.8
    cpc = fit.scores.loc["od_flow_cpc_tract"]
    assert cpc["calibrated"] > cpc["uncalibrated"] + 0.04
    assert main(["days", "run", "example", "--calibration", "fit.json", "--days", "1", "--out", "run"]) == 0
    assert any("fitted to" in note for note in mt.evaluate("run", "flows.parquet").attrs["notes"])
    with pytest.raises(mt.TimaError, match="holds commutes"):
        mt.calibrate(example, mt.Observed("flows.parquet", commutes=True), days=True)


def test_the_command(world, fitted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    as_flows(world).to_parquet("flows.parquet")
    command = ["calibrate", "example", "--observed", "flows.parquet", "--out", "fit.json"]
    assert main(command) == 0
    assert "Scores on 30 home zones that were not fitted" in capsys.readouterr().out
    pd.testing.assert_frame_equal(mt.Calibration.load("fit.json").scores, fitted.scores)
    assert main(command) == 1
    assert "already exists" in capsys.readouterr().err
