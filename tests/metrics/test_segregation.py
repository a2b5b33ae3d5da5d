import tracemalloc

import numpy as np
import pandas as pd
import pytest

from mesa_tima import metrics
from mesa_tima.metrics import segregation


def trips_of(visits):
    place, home = np.nonzero(visits)
    return pd.DataFrame({"home_zone": home, "poi_id": place, "weight": np.asarray(visits)[place, home]})


def test_worked_value():
    trips = trips_of([[3, 1, 0, 0], [0, 1, 1, 2]])
    assert metrics.experienced_segregation(trips, pd.Series([10, 20, 30, 40])) == pytest.approx(
        0.604167, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(8))
def test_equals_the_dense_equations_with_ties_and_missing_incomes(seed, monkeypatch):
    monkeypatch.setattr(segregation, "_BLOCK_PAIRS", 40)
    rng = np.random.default_rng(seed)
    incomes = pd.Series(rng.integers(0, 4 + 6 * seed, 30), dtype=float).mask(rng.random(30) < 0.1)
    visits = rng.integers(1, 9, (20, 30)) * (rng.random((20, 30)) < 0.4)
    by_zone = metrics.segregation_by_zone(trips_of(visits).sample(frac=1, random_state=seed), incomes)

    known = (incomes > 0).to_numpy()
    rank, v = incomes[known].rank().to_numpy(), visits[:, known]
    gap = np.abs(rank[:, None] - rank)
    dissimilarity = ((gap[:, None, :] < gap[:, :, None]).sum(axis=2) + 0.5) / (len(rank) - 1)
    experienced = v / v.sum(axis=1, keepdims=True) @ dissimilarity.T
    assert by_zone.index.tolist() == np.flatnonzero(known).tolist()
    np.testing.assert_allclose(by_zone.segregation, 1 - (v * experienced).sum(axis=0) / v.sum(axis=0))
    poor = rank < rank.mean()
    groups = pd.Series(np.where(poor, "poor", "rich"), by_zone.index)
    expected = 1 - (v * experienced)[:, poor].sum() / v[:, poor].sum()
    assert metrics.segregation_by_group(by_zone, groups)["poor"] == pytest.approx(expected)


def test_fifty_thousand_zones_need_no_matrix():
    n = 50_000
    # Two zones of adjacent rank share each place, so |K| is 0 towards oneself and 1 towards the other.
    trips = pd.DataFrame({"home_zone": np.arange(n), "poi_id": np.arange(n) // 2, "weight": 1.0})
    metrics.experienced_segregation(trips[:2], pd.Series([1, 2]))
    tracemalloc.start()
    index = metrics.experienced_segregation(trips, pd.Series(np.arange(1, n + 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 - index == pytest.approx(1 / (n - 1))
    assert peak < 30e6


@pytest.mark.parametrize("incomes", [[np.nan, np.nan], [5, np.nan]])
def test_is_undefined_without_two_incomes(incomes):
    assert np.isnan(metrics.experienced_segregation(trips_of([[1, 1]]), pd.Series(incomes)))
