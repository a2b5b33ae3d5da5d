"""`evaluate` of timed days: against flows, commutes, weekly patterns and trajectories."""

from dataclasses import replace

import pandas as pd
import pytest
from invented_days import invented_days
from observed_files import as_patterns

import mesa_tima as mt
from mesa_tima.days import Trajectories, evaluate_days
from mesa_tima.metrics import CATALOGUE, DAY_JSDS, METRICS, trip_table


@pytest.fixture(scope="module")
def run(example):
    return invented_days(example, n_zones=30, per_zone=3, n_days=3, seed=0)


def away(run):
    stays = run.stays[run.stays.intent != "home"].merge(run.population[["resident", "home_zone"]])
    stays = stays.astype({"home_zone": str, "zone": str, "poi_id": object, "intent": str})
    return stays.assign(date=stays.start.dt.date)


def flows_of(stays, *columns):
    flows = stays.groupby(["home_zone", "zone"], as_index=False).weight.sum()
    return flows.set_axis(columns, axis=1)


def test_a_resident_counts_once_a_day_at_each_place(run):
    stays = away(run)
    stays["site"] = stays.poi_id.fillna(stays.zone + stays.intent.eq("food").astype(str))
    once = stays.drop_duplicates(["resident", "date", "site"])
    scores = mt.evaluate(run, flows_of(once, "origin", "destination", "flow"))
    assert scores[["od_flow_cpc_tract", "trip_distance_kl"]].tolist() == pytest.approx([1, 0])
    assert mt.evaluate(run, flows_of(stays, "origin", "destination", "flow"))["od_flow_cpc_tract"] < 0.97
    assert trip_table(run).weight.sum() == pytest.approx(once.weight.sum())


def test_commutes_count_each_worker_once(run):
    workers = away(run).query("intent == 'work'").drop_duplicates("resident")
    unnamed = flows_of(workers, "origin", "destination", "flow")
    told_by_name = [
        flows_of(workers, "h_geocode", "w_geocode", "S000"),
        unnamed.rename(columns={"flow": "jobs"}),
    ]
    for observed in (*told_by_name, mt.Observed(unnamed, commutes=True)):
        scores = mt.evaluate(run, observed)
        assert scores["od_flow_cpc_tract"] == pytest.approx(1)
        assert "each worker counts once" in scores.attrs["notes"][-1]
    for observed in (unnamed, mt.Observed(told_by_name[0], commutes=False)):
        assert mt.evaluate(run, observed)["od_flow_cpc_tract"] < 0.5


def test_weekly_patterns_see_only_listed_places(run, other):
    listed = replace(run, stays=run.stays[run.stays.poi_id.notna()])
    patterns = mt.Observed(as_patterns(other))
    pd.testing.assert_series_equal(mt.evaluate(run, patterns), mt.evaluate(listed, patterns))
    with pytest.raises(mt.TimaError, match="Commutes must be a table of flows"):
        mt.evaluate(run, mt.Observed(as_patterns(other), commutes=True))


def test_timed_data_adds_the_scores_of_days(run, example, tmp_path):
    run = replace(run, stays=run.stays.assign(weight=1.0))  # real people have no weights
    run.stays.to_csv(path := tmp_path / "stays.csv", index=False)
    for observed in (path, Trajectories.read(path, example)):
        scores = mt.evaluate(run, observed)
        assert tuple(scores.index[: len(METRICS)]) == METRICS and set(scores.index) <= set(CATALOGUE)
        assert scores[list(DAY_JSDS)].tolist() == pytest.approx([0] * 8, abs=1e-9)
        assert list(scores.attrs["absent"]) == scores.index[scores.isna()].tolist()


def test_school_is_education_and_another_home_is_no_outing(run, example):
    observed = Trajectories.read(invented_days(example, 30, 1, 3, seed=5).stays, example)
    renamed = run.stays.intent.astype(str).replace({"school": "education", "visit": "home"})
    expected = evaluate_days(replace(run, stays=run.stays.assign(intent=renamed)), observed)
    assert expected.notna().all()
    # The pieces in which a run comes do not change which of its days are drawn.
    pd.testing.assert_series_equal(evaluate_days(replace(run, n_batches=7), observed), expected)


def test_another_simulators_stays_need_no_listed_place(run, example):
    stays = run.stays.drop(columns="weight")
    observed = Trajectories.read(stays, example)
    for columns in (["zone"], ["latitude", "longitude"]):
        scores = evaluate_days(stays.drop(columns=columns), observed)
        assert scores[list(DAY_JSDS)].tolist() == pytest.approx([0] * 8, abs=1e-9)
    with pytest.raises(mt.TimaError, match="an empty cell is no place"):
        evaluate_days(run.stays.drop(columns=["zone", "latitude", "longitude"]), observed)


def test_times_that_cannot_be_used_leave_the_other_scores(run):
    one_a_day = run.stays.dropna(subset="poi_id").drop_duplicates("resident")[["resident", "start", "poi_id"]]
    scores = mt.evaluate(run, one_a_day)
    assert scores.notna()["category_mix_kl"] and scores[list(DAY_JSDS)].isna().all()
    assert "no day with 3 or more visits" in scores.attrs["absent"]["si_jsd"]
