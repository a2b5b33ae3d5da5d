"""`mesa-tima what-if`: run a city with and without a scenario, and report the difference."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import CityName, DayModelOptions, File, Output, Server, Within, given, option
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.cli.run import DaySettings, StepSettings, model_arguments
from mesa_tima.files.outputs import claim_output
from mesa_tima.registry import model_class
from mesa_tima.viz.files import WHAT_IF_FILES, claim_report

if TYPE_CHECKING:
    from pathlib import Path

    from mesa_tima.city import City
    from mesa_tima.llm import LLM
    from mesa_tima.scenarios import Scenario


@commands.command
def what_if(
    city: CityName,
    /,
    *,
    scenario: Annotated[str, option(metavar="NAME|FILE|WORDS")],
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
        scenario: A shipped scenario, such as pandemic or blizzard; a TOML file; or a sentence, from which
            the language model of --llm drafts a file.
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
    with claim_report(output.out, output.overwrite, WHAT_IF_FILES, [scenario, *settings.values()]) as files:
        from mesa_tima.city import as_city
        from mesa_tima.experiments.what_if import what_if
        from mesa_tima.scenarios import as_scenario, is_sentence
        from mesa_tima.simulation.settings import setting_names

        chosen, model_options = model_class(model), day_options
        if is_sentence(scenario) and "llm" not in setting_names(chosen):
            planning = dataclasses.replace(day_options.planning, llm=None)
            model_options = dataclasses.replace(day_options, planning=planning, server=Server())
        arguments = model_arguments(city, model, chosen, settings, model_options)
        if is_sentence(scenario):
            page, *tables = files
            path = page.with_name("scenario.toml") if tables else page.with_suffix(".toml")
            llm = day_options.server.connect(day_options.planning.llm)
            loaded = _draft(as_city(city, within), scenario, llm, path, output.overwrite)
        else:
            loaded = as_scenario(scenario)
        publish(what_if(city, loaded, model=model, n_seeds=seeds, rng=seed, **arguments), output)


def _draft(city: City, words: str, llm: LLM, path: Path, overwrite: bool) -> Scenario:
    """Draft a scenario from words, save it and show it."""
    from mesa_tima.scenarios.drafting import draft_scenario
    from mesa_tima.scenarios.scenario import is_scenario_file

    with claim_output(path, overwrite, is_ours=is_scenario_file):
        draft = draft_scenario(city, words, llm)
        draft.save(path, overwrite)
    print(draft.basis, *draft.describe(), sep="\n  - ")
    print(f"Saved the draft as {path}. To correct it, edit it and give it as --scenario.\n", flush=True)
    return draft
