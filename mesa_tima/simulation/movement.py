"""The crowd of a step model: its moves, and the table of visits that they leave."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Rows
from mesa_tima.engine.records import fill_visits, tally
from mesa_tima.engine.state import FIRST_PLACE, FREE, State
from mesa_tima.engine.step import OWN_NEXT_STEP, move, move_to
from mesa_tima.engine.threads import over_rows
from mesa_tima.errors import TimaError
from mesa_tima.scenarios import Conditions
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.crowd import BY_PRIORS, Crowd, checked_indices
from mesa_tima.simulation.detours import Plans, is_admitted, shares_by_category
from mesa_tima.simulation.rehearsal import Rehearsal
from mesa_tima.vocabulary import ACTIONS, CATEGORIES


class Movement(Crowd):
    """Moves residents one step at a time, and records each step."""

    measure_names: tuple[str, ...] = (
        "exploration_share",
        "return_share",
        "home_share",
        "step_distance_km",
        "distinct_places",
        *(f"{category}_share" for category in CATEGORIES),
    )

    _is_hindered = False  # whether a closure or a scenario has ever applied
    _plans: Plans | None = None
    _rehearsal: Rehearsal | None = None

    def advance_all(self, step: int, stay: bool = False) -> None:
        """Take a step for all who have not: by the behaviour or, with `stay`, at home."""
        rows = np.arange(len(self.population))
        if not stay:
            self._advance_by_plans(rows, step)
        tables = self._prepare(step, self.state.n_known.max())
        over_rows(lambda start, end: move(*tables, self.state, step, rows[start:end], stay), len(rows))

    def advance_one(self, row: int, step: int) -> None:
        """Take a step for one resident by the behaviour, unless they have taken it."""
        if self._rehearsal and (step != self._rehearsal.step or self.state.status[row] == FREE):
            self._rehearsal = None  # this move may replace the arrays that it writes to
        rows = np.array([row])
        self._advance_by_plans(rows, step)
        tables = self._prepare(step, self.state.n_known[row])
        move(*tables, self.state, step, rows, False)

    @contextmanager
    def rehearsed(self, step: int) -> Iterator[None]:
        """Work out everyone's step in advance, so that `move_as_rehearsed` is quick within the block."""
        if self._is_hindered:
            self._plans = self._plans or Plans(self)
        self._rehearsal = Rehearsal(step, self._states, self.advance_all)
        try:
            yield
        finally:
            self._rehearsal = None

    def _states(self) -> list[State]:
        return [self.state, self._plans.state] if self._plans else [self.state]

    def move_as_rehearsed(self, row: int) -> bool:
        """Make a resident's rehearsed move. Return False if there is none, or it may no longer hold."""
        if self._rehearsal is None or not self._rehearsal.make_move(row):
            return False
        self._forget_views()
        return True

    def follow(self, behaviour: Behaviour) -> None:
        """Choose places by this behaviour from now on."""
        super().follow(behaviour)
        self._rehearsal = None

    def set_closed(self, places: Any, reasons: int, is_closed: bool) -> None:
        """Add or lift reasons for places to be closed. Only the priors' closures change what is planned."""
        super().set_closed(places, reasons, is_closed)
        if self._tables is None:  # something has changed
            self._rehearsal = None
        self._is_hindered |= is_closed and reasons != BY_PRIORS and not self.is_open[places].all()

    def set_conditions(self, conditions: Conditions | None) -> None:
        """Follow a scenario's conditions from now on, or none."""
        super().set_conditions(conditions)
        if conditions is not None:
            self._is_hindered = True
            self._shares = shares_by_category(conditions, self.population)

    def _advance_by_plans(self, rows: Rows, step: int) -> None:
        """Once anything has stood in their way, move the free residents as `detours` describes."""
        if self._is_hindered and len(rows := self.free_to_move(rows, step)):
            self._plans = self._plans or Plans(self)
            self.advance_to(rows, self._plans.next_places(rows, step), step)

    def free_to_move(self, rows: Rows, step: int) -> Rows:
        """Keep those of `rows` who have yet to take the step, and are neither kept at home nor removed."""
        return rows[(self.state.clock[rows] < step) & (self.state.status[rows] == FREE)]

    def advance_to(self, rows: Rows, places: ArrayLike, step: int) -> None:
        """Take a step for residents, each to a row of `city.pois`, or home for -1 or a closed place."""
        places = np.asarray(places)
        if places.shape != rows.shape or places.dtype.kind not in "iu":
            raise TimaError(
                f"choose_places must return a whole number for each of its {len(rows):,} rows, "
                f"not an array of {places.dtype} and shape {places.shape}."
            )
        places = checked_indices(places, rows.shape, -1, len(self.is_open), "places")
        if self.conditions is not None:
            capacity = self.conditions.capacity[places]
            chance = self._shares[rows, self._category_of_stop[FIRST_PLACE + places]]
            chance *= np.where(capacity > 0, capacity, 1)  # whether a place is closed is for `is_open` to say
            places[~is_admitted(self.state.key[rows], step, chance)] = -1
        forest, _, rules = self._prepare(step, self.state.n_known[rows].max())
        move_to(forest, rules, self.state, step, rows, places)

    def next_places(self, rows: ArrayLike) -> Rows:
        """Find where the behaviour would take residents next: a row of `city.pois`, or -1. Nobody moves."""
        rows = self._checked(rows)
        if not len(rows):
            return rows
        tables = self._prepare(int(self.state.clock[rows].max()) + 1, self.state.n_known[rows].max())
        by_step = ("path", "action", "distance_km")
        copy = State(
            *(array.take(rows, int(name in by_step)) for name, array in self.state._asdict().items())
        )
        move(*tables, copy, OWN_NEXT_STEP, np.arange(len(rows)), False)
        return np.where(copy.position < len(self.is_open), copy.position, -1)

    def stops(self, row: int) -> NDArray[np.int32]:
        """List a resident's row of `city.pois` at each step so far. It is negative at home."""
        return self.state.path[1 : self.state.clock[row] + 1, row] - FIRST_PLACE

    def intent_of(self, row: int) -> str:
        """Name the category of a resident's place, or "home"."""
        point = self.state.position[row]
        if point >= len(self.is_open):
            return "home"
        return CATEGORIES[self._category_of_stop[FIRST_PLACE + point]]

    def is_travelling(self, rows: Any) -> Any:
        """Return False, as moves take no time without a clock."""
        return False

    def measures(self) -> dict[str, float]:
        """Compute averages over people at the latest step, and each category's share of its visits."""
        if self._measures is None:
            by_action, by_category, total_km, total_known = tally(
                self.state, self.last_step, self._weight, self._category_of_stop, len(CATEGORIES)
            )
            with np.errstate(invalid="ignore"):  # a share of nobody is undefined
                per_person = np.append(by_action, [total_km, total_known]) / by_action.sum()
                shares = by_category[:-1] / by_category[:-1].sum()
            self._measures = dict(
                zip(self.measure_names, [*per_person.tolist(), *shares.tolist()], strict=True)
            )
        return self._measures

    def visits(self) -> pd.DataFrame:
        """Return the table of visits, which is kept until the next move."""
        if self._results is None:
            self._results = self.build_visits()
        return self._results.copy(deep=False)

    def build_visits(self) -> pd.DataFrame:
        """Build a new table with a row for each resident and step."""
        pois, n_steps, n = self.city.pois, self.last_step, len(self.population)
        poi_ids = self.poi_ids
        zone_ids = pois["zone"].dtype
        # Codes of the width that pandas would choose, so that it copies nothing.
        poi, zone = (
            np.empty((n, n_steps), np.int16 if len(ids.categories) < 2**15 - 1 else np.int32)
            for ids in (poi_ids, zone_ids)
        )
        category, action = np.empty((2, n, n_steps), np.int8)
        distance_km = np.empty((n, n_steps), np.float32)
        zone_of_point = np.concatenate([pois["zone"].cat.codes, np.arange(len(self.city.zones))]).astype("i4")
        filled = (poi, zone, category, action, distance_km)
        lookups = (zone_of_point, self._category_of_stop)
        over_rows(lambda start, end: fill_visits(self.state, n_steps, *lookups, filled, start, end), n)

        def labelled(codes: NDArray[np.integer], dtype: pd.CategoricalDtype) -> pd.Categorical:
            return pd.Categorical.from_codes(codes.ravel(), dtype=dtype, validate=False)

        columns = {
            "resident": self.population["resident"].to_numpy().repeat(n_steps),
            "step": np.tile(np.arange(1, n_steps + 1, dtype=np.int32), n),
            "home_zone": labelled(self.population["home_zone"].array.codes.repeat(n_steps), zone_ids),
            "poi_id": labelled(poi, poi_ids),
            "zone": labelled(zone, zone_ids),
            "category": labelled(category, pd.CategoricalDtype(CATEGORIES)),
            "action": labelled(action, pd.CategoricalDtype(ACTIONS)),
            "distance_km": distance_km.ravel(),
            "weight": self._weight.repeat(n_steps),
        }
        visits = pd.DataFrame(columns, copy=False)
        if action.size and action.min() < 0:
            visits = visits[action.ravel() >= 0].reset_index(drop=True)
        return visits
