"""`mesa-tima report`: the report of a finished run, or of two side by side."""

import argparse
from typing import TYPE_CHECKING

from mesa_tima.cli import Commands, add_output
from mesa_tima.cli.evaluate import add_observed, observed_from
from mesa_tima.viz.files import report_files

if TYPE_CHECKING:
    from mesa_tima.viz.day_reports import DayReport
    from mesa_tima.viz.reports import Report

OUT_HELP = "folder for report.html, scores.csv and places.csv; a name ending in .html gets the page alone"


def register(commands: Commands) -> None:
    parser = commands.add_parser("report", help="write the report of a run, or compare two runs")
    parser.add_argument("run", metavar="RUN", help="a run's folder")
    parser.add_argument(
        "other",
        metavar="OTHER_RUN",
        nargs="?",
        help="a run to compare it with, by category, income group and map",
    )
    add_output(parser, "DIR", OUT_HELP)
    add_observed(parser)
    parser.set_defaults(handler=_report)


def _report(arguments: argparse.Namespace) -> None:
    report_files(arguments.out, arguments.overwrite)
    from mesa_tima.viz.reports import report

    publish(report(arguments.run, arguments.other, observed=observed_from(arguments)), arguments)


def publish(report: "Report | DayReport", arguments: argparse.Namespace) -> None:
    print(f"{report}\n", flush=True)
    page = report.save(arguments.out, arguments.overwrite)
    print(f"Wrote {page}. Open it in a browser:\n  {page.resolve().as_uri()}")
