"""Everywhere that a model's residents can be: the places, then the zones' centres, then any other sites."""

import pandas as pd

from mesa_tima.simulation.model import CityModel


def points_of(model: CityModel) -> pd.DataFrame:
    """Return the `latitude`, `longitude` and `zone` (a row of `city.zones`) of each of a model's points."""
    points = model.movement.points
    by_row = {
        "latitude": points["latitude"],
        "longitude": points["longitude"],
        "zone": points["zone"].cat.codes,
    }
    return model.city.cached(("page points", len(points)), lambda: pd.DataFrame(by_row))
