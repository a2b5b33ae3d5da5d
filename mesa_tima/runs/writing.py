"""Writing a model's run folder."""

import os.path
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mesa_tima.outputs import StrPath, atomic_output, write_manifest
from mesa_tima.runs.folder import CITY, FORMAT_VERSION, INPUT_FILES, MANIFEST, RESIDENTS, VISITS
from mesa_tima.simulation import MODELS, MobilityModel


def parquet_bytes(table: pd.DataFrame) -> bytes:
    stream = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_pandas(table, preserve_index=False, nthreads=1),
        stream,
        use_dictionary=[name for name in table if name not in ("resident", "step", "distance_km")],
        column_encoding={name: "DELTA_BINARY_PACKED" for name in ("resident", "step") if name in table},
        write_statistics=["resident"],
        row_group_size=2**22,
    )
    return stream.getvalue().to_pybytes()


def write_inputs(model: MobilityModel, folder: Path, n_parts: int = 0, **settings: Any) -> None:
    """Write all but the visits and the residents. `settings` stand in for the model's own."""
    settings = model.settings() | settings
    for name, file in INPUT_FILES.items():
        if settings.get(name) is not None:
            settings[name].save(folder / file)
            settings[name] = file
    city = model.city
    # A calibration and observed data are checked against the whole city, so that is what is kept.
    city.whole.save(folder / CITY)
    settings["within"] = None if city.whole is city else os.path.commonprefix(list(city.zones["zone"]))  # noqa: RUF071
    key = next((name for name, model_class in MODELS.items() if model_class is type(model)), None)
    content = {
        "model": key or type(model).__qualname__,
        "label": model.label,
        "seed": settings.pop("rng"),
        "settings": settings,
        "city": {"name": city.name, "synthetic": city.synthetic, "fingerprint": city.fingerprint},
        "repeatable": key is not None and model.is_repeatable,
        "n_parts": n_parts,
        "mesa_tima": version("mesa-tima"),
    }
    write_manifest(folder / MANIFEST, "run", FORMAT_VERSION, content)


def save_model(model: MobilityModel, path: StrPath, overwrite: bool) -> None:
    with atomic_output(path, overwrite, MANIFEST) as folder:
        write_inputs(model, folder, n_steps=model.movement.last_step)
        (folder / VISITS).write_bytes(parquet_bytes(model.visits))
        (folder / RESIDENTS).write_bytes(parquet_bytes(model.population))
