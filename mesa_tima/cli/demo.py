"""`mesa-tima demo`: a timed week and one what-if in the synthetic example city, with no data or network."""

from mesa_tima.cli.options import Output
from mesa_tima.cli.report import publish
from mesa_tima.cli.root import commands
from mesa_tima.viz.files import WHAT_IF_FILES, claim_report

_NEXT_STEPS = """
Watch the residents move:  mesa-tima app
Ask another question:      mesa-tima what-if example --scenario blizzard --days 1 --out blizzard
Run the papers' models:    mesa-tima compare example --out models
Get a real US city:        mesa-tima city fetch "Orlando, FL" --out orlando"""


@commands.command
def demo(*, out: str = "demo", overwrite: bool = False) -> None:
    """Simulate a week in a synthetic city, with and without a lockdown, and report what changes.

    Args:
        out: The folder for the report.
        overwrite: Replace an earlier report there.
    """
    with claim_report(out, overwrite, WHAT_IF_FILES):
        print(
            "Simulating a week in a synthetic city, with and without the lockdown of March 2020.\n",
            flush=True,
        )
        from mesa_tima.experiments.what_if import what_if

        publish(what_if("example", "pandemic", residents_per_zone=60), Output(out=out, overwrite=overwrite))
    print(_NEXT_STEPS)
