"""`mesa-tima evaluate`, and the options by which any command takes observed data."""

import argparse
import json
import math
from typing import TYPE_CHECKING

from mesa_tima.cli import Commands, given
from mesa_tima.errors import TimaError

if TYPE_CHECKING:
    import pandas as pd

    from mesa_tima.metrics import Observed

_OPTIONS = ("panel", "min_coverage", "same_tract", "min_match")


def register(commands: Commands) -> None:
    parser = commands.add_parser("evaluate", help="score a run, alone or against observed mobility")
    parser.add_argument(
        "run", metavar="RUN", help="a run's folder, or any simulator's visits table with --city"
    )
    parser.add_argument("--city", metavar="CITY", help="the city of a visits table")
    parser.add_argument("--json", action="store_true", help="print JSON, with null for an absent metric")
    add_observed(parser)
    parser.set_defaults(handler=_evaluate)


def add_observed(parser: argparse.ArgumentParser, required: bool = False) -> None:
    add = parser.add_argument_group("observed data").add_argument
    what = "flows, weekly patterns or check-ins: a file or a folder. Repeat it for several weeks"
    add("--observed", metavar="F", action="append", required=required, help=what)
    add("--panel", metavar="F", action="append", help="the home panel of weekly patterns")
    add("--min-coverage", metavar="SHARE", type=float, help="least devices per person of a home zone (0)")
    add("--same-tract", action="store_true", default=None, help="keep a flow table's flows within one tract")
    add("--min-match", metavar="SHARE", type=float, help="least share of zone ids that must match (0.95)")


def observed_from(arguments: argparse.Namespace) -> "Observed | None":
    from mesa_tima.metrics import Observed

    options = given(arguments, *_OPTIONS)
    if options and not arguments.observed:
        raise TimaError(f"--{next(iter(options)).replace('_', '-')} needs --observed.")
    return Observed(arguments.observed, **options) if arguments.observed else None


def _evaluate(arguments: argparse.Namespace) -> None:
    from mesa_tima.metrics import evaluate

    print_scores(evaluate(arguments.run, observed_from(arguments), city=arguments.city), arguments.json)


def print_scores(scores: "pd.Series", as_json: bool) -> None:
    if as_json:
        values = {name: value if math.isfinite(value) else None for name, value in scores.items()}
        print(json.dumps(values | scores.attrs, indent=2))
    else:
        print(_text(scores))


def _text(scores: "pd.Series") -> str:
    import textwrap

    lines = [f"{name:<48}{value:.4g}" for name, value in scores.dropna().items()]
    if floor := scores.attrs.get("noise_floor"):
        floors = (f"{floor[name]:.4g}" if name in floor else "" for name in scores.dropna().index)
        lines = [f"{line:<60}{value}".rstrip() for line, value in zip(lines, floors, strict=True)]
        lines.insert(0, f"{'':<48}{'score':<12}noise floor, between halves of the real people")
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in scores.attrs["absent"].items():
        names_by_reason.setdefault(reason, []).append(name)
    for reason, names in names_by_reason.items():
        listed = textwrap.fill(", ".join(names), 100, initial_indent="  ", subsequent_indent="  ")
        lines.append(f"\nAbsent, because {reason}:\n{listed}")
    return "\n".join([*lines, "", *scores.attrs["notes"]]).rstrip()
