"""What step models and day models share: a city, its residents as Mesa agents, and ways to steer them."""

import datetime
import secrets
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import mesa
import numpy as np
import pandas as pd
from mesa.agent import AgentSet
from numpy.typing import NDArray

from mesa_tima import defaults
from mesa_tima.arrays import read_only
from mesa_tima.city import City, as_city
from mesa_tima.engine.state import FREE, KEPT_HOME, REMOVED
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.population import PerZone, resident_counts
from mesa_tima.progress import progress_bar
from mesa_tima.scenarios import Conditions, Scenario, Timetable, as_scenario
from mesa_tima.scenarios.timetable import check_honoured
from mesa_tima.simulation.agents import Place, Resident, Roster
from mesa_tima.simulation.behaviour import Behaviour, with_alpha_factor
from mesa_tima.simulation.collector import Collector
from mesa_tima.simulation.crowd import BY_PRIORS, BY_SCENARIO, BY_USER, FOR_GOOD, Crowd
from mesa_tima.simulation.saving import save_model
from mesa_tima.simulation.selection import Selection, selected_rows
from mesa_tima.simulation.settings import setting_names
from mesa_tima.simulation.space import CitySpace

Seed = int | np.integer | np.random.Generator | np.random.SeedSequence | None
Reporters = Mapping[str, Any] | None


def as_seed(rng: Seed) -> int:
    """Turn a seed, a NumPy generator or None into the one whole number from which a run can be repeated."""
    if rng is None:
        return secrets.randbits(48)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**48))
    if not isinstance(rng, int | np.integer) or int(rng) < 0:
        raise TimaError(f"The seed must be a whole number from 0, not {rng!r}.")
    return int(rng)


class CityModel(mesa.Model):
    """Holds a city's weighted residents. Subclass `MobilityModel` or `DayModel`, which move them.

    Args:
        city: A `City`, the path of a saved one, or "example".
        residents_per_zone: A count, or "all" for one per inhabitant.
        within: Keep only the homes and places in zones whose id starts with this.
        homes: Simulate only the residents of these zones. They move exactly as in the whole run.
        scenario: What changes: a `Scenario`, the path of its file, or a shipped name.
        observed: Data to score the run against, in the DataCollector's last row.
        resident_class: A subclass of `Resident`.
        model_reporters: More model reporters for the DataCollector.
        agent_reporters: Reporters about each resident, for the DataCollector.
        rng: The seed. Without one, a fresh one is drawn and kept as `seed`.
        seed: The same as `rng`, for the parameters of `mesa.batch_run`, which may discard `rng`.

    Attributes:
        population: One row for each resident. Arrays by resident follow its order.
        what_if: The scenario, or None. `model.scenario` is Mesa's own name for something else.
        timetable: The scenario's conditions day by day, or None.
        is_repeatable: Whether the constructor's arguments still tell the whole story of the run.
    """

    label = "Model"  # in reports and on the page
    registered_as: ClassVar[str | None] = None  # its name in `registry.MODELS`; subclasses do not inherit it
    resident_class: type[Resident] = Resident
    place_class: type[Place] = Place
    running: bool
    n_steps: int | None
    scenario: Any = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "label" not in vars(cls) and cls.label in ("Mobility model", "Day model"):
            cls.label = cls.__name__

    def __init__(
        self,
        city: City | StrPath,
        *,
        residents_per_zone: PerZone = defaults.RESIDENTS_PER_ZONE,
        within: str | None = None,
        homes: Collection[str] | None = None,
        scenario: Scenario | StrPath | None = None,
        observed: Any = None,
        resident_class: type[Resident] | None = None,
        model_reporters: Reporters = None,
        agent_reporters: Reporters = None,
        rng: Seed = None,
        seed: Seed = None,
    ) -> None:
        if rng is not None and seed is not None:
            raise TimaError("Give the seed once: as rng or as seed.")
        self.seed = as_seed(seed if rng is None else rng)
        super().__init__(rng=self.seed)
        # Mesa 3.5 puts a Scenario of its own here, and Solara's Reset would pass that to the constructor.
        self.scenario = None
        self.city = as_city(city, within)
        self.what_if = None if scenario is None else as_scenario(scenario)
        if self.what_if is not None:
            check_honoured(self.what_if, self.label, self.honours)
            self.city = self.what_if.city_with_new_places(self.city)
        if isinstance(homes, str):
            homes = [homes]
        self.homes = None if homes is None else list(homes)
        self.resident_class = resident_class or self.resident_class
        self.observed = None if observed is None else self._read_observed(observed)
        self._last_id = int(resident_counts(self.city, residents_per_zone).sum())
        self.residents_per_zone: PerZone = "all" if residents_per_zone == "all" else int(residents_per_zone)
        self.movement = self._start_movement()
        self.population = self.movement.population
        self._day = 0
        self.timetable = self._lay_out(self.what_if)
        self._follow(self.timetable.on(0) if self.timetable else None)
        self.roster = Roster(self)
        self.datacollector = Collector(self, model_reporters or {}, agent_reporters or {})
        self.is_repeatable = self.resident_class is Resident

    # What each kind of model gives

    def _read_observed(self, observed: Any) -> Any:
        raise NotImplementedError

    def _start_movement(self) -> Crowd:
        raise NotImplementedError

    def behaviour(self) -> Behaviour:
        """Say how residents choose places. It is called once, when `population` is ready."""
        raise NotImplementedError

    def move(self) -> None:
        """Move everyone by one step. Extend this to act within a step, before its data is collected."""
        raise NotImplementedError

    def move_one(self, row: int) -> None:
        """Move the resident in one row of `population`, as `Resident.step` does."""
        raise NotImplementedError

    def results(self) -> pd.DataFrame:
        """Return the table that a run folder keeps: the visits or the stays."""
        raise NotImplementedError

    def scores(self) -> dict[str, float]:
        """Compute the metrics that the DataCollector adds to its last row."""
        raise NotImplementedError

    @classmethod
    def moves_each(cls, arguments: Mapping[str, Any]) -> int | None:
        """Estimate the rows of results for each resident, given the constructor's arguments."""
        raise NotImplementedError

    def manifest_entries(self) -> dict[str, Any]:
        """Return what a run folder's manifest says of this model, besides its settings."""
        return {}

    def length_so_far(self) -> dict[str, float]:
        """Return the setting that would make a new model stop where this one is now."""
        raise NotImplementedError

    # The scenario

    @property
    def honours(self) -> Collection[str]:
        """The keys of `scenarios.EFFECTS` that it can follow."""
        raise NotImplementedError

    def _calendar(self) -> tuple[datetime.date | None, int | None]:
        """Return the first date, if the model has dates, and the number of days, if it has an end."""
        raise NotImplementedError

    def _other_places(self) -> pd.DataFrame | None:
        """List where else than `city.pois` residents go, with `zone`, `category`, `kind` and `id`."""
        return None

    def _lay_out(self, scenario: Scenario | None) -> Timetable | None:
        if scenario is None:
            return None
        is_nearer = any("nearer_home" in change.needs for change in scenario.change)
        if is_nearer and not self._behaviour_today().parameters["alpha"].any():
            raise TimaError(f"{self.label} pays no heed to distance, so it cannot keep people nearer home.")
        is_whole = self.homes is None
        return Timetable(
            scenario, self.city, self.population, *self._calendar(), is_whole, self._other_places()
        )

    @property
    def conditions(self) -> Conditions | None:
        """What the scenario changes today, or None without one."""
        return self.movement.conditions

    def enter_day(self, day: int) -> None:
        """Start and stop the scenario's effects for a day of the run, counted from 0."""
        self._day = day
        if self.timetable is not None and (conditions := self.timetable.on(day)) is not self.conditions:
            self._follow(conditions)

    def _follow(self, conditions: Conditions | None) -> None:
        if conditions is not self.conditions:
            self.movement.set_conditions(conditions)
        behaviour = self._behaviour_today()
        if conditions is not None and (conditions.alpha_factor != 1).any():
            behaviour = with_alpha_factor(behaviour, conditions.alpha_factor[conditions.group])
        self.movement.follow(behaviour)

    def _behaviour_today(self) -> Behaviour:
        if not hasattr(self, "_given_behaviour"):
            self._given_behaviour = self.behaviour()
        return self._given_behaviour

    def set_scenario(self, scenario: Scenario | StrPath | None) -> None:
        """Follow another scenario, or none, from the next move. Its days count from the start of the run."""
        if scenario is not None:
            scenario = as_scenario(scenario)
            check_honoured(scenario, self.label, self.honours)
            if scenario.city_with_new_places(self.city).fingerprint != self.city.fingerprint:
                raise TimaError("A model's places are fixed when it is made. Give it the new place then.")
        self.what_if, self.timetable = scenario, self._lay_out(scenario)
        self._follow(self.timetable.on(self._day) if self.timetable else None)
        self.is_repeatable = False

    # Running and saving

    def step(self) -> None:
        """Move everyone, collect data, and stop the model after its last step."""
        self.move()
        if self.n_steps is not None and self.steps >= self.n_steps:
            self.running = False
        self.datacollector.collect(self)

    def run_model(self) -> None:
        """Step until `running` turns false, with a progress bar if that takes a while."""
        with progress_bar(self.label, "step", self.n_steps, self.steps) as bar:
            while self.running:
                self.step()
                bar.update()

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the run so far into the folder `path`, which `Run.load` reads."""
        save_model(self, path, overwrite)

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments that decide the run, besides the city.

        A subclass's own are among them if it keeps each as an attribute of the same name.
        """
        names = (*setting_names(type(self)), "homes")
        settings = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return settings | {"scenario": self.what_if, "rng": self.seed}

    # Who is where. These arrays are read-only, and have a value for each row of `population`.

    @property
    def is_present(self) -> NDArray[np.bool_]:
        """Whether each resident is still in the model, as opposed to removed."""
        return read_only(self.movement.state.status != REMOVED)

    @property
    def place_rows(self) -> NDArray[np.int32]:
        """Each resident's row in `city.pois`, or -1 for those at home, on their way or removed."""
        # A copy, since the page reads this while another thread steps.
        rows = self.movement.state.position.copy()
        rows[(rows >= len(self.city.pois)) | ~self.is_present | self.movement.is_travelling(slice(None))] = -1
        return read_only(rows)

    @property
    def is_open(self) -> NDArray[np.bool_]:
        """Whether each row of `city.pois` is open."""
        return read_only(self.movement.is_open)

    def exposure(self, values: Any) -> NDArray[np.float64]:
        """Average a value over the people at each resident's place.

        Args:
            values: A number for each resident, such as the infectious share of the people they stand for.

        Returns:
            For each resident, the mean over everyone at their place, themselves included. It is 0 at home.
        """
        weight, slot = self.population["weight"].to_numpy(), self.place_rows + 1
        totals = np.bincount(slot, weight * np.asarray(values, float))
        totals[0] = 0
        return totals[slot] / np.bincount(slot, weight)[slot]

    # Acting mid-run. Each takes effect from the next move.

    def close(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Close places. Their visitors go to others like them or, if all are closed, stay at home.

        Args:
            places: Agents, ids or a mask over `city.pois`. By default all.
            category: Only those of these categories.
        """
        self._set_closed(self._place_rows(places, category), BY_USER, True)

    def reopen(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Reopen places, whatever closed them. The arguments are those of `close`."""
        self._set_closed(self._place_rows(places, category), BY_USER | BY_SCENARIO | BY_PRIORS, False)

    def keep_home(self, residents: Selection = None) -> None:
        """Keep residents (agents, ids or a mask; by default all) at home. That changes no habit."""
        self._set_status(self.resident_rows(residents), KEPT_HOME)

    def release(self, residents: Selection = None) -> None:
        """Let residents (by default all) who were kept at home go out again."""
        self._set_status(self.resident_rows(residents), FREE)

    def remove_residents(self, residents: Selection) -> None:
        """Take residents out of the model and the space. Their results so far are kept."""
        rows = self.resident_rows(residents)
        self._set_status(rows, REMOVED)
        if self.roster.is_made:
            for row in rows.tolist():
                self.roster.residents[row].remove()

    def resident_rows(self, residents: Selection) -> NDArray[np.intp]:
        """Find the rows in `population` of agents, ids or a mask. None stands for everyone."""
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

    # Mesa's agents. Making them takes longer than a week of moves, so it waits until one is asked for.

    @cached_property
    def space(self) -> CitySpace:
        """The GeoSpace that holds the residents and the places, in metres."""
        return CitySpace(self)

    @property
    def residents(self) -> AgentSet:
        """The residents who have not been removed."""
        return self.agents_by_type.get(self.resident_class) or AgentSet([], random=self.random)

    @property
    def pois(self) -> AgentSet:
        """The places that have not been removed."""
        return self.agents_by_type[self.place_class]

    @property
    def agents(self) -> AgentSet:
        """The places, the residents, and any agents of your own."""
        self.roster.make_agents()
        return super().agents

    @property
    def agents_by_type(self) -> dict[type[mesa.Agent], AgentSet]:
        """The agents of each class."""
        self.roster.make_agents()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        return list(self.agents_by_type)

    def remove_all_agents(self) -> None:
        """Remove every resident, place and other agent."""
        self.roster.make_agents()
        super().remove_all_agents()

    def register_agent(self, agent: mesa.Agent) -> None:
        """Add an agent, as Mesa does. A resident's `unique_id` is their `resident` in the tables."""
        if not isinstance(agent, Resident | Place):
            self.roster.make_agents()
        super().register_agent(agent)
        if isinstance(agent, Resident):
            agent.unique_id = self.roster.column("population", "resident")[agent.row]
        else:
            self._last_id += 1
            agent.unique_id = self._last_id

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Remove an agent, as Mesa does. A resident stops moving, and a place closes for good."""
        super().deregister_agent(agent)
        if isinstance(agent, Resident):
            self._set_status(agent.row, REMOVED)
        elif isinstance(agent, Place):
            self._set_closed(agent.row, FOR_GOOD, True)
