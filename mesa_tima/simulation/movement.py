"""A population's state in arrays, and the calls that advance and read it."""

import gc
import weakref
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import City
from mesa_tima.engine.records import fill_visits, tally
from mesa_tima.engine.state import AT_HOME, FIRST_PLACE, REMOVED, State
from mesa_tima.engine.step import move
from mesa_tima.engine.threads import over_rows
from mesa_tima.engine.vectors import WIDTH
from mesa_tima.errors import TimaError
from mesa_tima.memory import require_memory
from mesa_tima.simulation.behaviour import Behaviour, Tables, compile_tables
from mesa_tima.vocabulary import ACTIONS, CATEGORIES

# Reasons for a place to be closed.
BY_USER, BY_SCENARIO, FOR_GOOD = 1, 2, 4
# The record and the visits table together, and what a resident costs besides.
_BYTES_PER_MOVE = 45
_BYTES_PER_RESIDENT = 400
_COLLECT_AFTER_BYTES = 500_000_000
_SCANS_BEFORE_SORTING = 32
_alive: "weakref.WeakSet[Movement]" = weakref.WeakSet()


def check_memory(n_residents: int, n_steps: int) -> None:
    """Refuse a run that will not fit, having first freed finished ones."""
    # A Mesa model refers to itself, and Python's collector does not notice how much its arrays hold.
    if sum(movement.n_bytes for movement in _alive) > _COLLECT_AFTER_BYTES:
        gc.collect()
    require_memory(
        n_residents * (_BYTES_PER_RESIDENT + n_steps * _BYTES_PER_MOVE),
        f"The run is too large: {n_residents:,} residents at once × {n_steps:,} steps",
        "Use fewer of either. `mesa-tima run` holds only a few home zones at once.",
    )


class Movement:
    measure_names: tuple[str, ...] = (
        "exploration_share",
        "return_share",
        "home_share",
        "step_distance_km",
        "distinct_places",
        *(f"{category}_share" for category in CATEGORIES),
    )
    must_move = False

    def __init__(self, city: City, population: pd.DataFrame, keys: NDArray[np.uint64], n_steps: int) -> None:
        self.city, self.population = city, population
        # Why each place is closed, as bits. It is open when there is no reason.
        self._closed_by = np.zeros(len(city.pois), np.uint8)
        self.is_open = np.ones(len(city.pois), bool)
        self.last_step = 0
        self._tables: Tables | None = None
        self._weight = population["weight"].to_numpy(copy=True)
        self._category_of_stop = np.concatenate([[-1] * FIRST_PLACE, city.pois["category"].cat.codes])
        self._category_of_stop = self._category_of_stop.astype(np.int8)
        n = len(population)
        self._rows = np.arange(n)
        home = population["home_zone"].cat.codes.to_numpy(np.int32) + np.int32(len(city.pois))
        self.state = State(
            key=keys,
            home=home,
            behaviour=np.zeros(n, np.int32),
            status=np.zeros(n, np.uint8),
            position=home.copy(),
            clock=np.zeros(n, np.int32),
            n_known=np.zeros(n, np.int32),
            known=np.full((n, 3 * WIDTH), -1, np.int32),
            path=np.zeros((n_steps + 1, n), np.int32),
            action=np.zeros((n_steps + 1, n), np.uint8),
            distance_km=np.zeros((n_steps + 1, n), np.float32),
        )
        self._forget_views()
        _alive.add(self)

    @property
    def n_bytes(self) -> int:
        visits_bytes = 0 if self._visits is None else self._visits.memory_usage().sum()
        return sum(array.nbytes for array in self.state) + visits_bytes

    @property
    def poi_ids(self) -> pd.CategoricalDtype:
        return self.city.cached("poi ids", lambda: pd.CategoricalDtype(self.city.pois["poi_id"]))

    def follow(self, behaviour: Behaviour) -> None:
        group = np.asarray(behaviour.group)
        if group.min() < 0 or group.max() >= len(behaviour.parameters):
            raise TimaError("A behaviour's groups must be rows of its parameters.")
        self._tables = compile_tables(self.city, behaviour, self.is_open, self.must_move)
        self.behaviour = behaviour
        self.state.behaviour[:] = group
        self.state.path[0] = AT_HOME * behaviour.return_home

    def set_closed(self, places: Any, reasons: int, is_closed: bool) -> None:
        self._closed_by[places] = self._closed_by[places] & ~np.uint8(reasons) | reasons * is_closed
        is_open = self._closed_by[places] == 0
        if np.any(self.is_open[places] != is_open):
            self.is_open[places] = is_open
            self._tables = None

    def set_status(self, rows: Any, status: int) -> None:
        self.state.status[rows] = np.where(self.state.status[rows] == REMOVED, REMOVED, status)
        self._forget_views()

    def advance_all(self, step: int, stay: bool = False) -> None:
        tables = self._prepare(step, self.state.n_known.max())
        rows = self._rows
        over_rows(lambda start, end: move(*tables, self.state, step, rows[start:end], stay), len(rows))

    def advance_one(self, row: int, step: int) -> None:
        step = max(step, int(self.state.clock[row]) + 1)
        tables = self._prepare(step, self.state.n_known[row])
        move(*tables, self.state, step, self._rows[row : row + 1], False)

    def _prepare(self, step: int, most_known: np.integer) -> Tables:
        """Make room for one more step."""
        state = self.state
        if most_known == state.known.shape[1]:
            self.state = state._replace(known=np.hstack([state.known, np.full_like(state.known, -1)]))
        if step >= len(state.path):
            check_memory(len(state.key), step)
            more = ((0, 2 * step - len(state.path)), (0, 0))
            grown = {name: np.pad(getattr(state, name), more) for name in ("path", "action", "distance_km")}
            self.state = self.state._replace(**grown)
        self.last_step = max(self.last_step, step)
        self._forget_views()
        return self.tables

    @property
    def tables(self) -> Tables:
        if self._tables is None:
            self._tables = compile_tables(self.city, self.behaviour, self.is_open, self.must_move)
        return self._tables

    def _forget_views(self) -> None:
        self._visits: pd.DataFrame | None = None
        self._measures: dict[str, float] | None = None
        self._by_point: tuple[NDArray[np.intp], NDArray[np.intp]] | None = None
        self._n_scans = 0

    def stops(self, row: int) -> NDArray[np.int32]:
        """A resident's row of `city.pois` at each step so far, negative at home."""
        return self.state.path[1 : self.state.clock[row] + 1, row] - FIRST_PLACE

    def action(self, row: int) -> str | None:
        return (None, *ACTIONS)[self.state.action[self.state.clock[row], row]]

    def intent_of(self, row: int) -> str:
        point = self.state.position[row]
        return (
            CATEGORIES[self._category_of_stop[FIRST_PLACE + point]] if point < len(self.is_open) else "home"
        )

    def is_travelling(self, rows: Any) -> Any:
        """Moves take no time without a clock."""
        return False

    def rows_at(self, points: NDArray[np.intp]) -> NDArray[np.intp]:
        """The residents now at any of the points. Sorting them pays only after many questions."""
        position, n_points = self.state.position, len(self.city.pois) + len(self.city.zones)
        self._n_scans += 1
        if self._n_scans <= _SCANS_BEFORE_SORTING:
            is_wanted = np.zeros(n_points, bool)
            is_wanted[points] = True
            rows = np.flatnonzero(position == points[0] if len(points) == 1 else is_wanted[position])
        else:
            if self._by_point is None:
                ends = np.bincount(position + 1, minlength=n_points + 1).cumsum()
                self._by_point = np.argsort(position, kind="stable"), ends
            order, ends = self._by_point
            sizes = ends[points + 1] - ends[points]
            rows = np.sort(
                order[np.repeat(ends[points + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())]
            )
        return rows[self.state.status[rows] != REMOVED]

    def measures(self) -> dict[str, float]:
        """Averages over people at the latest step, and the categories' shares of its visits to places."""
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
        if self._visits is None:
            self._visits = self.build_visits()
        return self._visits.copy(deep=False)

    def build_visits(self) -> pd.DataFrame:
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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": None, "_visits": None, "_by_point": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        _alive.add(self)
