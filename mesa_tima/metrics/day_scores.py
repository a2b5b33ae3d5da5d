"""`evaluate_days`: generated days against observed ones, both seen as check-ins would show them."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import TypeIs

import numpy as np
import pandas as pd

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source
from mesa_tima.metrics.catalogue import CATALOGUE
from mesa_tima.metrics.days import DEFAULT_BINS, DayBins, counted_days, day_jsds, day_starts
from mesa_tima.metrics.generated_days import Generated
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.names import DAY_JSDS
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.results import DayResults, Results, has_clock

N_HALVINGS = 5


def observed_days(observed: Trajectories) -> pd.DataFrame:
    """Return the observed visits that are scored: the `counted_days`. Having none is an error."""
    days = counted_days(observed.visits, observed.min_visits)
    if days.empty:
        raise TimaError(
            f"{observed.name} has no day with {observed.min_visits or 1} or more arrivals away from home."
        )
    return days


def day_scores(
    generated: pd.DataFrame,
    observed: pd.DataFrame,
    bins: DayBins,
    per_person: bool,
    undefined: Sequence[str] = (),
) -> pd.Series:
    """Score two tables of counted days.

    Returns:
        Their `day_jsds` with NaN for those named in `undefined`, the mean of the paper's eight, and the
        generated side's visits a day.
    """
    scores = day_jsds(generated, observed, bins, per_person)
    scores["mean_jsd"] = scores[list(DAY_JSDS)].mean(skipna=False)
    scores[list(undefined)] = np.nan
    scores["visits_a_day"] = visits_a_day(generated)
    return scores


def visits_a_day(visits: pd.DataFrame) -> float:
    """Return the weighted mean number of visits on a table's days."""
    return ratio(visits["weight"].sum(), visits["weight"][day_starts(visits)].sum())


def between_halves(days: pd.DataFrame, bins: DayBins, seed: int = 0) -> list[pd.Series]:
    """Score one random half of the people against the other, pooled, for each of five halvings."""
    people, rng = days["person"].unique(), np.random.default_rng(seed)
    halves = [days["person"].isin(rng.permutation(people)[::2]) for _ in range(N_HALVINGS)]
    return [day_scores(days[half], days[~half], bins, per_person=False) for half in halves]


def evaluate_days(
    run: DayResults | Source,
    observed: Trajectories | Source,
    *,
    city: City | StrPath | None = None,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
) -> pd.Series:
    """Score a day run or a table of stays. See `mesa_tima.days.evaluate_days`, which also takes a folder."""
    if city is None and isinstance(observed, Trajectories) and is_table(run):
        city = observed.city
    city = city_of_days(run, city)
    observed = as_trajectories(observed, city)
    real = observed_days(observed)
    # A JSD falls as the samples grow, so a run of any size gives as many days as were observed.
    n_real_days = int(day_starts(real).sum())
    if is_table(run):
        generated = Generated.of_table(run, city, observed, n_real_days)
    else:
        generated = Generated.of_run(run, observed, n_real_days)

    scores = day_scores(generated.visits, real, bins, per_person, generated.undefined)
    scores["visits_a_day"] = generated.visits_a_day
    scores["observed_visits_a_day"], scores["counted_share"] = visits_a_day(real), generated.counted_share
    floor = pd.DataFrame(between_halves(real, bins)).mean().drop("visits_a_day")
    scores.attrs = {
        "absent": {name: _why_absent(name, generated, per_person) for name in scores.index[scores.isna()]},
        "noise_floor": floor.dropna().to_dict(),
        "bins": asdict(bins) | {"per_person": per_person},
        "notes": [*observed.notes, *_notes(generated, n_real_days, observed.min_visits or 1)],
    }
    return scores


def is_table(run: Results | Source) -> TypeIs[Source]:
    """Tell another simulator's table, or its path, from a run."""
    return isinstance(run, str | os.PathLike | pd.DataFrame)


def city_of_days(run: DayResults | Source, city: City | StrPath | None) -> City:
    """Return the city of a day run, or the one given with a table of stays."""
    if is_table(run):
        if city is None:
            raise TimaError("A table of stays needs its city: give city= or --city.")
        return as_city(city)
    if not has_clock(run):
        raise TimaError(f"Give a day model, its run or a table of stays to score, not {type(run).__name__}.")
    if city is not None:
        raise TimaError("A run knows its city. Leave city out.")
    return run.city


def _notes(generated: Generated, n_real_days: int, min_visits: int) -> list[str]:
    n_days = min(generated.n_days, n_real_days)
    notes = [
        f"Compared {n_days:,} generated days with {n_real_days:,} observed ones: those with {min_visits} or "
        "more arrivals away from home."
    ]
    if generated.n_days > n_real_days:
        notes.append(f"The generated days were drawn at random from the run's {generated.n_days:,}.")
    elif 0 < generated.n_days < n_real_days:
        notes.append("The run has fewer days than the data, which raises its JSDs. Simulate more to compare.")
    if not generated.undefined and generated.known_share < 1:
        notes.append(
            f"{1 - generated.known_share:.1%} of the observed visits are at venues that the run lacks."
        )
    return notes


def _why_absent(name: str, generated: Generated, per_person: bool) -> str:
    if generated.visits.empty:
        return "no generated day has enough arrivals away from home"
    if name in generated.undefined:
        return f"the run's places are not the observed venues ({generated.known_share:.0%} of visits match)"
    if per_person:
        return (
            "no observed person has such samples on both sides: simulate them with people=trajectories.people"
        )
    return CATALOGUE[name].undefined_when
