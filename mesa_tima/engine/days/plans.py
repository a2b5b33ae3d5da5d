"""What the day loop reads and writes, and the random numbers and travel times that all its parts share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.forest import distance_km
from mesa_tima.engine.jit import inlined
from mesa_tima.engine.streams import as_uniform, branch

NOWHERE = NOBODY = -1
# Agenda.first_drawn and second_drawn, before the sampler has answered.
UNDRAWN = -2
# Agenda.phase. While it is DRAWING or REDRAWING, the resident waits for the sampler.
DECIDED, UNDECIDED, DRAWING, REDRAWING = range(4)
# The first purposes, in the order of `observed.surveys.PURPOSES`. All from TO_VISIT on are outings.
TO_HOME, TO_WORK, TO_SCHOOL, TO_VISIT = range(4)
TO_ESCORT, TO_STUDY = 11, 12
# Kinds of day.
WEEKDAY, SATURDAY, SUNDAY = range(3)
# A *slot* is an activity's row times this, plus which repeat of it is meant.
MAX_REPEATS = 8
N_QUANTILES = 480
# Travel times are tabulated against this times the square root of the distance in km.
STEPS_PER_ROOT_KM = 32

# What each random number decides. A number belongs to a resident, a day or a slot, and one of these.
DIARY, DUTY, HABIT, WORKS, LEARNS, FROM_HOME, HOST, HAPPENS, EXPLORES, ADMITTED, REPLACED = range(11)
FIRST_CHOICE, SECOND_CHOICE, NEW_PLACE, USUAL_HOURS, USUAL_DAYS, CARES = range(11, 17)
_FIRST_DAY, _FIRST_SLOT = 2**32, 17

ACTIVITY = np.dtype(
    [("start", "i2"), ("end", "i2"), ("trip_minutes", "i2"), ("purpose", "i1"), ("is_from_home", "?")],
    align=True,
)

AGENDA = np.dtype(
    [
        # Who they are.
        ("key", "u8"),
        ("household_key", "u8"),
        ("usual_hours", "f4"),  # from 0 for the earliest start of work or school to 1 for the latest
        ("usual_days", "f4"),  # from 0 for work on weekdays alone to 1 for work at weekends instead
        ("profile", "i4"),  # whose diaries they take
        ("household", "i4"),
        ("home", "i4"),
        ("work", "i4"),
        ("school", "i4"),
        ("pupil", "i4"),  # whom they take to school: a row, or NOBODY
        ("carer", "i4"),  # the adult who looks after them: a row, or NOBODY
        ("first_child", "i4"),  # of those whom they look after
        ("next_child", "i4"),  # of the same adult
        ("is_follower", "?"),  # whether they are a small child who goes where their adult goes
        # What holds today.
        ("is_held", "?"),  # at home
        ("group", "i4"),  # a row of Today.share
        ("work_share", "f4"),
        ("school_share", "f4"),
        ("homing_exponent", "f4"),  # on the distance from home of known places, for those who stay nearer
        # Where they are in their diary.
        ("day", "i4"),
        ("day_key", "u8"),
        ("first_slot", "i4"),  # the first that is neither done nor behind one that is
        ("end_slot", "i4"),
        ("missed_slot", "i4"),  # outings before it were dropped, and their time has passed
        ("free_minute", "i4"),  # when they are done where they are
        # Their next move.
        ("phase", "i1"),
        ("is_homeward", "?"),  # whether the diary goes home before `slot`
        ("has_gap", "?"),  # whether an activity before `slot` was dropped
        ("next_intent", "i1"),
        ("slot", "i4"),
        ("first_drawn", "i4"),
        ("second_drawn", "i4"),
        ("choice", "i4"),  # the place to remember, or NOWHERE
        ("next_point", "i4"),
        ("leave_minute", "i4"),
        ("trip_minutes", "i4"),
        ("trip_km", "f4"),
    ],
    align=True,
)


class Diaries(NamedTuple):
    """Real days, and who takes which. A day with a *duty* has work or school in it."""

    activities: Any  # of ACTIVITY, diary after diary
    first_activity: NDArray[np.int32]  # [diary + 1]
    duty_share: NDArray[np.float64]  # [profile, kind of day]
    diary_at: NDArray[np.int32]  # [profile, kind of day, has a duty, N_QUANTILES], by the duty's start
    n_bands: NDArray[np.int32]  # [profile, kind of day]: into how many usual hours the duty days divide
    intent: NDArray[np.int8]  # [purpose]
    trip_minutes: NDArray[np.int32]  # see STEPS_PER_ROOT_KM; the last serves all longer trips
    first_weekday: int
    most_early_minutes: int  # by which someone arrives early, having left home when the diary does


class Destinations(NamedTuple):
    """Where outings can go."""

    xyz_km: NDArray[np.float64]  # [point, 3]
    zone: NDArray[np.int32]  # [point]
    n_places: int  # the points before this are listed places
    serves: NDArray[np.uint16]  # [point]: a bit for each purpose. Visits are to zones' centres.
    pool: NDArray[np.int64]  # [purpose]: of the forest
    first_host: NDArray[np.int64]  # [zone + 1], into the next two
    host_household: NDArray[np.int32]
    host_home: NDArray[np.int32]


class Today(NamedTuple):
    """What priors, scenarios and closures allow."""

    share: NDArray[np.float64]  # [Agenda.group, intent]: of the diaries' outings that happen
    exploration: NDArray[np.float64]  # as in Rules, by State.behaviour
    known_per_column: int
    capacity: NDArray[np.float32]  # [point]: the share of visits that it admits
    unlisted_capacity: NDArray[np.float32]  # [zone, intent]: the same, for outings to no listed place
    n_choices: NDArray[np.int64]  # [whether open only, purpose]
    replaced_share: NDArray[np.float64]  # [purpose]: of the outings to a closed place


@inlined
def chance(key: Any, decision: int) -> float:
    """Return the number in [0, 1) that belongs to a key and a decision."""
    return as_uniform(branch(key, np.uint64(decision)))


@inlined
def day_key(key: Any, day: int) -> Any:
    """Return the key of a resident's day."""
    return branch(key, np.uint64(_FIRST_DAY + day))


@inlined
def slot_key(agenda: Any) -> Any:
    """Return the key of the activity that a resident is considering."""
    return branch(agenda.day_key, np.uint64(_FIRST_SLOT + agenda.slot))


@inlined
def kind_of_day(diaries: Diaries, day: int) -> int:
    """Return WEEKDAY, SATURDAY or SUNDAY for a day of the run."""
    return max((diaries.first_weekday + day) % 7 - 4, WEEKDAY)


@inlined
def trip(diaries: Diaries, destinations: Destinations, origin: int, point: int) -> Any:
    """Return the minutes and the straight kilometres between two points."""
    km = distance_km(destinations.xyz_km, origin, point)
    step = min(int(STEPS_PER_ROOT_KM * np.sqrt(km) + 0.5), len(diaries.trip_minutes) - 1)
    return diaries.trip_minutes[step] * (origin != point), km


# How often a day at work, or off it, follows a worker's usual days and not that day's own number.
_REGULARITY = 0.7


@inlined
def pick_diary(diaries: Diaries, agenda: Any, day: int) -> int:
    """Pick a resident's diary for a day. Each is as likely as its weight, while the week hangs together."""
    key, kind = day_key(agenda.key, day), kind_of_day(diaries, day)
    duty_number = chance(key, DUTY)
    if agenda.school == NOWHERE and chance(key, HABIT) < _REGULARITY:
        # Those who are most often off on weekdays are the ones who work at weekends.
        duty_number = agenda.usual_days if kind == WEEKDAY else 1 - agenda.usual_days
    more = max(agenda.work_share if agenda.work != NOWHERE else agenda.school_share, 1.0)
    has_duty = duty_number < diaries.duty_share[agenda.profile, kind] * more
    quantile = chance(key, DIARY)
    if has_duty:
        n_bands = diaries.n_bands[agenda.profile, kind]
        quantile = (min(int(agenda.usual_hours * n_bands), n_bands - 1) + quantile) / n_bands
    return diaries.diary_at[
        agenda.profile, kind, int(has_duty), min(int(quantile * N_QUANTILES), N_QUANTILES - 1)
    ]
