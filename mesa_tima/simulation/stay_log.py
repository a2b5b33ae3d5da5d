"""The stays of a day model's residents, in arrays: what every day model records, and how it is read."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.clock import SLOT_MINUTES
from mesa_tima.engine.days.log import (
    END,
    KM,
    NEVER,
    POINT,
    START,
    TRAVELLING,
    TRIPS,
    Log,
    find_stays,
    list_stays,
)
from mesa_tima.engine.state import REMOVED
from mesa_tima.population import day_points
from mesa_tima.simulation.crowd import Crowd, check_memory
from mesa_tima.vocabulary import HOME, SCHOOL, STAY_INTENTS, WORK

# All residents' weights together, as a whole number.
_TOTAL_WEIGHT = 2**40
# The longest trip on Earth takes fewer steps than this.
_STEPS_AHEAD = 4096


class StayLog(Crowd):
    """Stores every resident's stays, and counts what people are doing at each step.

    Arrays by resident describe their latest stay, even while they are still on their way to it.

    Args:
        city: Where they live.
        population: A row for each resident, with `home_zone` and `weight`.
        keys: The key of each resident's random stream.
        n_stays: How many stays of each to make room for. More room is made when needed.
        homes: Each resident's home, as a point. By default the centre of their zone.
        n_remembered: How many visits of each to make room for in `state.path`.

    Attributes:
        minute: The minutes that have passed. The live state is that of the minute before.
        leave_minute: When each resident is next due to move.
        arrive_minute: When each resident's latest stay begins.
        intent: Why they are there, as a code in `STAY_INTENTS`.
    """

    measure_names = (
        *(f"{name}_share" for name in (*STAY_INTENTS, "travel")),
        "trips_per_person",
        "km_per_person",
    )
    must_move = True

    def __init__(
        self,
        city: City,
        population: pd.DataFrame,
        keys: NDArray[np.uint64],
        n_stays: int,
        homes: NDArray[np.int32] | None = None,
        n_remembered: int = 0,
    ) -> None:
        super().__init__(city, population, keys, n_remembered)
        if homes is not None:
            self.state.home[:] = self.state.position[:] = homes
        n = len(population)
        self.minute = 0
        self.leave_minute = np.full(n, NEVER, np.int64)
        self.arrive_minute = np.zeros(n, np.int64)
        self.intent = np.full(n, HOME, np.int8)
        self.log = Log(
            stays=np.zeros((n, n_stays, 4), np.int32),
            n_trips=np.zeros(n, np.int64),
            position=self.state.position,
            intent=self.intent,
            arrive_minute=self.arrive_minute,
            weight=np.rint(self._weight / self._weight.sum() * _TOTAL_WEIGHT).astype(np.int64),
            changes=np.zeros((2 * _STEPS_AHEAD, KM + 1), np.int64),
        )
        self.log.stays[:, 0, POINT], self.log.stays[:, 0, END] = self.state.home, NEVER
        self.log.changes[0, HOME] = self._total_weight = self.log.weight.sum()
        # The sum of the changes before a step, which nothing can alter any more.
        self._settled_step, self._settled_counts = 0, np.zeros(KM + 1, np.int64)

    @property
    def n_bytes(self) -> int:
        """The memory that its arrays and results hold."""
        return super().n_bytes + self.log.stays.nbytes

    @property
    def points(self) -> pd.DataFrame:
        """The `latitude`, `longitude` and `zone` of everywhere that a resident can be: see `day_points`."""
        return day_points(self.city)

    # Time, and room

    def _set_minute(self, minute: int) -> None:
        self.minute = minute
        self._forget_views()
        if (n_steps := minute // SLOT_MINUTES) + _STEPS_AHEAD > len(self.log.changes):
            self.log = self.log._replace(
                changes=np.pad(self.log.changes, ((0, n_steps + _STEPS_AHEAD), (0, 0)))
            )

    def _make_room_for_stays(self, n_more: int) -> None:
        if (n_stays := int(self.log.n_trips.max()) + 1 + n_more) > self.log.stays.shape[1]:
            check_memory(len(self.intent), n_stays)
            self.log = self.log._replace(stays=np.pad(self.log.stays, ((0, 0), (0, n_stays // 2), (0, 0))))

    def set_status(self, rows: Any, status: int) -> None:
        """Make residents FREE, KEPT_HOME or REMOVED. The stay of whoever is removed ends now."""
        if status == REMOVED:
            log, gone, step = self.log, np.unique(rows), self.minute // SLOT_MINUTES
            gone = gone[self.state.status[gone] != REMOVED]
            log.stays[gone, log.n_trips[gone], END] = self.minute
            # Each leaves the count of their latest stay when it begins, and that of travellers until then.
            arriving = np.where(self.is_travelling(gone), self.arrive_minute[gone] // SLOT_MINUTES + 1, step)
            np.subtract.at(log.changes, (arriving, self.intent[gone]), log.weight[gone])
            np.add.at(log.changes[:, TRAVELLING], arriving, log.weight[gone])
            log.changes[step, TRAVELLING] -= log.weight[gone].sum()
        super().set_status(rows, status)

    # The live state

    def is_travelling(self, rows: Any) -> Any:
        """Tell whether residents are between two stays."""
        return self.arrive_minute[rows] >= max(self.minute, 1)

    def intent_of(self, row: int) -> str:
        """Say why a resident is where they are, or where they are going."""
        return STAY_INTENTS[self.intent[row]]

    def action(self, row: int) -> str | None:
        """Name a resident's latest trip: "explore", "return" or "home". None before the first."""
        if not self.log.n_trips[row]:
            return None
        if self.intent[row] == HOME:
            return "home"
        return "return" if self.intent[row] in (WORK, SCHOOL) else super().action(row) or "return"

    def stays_of(self, row: int) -> NDArray[np.int32]:
        """List one resident's stays so far, as rows of point, start minute, end minute and intent."""
        stays = self.log.stays[row, : self.log.n_trips[row] + 1].copy()
        stays[:, END] = np.minimum(stays[:, END], self.minute)
        return stays[stays[:, START] < stays[:, END]]

    def trips_under_way(self) -> tuple[Rows, NDArray[np.int32], Floats]:
        """Return the travellers' rows, the points that they left, and the share of each trip that is done."""
        rows = np.flatnonzero(self.is_travelling(slice(None)))
        left = self.log.stays[rows, self.log.n_trips[rows] - 1]
        done = (self.minute - left[:, END]) / np.maximum(self.arrive_minute[rows] - left[:, END], 1)
        return rows, left[:, POINT], done.clip(0, 1)

    def stops(self, row: int) -> NDArray[np.int32]:
        """List a resident's row of `city.pois` at each stay so far. It is -1 elsewhere."""
        points = self.stays_of(row)[:, POINT]
        return np.where(points < len(self.is_open), points, -1)

    # Results

    def measures(self) -> dict[str, float]:
        """Compute the shares of people by what they are doing now, and their trips since the start."""
        if self._measures is None:
            values = self.measures_from(self.minute // SLOT_MINUTES)[0].tolist()
            self._measures = dict(zip(self.measure_names, values, strict=True))
        return self._measures

    def measures_from(self, first_step: int) -> Floats:
        """Compute [step, measure] from `first_step` to now. Later calls may not start any earlier."""
        step = self.minute // SLOT_MINUTES
        changes = self.log.changes[self._settled_step : step + 1]
        counts = self._settled_counts + changes.cumsum(axis=0)
        wanted = counts[first_step - self._settled_step :]
        self._settled_step, self._settled_counts = step, counts[-1] - changes[-1]
        totals = np.full(wanted.shape, float(self._total_weight))
        n_present = wanted[:, :TRIPS].sum(axis=1, keepdims=True)
        totals[:, :TRIPS] = np.where(n_present, n_present, np.nan)
        return wanted / totals

    def stays(self, first_midnight: pd.Timestamp) -> pd.DataFrame:
        """Return the table of stays so far, given the time of minute 0."""
        if self._results is None:
            self._results = self.stays_between(first_midnight, 0, self.minute)
        return self._results.copy(deep=False)

    def _hosts(self, n_stays: Rows, intents: NDArray[np.int8], zones: Rows) -> pd.arrays.IntegerArray:
        """Return the household that is visited at each stay."""
        return pd.arrays.IntegerArray(np.zeros(len(intents), np.int32), np.ones(len(intents), bool))

    def stays_between(self, first_midnight: pd.Timestamp, since: int, until: int) -> pd.DataFrame:
        """Return the table of the stays that overlap the minutes from `since` to `until`."""
        first, end, n_stays = np.empty((3, len(self.intent)), np.intp)
        find_stays(self.log, since, until, first, end)
        listed = tuple(
            np.empty((end - first).sum(), dtype) for dtype in (np.intp, np.int64, np.int64, np.int8)
        )
        midnight_us = np.datetime64(first_midnight, "us").astype(np.int64)
        n = list_stays(self.log, first, end, self.minute, midnight_us, n_stays, listed)
        points, starts_us, ends_us, intents = (column[:n] for column in listed)
        of_point = self.city.cached("columns of stays", self._columns_by_point)
        at = {name: values.take(points) for name, values in of_point.items()}
        columns = {
            "resident": self.population["resident"].to_numpy().repeat(n_stays),
            "start": starts_us.view("datetime64[us]"),
            "end": ends_us.view("datetime64[us]"),
            "poi_id": at["poi_id"],
            "intent": pd.Categorical.from_codes(intents, STAY_INTENTS, validate=False),
            "zone": at["zone"],
            "weight": self._weight.repeat(n_stays),
            "latitude": at["latitude"],
            "longitude": at["longitude"],
            "host": self._hosts(n_stays, intents, at["zone"].codes),
        }
        return pd.DataFrame(columns, copy=False)

    def _columns_by_point(self) -> dict[str, Any]:
        points = self.points
        place = np.where(points.index < len(self.is_open), points.index, -1)
        return {
            "poi_id": pd.Categorical.from_codes(place, dtype=self.poi_ids),
            "zone": points["zone"].array,
            **{axis: points[axis].to_numpy(np.float32) for axis in ("latitude", "longitude")},
        }
