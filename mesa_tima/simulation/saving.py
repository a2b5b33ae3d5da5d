"""Writing a model's run folder."""

import math
import os.path
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mesa_tima.files.outputs import StrPath, atomic_output, write_manifest
from mesa_tima.results import has_clock

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel

MANIFEST = "run.json"
FORMAT_VERSION = 1
VISITS, STAYS, RESIDENTS, CITY = "visits.parquet", "stays.parquet", "residents.parquet", "city"
# The settings that are objects, and the file in which each is kept.
INPUT_FILES = {"priors": "priors.csv", "calibration": "calibration.json"}


def parquet_bytes(table: pd.DataFrame) -> bytes:
    stream, rising = (
        pa.BufferOutputStream(),
        [name for name in ("resident", "step", "start", "end") if name in table],
    )
    pq.write_table(
        pa.Table.from_pandas(table, preserve_index=False, nthreads=1),
        stream,
        use_dictionary=[name for name in table if name not in (*rising, "distance_km")],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=["resident"],
        row_group_size=2**22,
    )
    return stream.getvalue().to_pybytes()


def result_files(model: "CityModel") -> dict[str, bytes]:
    """The results go last, since their file marks a part as done."""
    return {
        RESIDENTS: parquet_bytes(model.population),
        STAYS if has_clock(model) else VISITS: parquet_bytes(model.results()),
    }


def _described(value: Any) -> Any:
    """For JSON. Of anything that holds data, which may be personal, only a name or a size is told."""
    match value:
        case dict():
            return {str(name): _described(item) for name, item in value.items()}
        case list() | tuple():
            return [_described(item) for item in value]
        case np.generic() | np.ndarray():
            return _described(value.tolist())
        case float() if not math.isfinite(value):
            return None
        case None | str() | int() | float():
            return value
        case pd.DataFrame():
            return f"a table of {len(value):,} rows"
    told = {name: getattr(value, name) for name in ("name", "fingerprint") if hasattr(value, name)}
    return told or type(value).__name__


def write_inputs(model: "CityModel", folder: Path, n_parts: int = 0, **settings: Any) -> None:
    """Write all but the results and the residents. `settings` stand in for the model's own."""
    settings = model.settings() | settings
    for name, file in INPUT_FILES.items():
        if settings.get(name) is not None:
            settings[name].save(folder / file)
            settings[name] = file
    city = model.city
    # A calibration and observed data are checked against the whole city, so that is what is kept.
    city.whole.save(folder / CITY)
    settings["within"] = None if city.whole is city else os.path.commonprefix(list(city.zones["zone"]))  # noqa: RUF071
    name = vars(type(model)).get("registered_as")
    content = {
        "model": name or type(model).__qualname__,
        "label": model.label,
        "seed": settings.pop("rng"),
        "settings": _described(settings),
        "city": {"name": city.name, "synthetic": city.synthetic, "fingerprint": city.fingerprint},
        "repeatable": name is not None and model.is_repeatable,
        **_described(model.manifest_entries()),
        "n_parts": n_parts,
        "mesa_tima": version("mesa-tima"),
    }
    write_manifest(folder / MANIFEST, "day run" if has_clock(model) else "run", FORMAT_VERSION, content)


def save_model(model: "CityModel", path: StrPath, overwrite: bool) -> None:
    with atomic_output(path, overwrite, MANIFEST) as folder:
        write_inputs(model, folder, 0, **model.length_so_far())
        for name, content in result_files(model).items():
            (folder / name).write_bytes(content)
