"""A city's folder on disk.

Version 2 added ages, households, jobs and schools, and the kind and size of each place.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from mesa_tima.city.counts import Ages, Margins, ages_in_three_groups
from mesa_tima.city.kinds import KIND_DTYPE, with_default_kinds
from mesa_tima.errors import TimaError
from mesa_tima.files.manifests import read_manifest, write_manifest
from mesa_tima.files.paths import StrPath, resolve_path
from mesa_tima.vocabulary import CATEGORIES, PERSONA

MANIFEST = "city.json"
FORMAT_VERSION = 2
OPTIONAL_TABLES = ("households", "jobs", "schools")
_MANIFEST_FIELDS = ("name", "synthetic", "d_max_km", "fingerprint", "notes", "sources")
_MARGIN_SHAPES = {"sex_age": (2, 3), "race": (3,), "sex_industry": (2, 13)}


def write_city(fields: Mapping[str, Any], folder: Path) -> None:
    """Write the fields of a City into an empty folder."""
    tables = [name for name in OPTIONAL_TABLES if fields[name] is not None]
    for name in ("zones", "pois", *tables):
        fields[name].to_parquet(folder / f"{name}.parquet")
    arrays, ages = fields["margins"]._asdict(), fields["ages"]
    if ages is not None:
        arrays["ages"] = ages.counts
    columns = {
        f"{name}_{cell}": counts
        for name, array in arrays.items()
        if array is not None
        for cell, counts in enumerate(array.reshape(len(array), -1).T)
    }
    pd.DataFrame({"zone": fields["zones"].zone, **columns}).to_parquet(folder / "margins.parquet")
    content = {
        **{name: fields[name] for name in (*_MANIFEST_FIELDS, "fingerprint_version")},
        "age_lower_years": None if ages is None else ages.lower_years.tolist(),
        "tables": tables,
    }
    write_manifest(folder / MANIFEST, "city", FORMAT_VERSION, content)


def read_city(path: StrPath) -> dict[str, Any]:
    """Read the fields of a City from a folder of any format version."""
    folder = resolve_path(path)
    if not (folder / MANIFEST).is_file():
        raise TimaError(f"{path} is not a saved city. Make one with `mesa-tima city build` or `city fetch`.")
    manifest = read_manifest(folder / MANIFEST, "city", FORMAT_VERSION)
    try:
        return {**_read_fields(folder, manifest), "path": folder}
    except TimaError:
        raise
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise TimaError(f"The saved city {path} is damaged ({error}). Build it again.") from None


def _read_fields(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    zones = gpd.read_parquet(folder / "zones.parquet")
    zones = zones.astype({name: pd.CategoricalDtype(values) for name, values in PERSONA.items()})
    counts = pd.read_parquet(folder / "margins.parquet")

    def array(name: str, *shape: int) -> Any:
        cells = counts.filter(regex=f"^{name}_")
        return np.ascontiguousarray(cells).reshape(len(zones), *shape) if cells.size else None

    def table(name: str) -> pd.DataFrame:
        rows = pd.read_parquet(folder / f"{name}.parquet")
        if isinstance(rows.zone.dtype, pd.CategoricalDtype):  # Parquet keeps only the categories in use
            rows["zone"] = rows.zone.cat.set_categories(pd.Index(zones.zone.array))
        return rows

    pois = table("pois")
    pois["category"] = pois.category.cat.set_categories(CATEGORIES)
    margins = Margins(**{name: array(name, *shape) for name, shape in _MARGIN_SHAPES.items()})
    fields = {name: manifest[name] for name in _MANIFEST_FIELDS}
    fields |= {"zones": zones, "pois": pois, "margins": margins, **dict.fromkeys(OPTIONAL_TABLES)}
    if manifest["version"] == 1:
        ages = ages_in_three_groups(margins)
        return fields | {"pois": with_default_kinds(pois), "ages": ages, "fingerprint_version": 1}
    pois["kind"] = pois["kind"].astype(KIND_DTYPE)
    years = manifest["age_lower_years"]
    return fields | {
        "ages": Ages(np.array(years, np.int64), array("ages", -1, len(years))) if years else None,
        "fingerprint_version": manifest["fingerprint_version"],
        **{name: table(name) for name in OPTIONAL_TABLES if name in manifest["tables"]},
    }
