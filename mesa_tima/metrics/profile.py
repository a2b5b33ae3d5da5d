"""One side of a comparison, reduced in a single pass to the tables behind every score and figure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.metrics.areas import area_of_zone, area_table
from mesa_tima.metrics.categories import category_mix, category_share_density, category_visits
from mesa_tima.metrics.flows import arrivals, between_tracts, ends, flow_table, home_stay_rate, hotspots
from mesa_tima.metrics.laws import Laws, laws_of
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.segregation import Encounters, segregation_by_group
from mesa_tima.metrics.trips import Places, Tally, distance_edges, distance_histogram, keep_rows
from mesa_tima.observed.records import Mask, Records


@dataclass(eq=False, repr=False)
class Profile:
    """What the data cannot tell is None: flows know no places, and weekly patterns no persons."""

    city: City
    flows: pd.DataFrame  # between zones, or between tracts against a table of tracts
    distances: pd.Series
    arrivals: pd.DataFrame  # by the flows' kind of area
    home_stay_rate: float
    category_mix: pd.Series | None = None
    category_visits: pd.DataFrame | None = None
    zone_laws: Laws | None = None
    resident_laws: Laws | None = None
    segregation: pd.DataFrame | None = None  # by home zone

    @cached_property
    def tract_arrivals(self) -> pd.DataFrame:
        if self.arrivals.index.name == "tract":
            return self.arrivals
        totals = self.arrivals.groupby(area_of_zone(self.city, "tract")).sum()
        return totals.set_axis(area_table(self.city, "tract").index)

    @cached_property
    def category_share_density(self) -> pd.DataFrame | None:
        return None if self.category_visits is None else category_share_density(self.category_visits)

    @cached_property
    def segregation_by_income(self) -> pd.Series | None:
        levels = area_table(self.city)["income"]
        return None if self.segregation is None else segregation_by_group(self.segregation, levels)

    @cached_property
    def hotspots(self) -> dict[str, pd.DataFrame]:
        """For the visits from `high` and from `low` income homes."""
        return {level: hotspots(self.arrivals[level], self.city) for level in ("high", "low")}


@dataclass
class ObservedTrips:
    """The observed trips or flows from some home zones, in pieces that can be read more than once."""

    records: Records
    city: City
    homes: Mask

    def __iter__(self) -> Iterator[pd.DataFrame]:
        records, city = self.records, self.city
        if records.flows is not None:
            origin, _, _ = ends(records.flows, city)
            yield keep_rows(records.flows, np.isin(origin, area_of_zone(city, records.level)[self.homes]))
        for tally in records.tallies:
            homed = tally.take(np.append(self.homes, False)[tally.home])
            yield records.places.trips(homed.by_home(len(records.places)))


def observed_profile(records: Records, city: City, homes: Mask) -> Profile:
    """The observed side for those home zones. Its `distances` set the bins of both sides."""
    if (profile := records.profiles.get(key := homes.tobytes())) is None:
        trips = ObservedTrips(records, city, homes)
        edges_km = distance_edges(trips)
        if records.kind == "flows":
            (flows,) = trips
            stay = home_stay_rate(flows, city) if tells_home_stay(records) else np.nan
            profile = Profile(city, flows, distance_histogram(flows, edges_km), arrivals(flows, city), stay)
        else:
            builder = ProfileBuilder(city, records.places, edges_km, records, homes)
            profile = builder.build(records.tallies, has_persons=records.kind == "check-ins")
            if not records.all_homes_known:
                profile.zone_laws = profile.segregation = None
        records.profiles = {**dict(list(records.profiles.items())[-1:]), key: profile}
    return profile


def tells_home_stay(records: Records) -> bool:
    return records.level == "zone" and records.same_tract


class ProfileBuilder:
    """Reduces visits to what can be set beside the data `against`, for the `homes` that both sides have.

    Whatever that data cannot be compared on is taken from all of the visits.
    """

    def __init__(
        self,
        city: City,
        places: Places,
        edges_km: Floats,
        against: Records | None = None,
        homes: Mask | None = None,
    ) -> None:
        self.city, self.places, self.edges_km, self.against = city, places, edges_km, against
        self.kind = against.kind if against else None
        self.is_anonymous = against is not None and not against.all_homes_known
        # The last entry serves a home of -1.
        self.is_home = np.append(np.ones(len(city.zones), bool) if homes is None else homes, False)
        self.encounters = Encounters(area_table(city)["median_income"], len(places))
        self.parts = defaultdict[str, list[Any]](list)

    def build(self, tallies: Iterable[Tally], has_persons: bool = True) -> Profile:
        parts = self.parts
        for people in tallies:
            if self.kind in ("patterns", "check-ins") and not self.is_anonymous:
                people = people.take(self.is_home[people.home])
            if has_persons:
                parts["resident laws"].append(laws_of(people, self.places.xyz_km))
            self._add(people.by_home(len(self.places)))
        segregation = self.encounters.by_zone()
        self.encounters.pieces.clear()
        flows = pd.concat(parts.pop("flows"), ignore_index=True)
        return Profile(
            self.city,
            flows,
            sum(parts["distances"]),
            sum(parts["arrivals"]),
            ratio(*np.sum(parts["stay"], axis=0)),
            sum(parts["mix"]),
            pd.concat(parts["categories"]),
            Laws.pooled(parts["zone laws"]),
            Laws.pooled(parts["resident laws"]) if has_persons else None,
            segregation,
        )

    def _add(self, by_home: Tally) -> None:
        city, against, parts = self.city, self.against, self.parts
        if self.kind == "patterns":
            # Weekly counts have no order of first visit, so ties in the laws go by place on both sides.
            by_home = by_home.take((by_home.home * np.int64(len(self.places)) + by_home.place).argsort())
        trips = self.places.trips(by_home)
        homed = keep_rows(trips, self.is_home[trips["home_zone"].array.codes])
        if against and self.kind == "flows":
            flows = between_tracts(flow_table(homed, city, against.level), city, against.same_tract)
            parts["distances"].append(distance_histogram(flows, self.edges_km))
            homed, stays = trips, flows if tells_home_stay(against) else trips
        else:
            flows = stays = flow_table(homed, city, "zone")
            parts["distances"].append(distance_histogram(homed, self.edges_km))
        parts["flows"].append(flows)
        origin, destination, weight = ends(stays, city)
        parts["stay"].append((weight[origin == destination].sum(), weight.sum()))
        parts["categories"].append(category_visits(homed, city))

        arriving, counted = arrivals(flows, city), trips
        if self.is_anonymous:
            # People whose homes are unknown have no weights, so then both sides count plain visits.
            counted = trips.assign(weight=trips["count"])
            arriving["all"] = np.bincount(trips["zone"].array.codes, trips["count"], len(arriving))
        parts["arrivals"].append(arriving)
        parts["mix"].append(category_mix(counted))

        home, place = trips["home_zone"].array.codes, trips["poi_id"].array.codes
        zones_as_people = Tally(home, home, place, trips["count"].to_numpy(), trips["weight"].to_numpy())
        parts["zone laws"].append(laws_of(zones_as_people, self.places.xyz_km))
        self.encounters.add(home, place, zones_as_people.weight)
