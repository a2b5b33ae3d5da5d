"""An envelope: nodes that hold every place still eligible for one draw, and a bound on each one's weight."""

from typing import Any

import numpy as np

from mesa_tima.engine.forest import COVER_SIZE, MIN_DISTANCE_KM, Forest, box_of, prefetch_point
from mesa_tima.engine.jit import inlined, on_stack, prefetch
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.state import Rules, State
from mesa_tima.engine.streams import uniform
from mesa_tima.engine.vectors import WIDTH, accumulate, count_equal, count_up_to

MAX_NODES = 33 * WIDTH  # an odd multiple, so that neighbouring envelopes fall in different cache sets
_ONE_BITS = 127 << 23


@inlined
def decay_bound(x: Any, y: Any, box: Any, half_alpha: Any) -> Any:
    """Bound max(d, MIN_DISTANCE_KM)^-α from above for every point of a box, in arithmetic that vectorises.

    A float's bits are a piecewise linear logarithm that is never too high, and reading bits as a float is
    an exponential that is never too low. The 4096 covers all rounding.
    """
    zero = np.float32(0)
    dx, dy = max(box[0] - x, x - box[1], zero), max(box[2] - y, y - box[3], zero)
    square = np.float32(max(dx * dx + dy * dy, np.float32(MIN_DISTANCE_KM**2)))
    logarithm = np.float32(np.int32(square.view(np.int32) - _ONE_BITS))
    bits = max(np.float32(_ONE_BITS + 4096) - half_alpha * logarithm, np.float32(2 << 23))
    return np.int32(bits).view(np.float32)


@inlined
def is_known(state: State, row: int, place: int) -> bool:
    """Tell whether a resident has visited a place."""
    n_found = 0
    for start in range(0, state.n_known[row], WIDTH):
        n_found += count_equal(state.known, row * state.known.shape[1] + start, place)
    return n_found > 0


@inlined
def is_ruled_out(rules: Rules, state: State, row: int, place: int) -> bool:
    """Tell whether a resident may not explore a place: they know it, or must leave it."""
    if rules.must_move and place == state.position[row]:
        return True
    return rules.has_memory and is_known(state, row, place)


@inlined
def _viewpoint(forest: Forest, rules: Rules, state: State, row: int) -> Any:
    origin, half_alpha = state.position[row], rules.alpha[state.behaviour[row]] / 2
    return np.float32(forest.xyz_km[origin, 0]), np.float32(forest.xyz_km[origin, 1]), np.float32(half_alpha)


@inlined
def load_cover(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, cell: int, nodes: Any, weights: Any
) -> None:
    """Start an envelope: fill `nodes` with a cell's cover, and `weights` with their bounds for a resident."""
    x, y, half_alpha = _viewpoint(forest, rules, state, row)
    # The place where the resident stands would outweigh all others, only to be rejected.
    left_out = np.int32(~state.position[row] if rules.has_memory or rules.must_move else ~len(forest.xyz_km))
    boxes = forest.cover_box_km
    for i in range(COVER_SIZE):
        box = boxes[cell, 0, i], boxes[cell, 1, i], boxes[cell, 2, i], boxes[cell, 3, i]
        weight = masses.cover_slots[cell, i] * decay_bound(x, y, box, half_alpha)
        nodes[i] = forest.cover_node[cell, i]
        weights[i] = np.float32(0) if nodes[i] == left_out else weight


@inlined
def prefetch_cover(forest: Forest, masses: Masses, cell: int) -> None:
    """Ask the processor for the memory that `load_cover` will read."""
    # Rows do not start on a cache line, so each reaches into one more.
    for i in range(0, COVER_SIZE + 1, WIDTH):
        prefetch(forest.cover_node, cell * COVER_SIZE + i)
        prefetch(masses.cover_slots, cell * COVER_SIZE + i)
    for i in range(0, 4 * COVER_SIZE + 1, WIDTH):
        prefetch(forest.cover_box_km, 4 * cell * COVER_SIZE + i)


@inlined
def pick_nodes(weights: Any, n_nodes: int, picked: Any, n_picks: int, streams: Any, draw: int) -> bool:
    """Fill `picked` with indices in proportion to their weights, unless all are 0."""
    sums, total = on_stack(MAX_NODES, np.float64), 0.0
    for start in range(0, n_nodes, WIDTH):
        total = accumulate(weights, sums, start, total)
    for k in range(n_picks):
        target, i = uniform(streams, draw) * total, 0
        for start in range(0, n_nodes, WIDTH):
            i += count_up_to(sums, start, target)
        picked[k] = max(min(i, n_nodes - 1), 0)
    return total > 0


@inlined
def prefetch_children(forest: Forest, masses: Masses, node: int) -> None:
    """Ask the processor for the memory that `tighten` will read to split a node."""
    if node < 0:
        return
    for side in range(2):
        child = np.int64(forest.children[node, side])
        if child >= 0:
            prefetch(masses.node_slots, 2 * child)
            prefetch(forest.box_km, 4 * child)
        else:
            prefetch(masses.mass, ~child)
            prefetch_point(forest.xyz_km, ~child)


@inlined
def tighten(
    forest: Forest,
    masses: Masses,
    rules: Rules,
    state: State,
    row: int,
    nodes: Any,
    weights: Any,
    n_nodes: int,
    i: int,
) -> int:
    """Split the i-th node, or drop it if it is ruled out, and return the new number of nodes."""
    node = nodes[i]
    if weights[i] == 0:
        return n_nodes
    if node < 0:
        if not is_ruled_out(rules, state, row, ~node):
            return n_nodes
        nodes[i], weights[i] = nodes[n_nodes - 1], weights[n_nodes - 1]
        weights[n_nodes - 1] = 0
        return n_nodes - 1
    if n_nodes == MAX_NODES:
        return n_nodes
    if n_nodes % WIDTH == 0:
        for lane in range(WIDTH):
            weights[n_nodes + lane] = 0
    x, y, half_alpha = _viewpoint(forest, rules, state, row)
    for side in range(2):
        child, j = forest.children[node, side], n_nodes if side else i
        slots = masses.node_slots[child, 1] if child >= 0 else np.ceil(masses.mass[~child])
        nodes[j] = child
        weights[j] = slots * decay_bound(x, y, box_of(forest.xyz_km, forest.box_km, child), half_alpha)
    return n_nodes + 1
