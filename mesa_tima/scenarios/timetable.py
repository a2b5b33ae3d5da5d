"""A scenario laid over one model's days, residents and places, as arrays."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.priors import Priors, as_priors
from mesa_tima.scenarios.effects import EFFECTS, Change, Closure, Effect
from mesa_tima.scenarios.matching import (
    check_area,
    check_people,
    check_places,
    people_matched,
    places_matched,
)
from mesa_tima.scenarios.scenario import Scenario
from mesa_tima.vocabulary import INDUSTRIES, STAY_INTENTS

# The share of jobs that can be done at home, by Dingel and Neiman (2020), "How many jobs can be done at
# home?". Where an industry joins several of their sectors, these are mixed roughly by US employment.
_HOME_WORK_SHARE = dict(
    zip(
        INDUSTRIES,
        (0.14, 0.19, 0.22, 0.52, 0.14, 0.20, 0.72, 0.67, 0.58, 0.48, 0.08, 0.31, 0.41),
        strict=True,
    )
)
_HOME_WORK_SHARE_OF_ALL = 0.37
# By the code of a persona's industry: first those who are not employed, and last an unknown industry.
_CAN_WORK_AT_HOME = np.array([0.0, *_HOME_WORK_SHARE.values(), _HOME_WORK_SHARE_OF_ALL])
# A factor on the odds of that, by income level: low, medium, high and unknown. In the American Time Use
# Survey of 2022, the odds of a working day at home are 0.39, 1 and 2.28 by third of earnings. A level is a
# zone's, which tells only part of one's earnings, so these are their square roots.
_HOME_WORK_ODDS = np.array([0.62, 1.0, 1.51, 1.0])
_NEVER = 2**31


@dataclass(frozen=True, eq=False)
class Conditions:
    """Holds a scenario's effects on one day. Residents whom they touch alike form a group.

    Attributes:
        group: Each resident's group.
        share: By group and code in `STAY_INTENTS`, how much of each activity still happens.
        work_from_home: By group, the share of workers who now work at home.
        alpha_factor: By group, the factor on the distance exponent.
        priors: By group, the priors to follow, or None for the model's own.
        capacity: By row of `city.pois`, the share of its usual visits that a place admits. 0 is closed.
        closures: The closures in force.
    """

    group: NDArray[np.int32]
    share: Floats
    work_from_home: Floats
    alpha_factor: Floats
    priors: tuple[Priors | None, ...]
    capacity: Floats
    closures: tuple[Closure, ...]

    def capacity_of(self, places: pd.DataFrame) -> Floats:
        """Find the capacity of places outside `city.pois`, from `zone`, `category`, `kind` and `id`."""
        return _capacity(self.closures, places)


def _capacity(closures: Collection[Closure], places: pd.DataFrame) -> Floats:
    capacity = np.ones(len(places))
    for closure in closures:
        np.minimum(capacity, closure.capacity, out=capacity, where=places_matched(closure, places))
    return capacity


def check_honoured(scenario: Scenario, model_label: str, honours: Collection[str]) -> None:
    """Refuse a scenario without effects, or with one that needs more than `honours`, keys of `EFFECTS`."""
    if not scenario.effects:
        raise TimaError(
            f"Scenario {scenario.name!r} has words but no effects, so it would change nothing. Add a "
            "[[change]], have `mesa-tima what-if` draft one, or turn it into priors with `mesa-tima infer`."
        )
    for label, effect in scenario.effects.items():
        if lacking := effect.needs - set(honours):
            raise TimaError(
                f"Scenario {scenario.name!r}, {label}: {model_label} cannot {EFFECTS[min(lacking)]}. "
                "Leave that out, or use TIMA with a clock."
            )


class Timetable:
    """Checks a scenario against one model, and gives the conditions on each of its days.

    Args:
        scenario: The scenario.
        city: The model's city, with the scenario's new places.
        population: The model's residents.
        first_date: The date of day 0, or None for a model without a calendar.
        n_days: The length of the run, or None if it has no end.
        is_whole: Whether the residents are from the whole city, as opposed to some home zones.
        other_places: Where else the model sends people, with the columns that `capacity_of` takes.
    """

    def __init__(
        self,
        scenario: Scenario,
        city: City,
        population: pd.DataFrame,
        first_date: datetime.date | None,
        n_days: int | None,
        is_whole: bool = True,
        other_places: pd.DataFrame | None = None,
    ) -> None:
        self._population, self._first_date, self._n_days = population, first_date, n_days
        self._places = city.pois.rename(columns={"poi_id": "id"})[["id", "zone", "category", "kind"]]
        # Each effect, with its first day and the day after its last. A new place is closed outside its own.
        self._spans: list[tuple[Change | Closure, int, int]] = []
        self._days_of_effects: list[tuple[int, int]] = []
        new_place_ids = iter(scenario.new_place_ids)
        for label, effect in scenario.effects.items():
            try:
                first, after = self._days(effect)
                self._days_of_effects.append((first, after))
                if not isinstance(effect, Change | Closure):
                    unopened = Closure(id=(next(new_place_ids),))
                    self._spans += [(unopened, 0, first), (unopened, after, _NEVER)]
                    continue
                check_area(effect.area, city)
                if isinstance(effect, Change):
                    check_people(effect, city, population, is_whole)
                else:
                    check_places(effect, city, pd.concat([self._places, other_places]))
                self._spans.append((effect, first, after))
            except TimaError as error:
                raise TimaError(f"Scenario {scenario.name!r}, {label}: {error}") from None
        edges = {day for _, first, after in self._spans if first < after for day in (first, after)}
        self._change_days = sorted(edges - {_NEVER})
        self._latest: tuple[int | None, Conditions] | None = None

    def _days(self, effect: Effect) -> tuple[int, int]:
        first = 0 if effect.start is None else self._day_number(effect.start)
        after = _NEVER if effect.end is None else self._day_number(effect.end) + 1
        if effect.start and first >= after:
            raise TimaError("it ends before it starts.")
        if after <= 0 or first >= (self._n_days or _NEVER):
            length = f"{self._n_days} days" if self._n_days else "no end"
            start = f" from {self._first_date}" if self._first_date else ""
            raise TimaError(f"its dates lie outside the run, which has {length}{start}.")
        return max(first, 0), after

    def _day_number(self, day: datetime.date | int) -> int:
        if isinstance(day, int):
            return day - 1
        if self._first_date is None:
            raise TimaError("a step model has no calendar. Give days of the run from 1, as in start = 3.")
        return (day - self._first_date).days

    def acting_days(self, n_days: int | None = None) -> list[int]:
        """List the days of the run, counted from 0, on which any effect holds."""
        days = range(n_days or self._n_days or 0)
        return [day for day in days if any(first <= day < after for first, after in self._days_of_effects)]

    def next_change(self, day: int) -> int | None:
        """Find the first day after `day` on which an effect starts or stops, or None. Days count from 0."""
        return next((later for later in self._change_days if later > day), None)

    def on(self, day: int) -> Conditions:
        """Return the conditions on a day, counted from 0. It is the same object until something changes."""
        until = self.next_change(day)
        if self._latest is None or self._latest[0] != until:
            self._latest = (
                until,
                self._conditions([e for e, first, after in self._spans if first <= day < after]),
            )
        return self._latest[1]

    def _conditions(self, effects: list[Change | Closure]) -> Conditions:
        changes = [effect for effect in effects if isinstance(effect, Change)]
        closures = tuple(effect for effect in effects if isinstance(effect, Closure))
        matches = [people_matched(change, self._population) for change in changes]
        industry, income = (self._population[name].array.codes for name in ("industry", "income"))
        group = np.zeros(len(industry), np.int64)
        if any(change.work_from_home for change in changes):
            group = pd.factorize(len(_HOME_WORK_ODDS) * industry + income)[0]
        for is_matched in matches:
            group = pd.factorize(2 * group + is_matched)[0]
        n_groups = group.max(initial=0) + 1
        member = np.zeros(n_groups, np.intp)
        member[group] = np.arange(len(group))

        share, alpha_factor = np.ones((n_groups, len(STAY_INTENTS))), np.ones(n_groups)
        uptake, priors = np.zeros(n_groups), np.full(n_groups, None)
        for change, is_matched in zip(changes, matches, strict=True):
            touched = is_matched[member]
            for activity, factor in change.shares.items():
                share[touched, STAY_INTENTS.index(activity)] *= factor
            uptake[touched] = np.maximum(uptake[touched], change.work_from_home)
            alpha_factor[touched] *= change.nearer_home
            if change.priors is not None:
                priors[touched] = as_priors(change.priors)
        by_industry, odds = _CAN_WORK_AT_HOME[industry[member]], _HOME_WORK_ODDS[income[member]]
        return Conditions(
            group=group.astype(np.int32),
            share=share,
            work_from_home=uptake * odds * by_industry / (odds * by_industry + 1 - by_industry),
            alpha_factor=alpha_factor,
            priors=tuple(priors),
            capacity=_capacity(closures, self._places),
            closures=closures,
        )
