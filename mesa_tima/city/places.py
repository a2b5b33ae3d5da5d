"""Places: their ids, coordinates and zones, from any of the usual sources.

Give a table of points, or any map layer; an outline counts as a point inside it. `x` and `y` need `crs` if
they are projected. `poi_id` (or the source's own id) and `name` are optional. These are dropped and counted:

- what is no destination, such as benches, bus stops, parking, trees and private pools;
- places closed for good, by `operating_status`, or by a past date after 1970 in `closed_on`, `close_date` or
  `date_closed`;
- in a file with Overture's `confidence`, places below 0.5 or without a category;
- places without coordinates, or outside every zone;
- repeats of one id at one point. The weeks of a place in weekly patterns become one, with their mean visits.
  Elsewhere, one id at two points is an error.
"""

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

from mesa_tima.city.categorise import LABEL_COLUMNS, NO_LABEL, categorise, find_kinds
from mesa_tima.city.ids import whole_ids
from mesa_tima.city.kinds import KIND_DTYPE, KINDS, refine_by_name
from mesa_tima.city.labels import NO_DESTINATION
from mesa_tima.city.shapes import WGS84, given_crs, holds_shapes, read_shapes, source_name
from mesa_tima.city.sizes import SIZE_COLUMNS, place_sizes, read_measures
from mesa_tima.city.zones import inner_points
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table, read_table
from mesa_tima.files.tables.points import GEOMETRY, LATITUDE, LONGITUDE, read_coordinates, read_geometries
from mesa_tima.vocabulary import CATEGORIES

ID = (
    *("poi_id", "placekey", "safegraph_place_id", "id_store", "persistent_id_store"),
    *("fsq_place_id", "fsq_id", "place_id", "venue_id", "osm_id", "osmid", "@id", "id"),
)
OSM_ELEMENT = ("osm_type", "element", "element_type", "@type", "type")
NAME = ("name", "location_name", "names", "names.primary", "venue_name")
COORDINATES = (*LATITUDE, *LONGITUDE, "x", "y", *GEOMETRY)
CLOSING_DATE = ("closed_on", "close_date", "date_closed")  # SafeGraph; Advan; Foursquare
WEEK = "date_range_start"  # SafeGraph's and Advan's patterns have a row for each place and week
STATUS, CONFIDENCE = "operating_status", "confidence"  # Overture
# Overture's confidence is the chance that a place exists. Below this, it more likely does not.
MIN_CONFIDENCE = 0.5
ACCESS = "access"  # OpenStreetMap
COLUMNS = (
    *ID,
    *OSM_ELEMENT,
    *NAME,
    *COORDINATES,
    *CLOSING_DATE,
    WEEK,
    STATUS,
    CONFIDENCE,
    ACCESS,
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
    """Read a file of places, and keep those that are open destinations with coordinates.

    Args:
        source: A table or a map layer, from any of the sources in the manual.
        crs: The coordinate system of projected coordinates that state none.
        overrides: The user's own rules from labels to kinds or categories.
        max_rows: More rows than this are refused.
        notes: Gains a line for each reason for which rows were dropped.

    Returns:
        The file as read, and a row for each place that is kept, for `place_in_zones`.
    """
    table, latitude, longitude = read_points(source, "places", crs, max_rows, COLUMNS)
    if not len(table):
        raise TimaError(f"{table.name} has no places.")
    categories = categorise(table, overrides)
    ids = _ids(table)
    places = pd.DataFrame(
        {"poi_id": ids, "name": _names(table), "latitude": latitude, "longitude": longitude}
    )
    places = places.join([categories, read_measures(table, notes)])
    is_closed = _closed(table)

    reasons = {
        "without coordinates": np.isnan(latitude) | np.isnan(longitude),
        "that have closed for good": is_closed | ids.isin(ids[is_closed].dropna()),  # in any of its weeks
        "that are not destinations": categories.category == NO_DESTINATION,
        "that are private pools, gardens and the like": _private(table),
        **_doubtful(table, categories),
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
        places = _each_once(table.take(kept), column, places, notes)
    return table, places


def _each_once(table: Table, id_column: str, places: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Merge the rows that have one id into the first of them, with the mean of their visits."""
    table.refuse(id_column, places.poi_id.isna(), "is not an id")
    is_repeat = places.poi_id.duplicated()
    if not is_repeat.any():
        return places
    if table.find(WEEK):  # a place's point may be corrected from one week to the next
        notes.append(f"Merged {len(places):,} weekly rows into {(~is_repeat).sum():,} places.")
    else:
        is_elsewhere = is_repeat & ~places.duplicated(["poi_id", "latitude", "longitude"])
        table.refuse(id_column, is_elsewhere, "is also the id of a place somewhere else")
        notes.append(f"Dropped {is_repeat.sum():,} rows that repeat a place's id and coordinates.")
    measures = [column for column in SIZE_COLUMNS if column in places]
    means = {column: places[column].groupby(places.poi_id).transform("mean") for column in measures}
    return places.assign(**means)[~is_repeat]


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
        shapes = gpd.GeoSeries(read_geometries(table, column))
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
    return read_coordinates(
        table, ". For projected coordinates, name the columns x and y, and give --crs or crs="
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
        codes, cells = pd.factorize(table.text(column).fillna(""))
        closed |= _is_past(pd.Series(cells))[codes]
    if column := table.find(STATUS):
        closed |= table.text(column).str.lower().isin(["permanently_closed", "closed"])
    return closed


def _is_past(cells: pd.Series) -> NDArray[np.bool_]:
    """Tell which closing dates have come. An open place may have 0, 1970-01-01 or a far date such as 2038."""
    dates = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
    # A spreadsheet may have turned dates into days since 1900.
    serials = cells.where(cells.str.fullmatch("[0-9]{5}")).astype(float)
    dates = dates.mask(serials.notna(), pd.to_datetime(serials, unit="D", origin="1899-12-30", utc=True))
    is_placeholder = (dates > pd.Timestamp.now("UTC")) | (dates.dt.year <= 1970) | cells.str.startswith("-")
    return (cells.str.contains("(?i)[1-9]|^(?:true|yes)$") & ~is_placeholder).to_numpy(bool)


def _private(table: Table) -> pd.Series:
    """Mark OpenStreetMap's private places of leisure, most of which are in back gardens."""
    access, leisure = table.find(ACCESS), table.find("leisure")
    if not (access and leisure):
        return pd.Series(False, table.frame.index)
    at_homes = ["swimming_pool", "garden", "pitch", "playground"]
    return table.text(access).isin(["private", "no"]) & table.text(leisure).isin(at_homes)


def _doubtful(table: Table, categories: pd.DataFrame) -> dict[str, Any]:
    """Mark Overture's junk, by reason: places of low confidence, and places without a category."""
    if not (column := table.find(CONFIDENCE)) or not table.text(column).str.contains("[0-9]").any():
        return {}
    reasons = {f"with a confidence below {MIN_CONFIDENCE}": table.numbers(column) < MIN_CONFIDENCE}
    return reasons | {"without a category": categories.label == NO_LABEL}


def zone_rows(zones: gpd.GeoDataFrame, longitude: Any, latitude: Any) -> NDArray[np.int64]:
    """Return the row of the zone around each point in degrees, or -1. On a border, the first zone wins."""
    zone, point = shapely.STRtree(shapely.points(longitude, latitude)).query(
        zones.geometry.to_numpy(), "intersects"
    )
    rows = np.full(len(longitude), len(zones))
    np.minimum.at(rows, point, zone)
    return np.where(rows < len(zones), rows, -1)


def place_in_zones(
    places: pd.DataFrame, zones: gpd.GeoDataFrame, name: str, notes: list[str]
) -> pd.DataFrame:
    """Make the city's table of places from those that lie in a zone, and settle their kinds and sizes.

    Args:
        places: As `read_places` returns them.
        zones: The city's zones.
        name: The file's name, for messages.
        notes: Gains a line for what was dropped, unmapped, absent or sized.

    Returns:
        A table with `POI_COLUMNS`.
    """
    rows = zone_rows(zones, places.longitude, places.latitude)
    inside = rows >= 0
    if (
        inside.mean() < 0.5
        and (zone_rows(zones, places.latitude, places.longitude) >= 0).sum() > inside.sum()
    ):
        raise TimaError(
            f"{name} has latitude and longitude swapped, unless the zones have. Exchange the two columns."
        )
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
