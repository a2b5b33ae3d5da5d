"""The base of all models: a Mesa model over a `Movement`."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import mesa
import numpy as np
import pandas as pd
from mesa.agent import AgentSet
from numpy.typing import NDArray

from mesa_tima.city import City, as_city
from mesa_tima.engine.state import FREE, KEPT_HOME, REMOVED
from mesa_tima.engine.streams import branch, zone_keys
from mesa_tima.errors import TimaError
from mesa_tima.outputs import StrPath
from mesa_tima.population import PerZone, resident_counts, sample_residents
from mesa_tima.progress import progress_bar
from mesa_tima.runs.folder import Run, RunFolder
from mesa_tima.simulation.agents import Place, Resident, plain_values
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.collector import Collector
from mesa_tima.simulation.movement import BY_SCENARIO, BY_USER, FOR_GOOD, Movement, check_memory
from mesa_tima.simulation.selection import Selection, selected_rows
from mesa_tima.simulation.signatures import complete_signature
from mesa_tima.simulation.space import CitySpace

Seed = int | np.integer | np.random.Generator | np.random.SeedSequence | None
Reporters = Mapping[str, Any] | None


def as_seed(rng: Seed) -> int:
    """The one whole number from which a run can be repeated."""
    if rng is None:
        return secrets.randbits(48)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**48))
    if not isinstance(rng, int | np.integer) or int(rng) < 0:
        raise TimaError(f"The seed must be a whole number from 0, not {rng!r}.")
    return int(rng)


def checked_count(count: Any, what: str) -> int | None:
    if count is not None and (not isinstance(count, int | np.integer) or count < 1):
        raise TimaError(f"The number of {what} must be a count from 1, not {count!r}.")
    return None if count is None else int(count)


class MobilityModel(mesa.Model):
    """Weighted residents who move among a city's places. A subclass gives its `behaviour`.

    Args:
        city: a `City`, or the path of a saved one.
        residents_per_zone: a count, or "all" for one per inhabitant.
        n_steps: when `running` turns false; 50 stand for a week. None goes on for as long as it is stepped.
        within: keep only the homes and places in zones whose id starts with this.
        homes: simulate only the residents of these zones. They move exactly as in the whole run.
        observed: data to score the run against.
        resident_class: a subclass of `Resident`.
        model_reporters, agent_reporters: more reporters for the DataCollector.
        rng: the seed. Without one, a fresh one is drawn and kept as `seed`.
    """

    label = "Mobility model"
    running: bool
    resident_class: type[Resident] = Resident
    place_class: type[Place] = Place
    run_class: type[RunFolder] = Run
    # Arguments of its bases that a subclass sets itself, and so does not take.
    fixed_arguments: tuple[str, ...] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        complete_signature(cls)

    def __init__(
        self,
        city: City | StrPath,
        *,
        residents_per_zone: PerZone = 10,
        n_steps: int | None = 50,
        within: str | None = None,
        homes: Collection[str] | None = None,
        observed: Any = None,
        resident_class: type[Resident] | None = None,
        model_reporters: Reporters = None,
        agent_reporters: Reporters = None,
        rng: Seed = None,
    ) -> None:
        self.seed = as_seed(rng)
        super().__init__(rng=self.seed)
        self.city = as_city(city, within)
        self.n_steps = checked_count(n_steps, "steps")
        self.homes = None if homes is None else [homes] if isinstance(homes, str) else list(homes)
        self.resident_class = resident_class or self.resident_class
        self.observed = None if observed is None else self._read_observed(observed)
        self._last_id = int(resident_counts(self.city, residents_per_zone).sum())
        self.residents_per_zone: PerZone = "all" if residents_per_zone == "all" else int(residents_per_zone)
        self.movement = self._start_movement()
        self.population = self.movement.population
        self.movement.follow(self.behaviour())
        self.datacollector = Collector(self, model_reporters or {}, agent_reporters or {})
        # Whether its constructor's arguments still tell the whole story of the run.
        self.is_repeatable = self.resident_class is Resident

        self._columns: dict[tuple[str, str], list[Any]] = {}
        self._resident_agents: list[Resident] | None = None
        self._place_agents: list[Place] = []

    def _read_observed(self, observed: Any) -> Any:
        from mesa_tima.metrics import as_observed

        return as_observed(observed, self.city)

    def _start_movement(self) -> Movement:
        return Movement(self.city, *self._sample(self.n_steps or 1), self.n_steps or 1)

    def _sample(self, n_moves: int) -> tuple[pd.DataFrame, NDArray[np.uint64]]:
        """The residents and the keys of their random streams, if there is room for `n_moves` of each."""
        check_memory(int(resident_counts(self.city, self.residents_per_zone, self.homes).sum()), n_moves)
        population = sample_residents(self.city, self.residents_per_zone, self.seed, self.homes)
        home_rows = population["home_zone"].cat.codes.to_numpy()
        index_in_zone = np.arange(len(home_rows)) - np.searchsorted(home_rows, home_rows)
        return population, branch(zone_keys(self.seed, home_rows), index_in_zone.astype(np.uint64))

    def behaviour(self) -> Behaviour:
        raise NotImplementedError("A mobility model must say how its residents choose.")

    # Stepping

    def step(self) -> None:
        self.move()
        if self.n_steps is not None and self.steps >= self.n_steps:
            self.running = False
        self.datacollector.collect(self)

    def move(self) -> None:
        """Move everyone once. Extend this to act within a step, before its data is collected."""
        one_by_one = self.resident_class.step is not Resident.step
        if one_by_one:
            self.residents.do("step")
        self.movement.advance_all(self.steps, stay=one_by_one)

    def move_one(self, row: int) -> None:
        """What `Resident.step` does."""
        self.movement.advance_one(row, self.steps)

    def run_model(self) -> None:
        with progress_bar(self.label, "step", self.n_steps, self.steps) as bar:
            while self.running:
                self.step()
                bar.update()

    # Results

    @property
    def visits(self) -> pd.DataFrame:
        """One row per resident and step."""
        return self.movement.visits()

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        yield self.movement.build_visits()

    def scores(self) -> dict[str, float]:
        """The metrics that the DataCollector adds to its last row."""
        from mesa_tima.metrics import evaluate

        metrics = evaluate(self, self.observed)
        return dict(metrics.dropna() if self.observed is None else metrics)

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write a run folder, which `Run.load` reads, or for a day model `DayRun.load`."""
        from mesa_tima.runs.writing import save_model

        save_model(self, path, overwrite)

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments that decide the visits, besides the city."""
        names = ("residents_per_zone", "n_steps", "homes")
        return {name: getattr(self, name) for name in names} | {"rng": self.seed}

    # What a run folder asks of its model

    @classmethod
    def registered_name(cls) -> str | None:
        from mesa_tima.simulation import MODELS

        return next((name for name, model_class in MODELS.items() if model_class is cls), None)

    @classmethod
    def moves_each(cls, arguments: Mapping[str, Any]) -> int | None:
        """About how many rows of results a resident gives, under these arguments of the constructor."""
        return checked_count(arguments["n_steps"], "steps")

    def length_so_far(self) -> dict[str, float]:
        return {"n_steps": self.movement.last_step}

    def results(self) -> pd.DataFrame:
        return self.visits

    def manifest_extras(self) -> dict[str, Any]:
        return {"repeatable": self.registered_name() is not None and self.is_repeatable}

    # Who is where. Arrays have a value for each row of `population`.

    @property
    def is_present(self) -> NDArray[np.bool_]:
        """False for those who were removed."""
        return self.movement.state.status != REMOVED

    @property
    def place_rows(self) -> NDArray[np.int32]:
        """Each resident's row in `city.pois`, or -1 for those at home, on their way or removed."""
        position = self.movement.state.position
        is_away = ~self.is_present | self.movement.is_travelling(slice(None))
        return np.where((position >= len(self.city.pois)) | is_away, -1, position)

    def exposure(self, values: Any) -> NDArray[np.float64]:
        """For each resident, the mean of `values` over the people at their place; 0 at home.

        The people whom the resident stands for are among them. Give each resident's infectious share, and
        get the infectious share around them.
        """
        weight, slot = self.population["weight"].to_numpy(), self.place_rows + 1
        totals = np.bincount(slot, weight * np.asarray(values, float))
        totals[0] = 0
        return totals[slot] / np.bincount(slot, weight)[slot]

    # Acting mid-run. Each takes effect from the next move.

    def close(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Close places (all, by default) to exploring and returning alike. Their visit counts are kept."""
        self._set_closed(self._place_rows(places, category), BY_USER, True)

    def reopen(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Reopen places (all, by default), whether `close` or a scenario closed them."""
        self._set_closed(self._place_rows(places, category), BY_USER | BY_SCENARIO, False)

    def keep_home(self, residents: Selection = None) -> None:
        """Keep residents (all, by default) at home until released. Those steps change no habit."""
        self._set_status(self.resident_rows(residents), KEPT_HOME)

    def release(self, residents: Selection = None) -> None:
        self._set_status(self.resident_rows(residents), FREE)

    def remove_residents(self, residents: Selection) -> None:
        """Take residents out of the model and the space. Their visits so far are kept."""
        rows = self.resident_rows(residents)
        self._set_status(rows, REMOVED)
        for row in rows.tolist() if self._resident_agents else ():
            self._agents_by_row[row].remove()

    def resident_rows(self, residents: Selection) -> NDArray[np.intp]:
        return selected_rows(residents, self._resident_ids, Resident, self)

    @cached_property
    def _resident_ids(self) -> pd.Index:
        return pd.Index(self.population["resident"])

    def _place_rows(self, places: Selection, category: str | Iterable[str] | None) -> NDArray[np.intp]:
        pois = self.city.pois
        rows = selected_rows(places, self.movement.poi_ids.categories, Place, self)
        if category is None:
            return rows
        wanted = selected_rows(category, pois["category"].cat.categories.rename("category"), Place, self)
        return rows[np.isin(pois["category"].array.codes[rows], wanted)]

    def _set_closed(self, rows: Any, reasons: int, is_closed: bool) -> None:
        self.movement.set_closed(rows, reasons, is_closed)
        self.is_repeatable = False

    def _set_status(self, rows: Any, status: int) -> None:
        self.movement.set_status(rows, status)
        self.is_repeatable = False

    # Agents. Making them takes longer than a week of moves, so it waits until one is asked for.

    @cached_property
    def space(self) -> CitySpace:
        return CitySpace(self)

    @property
    def residents(self) -> AgentSet:
        return self.agents_by_type.get(self.resident_class) or AgentSet([], random=self.random)

    @property
    def pois(self) -> AgentSet:
        return self.agents_by_type[self.place_class]

    @property
    def agents(self) -> AgentSet:
        self._make_agents()
        return super().agents

    @property
    def agents_by_type(self) -> dict[type[mesa.Agent], AgentSet]:
        self._make_agents()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        return list(self.agents_by_type)

    def remove_all_agents(self) -> None:
        self._make_agents()
        super().remove_all_agents()

    def register_agent(self, agent: mesa.Agent) -> None:
        is_view = isinstance(agent, Resident | Place)
        if not is_view:
            self._make_agents()
        super().register_agent(agent)
        if isinstance(agent, Resident):
            agent.unique_id = self.column("population", "resident")[agent.row]
        else:
            self._last_id += 1
            agent.unique_id = self._last_id
        # Mesa 3.3 counts ids in a class-level dict, which would keep this model alive for ever.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)

    def deregister_agent(self, agent: mesa.Agent) -> None:
        super().deregister_agent(agent)
        if isinstance(agent, Resident):
            self._set_status(agent.row, REMOVED)
        elif isinstance(agent, Place):
            self._set_closed(agent.row, FOR_GOOD, True)

    def _make_agents(self) -> None:
        if self._resident_agents is None:
            self._resident_agents = []
            self._place_agents = [self.place_class(self, row) for row in range(len(self.city.pois))]
            self._resident_agents += (self.resident_class(self, row) for row in range(len(self.population)))
            for row in np.flatnonzero(~self.is_present).tolist():
                self._resident_agents[row].remove()

    @property
    def _agents_by_row(self) -> list[Resident]:
        self._make_agents()
        return self._resident_agents or []

    def place_at(self, row: int) -> Place | None:
        """The agent for a row of `city.pois`; None for any other number."""
        self._make_agents()
        return self._place_agents[row] if 0 <= row < len(self._place_agents) else None

    def residents_at(self, points: NDArray[np.intp], travellers: bool = True) -> list[Resident]:
        residents, rows = self._agents_by_row, self.movement.rows_at(points)
        if not travellers:
            rows = np.delete(rows, np.flatnonzero(self.movement.is_travelling(rows)))
        return [residents[row] for row in rows.tolist()]

    def parameters_of(self, row: int) -> dict[str, Any]:
        """The parameters of one row of `population`."""
        return self.movement.behaviour.parameters.iloc[self.movement.state.behaviour[row]].to_dict()

    def column(self, table: str, name: str) -> list[Any]:
        """A column of "population" or "pois" as plain values, which agents read much faster."""
        if (table, name) not in self._columns:
            self._columns[table, name] = plain_values(
                (self.city.pois if table == "pois" else self.population)[name]
            )
        return self._columns[table, name]
