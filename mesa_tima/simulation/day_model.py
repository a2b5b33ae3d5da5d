"""The base of the day models: a Mesa model whose step is ten minutes, over a `Diary`."""

import datetime
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima import defaults
from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.clock import DAY_MINUTES, DAY_SLOTS, SLOT_MINUTES
from mesa_tima.contacts import Contacts
from mesa_tima.engine.state import FREE
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.metrics.day_scores import evaluate_days
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.population import Population, expected_residents, synthesise
from mesa_tima.simulation.agents import Resident
from mesa_tima.simulation.crowd import check_memory
from mesa_tima.simulation.diary import MIN_STAY_MINUTES, NEVER, Diary, travel_minutes
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.settings import checked_count

__all__ = ["DAY_MINUTES", "MIN_STAY_MINUTES", "NEVER", "SLOT_MINUTES", "DayModel", "travel_minutes"]

# A generous number of stays a day, and a day takes as much memory as this many moves of a step model.
_STAYS_PER_DAY, _MOVES_PER_DAY = 10, 16


def _room_for_stays(n_days: int) -> int:
    """Guess the most stays that any one resident makes, so that room must seldom be added."""
    return 7 * n_days + round(20 * n_days**0.5)


def _first_midnight(start_date: Any) -> pd.Timestamp:
    start = pd.to_datetime(str(start_date), format="ISO8601", errors="coerce")
    if pd.isna(start) or start.tzinfo or start != start.normalize():
        raise TimaError(f"The start date must be a date such as 2024-01-31, not {start_date!r}.")
    return start


class DayModel(CityModel):
    """Moves households of residents through timed stays. A subclass gives `behaviour`, `begin` and `depart`.

    Args:
        city: A `City`, the path of a saved one, or "example".
        n_days: When `running` turns false. None goes on for as long as it is stepped.
        start_date: The first day, as 2024-01-31. Everyone is at home at its start, which is minute 0.
        sample: The share of all households to simulate, with equal weights, in place of `residents_per_zone`.
        people: A table or file of your own people, to simulate in place of either.
        **kwargs: The arguments of `CityModel`. Its `observed` takes trajectories to score the run against.

    Attributes:
        fitted: The constants that the model fitted, as plain numbers.
        diagnostics: How the model was made, as plain numbers.
        work_rows: Each resident's row of `city.pois` or -1, in a model that picks its own workplaces.
    """

    label = "Day model"
    movement: Diary
    work_rows: Rows | None = None

    def __init__(
        self,
        city: City | StrPath,
        *,
        n_days: int | None = defaults.N_DAYS,
        start_date: Any = defaults.START_DATE,
        sample: float | None = None,
        people: Source | None = None,
        **kwargs: Any,
    ) -> None:
        self.n_days, self.sample, self.people = checked_count(n_days, "days"), sample, people
        self.start = _first_midnight(start_date)
        self.start_date = self.start.date().isoformat()
        # A subclass may have begun either.
        self.diagnostics: dict[str, Any] = getattr(self, "diagnostics", {})
        self.fitted: dict[str, Any] = getattr(self, "fitted", {})
        self.n_steps = None if self.n_days is None else self.n_days * DAY_SLOTS
        self._finished_minute = 0
        super().__init__(city, **kwargs)
        self._has_stepped = np.zeros(len(self.population), bool)
        self.begin()
        if self.work_rows is not None:
            self.population["workplace"] = self.city.pois["poi_id"].array.take(
                self.work_rows, allow_fill=True
            )

    @property
    def honours(self) -> Collection[str]:
        """The keys of `scenarios.EFFECTS` that it can follow."""
        return {"share", "work_from_home", "closure", "capacity", "new_place"}

    def _calendar(self) -> tuple[datetime.date, int | None]:
        return self.start.date(), self.n_days

    def _read_observed(self, observed: Any) -> Any:
        return as_trajectories(observed, self.city)

    def _start_movement(self) -> Diary:
        n_days = self.n_days or 1
        if self.people is None:
            expected = expected_residents(self.city, self.residents_per_zone, self.sample, self.homes)
            check_memory(int(expected.sum()), n_days * _MOVES_PER_DAY)
        population = synthesise(
            self.city, self.residents_per_zone, self.sample, self.people, self.seed, self.homes
        )
        check_memory(len(population.residents), n_days * _MOVES_PER_DAY)
        self._last_id = population.last_id
        return self._start_diary(population, _room_for_stays(n_days))

    def _start_diary(self, population: Population, n_stays: int) -> Diary:
        return Diary(self.city, self.settle(population.residents, population.keys), population.keys, n_stays)

    # What a subclass gives, in the order in which it is called

    def settle(self, population: pd.DataFrame, keys: NDArray[np.uint64]) -> pd.DataFrame:
        """Return the residents, with any `home_zone` changed. `keys` are those of their random streams."""
        return population

    def begin(self) -> None:
        """Set everyone's first `diary.leave_minute`."""
        raise NotImplementedError("A day model must say when its residents first leave home.")

    def depart(self, rows: Rows) -> None:
        """Call `diary.go` or not for residents whose `diary.leave_minute` has come, then set their next."""
        raise NotImplementedError("A day model must say where its residents go.")

    # Time

    @property
    def diary(self) -> Diary:
        """The residents' stays so far, and the means to move them."""
        return self.movement

    @property
    def now(self) -> pd.Timestamp:
        """The local time at the end of the latest step."""
        return self.start + pd.Timedelta(minutes=self.diary.minute)

    @property
    def end(self) -> pd.Timestamp:
        """The time up to which the run has been simulated. Within a step, that is the step's start."""
        return self.start + pd.Timedelta(minutes=self._finished_minute)

    def weekday(self, minutes: ArrayLike) -> Any:
        """Return the day of the week, from 0 for Monday, at minutes since the start."""
        return (np.floor_divide(minutes, DAY_MINUTES) + self.start.day_of_week) % 7

    def move(self) -> None:
        """Let ten minutes pass."""
        self.enter_day(self.diary.minute // DAY_MINUTES)
        self.diary.open_slot(self.steps * SLOT_MINUTES)
        if self.resident_class.step is Resident.step:
            self._move_all()
        else:
            self._has_stepped[:] = False
            self.residents.do("step")
            self._keep_in(~self._has_stepped & self.is_present)
        self._finished_minute = self.diary.minute

    def _move_all(self) -> None:
        self._let_go(np.flatnonzero(self.diary.leave_minute < self.diary.minute))

    def _keep_in(self, is_idle: NDArray[np.bool_]) -> None:
        """Make those whose agents skipped this step spend it at home."""
        self.diary.send_home(np.flatnonzero(is_idle))

    def move_one(self, row: int) -> None:
        """Make one resident's moves of these ten minutes, as `Resident.step` does."""
        self._has_stepped[row] = True
        if self.diary.leave_minute[row] < self.diary.minute:
            self._let_go(np.array([row]))

    def _let_go(self, rows: Rows) -> None:
        diary = self.diary
        rows = diary.hold(rows[diary.state.status[rows] == FREE]) if len(rows) else rows
        while len(rows):
            next_minute = diary.leave_minute[rows] + 1
            self.depart(rows)
            rows = diary.hold(rows, next_minute)

    # Results

    @property
    def stays(self) -> pd.DataFrame:
        """One row for each stay so far, by resident and time. A stay that is under way ends now."""
        return self.diary.stays(self.start)

    @cached_property
    def contacts(self) -> Contacts:
        """Who met whom, by day or at the latest step. The residents must have equal weights."""
        return Contacts(self)

    def stay_batches(
        self, day: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the stays, as a saved run does.

        Args:
            day: Only the stays that overlap this day, counted from 0.
            columns: Only these columns.
        """
        if day is None:
            stays = self.stays
        else:
            since, until = (min(each * DAY_MINUTES, self.diary.minute) for each in (day, day + 1))
            stays = self.diary.stays_between(self.start, since, until if since < until else 0)
        yield stays if columns is None else stays[list(columns)]

    def scores(self) -> dict[str, float]:
        """Return the diagnostics and, given `observed`, the metrics, for the DataCollector's last row."""
        if self.observed is None:
            return dict(self.diagnostics)
        return self.diagnostics | dict(evaluate_days(self, self.observed))

    # What a run folder asks of its model

    @classmethod
    def moves_each(cls, arguments: Mapping[str, Any]) -> int | None:
        """Estimate each resident's number of stays, given the constructor's arguments."""
        n_days = checked_count(arguments["n_days"], "days")
        return n_days and n_days * _STAYS_PER_DAY

    def length_so_far(self) -> dict[str, float]:
        """Return the `n_days` that have passed, which is a fraction within a day."""
        n_days, rest = divmod(self.diary.minute, DAY_MINUTES)
        return {"n_days": n_days + rest / DAY_MINUTES if rest else n_days}

    def results(self) -> pd.DataFrame:
        """Return the stays."""
        return self.stays

    def manifest_entries(self) -> dict[str, Any]:
        """Return what a run folder's manifest says of this model, besides its settings."""
        return {"fitted": self.fitted, "diagnostics": self.diagnostics}
