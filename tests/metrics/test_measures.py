import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mesa_tima as mt
from mesa_tima import metrics


def test_worked_values():
    assert metrics.kl_divergence([1, 3], [2, 2]) == pytest.approx(0.130812, abs=1e-6)
    assert metrics.kl_divergence([2, 2], [1, 3]) == pytest.approx(0.143841, abs=1e-6)
    assert metrics.cpc([1, 3], [2, 2]) == 0.75
    assert metrics.visitation_density_mse([50, 50, 5], [100, 10, 0]) == pytest.approx(0.146159, abs=1e-6)
    assert metrics.kde_bandwidth([0.1, 0.2, 0.5], [1, 2, 1]) == pytest.approx(0.155940, abs=1e-6)


def test_density_leaves_out_areas_that_nobody_visits():
    assert metrics.visitation_density_mse([50, 50, 5, 0], [100, 10, 0, 0]) == pytest.approx(
        0.146159, abs=1e-6
    )


@pytest.mark.parametrize("name", ["kl_divergence", "cpc", "visitation_density_mse", "visits_per_location_ks"])
def test_an_empty_side_is_undefined_rather_than_zero(name):
    measure = getattr(metrics, name)
    assert np.isnan([measure([0, 0], [1, 2]), measure([1, 2], [0, 0]), measure([], [])]).all()


def test_ks_is_scipys_but_for_rounding():
    x, y = np.random.default_rng(0).poisson([[2], [5]], (2, 200))
    assert metrics.visits_per_location_ks(x, y) == pytest.approx(stats.ks_2samp(x / x.sum(), y / y.sum())[0])
    assert metrics.visits_per_location_ks(x * 0.1, x * 0.7) == 0


def test_the_cap_is_where_the_weight_reaches_99_5_percent():
    trips = pd.DataFrame({"distance_km": [5.03, 1, 5.01, 5.02, 40], "weight": [2, 992, 2, 2, 2]})
    edges = metrics.distance_edges(trips)
    assert (len(edges), edges[0], edges[-1]) == (51, 0, 5.02)
    assert (metrics.distance_edges([trips[:2], trips[2:]]) == edges).all()
    histogram = metrics.distance_histogram(trips, edges)
    assert histogram.iloc[[9, 49, 50]].tolist() == [992, 4, 4]


def test_share_density_is_scipys_and_skips_a_constant_category():
    visits = pd.DataFrame({"retail": [1.0, 4, 2, 0], "food": [9.0, 16, 2, 0], "arts": 0.0})
    density = metrics.category_share_density(visits)
    expected = stats.gaussian_kde([0.1, 0.2, 0.5, 0], weights=[10, 20, 4, 1])(np.linspace(0, 1, 512))
    np.testing.assert_allclose(density["retail"], expected / expected.sum(), atol=1e-12)
    assert density["arts"].isna().all()
    assert np.isnan(metrics.poi_proportion_kl(density[["arts"]], density[["arts"]]))


def test_priors_summary():
    interest = dict(zip(mt.CATEGORIES, [0.2, 0.8] * 3, strict=True))
    priors = mt.Priors.constant(
        interest=interest, exploration=[0.6, 0.6, 0.3, 0.3, 0.3, 0.3], income_affinity={"high": 1.3}
    )
    expected = {
        "exploration_mean": 0.4,
        "interest_sd": 0.3,
        "income_affinity_mean": 1.1,
        "income_affinity_sd": 0,
        "income_affinity_pooled_sd": 0.02**0.5,
        "race_affinity_mean": 1,
        "race_affinity_sd": 0,
        "race_affinity_pooled_sd": 0,
    }
    assert metrics.priors_summary(priors).to_dict() == pytest.approx(expected, abs=1e-9)
