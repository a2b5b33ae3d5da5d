"""What a run is, to everything that scores, exports or draws one. Models and saved runs both fit."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeIs

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates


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


def row_coordinates(city: City, table: pd.DataFrame) -> tuple[Floats, Floats]:
    """Return the latitude and longitude of each visit or stay: its own, its place's, or its zone's centre."""
    if "latitude" in table:
        return table["latitude"].to_numpy(float), table["longitude"].to_numpy(float)
    place, zone = (table[name].array.codes.astype(np.intp) for name in ("poi_id", "zone"))
    points = np.where(place >= 0, place, len(city.pois) + zone)
    latitude, longitude = point_coordinates(city)
    return latitude[points], longitude[points]
