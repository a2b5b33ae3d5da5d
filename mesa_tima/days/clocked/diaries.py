"""Which real days each kind of resident may live, as the day loop's tables."""

import functools
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.clock import DAWN_MINUTE, DAY_MINUTES, DAY_SLOTS, IS_WEEKEND, SLOT_MINUTES
from mesa_tima.days.rhythm import Rhythm
from mesa_tima.engine.days.plans import (
    ACTIVITY,
    N_QUANTILES,
    STEPS_PER_ROOT_KM,
    SUNDAY,
    TO_SCHOOL,
    TO_WORK,
    WEEKDAY,
    Diaries,
)
from mesa_tima.observed.surveys import PURPOSES, Survey, shipped_survey
from mesa_tima.vocabulary import STAY_INTENTS

ADULT_YEARS = 18
_AGE_EDGES_YEARS = (11, 15, ADULT_YEARS, 30, 50, 65, 75)
_FIRST_ADULT_BAND = 3
_NO_JOB, _FULL_TIME, _PART_TIME, _STUDENT, _WORKING_STUDENT = range(5)
_NO_CHILDREN, _CHILDREN, _CARER = range(3)
_PROFILE_SHAPE = (len(_AGE_EDGES_YEARS) + 1, 5, 3)
# A resident is matched more loosely until there are this many diaries to choose from.
_ENOUGH_DIARIES = 50
# A student lives students' days, and a part-time worker part-timers', if there are even this many.
_ENOUGH_OF_ROLE = 20
# Duties are ordered by their start from this minute, so that evening and night shifts come last.
_EARLIEST_DAY_SHIFT_MINUTE = 5 * 60
# Days at work or school are divided by their start into bands, and a resident keeps to one.
_DIARIES_PER_BAND, _MOST_BANDS = 12, 24
# Whoever has a small child with them is out only between these minutes.
_CARER_MINUTES = (6 * 60, 20 * 60)
# A route's length over the straight distance, roughly.
DETOUR_FACTOR = 1.3
_LONGEST_TRIP_KM = 1024
_MOST_EARLY_MINUTES = 15


def profile_codes(people: Any, is_carer: Any = False) -> Rows:
    """Encode the age, occupation and household by which residents and diaries are matched.

    Args:
        people: Arrays `age_years`, `is_worker`, `is_part_time`, `is_student` and `has_children`.
        is_carer: Whether each has a small child with them.
    """
    band = np.searchsorted(_AGE_EDGES_YEARS, people["age_years"], "right")
    job = np.where(people["is_worker"], np.where(people["is_part_time"], _PART_TIME, _FULL_TIME), _NO_JOB)
    role = np.where(people["is_student"], np.where(people["is_worker"], _WORKING_STUDENT, _STUDENT), job)
    household = np.where(is_carer, _CARER, np.where(people["has_children"], _CHILDREN, _NO_CHILDREN))
    is_minor = band < _FIRST_ADULT_BAND
    codes = band, np.where(is_minor, _STUDENT, role), np.where(is_minor, _CHILDREN, household)
    return np.ravel_multi_index(codes, _PROFILE_SHAPE)


class Matched(NamedTuple):
    """The day loop's diaries, with what a model may report or change about them."""

    diaries: Diaries
    borrowed: tuple[str, ...]  # the sorts of day that a user's survey lacks, in words
    arrivals: pd.DataFrame  # by activity: `weight` in its survey, and `is_weekend`


class _Days:
    """Finds the days of a survey that suit a profile. They are ordered by when work or school starts."""

    def __init__(self, survey: Survey, first_diary: int) -> None:
        people, activities = survey.people, survey.activities
        is_minor = (people["age_years"] < ADULT_YEARS).to_numpy()
        is_duty = (activities["purpose"] == TO_SCHOOL) | (activities["purpose"] == TO_WORK) & ~is_minor[
            activities["person"]
        ]
        duty_start = activities[is_duty].groupby("person")["start"].min().reindex(people.index).to_numpy()
        hours = activities.groupby("person").agg({"start": "min", "end": "max"}).reindex(people.index)
        is_daytime = ~((hours["start"] < _CARER_MINUTES[0]) | (hours["end"] > _CARER_MINUTES[1])).to_numpy()
        order = np.argsort((duty_start - _EARLIEST_DAY_SHIFT_MINUTE) % DAY_MINUTES, kind="stable")
        order = order[people["weight"].to_numpy()[order] > 0]
        self.diary, self.weight = first_diary + order, people["weight"].to_numpy()[order]
        self.has_duty = ~np.isnan(duty_start)[order]
        self._band, self._role, self._household = np.unravel_index(
            profile_codes(people)[order], _PROFILE_SHAPE
        )
        self._kind = np.maximum(people["day_of_week"].to_numpy()[order] - 4, WEEKDAY)
        # Day care is for weekdays.
        self._suits_carer = is_daytime[order] & ((self._kind == WEEKDAY) | ~self.has_duty)
        self._of_sort = functools.cache(self._find_sort)

    def _find_sort(self, is_minor: bool, has_job: bool, is_weekend: bool) -> Rows:
        is_alike = ((self._band < _FIRST_ADULT_BAND) == is_minor) & ((self._kind > WEEKDAY) == is_weekend)
        return np.flatnonzero(is_alike & (_has_job(self._role) == has_job))

    def matches(self, band: int, role: int, household: int, kind: int) -> list[Rows]:
        """List ever looser matches. Even the last keeps minors, workers, other adults and weekends apart."""
        rows = self._of_sort(band < _FIRST_ADULT_BAND, _has_job(role), kind > WEEKDAY)
        matches = [rows]
        wishes = [
            (self._role, role),
            (self._band, band),
            (self._kind, kind),
            (self._household, min(household, _CHILDREN)),
        ]
        if household == _CARER:
            wishes = [(self._suits_carer, True), wishes[0], wishes[3], wishes[2], wishes[1]]
        for values, wanted in wishes:
            rows = rows[values[rows] == wanted]
            matches.append(rows)
        # However few they are, a carer's days are by daylight.
        if len(matches[1]) >= (1 if household == _CARER else _ENOUGH_OF_ROLE):
            del matches[0]
        return matches[::-1]


def _has_job(role: Any) -> Any:
    return (role != _NO_JOB) & (role != _STUDENT)


def _closest(matches: list[Rows]) -> Rows:
    return next((rows for rows in matches if len(rows) >= _ENOUGH_DIARIES), matches[-1])


def _profiles() -> Iterator[tuple[int, int, int]]:
    for band, role, household in np.ndindex(*_PROFILE_SHAPE):
        if band >= _FIRST_ADULT_BAND or (role, household) == (_STUDENT, _CHILDREN):
            yield band, role, household


@functools.lru_cache(maxsize=4)
def match_diaries(survey: Survey | None) -> Matched:
    """Sort a survey's days by whom they suit. Where it has nobody of a broad sort, the shipped days serve."""
    surveys = [shipped_survey()] if survey is None else [survey, shipped_survey()]
    first_diaries = np.cumsum([0, *(len(each.people) for each in surveys)])
    sources = [_Days(each, first) for each, first in zip(surveys, first_diaries, strict=False)]
    shape = (np.prod(_PROFILE_SHAPE), SUNDAY + 1)
    duty_share, n_bands, borrowed = np.zeros(shape), np.ones(shape, np.int32), set()
    diary_at = np.zeros((*shape, 2, N_QUANTILES), np.int32)
    quantiles = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
    for profile, kind in product(_profiles(), range(SUNDAY + 1)):
        cell = np.ravel_multi_index(profile, _PROFILE_SHAPE), kind
        days, matches = next(
            (each, found) for each in sources if len((found := each.matches(*profile, kind))[-1])
        )
        if days is not sources[0]:
            who = (
                "minors"
                if profile[0] < _FIRST_ADULT_BAND
                else "workers"
                if _has_job(profile[1])
                else "other adults"
            )
            borrowed.add(f"{who} {'on weekdays' if kind == WEEKDAY else 'at weekends'}")
        rows = _closest(matches)
        duty_share[cell] = np.average(days.has_duty[rows], weights=days.weight[rows])
        for has_duty in (0, 1):
            if len(rows := _closest([match[days.has_duty[match] == has_duty] for match in matches])):
                reached = days.weight[rows].cumsum()
                diary_at[cell][has_duty] = days.diary[rows[reached.searchsorted(quantiles * reached[-1])]]
        n_bands[cell] = min(max(len(rows) // _DIARIES_PER_BAND, 1), _MOST_BANDS)

    listed = pd.concat(
        [each.activities.join(each.people, on="person") for each in surveys], keys=first_diaries[:-1]
    )
    diary = listed.index.get_level_values(0) + listed["person"].to_numpy()
    activities = np.zeros(len(listed), ACTIVITY)
    for name in ACTIVITY.fields or ():
        activities[name] = listed[name]
    intent = np.array([STAY_INTENTS.index(name) for name in PURPOSES.values()], np.int8)
    weight = listed["weight"].to_numpy() * (diary < first_diaries[1]) / surveys[0].people["weight"].sum()
    diaries = Diaries(
        activities=activities,
        first_activity=np.searchsorted(diary, np.arange(first_diaries[-1] + 1)).astype(np.int32),
        duty_share=duty_share,
        diary_at=diary_at,
        n_bands=n_bands,
        intent=intent,
        trip_minutes=_trip_minutes(next(each.travel_times for each in surveys if len(each.travel_times) > 1)),
        first_weekday=0,
        most_early_minutes=_MOST_EARLY_MINUTES,
    )
    arrivals = pd.DataFrame({"weight": weight, "is_weekend": IS_WEEKEND[listed["day_of_week"]]})
    return Matched(diaries, tuple(sorted(borrowed)), arrivals)


def _trip_minutes(travel_times: pd.DataFrame) -> NDArray[np.int32]:
    """Tabulate a survey's travel times by straight distance. Longer trips keep the longest one's speed."""
    route_km = DETOUR_FACTOR * (np.arange(STEPS_PER_ROOT_KM * _LONGEST_TRIP_KM**0.5) / STEPS_PER_ROOT_KM) ** 2
    km, minutes = travel_times["distance_km"].to_numpy(), travel_times["minutes"].to_numpy()
    tabulated = np.interp(route_km, km, minutes) * np.maximum(route_km / km[-1], 1)
    return np.rint(tabulated).clip(1, DAY_MINUTES).astype(np.int32)


def with_start_hours(matched: Matched, rhythm: Rhythm) -> Diaries:
    """Stretch the diaries' clock, keeping the order of each day, so that stays start when the rhythm's do."""
    activities, arrivals = matched.diaries.activities.copy(), matched.arrivals
    minutes = np.arange(DAWN_MINUTE, DAWN_MINUTE + DAY_MINUTES + 1, SLOT_MINUTES)
    by_day = np.roll(rhythm.arrivals, -DAWN_MINUTE // SLOT_MINUTES).reshape(7, DAY_SLOTS)
    # Respondents round their times, which the stretching would turn into spikes.
    jitter = np.random.default_rng(0).uniform(-5, 5, len(activities))
    for is_weekend in (False, True):
        rows = (arrivals["is_weekend"] == is_weekend).to_numpy()
        starts = (activities["start"][rows] + jitter[rows] - DAWN_MINUTE) % DAY_MINUTES + DAWN_MINUTE
        weight = arrivals["weight"].to_numpy()[rows]
        surveyed = np.histogram(starts, minutes, weights=weight if weight.any() else None)[0]
        wanted = by_day[is_weekend == IS_WEEKEND].sum(axis=0)
        surveyed, wanted = (
            np.append(0, (each + 1e-9).cumsum() / (each + 1e-9).sum()) for each in (surveyed, wanted)
        )
        for name in ("start", "end"):
            days, minute = np.divmod(activities[name][rows] + jitter[rows] - DAWN_MINUTE, DAY_MINUTES)
            stretched = np.interp(np.interp(minute + DAWN_MINUTE, minutes, surveyed), wanted, minutes)
            activities[name][rows] = days * DAY_MINUTES + stretched
    return matched.diaries._replace(activities=activities, most_early_minutes=0)
