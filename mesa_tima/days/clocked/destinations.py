"""Where outings can go: listed places by purpose, other homes, and work sites for what the places lack."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.kinds import GENERIC_KINDS, KINDS, place_purposes
from mesa_tima.engine.days.plans import TO_VISIT, Destinations
from mesa_tima.engine.forest import NO_NODE, Forest, build_forest, to_xyz_km
from mesa_tima.observed.surveys import PURPOSES
from mesa_tima.population import day_points

# The forest has a pool for each purpose from TO_VISIT on, and then one of work sites.
_SITES_POOL = len(PURPOSES) - TO_VISIT


@dataclass(frozen=True, eq=False)
class Supply:
    """Holds the points that a city offers for each purpose of an outing.

    Attributes:
        forest: An index of the points, for drawing them. It lacks a scenario's new places.
        mass: Each point's pull, which is about 1 on average among those that compete.
        serves: A bit for each purpose that each point serves.
        pool: The forest's pool for each purpose.
        new_places: A scenario's new places, as rows of `city.pois`.
        unlisted: The purposes that no listed place serves.
    """

    forest: Forest
    mass: Floats
    serves: NDArray[np.uint16]
    pool: Rows
    new_places: Rows
    unlisted: tuple[str, ...]

    def is_served(self, points: Rows) -> NDArray[np.bool_]:
        """Tell by [point, purpose] which purposes some points serve."""
        return (self.serves[points, None] >> np.arange(len(PURPOSES), dtype=np.uint16) & 1).astype(bool)

    def pools_of(self, points: Rows) -> NDArray[np.bool_]:
        """Tell by [point, pool] with which pools' members some points compete."""
        return self.is_served(points) @ (self.pool[:, None] == np.arange(len(self.forest.root)))


def supply(city: City) -> Supply:
    """Return a city's destinations. A scenario's new places leave the draws of the others as they were."""
    return city.cached("destinations", lambda: _find(city) if city.base is city else _add_new_places(city))


def _served_by_places(pois: pd.DataFrame) -> NDArray[np.uint16]:
    purposes, serves = place_purposes(pois), np.zeros(len(pois), np.uint16)
    # A place of no clear purpose serves its whole category, but patients go to no food bank.
    may_treat = pois["kind"].isin([GENERIC_KINDS["health"], *KINDS.index[KINDS["purpose"] == "medical"]])
    purposes = purposes.mask(purposes.isna() & (pois["category"] == "health") & ~may_treat, "care")
    for bit, (purpose, intent) in enumerate(PURPOSES.items()):
        serves[(pois["category"] == intent) & (purposes.isna() | (purposes == purpose))] |= 1 << bit
    return serves


def _place_mass(pois: pd.DataFrame, among: pd.DataFrame) -> Floats:
    """Scale sizes by their category's mean, which suits the sampler and changes no probability."""
    usual = among["size"].where(among["size"] > 0).groupby(among["category"], observed=False).mean().fillna(1)
    return pois["size"].to_numpy() / usual.to_numpy()[pois["category"].cat.codes]


def _find(city: City) -> Supply:
    points, n_places = day_points(city), len(city.pois)
    serves, mass = np.zeros(len(points), np.uint16), np.zeros(len(points))
    serves[:n_places], mass[:n_places] = _served_by_places(city.pois), _place_mass(city.pois, city.pois)
    people = city.zones["population"].to_numpy(float)
    centres = n_places + np.flatnonzero(people)
    serves[centres], mass[centres] = 1 << TO_VISIT, people[people > 0] / people[people > 0].mean()
    pools = [np.flatnonzero(serves >> purpose & 1) for purpose in range(TO_VISIT, len(PURPOSES))]

    unlisted = TO_VISIT + np.flatnonzero([not len(members) for members in pools])
    jobs = points["jobs"].where(points["role"] == "work", 0).to_numpy()
    sites = np.flatnonzero(jobs) if jobs.any() else centres
    if jobs.any():
        mass[sites] = jobs[sites] / jobs[sites].mean()
    serves[sites] |= np.uint16((1 << unlisted).sum())
    pool = np.maximum(np.arange(len(PURPOSES)) - TO_VISIT, 0)
    pool[unlisted] = _SITES_POOL
    xyz_km = to_xyz_km(points["latitude"].to_numpy(), points["longitude"].to_numpy())
    forest = build_forest(xyz_km, [*pools, sites if len(unlisted) else sites[:0]])
    names = tuple(list(PURPOSES)[purpose] for purpose in unlisted)
    return Supply(forest, mass * (serves > 0), serves, pool, np.arange(0), names)


def _add_new_places(city: City) -> Supply:
    """Renumber the base city's destinations to make room for the new places, which follow its own."""
    base, first = supply(city.base), len(city.base.pois)
    new, forest = city.pois.iloc[first:], base.forest

    def renumbered(nodes: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.where((nodes != NO_NODE) & (~nodes >= first), nodes - len(new), nodes)

    # The flat map is centred on the middle latitude, which a mirror image of each new place keeps still.
    latitude, longitude = (day_points(city.base)[axis].to_numpy() for axis in ("latitude", "longitude"))
    mirrored = 2 * np.sort(latitude)[len(latitude) // 2] - new["latitude"]
    xyz_km = to_xyz_km(
        np.r_[latitude, mirrored, new["latitude"]], np.r_[longitude, new["longitude"], new["longitude"]]
    )
    xyz_km = xyz_km[-len(new) :]
    nearest = [np.square(forest.xyz_km - spot).sum(axis=1).argmin() for spot in xyz_km]
    forest = forest._replace(
        xyz_km=np.insert(forest.xyz_km, first, xyz_km, axis=0),
        cell=np.insert(forest.cell, first, forest.cell[nearest], axis=0),
        members=np.where(forest.members >= first, forest.members + len(new), forest.members),
        root=renumbered(forest.root),
        children=renumbered(forest.children),
        cover_node=renumbered(forest.cover_node),
    )
    mass = np.insert(base.mass, first, _place_mass(new, city.base.pois))
    serves = np.insert(base.serves, first, _served_by_places(new))
    return Supply(forest, mass, serves, base.pool, first + np.arange(len(new)), base.unlisted)


def destinations(city: City, households: pd.DataFrame) -> Destinations:
    """Return the day loop's table of destinations, given the whole city's `household`, `zone` and `home`."""
    offered = supply(city)
    return Destinations(
        xyz_km=offered.forest.xyz_km,
        zone=day_points(city)["zone"].cat.codes.to_numpy(np.int32, copy=True),
        n_places=len(city.pois),
        serves=offered.serves,
        pool=np.asarray(offered.pool, np.int64),
        first_host=np.searchsorted(households["zone"].to_numpy(), np.arange(len(city.zones) + 1)),
        host_household=households["household"].to_numpy(np.int32, copy=True),
        host_home=households["home"].to_numpy(np.int32, copy=True),
    )
