import numpy as np
import pytest

from mesa_tima.engine.forest import build_forest, to_xyz_km
from mesa_tima.engine.masses import weigh
from mesa_tima.engine.ranks import places_at_ranks, rank_places
from mesa_tima.engine.state import State
from mesa_tima.geometry import haversine_km

N_HOMES = 5


def scattered(rng, n):
    return rng.normal([40.7, -74], 0.1, (n, 2))


def clustered(rng, n):
    return [40.7, -74] + rng.standard_cauchy((n, 2)).clip(-4000, 4000) / 1000


def stacked(rng, n):
    return scattered(rng, 7)[rng.integers(7, size=n)]


def at_one_spot(rng, n):
    return np.tile([40.7, -74], (n, 1))


def worldwide(rng, n):
    return rng.uniform([-80, -180], [80, 180], (n, 2))


@pytest.mark.parametrize("layout", [scattered, clustered, stacked, at_one_spot, worldwide])
@pytest.mark.parametrize(("n_places", "open_share"), [(1, 1), (40, 0), (70, 1), (3000, 1), (3000, 0.3)])
def test_every_rank_is_that_of_a_full_sort(layout, n_places, open_share):
    rng = np.random.default_rng(n_places)
    latitude, longitude = layout(rng, n_places + N_HOMES).T
    forest = build_forest(to_xyz_km(latitude, longitude), [np.arange(n_places)])
    is_open = rng.random(n_places) < open_share
    ranking = rank_places(forest, weigh(forest, is_open.astype(float)))
    ranks = np.arange(n_places + 2)
    for n_known, origin in [(0, n_places), (1, 0), (min(n_places, 40), rng.integers(n_places + N_HOMES))]:
        distance_km = haversine_km(latitude[origin], longitude[origin], latitude, longitude)[:n_places]
        by_distance = np.argsort(distance_km, kind="stable")
        known = rng.permutation(by_distance[: 5 * n_known])[:n_known]
        state = State(*[np.zeros(1, np.int32)] * len(State._fields))._replace(
            position=np.int32([origin]), n_known=np.int32([n_known]), known=np.int32([[*known, -1]])
        )
        new = by_distance[is_open[by_distance] & ~np.isin(by_distance, known)]
        expected = np.full(len(ranks), -1)
        expected[1 : len(new) + 1] = new
        np.testing.assert_array_equal(places_at_ranks(forest, ranking, state, 0 * ranks, ranks), expected)
