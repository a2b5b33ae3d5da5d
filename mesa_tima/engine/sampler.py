"""Exact draws of a place in proportion to mass × affinity × d^-α, without looking at most places.

This is adaptive rejection sampling. Each node of the origin's cover is proposed by an upper bound on
its weight, and a place in it is accepted by its true weight over its share of that bound. A rejection
tightens the bounds. Every round is exact on its own, so the draw is exact whenever it ends.
"""

from typing import Any

import numpy as np

from mesa_tima.engine.forest import COVER_SIZE, MIN_DISTANCE_KM, Forest, box_of, distance_km
from mesa_tima.engine.jit import inlined, on_stack, prefetch
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.state import Rules, State
from mesa_tima.engine.streams import uniform
from mesa_tima.engine.vectors import WIDTH, accumulate, count_equal, count_up_to

NOWHERE = -1
_MAX_NODES = 1024
_MAX_ROUNDS = 1024
# Proposals are made several at a time, so that their waits for memory overlap.
_PROPOSALS = 4
_ONE_BITS = 127 << 23


@inlined
def decay_bound(x: Any, y: Any, box: Any, half_alpha: Any) -> Any:
    """At least max(d, MIN_DISTANCE_KM)^-α for every point of the box, in float32 arithmetic that vectorises.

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
    n_found = 0
    for start in range(0, state.n_known[row], WIDTH):
        n_found += count_equal(state.known, row * state.known.shape[1] + start, place)
    return n_found > 0


@inlined
def _appeal(forest: Forest, rules: Rules, state: State, row: int, place: int) -> float:
    """A place's weight for a resident, per unit of mass."""
    behaviour = state.behaviour[row]
    alpha = rules.alpha[behaviour]
    d_km = max(distance_km(forest.xyz_km, state.position[row], place), MIN_DISTANCE_KM)
    appeal = 1 / (d_km * d_km) if alpha == 2 else 1 / d_km if alpha == 1 else d_km**-alpha
    if len(rules.band_edges_km):
        from_home_km = distance_km(forest.xyz_km, state.home[row], place)
        band = 0
        for i in range(len(rules.band_edges_km)):
            band += from_home_km >= rules.band_edges_km[i]
        appeal *= rules.band_factor[band]
    return appeal * rules.affinity[behaviour, rules.affinity_class[place]]


@inlined
def _split(
    forest: Forest,
    masses: Masses,
    nodes: Any,
    weights: Any,
    i: int,
    n_nodes: int,
    x: Any,
    y: Any,
    half_alpha: Any,
) -> None:
    """Replace the i-th node by one child, and append the other."""
    if n_nodes % WIDTH == 0:
        for lane in range(WIDTH):
            weights[n_nodes + lane] = 0
    parent = nodes[i]
    for side in range(2):
        child, j = forest.children[parent, side], n_nodes if side else i
        slots = masses.node_slots[child, 1] if child >= 0 else np.ceil(masses.mass[~child])
        nodes[j] = child
        weights[j] = slots * decay_bound(x, y, box_of(forest.xyz_km, forest.box_km, child), half_alpha)


@inlined
def draw_place(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, pool: int, stream: Any
) -> int:
    """A place of the pool that is open and, given memory, new to the resident; or NOWHERE."""
    origin = state.position[row]
    cell = forest.cell[origin, pool]
    x, y = np.float32(forest.xyz_km[origin, 0]), np.float32(forest.xyz_km[origin, 1])
    half_alpha = np.float32(rules.alpha[state.behaviour[row]] / 2)
    weights, nodes = on_stack(_MAX_NODES, np.float32), on_stack(_MAX_NODES, np.int32)
    sums = on_stack(_MAX_NODES, np.float64)
    # The place underfoot would outweigh all others, only to be rejected.
    underfoot = np.int32(~origin if rules.has_memory else ~len(forest.xyz_km))
    boxes = forest.cover_box_km
    for i in range(COVER_SIZE):
        box = boxes[cell, 0, i], boxes[cell, 1, i], boxes[cell, 2, i], boxes[cell, 3, i]
        weight = masses.cover_slots[cell, i] * decay_bound(x, y, box, half_alpha)
        nodes[i] = forest.cover_node[cell, i]
        weights[i] = np.float32(0) if nodes[i] == underfoot else weight

    picked, places = on_stack(_PROPOSALS, np.int64), on_stack(_PROPOSALS, np.int64)
    n_nodes = COVER_SIZE
    for _ in range(_MAX_ROUNDS):
        total = 0.0
        for start in range(0, n_nodes, WIDTH):
            total = accumulate(weights, sums, start, total)
        if total == 0:
            return NOWHERE
        for k in range(_PROPOSALS):
            target, i = uniform(stream) * total, 0
            for start in range(0, n_nodes, WIDTH):
                i += count_up_to(sums, start, target)
            picked[k] = min(i, n_nodes - 1)
        for k in range(_PROPOSALS):
            node = nodes[picked[k]]
            inner = max(node, 0)
            slot = masses.node_slots[inner, 0] + int(uniform(stream) * masses.node_slots[inner, 1])
            in_slot = masses.slot_place[slot]
            places[k] = in_slot if node >= 0 else ~node
        for k in range(_PROPOSALS):
            prefetch(masses.mass, places[k])
            prefetch(forest.xyz_km, 3 * places[k] + 1)
        for k in range(_PROPOSALS):
            i, place = picked[k], places[k]
            if weights[i] == 0:  # reached by rounding alone
                continue
            owned = np.ceil(masses.mass[place])
            n_slots = masses.node_slots[max(nodes[i], 0), 1]
            bound = weights[i] * owned / (n_slots if nodes[i] >= 0 else owned)
            is_accepted = uniform(stream) * bound < masses.mass[place] * _appeal(
                forest, rules, state, row, place
            )
            if is_accepted and not (rules.has_memory and is_known(state, row, place)):
                return place
        for k in range(_PROPOSALS):
            i = picked[k]
            if weights[i] == 0:
                continue
            if nodes[i] < 0:
                if rules.has_memory and is_known(state, row, ~nodes[i]):
                    weights[i] = 0
            elif n_nodes < _MAX_NODES:
                _split(forest, masses, nodes, weights, i, n_nodes, x, y, half_alpha)
                n_nodes += 1
    return _scan(forest, masses, rules, state, row, pool, stream)


@inlined
def _scan(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, pool: int, stream: Any
) -> int:
    """The same draw by one pass over the pool, which bounds the worst case."""
    chosen, total = NOWHERE, 0.0
    for i in range(forest.pool_start[pool], forest.pool_start[pool + 1]):
        place = forest.members[i]
        if not (rules.has_memory and is_known(state, row, place)):
            weight = masses.mass[place] * _appeal(forest, rules, state, row, place)
            total += weight
            if uniform(stream) * total < weight:
                chosen = place
    return chosen
