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
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.viz.page.colours import Colouring

SIDE_PIXELS = 2**16 - 1
HIDDEN = 255
_KM_PER_DEGREE = math.radians(EARTH_RADIUS_KM)
_CROWD_SPACING_KM = 0.012


class Canvas:
    """A city's outlines, places and homes. A point is a complex number, x + iy, with y running south."""

    def __init__(self, city: City) -> None:
        zones = city.zones
        west, south, east, north = zones.total_bounds
        self._centre = (west + east) / 2, (south + north) / 2
        self._squeeze = math.cos(math.radians(self._centre[1]))
        size_km = np.array([(east - west) * self._squeeze, north - south]) * _KM_PER_DEGREE
        self.pixels_per_km = SIDE_PIXELS / (1.2 * size_km.max())
        self.places = self.project(city.pois["longitude"], city.pois["latitude"])
        self.homes = self.project(zones["longitude"], zones["latitude"])
        self.home_radius = 0.45 * np.sqrt(zones["land_km2"].to_numpy()) * self.pixels_per_km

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
        east = (np.asarray(longitude) - self._centre[0]) * self._squeeze
        south = self._centre[1] - np.asarray(latitude)
        return (east + 1j * south) * _KM_PER_DEGREE * self.pixels_per_km + (1 + 1j) * SIDE_PIXELS / 2


def canvas_of(city: City) -> Canvas:
    return city.cached("page canvas", lambda: Canvas(city))


def pixel_bytes(points: NDArray[np.complex128]) -> bytes:
    return points.view(np.float64).clip(0, SIDE_PIXELS).round().astype("<u2").tobytes()


@lru_cache(maxsize=4)
def scatter(n_residents: int) -> tuple[Rows, NDArray[np.complex128]]:
    """An order of drawing in which no zone hides another, and each resident's own spot in the unit disc."""
    rng = np.random.default_rng(0)
    area, turn = rng.random((2, n_residents))
    return rng.permutation(n_residents), np.sqrt(area) * np.exp(2j * np.pi * turn)


def _at_home(model: MobilityModel, rows: Any) -> Any:
    canvas, zone = canvas_of(model.city), model.population["home_zone"].array.codes[rows]
    return canvas.homes[zone] + canvas.home_radius[zone] * scatter(len(model.population))[1][rows]


def _at_points(model: MobilityModel, rows: Any, points: NDArray[np.integer]) -> Any:
    places = canvas_of(model.city).places
    return np.where(
        (points >= 0) & (points < len(places)), places.take(points, mode="clip"), _at_home(model, rows)
    )


def _on_the_way(model: DayModel) -> tuple[Rows, NDArray[np.complex128]]:
    rows, origins, done = model.diary.trips_under_way()
    start, end = (_at_points(model, rows, at) for at in (origins, model.diary.state.position[rows]))
    return rows, start + done * (end - start)


def dots(model: MobilityModel, colouring: Colouring) -> dict[str, bytes]:
    """Every resident, in drawing order. Those who share a place or a home zone are spread around it."""
    canvas, places = canvas_of(model.city), model.place_rows
    order, spot = scatter(len(places))
    others = np.bincount(places + 1)[places + 1] - 1
    points = canvas.places[places] + spot * np.sqrt(others) * _CROWD_SPACING_KM * canvas.pixels_per_km
    points[places < 0] = _at_home(model, places < 0)
    if isinstance(model, DayModel):
        rows, on_the_way = _on_the_way(model)
        points[rows] = on_the_way
    codes = np.where(model.is_present, colouring.codes, HIDDEN).astype(np.uint8)
    return {"points": pixel_bytes(points[order]), "codes": codes[order].tobytes()}


def trail(model: MobilityModel, row: int) -> bytes:
    """Home, then every stop, and for a traveller the way so far."""
    points = _at_points(model, row, np.append(-1, model.movement.stops(row)))
    if isinstance(model, DayModel) and model.diary.is_travelling(row):
        points = np.append(points, _on_the_way(model)[1][model.diary.is_travelling(slice(row)).sum()])
    return pixel_bytes(points)
