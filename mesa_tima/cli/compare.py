"""`mesa-tima compare`: run the five models on a city, and rank them against observed mobility."""

import argparse

from mesa_tima.cli import Commands, add_output, given
from mesa_tima.cli.evaluate import add_observed, observed_from
from mesa_tima.cli.report import OUT_HELP, publish
from mesa_tima.viz.files import report_files

_SETTINGS = (
    "models",
    "priors",
    "calibration",
    "scenario",
    "n_seeds",
    "residents_per_zone",
    "n_steps",
    "within",
    "rng",
)


def register(commands: Commands) -> None:
    parser = commands.add_parser("compare", help="run the five models on a city and write a report")
    add = parser.add_argument
    add("city", metavar="CITY", help='a saved city, or "example"')
    add("--model", metavar="M", action="append", dest="models", help="only this model; may be repeated")
    add("--priors", metavar="P", help="TIMA's: routine (default), pandemic or a priors file")
    add(
        "--calibration", metavar="F", help="add calibrated TIMA, and score all on origins that it did not fit"
    )
    add(
        "--scenario",
        metavar="P",
        help='priors of a TIMA run to set beside the first (default: pandemic), or "none"',
    )
    add("--seeds", metavar="N", type=int, dest="n_seeds", help="runs of each model (default: 3)")
    add("--seed", metavar="N", type=int, dest="rng", help="the first seed (default: 0)")
    add("--residents-per-zone", metavar="N", type=int, help="default: 10")
    add("--steps", metavar="N", type=int, dest="n_steps", help="default: 50, which is a week")
    add("--within", metavar="ID_PREFIX", help="keep the zones whose ids begin so")
    add_output(parser, "DIR", OUT_HELP)
    add_observed(parser)
    parser.set_defaults(handler=_compare)


def _compare(arguments: argparse.Namespace) -> None:
    report_files(arguments.out, arguments.overwrite)
    from mesa_tima.experiments.comparing import compare

    settings = given(arguments, *_SETTINGS)
    if arguments.scenario == "none":
        settings["scenario"] = None
    publish(compare(arguments.city, observed_from(arguments), **settings), arguments)
