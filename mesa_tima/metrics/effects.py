"""The effects of a scenario: each figure with and without it, and the interval of the difference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.metrics.diversion import AT_HOME, UNLISTED
from mesa_tima.metrics.totals import ALL, PURPOSES, Totals

CONFIDENCE = 0.95
KEYS = ("by", "group", "name", "measure", "purpose", "unit")
MEASURES = ("trips", "time_at_home", "distance", "visits")
_UNITS = {"trips": "a person and day", "distance": "km a person and day", "visits": "a person and day"}
_MIN_AREAS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """Says what the runs of a what-if study have in common, and so which figures it has.

    Attributes:
        city: The city, with the scenario's new places.
        first_date: The first midnight, or None for a step model.
        days: The days on which the scenario acts, from 0. All figures but those by day are of these.
        sites: The places that it opens or closes, under a label: their `poi_id` and coordinates.
    """

    city: City
    first_date: pd.Timestamp | None
    days: Sequence[int]
    sites: Mapping[str, pd.DataFrame]

    @cached_property
    def areas(self) -> pd.Series:
        """Each zone's area: its neighbourhood, tract or itself, whichever first gives enough areas."""
        zones = self.city.zones
        level = next(
            (
                name
                for name in ("neighbourhood", "tract")
                if name in zones and zones[name].nunique() >= _MIN_AREAS
            ),
            "zone",
        )
        return zones[level].astype(object).fillna(zones["zone"]).rename(level)

    @property
    def all_sites(self) -> pd.DataFrame:
        """The places of all the `sites` in one table, if there are any."""
        return pd.concat(self.sites.values())


class _Rows(NamedTuple):
    """Some figures of one run, indexed by their group, with the other `KEYS`."""

    by: str
    values: pd.Series
    measure: str
    unit: str
    purpose: object = ALL
    name: object = ""

    def keys(self) -> pd.DataFrame:
        """Return a table of the `KEYS`, with a row for each figure."""
        given = self._asdict() | {"group": np.asarray(self.values.index, object)}
        return pd.DataFrame({key: given[key] for key in KEYS})


def effect_table(
    frame: Frame,
    baseline: Sequence[Totals],
    scenario: Sequence[Totals],
    diverted: Sequence[pd.DataFrame] = (),
) -> pd.DataFrame:
    """List every figure of a what-if study.

    Args:
        frame: What the runs share.
        baseline: The totals of each seed's run without the scenario.
        scenario: Those of the same seeds with it.
        diverted: Each seed's `diversion.diverted_visits`, if the direct effects on other places are wanted.

    Returns:
        A row for each figure, with the `KEYS` and the columns of `paired_change`. A figure that no resident
        gives is left out, as are a purpose or kind that neither side visits, and an unchanged place.
    """
    figures = [_figures(frame, totals) for totals in (*baseline, *scenario)]
    keys = pd.concat([rows.keys() for rows in figures[0]], ignore_index=True)
    values = np.array([np.concatenate([rows.values for rows in each], dtype=float) for each in figures])
    before, after = np.split(values, 2)
    table = keys.join(paired_change(before, after))
    is_unused = (table["baseline"] == 0) & (table["scenario"] == 0)
    is_unused |= (table["by"] == "place") & (before == after).all(axis=0)
    is_optional = (table["purpose"] != ALL) | table["by"].isin(["kind", "place"])
    tables = [table[table["baseline"].notna() & ~(is_unused & is_optional)]]
    if diverted:
        tables += [_direct_effects(frame, baseline, diverted), _diverted_lengths(diverted)]
    return pd.concat(tables, ignore_index=True)


def _direct_effects(
    frame: Frame, baseline: Sequence[Totals], diverted: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """List each place's usual visits, and what they become by the diverted visits alone."""
    pois, n_days = frame.city.pois, len(frame.days)
    change = pd.DataFrame([each.groupby("where", sort=False)["visits"].sum() for each in diverted])
    change = change.fillna(0) / n_days
    others = pd.DataFrame({"poi_id": [AT_HOME, UNLISTED], "name": ""}, [AT_HOME, UNLISTED])
    places = pd.concat([pois[["poi_id", "name"]].astype(object), others]).loc[change.columns]
    usual = (
        np.array([totals.by_place.reindex(places["poi_id"], fill_value=0) for totals in baseline]) / n_days
    )
    keys = _Rows(
        "place",
        pd.Series(0, places["poi_id"]),
        "visits_direct",
        "a day",
        name=places["name"].fillna("").to_numpy(),
    ).keys()
    keys.loc[keys["group"].isin(others.index), "by"] = "elsewhere"
    return keys.join(paired_change(usual, usual + change.to_numpy()))


def _diverted_lengths(diverted: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Give the mean length of the trips that are made in both runs, but to different places."""
    made = [trips for each in diverted if len(trips := each.dropna())]
    keys = _Rows("diverted", pd.Series(0, [ALL]), "distance", "km a trip").keys()
    if len(made) < 2:
        return keys[:0]
    km = [np.average(trips[["km_baseline", "km_scenario"]], 0, trips["visits"].abs()) for trips in made]
    return keys.join(paired_change(*np.hsplit(np.array(km), 2)))


def paired_change(before: Floats, after: Floats) -> pd.DataFrame:
    """Estimate changes from pairs of runs that share their random numbers.

    Args:
        before: A row for each of two or more seeds, and a column for each figure.
        after: The same with the scenario.

    Returns:
        For each figure, the means `baseline` and `scenario`, their `change` and its `percent` of the
        baseline. The `_low` and `_high` of both are the ends of Student's 95% interval over the seeds.
    """
    n_seeds, baseline, difference = len(before), before.mean(axis=0), after - before
    change, width = difference.mean(axis=0), stdtrit(n_seeds - 1, (1 + CONFIDENCE) / 2) / np.sqrt(n_seeds)
    margin = width * difference.std(axis=0, ddof=1)
    divisor = np.where(baseline > 0, baseline, np.nan)
    ratio = change / divisor
    # The error of a ratio of two means, to first order.
    ratio_margin = width * (difference - ratio * before).std(axis=0, ddof=1) / divisor
    return pd.DataFrame(
        {
            "baseline": baseline,
            "scenario": after.mean(axis=0),
            "change": change,
            "change_low": change - margin,
            "change_high": change + margin,
            "percent": 100 * ratio,
            "percent_low": 100 * np.maximum(ratio - ratio_margin, -1),
            "percent_high": 100 * (ratio + ratio_margin),
        }
    )


def _figures(frame: Frame, totals: Totals) -> list[_Rows]:
    """List one run's figures. All runs of a study give the same rows."""
    tables = [*_per_person(frame, ALL, totals.sums[ALL]), *_by_purpose(totals)]
    for by in ("age", "income", "day"):
        sums = (
            totals.sums[by].rename(index=lambda day: _day_name(frame, day))
            if by == "day"
            else totals.sums[by]
        )
        tables += _per_person(frame, by, sums)
        rates = sums.div(sums["person_days"], axis=0)
        tables += [_Rows(by, rates[f"visits_{each}"], "visits", _UNITS["visits"], each) for each in PURPOSES]

    n_days, areas, pois = len(frame.days), frame.areas.to_numpy(), frame.city.pois
    tables += _per_person(frame, "area", totals.sums["home_zone"].groupby(areas).sum())
    received = pd.Series(totals.by_zone / n_days).groupby(areas).sum()
    tables.append(_Rows("area", received, "visits_received", "a day"))
    if frame.first_date is not None:
        present = pd.Series(totals.at_noon / n_days).groupby(areas).sum()
        tables += [_Rows("area", present, "present_at_noon", "people"), _by_hour(frame, totals)]
    by_place = totals.by_place.reindex(pois["poi_id"], fill_value=0) / n_days
    by_kind = by_place.groupby(pois["kind"].array, observed=True).sum()
    tables.append(_Rows("kind", by_kind, "visits_received", "a day"))
    if frame.sites:
        names = pois["name"].astype(object).fillna("").to_numpy()
        tables.append(_Rows("place", by_place, "visits_received", "a day", name=names))
    for (site, by), visits in totals.visitors.items():
        what = "site" if by == ALL else f"site and {by}"
        tables.append(_Rows(what, visits / n_days, "visits_received", "a day", name=site))
    return tables


def _per_person(frame: Frame, by: str, sums: pd.DataFrame) -> list[_Rows]:
    rates = sums.div(sums["person_days"], axis=0)
    at_home, home_unit = rates["home_hours"], "hours a person and day"
    if frame.first_date is None:
        at_home, home_unit = at_home * 100 / 24, "percent of steps"
    values = {
        "trips": rates["trips"],
        "time_at_home": at_home,
        "distance": rates["km"],
        "visits": rates["visits"],
    }
    return [_Rows(by, values[name], name, _UNITS.get(name, home_unit)) for name in MEASURES]


def _by_purpose(totals: Totals) -> list[_Rows]:
    """List the trips for each purpose and their length. Those that make no visit are trips home."""
    rates, tables = totals.rates().loc[ALL], []
    for measure, column in {"visits": "visits", "distance": "km"}.items():
        values = pd.Series({purpose: rates[f"{column}_{purpose}"] for purpose in PURPOSES})
        if measure == "distance":
            values["home"] = max(rates["km"] - values.sum(), 0)
        tables.append(_Rows("purpose", values, measure, _UNITS[measure], values.index))
    return tables


def _by_hour(frame: Frame, totals: Totals) -> _Rows:
    """List the share of the residents who are out or travelling in each hour of the run."""
    hours = pd.date_range(frame.first_date, periods=len(totals.home_by_hour), freq="h")
    away = 100 * (1 - totals.home_by_hour / totals.sums["day"].at[0, "person_days"]).clip(0)
    return _Rows("hour", pd.Series(away, hours.strftime("%Y-%m-%d %H:%M")), "away_from_home", "percent")


def _day_name(frame: Frame, day: int) -> str:
    if frame.first_date is None:
        return f"day {day + 1}"
    return (frame.first_date + pd.Timedelta(days=day)).date().isoformat()
