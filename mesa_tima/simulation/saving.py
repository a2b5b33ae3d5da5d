"""Writing a model's run folder."""

import math
import os.path
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mesa_tima.city import City, as_city
from mesa_tima.files.outputs import StrPath, atomic_output, write_manifest
from mesa_tima.results import has_clock

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel


class RunFormat(NamedTuple):
    """A kind of run folder: its name in the manifest, its newest version, and its file of results."""

    kind: str
    version: int
    table: str


MANIFEST, CITY = "run.json", "city"
RESIDENTS, VISITS, STAYS = "residents.parquet", "visits.parquet", "stays.parquet"
STEP_RUN, DAY_RUN = RunFormat("run", 1, VISITS), RunFormat("day run", 2, STAYS)
# The settings that are objects with a `save` method, and the file in which each is kept.
INPUT_FILES = {"priors": "priors.csv", "calibration": "calibration.json", "scenario": "scenario.toml"}
# The settings that name the user's own data, of which a run keeps no copy.
DATA_SETTINGS = ("trajectories", "streets", "people", "survey")


def run_format(model: Any) -> RunFormat:
    """Return the format in which a model, or a model's class, is saved."""
    return DAY_RUN if has_clock(model) else STEP_RUN


def part_name(index: int) -> str:
    """Name the file of one part of a split run's table."""
    return f"part-{index:06d}.parquet"


def model_name(model_class: type[CityModel]) -> str:
    """Return a shipped model's name in the registry, or `module:Class` for anyone else's."""
    return vars(model_class).get("registered_as") or f"{model_class.__module__}:{model_class.__qualname__}"


def save_model(model: CityModel, path: StrPath, overwrite: bool) -> None:
    """Write a model's run so far into the folder `path`."""
    with atomic_output(path, overwrite, MANIFEST) as folder:
        write_inputs(model, folder, model.length_so_far())
        for name, content in result_files(model).items():
            (folder / name).write_bytes(content)


def result_files(model: CityModel) -> dict[str, bytes]:
    """Return the residents and the results as Parquet, by the name of their file."""
    return {RESIDENTS: _parquet(model.population), run_format(model).table: _parquet(model.results())}


def write_inputs(model: CityModel, folder: Path, changed: Mapping[str, Any], **entries: Any) -> None:
    """Write all of a run folder but the results and the residents.

    Args:
        model: The model, which need not have run.
        folder: An empty folder.
        changed: Settings that stand in for the model's own.
        **entries: More entries for the manifest.
    """
    settings = model.settings() | dict(changed)
    for name, file in INPUT_FILES.items():
        if hasattr(settings.get(name), "save"):
            settings[name].save(folder / file)
            settings[name] = file
    city = model.city
    kept_city, settings["within"] = _city_to_keep(model)
    kept_city.save(folder / CITY)
    name = model_name(type(model))
    has_all_inputs = all(settings.get(setting) is None for setting in DATA_SETTINGS)
    content = {
        "model": name,
        "label": model.label,
        "seed": settings.pop("rng"),
        "settings": _described(settings),
        "city": {"name": city.name, "synthetic": city.synthetic, "fingerprint": city.fingerprint},
        "repeatable": ":" not in name and model.is_repeatable and has_all_inputs,
        **_described(model.manifest_entries()),
        "n_parts": 0,
        "mesa_tima": version("mesa-tima"),
        **entries,
    }
    kind, format_version, _ = run_format(model)
    write_manifest(folder / MANIFEST, kind, format_version, content)


def _city_to_keep(model: CityModel) -> tuple[City, str | None]:
    """Return a city and a `within` from which the model's scenario makes the model's city."""
    # A calibration and observed data are checked against the whole city, so that is kept if it will do.
    city, whole = model.city, model.city.whole
    is_part = len(city.zones) < len(whole.zones)
    within = os.path.commonprefix(list(city.zones["zone"])) if is_part else None  # noqa: RUF071
    rebuilt = as_city(whole, within)
    if model.what_if is not None:
        rebuilt = model.what_if.city_with_new_places(rebuilt)
    return (whole, within) if rebuilt.fingerprint == city.fingerprint else (city, None)


def _parquet(table: pd.DataFrame) -> bytes:
    stream = pa.BufferOutputStream()
    rising = [name for name in ("resident", "step", "start", "end") if name in table]
    pq.write_table(
        pa.Table.from_pandas(table, preserve_index=False, nthreads=1),
        stream,
        use_dictionary=[name for name in table if name not in (*rising, "distance_km")],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        write_statistics=["resident"],
        row_group_size=2**22,
    )
    return stream.getvalue().to_pybytes()


def _described(value: Any) -> Any:
    """Make a value fit for JSON. Of data, which may be personal, only a name or a size is told."""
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
        case Path():
            return value.name
        case pd.DataFrame():
            return f"a table of {len(value):,} rows"
    told = {name: getattr(value, name) for name in ("name", "fingerprint") if hasattr(value, name)}
    return told or type(value).__name__
