"""What the map draws, as 16-bit pixels of a square around the city. The browser pans and zooms them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.viz.page.colours import Colouring

SIDE_PIXELS = 2**16 - 1
HIDDEN = 255
_KM_PER_DEGREE = math.radians(EARTH_RADIUS_KM)
_CROWD_SPACING_KM = 0.012


def _degrees_east(longitude: Any, origin: float) -> NDArray[np.float64]:
    return (np.asarray(longitude) - origin + 180) % 360 - 180


class Canvas:
    """Projects a city onto the map's pixels. A pixel is a complex number, x + iy, with y running south.

    Attributes:
        pixels_per_km: The scale.
        zone_radius: How far from each zone's centre to spread those who are at it, in pixels.
        outlines: The zones' borders, as the browser reads them.
    """

    def __init__(self, city: City) -> None:
        zones = city.zones
        corners = shapely.get_coordinates(zones.geometry.to_numpy())
        # Longitudes are measured from one corner's, so that a city across the date line stays in one piece.
        corners[:, 0] = corners[0, 0] + _degrees_east(corners[:, 0], corners[0, 0])
        (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
        self._centre = (west + east) / 2, (south + north) / 2
        self._squeeze = math.cos(math.radians(self._centre[1]))
        size_km = np.array([(east - west) * self._squeeze, north - south]) * _KM_PER_DEGREE
        self.pixels_per_km = SIDE_PIXELS / (1.2 * size_km.max())
        self.zone_radius = 0.45 * np.sqrt(zones["land_km2"].to_numpy()) * self.pixels_per_km

        tolerance_degrees = 4 / self.pixels_per_km / _KM_PER_DEGREE
        simple = shapely.simplify(zones.geometry.to_numpy(), tolerance_degrees)
        parts, zone = shapely.get_parts(shapely.orient_polygons(simple), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        self.outlines = {
            "corners": pixel_bytes(self.project(*shapely.get_coordinates(rings).T)),
            "ends": shapely.get_num_coordinates(rings).cumsum().astype("<u4").tobytes(),
            "inhabited": (zones["population"].to_numpy() > 0)[zone[part]].tobytes(),
            "size": (size_km * self.pixels_per_km).tolist(),
            "pixels_per_km": self.pixels_per_km,
        }

    def project(self, longitude: Any, latitude: Any) -> NDArray[np.complex128]:
        """Turn degrees into pixels."""
        east = _degrees_east(longitude, self._centre[0]) * self._squeeze
        south = self._centre[1] - np.asarray(latitude)
        return (east + 1j * south) * _KM_PER_DEGREE * self.pixels_per_km + (1 + 1j) * SIDE_PIXELS / 2


def canvas_of(city: City) -> Canvas:
    """Return the city's canvas, which is made once."""
    return city.cached("page canvas", lambda: Canvas(city))


def pixel_bytes(points: NDArray[np.complex128]) -> bytes:
    """Encode pixels as pairs of 16-bit numbers."""
    return points.view(np.float64).clip(0, SIDE_PIXELS).round().astype("<u2").tobytes()


@lru_cache(maxsize=4)
def scatter(n_residents: int) -> tuple[Rows, NDArray[np.complex128]]:
    """Draw an order of residents in which no zone hides another, and a spot in the unit disc for each."""
    rng = np.random.default_rng(0)
    area, turn = rng.random((2, n_residents))
    return rng.permutation(n_residents), np.sqrt(area) * np.exp(2j * np.pi * turn)


def _spots(model: CityModel, rows: Any, points: NDArray[np.integer], crowd_km: Any = 0) -> Any:
    """Find where to draw residents at points: within `crowd_km` of each, or anywhere near a zone's centre."""
    canvas, table = canvas_of(model.city), model.movement.points
    zone = points - len(model.city.pois)
    is_centre = (zone >= 0) & (zone < len(model.city.zones))
    radius = np.where(is_centre, canvas.zone_radius.take(zone, mode="clip"), crowd_km * canvas.pixels_per_km)
    centres = canvas.project(table["longitude"].to_numpy()[points], table["latitude"].to_numpy()[points])
    return centres + radius * scatter(len(model.population))[1][rows]


def _travellers(model: DayModel) -> tuple[Rows, NDArray[np.complex128]]:
    rows, origins, done = model.diary.trips_under_way()
    start, end = (_spots(model, rows, at) for at in (origins, model.diary.state.position[rows]))
    return rows, start + done * (end - start)


def dots(model: CityModel, colouring: Colouring) -> dict[str, bytes]:
    """Encode every resident's pixel and colour, in drawing order. A crowd is spread around its point."""
    points = model.movement.state.position.copy()
    n_others = np.bincount(points)[points] - 1
    spots = _spots(model, slice(None), points, np.sqrt(n_others) * _CROWD_SPACING_KM)
    if isinstance(model, DayModel):
        rows, on_the_way = _travellers(model)
        spots[rows] = on_the_way
    order, _ = scatter(len(points))
    codes = np.where(model.is_present, colouring.codes, HIDDEN).astype(np.uint8)
    return {"points": pixel_bytes(spots[order]), "codes": codes[order].tobytes()}


def trail(model: CityModel, row: int) -> bytes:
    """Encode the pixels of one resident's home, every stop so far and, for a traveller, where they are."""
    home = model.movement.state.home[row]
    if not isinstance(model, DayModel):
        stops = model.movement.stops(row)
        return pixel_bytes(_spots(model, row, np.append(home, np.where(stops < 0, home, stops))))
    spots = _spots(model, row, np.append(home, model.diary.stays_of(row)[:, 0]))
    rows, on_the_way = _travellers(model)
    return pixel_bytes(np.append(spots, on_the_way[rows == row]))
