"""TIMA with a clock: a weekly rhythm decides when residents go out, and TIMA's priors decide where."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City, as_city
from mesa_tima.clock import DAY_MINUTES, DAY_SLOTS, IS_WEEKEND, SLOT_MINUTES, WEEK_MINUTES, WEEK_SLOTS
from mesa_tima.days.planning.placement import draw_workplaces
from mesa_tima.days.planning.profiles import has_job
from mesa_tima.days.rhythm import Rhythm, bell
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.population import sample_residents
from mesa_tima.population.people import listed_residents
from mesa_tima.priors import Priors
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.diary import NEVER, travel_minutes
from mesa_tima.simulation.tima_rule import TimaRule
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, INTENTS, WORK

# Work takes the rhythm's arrivals around this hour, but never more than this share of a slot's.
_WORK_HOUR, _WORK_SPREAD_HOURS, _MOST_FOR_WORK = 8.3, 1.2, 0.85
_WORK_MINUTES = (450, 570)
# How often someone goes out during their working day, relative to someone who is free.
_BREAK_RATE = 0.3
_BREAK_MINUTES = 70
_STAY_MINUTES = {"retail": 40, "other": 60, "education": 150, "health": 60, "arts": 120, "food": 60}
_FIRST_TRIP_MINUTES = 6.0
# Nobody goes home, or back to work, for less. An outing that is missed by more is given up.
_LEAST_RETURN_MINUTES, _MAX_LATENESS_MINUTES = 40, 60
_SLOT_EDGES = np.arange(WEEK_SLOTS + 1.0) * SLOT_MINUTES


def split_rhythm(arrivals: Floats, job_share: float) -> tuple[Floats, Floats]:
    """By slot of the week: a worker's chance of starting work, and a free resident's rate of outings.

    Together with the returns to work after a break, they add up to `arrivals`.
    """
    by_day = arrivals.reshape(7, DAY_SLOTS) / max(job_share, 1e-3)
    pulls = np.geomspace(1e-3, 1e25, 600)
    taken = np.minimum(pulls[:, None] * bell(_WORK_HOUR, _WORK_SPREAD_HOURS), _MOST_FOR_WORK)
    starts = np.zeros_like(by_day)
    for day in np.flatnonzero(~IS_WEEKEND):
        enough = taken[min(int(np.searchsorted(taken @ by_day[day], 1.0)), len(pulls) - 1)] * by_day[day]
        starts[day] = enough / max(enough.sum(), 1.0)
    starts = starts.ravel()

    still_working = np.interp(_SLOT_EDGES[:DAY_SLOTS], _WORK_MINUTES, (1, 0))
    on_duty = job_share * np.convolve(starts, still_working)[:WEEK_SLOTS]
    lag = _BREAK_MINUTES // SLOT_MINUTES
    returning = _BREAK_RATE * np.minimum(np.roll(on_duty, lag), np.roll(on_duty, -lag // 2))
    outings = np.zeros(WEEK_SLOTS)
    for slot in range(WEEK_SLOTS):
        left = arrivals[slot] - job_share * starts[slot] - returning[slot] * outings[slot - lag]
        outings[slot] = max(left, 0) / (1 - (1 - _BREAK_RATE) * min(on_duty[slot], 1))
    return starts, outings


def _usual_minutes(trajectories: Trajectories | None) -> Floats:
    """How long an outing lasts, by intent: the data's median, if it has end times."""
    usual = pd.Series(_STAY_MINUTES, INTENTS, float).fillna(0)
    if trajectories is not None:
        visits = trajectories.visits
        usual.update((visits["end_minute"] - visits["minute"]).groupby(visits["intent"]).median())
    return usual.to_numpy()


class _Intensity:
    """A weekly rate, as the map between minutes of a run and the number of events expected until then."""

    def __init__(self, by_slot: Floats, first_weekday: int) -> None:
        self._expected = np.append(0, np.roll(by_slot, -first_weekday * DAY_SLOTS).cumsum())

    def expected(self, minutes: Any) -> Floats:
        week, minute = np.divmod(minutes, WEEK_MINUTES)
        return week * self._expected[-1] + np.interp(minute, _SLOT_EDGES, self._expected)

    def minute(self, expected: Floats) -> Floats:
        week, rest = np.divmod(expected, self._expected[-1])
        return week * WEEK_MINUTES + np.interp(rest, self._expected, _SLOT_EDGES)


class ClockedTIMA(TimaRule, DayModel):
    """Those with a job work on weekdays, and everyone goes out at random at the rhythm's rate.

    It takes `DayModel`'s arguments, and `TIMA`'s but for `return_home`, which the clock decides.

    Args:
        trajectories: to fit the rhythm to, and to draw workplaces by. Without them, the default rhythm.
    """

    label, registered_as = "TIMA with a clock", "clocked-tima"

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any = None,
        priors: Priors | pd.DataFrame | StrPath = "routine",
        **kwargs: Any,
    ) -> None:
        city = as_city(city, kwargs.get("within"))
        self.trajectories = None if trajectories is None else as_trajectories(trajectories, city)
        self.rhythm = Rhythm.default() if self.trajectories is None else Rhythm.fit(self.trajectories)
        super().__init__(city, priors, **kwargs)

    def begin(self) -> None:
        diary, n = self.diary, len(self.population)
        job_share = self._job_share()
        self.fitted |= {"job_share": job_share, "arrivals_per_day": self.rhythm.arrivals.sum() / 7}
        self._work_starts, self._outings = (
            _Intensity(rate, self.start.day_of_week) for rate in split_rhythm(self.rhythm.arrivals, job_share)
        )
        self._usual_minutes = _usual_minutes(self.trajectories)
        workplaces = draw_workplaces(self.city, self.trajectories, diary.state.home, diary.state.key)
        self.work_rows = np.where(has_job(self.population), workplaces, -1)

        # The working day that is next or under way. `_work_end` is also when the one after is drawn.
        self._work_day = np.full(n, -1)
        self._work_start, self._set_out, self._work_end = np.full((3, n), NEVER)
        self._is_on_duty = np.zeros(n, bool)
        self._outing_minute, self._stay_end = np.zeros(n), np.zeros(n, np.int64)
        # A place is chosen on leaving, so each allows for as long a trip as they have lately had.
        self._trip_minutes = np.full(n, _FIRST_TRIP_MINUTES)
        rows = np.arange(n)
        self._draw_work(rows[self.work_rows >= 0], 0)
        self._draw_outing(rows, 0)
        self._schedule(rows)

    def _job_share(self) -> float:
        """Of everyone, whichever homes and seed this model has."""

        def share(people: pd.DataFrame) -> float:
            return float(np.average(has_job(people), weights=people["weight"]))

        if self.people is not None:
            return share(listed_residents(self.city, self.people))
        return self.city.cached("job share", lambda: share(sample_residents(self.city, 20)))

    def depart(self, rows: Rows) -> None:
        diary, now = self.diary, self.diary.leave_minute[rows]
        if (is_over := now >= self._work_end[rows]).any():
            self._draw_work(rows[is_over], now[is_over])
        starts_work = now >= self._set_out[rows]
        self._is_on_duty[rows] = is_on_duty = self._is_on_duty[rows] | starts_work

        lateness = now - self._outing_leave(rows)
        is_due = ~starts_work & (lateness >= 0)
        goes_out = is_due & (lateness <= _MAX_LATENESS_MINUTES)
        goes_out &= ~is_on_duty | (diary.uniform(rows) < _BREAK_RATE)
        self._draw_outing(rows[is_due], now[is_due] - _MAX_LATENESS_MINUTES)
        self._go_out(rows[goes_out], now[goes_out])

        has_time = np.minimum(self._outing_leave(rows), self._work_end[rows]) - now > _LEAST_RETURN_MINUTES
        is_done = (diary.intent[rows] < FIRST_CATEGORY) | (now >= self._stay_end[rows])
        returns = starts_work | (~goes_out & is_done & has_time)
        returns &= diary.intent[rows] != np.where(is_on_duty, WORK, HOME)
        if returns.any():
            diary.go(rows[returns], np.where(is_on_duty, self.work_rows[rows], -1)[returns], WORK)
        self._stay_end[rows[is_done & ~goes_out]] = 0
        self._schedule(rows)

    def _go_out(self, rows: Rows, now: NDArray[np.int64]) -> None:
        diary = self.diary
        diary.move_on(rows)
        arrived = diary.arrive_minute[rows]
        self._trip_minutes[rows] += ((arrived - now).clip(0) - self._trip_minutes[rows]) / 4
        length = self._usual_minutes[diary.intent[rows]] * (0.5 + diary.uniform(rows))
        length[self._is_on_duty[rows]] = _BREAK_MINUTES - 2 * _FIRST_TRIP_MINUTES
        self._stay_end[rows] = np.where(diary.intent[rows] == HOME, 0, arrived + length)

    def _schedule(self, rows: Rows) -> None:
        diary = self.diary
        self._set_out[rows] = NEVER
        expected = rows[(self._work_start[rows] < NEVER) & ~self._is_on_duty[rows]]
        commute_km = diary.distance_km(diary.state.position[expected], self.work_rows[expected])
        self._set_out[expected] = self._work_start[expected] - travel_minutes(commute_km)
        stay_end = np.where(self._stay_end[rows] > 0, self._stay_end[rows], NEVER)
        events = self._outing_leave(rows), self._set_out[rows], self._work_end[rows], stay_end
        diary.leave_minute[rows] = np.minimum.reduce(events)

    def _outing_leave(self, rows: Rows) -> NDArray[np.int64]:
        return (self._outing_minute[rows] - self._trip_minutes[rows] + 0.5).astype(np.int64)

    def _draw_outing(self, rows: Rows, not_before_minute: Any) -> None:
        expected = self._outings.expected(np.maximum(self._outing_minute[rows], not_before_minute))
        self._outing_minute[rows] = self._outings.minute(expected - np.log1p(-self.diary.uniform(rows)))

    def _draw_work(self, rows: Rows, now: Any) -> None:
        """The next day's hours. A day without work is over as it ends."""
        self._work_day[rows] = day = np.maximum(self._work_day[rows] + 1, now // DAY_MINUTES)
        before, after = self._work_starts.expected(np.array([day, day + 1]) * DAY_MINUTES)
        luck = before + self.diary.uniform(rows)
        works = luck < after
        start = self._work_starts.minute(luck[works])
        length = np.interp(self.diary.uniform(rows[works]), (0, 1), _WORK_MINUTES)
        self._work_start[rows], self._work_end[rows] = NEVER, (day + 1) * DAY_MINUTES
        self._work_start[rows[works]], self._work_end[rows[works]] = start, start + length
        self._is_on_duty[rows], self._set_out[rows] = False, NEVER
