"""`mesa-tima days evaluate`: score generated days against real ones."""

import argparse

from mesa_tima.cli import Commands, given
from mesa_tima.cli.evaluate import print_scores

PER_PERSON_HELP = "average each person's own Distance, Radius, SI, SD and STVD, instead of pooling"


def register(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a run's days against real ones")
    add = parser.add_argument
    add("run", metavar="RUN", help="a day run's folder, or any simulator's table of stays with --city")
    add("--observed", metavar="F", required=True, help="real check-ins or stays")
    add("--city", metavar="CITY", help="the city of a table of stays")
    add("--time-zone", metavar="NAME", help="the city's, if the observed times are in UTC")
    add(
        "--min-visits",
        metavar="N",
        type=int,
        help="of a day that counts (default: 3 check-ins, or any stays)",
    )
    add("--per-person", action="store_true", help=PER_PERSON_HELP)
    add("--json", action="store_true", help="print JSON, with null for an undefined score")
    parser.set_defaults(handler=_evaluate)


def _evaluate(arguments: argparse.Namespace) -> None:
    from mesa_tima.metrics.day_scores import evaluate_days, run_and_city
    from mesa_tima.observed.timed.trajectories import Trajectories

    run, city = run_and_city(arguments.run, arguments.city)
    observed = Trajectories.read(arguments.observed, city, **given(arguments, "time_zone", "min_visits"))
    print_scores(evaluate_days(run, observed, per_person=arguments.per_person), arguments.json)
