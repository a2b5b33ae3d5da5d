"""Tables of flows: a `weight` from `home_zone` to `zone`, or from `home_tract` to `tract`."""

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.areas import Level, area_of_zone, area_table, labelled, rows_of
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.tally import MAX_DISTANCE_KM, Tally, keep_rows

ENDS = {"zone": ("home_zone", "zone"), "tract": ("home_tract", "tract")}


def level_of(flows: pd.DataFrame) -> Level:
    """Tell whether a table's flows are between zones or between tracts."""
    return "zone" if "home_zone" in flows else "tract"


def ends(flows: pd.DataFrame, city: City, level: Level | None = None) -> tuple[Rows, Rows, Floats]:
    """Return the flows' origins and destinations as rows of `area_table`, and their weights.

    The rows are those of `level`, by default the table's own. Time at home in a table of visits is left out.
    """
    given = level_of(flows)
    origin, destination = (rows_of(flows[end], area_table(city, given).index) for end in ENDS[given])
    weight = flows["weight"].to_numpy(np.float64)
    known = (origin >= 0) & (destination >= 0)
    if "poi_id" in flows:
        known &= flows["poi_id"].notna().to_numpy()
    if not known.all():
        origin, destination, weight = origin[known], destination[known], weight[known]
    if level and level != given:
        tract = area_of_zone(city, level)
        return tract[origin], tract[destination], weight
    return origin, destination, weight


def flow_table(flows: pd.DataFrame, city: City, level: Level = "tract") -> pd.DataFrame:
    """Sum the `weight` of trips, visits or flows between each two tracts, or each two zones."""
    origin, destination, weight = ends(flows, city, level)
    pairs = Tally(origin, origin, destination, weight, weight).by_home(len(area_table(city, level)))
    return as_flows(pairs.home, pairs.place, pairs.weight, city, level)


def as_flows(origin: Rows, destination: Rows, weight: Floats, city: City, level: Level) -> pd.DataFrame:
    """Make a table of flows from rows of the `area_table` of a level."""
    ids = city.cached(f"{level} ids", lambda: pd.CategoricalDtype(area_table(city, level).index))
    columns = dict(zip(ENDS[level], (labelled(origin, ids), labelled(destination, ids)), strict=True))
    return pd.DataFrame(columns | {"weight": weight}, copy=False)


def between_tracts(flows: pd.DataFrame, city: City, same_tract: bool = False) -> pd.DataFrame:
    """Keep the flows that leave their tract, or all with `same_tract`, up to 100 km.

    The result gains `distance_km`, between the tracts' centres.
    """
    origin, destination, _ = ends(flows, city, "tract")
    latitude, longitude = area_table(city, "tract")[["latitude", "longitude"]].to_numpy().T
    km = haversine_km(latitude[origin], longitude[origin], latitude[destination], longitude[destination])
    keep = (km <= MAX_DISTANCE_KM) & (same_tract | (origin != destination))
    return keep_rows(flows.assign(distance_km=km), keep)
