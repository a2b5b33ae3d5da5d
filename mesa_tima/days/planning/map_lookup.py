"""The map lookup that turns an intent into a place: by popularity × d^-α, both fitted to the templates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.days.planning.plans import StayLengths
from mesa_tima.engine.forest import MIN_DISTANCE_KM, to_xyz_km
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY

# What a place counts as when no template was seen there. One template's single visit counts 1.
_UNSEEN_MASS = 0.5
_ALPHAS = np.linspace(0.1, 4, 40)
_MAX_STEPS, _MAX_STEPS_A_PERSON = 1000, 30
_BINS_PER_LOG = 8


class MapLookup(NamedTuple):
    """Holds the fitted `mass`, `alpha` and `habit_share` of a `Planning`."""

    mass: NDArray[np.float64]  # [place]
    alpha: float
    habit_share: float  # of trips from one place to one category, those that end where the last one did

    @property
    def constants(self) -> dict[str, float]:
        """The fitted numbers by name, for a model's diagnostics."""
        return {"alpha": self.alpha, "habit_share": self.habit_share}


def fit_lookup(city: City, trajectories: Trajectories) -> MapLookup:
    """Fit the lookup of a city's places to the templates, once for each pair."""
    return city.cached(("map lookup", trajectories.fingerprint), lambda: _fit(city, trajectories))


def _fit(city: City, trajectories: Trajectories) -> MapLookup:
    venues, visits = trajectories.venue_city.pois, trajectories.visits
    both = pd.concat([city.pois, venues])
    place_km, venue_km = np.split(
        to_xyz_km(both["latitude"].to_numpy(), both["longitude"].to_numpy()), [len(city.pois)]
    )
    pools: list[Rows] = [np.flatnonzero(city.pois["category"] == category) for category in CATEGORIES]

    before = visits.shift()
    trips = visits.assign(
        category=visits["intent"].cat.codes - FIRST_CATEGORY,
        origin=before["place"].where(
            (before["person"] == visits["person"]) & (before["date"] == visits["date"]), -1
        ),
    )
    gap_minutes = (visits["minute"] - before["minute"]).to_numpy()
    trips.loc[StayLengths(trajectories).goes_home(before["intent"].array.codes, gap_minutes), "origin"] = -1
    trips = trips[trips["category"] >= 0].astype({"origin": int})

    # The root keeps one person's daily haunt from outweighing a place that many go to.
    popularity = np.sqrt(trips.groupby(["place", "person"]).size()).groupby("place").sum()
    mass = np.full(len(city.pois), _UNSEEN_MASS)
    for category, pool in zip(CATEGORIES, pools, strict=True):
        seen = popularity[(venues["category"] == category).to_numpy()[popularity.index]]
        if len(pool) and len(seen):  # a venue stands for the nearest place like it, which may be itself
            np.add.at(mass, pool[KDTree(place_km[pool]).query(venue_km[seen.index])[1]], seen.to_numpy())

    last_time = trips.groupby(["person", "origin", "category"])["place"].shift()
    habit_share = float((last_time == trips["place"]).sum() / max(last_time.count(), 1))

    steps = (
        trips[trips["origin"] >= 0].sample(frac=1, random_state=0).groupby("person").head(_MAX_STEPS_A_PERSON)
    )
    steps = steps[[len(pools[category]) > 1 for category in steps["category"]]].head(_MAX_STEPS)
    return MapLookup(mass, _likeliest_alpha(steps, venue_km, place_km, pools, mass), habit_share)


def _likeliest_alpha(
    steps: pd.DataFrame,
    venue_km: NDArray[np.float64],
    place_km: NDArray[np.float64],
    pools: list[Rows],
    mass: NDArray[np.float64],
) -> float:
    """Find the α at which the model's steps have the real ones' mean log length: the likelihood's peak."""
    if steps.empty:
        return 2.0  # TIMA's, for data in which nobody goes straight from one place to another
    origins_km = venue_km[steps["origin"]]
    real = np.log(
        np.linalg.norm(origins_km - venue_km[steps["place"]], axis=1).clip(MIN_DISTANCE_KM) / MIN_DISTANCE_KM
    )
    log_length = np.arange(15 * _BINS_PER_LOG) / _BINS_PER_LOG
    axes_km = [np.ascontiguousarray(place_km[pool, :2].T, np.float32) for pool in pools]
    mass_by_length = np.zeros((len(steps), len(log_length)))
    for row, origin_km, category in zip(
        mass_by_length, origins_km.astype(np.float32), steps["category"], strict=True
    ):
        squares = ((axes_km[category] - origin_km[:2, None]) ** 2).sum(0) / MIN_DISTANCE_KM**2
        bins = (np.log(squares.clip(1)) * (_BINS_PER_LOG / 2) + 0.5).astype(int)
        # Nobody steps to where they are.
        row += np.bincount(bins, mass[pools[category]] * (squares > 1e-4), len(row))
    decay = np.exp(-np.outer(log_length, _ALPHAS))
    expected = ((mass_by_length * log_length) @ decay / (mass_by_length @ decay).clip(1e-300)).mean(0)
    return float(np.interp(-real.mean(), -expected, _ALPHAS))
