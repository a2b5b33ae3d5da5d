"""Reading files that hold geometry, in any coordinate system."""

import json
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyproj
from shapely.errors import GEOSException

from mesa_tima.errors import TimaError
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import PARQUET, Source, Table
from mesa_tima.files.tables.grid import wanted_columns

WGS84 = "EPSG:4326"
_UNREADABLE = (
    OSError,
    ValueError,
    zipfile.BadZipFile,
    RuntimeError,
    GEOSException,
)  # GDAL's are RuntimeErrors
_GEO_SUFFIXES = (".geojson", ".geojsonl", ".geojsonseq", ".gpkg", ".shp", ".fgb", ".kml", ".gml", ".gdb")


def source_name(source: Source, role: str) -> str:
    """Name a source in messages: by its path, or a data frame by its role, such as "census"."""
    return f"the {role} table" if isinstance(source, pd.DataFrame) else str(source)


def holds_shapes(source: Source) -> bool:
    """Tell whether a source is a map layer rather than a plain table."""
    if isinstance(source, pd.DataFrame):
        return isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name is not None
    path = resolve_path(source)
    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET and path.is_file():
            return b"geo" in (pq.read_schema(path).metadata or {})
        if suffix in (".zip", ".json"):
            return bool(_layer_names(path))
    except _UNREADABLE:
        return False  # the table reader says what is wrong with it
    return suffix in _GEO_SUFFIXES


def read_shapes(
    source: Source, role: str, crs: Any, max_rows: int, columns: Collection[str] | None = None
) -> tuple[Table, gpd.GeoSeries]:
    """Read a map layer.

    Args:
        source: The file or GeoDataFrame.
        role: What it holds, for messages, such as "zones".
        crs: The coordinate system, if the layer states none.
        max_rows: A layer with more features is refused.
        columns: The attributes that are needed, or None for all. Others may be read too.

    Returns:
        Its attributes, and its geometry in its own coordinate system.
    """
    table, shapes = _attributes_and_shapes(source, role, max_rows, columns)
    if shapes.crs is None:
        shapes = shapes.set_crs(given_crs(table.name, crs, has_option=role != "streets"))
    return table, shapes


def read_attributes(source: Source, role: str, max_rows: int) -> Table:
    """Read a map layer as a plain table, without its geometry. The arguments are those of `read_shapes`."""
    return _attributes_and_shapes(source, role, max_rows, None)[0]


def _attributes_and_shapes(
    source: Source, role: str, max_rows: int, columns: Collection[str] | None
) -> tuple[Table, gpd.GeoSeries]:
    name = source_name(source, role)
    if isinstance(source, pd.DataFrame):
        layer = source
    else:
        layer = _read_layer(resolve_path(source), max_rows, columns)
    _check_size(name, len(layer), max_rows)
    if not holds_shapes(layer):
        raise TimaError(f"{name} has no geometry. Give a shapefile, GeoPackage, GeoJSON or GeoParquet file.")
    named = [level for level in layer.index.names if level and level not in layer.columns]
    frame = pd.DataFrame(layer.reset_index(named) if named else layer).drop(columns=layer.geometry.name)
    frame = frame.reset_index(drop=True).rename(columns=lambda column: str(column).strip().lower())
    table = Table(name, frame.loc[:, ~frame.columns.duplicated()], np.arange(1, len(frame) + 1))
    return table, layer.geometry.reset_index(drop=True)


def given_crs(name: str, crs: Any, has_option: bool = True) -> pyproj.CRS:
    """Parse the coordinate system that the user gave for the file `name`, or ask for one.

    `has_option` says whether the command has `--crs`, which the error then suggests.
    """
    if crs is None:
        advice = "Give it with --crs or crs=" if has_option else "Save it with one"
        raise TimaError(
            f"{name} does not say which coordinate system it is in. {advice}, such as "
            "EPSG:4326 for longitude and latitude. A shapefile keeps it in the .prj file beside the .shp."
        )
    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise TimaError(f"{crs!r} is not a coordinate system. Give a code such as EPSG:4326.") from None


def _check_size(name: str, rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise TimaError(f"{name} has {rows:,} rows, and the limit is {max_rows:,}. Cut it to the city first.")


def _dataset(path: Path) -> str:
    """Spell the path as GDAL needs it, which does not look into the folders of a zip file."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            shapefiles = [
                name for name in archive.namelist() if re.fullmatch(r"(?i)(?!__MACOSX).*\.shp", name)
            ]
        if len(shapefiles) == 1:
            return f"/vsizip/{{{path.resolve()}}}/{shapefiles[0]}"
    return str(path)


def _layer_names(path: Path) -> list[str]:
    import pyogrio  # GDAL takes 30 MB, which a model on a saved city does not need

    return [name for name, geometry_type in pyogrio.list_layers(_dataset(path)) if geometry_type]


def _read_layer(path: Path, max_rows: int, columns: Collection[str] | None) -> pd.DataFrame:
    if not path.exists():
        raise TimaError(f"{path} does not exist.")
    try:
        if path.suffix.lower() in PARQUET:
            _check_size(str(path), pq.read_metadata(path).num_rows, max_rows)
            schema = pq.read_schema(path)
            if b"geo" not in (schema.metadata or {}):
                return pd.DataFrame()
            kept = [schema.names[i] for i in wanted_columns(schema.names, columns)]
            return gpd.read_parquet(
                path, list(dict.fromkeys([*kept, json.loads(schema.metadata[b"geo"])["primary_column"]]))
            )
        layers = _layer_names(path)
        if len(layers) > 1:
            raise TimaError(
                f"{path} holds several layers ({', '.join(layers)}). Save the one to read by itself, "
                "or pass geopandas.read_file(path, layer=...) to City.from_files."
            )
        import pyogrio

        layer = layers[0] if layers else None
        _check_size(str(path), pyogrio.read_info(_dataset(path), layer=layer)["features"], max_rows)
        return pyogrio.read_dataframe(
            _dataset(path), layer=layer, max_features=max_rows + 1, on_invalid="fix"
        )
    except TimaError:
        raise
    except _UNREADABLE as error:
        raise TimaError(f"{path} cannot be read as a map layer: {error}") from None
