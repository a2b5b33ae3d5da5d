"""Points in a table: as two columns of degrees, or as a column of WKT or WKB."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.files.tables.table import Table

LATITUDE = ("latitude", "lat", "@lat")
LONGITUDE = ("longitude", "lon", "lng", "long", "@lon")
GEOMETRY = ("geometry", "wkt", "the_geom", "geom")
POINT_COLUMNS = (*LATITUDE, *LONGITUDE, *GEOMETRY)


def read_geometries(table: Table, column: str) -> NDArray[Any]:
    """Return a column of WKT, WKB, WKB in hexadecimal or Shapely objects as geometries, None where empty."""
    cells = table.frame[column].to_numpy(object, na_value=None)
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, shapely.Geometry):
        shapes = np.where(shapely.is_geometry(cells), cells, np.array(None))
    elif isinstance(first, bytes):
        shapes = shapely.from_wkb(cells, on_invalid="ignore")
    else:
        text = table.text(column).str.replace(r"(?i)^SRID=\d+;", "", regex=True)  # as PostGIS writes it
        parse = shapely.from_wkb if text.dropna().str.fullmatch("[0-9A-Fa-f]+").all() else shapely.from_wkt
        cells = text.to_numpy(object, na_value=None)
        shapes = parse(cells, on_invalid="ignore")
    table.refuse(column, pd.isna(shapes) & pd.notna(cells), "is not a geometry in WKT or WKB")
    return np.where(shapely.is_empty(shapes), np.array(None), shapes)


def read_coordinates(table: Table, advice: str = "") -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each row's latitude and longitude in degrees, NaN where it has none.

    Args:
        table: Has columns of latitude and longitude, or else of geometry. An outline counts as a point in it.
        advice: Ends the message about a coordinate that is not in degrees.
    """
    if not table.find(*LATITUDE) and (column := table.find(*GEOMETRY)):
        points = shapely.point_on_surface(read_geometries(table, column))
        north, east, latitude, longitude = column, column, shapely.get_y(points), shapely.get_x(points)
    else:
        north, east = table.require(*LATITUDE), table.require(*LONGITUDE)
        latitude, longitude = table.numbers(north), table.numbers(east)
    fits_swapped = (np.abs(latitude) > 90) & (np.abs(latitude) <= 180) & (np.abs(longitude) <= 90)
    if fits_swapped.sum() > len(table) / 2:
        raise TimaError(f"{table.name} has latitude and longitude swapped. Exchange the two.")
    table.refuse(north, np.abs(latitude) > 90, f"is not a latitude in degrees{advice}")
    table.refuse(east, np.abs(longitude) > 180, f"is not a longitude in degrees{advice}")
    return latitude, longitude
