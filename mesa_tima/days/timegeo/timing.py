"""TimeGeo's timing: a Markov chain of home, work and other places, and its fit to trajectories.

Minutes count from a Monday's midnight. The fit and the model run the same two rules.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats
from mesa_tima.clock import DAWN_MINUTE, DAY_MINUTES, IS_WEEKEND, SLOT_MINUTES, WEEK_MINUTES, WEEK_SLOTS
from mesa_tima.days.planning.plans import USUAL_STAY_MINUTES
from mesa_tima.days.rhythm import SLOT_HOURS, Rhythm
from mesa_tima.engine.jit import compiled, inlined
from mesa_tima.engine.streams import uniform, zone_keys
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.simulation.diary import MIN_STAY_MINUTES, NEVER, travel_minutes
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, WORK

Integers = NDArray[np.int64]

OTHER = FIRST_CATEGORY  # any intent but home and work
N_TIMETABLES = 4000
_BETAS = (1, 2, 3, 4, 6, 8, 11, 15, 20), (1, 3, 6, 11, 21, 36, 61, 101)
_COST_OF_A_VISIT = 0.035  # against the L1 gap between intervals
_INTERVAL_BIN_MINUTES, _N_INTERVAL_BINS = 30, 25
# People simulated, and corrections of the rhythm: for each pair of betas, and for the best.
_SEARCH, _FINISH = (400, 3), (N_TIMETABLES, 10)
_DAMPING = 0.6  # arrivals grow with up to the square of the rhythm
_IS_EVENING = np.tile((SLOT_HOURS >= 16) | (SLOT_HOURS < DAWN_MINUTE / 60), 7)


class Timetables(NamedTuple):
    """Holds working weeks as lists of shifts. Those of people without a job are empty."""

    first: Integers  # [timetable + 1], into shifts
    shifts: Integers  # [shift, 2]: start and end


class Chain(NamedTuple):
    """Holds the chances of leaving and of going on, for each ten minutes of the week."""

    hazard: Floats  # [is away, slot + 1]: of leaving, summed over the week so far
    onward: Floats  # [slot]: the chance that whoever leaves a place goes to another, and not home
    timetables: Timetables


def make_chain(rate: Floats, beta_1: float, beta_2: float, timetables: Timetables) -> Chain:
    """Make TimeGeo's Markov chain from its constants.

    Args:
        rate: The paper's n_w × P(t): the chance of leaving home in each ten minutes of the week.
        beta_1: How many times likelier it is to leave another place.
        beta_2: The factor on `rate` that gives the chance of then going on, rather than home.
        timetables: The working weeks.
    """
    hazard = -np.log1p(-np.outer([1, beta_1], rate).clip(1e-12, 1 - 1e-12))
    onward = np.minimum(beta_2 * rate, np.where(_IS_EVENING, rate / rate.max(), 1))
    return Chain(np.pad(hazard.cumsum(axis=1), ((0, 0), (1, 0))), onward, timetables)


@inlined
def _coming_shift(timetables: Timetables, timetable: int, minute: int) -> Any:
    """Return the start and end of the first shift that is not over."""
    first, last = timetables.first[timetable], timetables.first[timetable + 1]
    monday = minute - minute % WEEK_MINUTES
    for week in (monday, monday + WEEK_MINUTES):
        for i in range(first, last):
            if week + timetables.shifts[i, 1] > minute:
                return week + timetables.shifts[i, 0], week + timetables.shifts[i, 1]
    return NEVER, NEVER


@inlined
def _leave_minute(chain: Chain, timetable: int, intent: int, since: int, commute: int, draw: float) -> int:
    """Draw the end of one stay. One draw from the summed hazard stands for a coin in every slot."""
    start, end = _coming_shift(chain.timetables, timetable, since)
    earliest = since + MIN_STAY_MINUTES
    if intent == WORK:
        return max(end, earliest) if start <= since else earliest
    hazard, away = chain.hazard, int(intent != HOME)
    slot, part = since % WEEK_MINUTES // SLOT_MINUTES, since % SLOT_MINUTES / SLOT_MINUTES
    target = (1 - part) * hazard[away, slot] + part * hazard[away, slot + 1] - np.log1p(-draw)
    n_weeks, target = divmod(target, hazard[away, WEEK_SLOTS])
    slot = np.searchsorted(hazard[away], target, "right") - 1
    part = (target - hazard[away, slot]) / (hazard[away, slot + 1] - hazard[away, slot])
    minute = (since // WEEK_MINUTES + n_weeks) * WEEK_MINUTES + (slot + part) * SLOT_MINUTES
    return max(int(min(minute, start - commute)), earliest)


@inlined
def _next_intent(chain: Chain, timetable: int, intent: int, minute: int, commute: int, draw: float) -> int:
    if _coming_shift(chain.timetables, timetable, minute)[0] <= minute + commute:
        return WORK
    return OTHER if intent == HOME or draw < chain.onward[minute % WEEK_MINUTES // SLOT_MINUTES] else HOME


@compiled
def leave_minutes(chain: Chain, timetable: Any, intent: Any, since: Any, commute: Any, draw: Any) -> Any:
    """Draw the minute at which each person leaves where they are.

    Args:
        chain: The chain.
        timetable: Each person's working week.
        intent: That of their stay.
        since: The minute from which they may leave.
        commute: The minutes from there to their workplace.
        draw: A random number in [0, 1) for each.
    """
    n = len(draw)
    return np.array(
        [_leave_minute(chain, timetable[i], intent[i], since[i], commute[i], draw[i]) for i in range(n)]
    )


@compiled
def next_intents(chain: Chain, timetable: Any, intent: Any, minute: Any, commute: Any, draw: Any) -> Any:
    """Draw HOME, WORK or OTHER for each person who leaves at `minute`. See `leave_minutes`."""
    n = len(draw)
    return np.array(
        [_next_intent(chain, timetable[i], intent[i], minute[i], commute[i], draw[i]) for i in range(n)]
    )


@compiled
def _simulate(chain: Chain, trip_minutes: Any, streams: Any) -> Any:
    """Run one person on each timetable for a week, and list each arrival's person, minute and intent."""
    arrivals, n = np.empty((len(streams) * (WEEK_MINUTES // MIN_STAY_MINUTES + 1), 3), np.int32), 0
    for person in range(len(streams)):
        minute, intent = DAWN_MINUTE, HOME
        while True:
            trip = trip_minutes[int(uniform(streams, person) * len(trip_minutes))]
            minute = _leave_minute(chain, person, intent, minute, trip, uniform(streams, person))
            before, intent = (
                intent,
                _next_intent(chain, person, intent, minute, trip, uniform(streams, person)),
            )
            minute += trip
            if minute >= WEEK_MINUTES + DAWN_MINUTE:
                break
            arrivals[n, 0], arrivals[n, 1], arrivals[n, 2] = person, minute, intent
            if not (before == intent == WORK):
                n += 1
    return arrivals[:n]


def _timetables(
    trajectories: Trajectories, day: Integers, trips: Integers
) -> tuple[Timetables, dict[str, float]]:
    """Make working weeks, each day of which is a template worker's weekday or weekend day."""
    visits, rng = trajectories.visits, np.random.default_rng(0)
    days = visits.iloc[np.flatnonzero(np.diff(day, prepend=-1))]
    is_at_work = (visits["intent"] == "work").to_numpy()
    is_workers = days["person"].isin(visits["person"][is_at_work]).to_numpy()
    # A check-in has no end, so work lasts until the trip to the day's next one, or as long as other work did.
    end = visits["end_minute"].fillna(visits["minute"].groupby(day).shift(-1) - trips)[is_at_work]
    start = visits["minute"].to_numpy()[is_at_work]
    length = (end - start).clip(lower=MIN_STAY_MINUTES).to_numpy()
    seen = length[~np.isnan(length)]
    length = np.where(
        np.isnan(length), rng.choice(seen if len(seen) else [USUAL_STAY_MINUTES["work"]], len(length)), length
    )

    has_job = np.diff((np.arange(N_TIMETABLES + 1) * is_workers.mean()).round()) > 0
    drawn = np.full((N_TIMETABLES, 7), -1)
    for weekday, is_weekend in enumerate(IS_WEEKEND):
        alike = np.flatnonzero(is_workers & (IS_WEEKEND[days["date"].dt.day_of_week] == is_weekend))
        drawn[has_job, weekday] = rng.choice(alike if len(alike) else [-1], has_job.sum())
    worked = pd.DataFrame({"day": day[is_at_work], "start": start, "end": start + length.astype(int)})
    shifts = pd.DataFrame({"day": drawn.ravel()}).reset_index().merge(worked).sort_values(["index", "start"])
    timetable, weekday = divmod(shifts["index"].to_numpy(), 7)
    minutes = np.ascontiguousarray(
        shifts[["start", "end"]].to_numpy(np.int64) + DAY_MINUTES * weekday[:, None]
    )
    constants = {"work_share": float(is_workers.mean())}
    if len(start):
        constants |= {"work_start_hour": np.median(start) / 60, "work_hours": np.median(length) / 60}
    return Timetables(timetable.searchsorted(np.arange(N_TIMETABLES + 1)), minutes), constants


class _Target:
    """Holds the trajectories' arrivals, and measures how far from them a chain's are."""

    def __init__(self, trajectories: Trajectories) -> None:
        visits = trajectories.visits
        self.min_visits, self.sees_home = trajectories.min_visits, visits["end_minute"].notna().any()
        is_first = ~visits.duplicated(["person", "date"]).to_numpy()
        day, latitude, longitude = is_first.cumsum() - 1, visits["latitude"].array, visits["longitude"].array
        trips = travel_minutes(
            haversine_km(latitude, longitude, np.roll(latitude, -1), np.roll(longitude, -1))
        )
        self.trip_minutes = trips[~np.roll(is_first, -1)] if not is_first.all() else travel_minutes([0])
        self.lead_slots = round(self.trip_minutes.mean() / SLOT_MINUTES)
        self.timetables, self.work = _timetables(trajectories, day, trips)
        self.arrivals = Rhythm.fit(trajectories).arrivals
        self.real = self._recorded(
            day, visits["minute"].to_numpy(), visits["intent"].array.codes, day[-1] + 1
        )

    def _recorded(self, day: Any, minute: Any, intent: Any, n_days: int) -> tuple[Floats, float]:
        """Return the shares of intervals between arrivals, and arrivals a day, as the data records them."""
        is_away = intent != HOME
        is_usable = np.bincount(day[is_away], minlength=n_days) >= self.min_visits
        is_seen = is_usable[day] & (is_away | self.sees_home & (minute > 0))
        bins = np.diff(minute[is_seen])[np.diff(day[is_seen]) == 0] // _INTERVAL_BIN_MINUTES
        counts = np.bincount(bins.clip(max=_N_INTERVAL_BINS - 1), minlength=_N_INTERVAL_BINS)
        return counts / max(len(bins), 1), is_seen.sum() / max(is_usable.sum(), 1)

    def approach(
        self, rate: Floats, betas: tuple[int, int], n_people: int, n_rounds: int
    ) -> tuple[Floats, float]:
        """Correct the rate towards the data's arrivals in each hour, and return it with the gap left."""
        wanted = n_people * self.arrivals.reshape(7 * 24, -1).sum(axis=1)
        for _ in range(n_rounds):
            chain, streams = make_chain(rate, *betas, self.timetables), zone_keys(0, np.arange(n_people))
            person, minute, intent = _simulate(chain, self.trip_minutes, streams).T
            made = np.bincount(minute[intent != HOME] % WEEK_MINUTES // 60, minlength=len(wanted))
            factor = (((wanted + 1) / (made + 1)) ** _DAMPING).repeat(60 // SLOT_MINUTES)
            rate = (rate * np.roll(factor, -self.lead_slots)).clip(max=1)
        day, minute = np.divmod(minute, DAY_MINUTES)
        day, minute, intent = (array[day < 7] for array in (7 * person + day, minute, intent))
        shares, per_day = self._recorded(day, minute, intent, 7 * n_people)
        return rate, abs(shares - self.real[0]).sum() + _COST_OF_A_VISIT * abs(per_day - self.real[1])


def fit_chain(trajectories: Trajectories) -> tuple[Chain, dict[str, float]]:
    """Fit the chain to trajectories, by a grid search over β₁ and β₂.

    The rate is corrected for each pair, since the data's own rhythm would sharpen every peak.

    Returns:
        The chain, and its constants by name.
    """
    target = _Target(trajectories)
    trials: dict[tuple[int, int], tuple[Floats, float]] = {}
    rate = np.roll(target.arrivals, -target.lead_slots) / 2
    for row, column in product(*map(range, map(len, _BETAS))):
        # To and fro, so that each trial starts from its neighbour's rate.
        betas = _BETAS[0][row], _BETAS[1][-1 - column if row % 2 else column]
        n_rounds = _SEARCH[1] if trials else _FINISH[1]
        rate, gap = target.approach(rate, betas, _SEARCH[0], n_rounds)
        trials[betas] = rate, gap
    betas = min(trials, key=lambda betas: trials[betas][1])
    rate, gap = target.approach(trials[betas][0], betas, *_FINISH)
    constants = {"n_w": rate.sum(), "beta_1": betas[0], "beta_2": betas[1], **target.work, "fit_gap": gap}
    return make_chain(rate, *betas, target.timetables), {
        name: round(float(v), 3) for name, v in constants.items()
    }
