"""The base of the day models whose residents follow plans made before the first step."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.days.planning.placement import Placement, draw_homes, draw_workplaces
from mesa_tima.days.planning.plans import PlanBook, StayLengths
from mesa_tima.days.planning.profiles import commonest_profiles, distinct_profiles, has_job
from mesa_tima.days.rhythm import Rhythm
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.population import synthesise
from mesa_tima.priors.personas import combined_codes
from mesa_tima.simulation.behaviour import Behaviour, category_pools
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.diary import travel_minutes
from mesa_tima.simulation.whole_days import needs_every_step, run_whole_days
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, PROFILE, WORK

# A plan serves everyone with its profile, so a place that it names is for those within a walk of it.
_WALK_KM = 1.0
_HABITS = 32
# After a lockdown, stops that were missed by more than this are given up.
_MAX_LATENESS_MINUTES = 180


class Planning(NamedTuple):
    """Holds all that a planned model decides before it steps.

    Attributes:
        stops: A row for each stop, with its `profile` (a row), `is_weekend`, `plan` (a number), `minute` of
            arrival, `intent` (a code in `INTENTS`) and, optionally, `place` (a row of `city.pois`, or -1).
        work: Draws the workplaces. By default they are spread like the templates'.
        mass: Each place's pull.
        alpha: The exponent of distance, for all profiles or for each.
        habit_share: The share of trips from one place to one category that end where the last such trip did.
        diagnostics: Numbers to add to the model's.
        home: Draws new homes. By default everyone keeps theirs.
    """

    stops: pd.DataFrame
    work: Placement | None = None
    mass: ArrayLike = 1.0
    alpha: ArrayLike = 2.0
    habit_share: float = 0.0
    diagnostics: Mapping[str, float] = {}
    home: Placement | None = None


class PlannedModel(DayModel):
    """Has each resident follow one of their profile's plans every day. A subclass gives `plan`.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: The template people's days, or their file.
        align_hours: Whether to shift the plans' times, in order, until start hours follow the trajectories'.
        **kwargs: The arguments of `DayModel`.

    Attributes:
        profiles: The profiles that have plans.
        people_by_profile: How many people follow each.
        planning: What `plan` returned.
    """

    max_profiles: int | None = None

    def __init__(
        self, city: City | StrPath, trajectories: Any, *, align_hours: bool = True, **kwargs: Any
    ) -> None:
        if trajectories is None:
            raise TimaError(
                f"{self.label} learns from template users, so it needs trajectories (--trajectories)."
            )
        self.trajectories = as_trajectories(trajectories, as_city(city, kwargs.get("within")))
        self.align_hours = bool(align_hours)
        super().__init__(city, **kwargs)

    @property
    def honours(self) -> Collection[str]:
        """The effects that it can follow. Its trajectories and plans know nothing of a new place."""
        return set(super().honours) - {"new_place"}

    def plan(self, profiles: pd.DataFrame) -> Planning:
        """Make the plans of some distinct profiles."""
        raise NotImplementedError("A planned model must make its plans.")

    def settle(self, population: pd.DataFrame, keys: NDArray[np.uint64]) -> pd.DataFrame:
        """Make the plans, give workers their workplaces, and return the residents with any new homes."""
        everyone = self._everyone(population)
        profiles, row = distinct_profiles(everyone)
        n_people = np.bincount(row, everyone["weight"])
        planned, followed = commonest_profiles(profiles, n_people, self.max_profiles or len(profiles))
        self.profiles = profiles.iloc[planned].reset_index(drop=True)
        self.people_by_profile = np.bincount(followed, n_people)
        own = combined_codes(profiles, PROFILE).searchsorted(combined_codes(population, PROFILE))
        self._profile = followed[own]
        self.planning = planning = self.plan(self.profiles)

        stops = planning.stops
        is_idle = (stops["intent"] == WORK) & ~has_job(self.profiles)[stops["profile"]]
        rhythm = Rhythm.fit(self.trajectories).share if self.align_hours else None
        self._book = PlanBook(
            stops.assign(intent=stops["intent"].mask(is_idle, HOME)), self.people_by_profile, rhythm
        )
        self._stay_lengths = StayLengths(self.trajectories)

        home = population["home_zone"].array.codes.astype(np.intp) + len(self.city.pois)
        if planning.home is not None:
            home = draw_homes(planning.home, self._profile, keys)
            zones = pd.Categorical.from_codes(home - len(self.city.pois), dtype=population["home_zone"].dtype)
            population = population.assign(home_zone=zones)
        picked = None if planning.work is None else (planning.work, self._profile)
        workplaces = draw_workplaces(self.city, self.trajectories, home, keys, picked)
        self.work_rows: Rows = np.where(has_job(population), workplaces, -1)
        return population

    def _everyone(self, population: pd.DataFrame) -> pd.DataFrame:
        """Return those to plan for. A run over some homes plans for all, so as to move as the whole does."""
        if self.people is not None:
            return population
        settings = self.residents_per_zone, self.sample, None, self.seed

        def by_profile() -> pd.DataFrame:
            residents = population if self.homes is None else synthesise(self.city, *settings).residents
            profiles, row = distinct_profiles(residents)
            return profiles.assign(weight=np.bincount(row, residents["weight"]))

        return self.city.cached(("people by profile", settings), by_profile)

    def behaviour(self) -> Behaviour:
        """Draw places within a category, by the planning's mass × distance^-α."""
        parameters = pd.DataFrame({"alpha": self.planning.alpha}, self.profiles.index)
        return Behaviour(
            parameters, self._profile, has_memory=False, pools=category_pools, mass=self.planning.mass
        )

    def choose(self, rows: Rows, categories: Rows) -> Rows:
        """Choose a place for each resident: where the same trip last ended, or else a new draw.

        Args:
            rows: Rows of the population.
            categories: For each, a code in `CATEGORIES`.

        Returns:
            Rows of `city.pois`, with -1 where none is open.
        """
        diary = self.diary
        trip = diary.state.position[rows] * len(CATEGORIES) + categories
        slot = trip % _HABITS
        places = self._habit_place[rows, slot].astype(np.intp)
        is_habit = (self._habit_trip[rows, slot] == trip) & (diary.uniform(rows) < self.planning.habit_share)
        is_habit &= (places >= 0) & diary.is_open[places]
        places[~is_habit] = diary.draw(rows[~is_habit], categories[~is_habit])
        self._habit_trip[rows, slot], self._habit_place[rows, slot] = trip, places
        return places

    def begin(self) -> None:
        """Give everyone a plan, and set when they first leave home."""
        n = len(self.population)
        self._habit_trip, self._habit_place = np.full((2, n, _HABITS), -1, np.int32)
        # The evening before the run reaches into its first night.
        self._plan_day = np.full(n, -2)
        self._stop, self._plan_end, self._due_minute, self._place, self._intent = np.zeros((5, n), np.intp)
        self._earliness = np.zeros(n)
        self._is_weekend, self._is_homeward = np.zeros((2, n), bool)
        rows = np.arange(n)
        self.diary.leave_minute[:] = 0
        self._take_next_stop(rows, np.zeros(n, int))
        self._schedule(rows)

        self.diagnostics |= self.planning.diagnostics

    def run_model(self) -> None:
        """Run to the end. Unless something must act or report at every step, whole days are run at once."""
        if needs_every_step(self, PlannedModel):
            super().run_model()
        else:
            run_whole_days(self)

    def depart(self, rows: Rows) -> None:
        """Send residents home or to their next stop, unless they have missed it, and set their next trip."""
        diary, now = self.diary, self.diary.leave_minute[rows]
        is_homeward, is_missed = self._is_homeward[rows], now > self._due_minute[rows] + _MAX_LATENESS_MINUTES
        is_going = is_homeward | ~is_missed
        going, is_homeward_trip = rows[is_going], is_homeward[is_going]
        # Places are chosen ahead, to know when to leave, and may have closed or reopened since.
        is_stale = ~is_homeward_trip & ((self._place[going] < 0) | ~diary.is_open[self._place[going]])
        self._find_places(going[is_stale & (self._intent[going] != HOME)])
        places = np.where(is_homeward_trip, -1, self._place[going])
        diary.go(going, places, np.where(places < 0, HOME, self._intent[going]))
        self._take_next_stop(rows[~is_homeward], now[~is_homeward] - _MAX_LATENESS_MINUTES)
        self._schedule(rows)

    def _take_next_stop(self, rows: Rows, not_before_minute: NDArray[np.integer]) -> None:
        diary, book = self.diary, self._book
        while len(rows):
            self._stop[rows] += 1
            if len(done := rows[self._stop[rows] >= self._plan_end[rows]]):
                self._plan_day[done] += 1
                self._is_weekend[done] = is_weekend = self.weekday(self._plan_day[done] * DAY_MINUTES) >= 5
                self._stop[done], self._plan_end[done] = book.draw(
                    self._profile[done], is_weekend, diary.uniform(done)
                )
                self._earliness[done] = diary.uniform(done)
            minute = book.arrival_minute(self._stop[rows], self._is_weekend[rows], self._earliness[rows])
            self._due_minute[rows] = due_minute = self._plan_day[rows] * DAY_MINUTES + minute
            is_past = due_minute < not_before_minute
            rows, not_before_minute = rows[is_past], not_before_minute[is_past]

    def _schedule(self, rows: Rows) -> None:
        """Set when each leaves: for home after a usual stay, or so as to reach the next stop on time."""
        diary, lengths = self.diary, self._stay_lengths
        arrived, intent, stop = diary.arrive_minute[rows], diary.intent[rows], self._stop[rows]
        is_new_day = stop == self._book.first_stop_of[stop]
        is_homeward = lengths.goes_home(intent, self._due_minute[rows] - arrived) | (
            is_new_day & (intent != HOME)
        )
        self._is_homeward[rows] = is_homeward
        leave_minute = np.minimum(arrived + lengths.usual_minutes[intent], self._due_minute[rows])

        onward = rows[~is_homeward]
        self._intent[onward] = self._book.intent[self._stop[onward]]
        self._find_places(onward)
        points = np.where(self._place[onward] < 0, diary.state.home[onward], self._place[onward])
        trip_minutes = travel_minutes(diary.distance_km(diary.state.position[onward], points))
        leave_minute[~is_homeward] = self._due_minute[onward] - trip_minutes
        diary.leave_minute[rows] = np.maximum(leave_minute, diary.leave_minute[rows])

    def _find_places(self, rows: Rows) -> None:
        if not len(rows):
            return
        diary, intent, named = self.diary, self._intent[rows], self._book.place[self._stop[rows]]
        position = diary.state.position[rows]
        is_named = (named >= 0) & (named != position) & diary.is_open[named]
        is_named &= diary.distance_km(position, named.clip(0)) <= _WALK_KM
        places = np.where(intent == WORK, self.work_rows[rows], np.where(is_named, named, -1))
        is_free = (intent >= FIRST_CATEGORY) & ~is_named
        places[is_free] = self.choose(rows[is_free], intent[is_free] - FIRST_CATEGORY)
        self._place[rows] = places
