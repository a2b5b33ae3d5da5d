"""Exact draws of a place in proportion to mass × affinity × d^-α, without looking at most places.

This is adaptive rejection sampling. Each node of an envelope is proposed by an upper bound on its
weight, and a place in it is accepted by its true weight over its share of that bound. Rejections
tighten the envelope. Every round is exact on its own, so the draw is exact whenever it ends.
"""

from typing import Any, NamedTuple

import numpy as np

from mesa_tima.engine.envelope import (
    MAX_NODES,
    is_ruled_out,
    load_cover,
    pick_nodes,
    prefetch_children,
    prefetch_cover,
    tighten,
)
from mesa_tima.engine.forest import COVER_SIZE, MIN_DISTANCE_KM, Forest, distance_km, prefetch_point
from mesa_tima.engine.jit import after, inlined, on_stack, prefetch
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.state import Rules, State
from mesa_tima.engine.streams import uniform
from mesa_tima.engine.vectors import WIDTH

NOWHERE = -1
_LANES = 16
_PROPOSALS = 2  # in each round of a draw
_PATIENCE = 2  # rounds before nodes are split, which costs more than a proposal
_AHEAD = 4
_MAX_ROUNDS = 2048
_ALL_NODES, _ALL_PROPOSALS = _LANES * MAX_NODES, _LANES * _PROPOSALS


@inlined
def _appeal(forest: Forest, rules: Rules, state: State, row: int, place: int) -> float:
    """Compute a place's weight for a resident, per unit of mass."""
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
def _scan(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, pool: int, streams: Any, draw: int
) -> int:
    """Make the same draw by one pass over the pool, which bounds the worst case."""
    chosen, total = NOWHERE, 0.0
    for i in range(forest.pool_start[pool], forest.pool_start[pool + 1]):
        place = forest.members[i]
        if not is_ruled_out(rules, state, row, place):
            weight = masses.mass[place] * _appeal(forest, rules, state, row, place)
            total += weight
            if uniform(streams, draw) * total < weight:
                chosen = place
    return chosen


class _Lanes(NamedTuple):
    """Pointers to the draws that are under way."""

    draw: Any  # [lane]
    n_rounds: Any
    n_nodes: Any
    nodes: Any  # [lane, MAX_NODES]: its envelope
    weights: Any
    picked: Any  # [lane, _PROPOSALS]: indices in the envelope
    proposed: Any  # first a slot or a single place's node, then the place
    bounds: Any  # a single place's bound, or a node's for each of its slots


@inlined
def _proposals(lane: int) -> range:
    return range(lane * _PROPOSALS, (lane + 1) * _PROPOSALS)


@inlined
def _picked_node(lanes: _Lanes, lane: int, j: int) -> int:
    return lanes.nodes[lane * MAX_NODES + lanes.picked[j]]


@inlined
def _propose_nodes(forest: Forest, masses: Masses, lanes: _Lanes, lane: int, streams: Any) -> None:
    weights, picked = after(lanes.weights, lane * MAX_NODES), after(lanes.picked, lane * _PROPOSALS)
    if not pick_nodes(weights, lanes.n_nodes[lane], picked, _PROPOSALS, streams, lanes.draw[lane]):
        lanes.n_nodes[lane] = 0
    lanes.n_rounds[lane] += 1
    for j in _proposals(lane):
        inner = max(_picked_node(lanes, lane, j), 0)
        prefetch(masses.node_slots, 2 * inner)
        prefetch(forest.children, 2 * inner * (lanes.n_rounds[lane] > _PATIENCE))


@inlined
def _propose_slots(masses: Masses, lanes: _Lanes, lane: int, streams: Any) -> None:
    for j in _proposals(lane):
        node, weight = _picked_node(lanes, lane, j), lanes.weights[lane * MAX_NODES + lanes.picked[j]]
        first_slot, n_slots = masses.node_slots[max(node, 0), 0], masses.node_slots[max(node, 0), 1]
        slot = first_slot + int(uniform(streams, lanes.draw[lane]) * n_slots)
        prefetch(masses.slot_place, slot)
        lanes.proposed[j] = slot if node >= 0 else node
        lanes.bounds[j] = weight / (max(n_slots, 1) if node >= 0 else 1)


@inlined
def _propose_places(forest: Forest, masses: Masses, rules: Rules, lanes: _Lanes, lane: int) -> None:
    for j in _proposals(lane):
        in_slot = masses.slot_place[max(lanes.proposed[j], 0)]
        lanes.proposed[j] = place = in_slot if lanes.proposed[j] >= 0 else ~lanes.proposed[j]
        prefetch(masses.mass, place)
        prefetch(rules.affinity_class, place)
        prefetch_point(forest.xyz_km, place)
        if lanes.n_rounds[lane] > _PATIENCE:
            prefetch_children(forest, masses, _picked_node(lanes, lane, j))


@inlined
def _first_accepted(
    forest: Forest,
    masses: Masses,
    rules: Rules,
    state: State,
    row: int,
    lanes: _Lanes,
    lane: int,
    streams: Any,
) -> int:
    for j in _proposals(lane):
        if lanes.bounds[j] == 0:  # nothing is left, or rounding alone led here
            continue
        place = lanes.proposed[j]
        bound = lanes.bounds[j] * (1.0 if _picked_node(lanes, lane, j) < 0 else np.ceil(masses.mass[place]))
        weight = masses.mass[place] * _appeal(forest, rules, state, row, place)
        is_accepted = uniform(streams, lanes.draw[lane]) * bound < weight
        if is_accepted and not is_ruled_out(rules, state, row, place):
            return place
    return NOWHERE


@inlined
def _learn_from_rejections(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, lanes: _Lanes, lane: int
) -> None:
    nodes, weights = after(lanes.nodes, lane * MAX_NODES), after(lanes.weights, lane * MAX_NODES)
    for j in _proposals(lane):
        i, n_nodes = lanes.picked[j], lanes.n_nodes[lane]
        if i < n_nodes and (lanes.n_rounds[lane] > _PATIENCE or nodes[i] < 0):
            lanes.n_nodes[lane] = tighten(forest, masses, rules, state, row, nodes, weights, n_nodes, i)


@inlined
def draw_places(
    forest: Forest,
    masses: Masses,
    rules: Rules,
    state: State,
    n_draws: int,
    rows: Any,
    pools: Any,
    streams: Any,
    drawn: Any,
) -> None:
    """Set each of `drawn` to a place of its pool that is open and not ruled out for its row; or NOWHERE.

    Up to _LANES draws are under way at once. Each stage asks for the memory that the next will need, and
    serves the other lanes while it comes.
    """
    lanes = _Lanes(
        draw=on_stack(_LANES, np.int64),
        n_rounds=on_stack(_LANES, np.int64),
        n_nodes=on_stack(_LANES, np.int64),
        nodes=on_stack(_ALL_NODES, np.int32),
        weights=on_stack(_ALL_NODES, np.float32),
        picked=on_stack(_ALL_PROPOSALS, np.int64),
        proposed=on_stack(_ALL_PROPOSALS, np.int64),
        bounds=on_stack(_ALL_PROPOSALS, np.float64),
    )
    busy_first, n_busy, n_started = on_stack(_LANES, np.int64), 0, 0
    for lane in range(_LANES):
        busy_first[lane] = lane

    while n_busy or n_started < n_draws:
        while n_busy < _LANES and n_started < n_draws:
            ahead, further = min(n_started + _AHEAD, n_draws - 1), min(n_started + 3 * _AHEAD, n_draws - 1)
            prefetch(forest.cell, state.position[rows[further]] * forest.cell.shape[1] + pools[further])
            prefetch_cover(forest, masses, forest.cell[state.position[rows[ahead]], pools[ahead]])
            prefetch_point(forest.xyz_km, state.position[rows[ahead]])
            lane, row = busy_first[n_busy], rows[n_started]
            nodes, weights = after(lanes.nodes, lane * MAX_NODES), after(lanes.weights, lane * MAX_NODES)
            cell = forest.cell[state.position[row], pools[n_started]]
            load_cover(forest, masses, rules, state, row, cell, nodes, weights)
            for i in range(0, 3 * WIDTH, WIDTH):
                prefetch(state.known, row * state.known.shape[1] + i)
            lanes.draw[lane], lanes.n_nodes[lane], lanes.n_rounds[lane] = n_started, COVER_SIZE, 0
            n_busy, n_started = n_busy + 1, n_started + 1

        for i in range(n_busy):
            _propose_nodes(forest, masses, lanes, busy_first[i], streams)
        for i in range(n_busy):
            _propose_slots(masses, lanes, busy_first[i], streams)
        for i in range(n_busy):
            _propose_places(forest, masses, rules, lanes, busy_first[i])

        n_still_busy = 0
        for i in range(n_busy):
            lane = busy_first[i]
            draw = lanes.draw[lane]
            drawn[draw] = _first_accepted(forest, masses, rules, state, rows[draw], lanes, lane, streams)
            if drawn[draw] != NOWHERE or lanes.n_nodes[lane] == 0:
                continue
            if lanes.n_rounds[lane] == _MAX_ROUNDS:
                drawn[draw] = _scan(forest, masses, rules, state, rows[draw], pools[draw], streams, draw)
                continue
            _learn_from_rejections(forest, masses, rules, state, rows[draw], lanes, lane)
            busy_first[i], busy_first[n_still_busy] = busy_first[n_still_busy], lane
            n_still_busy += 1
        n_busy = n_still_busy
