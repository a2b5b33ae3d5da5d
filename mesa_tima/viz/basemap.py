"""A city's zones, ready to be coloured."""

import math
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.geometry import EARTH_RADIUS_KM

BLANK = "#e6e6e6"


class Basemap:
    """Draws a city's zones on axes in degrees, stretched so that a kilometre is as long either way.

    Attributes:
        paths: The outline of each polygon of land.
        owner: The row in `city.zones` of each path.
        west: The bounds, with `south`, `east` and `north`. Across the date line, one is beyond ±180.
    """

    def __init__(self, city: City) -> None:
        is_water = ((city.zones["land_km2"] == 0) & (city.zones["population"] == 0)).to_numpy()
        self._longitude_inside = city.zones["longitude"].iloc[0]
        land = shapely.transform(
            city.zones.geometry[~is_water].to_numpy(),
            lambda points: np.column_stack([self.unwrapped(points[:, 0]), points[:, 1]]),
        )
        self.paths, owner = city.cached("land outlines", lambda: outlines(land))
        self.owner = np.flatnonzero(~is_water)[owner]
        self.west, self.south, self.east, self.north = shapely.total_bounds(land)
        self.stretch = 1 / math.cos(math.radians((self.south + self.north) / 2))

    def unwrapped(self, longitudes: ArrayLike) -> Floats:
        """Shift longitudes by whole turns, so that the two sides of the date line lie next to each other."""
        longitudes = np.asarray(longitudes, np.float64)
        return longitudes - 360 * np.round((longitudes - self._longitude_inside) / 360)

    @property
    def tallness(self) -> float:
        """The map's height over its width."""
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
        """Draw a scale bar from `x` towards the middle. `x` and `y` are shares of the width and height."""
        west, east = axes.get_xlim()
        width_km = math.radians((east - west) / self.stretch) * EARTH_RADIUS_KM
        length_km = max(
            n * 10.0**power for power in range(-3, 5) for n in (1, 2, 5) if n * 10.0**power < width_km / 4
        )
        style: dict[str, Any] = {"color": colour, "transform": axes.transAxes}
        length = length_km / width_km
        left = x if x < 0.5 else x - length
        axes.plot([left, left + length], [y, y], linewidth=1, solid_capstyle="butt", **style)
        axes.text(left, y + 0.01, f"{length_km:g} km", size="small", va="bottom", **style)


def outlines(shapes: Any) -> tuple[list[Path], Any]:
    """Return a path for each polygon of the shapes, holes included, and the row of the shape that has it."""
    parts, owner = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    is_polygon = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    _, points, (rings, polygons) = shapely.to_ragged_array(parts[is_polygon])
    codes = np.full(len(points), Path.LINETO)
    codes[rings[:-1]] = Path.MOVETO
    cuts = rings[polygons[1:-1]]
    return list(map(Path, np.split(points, cuts), np.split(codes, cuts), strict=False)), owner[is_polygon]
