"""Visits summed by person and place: the form in which real and simulated mobility are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.areas import labelled
from mesa_tima.city.points import cartesian_km
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.vocabulary import CATEGORIES

MAX_DISTANCE_KM = 100.0


def kernel_input(array: np.ndarray, dtype: type) -> np.ndarray:
    """Return an array in the one layout that kernels are compiled for: contiguous, writable, of `dtype`."""
    return np.require(array, dtype, ["C", "W"])


@dataclass(frozen=True, eq=False)
class Tally:
    """Visits by person and place, as parallel arrays. A person's rows are adjacent.

    Attributes:
        person: Any number that tells people apart.
        home: A row of the city's zones, or -1 where the home is unknown.
        place: A row of a table of `Places`, or -1 for time at home.
        count: The number of visits.
        weight: The number of inhabitants' visits that they stand for.
    """

    person: Rows
    home: Rows
    place: Rows
    count: Floats
    weight: Floats

    @classmethod
    def joined(cls, parts: Sequence[Tally]) -> Tally:
        """Return the rows of several tallies as one."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: np.ndarray) -> Tally:
        """Return the rows given by position or by a mask."""
        if rows.dtype == bool and rows.all():
            return self
        return Tally(*(column[rows] for column in vars(self).values()))

    def summed(self, n_places: int) -> Tally:
        """Return one row for each person and place, in order of first visit. Time at home is left out."""
        from mesa_tima.observed.kernels import tally  # Numba is slow to import

        first, count, weight = tally(
            kernel_input(self.person, np.int64),
            kernel_input(self.place, np.int32),
            kernel_input(self.count, np.float64),
            kernel_input(self.weight, np.float64),
            n_places,
        )
        return Tally(self.person[first], self.home[first], self.place[first], count, weight)

    def by_home(self, n_places: int) -> Tally:
        """Return the visits summed with each home zone as one person."""
        return replace(self, person=self.home).in_order().summed(n_places)

    def in_order(self) -> Tally:
        """Return the rows sorted by person. Each person's rows keep their order."""
        is_sorted = (self.person[1:] >= self.person[:-1]).all()
        return self if is_sorted else self.take(self.person.argsort(kind="stable"))


class Places:
    """The table of which a tally's places are rows: the city's places, then any others.

    Args:
        table: Each place's `poi_id`, `zone`, `category`, `latitude` and `longitude`.
        city: The city whose zones are the homes.
        n_listed: How many of the first rows are real places, if the rest only stand for zones.
    """

    def __init__(self, table: pd.DataFrame, city: City, n_listed: int | None = None) -> None:
        self.table, self.ids = table, pd.CategoricalDtype(pd.Index(table["poi_id"]))
        self.n_listed = len(table) if n_listed is None else n_listed
        self.xyz_km = cartesian_km(table)
        self.home_xyz_km = np.vstack([cartesian_km(city.zones), np.full(3, np.nan)])

    @classmethod
    def of(cls, city: City) -> Places:
        """Return the city's own places."""
        return city.cached("scored places", lambda: cls(city.pois, city))

    @classmethod
    def with_zones(cls, city: City) -> Places:
        """Return the city's places, then stand-ins at the zones' points for stays at no listed place.

        There is a block of a row a zone for stays without a category, then a block for each category.
        """

        def build() -> Places:
            columns = ["poi_id", "zone", "category", "latitude", "longitude"]
            zones = city.zones[["latitude", "longitude"]].assign(
                zone=labelled(np.arange(len(city.zones)), city.pois["zone"].dtype)
            )
            blocks = [
                zones.assign(
                    poi_id=city.zones["zone"] + f" ({name}, at no listed place)",
                    category=labelled(np.full(len(zones), code), city.pois["category"].dtype),
                )
                for code, name in enumerate(("work, school or a visit", *CATEGORIES), -1)
            ]
            return cls(pd.concat([city.pois[columns], *blocks], ignore_index=True), city, len(city.pois))

        return city.cached("scored places and zones", build)

    def __len__(self) -> int:
        return len(self.table)

    def trips(self, by_home: Tally) -> pd.DataFrame:
        """Turn a tally by home zone into a table of trips, without those of over 100 km.

        Returns:
            `home_zone`, `poi_id`, `zone`, `category`, `distance_km` from the home zone, `count` and `weight`.
        """
        # The arc over a chord is the haversine distance, at a third of the cost.
        chord = self.xyz_km.take(by_home.place, axis=0)
        chord -= self.home_xyz_km.take(by_home.home, axis=0)
        sine = np.sqrt(np.einsum("ij,ij->i", chord, chord)) / (2 * EARTH_RADIUS_KM)
        distance_km = 2 * EARTH_RADIUS_KM * np.arcsin(sine)
        zone, category = self.table["zone"].array, self.table["category"].array
        columns = {
            "home_zone": labelled(by_home.home, zone.dtype),
            "poi_id": labelled(by_home.place, self.ids),
            "zone": labelled(zone.codes.take(by_home.place), zone.dtype),
            "category": labelled(category.codes.take(by_home.place), category.dtype),
            "distance_km": distance_km,
            "count": by_home.count,
            "weight": by_home.weight,
        }
        return keep_rows(pd.DataFrame(columns, copy=False), ~(distance_km > MAX_DISTANCE_KM))


def keep_rows(table: pd.DataFrame, keep: np.ndarray) -> pd.DataFrame:
    """Return the rows marked in `keep`, renumbered. If that is all of them, nothing is copied."""
    return table if keep.all() else table[keep].reset_index(drop=True)
