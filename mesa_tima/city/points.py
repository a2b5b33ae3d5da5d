"""Everywhere that a resident can be, numbered as *points*: the places, then each zone's home."""

import numpy as np
from numpy.typing import NDArray

from mesa_tima.city import City


def point_coordinates(city: City) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    latitude, longitude = (
        np.concatenate([city.pois[axis], city.zones[axis]]) for axis in ("latitude", "longitude")
    )
    return latitude, longitude
