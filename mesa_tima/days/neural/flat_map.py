"""The flat map on which the networks see a city."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.city.points import positions_km


def flat_km(city: City, latitude: ArrayLike, longitude: ArrayLike) -> Floats:
    """Turn degrees into rows of km east and north of the centre of the city's zones."""
    up = positions_km(city.zones["latitude"], city.zones["longitude"]).mean(0)
    east = np.cross([0, 0, 1], up)
    axes = np.array([east, np.cross(up, east)])
    return positions_km(latitude, longitude) @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T


def zones_fingerprint(city: City) -> str:
    """Hash a city's zones and their positions, which are the same whichever list of places it has."""
    zones = city.zones[["zone", "latitude", "longitude"]].round(4)
    return city.cached(
        "zones fingerprint",
        lambda: hashlib.sha256(zones.to_csv(lineterminator="\n").encode()).hexdigest()[:32],
    )
