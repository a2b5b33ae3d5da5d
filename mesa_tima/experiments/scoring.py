"""The public faces of the scores, which also take a saved run by its folder."""

import os
from typing import cast

import pandas as pd

from mesa_tima.city import City
from mesa_tima.experiments.runs import DayRun, Run
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import Source
from mesa_tima.metrics import day_scores, scores
from mesa_tima.metrics.days import DEFAULT_BINS, DayBins
from mesa_tima.observed import ObservedLike, Records
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.results import DayResults, Results
from mesa_tima.simulation.saving import MANIFEST


def evaluate(
    run: Results | Source, observed: ObservedLike | None = None, *, city: City | StrPath | None = None
) -> pd.Series:
    """Score a run of either kind, alone or against observed mobility.

    A calibrated run is scored only on the origins that its calibration was not fitted to.

    Args:
        run: A model, a saved run, a run's folder, or any simulator's table of visits.
        observed: Flows, weekly patterns, check-ins or trajectories: an `Observed`, a path or a data frame.
        city: The city of a table of visits.

    Returns:
        A value for every name in `METRICS`, followed by those of `evaluate_days` when a day run meets timed
        data. One that the data does not support, or that is undefined, is NaN, and `.attrs["absent"]` says
        why. `.attrs["notes"]` says what was left out.
    """
    return scores.evaluate(_loaded(run, city), observed, city=city)


def comparison(
    run: Results | Source, observed: ObservedLike | None = None, *, city: City | StrPath | None = None
) -> scores.Comparison:
    """Compute the scores in `METRICS`, with the curves behind them. The arguments are those of `evaluate`."""
    return scores.comparison(_loaded(run, city), observed, city=city)


def trip_table(
    run: Results | Source, city: City | StrPath | None = None, *, against: Records | None = None
) -> pd.DataFrame:
    """Sum all of a run's visits by home zone and place.

    Args:
        run: What `evaluate` takes.
        city: The city of a table of visits.
        against: A result of `as_observed`, to count only what that kind of data would record of a day run.

    Returns:
        `home_zone`, `poi_id`, `zone`, `category`, `distance_km` from home, `count`, `weight`, and the place's
        `latitude` and `longitude`. A day run's stays at no listed place are at a stand-in for their zone.
    """
    return scores.trip_table(_loaded(run, city), city, against=against)


def evaluate_days(
    run: DayResults | Source,
    observed: Trajectories | Source,
    *,
    city: City | StrPath | None = None,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
) -> pd.Series:
    """Score timed days against real ones, by the divergences of the GAMS paper (section 4.1).

    Args:
        run: A day model, its saved run or folder, or any simulator's table of stays. A table has `resident`,
            `start`, `poi_id` and `intent`, and optionally `end` and `weight`.
        observed: `Trajectories`, or a table of check-ins or stays.
        city: The city of a table of stays, whose places are that city's or else the observed venues.
        bins: The bins of the divergences.
        per_person: Whether Distance, Radius, SI, SD and STVD are the mean of each person's own.

    Returns:
        The divergences in nats, their mean, both sides' visits a day and the share of days that count. An
        undefined score is NaN, and `.attrs["absent"]` says why. `.attrs` also has the `noise_floor` between
        two halves of the observed people, the `bins` and `notes`.
    """
    days = run
    if isinstance(run, str | os.PathLike) and _is_run(run, city or getattr(observed, "city", None)):
        days = cast(DayRun, DayRun.load(run))
    return day_scores.evaluate_days(days, observed, city=city, bins=bins, per_person=per_person)


def _is_run(path: StrPath, city: City | StrPath | None) -> bool:
    """Tell a run's folder from a table. Without a city, a path that is no file can only mean a run."""
    found = resolve_path(path)
    return (found / MANIFEST).exists() or (city is None and not found.is_file())


def _loaded(run: Results | Source, city: City | StrPath | None) -> Results | Source:
    return Run.load(run) if isinstance(run, str | os.PathLike) and _is_run(run, city) else run
