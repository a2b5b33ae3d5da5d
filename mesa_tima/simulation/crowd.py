"""Residents' positions and memories in arrays, which both kinds of model move."""

import gc
import weakref
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.engine.choices import draw_uniforms
from mesa_tima.engine.state import AT_HOME, FIRST_PLACE, REMOVED, State
from mesa_tima.engine.streams import branch
from mesa_tima.engine.vectors import WIDTH
from mesa_tima.errors import TimaError
from mesa_tima.memory import require_memory
from mesa_tima.scenarios import Conditions
from mesa_tima.simulation.behaviour import Behaviour, Tables, compile_tables
from mesa_tima.vocabulary import ACTIONS

# Reasons for a place to be closed.
BY_USER, BY_SCENARIO, BY_PRIORS, FOR_GOOD = 1, 2, 4, 8
# The record and the visits table together, and what a resident costs besides.
_BYTES_PER_MOVE = 45
_BYTES_PER_RESIDENT = 400
_COLLECT_AFTER_BYTES = 500_000_000
_SCANS_BEFORE_SORTING = 32
# A branch of each resident's random stream, far from those that steps use.
_OWN_STREAM = np.array([2**63], np.uint64)
_alive: weakref.WeakSet[Crowd] = weakref.WeakSet()


def check_memory(n_residents: int, n_steps: int) -> None:
    """Refuse a run that will not fit in memory, having first freed finished ones."""
    # A Mesa model refers to itself, and Python's collector does not notice how much its arrays hold.
    if sum(crowd.n_bytes for crowd in _alive) > _COLLECT_AFTER_BYTES:
        gc.collect()
    require_memory(
        n_residents * (_BYTES_PER_RESIDENT + n_steps * _BYTES_PER_MOVE),
        f"The run is too large: {n_residents:,} residents at once × {n_steps:,} steps",
        "Use fewer of either. `mesa-tima run` holds only a few home zones at once.",
    )


def checked_indices(values: ArrayLike, shape: tuple[int, ...], low: int, end: int, what: str) -> Rows:
    """Broadcast indices to `shape`, and refuse any outside `low` to `end - 1`. Kernels check nothing."""
    indices = np.empty(shape, np.intp)
    indices[...] = values
    if indices.size and not (low <= indices.min() and indices.max() < end):
        raise TimaError(f"A model's {what} must be from {low} to {end - 1}.")
    return indices


def with_room(state: State, step: int, most_known: np.integer) -> State:
    """Return the state, with its arrays grown if they lack room for `step` or for one more known place."""
    if most_known == state.known.shape[1]:
        state = state._replace(known=np.hstack([state.known, np.full_like(state.known, -1)]))
    if step >= len(state.path):
        check_memory(len(state.key), step)
        more = ((0, 2 * step - len(state.path)), (0, 0))
        by_step = ("path", "action", "distance_km")
        state = state._replace(**{name: np.pad(getattr(state, name), more) for name in by_step})
    return state


def _places_and_centres(city: City) -> pd.DataFrame:
    latitude, longitude = point_coordinates(city)
    zone = np.concatenate([city.pois["zone"].cat.codes, np.arange(len(city.zones))])
    zones = pd.Categorical.from_codes(zone, dtype=city.pois["zone"].dtype)
    return pd.DataFrame({"latitude": latitude, "longitude": longitude, "zone": zones})


class Crowd:
    """Stores where each resident is and which places they know, and which places are open.

    Args:
        city: Where they live.
        population: A row for each resident, with `home_zone` and `weight`.
        keys: The key of each resident's random stream.
        n_steps: How many moves of each to make room for. More room is made when needed.

    Attributes:
        state: The arrays that the compiled engine reads and writes.
        is_open: Whether each row of `city.pois` is open.
        conditions: What a scenario changes today, or None.
    """

    measure_names: tuple[str, ...]
    must_move = False  # whether a resident's current place is ruled out as their next

    def __init__(self, city: City, population: pd.DataFrame, keys: NDArray[np.uint64], n_steps: int) -> None:
        self.city, self.population = city, population
        # Why each place is closed, as bits. It is open when there is no reason.
        self._closed_by = np.zeros(len(city.pois), np.uint8)
        self.is_open = np.ones(len(city.pois), bool)
        self.conditions: Conditions | None = None
        self.last_step = 0
        self._tables: Tables | None = None
        self._weight = population["weight"].to_numpy(copy=True)
        self._category_of_stop = np.concatenate([[-1] * FIRST_PLACE, city.pois["category"].cat.codes])
        self._category_of_stop = self._category_of_stop.astype(np.int8)
        n = len(population)
        self._streams = branch(keys, _OWN_STREAM)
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
        """The memory that its arrays and results hold."""
        results_bytes = 0 if self._results is None else self._results.memory_usage().sum()
        return sum(array.nbytes for array in self.state) + results_bytes

    @property
    def poi_ids(self) -> pd.CategoricalDtype:
        """The places' ids, as the type of a column whose codes are rows of `city.pois`."""
        return self.city.cached("poi ids", lambda: pd.CategoricalDtype(self.city.pois["poi_id"]))

    @property
    def points(self) -> pd.DataFrame:
        """The `latitude`, `longitude` and `zone` of every point where a resident can be."""
        return self.city.cached("places and centres", lambda: _places_and_centres(self.city))

    def follow(self, behaviour: Behaviour) -> None:
        """Choose places by this behaviour from now on."""
        group = np.asarray(behaviour.group)
        if group.min() < 0 or group.max() >= len(behaviour.parameters):
            raise TimaError("A behaviour's groups must be rows of its parameters.")
        self._tables = compile_tables(self.city, behaviour, self.is_open, self.must_move)
        self.behaviour = behaviour
        self.state.behaviour[:] = group
        self.state.path[0] = AT_HOME if behaviour.return_home else 0

    def set_closed(self, places: Any, reasons: int, is_closed: bool) -> None:
        """Add or lift reasons, such as BY_USER, for rows of `city.pois` to be closed."""
        before = self._closed_by[places].copy()
        if is_closed:
            self._closed_by[places] |= np.uint8(reasons)
        else:
            self._closed_by[places] &= ~np.uint8(reasons)
        if np.any(self._closed_by[places] != before):
            self.is_open[places] = self._closed_by[places] == 0
            self._tables = None

    def is_closed_by(self, reasons: int) -> NDArray[np.bool_]:
        """Tell which rows of `city.pois` are closed for any of these reasons."""
        return self._closed_by & np.uint8(reasons) > 0

    def set_conditions(self, conditions: Conditions | None) -> None:
        """Follow a scenario's conditions from now on, or none."""
        self.conditions = conditions
        is_closed = np.zeros_like(self.is_open) if conditions is None else conditions.capacity == 0
        self.set_closed(is_closed, BY_SCENARIO, True)
        self.set_closed(~is_closed, BY_SCENARIO, False)

    def set_status(self, rows: Any, status: int) -> None:
        """Make residents FREE, KEPT_HOME or REMOVED. Whoever was removed stays so."""
        self.state.status[rows] = np.where(self.state.status[rows] == REMOVED, REMOVED, status)
        self._forget_views()

    def _prepare(self, step: int, most_known: np.integer) -> Tables:
        """Make room for one more step."""
        self.state = with_room(self.state, step, most_known)
        self.last_step = max(self.last_step, step)
        self._forget_views()
        return self.tables

    @property
    def tables(self) -> Tables:
        """The behaviour and the open places, as the kernels take them."""
        if self._tables is None:
            self._tables = compile_tables(self.city, self.behaviour, self.is_open, self.must_move)
        return self._tables

    def _forget_views(self) -> None:
        self._results: pd.DataFrame | None = None
        self._measures: dict[str, float] | None = None
        self._by_point: tuple[NDArray[np.intp], NDArray[np.intp]] | None = None
        self._n_scans = 0

    def _checked(self, rows: ArrayLike) -> Rows:
        return checked_indices(rows, np.shape(rows), 0, len(self.population), "rows")

    def uniform(self, rows: ArrayLike) -> Floats:
        """Draw each resident's own next number in [0, 1), which does not depend on who else is simulated."""
        drawn = np.empty(np.shape(rows))
        draw_uniforms(self._streams, self._checked(rows).ravel(), drawn.ravel())
        return drawn

    def stops(self, row: int) -> NDArray[np.int32]:
        """List a resident's row of `city.pois` at each step or stay so far. It is negative elsewhere."""
        raise NotImplementedError

    def action(self, row: int) -> str | None:
        """Name a resident's latest move: "explore", "return" or "home". None before the first."""
        return (None, *ACTIONS)[self.state.action[self.state.clock[row], row]]

    def intent_of(self, row: int) -> str:
        """Say why a resident is where they are."""
        raise NotImplementedError

    def is_travelling(self, rows: Any) -> Any:
        """Tell whether residents are between two places."""
        raise NotImplementedError

    def measures(self) -> dict[str, float]:
        """Compute the DataCollector's row for the latest step, by the names in `measure_names`."""
        raise NotImplementedError

    def rows_at(self, points: Rows) -> NDArray[np.intp]:
        """Find the residents who are now at any of the points, which are rows of `points`."""
        # Sorting the residents by point pays only after many questions.
        position, n_points = self.state.position, len(self.points)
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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": None, "_results": None, "_by_point": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        _alive.add(self)
