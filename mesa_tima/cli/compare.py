"""`mesa-tima compare`: run models on a city, and rank them against observed mobility."""

from typing import Annotated

from mesa_tima import defaults
from mesa_tima.cli.options import (
    CityName,
    DayModelOptions,
    File,
    ObservedOptions,
    Output,
    Within,
    given,
    option,
)
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.viz.files import claim_report


@commands.command
def compare(
    city: CityName,
    /,
    *,
    models: Annotated[list[str] | None, option("--model")] = None,
    priors: Annotated[str | None, option(default=defaults.PRIORS)] = None,
    calibration: File = None,
    scenario: str = defaults.COMPARED_SCENARIO,
    seeds: int = defaults.N_SEEDS,
    seed: int = defaults.SEED,
    residents_per_zone: int = defaults.RESIDENTS_PER_ZONE,
    steps: int = defaults.N_STEPS,
    days: int = defaults.N_DAYS,
    within: Within = None,
    observed: ObservedOptions = ObservedOptions(),
    day_options: DayModelOptions = DayModelOptions(),
    output: Output,
) -> None:
    """Run the five models, or any others, on a city and write a report.

    Args:
        city: A saved city, or "example".
        models: A step model, a day model such as clocked-tima, or module:Class. It may be repeated.
        priors: TIMA's priors: routine, pandemic or a priors file.
        calibration: Add calibrated TIMA, and score all on the origins that it did not fit.
        scenario: A scenario or priors for one more TIMA run, which is set against the first; or "none".
        seeds: Runs of each model.
        seed: The first seed.
        residents_per_zone: Residents to simulate in each zone.
        steps: Steps to simulate; 50 stand for a week.
        days: Days to simulate, for day models.
        within: Keep only the zones whose ids begin so.
        observed: The mobility to rank the models against.
        day_options: What the day models need.
        output: A folder for the report, or a name ending in .html for the page alone.
    """
    inputs = [observed.observed, observed.panel, priors, calibration, scenario]
    with claim_report(output.out, output.overwrite, inputs=inputs):
        from mesa_tima.experiments import comparing

        report = comparing.compare(
            city,
            observed.read(),
            scenario=None if scenario.lower() == "none" else scenario,
            n_seeds=seeds,
            rng=seed,
            residents_per_zone=residents_per_zone,
            n_steps=steps,
            n_days=days,
            **given(models=models, priors=priors, calibration=calibration, within=within),
            **day_options.read(city, within),
        )
        publish(report, output)
