import inspect

import mesa
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.engine.threads import thread_count
from mesa_tima.registry import STEP_MODELS
from mesa_tima.registry import model_class as named


@pytest.fixture(scope="module")
def town():
    return toy_city()


def batch(model_class, parameters, seeds, **options):
    if "rng" in inspect.signature(mesa.batch_run).parameters:
        options["rng"] = seeds
    else:
        parameters = parameters | {"rng": seeds}
    return pd.DataFrame(mesa.batch_run(model_class, parameters, display_progress=False, **options))


@pytest.mark.parametrize("model_class", [*map(named, STEP_MODELS)])
def test_rows_hold_the_last_step_its_metrics_and_the_seed(town, model_class):
    rows = batch(model_class, {"city": town, "n_steps": 12}, [1, 1, None, None])
    assert list(rows.step) == [12] * 4
    assert rows.seed.nunique() == rows.experienced_segregation.nunique() == 3
    for row in rows.itertuples():
        again = finished(model_class(town, n_steps=12, rng=row.seed))
        assert row.experienced_segregation == mt.evaluate(again).experienced_segregation


def test_seed_among_the_parameters_repeats_on_every_line_of_mesa(town):
    rows = mesa.batch_run(mt.TIMA, {"city": town, "n_steps": 3, "seed": [4, 5]}, display_progress=False)
    for seed, row in zip([4, 5], rows, strict=True):
        alone = finished(mt.TIMA(town, n_steps=3, rng=seed)).datacollector.get_model_vars_dataframe()
        assert (row["seed"], row["step_distance_km"]) == (seed, alone.step_distance_km.iloc[-1])


def test_metrics_are_there_when_batch_run_cuts_a_run_short_or_thins_it(town):
    (row,) = batch(mt.TIMA, {"city": town}, [1], max_steps=7).itertuples()
    assert row.home_stay_rate == mt.evaluate(finished(mt.TIMA(town, n_steps=row.step, rng=1))).home_stay_rate
    rows = batch(mt.TIMA, {"city": town}, [1], data_collection_period=10)
    assert list(rows.step) == [1, 11, 21, 31, 41, 50]
    assert list(rows.home_stay_rate.notna()) == [False] * 5 + [True]


def test_stepping_never_pays_for_the_metrics(town, monkeypatch):
    calls = []
    monkeypatch.setattr(mt.TIMA, "scores", lambda model: calls.append(model.steps) or {"score": 1.0})
    model = mt.TIMA(town, n_steps=3)
    model.step()
    assert "score" not in model.datacollector.get_model_vars_dataframe()
    assert finished(model) and calls == []
    for _ in range(2):
        assert list(model.datacollector.get_model_vars_dataframe().score.fillna(0)) == [0, 0, 1]
    assert calls == [3]


def test_several_processes_with_observed_flows(town, tmp_path):
    town.save(tmp_path / "town")
    truth = finished(mt.TIMA(town, rng=1))
    mt.export.od_table(truth).to_csv(tmp_path / "flows.csv", index=False)
    parameters = {
        "city": [str(tmp_path / "town"), town],
        "priors": ["routine", mt.Priors.load("pandemic")],
        "observed": str(tmp_path / "flows.csv"),
        "model_reporters": [{"n_threads": [thread_count, []]}],
    }
    rows = batch(mt.TIMA, parameters, [1, 2], number_processes=2)
    assert len(rows) == 8 and rows.od_flow_cpc_tract.nunique() == 4
    is_truth = (rows.seed == 1) & (rows.priors == "routine")
    assert list(rows.od_flow_cpc_tract[is_truth]) == pytest.approx([1, 1])
    assert set(rows.n_threads) == {1}
