"""Small children, who are with their adult or in day care, and what children's days mean for that adult."""

from typing import Any

from mesa_tima.clock import DAY_MINUTES
from mesa_tima.engine.days.log import END, MIN_STAY_MINUTES, NEVER, Log, record_trip
from mesa_tima.engine.days.plans import (
    LEARNS,
    NOBODY,
    NOWHERE,
    TO_SCHOOL,
    WEEKDAY,
    Destinations,
    Diaries,
    chance,
    day_key,
    kind_of_day,
    pick_diary,
    trip,
)
from mesa_tima.engine.jit import inlined
from mesa_tima.vocabulary import HOME, SCHOOL, WORK

# An adult who minds a child in place of its school makes no outing that starts between these minutes.
_SCHOOL_OPENS_MINUTE, _SCHOOL_CLOSES_MINUTE = 8 * 60, 16 * 60


@inlined
def may_go_to_school(agenda: Any, day: int) -> bool:
    """Tell whether a resident's school or day care takes them on a day."""
    return chance(day_key(agenda.key, day), LEARNS) < agenda.school_share


@inlined
def must_mind_child(diaries: Diaries, agendas: Any, row: int) -> bool:
    """Tell whether an adult misses work today, because a child whom they look after has nowhere to go."""
    day, child = agendas[row].day, agendas[row].first_child
    while child != NOBODY:
        needs_care = agendas[child].is_follower or kind_of_day(diaries, day) == WEEKDAY
        if needs_care and not may_go_to_school(agendas[child], day):
            return True
        child = agendas[child].next_child
    return False


@inlined
def replaces_school(diaries: Diaries, agendas: Any, row: int, minute_of_day: int) -> bool:
    """Tell whether an adult stays in at a time of day, with a child who would usually be at school then."""
    day, child = agendas[row].day, agendas[row].first_child
    while child != NOBODY:
        if agendas[child].school != NOWHERE and not may_go_to_school(agendas[child], day):
            is_school_time = _SCHOOL_OPENS_MINUTE <= minute_of_day < _SCHOOL_CLOSES_MINUTE
            return is_school_time and kind_of_day(diaries, day) == WEEKDAY
        child = agendas[child].next_child
    return False


@inlined
def _care_hours(diaries: Diaries, agenda: Any, day: int) -> Any:
    """Return the minutes at which a small child's own hours in day care start and end, or zeros."""
    if may_go_to_school(agenda, day):
        diary = pick_diary(diaries, agenda, day)
        for i in range(diaries.first_activity[diary], diaries.first_activity[diary + 1]):
            activity = diaries.activities[i]
            if activity.purpose == TO_SCHOOL:
                return day * DAY_MINUTES + activity.start, day * DAY_MINUTES + activity.end
    return 0, 0


@inlined
def keep_own_hours(
    diaries: Diaries,
    destinations: Destinations,
    log: Log,
    agendas: Any,
    adult: int,
    child: int,
    now: int,
    until: int,
) -> int:
    """Take a child to day care and back at its own hours, and return the minute of its next such move.

    It comes home only when its adult is there. Only moves before `until` and the adult's next are made.
    """
    agenda, adult_leaves = agendas[child], agendas[adult].leave_minute
    while True:
        free_minute = max(log.arrive_minute[child] + MIN_STAY_MINUTES, now)
        is_in_care = log.intent[child] == SCHOOL
        start, end = _care_hours(diaries, agenda, agendas[adult].day)
        point = agenda.home if is_in_care else agenda.school
        if not is_in_care and free_minute >= end:
            return NEVER
        minutes, km = trip(diaries, destinations, log.position[child], point)
        if not is_in_care:
            leave = max(start - minutes, free_minute)
        elif agenda.school_share == 0:
            leave = max(log.arrive_minute[child], now)
        elif log.intent[adult] != HOME:
            return NEVER
        else:
            adult_left = log.stays[adult, log.n_trips[adult] - 1, END] if log.n_trips[adult] else 0
            leave = max(end, free_minute, log.arrive_minute[adult] - minutes, adult_left)
            if leave + minutes > adult_leaves:
                return NEVER
        if leave >= until or leave > adult_leaves:
            return leave
        record_trip(log, child, point, HOME if is_in_care else SCHOOL, leave, leave + minutes, km)


@inlined
def follow(
    diaries: Diaries, destinations: Destinations, log: Log, agendas: Any, adult: int, child: int
) -> None:
    """Take a child along on the trip that its adult is about to make, or to day care if that is to work."""
    point, intent = agendas[adult].next_point, agendas[adult].next_intent
    if intent in (WORK, SCHOOL):
        point, intent = agendas[child].school, SCHOOL
    if log.intent[child] != SCHOOL and (point != log.position[child] or intent != log.intent[child]):
        leave = max(agendas[adult].leave_minute, log.arrive_minute[child])
        minutes, km = trip(diaries, destinations, log.position[child], point)
        record_trip(log, child, point, intent, leave, leave + minutes, km)
