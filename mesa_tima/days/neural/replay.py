"""Moves residents through days that were generated as arrivals at points on a flat map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mesa_tima.arrays import Floats, Rows
from mesa_tima.days.planning.plans import StayLengths
from mesa_tima.simulation.diary import NEVER, Diary, travel_minutes
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, WORK

ANY_INTENT = -1
# After a lockdown, visits that were missed by more than this are given up.
_MAX_LATENESS_MINUTES = 180


class Visits(NamedTuple):
    """The visits of several days, one day after another.

    Attributes:
        n_visits: How many each day has.
        minute: Each arrival's minute of the day.
        intent: Its code in `INTENTS`, or `ANY_INTENT`.
        xy: Its point on the flat map, in km.
    """

    n_visits: Rows
    minute: Rows
    intent: Rows
    xy: Floats


class Replay:
    """Sends each resident to the open place nearest to each of their visits, so as to arrive on time.

    They go home in long gaps and after the day's last visit, once they have stayed for the usual time.

    Args:
        diary: The residents' diary.
        points_xy: The position of each of the city's places, and then of each zone's centre.
        category: Each place's code in `CATEGORIES`.
        work_rows: Each resident's workplace, or -1.
        lengths: How long stays usually are.
    """

    def __init__(
        self, diary: Diary, points_xy: Floats, category: Rows, work_rows: Rows, lengths: StayLengths
    ) -> None:
        self.diary, self.points_xy, self.work_rows, self.lengths = diary, points_xy, work_rows, lengths
        self._place_intent = FIRST_CATEGORY + category.astype(np.intp)
        self._place, self._intent = np.zeros((2, len(work_rows)), np.intp)
        self._is_homeward = np.zeros(len(work_rows), bool)
        self._was_open: NDArray[np.bool_] = np.empty(0, bool)
        self._trees: dict[int, tuple[KDTree, Rows]] = {}

    def begin_day(self, visits: Visits, first_day: int) -> None:
        """At midnight, give the residents, in order, the days of `visits` from number `first_day` on."""
        today = slice(first_day, first_day + len(self.work_rows))
        self._visits, self._midnight_minute = visits, self.diary.minute
        self._end = visits.n_visits.cumsum()[today]
        self._next = self._end - visits.n_visits[today]
        self._schedule(np.arange(len(self.work_rows)))

    def depart(self, rows: Rows) -> None:
        """Move residents whose time to leave has come, and set their next."""
        diary, now = self.diary, self.diary.leave_minute[rows]
        is_homeward = self._is_homeward[rows]
        onward = rows[~is_homeward]
        is_missed = now[~is_homeward] > self._due_minute(onward) + _MAX_LATENESS_MINUTES
        going = onward[~is_missed]
        # Places are chosen ahead, to know when to leave, and may have closed or reopened since.
        self._find_places(going[(self._place[going] < 0) | ~diary.is_open[self._place[going]]])
        self._place[rows[is_homeward]] = -1
        movers = np.concatenate([rows[is_homeward], going])
        diary.go(movers, self._place[movers], self._intent[movers])
        self._next[onward] += 1
        self._schedule(rows)

    def _due_minute(self, rows: Rows) -> Rows:
        return self._midnight_minute + self._visits.minute[self._next[rows]]

    def _schedule(self, rows: Rows) -> None:
        diary, has_next = self.diary, self._next[rows] < self._end[rows]
        arrived, intent = diary.arrive_minute[rows], diary.intent[rows]
        due_minute = np.full(len(rows), NEVER, np.int64)
        due_minute[has_next] = self._due_minute(rows[has_next])
        self._is_homeward[rows] = is_homeward = self.lengths.goes_home(intent, due_minute - arrived)
        leave_minute = np.where(is_homeward, arrived + self.lengths.usual_minutes[intent], due_minute)
        is_onward = has_next & ~is_homeward
        if len(onward := rows[is_onward]):
            self._find_places(onward)
            points = np.where(self._place[onward] < 0, diary.state.home[onward], self._place[onward])
            leave_minute[is_onward] -= travel_minutes(diary.distance_km(diary.state.position[onward], points))
        diary.leave_minute[rows] = leave_minute

    def _find_places(self, rows: Rows) -> None:
        """Choose the place, or -1 for home, and the intent of each resident's next visit."""
        wanted, xy = self._visits.intent[self._next[rows]], self._visits.xy[self._next[rows]]
        here, work = self.diary.state.position[rows], self.work_rows[rows]
        place = np.where(wanted == WORK, work, -1)
        for intent in set(wanted.tolist()) - {HOME, WORK}:
            chosen = wanted == intent
            place[chosen] = self._nearest_open(intent, xy[chosen], here[chosen])
        if (is_free := wanted == ANY_INTENT).any():
            home = self.diary.state.home[rows]
            to_home, to_place = (np.hypot(*(self.points_xy[each] - xy).T) for each in (home, place))
            place[is_free & (home != here) & (to_home < to_place)] = -1
            wanted = np.where(is_free, np.where(place == work, WORK, self._place_intent[place]), wanted)
        self._place[rows], self._intent[rows] = place, wanted

    def _nearest_open(self, intent: int, xy: Floats, here: Rows) -> Rows:
        """Find the nearest open place that suits an intent, other than where each is now; or -1."""
        if not np.array_equal(self._was_open, self.diary.is_open):
            self._was_open = self.diary.is_open.copy()
            suits = {ANY_INTENT: self._was_open}
            for each in range(FIRST_CATEGORY, FIRST_CATEGORY + len(CATEGORIES)):
                suits[each] = self._was_open & (self._place_intent == each)
            places = {each: np.flatnonzero(mask) for each, mask in suits.items()}
            # A tree that runs out of places gives the row after its last.
            self._trees = {key: (KDTree(self.points_xy[at]), np.append(at, -1)) for key, at in places.items()}
        tree, rows = self._trees[intent]
        first, second = rows[tree.query(xy, 2)[1]].T
        return np.where(first == here, second, first)
