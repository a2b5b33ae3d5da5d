"""The choices and moves from which a day model that is written in Python makes its residents' days."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.engine.choices import draw_in_pools, draw_visited, measure_distances
from mesa_tima.engine.days.log import MIN_STAY_MINUTES, NEVER, record_trips
from mesa_tima.engine.state import EXPLORE, FIRST_PLACE, KEPT_HOME, REMOVED, RETURN
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.errors import TimaError
from mesa_tima.simulation.behaviour import points_xyz_km
from mesa_tima.simulation.crowd import checked_indices
from mesa_tima.simulation.stay_log import StayLog
from mesa_tima.vocabulary import AGES, CATEGORIES, FIRST_CATEGORY, HOME, INTENTS, SCHOOL, WORK

__all__ = ["MIN_STAY_MINUTES", "NEVER", "Diary", "travel_minutes"]

TRIP_START_MINUTES, SPEED_KM_PER_HOUR = 2, 30
_EDUCATION = INTENTS.index("education")
# Branches of a resident's key: for working from home, and from the second on, for each minute's trip.
_FROM_HOME, _FIRST_MINUTE = np.array([2**42], np.uint64), 2**43


def travel_minutes(distance_km: ArrayLike) -> NDArray[np.int64]:
    """Return how long a `Diary`'s trips take: 2 minutes, plus the straight distance at 30 km/h."""
    return TRIP_START_MINUTES + np.ceil(np.multiply(distance_km, 60 / SPEED_KM_PER_HOUR)).astype(np.int64)


class Diary(StayLog):
    """Moves residents between their homes and the city's places, and stores their stays.

    Homes are at the zones' centres. `state` remembers each resident's visits, other than for work. The
    arguments and attributes are those of `StayLog`.
    """

    def __init__(self, city: City, population: pd.DataFrame, keys: NDArray[np.uint64], n_stays: int) -> None:
        super().__init__(city, population, keys, n_stays, n_remembered=n_stays)
        self._is_minor = (population["age"] == AGES[0]).to_numpy()
        self._earliest_minute = 0  # what happened before it is settled
        is_category = self._category_of_stop == np.arange(len(CATEGORIES))[:, None]
        self._stops_by_category = np.vstack([is_category, is_category.any(axis=0)])

    # Choices. None of these moves anyone.

    def draw(self, rows: ArrayLike, pools: ArrayLike) -> Rows:
        """Draw an open place for each resident, in proportion to mass × affinity × distance^-α.

        It is never their current place and, if the behaviour has memory, never one that they know.

        Args:
            rows: Rows of the population.
            pools: Which of the behaviour's pools to draw from, for all or for each.

        Returns:
            Rows of `city.pois`, with -1 where no place is left.
        """
        rows, tables = self._checked(rows), self.tables
        pools = checked_indices(pools, rows.shape, 0, len(tables.forest.root), "pools")
        places = np.empty_like(rows)
        draw_in_pools(*tables, self.state, self._streams, rows, pools, places)
        return places

    def revisit(self, rows: ArrayLike, category: ArrayLike | None = None) -> Rows:
        """Draw a known, open place for each resident, in proportion to their past visits other than for work.

        Args:
            rows: Rows of the population.
            category: Limits the draw to a code in `CATEGORIES`, for all or for each.

        Returns:
            Rows of `city.pois`, with -1 for those who know no such place but their current one.
        """
        rows, among = self._checked(rows), self._stops_by_category
        kinds = checked_indices(
            -1 if category is None else category, rows.shape, -1, len(CATEGORIES), "categories"
        )
        places = np.empty_like(rows)
        draw_visited(self.tables.rules, self.state, self._streams, rows, among, kinds, places)
        return places

    def distance_km(self, points_a: ArrayLike, points_b: ArrayLike) -> Floats:
        """Measure the straight distances between points: rows of `city.pois`, then of `city.zones`."""
        xyz_km, distances_km = points_xyz_km(self.city), np.empty(np.broadcast(points_a, points_b).shape)
        ends = (
            checked_indices(end, distances_km.shape, 0, len(xyz_km), "points") for end in (points_a, points_b)
        )
        measure_distances(xyz_km, *(points.ravel() for points in ends), distances_km.ravel())
        return distances_km

    # Moves

    def go(self, rows: ArrayLike, places: ArrayLike, intents: ArrayLike | None = None) -> None:
        """Send residents on a trip that starts at their `leave_minute`, which must have come.

        Whoever is sent to a closed place, or on a trip that the scenario drops, goes home.

        Args:
            rows: Rows of the population.
            places: Rows of `city.pois`, or -1 for home.
            intents: Codes in `INTENTS`. By default the places' categories.
        """
        rows = self._checked(rows)
        places = checked_indices(places, rows.shape, -1, len(self.is_open), "places")
        is_out = (places >= 0) & self.is_open[places]
        if intents is None:
            intents = FIRST_CATEGORY + self._category_of_stop[FIRST_PLACE + places]
        intents = checked_indices(np.where(is_out, intents, WORK), rows.shape, WORK, len(INTENTS), "intents")
        if self.conditions is not None:
            is_out &= self._is_allowed(rows, places, intents)
        points, intents = np.where(is_out, places, self.state.home[rows]), np.where(is_out, intents, HOME)
        moves = points != self.state.position[rows]
        self._remember(*(array[is_out & moves] for array in (rows, points, intents)))
        self._travel(rows[moves], points[moves], intents[moves])

    def _is_allowed(self, rows: Rows, places: Rows, intents: Rows) -> NDArray[np.bool_]:
        """Decide by the scenario which trips happen. Work is kept or dropped for a whole day."""
        assert self.conditions is not None
        keys, group, is_work = self.state.key[rows], self.conditions.group[rows], intents == WORK
        works_there = as_uniform(branch(keys, _FROM_HOME)) >= self.conditions.work_from_home[group]
        capacity = self.conditions.capacity[places]
        # Whether a place is closed is for `is_open` to say, since it may have been reopened.
        admitted = np.where(is_work, works_there, np.where(capacity > 0, capacity, 1))
        minute = self.leave_minute[rows].clip(0)
        minute = np.where(is_work, minute - minute % DAY_MINUTES, minute)
        number = as_uniform(branch(keys, (_FIRST_MINUTE + minute).astype(np.uint64)))
        share = self.conditions.share[group, intents]
        # Nobody has a school of their own here, so a child's work or visit to education stands for it.
        is_school = self._is_minor[rows] & (is_work | (intents == _EDUCATION))
        share[is_school] = np.minimum(share, self.conditions.share[group, SCHOOL])[is_school]
        return number < share * admitted

    def _remember(self, rows: Rows, places: Rows, intents: Rows) -> None:
        if not len(rows):
            return
        self._prepare(int(self.state.clock[rows].max()) + 1, self.state.n_known[rows].max())
        state = self.state
        is_new = (state.known[rows] != places.astype(np.int32)[:, None]).all(axis=1)
        explorers = rows[is_new]
        state.known[explorers, state.n_known[explorers]] = places[is_new]
        state.n_known[explorers] += 1
        rows, places, is_new = (array[intents != WORK] for array in (rows, places, is_new))
        state.clock[rows] = steps = state.clock[rows] + 1
        state.path[steps, rows] = FIRST_PLACE + places
        state.action[steps, rows] = np.where(is_new, EXPLORE, RETURN)

    def _travel(self, rows: Rows, points: Rows, intents: Rows) -> None:
        if not len(rows):
            return
        leave = np.maximum(self.leave_minute[rows], self.arrive_minute[rows]).clip(self._earliest_minute)
        if leave.max() >= self.minute:
            raise TimaError("Only those whose leave_minute has come can go. Set the next one afterwards.")
        if (np.diff(np.sort(rows)) == 0).any():
            raise TimaError("A resident can go to only one place at a time, but rows lists one twice.")
        if self.log.n_trips[rows].max() + 1 == self.log.stays.shape[1]:
            self._make_room_for_stays(1)
        distance_km = self.distance_km(self.state.position[rows], points)
        record_trips(self.log, rows, points, intents, leave, leave + travel_minutes(distance_km), distance_km)
        self._forget_views()

    # Time

    def open_slot(self, end_minute: int) -> None:
        """Let time pass to `end_minute`, and send home whoever is kept in or is at a closed place."""
        self._earliest_minute = self.minute
        self._set_minute(end_minute)
        is_sent = self.state.status == KEPT_HOME
        if not self.is_open.all():
            is_sent |= ~self.is_open.take(self.state.position, mode="clip") & (self.state.status != REMOVED)
        self.send_home(np.flatnonzero(is_sent))

    def send_home(self, rows: Rows) -> None:
        """Send residents home now, and keep their `leave_minute`. A traveller turns back on arriving."""
        if len(rows := rows[(self.intent[rows] != HOME) & (self.arrive_minute[rows] < self.minute)]):
            planned, self.leave_minute[rows] = self.leave_minute[rows], 0
            self.go(rows, -1)
            self.leave_minute[rows] = planned

    def hold(self, rows: Rows, earliest_minute: ArrayLike = 0) -> Rows:
        """Put off departures that would cut a stay short or lie in the past, and return the rows due now."""
        earliest_minute = np.maximum(self.arrive_minute[rows] + MIN_STAY_MINUTES, earliest_minute)
        leave = np.maximum(self.leave_minute[rows], earliest_minute.clip(self._earliest_minute))
        self.leave_minute[rows] = leave
        return rows[leave < self.minute]
