"""`mesa-tima what-if`: run a city with and without a scenario, and report the difference."""

from typing import Annotated, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import CityName, DayModelOptions, File, Output, Within, given, option
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.cli.run import DaySettings, StepSettings, model_arguments
from mesa_tima.registry import model_class
from mesa_tima.viz.files import WHAT_IF_FILES, claim_report


@commands.command
def what_if(
    city: CityName,
    /,
    *,
    scenario: Annotated[str, option(metavar="NAME|FILE")],
    model: str = defaults.WHAT_IF_MODEL,
    seeds: int = defaults.N_WHAT_IF_SEEDS,
    seed: int = defaults.SEED,
    priors: Annotated[str | None, option(default=defaults.PRIORS, metavar="NAME|FILE")] = None,
    calibration: File = None,
    residents_per_zone: Annotated[
        int | Literal["all"] | None,
        option(default=defaults.RESIDENTS_PER_ZONE, metavar="N|all", show_choices=False),
    ] = None,
    within: Within = None,
    others: Annotated[list[str] | None, option("--set", metavar="NAME=VALUE")] = None,
    output: Output,
    timed: DaySettings = DaySettings(),
    steps: StepSettings = StepSettings(),
    day_options: DayModelOptions = DayModelOptions(),
) -> None:
    """Run a city with and without a scenario, and report what changes.

    Args:
        city: A saved city, or "example".
        scenario: A shipped scenario, such as pandemic or blizzard, or a TOML file.
        model: A day model, a step model such as tima, or module:Class.
        seeds: Pairs of runs, from 2. The intervals come from their spread.
        seed: The first seed.
        priors: TIMA's priors without the scenario: routine, or a priors file.
        calibration: A file from "mesa-tima calibrate".
        residents_per_zone: Residents in each zone. By default there are more around a new or closed place.
        within: Keep only the zones whose ids begin so.
        others: Any other setting of the model, such as alpha=1.5. It may be repeated.
        output: A folder for report.html and effects.csv, or a name ending in .html for the page alone.
        timed: The settings of a day model.
        steps: The settings of a step model.
        day_options: What the day models need.
    """
    settings = given(timed, steps, priors=priors, calibration=calibration, within=within, others=others)
    settings |= given(residents_per_zone=residents_per_zone)
    with claim_report(output.out, output.overwrite, WHAT_IF_FILES, [scenario, *settings.values()]):
        from mesa_tima.experiments.what_if import what_if
        from mesa_tima.scenarios import as_scenario

        loaded = as_scenario(scenario)
        arguments = model_arguments(city, model, model_class(model), settings, day_options)
        publish(what_if(city, loaded, model=model, n_seeds=seeds, rng=seed, **arguments), output)
