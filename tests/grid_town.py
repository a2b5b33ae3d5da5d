"""The toy city with named places and a grid of streets."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import shapely
from toy_city import SIDE, SOUTH, WEST, toy_city

BLOCK = SIDE / 4
N_LINES = 13


def named_town(places=None, **options):
    city = toy_city(places, **options)
    return replace(city, pois=city.pois.assign(name=[f"{c} {i}" for i, c in enumerate(city.pois.category)]))


def layer(lines):
    """Streets from their names and their corners, in blocks east and north of the town's south-west."""
    shapes = [shapely.LineString(np.array(corners) * BLOCK + (WEST, SOUTH)) for _, corners in lines]
    return gpd.GeoDataFrame({"name": [name for name, _ in lines]}, geometry=shapes, crs=4326)


def grid_streets():
    """Avenues run north and streets east. They cross without sharing a vertex."""
    avenues = [(f"Avenue {i}", [(i, -0.5), (i, N_LINES)]) for i in range(N_LINES)]
    return layer(avenues + [(f"Street {i}", [(-0.5, i), (N_LINES, i)]) for i in range(N_LINES)])


def at_blocks(*spots):
    return np.array(spots) * BLOCK + (WEST, SOUTH)
