"""What a run's residents did in a week, by home zone, with a sample of their trips for drawing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.metrics.moves import Moves, moves_in
from mesa_tima.metrics.sizes import ResidentRows
from mesa_tima.metrics.totals import ALL, PURPOSES
from mesa_tima.results import Results, has_clock
from mesa_tima.vocabulary import HOME, STAY_INTENTS

MOVES_DRAWN = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Activity:
    """Holds a run's sums for one week, over the inhabitants that its residents stand for.

    Attributes:
        city: The run's city.
        n_days: The length of the run. 50 steps are 7 days.
        by_home: A row for each zone: its `people`, their visits for each purpose, their first visits to a
            place (`explored`), their `km`, and the percent of their time at home (`home_percent`).
        by_place: The visits to each row of `city.pois`.
        by_zone: The visits that end in each zone.
        moves: A sample of trips. `start` and `end` count through the places and then the zones, and `home`
            is a row of the zones.
    """

    city: City
    n_days: float
    by_home: pd.DataFrame
    by_place: Floats
    by_zone: Floats
    moves: pd.DataFrame

    @classmethod
    def of(cls, run: Results, n_moves: int = MOVES_DRAWN) -> Activity:
        """Measure a finished run of either kind, and sample about `n_moves` of its stays or steps."""
        meter = ActivityMeter(run, n_moves)
        for table in run.stay_batches() if has_clock(run) else run.visit_batches():
            meter.add(table)
        return meter.result()

    @property
    def by_income(self) -> pd.DataFrame:
        """A resident's `week`, for each income level of the home zones and for "all"."""
        sums = self.by_home.groupby(self.city.zones["income"].astype(object).to_numpy()).sum()
        sums.loc[ALL] = self.by_home.sum()
        order = [*self.city.zones["income"].cat.categories, ALL]
        return week(sums.reindex(order).query("people > 0"))


class ActivityMeter:
    """Builds a run's `Activity` from its batches of stays or steps, while something else reads them.

    Args:
        run: A finished run of either kind.
        n_moves: About how many stays or steps to sample for drawing.
    """

    def __init__(self, run: Results, n_moves: int = MOVES_DRAWN) -> None:
        self._run, self._residents = run, ResidentRows(run.population)
        self._home = run.population["home_zone"].array.codes.astype(np.intp)
        self._drawn_per_resident, self._rng = n_moves / len(self._home), np.random.default_rng(0)
        n_zones = len(run.city.zones)
        self._by_intent = np.zeros(n_zones * len(STAY_INTENTS))
        self._by_home = {name: np.zeros(n_zones) for name in ("explored", "km", "home_percent")}
        self._by_place, self._by_zone = np.zeros(len(run.city.pois) + 1), np.zeros(n_zones)
        self._samples: list[pd.DataFrame] = []
        self._n_days = 0.0

    def add(self, table: pd.DataFrame) -> None:
        """Count one batch of the run."""
        for moves in moves_in(table, self._run, self._residents):
            self._n_days = max(self._n_days, moves.end_day.max())
            home, visits = self._home[moves.resident], moves.weight * moves.is_visit
            cell = home * len(STAY_INTENTS) + moves.purpose
            self._by_intent += np.bincount(cell, visits, len(self._by_intent))
            home_percent = 100 / 7 * (moves.end_day - moves.start_day) * (moves.purpose == HOME)
            amounts = {"explored": moves.is_new_place, "km": moves.km, "home_percent": home_percent}
            firsts = np.flatnonzero(moves.is_first)
            for name, total in self._by_home.items():
                by_resident = np.add.reduceat(amounts[name], firsts, dtype=float)
                total += np.bincount(home[firsts], moves.weight[firsts] * by_resident, len(total))
            self._by_place += np.bincount(moves.place + 1, visits, len(self._by_place))
            self._by_zone += np.bincount(moves.zone, visits, len(self._by_zone))
            self._samples.append(self._sample(moves, home))

    def _sample(self, moves: Moves, home: Rows) -> pd.DataFrame:
        n_drawn = min(len(home), round(self._drawn_per_resident * moves.is_first.sum()))
        rows, n_places = self._rng.choice(len(home), n_drawn, replace=False), len(self._run.city.pois)
        before, end = (
            np.where(moves.place[at] < 0, n_places + moves.zone[at], moves.place[at])
            for at in (rows - 1, rows)
        )
        start = np.where(moves.is_first[rows], n_places + home[rows], before)
        return pd.DataFrame({"start": start, "end": end, "home": home[rows], "weight": moves.weight[rows]})

    def result(self) -> Activity:
        """Return what has been counted, scaled to one week."""
        run, n_weeks = self._run, self._n_days / 7
        if not n_weeks:
            raise TimaError(f"{run.label} has not made a step yet. Call run_model() first.")
        by_home = pd.DataFrame(self._by_intent.reshape(len(run.city.zones), -1), columns=STAY_INTENTS)
        by_home = by_home[list(PURPOSES)].assign(**self._by_home) / n_weeks
        by_home["people"] = np.bincount(self._home, run.population["weight"], len(by_home))
        by_place, by_zone = self._by_place[1:] / n_weeks, self._by_zone / n_weeks
        sample = pd.concat(self._samples, ignore_index=True)
        return Activity(run.city, self._n_days, by_home, by_place, by_zone, sample)


def week(sums: pd.DataFrame) -> pd.DataFrame:
    """Turn sums of rows of `Activity.by_home` into one resident's week, with all its `visits` added."""
    rates = sums.drop(columns="people").div(sums["people"], axis=0)
    return rates.assign(visits=rates[list(PURPOSES)].sum(axis=1, skipna=False))
