"""Running a model into a folder, split by home zone when it is large."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.experiments import cluster
from mesa_tima.experiments.resuming import keep, parts_kept, unfinished_path
from mesa_tima.experiments.runs import INPUT_FILES, MANIFEST, Run, RunFolder, part_name
from mesa_tima.files.outputs import StrPath, atomic_output, check_output
from mesa_tima.population import resident_counts
from mesa_tima.progress import progress_bar
from mesa_tima.registry import model_class as model_named
from mesa_tima.simulation.crowd import check_memory
from mesa_tima.simulation.saving import result_files, write_inputs
from mesa_tima.simulation.settings import default_arguments, setting_names
from mesa_tima.simulation.step_model import MobilityModel

MOVES_PER_PART = 5_000_000
_DISK_BYTES_PER_MOVE = 9
_FILES = (*INPUT_FILES, "trajectories")


def simulate(city: City | StrPath, model: str = "tima", *, out: StrPath, **settings: Any) -> Run:
    """Run a model, given by name and its constructor's `settings`, into the folder `out`.

    It also takes `overwrite`, `scheduler` and `workers`. A large run is made in parts, which give the same
    visits and are kept if it is interrupted. They run on Dask if there is a `scheduler`, a number of
    `workers`, or a resident for every inhabitant.
    """
    run_into_folder(city, model, model_named(model), Run, out=out, **settings)
    return Run.load(out)


def run_into_folder(
    city: City | StrPath,
    model: str,
    model_class: type[MobilityModel],
    run_class: type[RunFolder],
    *,
    out: StrPath,
    rng: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> None:
    if unknown := settings.keys() - setting_names(model_class):
        raise TimaError(
            f"{model} takes no {min(unknown)}. It takes: {', '.join(setting_names(model_class))}."
        )
    check_output(out, overwrite, MANIFEST)
    unfinished = unfinished_path(out)
    if rng is None and (unfinished / MANIFEST).is_file():
        rng = run_class.load(unfinished).seed

    city, table = as_city(city, settings.pop("within", None)), run_class.table
    arguments = default_arguments(model_class) | settings
    if (n_moves := model_class.moves_each(arguments)) is None:
        raise TimaError("A run into a folder needs a number of steps or days.")
    counts = resident_counts(city, arguments["residents_per_zone"])
    parts = _split(city, counts, n_moves)
    on_dask = scheduler is not None or workers is not None or arguments["residents_per_zone"] == "all"
    if (len(parts) == 1 and not on_dask) or arguments.get("people") is not None:
        whole = model_class(city, **arguments, rng=rng)
        whole.run_model()
        return whole.save(out, overwrite)

    _check_disk(unfinished / table, int(counts.sum()) * n_moves)
    # A model of one zone checks the arguments, and reads the files that they name.
    largest = city.zones["zone"][city.zones["population"].idxmax()]
    probe = model_class(city, **arguments, homes=[largest], rng=rng)
    read = {name: value for name, value in probe.settings().items() if name in (*_FILES, "rng")}
    run_part = partial(_run_part, model_class, city, arguments | read)
    with ExitStack() as stack:
        client = stack.enter_context(cluster.connect(scheduler, workers)) if on_dask else None
        _start_or_resume(probe, unfinished, len(parts), overwrite)
        todo = {i: homes for i, homes in enumerate(parts) if not (unfinished / table / part_name(i)).exists()}
        in_turn = ((i, run_part(homes)) for i, homes in todo.items())
        finished = cluster.results(client, run_part, todo) if client else in_turn
        with parts_kept(unfinished):
            _keep_parts(finished, unfinished, probe.label, len(parts), len(parts) - len(todo))
    for draft in unfinished.glob("*/.*.draft"):  # left by a kill
        shutil.rmtree(draft)
    with atomic_output(out, overwrite, MANIFEST) as draft:
        draft.rmdir()
        unfinished.rename(draft)


def _split(city: City, counts: np.ndarray, n_steps: int) -> list[list[str]]:
    """Runs of neighbouring zones, of about MOVES_PER_PART each."""
    rows = np.flatnonzero(counts)
    part = (counts[rows].cumsum() - 1) // max(1, MOVES_PER_PART // n_steps)
    parts = np.split(rows, np.flatnonzero(np.diff(part)) + 1)
    check_memory(max(int(counts[rows].sum()) for rows in parts), n_steps)
    zones = city.zones["zone"].to_numpy()
    return [zones[rows].tolist() for rows in parts]


def _check_disk(results: Path, n_moves: int) -> None:
    kept_bytes = sum(file.stat().st_size for file in results.glob("*.parquet"))
    needed_gb = (n_moves * _DISK_BYTES_PER_MOVE - kept_bytes) / 1e9
    free_gb = shutil.disk_usage(next(folder for folder in results.parents if folder.exists())).free / 1e9
    if needed_gb > free_gb:
        raise TimaError(
            f"The run is too large: {n_moves:,} moves need about {needed_gb:,.1f} GB more of disk, and "
            f"{free_gb:,.1f} GB is free. Use fewer residents, or a shorter run."
        )


def _start_or_resume(probe: MobilityModel, unfinished: Path, n_parts: int, overwrite: bool) -> None:
    if (unfinished / MANIFEST).is_file():
        with tempfile.TemporaryDirectory() as scratch:
            write_inputs(probe, Path(scratch), n_parts, homes=None)
            names = [name for name in (MANIFEST, *INPUT_FILES.values()) if Path(scratch, name).exists()]
            if filecmp.cmpfiles(scratch, unfinished, names, shallow=False)[0] == names:
                return
        if not overwrite:
            raise TimaError(
                f"{unfinished} holds part of a run with other inputs. Finish it with its own command, or "
                "discard it with --overwrite."
            )
    with atomic_output(unfinished, overwrite, MANIFEST) as folder:
        write_inputs(probe, folder, n_parts, homes=None)


def _run_part(
    model_class: type[MobilityModel], city: City, settings: dict[str, Any], homes: list[str]
) -> dict[str, bytes]:
    model = model_class(city, **settings, homes=homes)
    model.run_model()
    return result_files(model)


def _keep_parts(finished: Iterable[tuple[int, Any]], folder: Path, label: str, total: int, done: int) -> None:
    failures = []
    with progress_bar(label, "part", total, done) as bar:
        for index, files in finished:
            if isinstance(files, BaseException):
                failures.append(files)
                continue
            for name, content in files.items():
                keep(folder / name / part_name(index), content)
            bar.update()
    if failures:
        raise TimaError(
            f"{len(failures)} of {total} parts failed, the first with {failures[0]!r}. The others are in "
            f"{folder}; the same command carries on from them."
        )
