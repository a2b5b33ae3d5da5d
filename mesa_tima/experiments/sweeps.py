"""A grid of models, parameters and seeds, run on Dask into one table."""

import itertools
import math
import tomllib
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, BeforeValidator, Field, InstanceOf, NonNegativeInt

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.experiments import cluster
from mesa_tima.experiments.grid import run_grid
from mesa_tima.experiments.resuming import fingerprint, keeping_parts, unfinished_path
from mesa_tima.files.locks import remove_if_empty
from mesa_tima.files.manifests import manifest_kind
from mesa_tima.files.outputs import (
    StrPath,
    atomic_output,
    claim_output,
    csv_text,
    read_manifest,
    replacing_file,
    resolve_path,
    write_manifest,
)
from mesa_tima.files.validation import suggestion, validated
from mesa_tima.metrics.scores import evaluate
from mesa_tima.observed import Records, as_observed
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.priors import as_priors
from mesa_tima.priors.calibration import as_calibration
from mesa_tima.priors.table import SHIPPED as SHIPPED_PRIORS
from mesa_tima.registry import day_model, model_class, new_model
from mesa_tima.scenarios import SHIPPED as SHIPPED_SCENARIOS
from mesa_tima.scenarios import as_scenario
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.saving import DATA_SETTINGS, INPUT_FILES, model_name
from mesa_tima.simulation.settings import setting_names

MAX_RUNS = 100_000
_ROW_KIND, _ROW_VERSION = "sweep row", 1


def _listed(values: Any) -> list[Any]:
    values = list(values) if isinstance(values, list | tuple | range) else [values]
    if not values:
        raise ValueError("has no values.")
    return values


type OneOrMore[T] = Annotated[list[T], BeforeValidator(_listed)]


class _Grid(BaseModel, extra="forbid"):
    city: Any
    models: OneOrMore[str | InstanceOf[type]] = []
    day_models: OneOrMore[str | InstanceOf[type]] = []
    seeds: OneOrMore[Annotated[NonNegativeInt, Field(strict=True)]]
    observed: OneOrMore[str | Path] = []
    parameters: dict[str, OneOrMore[Any]] = {}


def sweep(
    grid: StrPath | Mapping[str, Any],
    *,
    out: StrPath,
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run every combination of models, parameters and seeds on Dask, and write one row for each run.

    A run that fails has its reason in the `error` column. Finished runs are kept until all have succeeded,
    so calling this again does only what is left.

    Args:
        grid: A TOML file, or a dict with the same keys, whose `models` may also be classes.
        out: The table's file: Parquet if its suffix says so, and otherwise CSV.
        scheduler: The address of a running Dask scheduler.
        workers: The size of a local Dask cluster.
        overwrite: Replace an earlier sweep's table.

    Returns:
        The table.
    """
    with claim_output(out, overwrite, is_ours=_is_sweep_table) as target:
        plan, source, folder = _read_grid(grid)
        models = _models(plan, folder)
        combinations = _combinations(plan, models, source)
        city = as_city(_located(plan.city, folder, ["example"]))
        observed_files = [resolve_path(name, folder) for name in plan.observed]
        observed = as_observed(observed_files, city) if observed_files else None
        values = {
            name: [_loaded(name, value, folder, city) for value in axis]
            for name, axis in plan.parameters.items()
        }

        # A result is named by everything that went into it, so an edited grid reuses just what still holds.
        unfinished = unfinished_path(target)
        common = fingerprint([version("mesa-tima"), city, observed_files])
        code = {name: fingerprint(model) for name, model in models.items()}
        digests = {name: list(map(fingerprint, axis)) for name, axis in values.items()}
        factories, files, rows = {}, {}, {}
        for label, (model, choices) in enumerate(combinations):
            factories[label] = partial(new_model, models[model], city, **_chosen(values, choices))
            for seed in plan.seeds:
                key = fingerprint([common, code[model], _chosen(digests, choices), seed])
                files[label, seed] = unfinished / f"{key}.json"
                rows[label, seed] = {"model": model, **_chosen(plan.parameters, choices), "seed": seed}

        with cluster.connect(scheduler, workers, models.values()) as client, keeping_parts(unfinished):
            for run, results in _run_all(factories, plan.seeds, observed, files, client).items():
                rows[run] = {name: _cell(value) for name, value in rows[run].items()} | results
            leading = ["model", *plan.parameters, "seed", "error"]
            columns = list(dict.fromkeys(itertools.chain(leading, *rows.values())))
            table = pd.DataFrame(list(rows.values())).reindex(columns=columns)
            _write_table(table, target, overwrite)
        if table["error"].isna().all():
            for file in unfinished.glob("*.json"):
                if manifest_kind(file) == _ROW_KIND:
                    file.unlink()
            remove_if_empty(unfinished)
    return table


def _read_grid(grid: StrPath | Mapping[str, Any]) -> tuple[_Grid, str, Path]:
    """Return the grid, its name in messages, and the folder from which its paths start."""
    if isinstance(grid, Mapping):
        return validated(_Grid, dict(grid), "The grid"), "The grid", Path.cwd()
    file = resolve_path(grid)
    try:
        content = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise TimaError(f"{grid} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise TimaError(f"{grid} is not valid TOML in UTF-8: {error}") from None
    return validated(_Grid, content, grid), str(grid), file.parent


def _models(plan: _Grid, folder: Path) -> dict[str, type[CityModel]]:
    """Find the grid's classes, by their name in the table."""
    models: dict[str, type[CityModel]] = {}
    listed = plan.models if plan.models or plan.day_models else ["tima"]
    for find, names in ((model_class, listed), (day_model, plan.day_models)):
        for name in names:
            found = find(name, folder)
            label = name if isinstance(name, str) and name not in models else model_name(found)
            if models.setdefault(label, found) is not found:
                raise TimaError(f"Two of the grid's models are called {label}.")
    return models


def _combinations(
    plan: _Grid, models: Mapping[str, type[CityModel]], source: str
) -> list[tuple[str, dict[str, int]]]:
    """List each model with each choice of a position on the axes of the parameters that it takes."""
    taken = {name: setting_names(model) for name, model in models.items()}
    known = list(dict.fromkeys(itertools.chain(*taken.values())))
    for name in plan.parameters:
        if name not in known:
            raise TimaError(f"{source}: unknown parameter {name!r}.{suggestion(name, known)}")
    axes = {
        model: {name: range(len(axis)) for name, axis in plan.parameters.items() if name in names}
        for model, names in taken.items()
    }
    if len(plan.seeds) * sum(math.prod(map(len, own.values())) for own in axes.values()) > MAX_RUNS:
        raise TimaError(f"{source} has more than {MAX_RUNS:,} runs, which is the limit.")
    return [
        (model, dict(zip(own, positions, strict=True)))
        for model, own in axes.items()
        for positions in itertools.product(*own.values())
    ]


def _chosen(axes: Mapping[str, list[Any]], choices: Mapping[str, int]) -> dict[str, Any]:
    return {name: axes[name][position] for name, position in choices.items()}


def _located(value: Any, folder: Path, shipped: Any = ()) -> Any:
    is_path = isinstance(value, str | Path) and value not in shipped
    return resolve_path(value, folder) if is_path else value


def _loaded(name: str, value: Any, folder: Path, city: City) -> Any:
    """Read a parameter that names a file, so that a bad one stops the sweep before its first run."""
    if name not in (*INPUT_FILES, *DATA_SETTINGS):
        return value
    if value is None or value == "none":  # TOML has no null
        return None
    if name == "priors":
        return as_priors(_located(value, folder, SHIPPED_PRIORS))
    if name == "scenario":
        return as_scenario(_located(value, folder, SHIPPED_SCENARIOS))
    source = _located(value, folder)
    if name == "calibration":
        return as_calibration(source)
    if name == "trajectories":
        return as_trajectories(source, city)
    if isinstance(source, Path) and not source.exists():
        raise TimaError(f"{source} does not exist.")
    return source


def _run_all(
    factories: Mapping[int, Any],
    seeds: list[int],
    observed: Records | None,
    files: Mapping[tuple[int, int], Path],
    client: Any,
) -> dict[tuple[int, int], dict[str, Any]]:
    """Make the runs whose file is missing or damaged. Return each run's results, or its `error`."""
    results = {
        run: read_manifest(file, _ROW_KIND, _ROW_VERSION)["results"]
        for run, file in files.items()
        if manifest_kind(file) == _ROW_KIND
    }

    def note_failure(label: int, seed: int, error: BaseException) -> None:
        results[label, seed] = {"error": str(error) if isinstance(error, TimaError) else repr(error)}

    measure = partial(_measures, observed)
    for label, seed, row in run_grid(
        factories, seeds, measure, title="Sweep", client=client, done=set(results), on_failure=note_failure
    ):
        with replacing_file(files[label, seed]) as draft:
            write_manifest(draft, _ROW_KIND, _ROW_VERSION, {"results": row})
        results[label, seed] = row
    return results


def _measures(observed: Records | None, label: int, seed: int, model: CityModel) -> dict[str, Any]:
    (last,) = model.datacollector.get_model_vars_dataframe().tail(1).to_dict("records")
    if observed is not None:
        last |= evaluate(model, observed).to_dict()
    return {name: _cell(value) for name, value in last.items()}


def _cell(value: Any) -> Any:
    """Make a value fit for JSON and for a table: a number, text, or None."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    return str(getattr(value, "name", value))


def _is_sweep_table(path: Path) -> bool:
    try:
        table = pd.read_parquet(path) if path.suffix.lower() == ".parquet" else pd.read_csv(path, nrows=0)
    except ValueError:
        return False
    return {"model", "seed", "error"} <= set(table)


def _write_table(table: pd.DataFrame, out: Path, overwrite: bool) -> None:
    with atomic_output(out, overwrite, is_ours=_is_sweep_table) as draft:
        if out.suffix.lower() == ".parquet":
            # A parameter may mix types, as in residents_per_zone = [10, "all"].
            mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
            table.astype(dict.fromkeys(mixed, "string")).to_parquet(draft, index=False)
        else:
            draft.write_text(csv_text(table), "utf-8")
