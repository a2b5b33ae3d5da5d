"""Exact draws of a place in proportion to mass × affinity × d^-α, without looking at most places.

This is adaptive rejection sampling. Each node of an envelope is proposed by an upper bound on its
weight, and a place in it is accepted by its true weight over its share of that bound. Rejections
tighten the envelope. Every round is exact on its own, so the draw is exact whenever it ends.
"""

from typing import Any

import numpy as np

from mesa_tima.engine.envelope import MAX_NODES, is_known, load_cover, pick_nodes, prefetch_cover, tighten
from mesa_tima.engine.forest import COVER_SIZE, MIN_DISTANCE_KM, Forest, distance_km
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
    """Set each of `drawn` to a place of its pool that is open and, given memory, new to its row; or NOWHERE.

    Up to _LANES draws are under way at once. Each stage asks for the memory that the next will need, and
    serves the other lanes while it comes.
    """
    nodes, weights = on_stack(_ALL_NODES, np.int32), on_stack(_ALL_NODES, np.float32)
    draw_in, n_nodes, n_rounds = (
        on_stack(_LANES, np.int64),
        on_stack(_LANES, np.int64),
        on_stack(_LANES, np.int64),
    )
    picked, proposed = on_stack(_ALL_PROPOSALS, np.int64), on_stack(_ALL_PROPOSALS, np.int64)
    # A single place's bound, or a node's bound for each of its slots.
    bounds = on_stack(_ALL_PROPOSALS, np.float64)
    # A permutation of the lanes, with the busy ones first.
    lanes, n_busy, n_started = on_stack(_LANES, np.int64), 0, 0
    for lane in range(_LANES):
        lanes[lane] = lane

    while n_busy or n_started < n_draws:
        while n_busy < _LANES and n_started < n_draws:
            if n_started + _AHEAD < n_draws:
                ahead = n_started + _AHEAD
                prefetch_cover(forest, masses, forest.cell[state.position[rows[ahead]], pools[ahead]])
            lane, row = lanes[n_busy], rows[n_started]
            cell, first = forest.cell[state.position[row], pools[n_started]], lane * MAX_NODES
            load_cover(forest, masses, rules, state, row, cell, after(nodes, first), after(weights, first))
            for i in range(0, 3 * WIDTH, WIDTH):
                prefetch(state.known, row * state.known.shape[1] + i)
            draw_in[lane], n_nodes[lane], n_rounds[lane] = n_started, COVER_SIZE, 0
            n_busy, n_started = n_busy + 1, n_started + 1

        for busy in range(n_busy):
            lane = lanes[busy]
            first, own = lane * MAX_NODES, after(picked, busy * _PROPOSALS)
            if not pick_nodes(after(weights, first), n_nodes[lane], own, _PROPOSALS, streams, draw_in[lane]):
                n_nodes[lane] = 0
            for k in range(_PROPOSALS):
                prefetch(masses.node_slots, 2 * max(nodes[first + own[k]], 0))

        for j in range(n_busy * _PROPOSALS):
            lane = lanes[j // _PROPOSALS]
            node, weight = nodes[lane * MAX_NODES + picked[j]], weights[lane * MAX_NODES + picked[j]]
            first_slot, n_slots = masses.node_slots[max(node, 0), 0], masses.node_slots[max(node, 0), 1]
            slot = first_slot + int(uniform(streams, draw_in[lane]) * n_slots)
            prefetch(masses.slot_place, slot)
            proposed[j] = slot if node >= 0 else node
            bounds[j] = weight / (max(n_slots, 1) if node >= 0 else 1)

        for j in range(n_busy * _PROPOSALS):
            in_slot = masses.slot_place[max(proposed[j], 0)]
            proposed[j] = place = in_slot if proposed[j] >= 0 else ~proposed[j]
            prefetch(masses.mass, place)
            prefetch(forest.xyz_km, 3 * place)
            prefetch(forest.xyz_km, 3 * place + 2)
            prefetch(rules.affinity_class, place)

        n_still_busy = 0
        for busy in range(n_busy):
            lane = lanes[busy]
            draw = draw_in[lane]
            row, found = rows[draw], NOWHERE
            for j in range(busy * _PROPOSALS, (busy + 1) * _PROPOSALS):
                if bounds[j] == 0:  # nothing is left, or rounding alone led here
                    continue
                place = proposed[j]
                is_single = nodes[lane * MAX_NODES + picked[j]] < 0
                bound = bounds[j] * (1.0 if is_single else np.ceil(masses.mass[place]))
                weight = masses.mass[place] * _appeal(forest, rules, state, row, place)
                if uniform(streams, draw) * bound < weight and not (
                    rules.has_memory and is_known(state, row, place)
                ):
                    found = place
                    break
            n_rounds[lane] += 1
            if found != NOWHERE or n_nodes[lane] == 0:
                drawn[draw] = found
            elif n_rounds[lane] == _MAX_ROUNDS:
                drawn[draw] = _scan(forest, masses, rules, state, row, pools[draw], streams, draw)
            else:
                own_nodes, own_weights = after(nodes, lane * MAX_NODES), after(weights, lane * MAX_NODES)
                for j in range(busy * _PROPOSALS, (busy + 1) * _PROPOSALS):
                    if picked[j] < n_nodes[lane] and (n_rounds[lane] > _PATIENCE or own_nodes[picked[j]] < 0):
                        n_nodes[lane] = tighten(
                            forest,
                            masses,
                            rules,
                            state,
                            row,
                            own_nodes,
                            own_weights,
                            n_nodes[lane],
                            picked[j],
                        )
                lanes[busy], lanes[n_still_busy] = lanes[n_still_busy], lane
                n_still_busy += 1
        n_busy = n_still_busy


@inlined
def _scan(
    forest: Forest, masses: Masses, rules: Rules, state: State, row: int, pool: int, streams: Any, draw: int
) -> int:
    """The same draw by one pass over the pool, which bounds the worst case."""
    chosen, total = NOWHERE, 0.0
    for i in range(forest.pool_start[pool], forest.pool_start[pool + 1]):
        place = forest.members[i]
        if not (rules.has_memory and is_known(state, row, place)):
            weight = masses.mass[place] * _appeal(forest, rules, state, row, place)
            total += weight
            if uniform(streams, draw) * total < weight:
                chosen = place
    return chosen
