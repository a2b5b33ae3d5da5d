"""Places: their ids, coordinates and zones, from any of the usual sources."""

import contextlib
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray

from mesa_tima.city.categorise import LABEL_COLUMNS, categorise, find_kinds
from mesa_tima.city.ids import whole_ids
from mesa_tima.city.kinds import KIND_DTYPE, KINDS, refine_by_name
from mesa_tima.city.labels import NO_DESTINATION
from mesa_tima.city.shapes import WGS84, given_crs, holds_shapes, read_shapes, source_name
from mesa_tima.city.sizes import SIZE_COLUMNS, place_sizes, read_measures
from mesa_tima.city.zones import inner_points
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, read_table
from mesa_tima.vocabulary import CATEGORIES

ID = (
    *("poi_id", "placekey", "safegraph_place_id", "fsq_place_id", "fsq_id", "place_id", "venue_id"),
    *("osm_id", "osmid", "@id", "id"),
)
OSM_ELEMENT = ("osm_type", "element", "element_type", "@type", "type")
NAME = ("name", "location_name", "names", "names.primary", "venue_name")
LATITUDE = ("latitude", "lat", "@lat")
LONGITUDE = ("longitude", "lon", "lng", "long", "@lon")
GEOMETRY = ("geometry", "wkt", "the_geom", "geom")
COORDINATES = (*LATITUDE, *LONGITUDE, "x", "y", *GEOMETRY)
CLOSING_DATE = ("closed_on", "date_closed")  # SafeGraph and Advan; Foursquare
STATUS = "operating_status"  # Overture
COLUMNS = (
    *ID,
    *OSM_ELEMENT,
    *NAME,
    *COORDINATES,
    *CLOSING_DATE,
    STATUS,
    *LABEL_COLUMNS,
    *SIZE_COLUMNS,
)
POI_COLUMNS = ["poi_id", "name", "category", "zone", "latitude", "longitude", "kind", "size"]


def read_points(
    source: Source, role: str, crs: Any, max_rows: int, columns: Collection[str] | None
) -> tuple[Table, NDArray[np.float64], NDArray[np.float64]]:
    """Read a table or a map layer whose rows are points.

    Args:
        source: A file or a data frame. An outline counts as a point inside it.
        role: What the rows are, such as "schools", for messages.
        crs: The coordinate system of projected coordinates that state none.
        max_rows: More rows than this are refused.
        columns: The columns to read besides the coordinates, or None for all.

    Returns:
        The table, and each row's latitude and longitude in degrees, NaN where it has none.
    """
    wanted = None if columns is None else (*columns, *COORDINATES)
    if holds_shapes(source):
        table, shapes = read_shapes(source, role, crs, max_rows, wanted)
        return table, *_points(shapes)
    table = replace(read_table(source, wanted, max_rows), name=source_name(source, role))
    return table, *_coordinates(table, crs)


def read_places(
    source: Source, crs: Any, overrides: Source | None, max_rows: int, notes: list[str]
) -> tuple[Table, pd.DataFrame]:
    """The file as read, and its places that are open destinations with coordinates."""
    table, latitude, longitude = read_points(source, "places", crs, max_rows, COLUMNS)
    if not len(table):
        raise TimaError(f"{table.name} has no places.")
    categories = categorise(table, overrides)
    places = pd.DataFrame(
        {"poi_id": _ids(table), "name": _names(table), "latitude": latitude, "longitude": longitude}
    ).join([categories, read_measures(table, notes)])

    reasons = {
        "without coordinates": np.isnan(latitude) | np.isnan(longitude),
        "that have closed for good": _closed(table),
        "that are not destinations": categories.category == NO_DESTINATION,
    }
    kept = np.ones(len(places), bool)
    for reason, dropped in reasons.items():
        if (dropped := kept & np.asarray(dropped)).any():
            kinds = _commonest(places.label[dropped]) if "destinations" in reason else ""
            notes.append(f"Dropped {dropped.sum():,} places {reason}{kinds}.")
            kept &= ~dropped
    if not kept.any():
        raise TimaError(f"{table.name} has no place that can be visited. {' '.join(notes)}")
    places = places[kept]
    if column := table.find(*ID):
        table.take(kept).refuse(column, places.poi_id.isna(), "is not an id")
        if (again := places.poi_id.duplicated()).any():
            repeats = places.duplicated(["poi_id", "latitude", "longitude"])
            table.take(kept).refuse(column, again & ~repeats, "is also the id of a place somewhere else")
            notes.append(f"Dropped {repeats.sum():,} rows that repeat a place's id and coordinates.")
            places = places[~repeats]
    return table, places


def _commonest(labels: pd.Series) -> str:
    counts = labels.value_counts()
    counts = counts[counts > 0]
    listed = ", ".join(f"{label} {count:,}" for label, count in counts.head(5).items())
    return f" ({listed}{', …' if len(counts) > 5 else ''})"


def _points(shapes: gpd.GeoSeries) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    points = shapes.to_crs(WGS84).to_numpy().copy()
    points[shapely.is_empty(points)] = None
    outlined = shapely.get_type_id(points) > shapely.GeometryType.POINT
    points[outlined] = inner_points(shapely.make_valid(points[outlined]))
    return shapely.get_y(points), shapely.get_x(points)


def _coordinates(table: Table, crs: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    if not table.find(*LATITUDE) and (column := table.find(*GEOMETRY)):
        cells = table.frame[column].to_numpy(object, na_value=None)
        parse = shapely.from_wkb if any(isinstance(cell, bytes) for cell in cells) else shapely.from_wkt
        shapes = gpd.GeoSeries(parse(cells, on_invalid="ignore"))
        table.refuse(column, shapes.isna() & pd.notna(cells), "is not a geometry in WKT or WKB")
        in_degrees = not (np.abs(shapes.total_bounds) > 180).any()
        return _points(shapes.set_crs(WGS84 if in_degrees else given_crs(table.name, crs)))
    if not table.find(*LATITUDE) and table.find("x") and table.find("y"):
        x, y = table.numbers("x"), table.numbers("y")
        if not ((np.abs(x) > 180) | (np.abs(y) > 90)).any():
            return y, x
        longitude, latitude = pyproj.Transformer.from_crs(given_crs(table.name, crs), WGS84, True).transform(
            x, y
        )
        return latitude, longitude
    north, east = table.require(*LATITUDE), table.require(*LONGITUDE)
    latitude, longitude = table.numbers(north), table.numbers(east)
    if ((np.abs(latitude) > 90) & (np.abs(latitude) <= 180) & (np.abs(longitude) <= 90)).sum() > len(
        table
    ) / 2:
        raise _swapped(table.name)
    advice = "in degrees. For projected coordinates, name the columns x and y, and give --crs or crs="
    table.refuse(north, np.abs(latitude) > 90, f"is not a latitude {advice}")
    table.refuse(east, np.abs(longitude) > 180, f"is not a longitude {advice}")
    return latitude, longitude


def _swapped(name: str) -> TimaError:
    return TimaError(
        f"{name} has latitude and longitude swapped, unless the zones have. Exchange the two columns."
    )


def _ids(table: Table) -> pd.Series:
    column = table.find(*ID)
    if column is None:
        return pd.Series(np.arange(1, len(table) + 1)).astype(TEXT)
    ids = whole_ids(table, column)
    # OpenStreetMap numbers its nodes, ways and relations separately.
    if (element := table.find(*OSM_ELEMENT)) and not ids.is_unique:
        kinds = table.text(element)
        if kinds.isin(["node", "way", "relation"]).all():
            return kinds + "/" + ids
    return ids


def _names(table: Table) -> pd.Series:
    column = table.find(*NAME)
    if column is None:
        return pd.Series("", table.frame.index, TEXT)
    if column == "names":  # Overture's record, or that record as JSON
        table = replace(table, frame=table.frame[column].map(_primary_name).to_frame())
    return table.text(column).fillna("").str.replace("\u00a0", " ").str.normalize("NFC")


def _primary_name(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith("{"):
        with contextlib.suppress(ValueError):
            cell = json.loads(cell)
    return cell.get("primary") if isinstance(cell, dict) else cell


def _closed(table: Table) -> pd.Series:
    closed = pd.Series(False, table.frame.index)
    if column := table.find(*CLOSING_DATE):
        closed |= table.text(column).str.contains("[0-9]")
    if column := table.find(STATUS):
        closed |= table.text(column).isin(["permanently_closed", "closed"])
    return closed


def zone_rows(zones: gpd.GeoDataFrame, longitude: Any, latitude: Any) -> NDArray[np.int64]:
    """The row of the zone around each point, or -1. A point on a border goes to the first of its zones."""
    zone, point = shapely.STRtree(shapely.points(longitude, latitude)).query(
        zones.geometry.to_numpy(), "intersects"
    )
    rows = np.full(len(longitude), len(zones))
    np.minimum.at(rows, point, zone)
    return np.where(rows < len(zones), rows, -1)


def place_in_zones(
    places: pd.DataFrame, zones: gpd.GeoDataFrame, name: str, notes: list[str]
) -> pd.DataFrame:
    """The city's table of places: those that lie in a zone."""
    rows = zone_rows(zones, places.longitude, places.latitude)
    inside = rows >= 0
    if (
        inside.mean() < 0.5
        and (zone_rows(zones, places.latitude, places.longitude) >= 0).sum() > inside.sum()
    ):
        raise _swapped(name)
    if not inside.any():
        raise TimaError(
            f"No place of {name} lies inside the zones. The places are around latitude "
            f"{places.latitude.median():.3f}, longitude {places.longitude.median():.3f}, and the zones "
            f"around {zones.latitude.median():.3f}, {zones.longitude.median():.3f}. "
            "Check the area, the signs and the coordinate systems."
        )
    if not inside.all():
        notes.append(f"Dropped {(~inside).sum():,} places outside the zones.")
    places = places[inside].reset_index(drop=True)
    if not places.mapped.all():
        unmapped = places.label[~places.mapped]
        notes.append(
            f"Counted as 'other' {len(unmapped):,} places of an unmapped kind{_commonest(unmapped)}."
        )
    places["category"] = pd.Categorical(places.category, CATEGORIES)
    places["zone"] = pd.Categorical.from_codes(rows[inside], pd.Index(zones.zone.array))
    if absent := [category for category in CATEGORIES if not (places.category == category).any()]:
        notes.append(
            f"There is no place in these categories: {', '.join(absent)}. "
            "TIMA with a clock holds those outings at zones with jobs."
        )
    places["kind"] = refine_by_name(places["kind"].astype(KIND_DTYPE), places["name"])
    places["size"] = place_sizes(places, notes)
    return places[POI_COLUMNS]


def new_place(
    kind: str,
    *,
    poi_id: str,
    latitude: float,
    longitude: float,
    zones: gpd.GeoDataFrame,
    name: str = "",
    size: float | None = None,
) -> pd.DataFrame:
    """Make one place of a named kind, to be appended to a city's places.

    Args:
        kind: The kind, in any spelling that `find_kinds` knows.
        poi_id: Its id, which the caller must keep distinct from the city's.
        latitude: In degrees.
        longitude: In degrees.
        zones: The city's zones, one of which must hold the point.
        name: Its name.
        size: Its pull on the outings of its category, on the scale of `city.pois`. By default the kind's.

    Returns:
        One row, with the columns and dtypes of `city.pois`.
    """
    kind = find_kinds(kind)[0]
    what = name or f"The new {kind}"
    rows = zone_rows(zones, [longitude], [latitude])
    if rows[0] < 0:
        raise TimaError(f"{what}, at latitude {latitude} and longitude {longitude}, lies outside the zones.")
    if size is not None and not 0 <= size < np.inf:
        raise TimaError(f"{what} has the size {size}. A size is a number from 0 up.")
    return pd.DataFrame(
        {
            "poi_id": pd.array([poi_id], TEXT),
            "name": pd.array([name], TEXT),
            "category": pd.Categorical([KINDS["category"][kind]], CATEGORIES),
            "zone": pd.Categorical.from_codes(rows, pd.Index(zones.zone.array)),
            "latitude": float(latitude),
            "longitude": float(longitude),
            "kind": pd.Categorical([kind], dtype=KIND_DTYPE),
            "size": float(KINDS["size"][kind] if size is None else size),
        }
    )
