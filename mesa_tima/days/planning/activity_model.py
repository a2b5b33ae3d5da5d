"""What CoPB and LLMob share: a language model chooses activities, and a gravity rule their places."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.days.planning.planned_model import Planning
from mesa_tima.days.planning.prompted_model import PromptedModel

# INTENTS, in words that a small model understands.
Activity = Literal["home", "work", "shopping", "errand", "school", "health", "leisure", "food"]
ACTIVITIES: tuple[Activity, ...] = get_args(Activity)
LEGEND = (
    "Activities: home, work, shopping, errand (stations, offices, services), school, health, leisure (parks, "
    "sport, culture), food (also cafes and bars)."
)

# A day's arrivals: the minute, and the code in INTENTS.
Day = list[tuple[int, int]]

_N_CANDIDATES, _CANDIDATE_ALPHA = 50, 0.5
_N_RINGS = 10  # of 1 km each
_NEAREST_KM = 0.001


def by_the_hour(day: Iterable[tuple[int, int]]) -> str:
    """Write a day's arrivals for a prompt, as in "9h work, 12h food"."""
    return ", ".join(f"{minute // 60}h {ACTIVITIES[intent]}" for minute, intent in day)


def real_days(visits: pd.DataFrame) -> pd.DataFrame:
    """Gather visits into a row for each `person` and `date`, with a `Day` as its `stops`."""
    first = np.flatnonzero(~visits.duplicated(["person", "date"]))
    stops = list(zip(visits["minute"].tolist(), visits["intent"].cat.codes.tolist(), strict=True))
    days = [stops[start:end] for start, end in zip(first, [*first[1:], len(stops)], strict=True)]
    return visits[["person", "date"]].iloc[first].reset_index(drop=True).assign(stops=days)


class ActivityModel(PromptedModel):
    """The base of CoPB and LLMob, whose plans name activities and leave places to a gravity rule."""

    def planning_of(self, plans: Sequence[Day], was_repaired: Sequence[bool]) -> Planning:
        """Gather written plans into a `Planning`.

        Args:
            plans: Each profile's plans in turn, in the order of `self.days`.
            was_repaired: Whether an invalid reply went into each.
        """
        stops = [
            (profile, self.days[number][1], number, *stop)
            for i, plan in enumerate(plans)
            for profile, number in [divmod(i, len(self.days))]
            for stop in plan
        ]
        return Planning(
            pd.DataFrame(stops, columns=["profile", "is_weekend", "plan", "minute", "intent"]),
            alpha=_CANDIDATE_ALPHA,
            diagnostics={"plans": len(plans), "repaired_share": float(np.mean(was_repaired))},
        )

    def choose(self, rows: Rows, categories: Rows) -> Rows:
        """Draw 50 places by d^-0.5, and take one within 10 km by its ring's density over d², as CoPB does."""
        diary, each = self.diary, np.arange(len(rows))
        candidates = diary.draw(rows.repeat(_N_CANDIDATES), categories.repeat(_N_CANDIDATES))
        candidates = candidates.reshape(-1, _N_CANDIDATES)
        km = diary.distance_km(diary.state.position[rows, None], candidates.clip(0)).clip(_NEAREST_KM)
        ring = km.astype(np.intp).clip(max=_N_RINGS)
        cell = ring + (_N_RINGS + 1) * each[:, None]
        # Weighed against their chance of being drawn, the candidates count the places in each ring.
        density = np.bincount(cell.ravel(), (km**_CANDIDATE_ALPHA).ravel())[cell] / (2 * ring + 1)
        pull = (density / km**2 * (ring < _N_RINGS)).cumsum(axis=1)
        chosen = (pull[:, :-1] <= diary.uniform(rows)[:, None] * pull[:, -1:]).sum(axis=1)
        return candidates[each, np.where(pull[:, -1] > 0, chosen, km.argmin(axis=1))]
