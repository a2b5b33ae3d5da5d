"""Points: the places, then each zone's centre. Also random spots within zones, and a flat map of both."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.geometry import EARTH_RADIUS_KM, haversine_km

_KM_PER_DEGREE = np.pi / 180 * EARTH_RADIUS_KM
_MAX_TRIES = 30
_AXES = ("latitude", "longitude")


def point_coordinates(city: City) -> tuple[Floats, Floats]:
    """Return the latitudes and longitudes of the rows of `city.pois`, followed by those of `city.zones`."""
    latitude, longitude = (np.concatenate([city.pois[axis], city.zones[axis]]) for axis in _AXES)
    return latitude, longitude


def positions_km(latitude: ArrayLike, longitude: ArrayLike) -> Floats:
    """Turn degrees into rows of x, y and z in km. In a region, straight lines between them are distances."""
    phi, lam = (np.radians(np.asarray(degrees, float)) for degrees in (latitude, longitude))
    return EARTH_RADIUS_KM * np.column_stack(
        [np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)]
    )


def cartesian_km(points: pd.DataFrame) -> Floats:
    """Return the `positions_km` of a table with `latitude` and `longitude`."""
    return positions_km(points["latitude"], points["longitude"])


def zone_positions_km(city: City) -> Floats:
    """Return the `positions_km` of the zones' centres."""
    return city.cached("zone positions", lambda: cartesian_km(city.zones))


def nearest(targets_km: Floats, origins_km: Floats, n_nearest: int = 1) -> tuple[Floats, Rows]:
    """Find the distances in km and the rows of the nearest targets, by [origin, rank].

    Both arguments are `positions_km`. Where there are too few targets, the distance is infinite.
    """
    from scipy.spatial import KDTree  # slow to import, and step models do without it

    return KDTree(targets_km).query(origins_km, np.arange(n_nearest) + 1)


def km_to_nearest(points: pd.DataFrame, others: pd.DataFrame) -> Floats:
    """Measure from each of some points to the nearest of others. Both have `latitude` and `longitude`."""
    _, rows = nearest(cartesian_km(others), cartesian_km(points))
    ends = points, others.iloc[rows[:, 0]]
    return haversine_km(*(table[axis].to_numpy() for table in ends for axis in _AXES))


def spots_in_zones(city: City, zone: Rows) -> tuple[Floats, Floats]:
    """Draw a latitude and a longitude inside each of these rows of `city.zones`, the same every time.

    Zones often reach into water. Spots therefore stay within a square around the zone's centre whose size
    follows from its land area. A spot for which no try lands inside the zone is at its centre.
    """
    zones, rng = city.zones, np.random.default_rng(0)
    shapes = zones.geometry.to_numpy()
    centre = zones[["longitude", "latitude"]].to_numpy()
    km_per_degree = _KM_PER_DEGREE * np.column_stack([np.cos(np.radians(centre[:, 1])), np.ones(len(zones))])
    land_km2 = zones["land_km2"].to_numpy()
    is_wet = land_km2 < 0.8 * shapely.area(shapes) * km_per_degree.prod(axis=1)
    reach = np.sqrt(land_km2)[:, None] * np.where(is_wet, 0.5, 2)[:, None] / km_per_degree
    bounds = shapely.bounds(shapes)
    low, high = np.maximum(bounds[:, :2], centre - reach), np.minimum(bounds[:, 2:], centre + reach)

    # Preparing the city's own shapes would change them for other threads.
    shapes = shapely.from_wkb(shapely.to_wkb(shapes))
    shapely.prepare(shapes)
    spots, waiting = centre[zone], np.arange(len(zone))
    for _ in range(_MAX_TRIES):
        of_zone = zone[waiting]
        tried = low[of_zone] + rng.random((len(waiting), 2)) * (high - low)[of_zone]
        is_inside = shapely.contains_xy(shapes[of_zone], *tried.T)
        spots[waiting[is_inside]] = tried[is_inside]
        if not len(waiting := waiting[~is_inside]):
            break
    return spots[:, 1], spots[:, 0]
