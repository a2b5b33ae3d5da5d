"""Homes and workplaces, drawn by borough, then neighbourhood, then street."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.addresses import Addresses, addresses
from mesa_tima.city.places import zone_rows
from mesa_tima.city.points import point_coordinates
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.timed.trajectories import Trajectories

LEVELS = ("borough", "neighbourhood", "street")
# A few dozen templates miss most neighbourhoods, so the city's own distribution counts as this many more.
_PRIOR_TEMPLATES = 30
_WORKPLACES_CONSIDERED = 4
_NEGLIGIBLE_COMMUTE_KM = 1.0
# Branches of a resident's key that no move uses.
_HOME_BRANCH, _WORK_BRANCH = 2**40, 2**41

Keys = NDArray[np.uint64]


class Regions:
    """Groups weighted points into boroughs, neighbourhoods and streets.

    Args:
        book: The city's addresses.
        points: Rows of `book.table`.
        weight: Each point's number of homes or jobs, in any unit.

    Attributes:
        points: Those with a weight, region by region.
        weight: Their shares, which sum to 1.
        region: For each level, each point's region.
        first: For each level, where each region's points begin.
        name: For each level, each region's name.
        share: For each level, each region's share of the weight.
        parent: For each level, the region that holds each.
    """

    def __init__(self, book: Addresses, points: Rows, weight: Floats) -> None:
        table = book.table.iloc[points][list(LEVELS)].assign(point=points, weight=weight)
        table = table[weight > 0].sort_values([*LEVELS, "point"])
        self.points = table["point"].to_numpy()
        self.weight = table["weight"].to_numpy() / table["weight"].sum()
        names = table[list(LEVELS)]
        starts = np.logical_or.accumulate((names != names.shift()).to_numpy(bool), 1).T
        self.region = [is_start.cumsum() - 1 for is_start in starts]  # [point]
        self.first = [np.flatnonzero(is_start) for is_start in starts]  # [region]: where its points begin
        self.name = [
            names[level].iloc[first].tolist() for level, first in zip(LEVELS, self.first, strict=True)
        ]
        self.share = [np.bincount(region, self.weight) for region in self.region]
        above = [np.zeros(len(table), np.intp), *self.region[:-1]]
        self.parent = [region[first] for region, first in zip(above, self.first, strict=True)]

    def crowding(self, level: int, demand: Floats) -> Floats:
        """Divide each region's share of its parent's `demand` by its share of its parent's weight."""
        parent, share = self.parent[level], self.share[level]
        asked = demand / np.bincount(parent, demand)[parent].clip(1e-300)
        return asked / (share / np.bincount(parent, share)[parent])


class Placement:
    """Draws homes or workplaces for people whose profiles have each picked a region at every level.

    Args:
        regions: The points to draw from.
        picks: The region of each profile (rows) at each level. Without them, points are drawn by weight.
        people: How many have each profile. With it, a pick is honoured only as far as its region has room,
            and the overflow fills the regions that are short, so that all draws together follow `regions`.
    """

    def __init__(self, regions: Regions, picks: Rows | None = None, people: Floats | None = None) -> None:
        self.regions = regions
        self.picks = np.zeros((1, len(LEVELS)), np.intp) if picks is None else picks
        self._weights = [regions.weight] * (len(LEVELS) + 1)  # for those who leave their picks at each level
        self._reach = np.full(self.picks.shape, float(picks is not None))
        if picks is None or people is None:
            return
        reach = np.ones(len(picks))
        for level, pick in enumerate(picks.T):
            demand = np.bincount(pick, people * reach, len(regions.share[level])).astype(float)
            crowding = regions.crowding(level, demand)
            self._reach[:, level] = reach = reach / crowding[pick].clip(1)
            self._weights[level] = regions.weight * (1 - crowding).clip(1e-9)[regions.region[level]]

    def draw(self, profile: Rows, keys: Keys) -> Rows:
        """Draw a point for each person, given their profile's row and the key of their random stream."""
        regions = self.regions
        for_level, for_point = as_uniform(_branches(keys, 0, 2))
        depth = (for_level[:, None] < self._reach[profile]).sum(1)
        chosen = np.empty(len(keys), np.intp)
        for level, weight in enumerate(self._weights):
            rows = np.flatnonzero(depth == level)
            start, end = np.zeros(1, np.intp), np.array([len(weight)])
            if level:
                edges, region = np.append(regions.first[level - 1], end), self.picks[profile[rows], level - 1]
                start, end = edges[region], edges[region + 1]
            before = np.append(0, weight.cumsum())
            target = before[start] + for_point[rows] * (before[end] - before[start])
            chosen[rows] = (before.searchsorted(target, "right") - 1).clip(start, end - 1)
        return regions.points[chosen]


def _branches(keys: Keys, first: int, n: int) -> Keys:
    return branch(keys, np.arange(first, first + n, dtype=np.uint64)[:, None])


def draw_homes(placement: Placement, profile: Rows, keys: Keys) -> Rows:
    """Draw a home's point for each person, given their profile's row and their random key."""
    return placement.draw(profile, _branches(keys, _HOME_BRANCH, 1)[0])


def draw_workplaces(
    city: City,
    trajectories: Trajectories | None,
    homes: Rows,
    keys: Keys,
    picked: tuple[Placement, Rows] | None = None,
) -> Rows:
    """Draw four workplaces for each person, and keep one, the nearer to home the likelier.

    Args:
        city: The city.
        trajectories: The templates, like whose workplaces the draws are spread.
        homes: Each person's home, as a point.
        keys: The keys of their random streams.
        picked: A placement, and each person's profile in it, to draw from instead.

    Returns:
        Rows of `city.pois`.
    """
    placement, profile = picked or (
        Placement(anchor_regions(city, addresses(city), "work", trajectories)),
        np.zeros(len(keys), np.intp),
    )
    *offer_keys, last_key = _branches(keys, _WORK_BRANCH, _WORKPLACES_CONSIDERED + 1)
    offers = np.array([placement.draw(profile, key) for key in offer_keys])
    latitude, longitude = point_coordinates(city)
    commute_km = haversine_km(latitude[homes], longitude[homes], latitude[offers], longitude[offers])
    appeal = (1 / (commute_km + _NEGLIGIBLE_COMMUTE_KM)).cumsum(0)
    return offers[(appeal[:-1] <= as_uniform(last_key) * appeal[-1]).sum(0), np.arange(len(keys))]


def template_zones(city: City, trajectories: Trajectories, anchor: str) -> Rows:
    """Find the row in `city.zones` of each template's "home" or "work", or -1."""
    people = trajectories.people
    if anchor == "home":
        return pd.Index(city.zones["zone"]).get_indexer(people["home_zone"].astype(str))
    venues = trajectories.venue_city.pois.iloc[people["work"]]
    return np.where(people["work"] >= 0, zone_rows(city.zones, venues["longitude"], venues["latitude"]), -1)


def anchor_regions(city: City, book: Addresses, anchor: str, trajectories: Trajectories | None) -> Regions:
    """Weigh the possible homes by population, or the possible workplaces equally, and group them.

    Args:
        city: The city.
        book: Its addresses.
        anchor: "home" or "work".
        trajectories: If given, each neighbourhood's weight follows its number of these people.
    """

    def build() -> Regions:
        n_places = len(city.pois)
        if anchor == "home":
            points, weight = n_places + np.arange(len(city.zones)), city.zones["population"].to_numpy(float)
        else:
            points, weight = np.arange(n_places), np.ones(n_places)
        if trajectories is not None:
            area = book.table.groupby(list(LEVELS[:2])).ngroup().to_numpy()
            zones = template_zones(city, trajectories, anchor)
            seen = np.bincount(area[n_places + zones[zones >= 0]], minlength=area.max() + 1)[area[points]]
            in_area = np.bincount(area[points], weight)[area[points]]
            weight = weight * (seen / in_area.clip(1) + _PRIOR_TEMPLATES / weight.sum())
        return Regions(book, points, weight)

    return city.cached((book, anchor, trajectories and trajectories.fingerprint), build)
