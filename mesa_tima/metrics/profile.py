"""One side of a comparison, reduced in a single pass to the tables behind every score and figure."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.metrics.areas import area_of_zone, area_table
from mesa_tima.metrics.categories import category_mix, category_share_density, category_visits
from mesa_tima.metrics.flows import arrivals, between_tracts, ends, flow_table, home_stay_rate, hotspots
from mesa_tima.metrics.laws import Laws, cartesian_km, laws_of
from mesa_tima.metrics.measures import Floats, ratio
from mesa_tima.metrics.observed.records import Mask, Records
from mesa_tima.metrics.segregation import Encounters, segregation_by_group
from mesa_tima.metrics.trips import Tally, as_trips, distance_edges, distance_histogram, keep_rows, place_ids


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


def observed_profile(records: Records, city: City, homes: Mask) -> Profile:
    """The observed side for those home zones. Its `distances` set the bins of both sides."""
    if (profile := records.profiles.get(key := homes.tobytes())) is None:
        if records.flows is None:
            edges_km = distance_edges(_HomedTrips(records, city, homes))
            profile = profile_of(records.tallies, records.places, city, edges_km, records, homes)
            if not records.all_homes_known:
                profile.zone_laws = profile.segregation = None
        else:
            origin, _, _ = ends(records.flows, city)
            flows = keep_rows(records.flows, np.isin(origin, area_of_zone(city, records.level)[homes]))
            stay = home_stay_rate(flows, city) if tells_home_stay(records) else np.nan
            profile = Profile(
                city, flows, distance_histogram(flows, distance_edges(flows)), arrivals(flows, city), stay
            )
        records.profiles = {**dict(list(records.profiles.items())[-1:]), key: profile}
    return profile


def tells_home_stay(records: Records) -> bool:
    return records.level == "zone" and records.same_tract


@dataclass
class _HomedTrips:
    records: Records
    city: City
    homes: Mask

    def __iter__(self) -> Any:
        places, ids = self.records.places, place_ids(self.records.places)
        for tally in self.records.tallies:
            homed = tally.take(np.append(self.homes, False)[tally.home])
            yield as_trips(homed, places, ids, self.city)


def profile_of(
    tallies: Iterable[Tally],
    places: pd.DataFrame,
    city: City,
    edges_km: Floats,
    against: Records | None = None,
    homes: Mask | None = None,
) -> Profile:
    """Reduce visits to what can be set beside the data `against`, whose home zones in common are `homes`.

    Whatever that data cannot be compared on is taken from all of the visits.
    """
    ids, xyz_km = _place_index(places, city)
    is_home = np.append(np.ones(len(city.zones), bool) if homes is None else homes, False)
    kind = against.kind if against else None
    anonymous = against is not None and not against.all_homes_known
    encounters = Encounters(area_table(city)["median_income"], len(places))
    parts = defaultdict[str, list[Any]](list)
    for people in tallies:
        if kind in ("patterns", "check-ins") and not anonymous:
            people = people.take(is_home[people.home])
        by_home = people.by_home(len(places))
        if kind == "patterns":
            # Weekly counts have no order of first visit, so ties in the laws go by place on both sides.
            by_home = by_home.take((by_home.home * np.int64(len(places)) + by_home.place).argsort())
        trips = as_trips(by_home, places, ids, city)
        homed = keep_rows(trips, is_home[trips["home_zone"].array.codes])
        if against and kind == "flows":
            flows = between_tracts(flow_table(homed, city, against.level), city, against.same_tract)
            parts["distances"].append(distance_histogram(flows, edges_km))
            homed = trips
        else:
            flows = flow_table(homed, city, "zone")
            parts["distances"].append(distance_histogram(homed, edges_km))
        parts["flows"].append(flows)
        parts["arrivals"].append(arrivals(flows, city))
        # Check-ins of people whose homes are unknown have no weights, so then neither side has.
        counted = trips.assign(weight=trips["count"]) if anonymous else homed
        if anonymous:
            parts["arrivals"][-1]["all"] = np.bincount(
                trips["zone"].array.codes, trips["count"], len(city.zones)
            )
        parts["mix"].append(category_mix(counted))
        parts["categories"].append(category_visits(homed, city))

        home, zone, weight = ends(homed, city)
        parts["stay"].append((weight @ (home == zone), weight.sum()))
        home, place = counted["home_zone"].array.codes, counted["poi_id"].array.codes
        weight = (trips if anonymous else homed)["weight"].to_numpy()
        encounters.add(home, place, weight)
        zones_as_people = Tally(home, home, place, counted["count"].to_numpy(), weight)
        parts["zone laws"].append(laws_of(zones_as_people, xyz_km))
        if against is None or against.kind != "patterns" or tallies is not against.tallies:
            parts["resident laws"].append(laws_of(people, xyz_km))

    segregation = encounters.by_zone()
    del encounters
    flows = pd.concat(parts.pop("flows"), ignore_index=True)
    from_flows = against is not None and kind == "flows" and tells_home_stay(against)
    return Profile(
        city,
        flows,
        sum(parts["distances"]),
        sum(parts["arrivals"]),
        home_stay_rate(flows, city) if from_flows else ratio(*np.sum(parts["stay"], axis=0)),
        sum(parts["mix"]),
        pd.concat(parts["categories"]),
        Laws.pooled(parts["zone laws"]),
        Laws.pooled(parts["resident laws"]) if parts["resident laws"] else None,
        segregation,
    )


def _place_index(places: pd.DataFrame, city: City) -> tuple[pd.CategoricalDtype, Floats]:
    if places is not city.pois:
        return place_ids(places), cartesian_km(places)
    return city.cached("place ids", lambda: place_ids(places)), city.cached(
        "place km", lambda: cartesian_km(places)
    )
