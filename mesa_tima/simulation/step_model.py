"""The base of the step models, in which every resident makes one move at each step and there is no clock."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mesa_tima import defaults
from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.engine.streams import branch, zone_keys
from mesa_tima.files.outputs import StrPath
from mesa_tima.metrics.scores import evaluate
from mesa_tima.observed import as_observed
from mesa_tima.population import resident_counts, sample_residents
from mesa_tima.simulation.agents import Resident
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.crowd import check_memory
from mesa_tima.simulation.model import CityModel
from mesa_tima.simulation.movement import Movement
from mesa_tima.simulation.settings import checked_count

STEPS_PER_WEEK = 50


def _day_of(step: int) -> int:
    return (step - 1) * 7 // STEPS_PER_WEEK


class MobilityModel(CityModel):
    """Moves weighted residents among a city's places. A subclass gives `behaviour` or `choose_places`.

    Args:
        city: A `City`, the path of a saved one, or "example".
        n_steps: When `running` turns false; 50 stand for a week. None goes on for as long as it is stepped.
        **kwargs: The arguments of `CityModel`, such as `residents_per_zone` and `rng`.
    """

    label = "Mobility model"
    movement: Movement

    def __init__(
        self, city: City | StrPath, *, n_steps: int | None = defaults.N_STEPS, **kwargs: Any
    ) -> None:
        self.n_steps = checked_count(n_steps, "steps")
        super().__init__(city, **kwargs)

    def _read_observed(self, observed: Any) -> Any:
        return as_observed(observed, self.city)

    def _start_movement(self) -> Movement:
        n_steps = self.n_steps or 1
        check_memory(int(resident_counts(self.city, self.residents_per_zone, self.homes).sum()), n_steps)
        population = sample_residents(self.city, self.residents_per_zone, self.seed, self.homes)
        home_rows = population["home_zone"].cat.codes.to_numpy()
        index_in_zone = np.arange(len(home_rows)) - np.searchsorted(home_rows, home_rows)
        keys = branch(zone_keys(self.seed, home_rows), index_in_zone.astype(np.uint64))
        return Movement(self.city, population, keys, n_steps)

    def _calendar(self) -> tuple[None, int | None]:
        return None, None if self.n_steps is None else _day_of(self.n_steps) + 1

    @property
    def honours(self) -> Collection[str]:
        """The keys of `scenarios.EFFECTS` that it can follow."""
        effects = {"share", "work_from_home", "closure", "capacity", "new_place"}
        return effects if self._has_own_rule else effects | {"nearer_home"}

    # A subclass's rule

    def behaviour(self) -> Behaviour:
        """Say how residents explore and return, for the compiled engine to follow."""
        if not self._has_own_rule:
            raise NotImplementedError("A step model must give its behaviour() or its choose_places(rows).")
        return Behaviour(pd.DataFrame({"alpha": [0.0]}), has_memory=False)

    def choose_places(self, rows: Rows) -> ArrayLike:
        """Choose where residents go next. Override this to write any rule in plain NumPy.

        Args:
            rows: Rows of `population`. Those who are kept at home or removed are never among them.

        Returns:
            A row of `city.pois` for each, or -1 for home. Whoever is sent to a closed place stays at home.
            Unless overridden, these are the choices of `behaviour`.
        """
        return self.movement.next_places(rows)

    def uniform(self, rows: Rows) -> Floats:
        """Draw each resident's own next random number in [0, 1).

        Unlike those of `model.rng`, they do not depend on who else is simulated. A rule that uses no others
        gives the same run whether it is whole or split.
        """
        return self.movement.uniform(rows)

    def coordinates(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the latitude and the longitude, in degrees, of where these residents are now."""
        latitude, longitude = self.city.cached("coordinates", lambda: point_coordinates(self.city))
        points = self.movement.state.position[rows]
        return latitude[points], longitude[points]

    @property
    def _has_own_rule(self) -> bool:
        return type(self).choose_places is not MobilityModel.choose_places

    # Stepping

    def move(self) -> None:
        """Move everyone once. Extend this to act within a step, before its data is collected."""
        self.enter_day(_day_of(self.steps))
        if self.resident_class.step is not Resident.step:
            # A rule of one's own may look at where others have just gone, so it cannot be worked out ahead.
            with nullcontext() if self._has_own_rule else self.movement.rehearsed(self.steps):
                self.residents.do("step")
        elif self._has_own_rule:
            self._follow_own_rule(np.arange(len(self.population)), self.steps)
        else:
            return self.movement.advance_all(self.steps)
        self.movement.advance_all(self.steps, stay=True)  # whoever has not moved spends the step at home

    def move_one(self, row: int) -> None:
        """Move the resident in one row of `population`, as `Resident.step` does."""
        if self.movement.move_as_rehearsed(row):
            return
        step = max(self.steps, int(self.movement.state.clock[row]) + 1)
        self.enter_day(_day_of(step))
        if self._has_own_rule:
            self._follow_own_rule(np.array([row]), step)
        self.movement.advance_one(row, step)

    def _follow_own_rule(self, rows: Rows, step: int) -> None:
        rows = self.movement.free_to_move(rows, step)
        if len(rows):
            self.movement.advance_to(rows, self.choose_places(rows.copy()), step)

    # Results

    @property
    def visits(self) -> pd.DataFrame:
        """One row for each resident and step."""
        return self.movement.visits()

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        """Yield the visits, as a saved run does, without keeping them in the model."""
        yield self.movement.build_visits()

    def results(self) -> pd.DataFrame:
        """Return the visits."""
        return self.visits

    def scores(self) -> dict[str, float]:
        """Compute the metrics that the DataCollector adds to its last row."""
        metrics = evaluate(self, self.observed)
        return dict(metrics.dropna() if self.observed is None else metrics)

    @classmethod
    def moves_each(cls, arguments: Mapping[str, Any]) -> int | None:
        """Return the number of steps, given the constructor's arguments."""
        return checked_count(arguments.get("n_steps", defaults.N_STEPS), "steps")

    def length_so_far(self) -> dict[str, float]:
        """Return the `n_steps` that would make a new model stop where this one is now."""
        return {"n_steps": self.movement.last_step}
