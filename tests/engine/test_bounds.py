"""The facts on which the sampler's exactness rests."""

import equations as eq
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mesa_tima.engine.envelope import decay_bound
from mesa_tima.engine.forest import NO_NODE, box_of, build_forest, distance_km, to_xyz_km
from mesa_tima.engine.masses import count_within
from mesa_tima.engine.streams import as_uniform, branch, zone_keys


@numba.njit
def bounds_and_distances(xyz_km, no_boxes, alpha):
    bounds, distances = np.zeros((2, len(xyz_km), len(xyz_km)))
    for a in range(len(xyz_km)):
        for b in range(len(xyz_km)):
            x, y = np.float32(xyz_km[a, 0]), np.float32(xyz_km[a, 1])
            bounds[a, b] = decay_bound(x, y, box_of(xyz_km, no_boxes, ~b), np.float32(alpha / 2))
            distances[a, b] = distance_km(xyz_km, a, b)
    return bounds, distances


def scattered(seed, latitude, longitude, n=60):
    """Points from centimetres to continents apart, with close pairs far from the middle."""
    rng = np.random.default_rng(seed)
    offsets = rng.normal(size=(n // 2, 2)) * 10 ** rng.uniform(-5, 1.5, (n // 2, 1))
    offsets = np.vstack([offsets, offsets + rng.normal(size=offsets.shape) * 1e-4])
    return np.clip(latitude + offsets[:, 0], -90, 90), (longitude + offsets[:, 1] + 180) % 360 - 180


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.integers(0, 999), st.floats(-89, 89), st.floats(-180, 180), st.floats(0, 10))
def test_the_bound_is_never_below_the_true_decay(seed, latitude, longitude, alpha):
    points = scattered(seed, latitude, longitude)
    bounds, distances = bounds_and_distances(to_xyz_km(*points), np.zeros((1, 4), np.float32), alpha)
    true_km = eq.haversine_km(*points)
    np.testing.assert_allclose(distances, true_km, rtol=1e-7, atol=1e-9)
    assert (bounds >= np.maximum(true_km, 0.01) ** -alpha).all()


def places_under(forest, node):
    return [~node] if node < 0 else list(forest.members[slice(*forest.span[node])])


def test_every_cover_holds_each_place_of_its_pool_once_inside_its_box():
    latitude, longitude = scattered(0, 40, -74, n=900)
    latitude[:100], longitude[:100] = latitude[0], longitude[0]
    pools = [np.arange(800), np.arange(0, 800, 3), np.array([5]), np.array([], int)]
    forest = build_forest(to_xyz_km(latitude, longitude), pools)
    for pool, places in enumerate(pools):
        for cell in np.unique(forest.cell[:, pool]):
            found = []
            for node, box in zip(forest.cover_node[cell], forest.cover_box_km[cell].T, strict=True):
                if node != NO_NODE:
                    found += (under := places_under(forest, node))
                    flat = forest.xyz_km[under, :2]
                    assert (flat >= box[::2]).all() and (flat <= box[1::2]).all()
            assert sorted(found) == list(places)


@pytest.mark.parametrize("radius_km", [0.01, 0.668, 300])
def test_places_within_a_radius_match_a_brute_force_count(radius_km):
    points = scattered(1, 40, -74, n=700)
    pools = [np.arange(0, 600, 2), np.arange(1, 600, 2), np.array([7]), np.array([], int)]
    is_open = np.random.default_rng(0).random(600) < 0.7
    forest = build_forest(to_xyz_km(*points), pools)
    is_near = (eq.haversine_km(*points)[:, :600] <= radius_km) & is_open
    expected = np.column_stack([is_near[:, pool].sum(axis=1) for pool in pools])
    np.testing.assert_array_equal(count_within(forest, is_open, float(radius_km), 600), expected)
    np.testing.assert_array_equal(count_within(forest, is_open, float(radius_km), 1), expected > 0)


def test_neighbouring_streams_are_uniform_and_unrelated():
    numbers = np.arange(20, dtype=np.uint64)
    zones = np.array([zone_keys(seed, numbers) for seed in range(20)])
    draws = as_uniform(branch(branch(zones[..., None], numbers)[..., None], numbers))
    assert len(np.unique(draws)) == draws.size
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-3
    for axis in range(4):
        assert abs(np.corrcoef(draws.ravel(), np.roll(draws, 1, axis).ravel())[0, 1]) < 0.01
