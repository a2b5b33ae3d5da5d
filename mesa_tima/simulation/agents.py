"""Residents and places: real GeoAgents, each a view on one row of the model's arrays."""

from typing import TYPE_CHECKING, Any

import mesa
import mesa_geo
import numpy as np
import shapely
from mesa.agent import AgentSet

from mesa_tima.arrays import Rows
from mesa_tima.engine.state import KEPT_HOME
from mesa_tima.errors import TimaError
from mesa_tima.results import has_clock
from mesa_tima.simulation.mesa_internals import AGENT_BOOKKEEPING, share_crs
from mesa_tima.vocabulary import PERSONA

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel


class _Column:
    """An attribute that reads the agent's row of one of the model's tables. Missing values are None."""

    def __init__(self, table: str) -> None:
        self.table = table

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: _View | None, owner: type) -> Any:
        return self if agent is None else agent.model.roster.column(self.table, self.name)[agent.row]

    def __set__(self, agent: _View, value: Any) -> None:
        raise AttributeError(f"{self.name} comes from the model's tables, and cannot be set.")


class _View(mesa_geo.GeoAgent):
    model: CityModel
    _shown: tuple[str, ...]

    def __init__(self, model: CityModel, row: int) -> None:
        self.row = row
        mesa.Agent.__init__(self, model)
        share_crs(self, model.space.crs)

    @property
    def point(self) -> int:
        """The number of the point where the agent is: the places come first, then homes and other sites."""
        raise NotImplementedError

    @property
    def geometry(self) -> shapely.Point:
        """Where the agent is, in the metres of `model.space.crs`."""
        return self.model.space.points[self.point]

    def attributes(self) -> dict[str, Any]:
        """List what the agent shows in a GeoDataFrame or as GeoJSON, with what a subclass stores on it."""
        own = {name: value for name, value in vars(self).items() if name not in (*AGENT_BOOKKEEPING, "row")}
        return {name: getattr(self, name) for name in self._shown} | own

    def to_crs(self, crs: Any, inplace: bool = False) -> mesa_geo.GeoAgent | None:
        """Take a snapshot in another CRS. The agent itself stays in its model's metres."""
        if inplace:
            if self.crs != crs:
                raise TimaError("Residents and places stay in their model's CRS: use to_crs(crs) for a copy.")
            return None
        snapshot = mesa_geo.GeoAgent.__new__(mesa_geo.GeoAgent)
        vars(snapshot).update(vars(self) | self.attributes(), geometry=self.geometry)
        return snapshot.to_crs(crs)

    def __geo_interface__(self) -> dict[str, Any]:
        longitude_latitude = self.model.space.transformer.transform(*self.geometry.coords[0])
        geometry = {"type": "Point", "coordinates": longitude_latitude}
        return {"type": "Feature", "geometry": geometry, "properties": self.attributes()}


class Resident(_View):
    """Someone who stands for `weight` people. `unique_id` is their `resident` in the visits table."""

    home_zone, weight = _Column("population"), _Column("population")
    # Only a day model's residents have these. In a step model they are None.
    age_years, household = _Column("population"), _Column("population")
    school, workplace = _Column("population"), _Column("population")
    _shown = ("home_zone", "weight", "poi_id", "action")

    def step(self) -> None:
        """Make the next move. A subclass that does not call this spends the step at home."""
        self.model.move_one(self.row)

    @property
    def point(self) -> int:
        """The number of the point where they are, or to which they are on their way."""
        return int(self.model.movement.state.position[self.row])

    @property
    def persona(self) -> dict[str, str | None]:
        """Their sex, age group, race, industry, income and education. What is unknown is None."""
        return {name: self.model.roster.column("population", name)[self.row] for name in PERSONA}

    @property
    def parameters(self) -> dict[str, Any]:
        """The numbers that their choices follow, such as `alpha`."""
        crowd = self.model.movement
        return crowd.behaviour.parameters.iloc[crowd.state.behaviour[self.row]].to_dict()

    @property
    def place(self) -> Place | None:
        """Where they are now, or None at home and on the way."""
        return None if self.is_travelling else self.model.roster.place_at(self.point)

    @property
    def is_travelling(self) -> bool:
        """Whether they are on their way. Their `geometry` and `intent` are then their destination's."""
        return bool(self.model.movement.is_travelling(self.row))

    @property
    def intent(self) -> str:
        """Why they are there: "home", their place's category or, in a day model, "work" and the like."""
        return self.model.movement.intent_of(self.row)

    @property
    def poi_id(self) -> str | None:
        """The id of their `place`, or None."""
        return place.poi_id if (place := self.place) else None

    @property
    def action(self) -> str | None:
        """What they did at their latest step."""
        return self.model.movement.action(self.row)

    @property
    def history(self) -> list[Place | None]:
        """Where they were at each step so far (in a day model, at each stay), with None for home."""
        return [self.model.roster.place_at(row) for row in self.model.movement.stops(self.row).tolist()]

    @property
    def n_known_places(self) -> int:
        """The number of distinct places that they have visited."""
        return int(self.model.movement.state.n_known[self.row])

    @property
    def is_kept_home(self) -> bool:
        """Whether `keep_home` holds them at home."""
        return bool(self.model.movement.state.status[self.row] == KEPT_HOME)

    @property
    def contacts(self) -> AgentSet:
        """Whom they met in the latest step.

        In a day model these are their partners in `model.contacts`. In a step model they are the others at
        the same place, and nobody meets at home.
        """
        if has_clock(self.model):
            self.model.roster.make_agents()
            others = [self.model.roster.residents[row] for row in self.model.contacts.partners(self.row)]
        else:
            others = [other for other in place.visitors if other is not self] if (place := self.place) else []
        return AgentSet(others, random=self.random)

    def attributes(self) -> dict[str, Any]:
        """List their persona, and what else they show in a GeoDataFrame or as GeoJSON."""
        return self.persona | super().attributes()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.unique_id} of zone {self.home_zone}>"


class Place(_View):
    """A point of interest."""

    poi_id, name, category, zone = _Column("pois"), _Column("pois"), _Column("pois"), _Column("pois")
    kind, size = _Column("pois"), _Column("pois")
    _shown = ("poi_id", "name", "category", "zone", "is_open")

    @property
    def point(self) -> int:
        """The number of its point, which is its row of `city.pois`."""
        return self.row

    @property
    def is_open(self) -> bool:
        """Whether it is open now."""
        return bool(self.model.movement.is_open[self.row])

    @property
    def visitors(self) -> AgentSet:
        """The residents who are here now."""
        here = self.model.roster.residents_at(np.array([self.row]), travellers=False)
        return AgentSet(here, random=self.random)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.poi_id!r}: {self.category}>"


class Roster:
    """Makes a model's agents when one is first asked for, and finds them by their rows in its tables."""

    def __init__(self, model: CityModel) -> None:
        self._model = model
        self._columns: dict[tuple[str, str], list[Any]] = {}
        self.is_made = False
        self.residents: list[Resident] = []
        self.places: list[Place] = []

    def make_agents(self) -> None:
        """Make an agent for every place and resident, unless that has been done."""
        if self.is_made:
            return
        self.is_made, model = True, self._model
        self.places += (model.place_class(model, row) for row in range(len(model.city.pois)))
        self.residents += (model.resident_class(model, row) for row in range(len(model.population)))
        for row in np.flatnonzero(~model.is_present).tolist():
            self.residents[row].remove()

    def place_at(self, row: int) -> Place | None:
        """Find the agent for a row of `city.pois`. Any other number gives None."""
        self.make_agents()
        return self.places[row] if 0 <= row < len(self.places) else None

    def residents_at(self, points: Rows, travellers: bool = True) -> list[Resident]:
        """Find the residents at some points and, unless `travellers` is false, those on their way there."""
        self.make_agents()
        crowd = self._model.movement
        rows = crowd.rows_at(points)
        if not travellers:
            rows = np.delete(rows, np.flatnonzero(crowd.is_travelling(rows)))
        return [self.residents[row] for row in rows.tolist()]

    def column(self, table: str, name: str) -> list[Any]:
        """Return a column of "population" or "pois" as a list, which agents read much faster than pandas."""
        if (table, name) not in self._columns:
            rows = self._model.city.pois if table == "pois" else self._model.population
            values = rows.reindex(columns=[name])[name]
            self._columns[table, name] = values.astype(object).where(values.notna(), None).tolist()
        return self._columns[table, name]
