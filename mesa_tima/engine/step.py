"""One step of any of the models, for some of the residents."""

from typing import Any

import numpy as np

from mesa_tima.engine.envelope import is_known
from mesa_tima.engine.forest import Forest, prefetch_point
from mesa_tima.engine.forest import distance_km as distance_between
from mesa_tima.engine.jit import inlined, kernel, on_stack, prefetch
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.sampler import NOWHERE, draw_places
from mesa_tima.engine.state import (
    AT_HOME,
    EXPLORE,
    FIRST_PLACE,
    FREE,
    REMOVED,
    RETURN,
    STAY_IN,
    Rules,
    State,
)
from mesa_tima.engine.streams import branch, uniform

MAX_POOLS = 8
_BLOCK = 1024
_RETURN_TRIES = 16
OWN_NEXT_STEP = 0


@inlined
def _record(forest: Forest, state: State, row: int, stop: int, action: int) -> None:
    """Move a resident to `stop`, which is a value of State.path, at the step on its clock."""
    step = state.clock[row]
    point = stop - FIRST_PLACE if stop >= FIRST_PLACE else state.home[row]
    state.distance_km[step, row] = distance_between(forest.xyz_km, state.position[row], point)
    state.path[step, row] = stop
    state.action[step, row] = action if stop >= FIRST_PLACE else STAY_IN
    state.position[row] = point


@inlined
def _visit(forest: Forest, state: State, row: int, place: int, is_new: bool) -> None:
    if is_new:
        state.known[row, state.n_known[row]] = place
        state.n_known[row] += 1
    _record(forest, state, row, FIRST_PLACE + place, EXPLORE if is_new else RETURN)


@inlined
def _can_return_to(rules: Rules, stop: int, current: int, among: Any) -> bool:
    if stop == current or (among is not None and not among[stop]):
        return False
    if not rules.any_closed:
        return stop != 0
    return stop == AT_HOME or (stop >= FIRST_PLACE and rules.is_open[stop - FIRST_PLACE])


@inlined
def draw_return(rules: Rules, state: State, row: int, n_past: int, among: Any, streams: Any, i: int) -> int:
    """Draw one of a resident's first `n_past` steps evenly, which is a place by its visits (Eq. 12).

    `among` is None, or says of each value of `State.path` whether it will do. The result is such a value,
    or 0 if there is none.
    """
    current = FIRST_PLACE + state.position[row] if rules.must_move else 0
    for _ in range(_RETURN_TRIES):
        stop = state.path[int(uniform(streams, i) * n_past), row]
        if _can_return_to(rules, stop, current, among):
            return stop
    chosen, n_seen = 0, 0
    for past in range(n_past):
        if _can_return_to(rules, state.path[past, row], current, among):
            n_seen += 1
            if uniform(streams, i) * n_seen < 1:
                chosen = state.path[past, row]
    return chosen


@inlined
def _pool_weight(masses: Masses, rules: Rules, state: State, row: int, pool: int) -> float:
    """Compute Eq. 14's numerator."""
    origin = state.position[row] if len(rules.opportunity) > 1 else 0
    weight = rules.pool_weight[state.behaviour[row], pool] * rules.opportunity[origin, pool]
    return weight if masses.pool_size[pool] > 0 else 0.0


@inlined
def _draw_pool(masses: Masses, rules: Rules, state: State, row: int, spent: int, streams: Any, i: int) -> int:
    """Draw a pool by its weight, leaving out those whose bit is set in `spent`; or NOWHERE."""
    cumulative = on_stack(MAX_POOLS, np.float64)
    total = 0.0
    for pool in range(len(masses.pool_size)):
        if not spent >> pool & 1:
            total += _pool_weight(masses, rules, state, row, pool)
        cumulative[pool] = total
    if total == 0:
        return NOWHERE
    target, chosen = uniform(streams, i) * total, 0
    for pool in range(len(masses.pool_size) - 1):
        chosen += cumulative[pool] <= target
    return chosen


@inlined
def _has_seen_all(forest: Forest, masses: Masses, state: State, row: int, pool: int) -> bool:
    """Tell whether a resident knows a whole pool, which spares them a rejection for every place in it."""
    if state.n_known[row] < masses.pool_size[pool]:
        return False
    if state.n_known[row] < len(masses.mass):
        for i in range(forest.pool_start[pool], forest.pool_start[pool + 1]):
            if masses.mass[forest.members[i]] > 0 and not is_known(state, row, forest.members[i]):
                return False
    return True


@inlined
def _has_somewhere_to_go(masses: Masses, rules: Rules, state: State, row: int) -> bool:
    for i in range(state.n_known[row]):
        if rules.is_open[state.known[row, i]]:
            return True
    total = 0.0
    for pool in range(len(masses.pool_size)):
        total += _pool_weight(masses, rules, state, row, pool)
    return total > 0


@inlined
def _settle_return(forest: Forest, masses: Masses, rules: Rules, state: State, row: int, stop: int) -> None:
    # Being shut in is not a choice, and must not grow into a habit.
    if stop == AT_HOME and rules.any_closed and not _has_somewhere_to_go(masses, rules, state, row):
        stop = 0
    _record(forest, state, row, stop, RETURN)


@inlined
def _explore(
    forest: Forest, masses: Masses, rules: Rules, state: State, n: int, rows: Any, streams: Any
) -> None:
    """Explore by Eq. 14 and 15. A pool that is used up is left out; with none left, a resident returns."""
    pools, spent, places = on_stack(_BLOCK, np.int64), on_stack(_BLOCK, np.int64), on_stack(_BLOCK, np.int64)
    for i in range(n):
        spent[i] = 0
        prefetch(forest.cell, np.int64(state.position[rows[i]]) * forest.cell.shape[1])
        if len(rules.opportunity) > 1:
            prefetch(rules.opportunity, np.int64(state.position[rows[i]]) * rules.opportunity.shape[1])
            prefetch(
                rules.opportunity, np.int64(state.position[rows[i]] + 1) * rules.opportunity.shape[1] - 1
            )
    while n:
        n_drawing = 0
        for i in range(n):
            row = rows[i]
            pool = _draw_pool(masses, rules, state, row, spent[i], streams, i)
            while pool != NOWHERE and rules.has_memory and _has_seen_all(forest, masses, state, row, pool):
                spent[i] |= 1 << pool
                pool = _draw_pool(masses, rules, state, row, spent[i], streams, i)
            if pool == NOWHERE:
                stop = 0
                if rules.has_memory:
                    stop = draw_return(rules, state, row, state.clock[row], None, streams, i)
                _settle_return(forest, masses, rules, state, row, stop)
            else:
                rows[n_drawing], streams[n_drawing], spent[n_drawing] = row, streams[i], spent[i]
                pools[n_drawing] = pool
                n_drawing += 1
        draw_places(forest, masses, rules, state, n_drawing, rows, pools, streams, places)

        n = 0
        for i in range(n_drawing):
            row, place = rows[i], places[i]
            if place == NOWHERE:
                rows[n], streams[n], spent[n] = row, streams[i], spent[i] | 1 << pools[i]
                n += 1
                continue
            _visit(forest, state, row, place, rules.has_memory or not is_known(state, row, place))


@kernel
def move(
    forest: Forest, masses: Masses, rules: Rules, state: State, step: int, rows: Any, stay: bool
) -> None:
    """Take `step`, or OWN_NEXT_STEP, for those of `rows` that have not. With `stay`, they spend it at home.

    Rows go in blocks, sorted into returners and explorers, so that memory is fetched ahead of its use.
    """
    returners, return_streams = on_stack(_BLOCK, np.int64), on_stack(_BLOCK, np.uint64)
    explorers, explore_streams = on_stack(_BLOCK, np.int64), on_stack(_BLOCK, np.uint64)
    stops, stream = on_stack(_BLOCK, np.int64), on_stack(1, np.uint64)
    last_column = rules.exploration.shape[1] - 1
    for first in range(0, len(rows), _BLOCK):
        n_returners = n_explorers = 0
        for i in range(first, min(first + _BLOCK, len(rows))):
            row = rows[i]
            own_step = state.clock[row] + 1 if step == OWN_NEXT_STEP else step
            if state.clock[row] >= own_step or state.status[row] == REMOVED:
                continue
            state.clock[row] = own_step
            if stay or state.status[row] != FREE:
                _record(forest, state, row, 0, STAY_IN)
                continue
            stream[0] = branch(state.key[row], np.uint64(own_step))
            column = np.uint32(state.n_known[row] + rules.return_home) // np.uint32(rules.known_per_column)
            curve = state.behaviour[row] if len(rules.exploration) > 1 else 0
            explores = uniform(stream, 0) < rules.exploration[curve, min(np.int64(column), last_column)]
            # Written to both lists and counted in one: an `if` here is mispredicted half of the time.
            returners[n_returners] = explorers[n_explorers] = row
            return_streams[n_returners] = explore_streams[n_explorers] = stream[0]
            n_returners += not explores
            n_explorers += explores
            prefetch_point(forest.xyz_km, state.position[row])

        for i in range(n_returners):
            stream[0] = return_streams[i]  # a look at the step that draw_return will try first
            row = returners[i]
            prefetch(state.path, int(uniform(stream, 0) * state.clock[row]) * len(state.key) + row)
        for i in range(n_returners):
            row = returners[i]
            stops[i] = draw_return(rules, state, row, state.clock[row], None, return_streams, i)
            prefetch_point(forest.xyz_km, stops[i] - FIRST_PLACE)
        for i in range(n_returners):
            if stops[i]:
                _settle_return(forest, masses, rules, state, returners[i], stops[i])
            else:
                explorers[n_explorers], explore_streams[n_explorers] = returners[i], return_streams[i]
                n_explorers += 1
        _explore(forest, masses, rules, state, n_explorers, explorers, explore_streams)


@kernel
def move_to(forest: Forest, rules: Rules, state: State, step: int, rows: Any, places: Any) -> None:
    """Take `step` for residents whose `places` have been chosen. -1 or a closed place means home."""
    for i in range(len(rows)):
        row, place = rows[i], places[i]
        state.clock[row] = step
        if place < 0:
            _record(forest, state, row, AT_HOME if rules.return_home else 0, STAY_IN)
        elif not rules.is_open[place]:
            _record(forest, state, row, 0, STAY_IN)
        else:
            _visit(forest, state, row, place, not is_known(state, row, place))
