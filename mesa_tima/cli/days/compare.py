"""`mesa-tima days compare`: fit the day models on some people, and rank them on the days of others."""

import argparse

from mesa_tima.cli import Commands, add_output, given
from mesa_tima.cli.days.evaluate import PER_PERSON_HELP
from mesa_tima.cli.days.run import add_model_options, model_options
from mesa_tima.cli.report import publish
from mesa_tima.errors import TimaError
from mesa_tima.viz.files import DAY_FILES, report_files

_SETTINGS = ("n_test", "n_templates", "ablations", "seed", "n_seeds", "per_person")


def register(commands: Commands) -> None:
    parser = commands.add_parser("compare", help="rank the day models on real people's days, in a report")
    add = parser.add_argument
    add("city", metavar="CITY", help='a saved city, or "example"')
    models = "of tima, timegeo, template, gams, copb and llmob (default: all; without --llm, the first three)"
    add("--models", metavar="M", nargs="+", action="extend", help=models)
    add("--test-users", metavar="N", type=int, dest="n_test", help="people to score on (default: 50)")
    add("--templates", metavar="N", type=int, dest="n_templates", help="people to fit on (default: the rest)")
    add("--ablations", action="store_true", help="add a table of GAMS's ablations")
    add("--check", metavar="F", help="later days of the same people, to score the same models against")
    add("--seed", metavar="N", type=int, help="of the split, and the first of the runs (default: 0)")
    add("--seeds", metavar="N", type=int, dest="n_seeds", help="runs of each model (default: 3)")
    add("--per-person", action="store_true", help=PER_PERSON_HELP)
    add("--seir", action="store_true", help="give the infection an incubation of 5.2 days")
    add(
        "--contact", choices=["place", "cell"], help="the same place and day (default), or 1 km cell and hour"
    )
    add_output(parser, "DIR", f"folder for report.html, {', '.join(DAY_FILES)}; or a name ending in .html")
    add_model_options(parser)
    parser.set_defaults(handler=_compare)


def _compare(arguments: argparse.Namespace) -> None:
    if arguments.trajectories is None:
        raise TimaError("A comparison needs real people's days. Give them with --trajectories.")
    report_files(arguments.out, arguments.overwrite, DAY_FILES)
    from mesa_tima.experiments.comparing_days import compare_days
    from mesa_tima.metrics.epidemic import COVID_19_INCUBATION, Infection
    from mesa_tima.observed.timed.trajectories import Trajectories

    settings = model_options(arguments) | given(arguments, *_SETTINGS)
    if arguments.models:
        settings["models"] = " ".join(arguments.models).replace(",", " ").split()
    if arguments.check:
        reading = given(arguments, "time_zone", "min_visits")
        settings["check"] = Trajectories.read(arguments.check, arguments.city, **reading)
    incubation = COVID_19_INCUBATION if arguments.seir else None
    infection = Infection(incubation=incubation, **given(arguments, "contact"))
    publish(compare_days(arguments.city, infection=infection, **settings), arguments)
