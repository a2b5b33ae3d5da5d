"""`mesa-tima evaluate` and `mesa-tima days evaluate`: score a run."""

import json
import math
import textwrap
from typing import TYPE_CHECKING, Annotated

from mesa_tima.cli.options import Name, ObservedOptions, given, option
from mesa_tima.cli.root import commands, days
from mesa_tima.files.paths import resolve_path

if TYPE_CHECKING:
    import pandas as pd

AsJson = Annotated[bool, option("--json")]


@commands.command
def evaluate(
    run: str,
    /,
    *,
    city: str | None = None,
    as_json: AsJson = False,
    observed: ObservedOptions = ObservedOptions(),
) -> None:
    """Score a run of either kind, alone or against observed mobility.

    Args:
        run: A run's folder, or any simulator's table of visits with --city.
        city: The city of a table of visits.
        as_json: Print JSON, with null for an absent metric.
        observed: The mobility to score against.
    """
    from mesa_tima.experiments import scoring

    print_scores(scoring.evaluate(run, observed.read(), city=city), as_json)


@days.command(name="evaluate")
def evaluate_days(
    run: str,
    /,
    *,
    observed: str,
    city: str | None = None,
    time_zone: Name = None,
    min_visits: int | None = None,
    per_person: bool = False,
    as_json: AsJson = False,
) -> None:
    """Score a run's days against real ones.

    Args:
        run: A day run's folder, or any simulator's table of stays with --city.
        observed: Real check-ins or stays.
        city: The city of a table of stays.
        time_zone: The city's time zone, if the observed times are in UTC.
        min_visits: The fewest visits of a day that counts. By default, 3 check-ins or any stays.
        per_person: Average each person's own Distance, Radius, SI, SD and STVD, instead of pooling.
        as_json: Print JSON, with null for an undefined score.
    """
    from mesa_tima.experiments import scoring
    from mesa_tima.experiments.runs import DayRun
    from mesa_tima.metrics.day_scores import city_of_days
    from mesa_tima.observed.timed.trajectories import Trajectories

    results = run if resolve_path(run).is_file() else DayRun.load(run)
    its_city = city_of_days(results, city)
    real = Trajectories.read(observed, its_city, **given(time_zone=time_zone, min_visits=min_visits))
    print_scores(scoring.evaluate_days(results, real, city=city, per_person=per_person), as_json)


def print_scores(scores: pd.Series, as_json: bool) -> None:
    """Print scores as a table with the reasons for absent ones, or as JSON."""
    if as_json:
        values = {name: value if math.isfinite(value) else None for name, value in scores.items()}
        print(json.dumps(values | scores.attrs, indent=2))
    else:
        print(_text(scores))


def _text(scores: pd.Series) -> str:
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
