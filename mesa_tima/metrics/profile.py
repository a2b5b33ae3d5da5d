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
from mesa_tima.city.areas import area_of_zone, area_table
from mesa_tima.metrics.categories import category_mix, category_share_density, category_visits
from mesa_tima.metrics.flows import arrivals, home_stay_rate, hotspots
from mesa_tima.metrics.laws import Laws, laws_of
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.segregation import Encounters, segregation_by_group
from mesa_tima.metrics.trips import distance_edges, distance_histogram
from mesa_tima.observed.flows import between_tracts, ends, flow_table
from mesa_tima.observed.records import Mask, Records
from mesa_tima.observed.tally import Places, Tally, keep_rows


@dataclass(eq=False, repr=False)
class Profile:
    """The tables behind one side's scores. What its data cannot tell is None.

    Attributes:
        city: The city.
        flows: The weight between zones, or between tracts against a table of tracts. A pair may repeat.
        distances: The weight by distance from home.
        arrivals: The weight that arrives in each of the flows' areas.
        home_stay_rate: The share of visits that are within the home zone.
        category_mix: The weight of the visits to each category.
        category_visits: The same by home zone. This and the rest are of the first week of 10 people a zone.
        zone_laws: The mobility laws, with each home zone as one person.
        resident_laws: The mobility laws of single people.
        segregation: Each home zone's experienced segregation.
    """

    city: City
    flows: pd.DataFrame
    distances: pd.Series
    arrivals: pd.DataFrame
    home_stay_rate: float
    category_mix: pd.Series | None = None
    category_visits: pd.DataFrame | None = None
    zone_laws: Laws | None = None
    resident_laws: Laws | None = None
    segregation: pd.DataFrame | None = None

    @cached_property
    def tract_arrivals(self) -> pd.DataFrame:
        """The weight that arrives in each tract."""
        if self.arrivals.index.name == "tract":
            return self.arrivals
        totals = self.arrivals.groupby(area_of_zone(self.city, "tract")).sum()
        return totals.set_axis(area_table(self.city, "tract").index)

    @cached_property
    def category_share_density(self) -> pd.DataFrame | None:
        """How each category's share of a home zone's visits is distributed."""
        return None if self.category_visits is None else category_share_density(self.category_visits)

    @cached_property
    def segregation_by_income(self) -> pd.Series | None:
        """The experienced segregation of the homes of each income level."""
        levels = area_table(self.city)["income"]
        return None if self.segregation is None else segregation_by_group(self.segregation, levels)

    @cached_property
    def hotspots(self) -> dict[str, pd.DataFrame]:
        """The hotspots of the visits from `high` and from `low` income homes."""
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
    """Reduce the observed data of the zones marked in `homes`. Its `distances` set the bins of both sides."""
    if (profile := records.profiles.get(key := homes.tobytes())) is None:
        trips = ObservedTrips(records, city, homes)
        edges_km = distance_edges(trips)
        if records.kind == "flows":
            (flows,) = trips
            stay = home_stay_rate(flows, city) if tells_home_stay(records) else np.nan
            profile = Profile(city, flows, distance_histogram(flows, edges_km), arrivals(flows, city), stay)
        else:
            builder = ProfileBuilder(city, records.places, edges_km, records, homes)
            profile = builder.build(records.tallies, records.samples, has_persons=records.kind == "check-ins")
            if not records.all_homes_known:
                profile.zone_laws = profile.segregation = None
        records.profiles = {**dict(list(records.profiles.items())[-1:]), key: profile}
    return profile


def tells_home_stay(records: Records) -> bool:
    """Tell whether the data has the visits that stay within the home zone."""
    return records.level == "zone" and records.same_tract


class ProfileBuilder:
    """Reduces visits to the tables that can be set beside some observed data.

    Args:
        city: The city.
        places: The table of which the visits' places are rows.
        edges_km: The bins of the distance histogram.
        against: The observed data, if any. What it cannot be compared on is taken from all the homes.
        homes: For each zone, whether both sides have it.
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
        self.encounters = Encounters(area_table(city)["median_income"], places.n_listed)
        self.parts = defaultdict[str, list[Any]](list)

    def build(self, tallies: Iterable[Tally], samples: Iterable[Tally], has_persons: bool = True) -> Profile:
        """Return the profile, given all the visits and the sample of them, as `Records` has both."""
        parts = self.parts
        for people in map(self._comparable, tallies):
            self._add_totals(self.places.trips(people.by_home(len(self.places))))
        for people in map(self._comparable, samples):
            if has_persons:
                parts["resident laws"].append(laws_of(people, self.places.xyz_km))
            self._add_sample(people.by_home(len(self.places)))
        segregation = self.encounters.by_zone()
        self.encounters.pieces.clear()
        return Profile(
            self.city,
            pd.concat(parts.pop("flows"), ignore_index=True),
            sum(parts["distances"]),
            sum(parts["arrivals"]),
            ratio(*np.sum(parts["stay"], axis=0)),
            sum(parts["mix"]),
            pd.concat(parts["categories"]),
            Laws.pooled(parts["zone laws"]),
            Laws.pooled(parts["resident laws"]) if has_persons else None,
            segregation,
        )

    def _comparable(self, people: Tally) -> Tally:
        if self.kind in ("patterns", "check-ins") and not self.is_anonymous:
            return people.take(self.is_home[people.home])
        return people

    def _from_shared_homes(self, trips: pd.DataFrame) -> pd.DataFrame:
        return keep_rows(trips, self.is_home[trips["home_zone"].array.codes])

    def _add_totals(self, trips: pd.DataFrame) -> None:
        city, against, parts = self.city, self.against, self.parts
        shared = self._from_shared_homes(trips)
        if against and self.kind == "flows":
            flows = between_tracts(flow_table(shared, city, against.level), city, against.same_tract)
            parts["distances"].append(distance_histogram(flows, self.edges_km))
            stays = flows if tells_home_stay(against) else trips
        else:
            flows = stays = flow_table(shared, city, "zone")
            parts["distances"].append(distance_histogram(shared, self.edges_km))
        parts["flows"].append(flows)
        origin, destination, weight = ends(stays, city)
        parts["stay"].append((weight[origin == destination].sum(), weight.sum()))

        arriving = arrivals(flows, city)
        if self.is_anonymous:
            # People whose homes are unknown have no weights, so then both sides count plain visits.
            trips = trips.assign(weight=trips["count"])
            arriving["all"] = np.bincount(trips["zone"].array.codes, trips["count"], len(arriving))
        # A running sum, as a run may have thousands of pieces.
        parts["arrivals"] = [sum(parts["arrivals"], arriving)]
        parts["mix"].append(category_mix(trips))

    def _add_sample(self, by_home: Tally) -> None:
        if self.kind == "patterns":
            # Weekly counts have no order of first visit, so ties in the laws go by place on both sides.
            by_home = by_home.take((by_home.home * np.int64(len(self.places)) + by_home.place).argsort())
        trips = self.places.trips(by_home)
        by_category = trips if self.kind == "flows" else self._from_shared_homes(trips)
        self.parts["categories"].append(category_visits(by_category, self.city))

        home, place = trips["home_zone"].array.codes, trips["poi_id"].array.codes
        zones_as_people = Tally(home, home, place, trips["count"].to_numpy(), trips["weight"].to_numpy())
        self.parts["zone laws"].append(laws_of(zones_as_people, self.places.xyz_km))
        # People who are only in the same zone do not meet.
        at_places = zones_as_people.take(place < self.places.n_listed)
        self.encounters.add(at_places.home, at_places.place, at_places.weight)
