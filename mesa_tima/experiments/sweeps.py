"""A grid of models, parameters and seeds, run on Dask into one table."""

import difflib
import hashlib
import itertools
import json
import shutil
import tempfile
import tomllib
from collections.abc import Collection, Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.experiments import cluster
from mesa_tima.experiments.resuming import parts_kept, unfinished_path
from mesa_tima.files.outputs import (
    StrPath,
    atomic_output,
    check_output,
    read_manifest,
    write_csv,
    write_manifest,
)
from mesa_tima.metrics import as_observed
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.priors import as_priors
from mesa_tima.priors.calibration import as_calibration
from mesa_tima.priors.table import SHIPPED
from mesa_tima.progress import progress_bar
from mesa_tima.registry import day_model
from mesa_tima.registry import model_class as model_named
from mesa_tima.simulation.model import as_seed
from mesa_tima.simulation.settings import default_arguments, setting_names

MAX_RUNS = 100_000
_FORMAT_VERSION = 1
_KEYS = ("city", "models", "day_models", "seeds", "observed", "parameters")


def sweep(
    grid: StrPath,
    *,
    out: StrPath,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run the grid in a TOML file, and write a row for each run to `out` (CSV, or Parquet by its suffix).

    A run that fails has its reason in the `error` column. Finished runs are kept until all have succeeded,
    so calling this again does only what is left.
    """
    check_output(out, overwrite)
    grid = Path(grid)
    plan = _read_plan(grid)
    runs = _expand(plan, grid)
    city = as_city(_beside(grid, plan["city"], ["example"]))
    observed_files = [_beside(grid, name) for name in _listed(plan.get("observed", []))]
    if is_timed := "day_models" in plan:
        if len(observed_files) > 1:
            raise TimaError(f"{grid}: day models are scored against one observed file.")
        observed: Any = as_trajectories(observed_files[0], city) if observed_files else None
    else:
        observed = as_observed(observed_files, city) if observed_files else None
    loaders: dict[str, Any] = {"priors": as_priors, "calibration": as_calibration, "streets": Path}
    loaders["trajectories"] = partial(as_trajectories, city=city)
    inputs = {
        (name, value): load(_beside(grid, value, SHIPPED))
        for name, load in loaders.items()
        for value in {str(run[name]) for run in runs if name in run}
    }

    # A result is named by everything that went into it, so an edited grid reuses just what still holds.
    digests = {key: _digest(loaded) for key, loaded in inputs.items()}
    common = [
        version("mesa-tima"),
        city.fingerprint,
        *map(_file_digest, observed_files),
        *["days"] * is_timed,
    ]
    unfinished = unfinished_path(out)
    files = []
    for run in runs:
        identity = [common, run, [digests[name, str(run[name])] for name in loaders if name in run]]
        files.append(
            unfinished / f"{hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()}.json"
        )
    todo = {file: run for file, run in zip(files, runs, strict=True) if not file.exists()}
    run_one = partial(_run_one, day_model if is_timed else model_named, city, observed, inputs)
    errors = _run_all(run_one, todo, len(runs), scheduler, workers)

    rows = [
        run | {"error": errors[file]}
        if file in errors
        else run | read_manifest(file, "sweep row", _FORMAT_VERSION)["results"]
        for run, file in zip(runs, files, strict=True)
    ]
    leading = ["model", *plan["parameters"], "seed", "error"]
    table = pd.DataFrame(rows).reindex(columns=list(dict.fromkeys(itertools.chain(leading, *rows))))
    with parts_kept(unfinished):
        _write_table(table, Path(out), overwrite)
    if not errors:
        shutil.rmtree(unfinished)
    return table


def _read_plan(grid: Path) -> dict[str, Any]:
    try:
        plan = tomllib.loads(grid.read_text("utf-8-sig"))
    except ValueError as error:
        raise TimaError(f"{grid} is not valid TOML in UTF-8: {error}") from None
    _refuse_unknown(grid, "key", plan, _KEYS)
    if not isinstance(plan.get("city"), str) or "seeds" not in plan:
        raise TimaError(f'{grid} needs a city and seeds, such as city = "nyc" and seeds = [1, 2, 3].')
    if {"models", "day_models"} <= plan.keys():
        raise TimaError(f"{grid} has both models and day_models, whose scores differ. Make it two grids.")
    if not isinstance(plan.setdefault("parameters", {}), dict):
        raise TimaError(f"{grid}: parameters must be a table, headed [parameters].")
    return plan


def _expand(plan: dict[str, Any], grid: Path) -> list[dict[str, Any]]:
    """Every combination. A model is not run again for a parameter that it does not take."""
    key, named = ("day_models", day_model) if "day_models" in plan else ("models", model_named)
    models = {name: setting_names(named(str(name))) for name in _listed(plan.get(key, "tima"))}
    axes = {name: _listed(values) for name, values in plan["parameters"].items()}
    axes["seed"] = [as_seed(seed) for seed in _listed(plan["seeds"])]
    for name, values in {key: models, **axes}.items():
        if not values:
            raise TimaError(f"{grid}: {name} has no values.")
    _refuse_unknown(grid, "parameter", plan["parameters"], dict.fromkeys(itertools.chain(*models.values())))
    runs: list[dict[str, Any]] = []
    for model, taken in models.items():
        names = [name for name in axes if name in (*taken, "seed")]
        combinations = itertools.islice(itertools.product(*(axes[name] for name in names)), MAX_RUNS + 1)
        runs += ({"model": model, **dict(zip(names, values, strict=True))} for values in combinations)
    if len(runs) > MAX_RUNS:
        raise TimaError(f"{grid} has more than {MAX_RUNS:,} runs, which is the limit.")
    return runs


def _refuse_unknown(grid: Path, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, known, 1))
            raise TimaError(f"{grid}: unknown {kind} {name!r}.{hint} Known: {', '.join(known)}.")


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _beside(grid: Path, name: str, built_in: Collection[str] = ()) -> Any:
    return name if name in built_in else grid.parent / Path(str(name)).expanduser()


def _file_digest(path: Path) -> str:
    if path.is_dir():
        return "".join(map(_file_digest, sorted(path.iterdir())))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(saveable: Any) -> str:
    if isinstance(saveable, Trajectories | Path):
        return _file_digest(saveable) if isinstance(saveable, Path) else saveable.fingerprint
    with tempfile.TemporaryDirectory() as scratch:
        saveable.save(Path(scratch, "input"))
        return _file_digest(Path(scratch, "input"))


def _run_all(
    run_one: Any, todo: dict[Path, Any], n_runs: int, scheduler: str | None, workers: int | None
) -> dict[Path, str]:
    """Keep each result in its file, and return why the others failed."""
    errors = {}
    with (
        cluster.connect(scheduler, workers) as client,
        progress_bar("Sweep", "run", n_runs, n_runs - len(todo)) as bar,
    ):
        for file, result in cluster.results(client, run_one, todo):
            if isinstance(result, BaseException):
                errors[file] = str(result) if isinstance(result, TimaError) else repr(result)
            else:
                with parts_kept(file.parent), atomic_output(file, overwrite=True) as draft:
                    write_manifest(draft, "sweep row", _FORMAT_VERSION, {"results": result})
            bar.update()
    return errors


def _run_one(
    named: Any, city: City, observed: Any, inputs: dict[tuple[str, str], Any], run: dict[str, Any]
) -> dict[str, Any]:
    settings = {name: inputs.get((name, str(value)), value) for name, value in run.items()}
    model_class, seed = named(settings.pop("model")), settings.pop("seed")
    model = model_class(city, **default_arguments(model_class) | settings, observed=observed, rng=seed)
    model.run_model()
    (last,) = model.datacollector.get_model_vars_dataframe().tail(1).to_dict("records")
    return {name: None if pd.isna(value) else value for name, value in last.items()}


def _write_table(table: pd.DataFrame, out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".parquet":
        return write_csv(table, out, overwrite)
    # A parameter may mix types, as in residents_per_zone = [10, "all"].
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
    with atomic_output(out, overwrite) as draft:
        table.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
