"""Reading the record of steps that the step kernel leaves."""

from typing import Any

import numpy as np

from mesa_tima.engine.jit import compiled, kernel
from mesa_tima.engine.state import FIRST_PLACE, REMOVED, State

_TILE = 64


@compiled
def tally(state: State, step: int, weight: Any, category_of_stop: Any, n_categories: int) -> Any:
    """Sum over people at one step: by action, by category (home last), their km, and their known places."""
    by_action, by_category = np.zeros(4), np.zeros(n_categories + 1)
    total_km = total_known = 0.0
    for row in range(len(weight)):
        people = weight[row] * (state.action[step, row] > 0)
        by_action[state.action[step, row]] += people
        by_category[category_of_stop[state.path[step, row]]] += people
        total_km += people * state.distance_km[step, row]
        total_known += people * state.n_known[row]
    return by_action[1:], by_category, total_km, total_known


@compiled
def tally_intents(
    status: Any, intent: Any, arrive_minute: Any, minute: int, weight: Any, n_intents: int
) -> Any:
    """Count people by their intent just before `minute`, with those who are on their way last."""
    n_lanes = 4  # so that one sum need not wait for the one before
    people = np.zeros((n_lanes, n_intents + 1))
    for row in range(len(weight)):
        doing = intent[row] if arrive_minute[row] < minute else n_intents
        people[row % n_lanes, doing] += weight[row] * (status[row] != REMOVED)
    total = np.zeros(n_intents + 1)
    for lane in range(n_lanes):
        for doing in range(n_intents + 1):
            total[doing] += people[lane, doing]
    return total


@kernel
def fill_visits(
    state: State, n_steps: int, zone_of_point: Any, category_of_stop: Any, columns: Any, start: int, end: int
) -> None:
    """Fill [resident, step] arrays of codes from the [step, resident] record, a tile at a time."""
    poi, zone, category, action, distance_km = columns
    for first in range(start, end, _TILE):
        for first_step in range(0, n_steps, _TILE):
            for row in range(first, min(first + _TILE, end)):
                for i in range(first_step, min(first_step + _TILE, n_steps)):
                    stop = state.path[i + 1, row]
                    place = max(stop - FIRST_PLACE, -1)
                    poi[row, i] = place
                    zone[row, i] = zone_of_point[place if place >= 0 else state.home[row]]
                    category[row, i] = category_of_stop[stop]
                    action[row, i] = state.action[i + 1, row] - 1
                    distance_km[row, i] = state.distance_km[i + 1, row]
