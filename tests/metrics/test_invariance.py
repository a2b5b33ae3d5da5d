"""No score depends on the data's unit, the run's length, its number of residents, or fitted origins."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from invented_days import DayRun, invented_days
from observed_files import as_checkins, as_flows, as_panel, as_patterns, finished

import mesa_tima as mt
from mesa_tima import metrics
from mesa_tima.days import Trajectories, evaluate_days
from mesa_tima.observed.sampling import thinning_factors

KINDS = {
    "tract flows": as_flows,
    "zone flows": lambda model: mt.Observed(as_flows(model, 12), same_tract=True),
    "patterns": lambda model: mt.Observed(as_patterns(model), panel=as_panel(model)),
    "check-ins": as_checkins,
}


def assert_same(scores, expected):
    pd.testing.assert_series_equal(scores, expected, rtol=1e-5, atol=1e-9)


def cloned(table, n_clones):
    """Split each resident into several who do just the same."""
    copies = [table.assign(resident=table.resident * n_clones + i) for i in range(n_clones)]
    table = pd.concat(copies).sort_values("resident", kind="stable", ignore_index=True)
    return table.assign(weight=table.weight / n_clones)


def repeated(table, n_times, **shifts):
    """Let a run go on by repeating itself, with each named column later by its shift."""
    copies = [table.assign(**{c: table[c] + i * by for c, by in shifts.items()}) for i in range(n_times)]
    return pd.concat(copies).sort_values("resident", kind="stable", ignore_index=True)


def step_run(model, population, visits, **others):
    return SimpleNamespace(city=model.city, population=population, visit_batches=lambda: [visits], **others)


@pytest.fixture(scope="module")
def paper_sized(example):
    return finished(mt.TIMA(example, homes=example.zones.zone[:40], rng=3))


@pytest.fixture(scope="module")
def days(example):
    return invented_days(example, n_zones=40, per_zone=10, n_days=7, seed=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_unit_of_the_data_changes_no_score(paper_sized, days, other, seed):
    rng = np.random.default_rng(seed)
    # A thin sample leaves bins empty, and those are where a unit could show.
    flows = as_flows(other).sample(150, random_state=seed)
    for run in (paper_sized, days):
        scaled = flows.assign(flow=flows.flow * 10 ** rng.uniform(-9, 6))
        assert_same(mt.evaluate(run, scaled), mt.evaluate(run, flows))
    if seed == 0:
        expected = mt.evaluate(paper_sized, as_patterns(other))
        assert_same(mt.evaluate(paper_sized, as_patterns(other, times=1000)), expected)


@pytest.mark.parametrize(("seed", "kind"), enumerate(KINDS))
def test_a_run_that_is_only_longer_and_larger_scores_the_same(paper_sized, days, other, seed, kind):
    n_clones, n_times = np.random.default_rng(seed).integers(2, 5, 2)
    observed = metrics.as_observed(KINDS[kind](other), other.city)
    visits = repeated(cloned(paper_sized.visits, n_clones), n_times, step=50)
    larger = step_run(paper_sized, cloned(paper_sized.population, n_clones), visits)
    assert_same(mt.evaluate(larger, observed), mt.evaluate(paper_sized, observed))

    week = pd.Timedelta(days=7)
    stays = repeated(cloned(days.stays, n_clones), n_times, start=week, end=week)
    larger = DayRun(days.city, cloned(days.population, n_clones), stays, n_batches=5)
    assert_same(mt.evaluate(larger, observed), mt.evaluate(days, observed))


def test_really_longer_and_larger_runs_are_described_alike(example):
    by_size = metrics.names.DESCRIPTIVE[:8]
    small, long, large = (
        mt.evaluate(finished(mt.TIMA(example, homes=example.zones.zone[::2], rng=0, **size)))[list(by_size)]
        for size in ({}, {"n_steps": 120}, {"residents_per_zone": 40})
    )
    assert_same(long, small)
    assert large.filter(like="segregation").tolist() == pytest.approx(
        small.filter(like="segregation").tolist(), rel=0.04
    )


def test_months_of_check_ins_are_cut_to_the_length_of_a_run(example):
    week, month = (
        finished(mt.TIMA(example, residents_per_zone=1, n_steps=n, return_home=False, rng=0))
        for n in (50, 150)
    )
    assert mt.evaluate(week, as_checkins(month))[list(metrics.names.LAWS)].tolist() == pytest.approx([0] * 3)


def test_the_scores_of_days_do_not_fall_as_a_run_grows(example):
    observed = Trajectories.read(invented_days(example, 20, 2, 7, seed=9).stays.drop(columns="zone"), example)
    sizes = {"small": (3, 7), "long": (3, 70), "large": (30, 7)}
    scores = pd.DataFrame(
        {
            name: evaluate_days(invented_days(example, 20, *size, seed=1), observed)
            for name, size in sizes.items()
        }
    )
    # With every day scored, the long and the large run's DARD would be a third lower.
    assert (scores.max(axis=1) - scores.min(axis=1)).filter(like="jsd").drop("fvloc_jsd").max() < 0.03
    assert scores.loc["dard_jsd"].min() > 0.85 * scores.loc["dard_jsd"].max()
    assert scores.loc["visits_a_day"].tolist() == pytest.approx([scores.at["visits_a_day", "small"]] * 3, 0.1)


def test_same_size_cuts_step_runs_to_the_smallest(paper_sized):
    def run(**size):
        return finished(mt.TIMA(paper_sized.city, homes=paper_sized.city.zones.zone[:40], rng=3, **size))

    first, long, large = metrics.same_size([paper_sized, run(n_steps=70), run(residents_per_zone=23)])
    assert first is paper_sized and long.whole_run.n_steps == 70 and long.label == "TIMA"
    pd.testing.assert_frame_equal(long.visits, paper_sized.visits)
    totals = [each.visits.groupby("home_zone").weight.agg(["size", "sum"]) for each in (large, paper_sized)]
    pd.testing.assert_frame_equal(*totals)
    assert set(large.visits.resident) == set(large.population.resident)


def test_same_size_cuts_day_runs_to_the_smallest(days):
    week = pd.Timedelta(days=7)
    stays = repeated(cloned(days.stays, 3), 2, start=week, end=week)
    cut, same = metrics.same_size([DayRun(days.city, cloned(days.population, 3), stays), days])
    assert same is days and cut.end == days.end
    pd.testing.assert_frame_equal(cut.stays.assign(resident=cut.stays.resident // 3), days.stays)


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_the_number_asked_for_and_each_zones_weight(seed):
    rng = np.random.default_rng(seed)
    zone, weight, per_zone = rng.integers(30, size=400), rng.uniform(1, 9, 400), rng.integers(1, 20)
    factor = thinning_factors(zone, weight, per_zone)
    assert (np.bincount(zone, factor > 0) == np.minimum(np.bincount(zone), per_zone)).all()
    np.testing.assert_allclose(np.bincount(zone, weight * factor), np.bincount(zone, weight))


def calibration_of(city, fitted_homes, **fitted_with):
    neutral = 1.0, np.array([1.0]), np.ones(2), np.ones(6), pd.Series(1.0, pd.Index(city.zones.zone))
    return mt.Calibration(city.name, city.fingerprint, *neutral, fitted_with, tuple(fitted_homes))


def test_a_calibrated_run_is_scored_only_on_origins_that_were_not_fitted(example, other, tmp_path):
    flows, zones = as_flows(other), example.zones
    fitted = zones.tract.isin(zones.tract.unique()[::2])
    calibration = calibration_of(example, zones.zone[fitted])
    model = finished(mt.TIMA(example, calibration=calibration, residents_per_zone=2, n_steps=10, rng=0))
    scores = mt.evaluate(model, flows)
    assert (
        f"Left out the {fitted.sum()} home zones that the calibration was fitted to." in scores.attrs["notes"]
    )
    plain = step_run(model, model.population, model.visits)
    assert_same(scores, mt.evaluate(plain, flows[~flows.origin.isin(zones.tract[fitted])]))
    model.save(tmp_path / "run")
    assert_same(mt.evaluate(tmp_path / "run", flows), scores)
    with pytest.raises(mt.TimaError, match="fitted to every origin"):
        mt.evaluate(model, flows[flows.origin.isin(zones.tract[fitted])])


@pytest.mark.parametrize("setting", [{"alpha": 4}, {"opportunity": "count"}, {"return_home": False}])
def test_a_calibration_holds_only_with_the_settings_of_its_fit(example, setting):
    for fitted_with, used_with in [(setting, {}), ({}, setting)]:
        with pytest.raises(mt.TimaError, match=f"fitted with {next(iter(setting))}="):
            mt.TIMA(example, calibration=calibration_of(example, [], **fitted_with), **used_with)
    assert mt.TIMA(example, calibration=calibration_of(example, [], **setting), **setting).calibration
