"""Where an outing goes: TIMA's rule of exploring and returning, among the places that serve its purpose.

The first choice takes no notice of closures, and a second is made only if it is closed. So a closure changes
no outing but those that would have gone there.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.days.plans import (
    ADMITTED,
    DRAWING,
    EXPLORES,
    FIRST_CHOICE,
    HOST,
    MAX_REPEATS,
    NEW_PLACE,
    NOWHERE,
    REDRAWING,
    REPLACED,
    SECOND_CHOICE,
    TO_VISIT,
    UNDRAWN,
    Destinations,
    Diaries,
    Today,
    chance,
    slot_key,
    trip,
)
from mesa_tima.engine.envelope import is_known
from mesa_tima.engine.forest import MIN_DISTANCE_KM, Forest, distance_km
from mesa_tima.engine.jit import inlined, kernel
from mesa_tima.engine.sampler import _appeal
from mesa_tima.engine.state import EXPLORE, RETURN, Rules, State
from mesa_tima.engine.streams import branch

# A known place is within reach if the trip takes at most this much longer than the diary's own.
_REACH_MARGIN_MINUTES = 5


class Memory(NamedTuple):
    """The places that residents know, and their requests for the sampler to find them a new one."""

    behaviour: NDArray[np.int32]  # these four are State's
    n_known: NDArray[np.int32]
    known: NDArray[np.int32]
    action: NDArray[np.uint8]  # [0, resident]: at their latest outing
    n_visits: NDArray[np.int32]  # as `known`
    pool: NDArray[np.int64]  # [resident]: from which to draw
    stream: NDArray[np.uint64]  # [resident]: with which numbers


@inlined
def _explore_or_return(
    diaries: Diaries,
    destinations: Destinations,
    today: Today,
    memory: Memory,
    agenda: Any,
    row: int,
    here: int,
    purpose: int,
    is_second: bool,
) -> int:
    """Choose a place other than `here`, or NOWHERE. UNDRAWN asks for the sampler's answer first.

    A return is to a known place within reach. Without one the resident explores, and only with nothing
    left to explore do they return from further away.
    """
    drawn = agenda.second_drawn if is_second else agenda.first_drawn
    if drawn >= 0:
        return drawn
    key = slot_key(agenda)
    own_key = branch(key, np.uint64(SECOND_CHOICE if is_second else FIRST_CHOICE))
    column = min(memory.n_known[row] // today.known_per_column, today.exploration.shape[1] - 1)
    explores = chance(key, EXPLORES) < today.exploration[memory.behaviour[row], column]
    n_choices = today.n_choices[int(is_second), purpose] if drawn == UNDRAWN else 0
    # Whoever is sure to explore need not weigh the places that they know.
    n_weighed = 0 if explores and memory.n_known[row] < n_choices else memory.n_known[row]
    reach_minutes = diaries.activities[agenda.slot // MAX_REPEATS].trip_minutes + _REACH_MARGIN_MINUTES
    n_known, chosen, total_weight, has_near = 0, NOWHERE, 0.0, False
    for i in range(n_weighed):
        place = memory.known[row, i]
        if not destinations.serves[place] >> purpose & 1 or (is_second and today.capacity[place] == 0):
            continue
        n_known += 1
        is_near = trip(diaries, destinations, here, place)[0] <= reach_minutes
        if place == here or (has_near and not is_near):
            continue
        if is_near and not has_near:
            has_near, total_weight = True, 0.0
        weight = float(memory.n_visits[row, i])
        if agenda.homing_exponent:
            from_home_km = distance_km(destinations.xyz_km, agenda.home, place)
            weight *= max(from_home_km, MIN_DISTANCE_KM) ** -agenda.homing_exponent
        total_weight += weight
        if chance(own_key, NEW_PLACE + 1 + i) * total_weight < weight:
            chosen = place

    if (explores or not has_near) and n_known < n_choices:
        agenda.phase = REDRAWING if is_second else DRAWING
        memory.pool[row], memory.stream[row] = destinations.pool[purpose], own_key
        return UNDRAWN
    return chosen


@inlined
def find_host(destinations: Destinations, agenda: Any, zone: int) -> int:
    """Find the household that a resident's own visits in a zone, as an index of hosts; or NOWHERE."""
    first, n_hosts = (
        destinations.first_host[zone],
        destinations.first_host[zone + 1] - destinations.first_host[zone],
    )
    if n_hosts == 0:
        return NOWHERE
    host = int(chance(branch(agenda.household_key, np.uint64(HOST)), zone) * n_hosts)
    if destinations.host_household[first + host] != agenda.household:
        return first + host
    return first + (host + 1) % n_hosts if n_hosts > 1 else NOWHERE


@inlined
def admitted_share(destinations: Destinations, today: Today, point: int, intent: int) -> float:
    """Return the share of the outings with an intent that a point admits."""
    if point < destinations.n_places:
        return today.capacity[point]
    return min(today.capacity[point], today.unlisted_capacity[destinations.zone[point], intent])


@inlined
def choose_outing(
    diaries: Diaries,
    destinations: Destinations,
    today: Today,
    memory: Memory,
    agenda: Any,
    row: int,
    here: int,
    purpose: int,
) -> int:
    """Return the point of an outing, NOWHERE if it falls through, or UNDRAWN while it waits for a draw."""
    place = NOWHERE
    for attempt in range(2):
        place = _explore_or_return(
            diaries, destinations, today, memory, agenda, row, here, purpose, attempt == 1
        )
        if place < 0:
            return place
        if today.capacity[place] > 0:
            break
        if chance(slot_key(agenda), REPLACED) >= today.replaced_share[purpose]:
            return NOWHERE
    agenda.choice = place
    if purpose == TO_VISIT:
        host = find_host(destinations, agenda, destinations.zone[place])
        return NOWHERE if host == NOWHERE else destinations.host_home[host]
    capacity = admitted_share(destinations, today, place, diaries.intent[purpose])
    return place if capacity >= 1 or chance(slot_key(agenda), ADMITTED) < capacity else NOWHERE


@inlined
def remember(memory: Memory, row: int, place: int) -> None:
    """Count a visit to a place."""
    i = 0
    while i < memory.n_known[row] and memory.known[row, i] != place:
        i += 1
    memory.action[0, row] = RETURN if i < memory.n_known[row] else EXPLORE
    memory.known[row, i] = place
    memory.n_visits[row, i] += 1
    memory.n_known[row] = max(memory.n_known[row], i + 1)


@kernel
def list_hosts(destinations: Destinations, agendas: Any, rows: Any, zones: Any, households: Any) -> None:
    """Fill `households` with those that the residents in `rows` visit in `zones`."""
    for i in range(len(rows)):
        households[i] = destinations.host_household[find_host(destinations, agendas[rows[i]], zones[i])]


@kernel
def offer_new_places(
    forest: Forest, rules: Rules, state: State, mass: Any, new_places: Any, is_in_pool: Any, requests: Any
) -> None:
    """Let places that the forest lacks take their exact share of draws from it, leaving the rest alone.

    Args:
        forest: What was drawn from.
        rules: As for those draws.
        state: As for those draws.
        mass: Of every point, and 0 for those that cannot be drawn.
        new_places: The places that the forest lacks.
        is_in_pool: By [new place, pool].
        requests: The rows, pools and keys of the draws, and the drawn places, which this may replace.
    """
    rows, pools, keys, drawn = requests
    for i in range(len(rows)):
        row, pool, key = rows[i], pools[i], branch(keys[i], np.uint64(NEW_PLACE))
        offer, offered_weight = NOWHERE, 0.0
        for j, place in enumerate(new_places):
            if is_in_pool[j, pool] and place != state.position[row] and not is_known(state, row, place):
                weight = mass[place] * _appeal(forest, rules, state, row, place)
                offered_weight += weight
                if chance(key, j + 1) * offered_weight < weight:
                    offer = place
        if offer == NOWHERE:
            continue
        # The offer wins unless the old places outweigh this limit, which a few of them mostly do.
        limit = offered_weight * (1 / chance(key, 0) - 1)
        if drawn[i] != NOWHERE and mass[drawn[i]] * _appeal(forest, rules, state, row, drawn[i]) > limit:
            continue
        for member in range(forest.pool_start[pool], forest.pool_start[pool + 1]):
            place = forest.members[member]
            if place != state.position[row] and not is_known(state, row, place):
                limit -= mass[place] * _appeal(forest, rules, state, row, place)
                if limit < 0:
                    break
        if limit >= 0:
            drawn[i] = offer
