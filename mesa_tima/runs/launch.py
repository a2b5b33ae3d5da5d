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
from mesa_tima.outputs import StrPath, atomic_output, check_output
from mesa_tima.population import resident_counts
from mesa_tima.progress import progress_bar
from mesa_tima.runs import cluster
from mesa_tima.runs.folder import INPUT_FILES, MANIFEST, RESIDENTS, VISITS, Run, part_name
from mesa_tima.runs.resuming import keep, parts_kept, unfinished_path
from mesa_tima.runs.writing import parquet_bytes, write_inputs
from mesa_tima.simulation import MODELS, MobilityModel
from mesa_tima.simulation.movement import check_memory
from mesa_tima.simulation.signatures import setting_names

MOVES_PER_PART = 5_000_000
_DISK_BYTES_PER_MOVE = 9


def model_named(name: str) -> type[MobilityModel]:
    if name not in MODELS:
        raise TimaError(f"There is no model {name!r}. Use one of: {', '.join(MODELS)}.")
    return MODELS[name]


def simulate(
    city: City | StrPath,
    model: str = "tima",
    *,
    out: StrPath,
    rng: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Run:
    """Run a model, given by name and its constructor's `settings`, into the folder `out`.

    A large run is made in parts, which give the same visits and are kept if it is interrupted. They run on
    Dask if there is a `scheduler`, a number of `workers`, or a resident for every inhabitant.
    """
    model_class = model_named(model)
    if unknown := settings.keys() - setting_names(model_class):
        raise TimaError(
            f"{model} takes no {min(unknown)}. It takes: {', '.join(setting_names(model_class))}."
        )
    check_output(out, overwrite, MANIFEST)
    unfinished = unfinished_path(out)
    if rng is None and (unfinished / MANIFEST).is_file():
        rng = Run.load(unfinished).seed

    # A model of one zone checks the arguments, and reads the files that they name.
    probe = _probe(model_class, city, settings, rng)
    settings = {name: value for name, value in probe.settings().items() if name != "homes"}
    counts = resident_counts(probe.city, probe.residents_per_zone)
    parts = _split(probe.city, counts, settings["n_steps"])
    on_dask = scheduler is not None or workers is not None or probe.residents_per_zone == "all"
    if len(parts) == 1 and not on_dask:
        whole = model_class(probe.city, **settings)
        whole.run_model()
        whole.save(out, overwrite)
        return Run.load(out)

    _check_disk(unfinished, int(counts.sum()) * settings["n_steps"])
    run_part = partial(_run_part, model_class, probe.city, settings)
    with ExitStack() as stack:
        client = stack.enter_context(cluster.connect(scheduler, workers)) if on_dask else None
        _start_or_resume(probe, unfinished, len(parts), overwrite)
        todo = {
            i: homes for i, homes in enumerate(parts) if not (unfinished / VISITS / part_name(i)).exists()
        }
        in_turn = ((i, run_part(homes)) for i, homes in todo.items())
        finished = cluster.results(client, run_part, todo) if client else in_turn
        with parts_kept(unfinished):
            _keep_parts(finished, unfinished, probe.label, len(parts), len(parts) - len(todo))
    for draft in unfinished.glob("*/.*.draft"):  # left by a kill
        shutil.rmtree(draft)
    with atomic_output(out, overwrite, MANIFEST) as draft:
        draft.rmdir()
        unfinished.rename(draft)
    return Run.load(out)


def _probe(model_class: type[MobilityModel], city: Any, settings: dict[str, Any], rng: Any) -> MobilityModel:
    if settings.get("n_steps", 1) is None:
        raise TimaError("A run into a folder needs a number of steps.")
    city = as_city(city, settings.get("within"))
    largest = city.zones["zone"][city.zones["population"].idxmax()]
    return model_class(city, **settings, homes=[largest], rng=rng)


def _split(city: City, counts: np.ndarray, n_steps: int) -> list[list[str]]:
    """Runs of neighbouring zones, of about MOVES_PER_PART each."""
    rows = np.flatnonzero(counts)
    part = (counts[rows].cumsum() - 1) // max(1, MOVES_PER_PART // n_steps)
    parts = np.split(rows, np.flatnonzero(np.diff(part)) + 1)
    check_memory(max(int(counts[rows].sum()) for rows in parts), n_steps)
    zones = city.zones["zone"].to_numpy()
    return [zones[rows].tolist() for rows in parts]


def _check_disk(unfinished: Path, n_moves: int) -> None:
    kept_bytes = sum(file.stat().st_size for file in unfinished.glob(f"{VISITS}/*.parquet"))
    needed_gb = (n_moves * _DISK_BYTES_PER_MOVE - kept_bytes) / 1e9
    free_gb = shutil.disk_usage(next(folder for folder in unfinished.parents if folder.exists())).free / 1e9
    if needed_gb > free_gb:
        raise TimaError(
            f"The run is too large: {n_moves:,} moves need about {needed_gb:,.1f} GB more of disk, and "
            f"{free_gb:,.1f} GB is free. Use fewer residents or steps."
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
    # Visits go last, since their file marks the part as done.
    return {RESIDENTS: parquet_bytes(model.population), VISITS: parquet_bytes(model.movement.build_visits())}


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
