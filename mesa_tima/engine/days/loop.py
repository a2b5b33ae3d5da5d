"""The day loop: each resident works through a real diary, one move after another.

A resident decides on a move as soon as they have set out on the one before. Deciding changes only their
agenda, and its random numbers belong to the activity, so it can be done again whenever conditions change.
"""

from typing import Any

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.engine.days.children import (
    follow,
    keep_own_hours,
    may_go_to_school,
    must_mind_child,
    replaces_school,
)
from mesa_tima.engine.days.log import MIN_STAY_MINUTES, Log, record_trip
from mesa_tima.engine.days.outings import Memory, admitted_share, choose_outing, remember
from mesa_tima.engine.days.plans import (
    DECIDED,
    DRAWING,
    HAPPENS,
    MAX_REPEATS,
    NOBODY,
    NOWHERE,
    REDRAWING,
    TO_ESCORT,
    TO_SCHOOL,
    TO_STUDY,
    TO_VISIT,
    TO_WORK,
    UNDECIDED,
    UNDRAWN,
    WORKS,
    Destinations,
    Diaries,
    Today,
    chance,
    day_key,
    pick_diary,
    slot_key,
    trip,
)
from mesa_tima.engine.forest import prefetch_point
from mesa_tima.engine.jit import inlined, kernel, prefetch
from mesa_tima.vocabulary import HOME, SCHOOL, VISIT, WORK

# An outing is given up once it should have been over for this long.
_MAX_LATENESS_MINUTES = 90
# When an activity is dropped, nobody goes home for less than this.
_LEAST_HOME_MINUTES = 20
_MAX_REPEAT_MINUTES = 120
# The stays that one turn of the loop may add for a resident or their child.
ROOM_FOR_STAYS = 4
# How many residents ahead the loop asks for memory.
_AHEAD = 2


@inlined
def _purpose(agenda: Any, activity: Any) -> int:
    """Return an activity's purpose. School is an outing like any other for those who have none."""
    return TO_STUDY if activity.purpose == TO_SCHOOL and agenda.school == NOWHERE else activity.purpose


@inlined
def _happens(diaries: Diaries, today: Today, agendas: Any, row: int, purpose: int, activity: Any) -> bool:
    """Tell whether the activity that a resident is considering is kept, wherever it may be."""
    agenda = agendas[row]
    repeat = agenda.slot % MAX_REPEATS
    minutes_left = agenda.day * DAY_MINUTES + activity.end - agenda.free_minute
    if agenda.is_held:
        return False
    if purpose >= TO_VISIT:
        share = today.share[agenda.group, diaries.intent[purpose]]
        if share <= repeat or agenda.slot < agenda.missed_slot:
            return False
        if replaces_school(diaries, agendas, row, activity.start):
            return False
        if purpose == TO_ESCORT and agenda.pupil != NOBODY:
            share *= may_go_to_school(agendas[agenda.pupil], agenda.day)
        elif purpose == TO_ESCORT:
            share *= min(today.share[agenda.group, SCHOOL], 1)
        share -= repeat
        is_kept = share >= 1 or (share > 0 and chance(slot_key(agenda), HAPPENS) < share)
        return is_kept and minutes_left > -_MAX_LATENESS_MINUTES - repeat * _MAX_REPEAT_MINUTES
    if repeat or minutes_left <= 0 or must_mind_child(diaries, agendas, row):
        return False
    if purpose == TO_WORK:
        return chance(agenda.day_key, WORKS) < agenda.work_share
    return may_go_to_school(agenda, agenda.day)


@inlined
def _consider(agenda: Any, slot: int) -> None:
    agenda.slot, agenda.first_drawn, agenda.second_drawn, agenda.choice = slot, UNDRAWN, UNDRAWN, NOWHERE


@inlined
def _start_deciding(agenda: Any) -> None:
    agenda.phase, agenda.is_homeward, agenda.has_gap = UNDECIDED, False, False
    _consider(agenda, agenda.first_slot)


@inlined
def _goes_home_first(
    diaries: Diaries, destinations: Destinations, log: Log, agenda: Any, row: int, activity: Any
) -> bool:
    """Tell whether the diary goes home before an activity, or dropped ones leave the time to."""
    if agenda.is_homeward or not agenda.has_gap:
        return agenda.is_homeward
    if activity.purpose == TO_WORK and log.intent[row] == WORK:
        return False
    spare_minutes = agenda.day * DAY_MINUTES + activity.start - agenda.free_minute
    way_home_minutes = trip(diaries, destinations, log.position[row], agenda.home)[0]
    return spare_minutes >= 2 * way_home_minutes + _LEAST_HOME_MINUTES


@inlined
def _decide(
    diaries: Diaries,
    destinations: Destinations,
    today: Today,
    memory: Memory,
    log: Log,
    agendas: Any,
    row: int,
) -> None:
    """Settle a resident's next move, unless they must wait for the sampler.

    The move is to their next activity that happens, or home before it. With none left and at home, it is to
    NOWHERE, which begins their next day.
    """
    agenda, here, is_home = agendas[row], log.position[row], log.intent[row] == HOME
    midnight = agenda.day * DAY_MINUTES
    point, intent, start, diary_minutes = NOWHERE, HOME, midnight + DAY_MINUTES, 0
    while agenda.slot < agenda.end_slot:
        activity = diaries.activities[agenda.slot // MAX_REPEATS]
        purpose, is_repeat = _purpose(agenda, activity), agenda.slot % MAX_REPEATS > 0
        agenda.is_homeward |= activity.is_from_home and not is_repeat
        if _happens(diaries, today, agendas, row, purpose, activity):
            if not is_home and _goes_home_first(diaries, destinations, log, agenda, row, activity):
                break
            if purpose < TO_VISIT:
                point = agenda.work if purpose == TO_WORK else agenda.school
            elif purpose == TO_ESCORT and agenda.pupil != NOBODY:
                point = agendas[agenda.pupil].school
            else:
                # Visits are chosen by zone, and one that follows another is to a different zone.
                is_visiting = purpose == TO_VISIT and log.intent[row] == VISIT
                origin = destinations.n_places + destinations.zone[here] if is_visiting else here
                point = choose_outing(diaries, destinations, today, memory, agenda, row, origin, purpose)
            if point == UNDRAWN:
                return
            if point != NOWHERE:
                intent, start = diaries.intent[purpose], midnight + activity.start
                diary_minutes = activity.trip_minutes
                break
        agenda.has_gap |= not is_repeat
        _consider(agenda, (agenda.slot // MAX_REPEATS + 1) * MAX_REPEATS)

    if point == NOWHERE and not is_home:
        point = agenda.home
    agenda.trip_minutes, agenda.trip_km = trip(
        diaries, destinations, here, here if point == NOWHERE else point
    )
    agenda.leave_minute = agenda.free_minute
    if is_home:
        # They leave when the diary does, or sooner if their own trip is longer.
        early_minutes = min(max(diary_minutes - agenda.trip_minutes, 0), diaries.most_early_minutes)
        agenda.leave_minute = max(agenda.free_minute, start - agenda.trip_minutes - early_minutes)
    agenda.phase, agenda.next_point, agenda.next_intent = DECIDED, point, intent


@inlined
def _move(diaries: Diaries, memory: Memory, log: Log, agenda: Any, row: int) -> None:
    """Make the move that a resident has decided on."""
    point, intent, leave = agenda.next_point, agenda.next_intent, agenda.leave_minute
    arrive = leave + agenda.trip_minutes
    agenda.free_minute = arrive + MIN_STAY_MINUTES
    if point == NOWHERE:
        agenda.day += 1
        diary = pick_diary(diaries, agenda, agenda.day)
        agenda.day_key, agenda.free_minute = day_key(agenda.key, agenda.day), leave
        agenda.first_slot = diaries.first_activity[diary] * MAX_REPEATS
        agenda.missed_slot = 0
        agenda.end_slot = diaries.first_activity[diary + 1] * MAX_REPEATS
    elif point != log.position[row] or intent != log.intent[row]:
        record_trip(log, row, point, intent, leave, arrive, agenda.trip_km)
    if intent != HOME:
        activity = diaries.activities[agenda.slot // MAX_REPEATS]
        minutes = activity.end - activity.start
        # Whoever is late cuts an outing short, but by no more than half.
        least_minutes = min(minutes if agenda.slot % MAX_REPEATS else minutes // 2, _MAX_REPEAT_MINUTES)
        if intent in (WORK, SCHOOL):
            least_minutes = 0
        agenda.free_minute = max(
            agenda.free_minute, arrive + least_minutes, agenda.day * DAY_MINUTES + activity.end
        )
        agenda.first_slot = agenda.slot + 1
        if agenda.choice != NOWHERE:
            remember(memory, row, agenda.choice)
    _start_deciding(agenda)


@inlined
def _has_room(memory: Memory, log: Log, agendas: Any, row: int) -> bool:
    most_trips, child = log.n_trips[row], agendas[row].first_child
    while child != NOBODY:
        most_trips, child = max(most_trips, log.n_trips[child]), agendas[child].next_child
    return most_trips + ROOM_FOR_STAYS < log.stays.shape[1] and memory.n_known[row] < memory.known.shape[1]


@inlined
def _prefetch_resident(
    diaries: Diaries,
    destinations: Destinations,
    today: Today,
    memory: Memory,
    log: Log,
    agenda: Any,
    row: int,
    drawn: int,
) -> None:
    prefetch(diaries.activities, agenda.slot // MAX_REPEATS)
    prefetch(today.exploration, memory.behaviour[row] * today.exploration.shape[1])
    prefetch(today.capacity, drawn)
    prefetch(destinations.serves, drawn)
    prefetch_point(destinations.xyz_km, agenda.home)
    prefetch_point(destinations.xyz_km, agenda.work)
    prefetch(log.stays, (row * log.stays.shape[1] + log.n_trips[row]) * log.stays.shape[2])
    prefetch(memory.known, row * memory.known.shape[1])
    prefetch(memory.n_visits, row * memory.known.shape[1])
    prefetch_point(destinations.xyz_km, log.position[row])
    prefetch_point(destinations.xyz_km, drawn)


@kernel
def advance(
    diaries: Diaries,
    destinations: Destinations,
    today: Today,
    memory: Memory,
    log: Log,
    agendas: Any,
    due_minute: Any,
    rows: Any,
    drawn: Any,
    now: int,
    until: int,
) -> Any:
    """Make the moves of some residents, and of their small children, from `now` to before `until`.

    `due_minute` receives the time of each one's next move. A resident stops early if they need the sampler or
    more room. Those rows are moved to the front of `rows`: call again with them and their `drawn` places.

    Returns:
        How many stopped early, how many of those wait for a second choice, and whether any needs more room.
    """
    n_waiting, n_redrawing, is_full = 0, 0, False
    for i in range(len(rows)):
        row, ahead = rows[i], min(i + _AHEAD, len(rows) - 1)
        soon = rows[ahead]
        _prefetch_resident(diaries, destinations, today, memory, log, agendas[soon], soon, drawn[ahead])
        prefetch(agendas, rows[min(ahead + _AHEAD, len(rows) - 1)])
        agenda = agendas[row]
        if agenda.phase > UNDECIDED:
            if agenda.phase == DRAWING:
                agenda.first_drawn = drawn[i]
            else:
                agenda.second_drawn = drawn[i]
            agenda.phase = UNDECIDED
        is_done = False
        while not is_done:
            if not _has_room(memory, log, agendas, row):
                is_full = True
                break
            if agenda.phase == UNDECIDED:
                _decide(diaries, destinations, today, memory, log, agendas, row)
                if agenda.phase != DECIDED:
                    break
            due_minute[row], child = agenda.leave_minute, agenda.first_child
            is_done = agenda.leave_minute >= until
            while child != NOBODY:
                if agendas[child].is_follower:
                    next_minute = keep_own_hours(diaries, destinations, log, agendas, row, child, now, until)
                    due_minute[row] = min(due_minute[row], next_minute)
                    if not is_done and agenda.next_point != NOWHERE:
                        follow(diaries, destinations, log, agendas, row, child)
                child = agendas[child].next_child
            if not is_done:
                _move(diaries, memory, log, agenda, row)
        rows[n_waiting] = row
        n_waiting += not is_done
        n_redrawing += agenda.phase == REDRAWING
    return n_waiting, n_redrawing, is_full


@kernel
def reconsider(
    diaries: Diaries, destinations: Destinations, today: Today, log: Log, agendas: Any, now: int
) -> None:
    """Make residents decide again at `now`, and leave at once if they may no longer stay where they are.

    A traveller turns back on arriving. Whoever the change does not concern comes to the same decision,
    and nobody makes up for an outing that they have missed.
    """
    for row in range(len(agendas)):
        agenda, intent = agendas[row], log.intent[row]
        if intent in (WORK, SCHOOL):
            may_stay = (agenda.work_share if intent == WORK else agenda.school_share) > 0
            may_stay &= not must_mind_child(diaries, agendas, row)
        else:
            may_stay = today.share[agenda.group, intent] > 0
            may_stay &= admitted_share(destinations, today, log.position[row], intent) > 0
        if intent != HOME and (agenda.is_held or not may_stay):
            agenda.free_minute = log.arrive_minute[row]
        agenda.free_minute = max(agenda.free_minute, now)
        for i in range(agenda.first_slot // MAX_REPEATS, agenda.slot // MAX_REPEATS):
            if agenda.day * DAY_MINUTES + diaries.activities[i].start < now:
                agenda.missed_slot = (i + 1) * MAX_REPEATS
        _start_deciding(agenda)
