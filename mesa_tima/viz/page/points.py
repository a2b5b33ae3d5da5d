"""Everywhere that a model's residents can be: the places, then the zones' centres, then any other sites."""

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.simulation.model import CityModel


def points_of(model: CityModel) -> pd.DataFrame:
    """Return the `latitude`, `longitude` and `zone` (a row of `city.zones`) of each of a model's points."""
    return model.city.cached("page points", lambda: _places_and_centres(model.city))


def _places_and_centres(city: City) -> pd.DataFrame:
    latitude, longitude = point_coordinates(city)
    zone = np.append(city.pois["zone"].array.codes, np.arange(len(city.zones)))
    return pd.DataFrame({"latitude": latitude, "longitude": longitude, "zone": zone})
