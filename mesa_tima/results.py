"""What a run is, to everything that scores, exports or draws one. Models and saved runs both fit."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeIs

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.errors import TimaError

# A day or several, counted from 0. None is all of them.
Days = int | Iterable[int] | None


class _Results(Protocol):
    label: str
    seed: int

    @property
    def city(self) -> City:
        """The city that was simulated."""

    @property
    def population(self) -> pd.DataFrame:
        """One row for each resident."""

    def settings(self) -> dict[str, Any]:
        """Return the model's arguments, besides the city. An input, such as `scenario`, may be a path."""


class StepResults(_Results, Protocol):
    """A step model, or its saved run."""

    @property
    def visits(self) -> pd.DataFrame:
        """One row for each resident and step."""

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        """Yield the visits in pieces of whole residents, each small enough to hold in memory."""


class DayResults(_Results, Protocol):
    """A day model, or its saved run."""

    @property
    def start(self) -> pd.Timestamp:
        """The first midnight."""

    @property
    def end(self) -> pd.Timestamp:
        """The time up to which the run has been simulated."""

    @property
    def stays(self) -> pd.DataFrame:
        """One row for each stay, ordered by resident and time."""

    def stay_batches(
        self, day: int | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the stays in pieces of whole residents, each small enough to hold in memory.

        Args:
            day: Only the stays that overlap this day, counted from 0.
            columns: Only these columns.
        """


Results = StepResults | DayResults


def has_clock(run: Results) -> TypeIs[DayResults]:
    """Tell whether a run has timed stays, as opposed to visits by step."""
    return hasattr(run, "stay_batches")


def checked_days(run: DayResults, days: Days = None) -> list[int]:
    """List the given days, each once, or all that have begun. Raise `TimaError` for any outside the run."""
    n_days = -((run.start - run.end) // pd.Timedelta(days=1))
    if not n_days:
        raise TimaError("The model has taken no step. Run it first.")
    if days is None:
        return list(range(n_days))
    listed = list(days) if isinstance(days, Iterable) and not isinstance(days, str) else [days]
    for day in listed:
        if not isinstance(day, Integral) or isinstance(day, bool) or not 0 <= day < n_days:
            raise TimaError(
                f"The run has no day {day!r}: days count from 0, and its last is {n_days - 1}. "
                "Choose one of those, or run the model for longer."
            )
    return list(dict.fromkeys(map(int, listed)))


def row_coordinates(city: City, table: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return the latitude and longitude of each visit or stay: its own, its place's, or its zone's centre."""
    if "latitude" in table:
        return table["latitude"].to_numpy(float), table["longitude"].to_numpy(float)
    place, zone = (table[name].array.codes.astype(np.intp) for name in ("poi_id", "zone"))
    points = np.where(place >= 0, place, len(city.pois) + zone)
    latitude, longitude = point_coordinates(city)
    return latitude[points], longitude[points]
