"""The radiation model (Simini et al. 2012), as a rule of one's own in plain NumPy."""

import argparse

import numpy as np
import pandas as pd

import mesa_tima as mt
from mesa_tima.geometry import haversine_km


def nearest_first(city):
    """For each zone, list all zones by their distance from it, and count the places in them so far."""
    latitude, longitude = city.zones["latitude"].to_numpy(), city.zones["longitude"].to_numpy()
    order = np.array(
        [
            haversine_km(*origin, latitude, longitude).argsort()
            for origin in zip(latitude, longitude, strict=True)
        ]
    )
    n_places = np.bincount(city.pois["zone"].cat.codes, minlength=len(city.zones))
    return order, n_places[order].cumsum()


class Radiation(mt.MobilityModel):
    """Sends residents out and back. Each takes the nearest place that beats the best of their own zone."""

    def choose_places(self, rows):
        """Choose a place for those of `rows` who are at home, and send the others home."""
        zone_of_place = self.city.pois["zone"].cat.codes.to_numpy()
        home = self.population["home_zone"].cat.codes.to_numpy(int)[rows]
        n_all, n_own = len(zone_of_place), np.bincount(zone_of_place, minlength=len(self.city.zones))

        # Of m places at home, none beats the next k with chance m / (m + k). Invert that to draw a rank.
        m = np.maximum(n_own[home], 1)
        chance = self.uniform(rows) * n_all / (m + n_all)
        rank = (m * chance / (1 - chance)).astype(int)

        order, places_so_far = self.city.cached("nearest first", lambda: nearest_first(self.city))
        zone = order.ravel()[places_so_far.searchsorted(home * n_all + rank, side="right")]
        within_zone = (self.uniform(rows) * n_own[zone]).astype(int)
        place = zone_of_place.argsort(kind="stable")[(n_own.cumsum() - n_own)[zone] + within_zone]
        return np.where(self.place_rows[rows] < 0, place, -1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", nargs="?", default="example")
    parser.add_argument("--observed", help="flows or visits to score the models against")
    arguments = parser.parse_args()
    scores = {}
    for model_class in (Radiation, mt.Gravity, mt.TIMA):
        model = model_class(arguments.city, rng=0)
        model.run_model()
        scores[model.label] = mt.evaluate(model, arguments.observed)
    print(pd.DataFrame(scores).dropna(how="all").to_string(float_format="{:.3f}".format))
