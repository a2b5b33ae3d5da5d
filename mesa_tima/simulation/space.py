"""A GeoSpace in metres whose answers cannot go stale.

Residents only ever stand at a place or at a home, so one fixed index of those points serves every step.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import mesa_geo
import numpy as np
import pandas as pd
import pyproj
import shapely
from mesa_geo import GeoAgent
from numpy.typing import NDArray

from mesa_tima.simulation.agents import Place, Resident
from mesa_tima.simulation.mesa_internals import AGENT_BOOKKEEPING, check_agent

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel


def _project(points: pd.DataFrame) -> tuple[pyproj.CRS, shapely.STRtree]:
    """Find the city's UTM zone, and index its points there."""
    latitude, longitude = points["latitude"].to_numpy(), points["longitude"].to_numpy()
    zone = int((np.sort(longitude)[len(longitude) // 2] + 180) // 6) % 60 + 1
    crs = pyproj.CRS.from_epsg((32600 if np.median(latitude) >= 0 else 32700) + zone)
    x_m, y_m = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(longitude, latitude)
    return crs, shapely.STRtree(shapely.points(x_m, y_m))


class CitySpace(mesa_geo.GeoSpace):
    """Holds a model's residents and places, and any other GeoAgents, of any model, that are added to it."""

    def __init__(self, model: CityModel) -> None:
        self._model = model
        self._guests: dict[GeoAgent, None] = {}
        crs, self._index = self._projected()
        super().__init__(crs)

    def _projected(self) -> tuple[pyproj.CRS, shapely.STRtree]:
        points = self._model.movement.points
        return self._model.city.cached(("projected points", len(points)), partial(_project, points))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}

    @property
    def index(self) -> shapely.STRtree:
        """A spatial index of every point where a resident can be."""
        if self._index is None:
            _, self._index = self._projected()
        return self._index

    @property
    def points(self) -> NDArray[np.object_]:
        """Every point where a resident can be, in metres."""
        return self.index.geometries

    @property
    def agents(self) -> list[GeoAgent]:
        """The residents, the places, and any other agents that were added."""
        return [*self._model.residents, *self._model.pois, *self._present_guests()]

    @property
    def total_bounds(self) -> NDArray[np.float64]:
        """The bounds of everywhere that a resident can be, and of the other agents and the layers."""
        others = [shapely.box(*item.total_bounds) for item in (*self._present_guests(), *self.layers)]
        return shapely.total_bounds(np.append(self.points, others))

    def add_agents(self, agents: GeoAgent | Iterable[GeoAgent]) -> None:
        """Add GeoAgents of your own. The model's residents and places are always here."""
        for agent in [agents] if isinstance(agents, GeoAgent) else agents:
            if not self._owns(agent):
                check_agent(self, agent)
                self._guests[agent] = None

    def remove_agent(self, agent: GeoAgent) -> None:
        """Remove an agent. A resident or a place cannot be nowhere, so it leaves its model too."""
        if self._owns(agent):
            agent.remove()
        else:
            del self._guests[agent]

    def get_relation(self, agent: GeoAgent, relation: str) -> Iterator[GeoAgent]:
        """Yield the other agents to which an agent stands in a shapely relation, such as "contains"."""
        return (other for other in self._related(agent.geometry, relation) if other is not agent)

    def get_intersecting_agents(self, agent: GeoAgent) -> Iterator[GeoAgent]:
        """Yield the other agents that intersect an agent."""
        return self.get_relation(agent, "intersects")

    def get_neighbors(self, agent: GeoAgent) -> list[GeoAgent]:
        """List the other agents that touch an agent."""
        return list(self.get_relation(agent, "touches"))

    def get_neighbors_within_distance(
        self, agent: GeoAgent, distance: float, center: bool = False, relation: str = "intersects"
    ) -> Iterator[GeoAgent]:
        """Yield the agents within `distance` metres of an agent, itself included."""
        origin = agent.geometry.centroid if center else agent.geometry
        if relation != "intersects":
            return iter(self._related(origin.buffer(distance), relation))
        # A buffer is a polygon inside the true circle, and would miss agents near its edge.
        window = shapely.box(*np.add(origin.bounds, [-distance, -distance, distance, distance]))
        return iter(self._select(window, lambda others: shapely.dwithin(origin, others, distance)))

    def agents_at(self, pos: Any) -> Iterator[GeoAgent]:
        """Yield the agents at a position, which is given in the space's metres."""
        return iter(self._related(shapely.Point(pos), "within"))

    def get_agents_as_GeoDataFrame(self, agent_cls: type[GeoAgent] = GeoAgent) -> gpd.GeoDataFrame:
        """Make a table of the agents of a class, with their attributes and where they are now."""
        agents = [agent for agent in self.agents if isinstance(agent, agent_cls)]
        hidden = (*AGENT_BOOKKEEPING, "geometry")
        records = [
            agent.attributes()
            if isinstance(agent, Resident | Place)
            else {name: value for name, value in vars(agent).items() if name not in hidden}
            for agent in agents
        ]
        return gpd.GeoDataFrame(records, geometry=[agent.geometry for agent in agents], crs=self.crs)

    def _owns(self, agent: GeoAgent) -> bool:
        return isinstance(agent, Resident | Place) and agent.model is self._model

    def _present_guests(self) -> list[GeoAgent]:
        return [guest for guest in self._guests if guest in guest.model.agents]

    def _related(self, geometry: shapely.Geometry, relation: str) -> list[GeoAgent]:
        window = None if relation == "disjoint" else geometry
        return self._select(window, partial(getattr(shapely, relation), geometry))

    def _select(self, window: shapely.Geometry | None, test: Callable[[Any], Any]) -> list[GeoAgent]:
        """List the agents whose geometry passes `test`, which none outside the window's bounds does."""
        points = np.arange(len(self.points)) if window is None else np.sort(self.index.query(window))
        points = points[test(self.points[points])]
        model, guests = self._model, self._present_guests()
        pois = model.pois
        places = [place for place in map(model.roster.place_at, points.tolist()) if place and place in pois]
        passes = test(np.array([guest.geometry for guest in guests], object))
        return [*model.roster.residents_at(points), *places, *(guests[i] for i in np.flatnonzero(passes))]
