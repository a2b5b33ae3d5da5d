"""The parts of a step one at a time, for models that put them together themselves. None changes the state.

`streams` has a stream for every resident, and each function fills its last argument.
"""

from typing import Any

import numpy as np

from mesa_tima.engine.forest import Forest, distance_km
from mesa_tima.engine.jit import kernel, on_stack
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.sampler import NOWHERE, draw_places
from mesa_tima.engine.state import FIRST_PLACE, Rules, State
from mesa_tima.engine.step import draw_return
from mesa_tima.engine.streams import branch, uniform

_BLOCK = 1024


@kernel
def draw_in_pools(
    forest: Forest,
    masses: Masses,
    rules: Rules,
    state: State,
    streams: Any,
    rows: Any,
    pools: Any,
    drawn: Any,
) -> None:
    """Draw for each of `rows` a place of its pool, by mass × affinity × d^-α, or NOWHERE if none is left."""
    drawers, their_pools = on_stack(_BLOCK, np.int64), on_stack(_BLOCK, np.int64)
    their_streams, places = on_stack(_BLOCK, np.uint64), on_stack(_BLOCK, np.int64)
    for first in range(0, len(rows), _BLOCK):
        block, n = range(first, min(first + _BLOCK, len(rows))), 0
        for i in block:
            uniform(streams, rows[i])
            drawers[n], their_pools[n] = rows[i], pools[i]
            their_streams[n] = branch(streams[rows[i]], np.uint64(0))
            if masses.pool_size[pools[i]] > 0:
                n += 1
        draw_places(forest, masses, rules, state, n, drawers, their_pools, their_streams, places)
        n = 0
        for i in block:
            has_places = masses.pool_size[pools[i]] > 0
            drawn[i] = places[n] if has_places else NOWHERE
            if has_places:
                n += 1


@kernel
def draw_visited(
    rules: Rules, state: State, streams: Any, rows: Any, among: Any, kinds: Any, drawn: Any
) -> None:
    """Draw for each of `rows` a known place in proportion to past visits, or NOWHERE.

    `among[kinds[i]]` says of each value of `State.path` whether row i may return there.
    """
    for i in range(len(rows)):
        row = rows[i]
        stop = draw_return(rules, state, row, state.clock[row] + 1, among[kinds[i]], streams, row)
        drawn[i] = max(stop - FIRST_PLACE, NOWHERE)


@kernel
def draw_uniforms(streams: Any, rows: Any, drawn: Any) -> None:
    """Draw the next number in [0, 1) of each of `rows`."""
    for i in range(len(rows)):
        drawn[i] = uniform(streams, rows[i])


@kernel
def measure_distances(xyz_km: Any, points_a: Any, points_b: Any, distances_km: Any) -> None:
    """Measure the great-circle distance in km between each pair of points."""
    for i in range(len(points_a)):
        distances_km[i] = distance_km(xyz_km, points_a[i], points_b[i])
