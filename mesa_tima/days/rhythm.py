"""When in the week real people arrive at places. Several families of day models are fitted to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mesa_tima.clock import DAY_SLOTS, IS_WEEKEND, SLOT_MINUTES, WEEK_SLOTS
from mesa_tima.errors import TimaError
from mesa_tima.observed.timed.trajectories import Trajectories

# The middle of each slot of a day.
SLOT_HOURS = (np.arange(DAY_SLOTS) + 0.5) * SLOT_MINUTES / 60

# A day of the week borrows this many person-days from the days like it, and those from the whole week.
_BORROWED_DAYS = 30


@dataclass(frozen=True)
class Rhythm:
    """Holds how often people arrive somewhere other than home, over a week.

    Attributes:
        arrivals: The stays that one person begins in each ten minutes, from Monday 00:00.
    """

    arrivals: NDArray[np.float64]

    @property
    def share(self) -> NDArray[np.float64]:
        """Each ten minutes' share of the week's arrivals."""
        return self.arrivals / self.arrivals.sum()

    @classmethod
    def fit(cls, trajectories: Trajectories) -> Rhythm:
        """Count real people's arrivals, and smooth them without changing any of the 24 hours' share."""
        visits = trajectories.visits
        weekday, is_away = visits["date"].dt.day_of_week.to_numpy(), (visits["intent"] != "home").to_numpy()
        if not is_away.any():
            raise TimaError(f"{trajectories.name} has no visit away from home, so it gives no rhythm.")
        n_days = np.bincount(weekday[~visits.duplicated(["person", "date"])], minlength=7)
        slots = weekday * DAY_SLOTS + visits["minute"].to_numpy() // SLOT_MINUTES
        counts = np.bincount(slots[is_away], minlength=WEEK_SLOTS).reshape(7, 24, -1)
        rate = overall = counts.sum(axis=0) / n_days.sum()
        for is_alike in (IS_WEEKEND[:, None] == IS_WEEKEND, np.eye(7, dtype=bool)):
            borrowed = np.tensordot(is_alike, counts, 1) + _BORROWED_DAYS * rate
            rate = borrowed / (is_alike @ n_days + _BORROWED_DAYS)[:, None, None]
        rate = (rate + rate.mean(axis=2, keepdims=True)) / 2
        by_hour = rate.mean(axis=0).sum(axis=1)
        return cls((rate * (overall.sum(axis=1) / np.where(by_hour > 0, by_hour, 1))[:, None]).ravel())
