"""Reading files that hold geometry, in any coordinate system."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import pyproj

from mesa_tima.errors import TimaError
from mesa_tima.tables import PARQUET, Source, Table

WGS84 = "EPSG:4326"
_GEO_SUFFIXES = (".geojson", ".geojsonl", ".geojsonseq", ".gpkg", ".shp", ".fgb", ".kml", ".gml", ".gdb")


def source_name(source: Source, role: str) -> str:
    return f"the {role} table" if isinstance(source, pd.DataFrame) else str(source)


def holds_shapes(source: Source) -> bool:
    """Whether a source is a map layer rather than a plain table."""
    if isinstance(source, pd.DataFrame):
        return isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name is not None
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET and path.is_file():
            return b"geo" in (pq.read_schema(path).metadata or {})
        if suffix in (".zip", ".json"):
            return any(kind for _, kind in pyogrio.list_layers(path))
    except (OSError, ValueError, pyogrio.errors.DataSourceError):
        return False  # the table reader says what is wrong with it
    return suffix in _GEO_SUFFIXES


def read_shapes(source: Source, role: str, crs: Any, max_rows: int) -> tuple[Table, gpd.GeoSeries]:
    """A layer's attributes and its geometry. `crs` stands in where the layer states none."""
    name = source_name(source, role)
    layer = source if isinstance(source, pd.DataFrame) else _read_layer(Path(source).expanduser(), max_rows)
    _check_size(name, len(layer), max_rows)
    if not holds_shapes(layer):
        raise TimaError(f"{name} has no geometry. Give a shapefile, GeoPackage, GeoJSON or GeoParquet file.")
    shapes = layer.geometry.reset_index(drop=True)
    if shapes.crs is None:
        shapes = shapes.set_crs(given_crs(name, crs))
    named = [level for level in layer.index.names if level and level not in layer.columns]
    frame = pd.DataFrame(layer.reset_index(named) if named else layer).drop(columns=layer.geometry.name)
    frame = frame.reset_index(drop=True).rename(columns=lambda column: str(column).strip().lower())
    table = Table(name, frame, np.arange(1, len(frame) + 1))
    return replace(table, frame=frame.loc[:, ~frame.columns.duplicated()]), shapes


def given_crs(name: str, crs: Any) -> pyproj.CRS:
    if crs is None:
        raise TimaError(
            f"{name} does not say which coordinate system it is in. Give it with --crs or crs=, such as "
            "EPSG:4326 for longitude and latitude. A shapefile keeps it in the .prj file beside the .shp."
        )
    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise TimaError(f"{crs!r} is not a coordinate system. Give a code such as EPSG:4326.") from None


def _check_size(name: str, rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise TimaError(f"{name} has {rows:,} rows, and the limit is {max_rows:,}. Cut it to the city first.")


def _read_layer(path: Path, max_rows: int) -> pd.DataFrame:
    if not path.exists():
        raise TimaError(f"{path} does not exist.")
    try:
        if path.suffix.lower() in PARQUET:
            _check_size(str(path), pq.read_metadata(path).num_rows, max_rows)
            return gpd.read_parquet(path)
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
        if len(layers) > 1:
            raise TimaError(
                f"{path} holds several layers ({', '.join(layers)}). Save the one to read in a file of its own, "
                "or pass geopandas.read_file(path, layer=...) to City.from_files."
            )
        layer = layers[0] if layers else None
        _check_size(str(path), pyogrio.read_info(path, layer=layer)["features"], max_rows)
        return gpd.read_file(path, layer=layer, max_features=max_rows + 1)
    except TimaError:
        raise
    except (OSError, ValueError, pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise TimaError(f"{path} cannot be read as a map layer: {error}") from None
