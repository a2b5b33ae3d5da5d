"""Finding a file's zones and places in the city, and noticing when it was made for another.

Ids from other counties, or from outside `within`, are dropped and counted. If more than 5% of the others are
unknown, the file is refused with its match rate; 2020 geography against a 2010 city is the usual cause. Data
that names 98% of the city's zones may go on into the rest of its counties. Weekly patterns without
coordinates are refused when under half of their places are the city's, unless they have half of the city's.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.areas import area_of_zone, area_table, labelled
from mesa_tima.city.categorise import LABEL_COLUMNS, categorise
from mesa_tima.city.ids import plain_ids, whole_ids
from mesa_tima.city.places import zone_rows
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Table
from mesa_tima.files.tables.points import POINT_COLUMNS, read_coordinates
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.tally import Places
from mesa_tima.vocabulary import CATEGORIES

PLACE_ID: tuple[str, ...] = (
    "poi_id",
    "placekey",
    "safegraph_place_id",
    "id_store",
    "venue_id",
    "place_id",
    "venue",
)
PLACE_ID += ("location_id", "fsq_place_id")
PLACE_COLUMNS = (*PLACE_ID, *POINT_COLUMNS, *LABEL_COLUMNS)
SAME_PLACE_KM = 0.5
COUNTY_DIGITS, TRACT_STEM_DIGITS = 5, 9
FULL_COVER = 0.98


def distinct(table: Table, columns: Iterable[str]) -> tuple[Rows, Table]:
    """Return each row's position among the distinct values of some columns, and the first row of each."""
    codes = np.zeros(len(table), np.int64)
    for i, column in enumerate(columns):
        more, values = pd.factorize(table.frame[column], use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + more)[0] if i else more
    is_new = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return codes, table.take(np.flatnonzero(is_new))


class ZoneMatcher:
    """Looks up zone and tract ids, and remembers them for `check`."""

    def __init__(self, city: City) -> None:
        self.city = city
        self.zones, self.tracts = area_table(city).index, area_table(city, "tract").index
        self.is_census = bool(self.zones.str.fullmatch(r"\d{11,12}").all())
        self.found: set[str] = set()
        self.unknown: set[str] = set()
        self.is_named = np.zeros(len(self.zones), bool)

    def look_up(self, ids: pd.Series) -> tuple[Rows, Rows]:
        """Return each id's zone row and tract row, or -1. A finer census unit gives the zone around it."""
        ids = self.city.match_zone_ids(ids).reset_index(drop=True)
        zone, tract = self.zones.get_indexer(ids), self.tracts.get_indexer(ids)
        # A block group has one digit more than its tract, and a block three more than its block group.
        for digits in () if not self.is_census else (3,) if len(self.zones[0]) == 12 else (1, 4):
            if (left := (zone < 0) & (tract < 0) & (ids.str.len() >= len(self.zones[0]) + digits - 1)).any():
                zone[left] = self.zones.get_indexer(self.city.match_zone_ids(ids[left].str[:-digits]))
        tract_of = area_of_zone(self.city, "tract")
        self.is_named |= np.isin(tract_of, tract[zone < 0])
        self.is_named[zone[zone >= 0]] = True
        tract = np.where(zone >= 0, tract_of[zone], tract)
        self.found.update(ids[tract >= 0].tolist())
        self.unknown.update(ids[tract < 0].dropna().tolist())
        return zone.astype(np.int32), tract.astype(np.int32)

    def column(self, table: Table, column: str) -> tuple[Rows, Rows]:
        """Look up the ids in a column of a table."""
        codes, firsts = distinct(table, [column])
        zone, tract = self.look_up(plain_ids(firsts, column))
        return zone[codes], tract[codes]

    def check(self, name: str, min_match: float, visitors_from_afar: bool = False) -> None:
        """Refuse ids that should be the city's and are not. Those of other counties are no mismatch."""
        unknown = pd.Series(sorted(self.unknown), dtype=TEXT)
        covers = self.is_named[area_table(self.city)["population"] > 0].mean() >= FULL_COVER
        if self.city.whole is not self.city:
            wider = ZoneMatcher(self.city.whole)
            unknown = unknown[wider.look_up(unknown)[1] < 0]
        suspects = unknown
        if (
            self.is_census
            and self.found
            and (covers or visitors_from_afar or len(self.found) >= len(unknown))
        ):
            # Data that names every zone may well go on beyond the city. A renumbered tract keeps its stem.
            digits = TRACT_STEM_DIGITS if covers else COUNTY_DIGITS
            is_near = unknown.str[:digits].isin(self.zones.str[:digits].unique())
            suspects = unknown[is_near | (~unknown.str.isdigit() & (not visitors_from_afar))]
        elif self.found and (covers or visitors_from_afar) and len(self.found) >= len(unknown):
            suspects = unknown[:0]
        n_found, n_ids = len(self.found), len(self.found) + len(suspects)
        if not n_ids:
            raise TimaError(f"{name} has no rows that name a zone of {self.city.name}.")
        if not n_found or n_found < min_match * n_ids:
            raise TimaError(
                f"Only {n_found / n_ids:.1%} of the zone ids in {name} match {self.city.name} "
                f"({n_found:,} of {n_ids:,}). "
                f"It has {', '.join(suspects[:3])}, where the city has ids like {self.zones[0]}. "
                "Are they of the same place and the same census? 2010 and 2020 geography differ. If the "
                "file only covers more ground than the city, lower min_match (--min-match)."
            )


class PlaceMatcher:
    """Looks up places by id. One that the city lacks is added, if it has coordinates inside a zone."""

    OUTSIDE, UNKNOWN = -1, -2

    def __init__(self, city: City) -> None:
        self.city = city
        self.ids = Places.of(city).ids.categories
        self.added: list[pd.DataFrame] = []
        self.n_places = len(city.pois)
        self.row_of_added: dict[str, int] = {}

    def look_up(self, table: Table) -> Rows:
        """Return each row's position in `places`; or OUTSIDE the zones; or UNKNOWN, with no coordinates."""
        latitude, longitude = coordinates(table)
        rows, name = np.full(len(table), -1), pd.Series(np.nan, table.frame.index, TEXT)
        in_wider_city = np.zeros(len(table), bool)
        for column in filter(None, map(table.find, PLACE_ID)):
            ids = whole_ids(table, column)
            if self.city.whole is not self.city:
                in_wider_city |= Places.of(self.city.whole).ids.categories.get_indexer(ids) >= 0
            rows, name = np.where(rows < 0, self.ids.get_indexer(ids), rows), name.fillna(ids)
        # Two files that both number their places from 1 do not mean the same places.
        known = self.city.pois[["latitude", "longitude"]].to_numpy()[rows].T
        rows[haversine_km(latitude, longitude, *known) > SAME_PLACE_KM] = -1
        rows[(rows < 0) & ~in_wider_city & np.isnan(latitude + longitude)] = self.UNKNOWN

        west, south, east, north = self.city.cached("bounds", lambda: self.city.zones.total_bounds)
        in_box = (south <= latitude) & (latitude <= north) & (west <= longitude) & (longitude <= east)
        if len(own := np.flatnonzero((rows < 0) & in_box)):
            points = pd.DataFrame({"latitude": latitude[own], "longitude": longitude[own]})
            name = name.iloc[own].reset_index(drop=True)
            if name.hasnans:
                name = name.fillna(points["latitude"].astype(TEXT) + "," + points["longitude"].astype(TEXT))
            names = name.tolist()
            is_new = ~name.duplicated().to_numpy() & [key not in self.row_of_added for key in names]
            if is_new.any():
                self._add(points.assign(poi_id=name)[is_new], table.take(own[is_new]))
            rows[own] = [self.row_of_added[key] for key in names]
        return rows

    def _add(self, places: pd.DataFrame, table: Table) -> None:
        zone = zone_rows(self.city.zones, places["longitude"], places["latitude"])
        inside = zone >= 0
        rows = np.where(inside, self.n_places + inside.cumsum() - 1, self.OUTSIDE)
        self.row_of_added.update(zip(places["poi_id"].tolist(), rows.tolist(), strict=True))
        self.n_places += int(inside.sum())
        category = np.full(len(places), -1)
        if table.find(*LABEL_COLUMNS):
            category = pd.Index(CATEGORIES).get_indexer(categorise(table, None)["category"])
        places = places.assign(
            poi_id=places["poi_id"].mask(
                self.ids.get_indexer(places["poi_id"]) >= 0, lambda i: i + " (other)"
            ),
            zone=labelled(zone, self.city.pois["zone"].dtype),
            category=labelled(category, self.city.pois["category"].dtype),
        )
        self.added.append(places[inside])

    @property
    def places(self) -> Places:
        """The city's places, and those added so far."""
        if self.n_places == len(self.city.pois):
            return Places.of(self.city)
        return Places(pd.concat([self.city.pois, *self.added], ignore_index=True), self.city)

    def check(self, name: str, n_found: int, unknown: list[str], min_match: float) -> None:
        """Refuse a file that has mostly unknown places, unless it also has most of the city's."""
        n_ids = n_found + len(unknown)
        if n_found < min(min_match, 0.5) * min(n_ids, len(self.ids)) or (unknown and not n_found):
            raise TimaError(
                f"Only {n_found / n_ids:.1%} of the place ids in {name} match {self.city.name} "
                f"({n_found:,} of {n_ids:,}). "
                f"It has {unknown[0]!r}, where the city has ids like {self.ids[0]!r}. Build the "
                "city from the same list of places, or add latitude and longitude columns to the file."
            )
        if not n_found:
            raise TimaError(
                f"0% of the places in {name} lie in {self.city.name}. Check the area and the axes."
            )


def coordinates(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's latitude and longitude in degrees: NaN if the table has only ids of places."""
    if table.find(*POINT_COLUMNS):
        return read_coordinates(table)
    table.require(*PLACE_ID, "latitude")
    return np.full(len(table), np.nan), np.full(len(table), np.nan)


def amounts(table: Table, column: str, whole: bool = False) -> np.ndarray:
    """Read a column of counts or weights, which must be 0 or more. `whole` is as for `Table.numbers`."""
    values = table.numbers(column, whole)
    table.refuse(column, ~(values >= 0), "is not a number from 0 up")
    return values


def dropped(counts: dict[str, int], what: str) -> list[str]:
    """Write a note for each reason for which some of `what` was left out."""
    return [f"Left out {what} {reason}: {count:,}." for reason, count in counts.items() if count]
