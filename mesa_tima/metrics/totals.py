"""How much a run's residents went out: trips, visits, distance and time at home, in all and by group."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city.points import km_to_nearest
from mesa_tima.errors import TimaError
from mesa_tima.metrics.moves import Moves, moves_of
from mesa_tima.results import Results, has_clock
from mesa_tima.vocabulary import HOME, STAY_INTENTS, WORK

ALL = "all"
PURPOSES = tuple(intent for intent in STAY_INTENTS if intent != "home")
MEASURES = ("trips", "home_hours", "km", "visits")
AGE_GROUPS = {"under 18": 0, "18 to 34": 18, "35 to 64": 35, "65 and over": 65}
HOME_DISTANCES_KM = {"under 0.5 km": 0, "0.5 to 1 km": 0.5, "1 to 2 km": 1, "2 to 5 km": 2, "over 5 km": 5}
_N_INTENTS = len(STAY_INTENTS)


@dataclass(frozen=True, eq=False, repr=False)
class Totals:
    """Holds one run's sums over the inhabitants that its residents stand for. Those of other homes add up.

    Attributes:
        sums: A table for each of "all", "day", "age", "income" and "home_zone", with a row for each group.
            The columns are `person_days`, the `MEASURES`, and `visits_<purpose>` and `km_<purpose>` for each
            of the `PURPOSES`. Trips include those that go home, and visits do not. A step model has no
            clock, so its `home_hours` are 24 × the share of steps that are spent at home.
        by_place: The visits to each place, by `poi_id`.
        by_zone: The visits that end in each zone, in the order of `city.zones`.
        at_noon: The people in each zone at noon, summed over the days. One who is travelling counts where
            the trip began.
        home_by_hour: The mean number of people at home in each hour of the run.
        visitors: The visits to each watched site by group, under the site's label and a way of grouping:
            "all", "hour" of arrival, "purpose", "age", "income" or "distance from home". Its staff count
            only by "purpose".
    """

    sums: dict[str, pd.DataFrame]
    by_place: pd.Series
    by_zone: Floats
    at_noon: Floats
    home_by_hour: Floats
    visitors: dict[tuple[str, str], pd.Series]

    def rates(self, by: str = ALL) -> pd.DataFrame:
        """Return one of the `sums` for a person and a day. A group without residents has NaN."""
        sums = self.sums[by]
        return sums.drop(columns="person_days").div(sums["person_days"], axis=0)

    def __add__(self, other: Totals) -> Totals:
        """Join the totals of other residents of the same city, over the same days."""
        return Totals(
            {by: sums + other.sums[by] for by, sums in self.sums.items()},
            self.by_place + other.by_place,
            self.by_zone + other.by_zone,
            self.at_noon + other.at_noon,
            self.home_by_hour + other.home_by_hour,
            {key: counts + other.visitors[key] for key, counts in self.visitors.items()},
        )


def measure_totals(
    run: Results, days: Collection[int] | None = None, sites: Mapping[str, pd.DataFrame] | None = None
) -> Totals:
    """Sum the trips, visits, distance and time at home of a finished run of either kind.

    A trip counts on the day on which it arrives. For a step model, 50 steps are 7 days.

    Args:
        run: A model or a saved run.
        days: Count only these days, numbered from 0. The table by "day" always has them all.
        sites: Places or schools whose visitors are wanted: under a label, their `poi_id` and coordinates.

    Returns:
        The totals. `measure_totals(run).rates("income")["home_hours"]` is the hours at home a day, by income.
    """
    groups = _groups(run.population)
    weight = run.population["weight"].to_numpy()
    places = pd.Index(run.city.pois["poi_id"], name="poi_id")
    parts: dict[str, list[pd.DataFrame]] = {by: [] for by in (*groups, "day")}
    by_place, (by_zone, at_noon) = np.zeros(len(places) + 1), np.zeros((2, len(run.city.zones)))
    home_by_hour = pd.Series(dtype=float)
    visitors: dict[tuple[str, str], pd.Series] = {}
    length_days = 0.0

    for moves in moves_of(run):
        length_days = max(length_days, moves.end_day.max())
        day, n_days = moves.start_day.astype(np.intp), int(np.ceil(moves.end_day.max()))
        is_counted_day = _day_mask(days, n_days)
        counted = moves.weight * is_counted_day[day]
        at_home = _home_by_hour(moves, 24 * n_days)
        home_by_hour = home_by_hour.add(pd.Series(at_home), fill_value=0)
        parts["day"].append(_summed(moves, day, n_days, moves.weight, at_home.reshape(-1, 24).mean(axis=1)))

        nth, rows = moves.is_first.cumsum() - 1, moves.resident[moves.is_first]
        home_days = np.bincount(nth, _counted_home_days(moves, is_counted_day), len(rows))
        each = _summed(moves, nth, len(rows), counted, home_days)
        for by, labels in groups.items():
            parts[by].append(each.groupby(labels.take(rows), observed=False).sum())

        visits = counted * moves.is_visit
        by_place += np.bincount(moves.place + 1, visits, len(by_place))
        by_zone += np.bincount(moves.zone, visits, len(by_zone))
        at_noon += np.bincount(moves.zone, moves.weight * _noons(moves, is_counted_day), len(at_noon))
        for key, counts in _visitors(moves, visits, sites or {}, groups).items():
            visitors[key] = visitors.get(key, 0) + counts
    if not length_days:
        raise TimaError(f"{run.label} has not made a step yet. Call run_model() first.")

    sums = {by: reduce(lambda a, b: a.add(b, fill_value=0), tables) for by, tables in parts.items()}
    day_lengths = np.clip(length_days - np.arange(len(sums["day"])), 0, 1)
    sums["day"].insert(0, "person_days", weight.sum() * day_lengths)
    n_counted_days = day_lengths @ _day_mask(days, len(day_lengths))
    for by, labels in groups.items():
        sums[by].insert(0, "person_days", _weighted_counts(labels, weight).to_numpy() * n_counted_days)
    sums = {by: table.set_axis(pd.Index(list(table.index), name=by)) for by, table in sums.items()}
    return Totals(sums, pd.Series(by_place[1:], places), by_zone, at_noon, home_by_hour.to_numpy(), visitors)


def _groups(population: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Return each resident's label in each way of grouping them."""
    age = population["age"].array
    if "age_years" in population:
        age = _bands(population["age_years"].to_numpy(), AGE_GROUPS)
    return {
        ALL: pd.Categorical.from_codes(np.zeros(len(population), np.int8), [ALL]),
        "age": age,
        "income": population["income"].array,
        "home_zone": population["home_zone"].array,
    }


def _bands(values: Floats, lower_ends: Mapping[str, float]) -> pd.Categorical:
    return pd.cut(values, [*lower_ends.values(), np.inf], False, list(lower_ends))


def _day_mask(days: Collection[int] | None, n_days: int) -> Floats:
    return np.ones(n_days) if days is None else np.isin(np.arange(n_days), list(days)).astype(float)


def _summed(moves: Moves, group: Rows, n_groups: int, weight: Floats, home_days: Floats) -> pd.DataFrame:
    """Sum the measures by a number that each move has."""
    cell = group * _N_INTENTS + moves.purpose
    visits, km = (
        np.bincount(cell, weight * values, n_groups * _N_INTENTS).reshape(n_groups, _N_INTENTS)
        for values in (moves.is_visit, moves.km)
    )
    columns = {
        "trips": np.bincount(group, weight * moves.is_trip, n_groups),
        "home_hours": 24 * home_days,
        "km": km.sum(axis=1),
        "visits": visits.sum(axis=1),
    }
    for name, table in {"visits": visits, "km": km}.items():
        columns |= {f"{name}_{purpose}": table[:, STAY_INTENTS.index(purpose)] for purpose in PURPOSES}
    return pd.DataFrame(columns)


def _counted_home_days(moves: Moves, is_counted_day: Floats) -> Floats:
    """Return each move's weighted time at home on the days that count."""
    midnights, counted_until = np.arange(len(is_counted_day) + 1), np.append(0, is_counted_day.cumsum())
    start, end = (np.interp(time, midnights, counted_until) for time in (moves.start_day, moves.end_day))
    return (end - start) * moves.weight * (moves.purpose == HOME)


def _home_by_hour(moves: Moves, n_hours: int) -> Floats:
    """Return the weighted hours at home in each hour of the run. A stay may span many."""
    is_home, total = moves.purpose == HOME, np.zeros(n_hours + 1)
    weight = moves.weight[is_home]
    # Coming home adds the rest of that hour and every later hour, and leaving takes them away again.
    for time, sign in ((24 * moves.start_day[is_home], 1), (24 * moves.end_day[is_home], -1)):
        hour = time.astype(np.intp)
        from_that_hour_on = np.bincount(hour, weight, n_hours + 1).cumsum()
        total += sign * (from_that_hour_on - np.bincount(hour, weight * (time - hour), n_hours + 1))
    return total[:n_hours]


def _noons(moves: Moves, is_counted_day: Floats) -> Floats:
    """Count the noons of the counted days from each move's start until the same resident's next."""
    counted_until = np.append(0, is_counted_day.cumsum())
    earlier = counted_until[np.ceil(moves.start_day - 0.5).astype(np.intp)]
    until_the_end = counted_until[int(np.ceil(moves.end_day.max() - 0.5))]
    return np.where(np.roll(moves.is_first, -1), until_the_end, np.roll(earlier, -1)) - earlier


def _weighted_counts(labels: pd.Categorical, weight: Floats) -> pd.Series:
    counts = np.bincount(labels.codes.astype(np.intp) + 1, weight, len(labels.categories) + 1)
    return pd.Series(counts[1:], list(labels.categories), dtype=float)


def _visitors(
    moves: Moves,
    visits: Floats,
    sites: Mapping[str, pd.DataFrame],
    groups: Mapping[str, pd.Categorical],
) -> dict[tuple[str, str], pd.Series]:
    counts = {}
    for site, places in sites.items():
        at = np.flatnonzero(moves.is_at(places["poi_id"]))
        purposes = pd.Categorical.from_codes(moves.purpose[at], STAY_INTENTS)
        counts[site, "purpose"] = _weighted_counts(purposes, visits[at])
        at = at[moves.purpose[at] != WORK]
        labels = {by: groups[by].take(moves.resident[at]) for by in (ALL, "age", "income")}
        labels["distance from home"] = _bands(km_to_nearest(moves.homes(at), places), HOME_DISTANCES_KM)
        if has_clock(moves.run):
            minute = np.rint(moves.start_day[at] * 24 * 60).astype(np.intp)
            labels["hour"] = pd.Categorical.from_codes(minute // 60 % 24, list(map(str, range(24))))
        counts |= {(site, by): _weighted_counts(each, visits[at]) for by, each in labels.items()}
    return counts
