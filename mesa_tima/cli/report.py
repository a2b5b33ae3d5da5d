"""`mesa-tima report`: the report of a finished run, or of two side by side."""

from typing import TYPE_CHECKING

from mesa_tima.cli.options import ObservedOptions, Output
from mesa_tima.cli.root import commands
from mesa_tima.viz.files import claim_report

if TYPE_CHECKING:
    from mesa_tima.viz.document import BaseReport


@commands.command
def report(
    run: str,
    other_run: str | None = None,
    /,
    *,
    observed: ObservedOptions = ObservedOptions(),
    output: Output,
) -> None:
    """Write the report of a run, or compare two runs.

    Args:
        run: The folder of a step run or a day run.
        other_run: A run to compare it with, by purpose, income group and map.
        observed: The mobility to score against.
        output: A folder for the report, or a name ending in .html for the page alone.
    """
    with claim_report(output.out, output.overwrite, inputs=[observed.observed, observed.panel]):
        from mesa_tima.experiments import reporting

        publish(reporting.report(run, other_run, observed=observed.read()), output)


def publish(report: BaseReport, output: Output) -> None:
    """Print a report's summary, save it, and say how to open it."""
    print(f"{report}\n", flush=True)
    page = report.save(output.out, output.overwrite)
    print(f"Wrote {page}. Open it in a browser:\n  {page.resolve().as_uri()}")
