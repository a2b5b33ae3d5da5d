"""`mesa-tima compare`: run the five models on a city, and rank them against observed mobility."""

from typing import Annotated

from mesa_tima import defaults
from mesa_tima.cli.options import CityName, File, ObservedOptions, Output, Within, given, option
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.viz.files import report_files


@commands.command
def compare(
    city: CityName,
    /,
    *,
    models: Annotated[list[str] | None, option("--model")] = None,
    priors: str = defaults.PRIORS,
    calibration: File = None,
    scenario: str = "pandemic",
    seeds: int = defaults.N_SEEDS,
    seed: int = defaults.SEED,
    residents_per_zone: int = defaults.RESIDENTS_PER_ZONE,
    steps: int = defaults.N_STEPS,
    within: Within = None,
    observed: ObservedOptions = ObservedOptions(),
    output: Output,
) -> None:
    """Run the five models on a city and write a report.

    Args:
        city: A saved city, or "example".
        models: Only this model. It may be repeated.
        priors: TIMA's priors: routine, pandemic or a priors file.
        calibration: Add calibrated TIMA, and score all on the origins that it did not fit.
        scenario: The priors of a TIMA run to set beside the first, or "none".
        seeds: Runs of each model.
        seed: The first seed.
        residents_per_zone: Residents to simulate in each zone.
        steps: Steps to simulate; 50 stand for a week.
        within: Keep only the zones whose ids begin so.
        observed: The mobility to rank the models against.
        output: A folder for the report, or a name ending in .html for the page alone.
    """
    report_files(output.out, output.overwrite)
    from mesa_tima.experiments import comparing

    report = comparing.compare(
        city,
        observed.read(),
        priors=priors,
        scenario=None if scenario == "none" else scenario,
        n_seeds=seeds,
        rng=seed,
        residents_per_zone=residents_per_zone,
        n_steps=steps,
        **given(models=models, calibration=calibration, within=within),
    )
    publish(report, output)
