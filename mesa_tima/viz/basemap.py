"""A city's zones, ready to be coloured."""

import math
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from mesa_tima.city import City
from mesa_tima.geometry import EARTH_RADIUS_KM

BLANK = "#e6e6e6"


class Basemap:
    """Axes are in degrees, stretched so that a kilometre is as long northwards as eastwards."""

    def __init__(self, city: City) -> None:
        is_water = ((city.zones["land_km2"] == 0) & (city.zones["population"] == 0)).to_numpy()
        land = city.zones.geometry[~is_water]
        self.paths, owner = city.cached("land outlines", lambda: outlines(land.to_numpy()))
        self.owner = np.flatnonzero(~is_water)[owner]
        self.west, self.south, self.east, self.north = land.total_bounds
        self.stretch = 1 / math.cos(math.radians((self.south + self.north) / 2))

    @property
    def tallness(self) -> float:
        return (self.north - self.south) * self.stretch / (self.east - self.west)

    def fill(self, axes: Axes, colours: Any, edge: str = "white") -> None:
        """Draw the zones, given a row of RGBA for each. Open water is left clear."""
        has_edges = len(self.paths) < 1500
        zones = PathCollection(
            self.paths,
            facecolors=colours[self.owner],
            edgecolors=edge,
            linewidths=0.3 * has_edges,
            antialiased=has_edges,
            rasterized=True,
            in_layout=False,
        )
        axes.add_collection(zones, autolim=False)
        axes.set(xlim=(self.west, self.east), ylim=(self.south, self.north), aspect=self.stretch)
        axes.set_axis_off()

    def scale_bar(self, axes: Axes, colour: str = "black", x: float = 0.02, y: float = 0.93) -> None:
        width_km = math.radians((self.east - self.west) / self.stretch) * EARTH_RADIUS_KM
        length_km = max(
            n * 10.0**power for power in range(-3, 5) for n in (1, 2, 5) if n * 10.0**power < width_km / 4
        )
        style: dict[str, Any] = {"color": colour, "transform": axes.transAxes}
        axes.plot([x, x + length_km / width_km], [y, y], linewidth=1, **style)
        axes.text(x, y + 0.01, f"{length_km:g} km", size="small", va="bottom", **style)


def outlines(shapes: Any) -> tuple[list[Path], Any]:
    """A path for each polygon, holes included, and the row of its zone."""
    parts, owner = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    is_polygon = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    _, points, (rings, polygons) = shapely.to_ragged_array(parts[is_polygon])
    codes = np.full(len(points), Path.LINETO)
    codes[rings[:-1]] = Path.MOVETO
    cuts = rings[polygons[1:-1]]
    return list(map(Path, np.split(points, cuts), np.split(codes, cuts))), owner[is_polygon]
