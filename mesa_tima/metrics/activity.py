"""What a run's residents did in a week, by home zone, with a sample of their trips for drawing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.metrics.moves import moves_of
from mesa_tima.metrics.totals import ALL, PURPOSES
from mesa_tima.results import Results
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
        n_zones, n_places, n_intents = len(run.city.zones), len(run.city.pois), len(STAY_INTENTS)
        home_of = run.population["home_zone"].array.codes.astype(np.intp)
        cells, others = np.zeros(n_zones * n_intents), np.zeros((3, n_zones))
        by_place, by_zone = np.zeros(n_places + 1), np.zeros(n_zones)
        samples, rng, n_days = [], np.random.default_rng(0), 0.0
        for moves in moves_of(run):
            n_days = max(n_days, moves.end_day.max())
            home, visits = home_of[moves.resident], moves.weight * moves.is_visit
            cells += np.bincount(home * n_intents + moves.purpose, visits, len(cells))
            home_percent = 100 / 7 * (moves.end_day - moves.start_day) * (moves.purpose == HOME)
            for total, values in zip(others, (moves.is_new_place, moves.km, home_percent), strict=True):
                total += np.bincount(home, moves.weight * values, n_zones)
            by_place += np.bincount(moves.place + 1, visits, len(by_place))
            by_zone += np.bincount(moves.zone, visits, n_zones)

            n_drawn = min(len(home), round(n_moves * moves.is_first.sum() / len(home_of)))
            rows = rng.choice(len(home), n_drawn, replace=False)
            before, end = (
                np.where(moves.place[at] < 0, n_places + moves.zone[at], moves.place[at])
                for at in (rows - 1, rows)
            )
            start = np.where(moves.is_first[rows], n_places + home[rows], before)
            samples.append(
                pd.DataFrame({"start": start, "end": end, "home": home[rows], "weight": moves.weight[rows]})
            )
        if not n_days:
            raise TimaError(f"{run.label} has not made a step yet. Call run_model() first.")

        n_weeks = n_days / 7
        by_home = pd.DataFrame(cells.reshape(n_zones, -1), columns=STAY_INTENTS)[list(PURPOSES)]
        by_home = by_home.assign(explored=others[0], km=others[1], home_percent=others[2]) / n_weeks
        by_home["people"] = np.bincount(home_of, run.population["weight"], n_zones)
        sample = pd.concat(samples, ignore_index=True)
        return cls(run.city, n_days, by_home, by_place[1:] / n_weeks, by_zone / n_weeks, sample)

    @property
    def by_income(self) -> pd.DataFrame:
        """A resident's `week`, for each income level of the home zones and for "all"."""
        sums = self.by_home.groupby(self.city.zones["income"].astype(object).to_numpy()).sum()
        sums.loc[ALL] = self.by_home.sum()
        order = [*self.city.zones["income"].cat.categories, ALL]
        return week(sums.reindex(order).query("people > 0"))


def week(sums: pd.DataFrame) -> pd.DataFrame:
    """Turn sums of rows of `Activity.by_home` into one resident's week, with all its `visits` added."""
    rates = sums.drop(columns="people").div(sums["people"], axis=0)
    return rates.assign(visits=rates[list(PURPOSES)].sum(axis=1, skipna=False))
