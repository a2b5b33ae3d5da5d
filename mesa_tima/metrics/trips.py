"""Trips: visits summed by home zone and place, the form in which both sides are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.metrics.areas import labelled
from mesa_tima.metrics.measures import kl_divergence

if TYPE_CHECKING:
    from mesa_tima.city import City

MAX_DISTANCE_KM = 100.0
N_DISTANCE_BINS = 50
CAP_SHARE = 0.995


def plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """The one layout that a kernel is compiled for: Numba would compile again for a read-only array."""
    return np.require(array, dtype, ["C", "W"])


@dataclass(frozen=True, eq=False)
class Tally:
    """Visits summed by person and place, as rows of the zone and place tables. A person's are adjacent."""

    person: Rows
    home: Rows  # -1 where unknown
    place: Rows
    count: Floats
    weight: Floats

    def take(self, rows: np.ndarray) -> "Tally":
        return (
            self
            if rows.dtype == bool and rows.all()
            else Tally(*(column[rows] for column in vars(self).values()))
        )

    def summed(self, n_places: int) -> "Tally":
        """One row for each person and place, in order of first visit. Rows without a place go."""
        from mesa_tima.metrics.kernels import tally

        first, count, weight = tally(
            plain(self.person, np.int64),
            plain(self.place, np.int32),
            plain(self.count, np.float64),
            plain(self.weight, np.float64),
            n_places,
        )
        return Tally(self.person[first], self.home[first], self.place[first], count, weight)

    def by_home(self, n_places: int) -> "Tally":
        """Each home zone as one person."""
        return replace(self, person=self.home).in_order().summed(n_places)

    def in_order(self) -> "Tally":
        is_sorted = (self.person[1:] >= self.person[:-1]).all()
        return self if is_sorted else self.take(self.person.argsort(kind="stable"))


def cartesian_km(points: pd.DataFrame) -> Floats:
    phi, lam = np.radians(points[["latitude", "longitude"]].to_numpy(np.float64).T)
    return EARTH_RADIUS_KM * np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], 1)


class Places:
    """What a tally's places are rows of: the city's, then any that only the data has."""

    def __init__(self, table: pd.DataFrame, city: "City") -> None:
        self.table, self.ids = table, pd.CategoricalDtype(pd.Index(table["poi_id"]))
        self.xyz_km = cartesian_km(table)
        self.home_xyz_km = np.vstack([cartesian_km(city.zones), np.full(3, np.nan)])

    @classmethod
    def of(cls, city: "City") -> "Places":
        return city.cached("scored places", lambda: cls(city.pois, city))

    def __len__(self) -> int:
        return len(self.table)

    def trips(self, by_home: Tally) -> pd.DataFrame:
        """The trips table of a tally by home. Trips beyond 100 km are left out."""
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
    return table if keep.all() else table[keep].reset_index(drop=True)


def distance_edges(observed: Iterable[pd.DataFrame] | pd.DataFrame) -> Floats:
    """Edges of 50 equal bins, up to the distance by which 99.5% of the weight is reached.

    `observed` has `distance_km` and `weight`; it may come in pieces, which are read twice.
    """

    def pieces() -> Iterable[tuple[Floats, Floats, Rows]]:
        for piece in [observed] if isinstance(observed, pd.DataFrame) else observed:
            km, weight = piece[["distance_km", "weight"]].dropna().to_numpy(np.float64).T
            yield km, weight, np.minimum(km * 10, 10 * MAX_DISTANCE_KM).astype(np.int64)

    # Only the trips of one 100 m ring need sorting.
    rings = np.zeros(int(10 * MAX_DISTANCE_KM) + 1)
    for _, weight, ring in pieces():
        rings += np.bincount(ring, weight, len(rings))
    if not rings.any():
        return np.linspace(0, MAX_DISTANCE_KM, N_DISTANCE_BINS + 1)
    target = CAP_SHARE * rings.sum()
    last = rings.cumsum().searchsorted(target)
    km, weight = np.hstack([(km[ring == last], weight[ring == last]) for km, weight, ring in pieces()])
    order = km.argsort()
    reached = (rings[:last].sum() + weight[order].cumsum()).searchsorted(target)
    return np.linspace(0, max(km[order[min(reached, len(km) - 1)]], 1e-6), N_DISTANCE_BINS + 1)


def distance_histogram(trips: pd.DataFrame, edges_km: Floats) -> pd.Series:
    """Weight by distance from home, indexed by each bin's lower edge. The last bin is the overflow."""
    km, weight = trips["distance_km"].to_numpy(), trips["weight"].to_numpy()
    within, _ = np.histogram(km, len(edges_km) - 1, (edges_km[0], edges_km[-1]), weights=weight)
    totals = np.append(within, weight[km > edges_km[-1]].sum())
    return pd.Series(totals, pd.Index(edges_km, name="distance_km"), name="weight")


def trip_distance_kl(simulated: pd.DataFrame, observed: pd.DataFrame) -> float:
    """KL between two tables' distance histograms, on the bins of the observed one."""
    edges_km = distance_edges(observed)
    return kl_divergence(distance_histogram(simulated, edges_km), distance_histogram(observed, edges_km))
