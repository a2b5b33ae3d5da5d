"""Small cities whose every place is chosen by the test."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import mesa_tima as mt
from mesa_tima.vocabulary import AGES, INDUSTRIES, SEXES

WEST, SOUTH, SIDE = -74.0, 40.7, 0.02


def toy_census(ids, rng):
    census = pd.DataFrame({"id": ids})
    for name in (f"{sex}_{age}" for sex in SEXES for age in AGES):
        census[name.replace(" ", "_")] = rng.integers(20, 400, len(ids)) * rng.choice([1, 4], len(ids))
    census["population"] = census.iloc[:, 1:].sum(axis=1)
    for name in (f"{sex}_{industry}" for sex in SEXES for industry in INDUSTRIES):
        census[name.replace(" ", "_")] = rng.integers(0, 25, len(ids))
    for name in ("white", "black", "other_race", "graduates"):
        census[name] = rng.integers(1, 100, len(ids))
    census["median_income"] = rng.permutation(len(ids)) * 10_000 + 20_000
    census.iloc[4, 1:] = 0  # a park
    return census


def toy_city(places=None, n_places=300, seed=0, without=(), categories=mt.CATEGORIES):
    """Nine square zones with a park in the middle, and a tenth 400 km north.

    `places` are (longitude, latitude) pairs; by default they are clustered, as in a town.
    """
    rng = np.random.default_rng(seed)
    corners = [(WEST + SIDE * (i % 3), SOUTH + SIDE * (i // 3)) for i in range(9)] + [(WEST, SOUTH + 3.6)]
    ids = [f"z{i}" for i in range(10)]
    squares = [shapely.box(x, y, x + SIDE, y + SIDE) for x, y in corners]
    places = clustered(n_places, rng) if places is None else np.asarray(places)
    pois = pd.DataFrame(places, columns=["longitude", "latitude"])
    pois["poi_id"] = [f"p{i}" for i in range(len(pois))]
    pois["category"] = rng.choice(categories, len(pois))
    census = toy_census(ids, rng)
    census = census.drop(columns=[name for name in census if any(part in name for part in without)])
    zones = gpd.GeoDataFrame({"id": ids}, geometry=squares, crs=4326)
    return mt.City.from_files(zones=zones, census=census, pois=pois, name="toy")


def clustered(n, rng):
    centres = rng.uniform(0.1, 0.9, (8, 2))[rng.integers(8, size=n)]
    spread = rng.choice([0.002, 0.03, 0.3], (n, 1))
    return (0.001 + (centres + spread * rng.normal(size=(n, 2))) % 0.998) * 3 * SIDE + (WEST, SOUTH)


def finished(model):
    model.run_model()
    return model
