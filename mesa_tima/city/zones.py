"""Zones: their ids, repaired outlines, home points and land areas.

Zones are any layer of polygons that GeoPandas reads, in any coordinate system. If it states none, give `crs`.
Invalid polygons are repaired, and rows that share an id are merged. The columns are:

- the id: `GEOID`, `GISJOIN`, `zone`, `id`, or any text column that holds the census's ids;
- optionally `INTPTLAT` and `INTPTLON`, the centre, which is otherwise a point inside the polygon;
- optionally `ALAND`, the land area in m², and the names `borough` and `neighbourhood`.
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mesa_tima.city.ids import ID_COLUMNS, among, ids_from_parts, match_ids, plain_ids
from mesa_tima.city.joining import no_join
from mesa_tima.city.shapes import WGS84
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Table

EQUAL_AREA = "EPSG:6933"
NAME_COLUMNS = {"borough": ("borough", "boroname"), "neighbourhood": ("neighbourhood", "neighborhood")}


def zone_ids(table: Table, census_ids: pd.Series) -> pd.Series:
    """Find the zones' ids: the column of their layer in which the census's ids occur."""
    usual = [table.find(name) for name in (str(census_ids.name), *ID_COLUMNS)]
    candidates = [plain_ids(table, column) for column in dict.fromkeys(filter(None, usual))]
    if (joined := ids_from_parts(table)) is not None:
        candidates.append(joined.rename("state, county, tract"))
    for ids in candidates:
        if _joins(ids, census_ids):
            return ids
    # A column of numbers under another name could be a row count that joins by accident.
    for column in table.frame.select_dtypes(["object", "string"]):
        if (ids := table.text(column)).is_unique and _joins(ids, census_ids):
            return ids
    if not candidates:
        table.require(*ID_COLUMNS)
    raise no_join(table.name, candidates[0], "the census", census_ids)


def _joins(ids: pd.Series, census_ids: pd.Series) -> bool:
    return among(ids.str.lstrip("0"), census_ids.str.lstrip("0")).any()


def longest_spelling(ids: pd.Series, others: pd.Series) -> pd.Series:
    """Give ids back the leading zeros that only `others`, the ids of another file, have kept."""
    matched = match_ids(ids, others)
    return ids.mask(matched.str.len() > ids.str.len(), matched)


def build_zones(table: Table, shapes: gpd.GeoSeries, ids: pd.Series, notes: list[str]) -> gpd.GeoDataFrame:
    """Make the table of zones, repairing invalid polygons and merging those that share an id.

    Args:
        table: The layer's attributes.
        shapes: Its polygons.
        ids: The id of each.
        notes: Gains what was repaired and merged.

    Returns:
        A row for each id, sorted, with its outline in WGS 84, a point inside it, and its land in km².
    """
    table = Table(table.name, table.frame.assign(**{str(ids.name): ids.array}), table.rows)
    shapes = shapes.reset_index(drop=True).to_crs(WGS84)
    is_area = shapely.get_dimensions(shapes.array) == 2
    table.refuse(str(ids.name), ~is_area, "is a point or a line, and zones must be polygons")
    west, south, east, north = shapes.total_bounds
    if not (west >= -180.001 and east <= 360 and south >= -90 and north <= 90):
        raise TimaError(
            f"{table.name} has coordinates that are not on the Earth (longitude {west:.6g}, latitude "
            f"{north:.6g}). Its coordinate system is not the stated one, or x and y are swapped."
        )
    outlines = shapely.force_2d(shapes.to_numpy()) if shapes.has_z.any() else shapes.to_numpy().copy()
    if (invalid := ~shapely.is_valid(outlines)).any():
        outlines[invalid] = shapely.make_valid(outlines[invalid], method="structure", keep_collapsed=False)
        table.refuse(str(ids.name), shapely.is_empty(outlines), "has a polygon with no area")
        notes.append(f"Repaired {invalid.sum():,} invalid polygons.")

    zones = gpd.GeoDataFrame({"zone": ids.array}, geometry=outlines, crs=WGS84)
    for column, aliases in {"latitude": "intptlat", "longitude": "intptlon", "land_km2": "aland"}.items():
        found = table.find(aliases, f"{aliases}20", f"{aliases}10")
        zones[column] = table.numbers(found) if found else np.nan
    zones["land_km2"] = zones.land_km2.where(zones.land_km2 >= 0) / 1e6
    for column, names in NAME_COLUMNS.items():
        if found := table.find(*names):
            zones[column] = table.text(found)

    if (parts := zones.zone.duplicated(keep=False)).any():
        merged = zones[parts].dissolve("zone", as_index=False)
        notes.append(f"Merged {parts.sum():,} polygons that share an id into {len(merged):,} zones.")
        zones = pd.concat([zones[~parts], merged])
    zones = zones.sort_values("zone", ignore_index=True)

    if (pointless := zones.latitude.isna() | zones.longitude.isna()).any():
        points = inner_points(zones.geometry[pointless].to_numpy())
        zones.loc[pointless, ["longitude", "latitude"]] = shapely.get_coordinates(points)
    if (unmeasured := zones.land_km2.isna()).any():
        zones.loc[unmeasured, "land_km2"] = zones.geometry[unmeasured].to_crs(EQUAL_AREA).area / 1e6
    return zones


def inner_points(shapes: np.ndarray) -> np.ndarray:
    """Return each shape's centroid, or another of its points where the centroid lies outside it."""
    points = shapely.centroid(shapes)
    outside = ~shapely.intersects(shapes, points)
    points[outside] = shapely.point_on_surface(shapes[outside])
    return points
