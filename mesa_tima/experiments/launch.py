"""Running a model of either kind into a folder, split by home zone when it is large."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mesa_tima import defaults
from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.experiments import cluster
from mesa_tima.experiments.resuming import fingerprint, keeping_parts, unfinished_path
from mesa_tima.experiments.runs import DayRun, Run, StepRun
from mesa_tima.files.manifests import manifest_kind, own_files
from mesa_tima.files.outputs import (
    StrPath,
    atomic_output,
    claim_output,
    move_folder,
    refuse_users_files,
    replacing_file,
    resolve_path,
)
from mesa_tima.population import expected_residents
from mesa_tima.population.people import as_residents, people_codes, read_people
from mesa_tima.progress import progress_bar
from mesa_tima.registry import ModelLike, day_model, model_class, new_model, own_classes
from mesa_tima.simulation.crowd import check_memory
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.saving import (
    CITY,
    DATA_SETTINGS,
    INPUT_FILES,
    MANIFEST,
    RESIDENTS,
    model_name,
    part_name,
    result_files,
    run_format,
    write_inputs,
)
from mesa_tima.simulation.settings import default_arguments

MOVES_PER_PART = 5_000_000
_DISK_BYTES_PER_MOVE = 9


def simulate(
    city: City | StrPath,
    model: ModelLike = "tima",
    *,
    out: StrPath,
    rng: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> StepRun | DayRun:
    """Run a model of either kind into a folder.

    A large run is made in parts, which give the same results and are kept if it is interrupted. They run on
    Dask given a `scheduler`, a number of `workers`, or `residents_per_zone="all"`. Residents of your own
    class may affect each other, so its run is split only given one of the first two.

    Args:
        city: A `City`, the path of a saved one, or "example".
        model: A name, a class, or `module:Class`.
        out: The folder to write.
        rng: The seed. By default a fresh one, or that of the unfinished run.
        scheduler: The address of a running Dask scheduler.
        workers: The size of a local Dask cluster.
        overwrite: Replace an earlier run, and discard the parts of one with other inputs.
        **settings: The arguments of the model's constructor.

    Returns:
        The saved run.
    """
    chosen = model_class(model)
    taken = default_arguments(chosen)
    if unknown := settings.keys() - taken.keys():
        raise TimaError(f"{model_name(chosen)} takes no {min(unknown)}. It takes: {', '.join(taken)}.")
    files = [settings.get(name) for name in (*INPUT_FILES, *DATA_SETTINGS)]
    with claim_output(out, overwrite, MANIFEST, inputs=[city, *files]) as folder:
        _check_room(folder, chosen, taken | settings)
        unfinished = unfinished_path(folder)
        if rng is None and manifest_kind(unfinished / MANIFEST):
            rng = Run.load(unfinished).seed
        city = as_city(city, settings.pop("within", None))
        arguments = taken | settings

        is_asked = scheduler is not None or workers is not None
        if (n_moves := chosen.moves_each(arguments)) is None:
            raise TimaError("A run into a folder needs a number of steps or days.")
        may_split = is_asked or not own_classes(chosen)
        counts = _residents_by_zone(city, arguments)
        parts = _split(city, counts, n_moves, unfinished) if may_split else []
        on_dask = may_split and (is_asked or arguments.get("residents_per_zone") == "all")
        if len(parts) > 1 or on_dask:
            # A model of one zone checks the arguments, and reads the files that they name.
            largest = city.zones["zone"].iloc[counts.argmax()]
            probe = new_model(chosen, city, **settings, homes=[largest], rng=rng)
            with cluster.connect(scheduler, workers, [chosen]) if on_dask else nullcontext() as client:
                _start_or_resume(probe, settings, parts, unfinished, overwrite)
                _run_parts(probe, city, settings, parts, unfinished, client)
            move_folder(unfinished, folder, MANIFEST, own_files(unfinished / MANIFEST))
        else:
            whole = new_model(chosen, city, **settings, rng=rng)
            whole.run_model()
            whole.save(folder, overwrite)
        return Run.load(folder)


def simulate_days(city: City | StrPath, model: ModelLike = "tima", **arguments: Any) -> DayRun:
    """Run a day model into a folder, as `simulate` does. Here "tima" is TIMA with a clock."""
    return cast(DayRun, simulate(city, day_model(model), **arguments))


def _check_room(folder: Path, model: type[CityModel], arguments: dict[str, Any]) -> None:
    """Refuse before the work if one of the user's files has a name that the run will need."""
    names = [RESIDENTS, run_format(model).table, f"{CITY}/city.json"]
    names += [file for name, file in INPUT_FILES.items() if arguments.get(name) is not None]
    refuse_users_files(folder, MANIFEST, names)


def _residents_by_zone(city: City, arguments: dict[str, Any]) -> Rows:
    if arguments.get("people") is None:
        per_zone = arguments.get("residents_per_zone", defaults.RESIDENTS_PER_ZONE)
        return expected_residents(city, per_zone, arguments.get("sample"))
    table = read_people(arguments["people"])
    homes = as_residents(table, people_codes(table, city), city)["home_zone"]
    return np.bincount(homes.array.codes, minlength=len(city.zones))


def _split(city: City, counts: Rows, n_moves: int, unfinished: Path) -> list[list[str]]:
    """Group neighbouring zones into parts of about MOVES_PER_PART, if those fit in memory and on the disk."""
    rows = np.flatnonzero(counts)
    part = (counts[rows].cumsum() - 1) // max(1, MOVES_PER_PART // n_moves)
    parts = np.split(rows, np.flatnonzero(np.diff(part)) + 1)
    check_memory(max(int(counts[rows].sum()) for rows in parts), n_moves)
    _check_disk(unfinished, int(counts.sum()) * n_moves)
    zones = city.zones["zone"].to_numpy()
    return [zones[rows].tolist() for rows in parts]


def _check_disk(unfinished: Path, n_moves: int) -> None:
    kept_bytes = sum(file.stat().st_size for file in unfinished.glob("*/part-*.parquet"))
    needed_gb = (n_moves * _DISK_BYTES_PER_MOVE - kept_bytes) / 1e9
    free_gb = shutil.disk_usage(unfinished.parent).free / 1e9
    if needed_gb > free_gb:
        raise TimaError(
            f"The run is too large: {n_moves:,} moves need about {needed_gb:,.1f} GB more of disk, and "
            f"{free_gb:,.1f} GB is free. Use fewer residents, or a shorter run."
        )


def _with_paths(settings: dict[str, Any]) -> dict[str, Any]:
    """Resolve the settings that name files of data, which a worker in another folder must find."""
    files = [name for name in DATA_SETTINGS if isinstance(settings.get(name), str | Path)]
    return settings | {name: resolve_path(settings[name]) for name in files}


def _part_files(model: CityModel, index: int) -> list[str]:
    return [f"{table}/{part_name(index)}" for table in (RESIDENTS, run_format(model).table)]


def _start_or_resume(
    probe: CityModel, settings: dict[str, Any], parts: list[list[str]], unfinished: Path, overwrite: bool
) -> None:
    """Write the run's inputs into `unfinished`. Parts that are there stay only if their inputs were these."""
    given = _with_paths({name: settings[name] for name in sorted(settings) if name not in INPUT_FILES})
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        write_inputs(probe, inputs, {"homes": None}, n_parts=len(parts))
        copies = sorted(file for file in inputs.iterdir() if file.is_file())
        key = fingerprint([type(probe), copies, given, parts])
        if manifest_kind(unfinished / MANIFEST):
            if Run.load(unfinished).manifest.get("inputs_fingerprint") == key:
                (inputs / MANIFEST).unlink()
                shutil.copytree(inputs, unfinished, dirs_exist_ok=True)  # in case they were damaged
                return
            if not overwrite:
                raise TimaError(
                    f"{unfinished} holds part of a run with other inputs. Finish it with its own command, "
                    "or discard it with --overwrite."
                )
    to_come = [name for index in range(len(parts)) for name in _part_files(probe, index)]
    with atomic_output(unfinished, overwrite, MANIFEST) as draft:
        write_inputs(probe, draft, {"homes": None}, n_parts=len(parts), inputs_fingerprint=key, files=to_come)


def _run_parts(
    probe: CityModel, city: City, settings: dict[str, Any], parts: list[list[str]], folder: Path, client: Any
) -> None:
    # The inputs go to the workers as the probe read them, so that those need no shared disk.
    read = (*INPUT_FILES, *DATA_SETTINGS)
    loaded = {name: value for name, value in probe.settings().items() if name in read and name in settings}
    loaded |= getattr(probe, "fitted_settings", {})
    run_part = partial(_run_part, type(probe), city, _with_paths(settings | loaded) | {"rng": probe.seed})
    todo = {
        index: homes
        for index, homes in enumerate(parts)
        if not _are_whole(folder / name for name in _part_files(probe, index))
    }
    failures = []
    with keeping_parts(folder), progress_bar(probe.label, "part", len(parts), len(parts) - len(todo)) as bar:
        for index, files in cluster.results(client, run_part, todo):
            if isinstance(files, BaseException):
                failures.append(files)
                continue
            for name, content in files.items():
                with replacing_file(folder / name / part_name(index)) as draft:
                    draft.write_bytes(content)
            bar.update()
    if failures:
        raise TimaError(
            f"{len(failures)} of {len(parts)} parts failed, the first with {failures[0]!r}. The others are "
            f"in {folder}; the same command carries on from them."
        )


def _are_whole(files: Iterable[Path]) -> bool:
    """Tell whether Parquet files exist to their last byte, which a crash of the machine may have lost."""
    try:
        for file in files:
            pq.read_metadata(file)
    except pa.ArrowException, OSError:
        return False
    return True


def _run_part(
    model: type[CityModel], city: City, settings: dict[str, Any], homes: list[str]
) -> dict[str, bytes]:
    part = new_model(model, city, **settings, homes=homes)
    part.run_model()
    return result_files(part)
