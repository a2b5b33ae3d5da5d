"""What a run's residents did, summed in one pass. The metrics' tables know neither steps nor home stays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import ACTIONS, CATEGORIES

STEPS_A_WEEK = 50
MOVES_DRAWN = 200_000
ALL = "all"


@dataclass(frozen=True, eq=False, repr=False)
class Activity:
    """Sums are weighted, so they count inhabitants."""

    city: City
    by_home: pd.DataFrame  # a row for each zone: `steps`, `explored`, `km`, and the visits to each category
    by_place: np.ndarray  # visits in a week of all simulated inhabitants
    moves: pd.DataFrame  # a sample: `start` and `end` (rows of places, then of zones), `home` and `weight`

    @classmethod
    def of(cls, run: Any, n_moves: int = MOVES_DRAWN) -> "Activity":
        n_zones, n_places = len(run.city.zones), len(run.city.pois)
        cells, sums = np.zeros(7 * n_zones), np.zeros((2, n_zones))
        by_place, moves, rng = np.zeros(n_places + 1), [], np.random.default_rng(0)
        for visits in run.visit_batches():
            home, place, category, action = (
                visits[name].array.codes for name in ("home_zone", "poi_id", "category", "action")
            )
            home, weight, person = (
                home.astype(np.intp),
                visits["weight"].to_numpy(),
                visits["resident"].to_numpy(),
            )
            cells += np.bincount(7 * home + category + 1, weight, len(cells))
            for total, values in zip(
                sums, (action == ACTIONS.index("explore"), visits["distance_km"]), strict=True
            ):
                total += np.bincount(home, weight * np.asarray(values), n_zones)
            by_place += np.bincount(place.astype(np.intp) + 1, weight, n_places + 1)

            is_first = np.append(True, person[1:] != person[:-1])[: len(person)]
            n_drawn = min(len(visits), round(n_moves * is_first.sum() / len(run.population)))
            rows = rng.choice(len(visits), n_drawn, replace=False)
            start, end = (
                np.where(at < 0, n_places + home[rows], at)
                for at in (np.where(is_first[rows], -1, place[rows - 1]), place[rows])
            )
            moves.append(
                pd.DataFrame({"start": start, "end": end, "home": home[rows], "weight": weight[rows]})
            )

        table = cells.reshape(-1, 7)
        if not table.any():
            raise TimaError(f"{run.label} has not made a step yet. Call run_model() first.")
        by_home = pd.DataFrame(table[:, 1:], columns=CATEGORIES)
        by_home = by_home.assign(steps=table.sum(axis=1), explored=sums[0], km=sums[1])
        weeks = table.sum() / run.population["weight"].sum() / STEPS_A_WEEK
        return cls(run.city, by_home, by_place[1:] / weeks, pd.concat(moves, ignore_index=True))

    @property
    def by_income(self) -> pd.DataFrame:
        """A resident's `week`, for each income level that has residents and for all."""
        sums = self.by_home.groupby(self.city.zones["income"].astype(object).to_numpy()).sum()
        sums.loc[ALL] = self.by_home.sum()
        order = [*self.city.zones["income"].cat.categories, ALL]
        return week(sums.reindex(order).query("steps > 0"))


def week(sums: pd.DataFrame) -> pd.DataFrame:
    """Rows of `by_home` as one resident's week: visits by category and in all, new places, and km."""
    rates = sums.drop(columns="steps").div(sums["steps"] / STEPS_A_WEEK, axis=0)
    return rates.assign(visits=rates[list(CATEGORIES)].sum(axis=1, skipna=False))
