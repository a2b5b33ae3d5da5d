"""Residents' stays in arrays, and the choices that a day model can draw on."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.engine.choices import draw_in_pools, draw_visited, measure_distances
from mesa_tima.engine.records import tally_intents
from mesa_tima.engine.state import EXPLORE, FIRST_PLACE, KEPT_HOME, REMOVED, RETURN
from mesa_tima.engine.step import OWN_NEXT_STEP, move
from mesa_tima.errors import TimaError
from mesa_tima.simulation.behaviour import points_xyz_km
from mesa_tima.simulation.crowd import Crowd, check_memory, checked_indices
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, INTENTS, STAY_INTENTS, WORK

MIN_STAY_MINUTES = 5
TRIP_START_MINUTES, SPEED_KM_PER_HOUR = 2, 30
NEVER = 2**31 - 1
# The numbers that are kept of a stay.
_POINT, _START, _END, _INTENT = range(4)


def travel_minutes(distance_km: ArrayLike) -> NDArray[np.int64]:
    return TRIP_START_MINUTES + np.ceil(np.multiply(distance_km, 60 / SPEED_KM_PER_HOUR)).astype(np.int64)


class Diary(Crowd):
    """Arrays by resident describe their latest stay, which a traveller has yet to begin.

    The live state is that of the minute before `minute`. The `state` of the step models serves as memory: it
    counts the visits to places other than for work, each resident's at their own pace.
    """

    measure_names = (*(f"{name}_share" for name in (*INTENTS, "travel")), "trips_per_person", "km_per_person")
    must_move = True

    def __init__(self, city: City, population: pd.DataFrame, keys: NDArray[np.uint64], n_stays: int) -> None:
        super().__init__(city, population, keys, n_stays)
        n = len(population)
        self.minute = 0
        self.leave_minute = np.full(n, NEVER, np.int64)
        self.arrive_minute = np.zeros(n, np.int64)
        self.intent = np.full(n, HOME, np.int8)
        self._earliest_minute = 0  # what happened before it is settled
        self._n_trips = np.zeros(n, np.intp)
        self._stays = np.zeros((n, n_stays, 4), np.int32)
        self._stays[:, 0, _POINT], self._stays[:, 0, _END] = self.state.home, NEVER
        self._trips_and_km, self._total_weight = np.zeros(2), self._weight.sum()
        self._intent_of_point = np.full(len(city.pois) + len(city.zones), HOME, np.int8)
        self._intent_of_point[: len(city.pois)] = FIRST_CATEGORY + city.pois["category"].cat.codes
        is_category = self._category_of_stop == np.arange(len(CATEGORIES))[:, None]
        self._stops_by_category = np.vstack([is_category, is_category.any(axis=0)])

    @property
    def n_bytes(self) -> int:
        return super().n_bytes + self._stays.nbytes

    # Choices. None of these moves anyone.

    def draw(self, rows: ArrayLike, pools: ArrayLike) -> Rows:
        """An open place of each one's pool by mass × affinity × d^-α, or -1.

        It is never the current place and, if the behaviour has memory, never a known one.
        """
        rows, tables = self._checked(rows), self.tables
        pools, places = (
            checked_indices(pools, rows.shape, 0, len(tables.forest.root), "pools"),
            np.empty_like(rows),
        )
        draw_in_pools(*tables, self.state, self._streams, rows, pools, places)
        return places

    def revisit(self, rows: ArrayLike, category: ArrayLike | None = None) -> Rows:
        """Another open place, by the number of visits to it other than for work; or -1.

        `category` is a code in CATEGORIES, for all or for each.
        """
        rows, among = self._checked(rows), self._stops_by_category
        kinds = checked_indices(
            -1 if category is None else category, rows.shape, -1, len(CATEGORIES), "categories"
        )
        places = np.empty_like(rows)
        draw_visited(self.tables.rules, self.state, self._streams, rows, among, kinds, places)
        return places

    def distance_km(self, points_a: ArrayLike, points_b: ArrayLike) -> NDArray[np.float64]:
        xyz_km, distances_km = points_xyz_km(self.city), np.empty(np.broadcast(points_a, points_b).shape)
        ends = (
            checked_indices(end, distances_km.shape, 0, len(xyz_km), "points") for end in (points_a, points_b)
        )
        measure_distances(xyz_km, *(points.ravel() for points in ends), distances_km.ravel())
        return distances_km

    # Moves. Residents set out at their `leave_minute`, which must have come.

    def go(self, rows: ArrayLike, places: ArrayLike, intents: ArrayLike | None = None) -> None:
        """Go to rows of `city.pois`, by default with their categories as intents. -1 or closed means home."""
        rows = self._checked(rows)
        places = checked_indices(places, rows.shape, -1, len(self.is_open), "places")
        is_out = (places >= 0) & self.is_open[places]
        points = np.where(is_out, places, self.state.home[rows])
        if intents is None:
            intents = self._intent_of_point[points]
        intents = (
            checked_indices(np.where(is_out, intents, WORK), rows.shape, WORK, len(INTENTS), "intents")
            * is_out
        )
        origins = self.state.position[rows]
        self._remember(*(array[is_out & (points != origins)] for array in (rows, points, intents)))
        self._travel(rows, origins, points, intents)

    def move_on(self, rows: ArrayLike) -> None:
        """Go to another place by the behaviour's rule of exploring and returning, or else home."""
        rows = self._checked(rows)
        if len(rows):
            origins, tables = self.state.position[rows], self._make_room(rows)
            move(*tables, self.state, OWN_NEXT_STEP, rows, False)
            points = self.state.position[rows]
            self._travel(rows, origins, points, self._intent_of_point[points])

    def _make_room(self, rows: Rows) -> Any:
        return self._prepare(int(self.state.clock[rows].max()) + 1, self.state.n_known[rows].max())

    def _remember(self, rows: Rows, places: Rows, intents: Rows) -> None:
        if not len(rows):
            return
        self._make_room(rows)
        state = self.state
        is_new = (state.known[rows] != places.astype(np.int32)[:, None]).all(axis=1)
        explorers = rows[is_new]
        state.known[explorers, state.n_known[explorers]] = places[is_new]
        state.n_known[explorers] += 1
        rows, places, is_new = (array[intents != WORK] for array in (rows, places, is_new))
        state.clock[rows] = steps = state.clock[rows] + 1
        state.path[steps, rows] = FIRST_PLACE + places
        state.action[steps, rows] = np.where(is_new, EXPLORE, RETURN)

    def _travel(self, rows: Rows, origins: Any, points: Any, intents: Any) -> None:
        moves = points != origins
        rows, origins, points, intents = rows[moves], origins[moves], points[moves], intents[moves]
        if not len(rows):
            return
        leave = np.maximum(self.leave_minute[rows], self.arrive_minute[rows]).clip(self._earliest_minute)
        if leave.max() >= self.minute:
            raise TimaError("Only those whose leave_minute has come can go. Set the next one afterwards.")
        distance_km = self.distance_km(origins, points)
        self.arrive_minute[rows] = arrive = leave + travel_minutes(distance_km)
        self.state.position[rows], self.intent[rows] = points, intents
        self._n_trips[rows] = n_trips = self._n_trips[rows] + 1
        if (most := n_trips.max()) == self._stays.shape[1]:
            check_memory(len(self.intent), most)
            self._stays = np.pad(self._stays, ((0, 0), (0, most // 2 + 1), (0, 0)))
        stays, latest = self._stays.ravel(), 4 * (rows * self._stays.shape[1] + n_trips)
        stays[latest - 4 + _END] = leave
        for field, values in enumerate((points, arrive, NEVER, intents)):
            stays[latest + field] = values
        weight = self._weight[rows]
        self._trips_and_km += weight.sum(), (weight * distance_km).sum()
        self._forget_views()

    # Time

    def open_slot(self, end_minute: int) -> None:
        """Let time pass. Whoever is kept home, or at a closed place, leaves for home at once."""
        self._earliest_minute, self.minute = self.minute, end_minute
        self._forget_views()
        is_sent = self.state.status == KEPT_HOME
        if not self.is_open.all():
            is_sent |= ~self.is_open.take(self.state.position, mode="clip") & (self.state.status != REMOVED)
        self.send_home(np.flatnonzero(is_sent))

    def send_home(self, rows: Rows) -> None:
        """A traveller turns back on arriving, and makes no stay. The next `leave_minute` still holds."""
        if len(rows := rows[(self.intent[rows] != HOME) & (self.arrive_minute[rows] < self.minute)]):
            planned, self.leave_minute[rows] = self.leave_minute[rows], 0
            self.go(rows, -1)
            self.leave_minute[rows] = planned

    def hold(self, rows: Rows, earliest_minute: ArrayLike = 0) -> Rows:
        """Put off departures that would cut a stay short or lie in the past. Gives those due in this slot."""
        earliest_minute = np.maximum(self.arrive_minute[rows] + MIN_STAY_MINUTES, earliest_minute)
        leave = np.maximum(self.leave_minute[rows], earliest_minute.clip(self._earliest_minute))
        self.leave_minute[rows] = leave
        return rows[leave < self.minute]

    def set_status(self, rows: Any, status: int) -> None:
        if status == REMOVED:
            ends = self._stays[:, :, _END]
            ends[rows, self._n_trips[rows]] = np.minimum(ends[rows, self._n_trips[rows]], self.minute)
        super().set_status(rows, status)

    # Reading

    def is_travelling(self, rows: Any) -> Any:
        return self.arrive_minute[rows] >= max(self.minute, 1)

    def intent_of(self, row: int) -> str:
        return INTENTS[self.intent[row]]

    def action(self, row: int) -> str | None:
        """Of the latest trip."""
        if self.intent[row] >= FIRST_CATEGORY:
            return super().action(row)
        return None if not self._n_trips[row] else "home" if self.intent[row] == HOME else "return"

    def stays_of(self, row: int) -> NDArray[np.int32]:
        """A row for each of a resident's stays so far: its point, start, end and intent."""
        stays = self._stays[row, : self._n_trips[row] + 1].copy()
        stays[:, _END] = np.minimum(stays[:, _END], self.minute)
        return stays[stays[:, _START] < stays[:, _END]]

    def trips_under_way(self) -> tuple[Rows, NDArray[np.int32], NDArray[np.float64]]:
        """The travellers' rows, the points that they left, and the shares of their trips that are done."""
        rows = np.flatnonzero(self.is_travelling(slice(None)))
        left = self._stays[rows, self._n_trips[rows] - 1]
        return (
            rows,
            left[:, _POINT],
            (self.minute - left[:, _END]) / (self.arrive_minute[rows] - left[:, _END]),
        )

    def stops(self, row: int) -> NDArray[np.int32]:
        points = self.stays_of(row)[:, _POINT]
        return np.where(points < len(self.is_open), points, -1)

    def measures(self) -> dict[str, float]:
        """The shares of people by what they are doing now, and their trips since the start."""
        if self._measures is None:
            now = self.state.status, self.intent, self.arrive_minute, max(self.minute, 1)
            people = tally_intents(*now, self._weight, len(INTENTS))
            shares = people / (people.sum() or np.nan)
            values = [*shares.tolist(), *(self._trips_and_km / self._total_weight).tolist()]
            self._measures = dict(zip(self.measure_names, values, strict=True))
        return self._measures

    def stays(self, first_midnight: pd.Timestamp) -> pd.DataFrame:
        if self._results is None:
            self._results = self._build_stays(first_midnight)
        return self._results.copy(deep=False)

    def _build_stays(self, first_midnight: pd.Timestamp) -> pd.DataFrame:
        is_stay = self._stays[:, :, _START] < np.minimum(self._stays[:, :, _END], self.minute)
        points, starts, ends, intents = self._stays.reshape(-1, 4).compress(is_stay.ravel(), axis=0).T
        n_stays, pois = is_stay.sum(axis=1), self.city.pois
        midnight, minute = np.datetime64(first_midnight, "us"), np.timedelta64(60_000_000, "us")
        zone_of_point = np.concatenate([pois["zone"].cat.codes, np.arange(len(self.city.zones))])
        columns = {
            "resident": self.population["resident"].to_numpy().repeat(n_stays),
            "start": midnight + starts * minute,
            "end": midnight + np.minimum(ends, self.minute) * minute,
            "poi_id": pd.Categorical.from_codes(np.where(points < len(pois), points, -1), dtype=self.poi_ids),
            "intent": pd.Categorical.from_codes(intents, STAY_INTENTS),
            "zone": pd.Categorical.from_codes(zone_of_point[points], dtype=pois["zone"].dtype),
            "weight": self._weight.repeat(n_stays),
        }
        return pd.DataFrame(columns, copy=False)
