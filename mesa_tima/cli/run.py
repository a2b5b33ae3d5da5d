"""`mesa-tima run`, `mesa-tima days run` and `mesa-tima sweep`."""

import sys
import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import (
    CityName,
    Cluster,
    DayModelOptions,
    File,
    Output,
    Within,
    flag_of,
    given,
    option,
    option_group,
)
from mesa_tima.cli.root import commands, days
from mesa_tima.errors import TimaError
from mesa_tima.registry import DAY_MODELS, STEP_MODELS, day_model, model_class

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel

_OWN_MODEL = "or module:Class for one of your own."
_FLAGS = {"n_steps": "steps", "n_days": "days", "timeout_s": "timeout"}


@option_group("The run", rank=0)
class RunSettings:
    """The settings that both kinds of model take. Each field is a constructor's argument."""

    scenario: Annotated[str | None, option(metavar="NAME|FILE")] = None
    "What changes: a shipped scenario, such as pandemic or blizzard, or a TOML file."
    priors: Annotated[str | None, option(default=defaults.PRIORS, metavar="NAME|FILE")] = None
    "TIMA's priors: routine, pandemic or a priors file."
    calibration: File = None
    'A file from "mesa-tima calibrate".'
    residents_per_zone: Annotated[
        int | Literal["all"] | None,
        option(default=defaults.RESIDENTS_PER_ZONE, metavar="N|all", show_choices=False),
    ] = None
    "Residents to simulate in each zone, or all of its inhabitants."
    within: Within = None
    rng: Annotated[int | None, option("--seed", "a fresh one, recorded in run.json")] = None
    "The seed."
    others: Annotated[list[str] | None, option("--set", metavar="NAME=VALUE")] = None
    "Any other setting of the model, such as alpha=1.5. It may be repeated."


@option_group("Step models", rank=0)
class StepSettings:
    """The settings that only step models take."""

    n_steps: Annotated[int | None, option("--steps", defaults.N_STEPS)] = None
    "Steps to simulate. The default stands for a week."


@option_group("Day models", rank=0)
class DaySettings:
    """The settings that only day models take."""

    n_days: Annotated[int | None, option("--days", defaults.N_DAYS)] = None
    "Days to simulate."
    start_date: Annotated[str | None, option(default=defaults.START_DATE, metavar="DATE")] = None
    "The first day."
    sample: Annotated[float | None, option(metavar="SHARE")] = None
    "Simulate this share of the households, equally weighted, such as 0.1."
    people: File = None
    "Your own synthetic population, in place of one drawn from the census."
    survey: File = None
    "Your own travel survey, in place of the shipped diaries."


@commands.command
def run(
    city: CityName,
    /,
    *,
    model: Annotated[str, option(help=f"{', '.join(STEP_MODELS)}, a day model, {_OWN_MODEL}")] = "tima",
    output: Output,
    settings: RunSettings = RunSettings(),
    steps: StepSettings = StepSettings(),
    timed: DaySettings = DaySettings(),
    day_options: DayModelOptions = DayModelOptions(),
    cluster: Cluster = Cluster(),
) -> None:
    """Simulate a city into a run folder."""
    with output.claim("run.json"):
        _simulate(
            city, model, model_class(model), given(settings, steps, timed), day_options, output, cluster
        )


@days.command(name="run")
def run_days(
    city: CityName,
    /,
    *,
    model: Annotated[str, option(help=f"tima, {', '.join(DAY_MODELS[1:])}, {_OWN_MODEL}")] = "tima",
    output: Output,
    settings: RunSettings = RunSettings(),
    timed: DaySettings = DaySettings(),
    day_options: DayModelOptions = DayModelOptions(),
    cluster: Cluster = Cluster(),
) -> None:
    """Simulate a city's timed days into a run folder."""
    with output.claim("run.json"):
        _simulate(city, model, day_model(model), given(settings, timed), day_options, output, cluster)


def _simulate(
    city: str,
    name: str,
    model: type[CityModel],
    settings: dict[str, Any],
    day_options: DayModelOptions,
    output: Output,
    cluster: Cluster,
) -> None:
    from mesa_tima.experiments.launch import simulate
    from mesa_tima.experiments.runs import DayRun
    from mesa_tima.population import population_notes

    settings = model_arguments(city, name, model, settings, day_options)
    run = simulate(city, model, **settings | given(output, cluster))
    if isinstance(run, DayRun):
        assumed = population_notes(run.city, settings.get("people"))
        for note in (*assumed, *run.manifest.get("notes", ())):
            print(note)
        _print_numbers("Fitted", run.fitted)
        _print_numbers("Diagnostics", run.diagnostics)
    print(f"{run.summary}. Wrote {output.out}")


def model_arguments(
    city: str, name: str, model: type[CityModel], settings: dict[str, Any], day_options: DayModelOptions
) -> dict[str, Any]:
    """Turn a command's options into a model's arguments, refusing an option that the model does not take.

    Args:
        city: The city, as the user named it.
        name: The model, as the user named it.
        model: Its class.
        settings: What `given` returns for `RunSettings`, `StepSettings` or `DaySettings`.
        day_options: The options that only day models take.
    """
    from mesa_tima.files.validation import suggestion
    from mesa_tima.simulation.settings import setting_names

    settings = dict(settings)
    others = dict(map(_setting, settings.pop("others", [])))
    taken = ["rng", *setting_names(model)]
    taken += given(day_options.server) if "llm" in taken else []
    options = given(day_options.planning, day_options.server, trajectories=day_options.real.trajectories)
    for setting, value in (settings | options).items():
        if setting not in taken:
            raise TimaError(f"--model {name} takes no {flag_of(_FLAGS.get(setting, setting), value)}.")
    if unknown := others.keys() - setting_names(model):
        raise TimaError(
            f"{name} has no setting {min(unknown)!r}.{suggestion(min(unknown), setting_names(model))}"
        )
    if {"sample", "residents_per_zone"} <= settings.keys():
        raise TimaError("Give --sample or --residents-per-zone, not both.")
    return settings | day_options.read(city, settings.get("within")) | others


def _setting(text: str) -> tuple[str, Any]:
    """Split NAME=VALUE. The value is read as in a sweep's file, and text needs no quotes."""
    name, has_value, value = text.partition("=")
    if not has_value:
        raise TimaError(f"--set takes NAME=VALUE, such as alpha=1.5, not {text!r}.")
    as_toml = value.lower() if value in ("True", "False") else value
    try:
        return name.strip().replace("-", "_"), tomllib.loads(f"value = {as_toml}")["value"]
    except tomllib.TOMLDecodeError:
        return name.strip().replace("-", "_"), value


def _print_numbers(title: str, values: Mapping[str, Any]) -> None:
    numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
    if numbers:
        print(title, *(f"{name:<24}{round(value, 3):,}" for name, value in numbers.items()), sep="\n  ")


@commands.command
def sweep(grid: str, /, *, output: Output, cluster: Cluster = Cluster()) -> int:
    """Run a grid of models, parameters and seeds on Dask, and write one row for each run.

    Args:
        grid: A TOML file with city, models, seeds, observed and [parameters].
        output: The .csv or .parquet file to write.
        cluster: Where the runs are made.
    """
    from mesa_tima.experiments import sweeps

    table = sweeps.sweep(grid, **given(output, cluster))
    failed = table[table["error"].notna()]
    for row in failed.to_dict("records"):
        settings = [f"{name}={row[name]}" for name in table.loc[:, :"seed"].dropna(axis=1, how="all")]
        print(f"mesa-tima: failed: {', '.join(settings)}: {row['error']}", file=sys.stderr)
    print(f"{len(table) - len(failed):,} of {len(table):,} runs succeeded. Wrote {output.out}")
    return int(len(failed) > 0)
