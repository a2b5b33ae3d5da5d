"""Plans of a day, and the times at which residents keep them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.clock import DAWN_MINUTE, DAY_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import HOME, INTENTS

JITTER_MINUTES = 45
_DAY_NAMES = ("Tuesday", "Thursday", "Friday", "Monday", "Wednesday"), ("Saturday", "Sunday")
USUAL_STAY_MINUTES = {"work": 8 * 60, "education": 5 * 60}
_OTHER_STAY_MINUTES = 2 * 60
# Going home between two stops is worth it only for this long.
_LEAST_BREAK_MINUTES = 2 * 60


def since_dawn(minute: NDArray[np.integer]) -> NDArray[np.integer]:
    """Convert minutes since midnight into minutes since 04:00, when a planned day begins."""
    return (minute - DAWN_MINUTE) % DAY_MINUTES


def plan_days(n_plans: int) -> list[tuple[str, bool]]:
    """List the name of the day of each of a profile's plans, and whether it is at the weekend."""
    if not isinstance(n_plans, int | np.integer) or not 2 <= n_plans <= 7:
        raise TimaError(f"plans_per_profile must be from 2 to 7, not {n_plans!r}.")
    n_weekend = 2 if n_plans > 5 else 1
    weekdays, weekend = _DAY_NAMES[0][: n_plans - n_weekend], _DAY_NAMES[1][:n_weekend]
    return [(name, False) for name in weekdays] + [(name, True) for name in weekend]


def outings(trajectories: Trajectories) -> pd.DataFrame:
    """List the visits away from home as stops of plans: `plan` numbers the days, `intent` is a code."""
    visits = trajectories.visits[trajectories.visits["place"] >= 0]
    stops = visits.assign(
        plan=visits.groupby(["person", "date"]).ngroup(),
        is_weekend=visits["date"].dt.day_of_week >= 5,
        intent=visits["intent"].cat.codes,
    )
    return stops.iloc[np.lexsort([since_dawn(stops["minute"].to_numpy()), stops["plan"]])]


class StayLengths:
    """Decides how long stays last, since plans give only arrivals.

    Attributes:
        usual_minutes: By intent, the trajectories' median stay, or a typical length if they have no ends.
    """

    def __init__(self, trajectories: Trajectories) -> None:
        visits = trajectories.visits
        seen = (visits["end_minute"] - visits["minute"]).groupby(visits["intent"], observed=False).median()
        usual = pd.Series({intent: USUAL_STAY_MINUTES.get(intent, _OTHER_STAY_MINUTES) for intent in INTENTS})
        self.usual_minutes = np.where(seen > 0, seen, usual).astype(np.int32)

    def goes_home(self, intent: NDArray[np.integer], gap_minutes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Tell who goes home between two arrivals `gap_minutes` apart, the first with this `intent`."""
        return (intent != HOME) & (gap_minutes > self.usual_minutes[intent] + _LEAST_BREAK_MINUTES)


class PlanBook:
    """Stores every profile's plans as flat arrays of stops, and maps their times onto the data's hours.

    Args:
        stops: The table of `Planning.stops`.
        people: The number of people with each profile.
        rhythm: The data's share of arrivals in each ten minutes of the week. None keeps the plans' times.

    Attributes:
        minute: Each stop's planned arrival, in minutes since dawn.
        intent: Its code in `INTENTS`.
        place: The row of `city.pois` that it names, or -1.
        first_stop_of: The first stop of its plan.
    """

    def __init__(
        self, stops: pd.DataFrame, people: NDArray[np.float64], rhythm: NDArray[np.float64] | None
    ) -> None:
        stops = stops.assign(minute=since_dawn(stops["minute"].to_numpy()))
        stops = stops.sort_values(["profile", "is_weekend", "plan", "minute"], kind="stable")
        self.minute, self.intent = stops["minute"].to_numpy(int), stops["intent"].to_numpy(int)
        self.place = stops["place"].to_numpy(int) if "place" in stops else np.full(len(stops), -1)
        kind = 2 * stops["profile"].to_numpy(int) + stops["is_weekend"].to_numpy(int)
        is_first = ~stops.duplicated(["profile", "is_weekend", "plan"]).to_numpy()
        self._first_stop = np.append(np.flatnonzero(is_first), len(stops))
        self.first_stop_of = self._first_stop[is_first.cumsum() - 1]
        self._n_plans = np.bincount(kind[is_first], minlength=2 * len(people))
        if not self._n_plans.all():
            raise TimaError("Every profile needs a plan for weekdays and one for the weekend.")
        self._first_plan = self._n_plans.cumsum() - self._n_plans

        # [weekend, jittered minute]: the minute since dawn at which a stop is kept.
        jittered = np.arange(-JITTER_MINUTES, DAY_MINUTES + JITTER_MINUTES)
        self._kept_at = np.tile(jittered.clip(0, DAY_MINUTES - 1), (2, 1))
        weight = people[kind // 2] / self._n_plans[kind] * (self.intent != HOME)
        for is_weekend, days in enumerate([slice(0, 5), slice(5, 7)]):
            planned = np.bincount(self.minute, weight * (kind % 2 == is_weekend), DAY_MINUTES)
            if rhythm is None or not planned.any():
                continue
            planned = np.convolve(planned, np.ones(2 * JITTER_MINUTES + 1))
            slots_before_dawn = DAWN_MINUTE * len(rhythm) // (7 * DAY_MINUTES)
            real = np.append(0, np.roll(rhythm, -slots_before_dawn).reshape(7, -1)[days].sum(0).cumsum())
            if real[-1] > 0:
                quantile = (planned.cumsum() - planned / 2) / planned.sum()
                minutes = np.linspace(0, DAY_MINUTES - 1, len(real))
                self._kept_at[is_weekend] = np.interp(quantile, real / real[-1], minutes)

    def draw(
        self, profile: Rows, is_weekend: NDArray[np.bool_], uniform: NDArray[np.float64]
    ) -> tuple[Rows, Rows]:
        """Pick a plan for each resident, by their profile, the kind of day and a random number in [0, 1).

        Returns:
            The plan's first stop, and the one after its last.
        """
        kind = 2 * profile + is_weekend
        plan = self._first_plan[kind] + (uniform * self._n_plans[kind]).astype(int)
        return self._first_stop[plan], self._first_stop[plan + 1]

    def arrival_minute(
        self, stop: Rows, is_weekend: NDArray[np.bool_], earliness: NDArray[np.float64]
    ) -> Rows:
        """Compute when residents arrive at stops, in minutes since the midnight before their plans.

        Args:
            stop: Each resident's stop.
            is_weekend: The kind of their day.
            earliness: Their random number for the day, in [0, 1), which shifts it by up to 45 minutes.
        """
        jittered = self.minute[stop] + (earliness * (2 * JITTER_MINUTES + 1)).astype(int)
        return DAWN_MINUTE + self._kept_at[is_weekend.astype(int), jittered]
