"""The map lookup that turns an intent into a place: by mass × d^-α, both fitted to the templates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.days.planning.plans import StayLengths
from mesa_tima.engine.forest import MIN_DISTANCE_KM, to_xyz_km
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.simulation.behaviour import category_pools
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY

_N_FITTING_ROUNDS = 100
_ALPHAS = np.linspace(0.1, 4, 40)
_MAX_STEPS, _MAX_STEPS_A_PERSON = 1000, 30
_BINS_PER_LOG = 8


class MapLookup(NamedTuple):
    """Holds how people choose places, as fitted to the templates.

    Attributes:
        mass: Each place's pull, with a mean of 1 in each category.
        alpha: The exponent of distance.
        habit_share: The share of trips from one place to one category that end where the last such trip did.
        haunt_share: By category, the share of choices that ignore where other people go.
    """

    mass: Floats
    alpha: float
    habit_share: float
    haunt_share: Floats

    @property
    def constants(self) -> dict[str, float]:
        """The fitted numbers by name, for a model's diagnostics."""
        shares = zip(CATEGORIES, self.haunt_share.tolist(), strict=True)
        haunts = {f"{category}_haunt_share": share for category, share in shares}
        return {"alpha": self.alpha, "habit_share": self.habit_share, **haunts}


def fit_lookup(city: City, trajectories: Trajectories) -> MapLookup:
    """Fit the lookup of a city's places to the templates, once for each pair."""
    return city.cached(("map lookup", trajectories.fingerprint), lambda: _fit(city, trajectories))


def _fit(city: City, trajectories: Trajectories) -> MapLookup:
    venues, visits = trajectories.venue_city.pois, trajectories.visits
    both = pd.concat([city.pois, venues])
    place_km, venue_km = np.split(
        to_xyz_km(both["latitude"].to_numpy(), both["longitude"].to_numpy()), [len(city.pois)]
    )
    pools = category_pools(city)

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

    mass, haunt_share = np.ones(len(city.pois)), np.ones(len(CATEGORIES))
    for code, (category, pool) in enumerate(zip(CATEGORIES, pools, strict=True)):
        seen = trips[(venues["category"] == category).to_numpy()[trips["place"]]]
        if len(pool) and len(seen):  # a venue stands for the nearest place like it, which may be itself
            nearest = KDTree(place_km[pool]).query(venue_km[seen["place"]])[1]
            mass[pool], haunt_share[code] = fit_masses(seen["person"].to_numpy(), nearest, len(pool))

    last_time = trips.groupby(["person", "origin", "category"])["place"].shift()
    habit_share = float((last_time == trips["place"]).sum() / max(last_time.count(), 1))

    steps = (
        trips[trips["origin"] >= 0].sample(frac=1, random_state=0).groupby("person").head(_MAX_STEPS_A_PERSON)
    )
    steps = steps[[len(pools[category]) > 1 for category in steps["category"]]].head(_MAX_STEPS)
    return MapLookup(mass, _likeliest_alpha(steps, venue_km, place_km, pools, mass), habit_share, haunt_share)


def fit_masses(person: Rows, place: Rows, n_places: int) -> tuple[Floats, float]:
    """Estimate how strongly each place of one category draws a person who is not among the templates.

    A choice either follows other people, or is of a haunt of one's own, which any place may be. The share of
    haunts is the likeliest for each template's places, given where all the other templates go.

    Args:
        person: The template who made each visit.
        place: The visit's place, from 0.
        n_places: The number of places.

    Returns:
        The places' masses, with a mean of 1, and the share of haunts.
    """
    (person, place), n_visits = np.unique([person, place], axis=1, return_counts=True)
    weight = np.sqrt(n_visits)  # so that one person's daily stop does not outweigh a place that many go to
    popularity, others_total = (
        np.bincount(place, weight, n_places),
        weight.sum() - np.bincount(person, weight),
    )
    others_share = (popularity[place] - weight) / others_total[person].clip(1)
    share = 0.5
    for _ in range(_N_FITTING_ROUNDS):  # expectation-maximisation, with one imagined choice of each kind
        is_haunt = share / (share + (1 - share) * n_places * others_share)
        share = (weight @ is_haunt + 1) / (weight.sum() + 2)
    # One of a place's visitors may have it as their haunt, so one visitor's weight is spread over all places.
    of_one_visitor = popularity / np.bincount(place, minlength=n_places).clip(1)
    followed = popularity - of_one_visitor + of_one_visitor.mean()
    return share + (1 - share) * followed / followed.mean(), float(share)


def _likeliest_alpha(
    steps: pd.DataFrame,
    venue_km: Floats,
    place_km: Floats,
    pools: Sequence[Rows],
    mass: Floats,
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
