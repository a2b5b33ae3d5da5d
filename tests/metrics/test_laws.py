import numpy as np
import pandas as pd
import pytest

from mesa_tima import metrics
from mesa_tima.geometry import haversine_km


def radius_km(places):
    centre = [np.average(places[axis], weights=places["count"]) for axis in ("latitude", "longitude")]
    km = haversine_km(places["latitude"], places["longitude"], *centre)
    return np.sqrt(np.average(km**2, weights=places["count"]))


def test_the_curves_equal_a_direct_count():
    rng = np.random.default_rng(3)
    sizes = [1, 2, 4, 5, 9, 30, 50, 51, 80]
    trips = pd.DataFrame({"home_zone": np.repeat(range(len(sizes)), sizes), "poi_id": range(sum(sizes))})
    spread = rng.lognormal(-4, 1.3, len(trips))
    trips["latitude"], trips["longitude"] = [[40.7], [-74]] + spread * rng.normal(size=(2, len(trips)))
    trips["count"] = rng.zipf(2.5, len(trips))
    trips = trips.sample(frac=1, random_state=0)
    laws = metrics.mobility_laws(trips)

    people = [
        p.sort_values("count", ascending=False, kind="stable")
        for _, p in trips.groupby("home_zone", sort=False)
    ]
    radii = [radius_km(person) for person in people]
    np.testing.assert_allclose(laws.radius_km, radii, rtol=1e-4, atol=1e-9)
    returners = [
        [r > 1e-9 and radius_km(p[:k]) > r / 2 for k in range(1, 51)]
        for p, r in zip(people, radii, strict=True)
    ]
    np.testing.assert_allclose(laws.returner_share, np.mean(returners, axis=0))
    shares = pd.DataFrame(
        [pd.Series(p["count"].to_numpy() / p["count"].sum()) for p in people if len(p) >= 5]
    )
    np.testing.assert_allclose(laws.rank_frequency, shares.mean()[:50])
    assert metrics.radius_of_gyration_median_km(laws) == pytest.approx(
        np.median([r for r in radii if r > 0.1]), 1e-4
    )


def laws_with(returners=(), shares=(), radii=(1.0,) * 10):
    by_rank = np.zeros((3, 50))
    by_rank[0, : len(shares)], by_rank[1, : len(shares)], by_rank[2, : len(returners)] = shares, 1, returners
    return metrics.Laws(np.array(radii), by_rank)


def test_k_star_is_the_first_crossing_in_log_k():
    assert metrics.returner_k_star(laws_with([0, 4, 6, 3, 9])) == pytest.approx(6**0.5)
    assert metrics.returner_k_star(laws_with([0, 4, 4])) == 50
    assert np.isnan(metrics.returner_k_star(laws_with(radii=[])))


def test_comparisons_of_two_sides():
    assert metrics.returner_mae(laws_with([0, 4, 6]), laws_with([0, 5, 2])) == pytest.approx(0.5 / 50)
    short, long = laws_with(shares=[0.5, 0.1]), laws_with(shares=[0.25, 0.1, 0.1])
    gaps = np.log([2, 1e-9])
    assert metrics.rank_frequency_rmse(short, long) == pytest.approx(np.sqrt(gaps @ gaps / 50))
    assert metrics.rank_frequency_rmse(short, long, shared_ranks=True) == pytest.approx(np.log(2) / 2**0.5)
    assert np.isnan(metrics.rank_frequency_rmse(short, laws_with()))
    near, even = laws_with(radii=[1, 9, 9, 9, 0.05]), laws_with(radii=[1, 1, 9, 9])
    assert metrics.radius_of_gyration_kl(near, even) == pytest.approx(0.130812, abs=1e-6)
