"""Where the residents of a day model can be: places, zone centres, homes, schools and workplaces."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.kinds import KIND_DTYPE
from mesa_tima.city.points import nearest, spots_in_zones, zone_positions_km
from mesa_tima.files.tables import TEXT
from mesa_tima.population.draws import index_in_runs
from mesa_tima.population.jobs import count_jobs
from mesa_tima.population.schools import schools
from mesa_tima.population.zone_figures import workers
from mesa_tima.vocabulary import CATEGORIES, INDUSTRIES

ROLES = ("place", "centre", "home", "school", "work")
PEOPLE_PER_HOME_SITE, MAX_JOBS_PER_SITE = 50, 100
MAX_COMMUTE_KM = 100
_MIN_SPOTS_PER_ZONE = 8
# Closing a category also closes the workplaces of these industries that no file lists.
_CATEGORY_OF_INDUSTRY = {
    "retail trade": "retail",
    "education and health care": "health",
    "arts and food services": "food",
    "other services": "other",
}


class Sites(NamedTuple):
    """The points of a city without a scenario's new places.

    Attributes:
        points: As `day_points` describes.
        first_home: The point at which each zone's home sites begin, and at which the last zone's end.
        school_points: The point of each row of `schools(city)`.
    """

    points: pd.DataFrame
    first_home: Rows
    school_points: Rows


def day_points(city: City) -> pd.DataFrame:
    """List the points of a day model: the rows of `city.pois`, the zones' centres, then other sites.

    Sites are homes, and the schools and workplaces that are not among the places. They depend on the city
    alone, and a scenario's new places only shift their numbers.

    Returns:
        A row for each point, with its `role` (one of `ROLES`), `latitude` and `longitude`; `zone`, `category`
        and `kind` as in `city.pois`, the last two missing where they do not apply; `id` (missing for centres
        and homes); `industry` (a code in `INDUSTRIES`, or -1); and its expected `jobs` and `residents`.
    """
    points, n_places = sites(city.base).points, len(city.base.pois)
    if len(city.pois) == n_places:
        return points
    parts = [points[:n_places], _of_places(city, city.pois[n_places:]), points[n_places:]]
    return city.cached("day points", lambda: pd.concat(parts, ignore_index=True))


def sites(city: City) -> Sites:
    """Lay out the homes, schools and workplaces of a city that has no scenario's places."""
    return city.cached("sites", lambda: _lay_out(city))


def _lay_out(city: City) -> Sites:
    zones, n_places = np.arange(len(city.zones)), len(city.pois)
    population = city.zones["population"].to_numpy()
    # Even an empty zone has a home site, for users' own people.
    n_homes = np.maximum(-(-population // PEOPLE_PER_HOME_SITE), 1).astype(np.intp)
    n_spots = np.maximum(n_homes, _MIN_SPOTS_PER_ZONE)
    first_spot = n_spots.cumsum() - n_spots
    spots = np.column_stack(spots_in_zones(city, np.repeat(zones, n_spots)))

    def spread(zone: Rows) -> Floats:
        """Take the spots of each zone in turn. `zone` is sorted."""
        return spots[first_spot[zone] + index_in_runs(np.bincount(zone)) % n_spots[zone]]

    home_zone = np.repeat(zones, n_homes)
    homes = _rows(city, "home", home_zone, spread(home_zone), residents=(population / n_homes)[home_zone])

    employers, elsewhere = count_jobs(city)
    staff = [
        {name: rows[name].to_numpy() for name in ("industry", "jobs")}
        for rows in (employers[:n_places], employers[n_places:])
    ]
    table = schools(city).table
    others = table[table["place"] < 0]
    coordinates = others[["latitude", "longitude"]].to_numpy(float, copy=True)
    added = np.flatnonzero(others["is_added"])
    added = added[np.argsort(others["zone"].to_numpy()[added], kind="stable")]
    coordinates[added] = spread(others["zone"].to_numpy(np.intp)[added])
    school_sites = _rows(
        city,
        "school",
        others["zone"].to_numpy(),
        coordinates,
        id=others["id"].astype(TEXT).array,
        kind=others["kind"].astype(KIND_DTYPE).array,
        category=np.full(len(others), CATEGORIES.index("education")),
        **staff[1],
    )

    elsewhere = elsewhere + _jobs_for_the_remote(city, employers, elsewhere)
    n_sites = np.ceil(elsewhere / MAX_JOBS_PER_SITE - 1e-9).astype(np.intp).ravel()
    cell = np.repeat(np.arange(len(n_sites)), n_sites)
    work_zone, industry = np.divmod(cell, len(INDUSTRIES))
    category = pd.Index(CATEGORIES).get_indexer([_CATEGORY_OF_INDUSTRY.get(name, "") for name in INDUSTRIES])
    numbers = pa.array(np.arange(1, len(cell) + 1)).cast(pa.string())
    work_sites = _rows(
        city,
        "work",
        work_zone,
        spread(work_zone),
        id=pd.array(pc.binary_join_element_wise("workplace", numbers, ":"), TEXT),
        category=category[industry],
        industry=industry,
        jobs=elsewhere.ravel()[cell] / n_sites[cell],
    )

    centres = _rows(city, "centre", zones, city.zones[["latitude", "longitude"]].to_numpy())
    parts = [_of_places(city, city.pois, **staff[0]), centres, homes, school_sites, work_sites]
    first_home = n_places + len(zones) + np.append(0, n_homes.cumsum())
    school_points = table["place"].to_numpy(np.intp, copy=True)
    school_points[school_points < 0] = first_home[-1] + np.arange(len(others))
    return Sites(pd.concat(parts, ignore_index=True), first_home, school_points)


def _jobs_for_the_remote(city: City, employers: pd.DataFrame, elsewhere: Floats) -> Floats:
    """Return jobs by [zone, industry] for inhabited zones that have none of an industry within reach."""
    has_jobs, staffed = elsewhere > 0, employers[employers["jobs"] > 0]
    has_jobs[staffed["zone"], staffed["industry"]] = True
    centres_km = zone_positions_km(city)
    added = np.zeros_like(elsewhere)
    for industry, is_there in enumerate(has_jobs.T):
        zones = np.flatnonzero(~is_there)
        zones = zones[nearest(centres_km[is_there], centres_km[zones])[0][:, 0] > MAX_COMMUTE_KM / 2]
        # Never 0, since users' own people may live anywhere and work in any industry.
        added[zones, industry] = np.maximum(workers(city).number[zones, industry], 1e-3)
    return added


def _of_places(city: City, pois: pd.DataFrame, **columns: Rows | Floats) -> pd.DataFrame:
    return _rows(
        city,
        "place",
        pois["zone"].cat.codes.to_numpy(),
        pois[["latitude", "longitude"]].to_numpy(),
        id=pois["poi_id"].astype(TEXT).array,
        kind=pois["kind"].array,
        category=pois["category"].cat.codes.to_numpy(),
        **columns,
    )


def _rows(city: City, role: str, zone: Rows, coordinates: Floats, **columns: object) -> pd.DataFrame:
    """Make rows of `day_points` from zone and category codes. Columns not given are missing, or 0."""
    none = np.full(len(zone), -1, np.int8)
    return pd.DataFrame(
        {
            "role": pd.Categorical.from_codes(np.full(len(zone), ROLES.index(role)), ROLES),
            "id": columns.get("id", pd.array(pa.nulls(len(zone), pa.string()), TEXT)),
            "latitude": coordinates[:, 0],
            "longitude": coordinates[:, 1],
            "zone": pd.Categorical.from_codes(zone, dtype=city.pois["zone"].dtype),
            "category": pd.Categorical.from_codes(columns.get("category", none), CATEGORIES),
            "kind": columns.get("kind", pd.Categorical.from_codes(none, dtype=KIND_DTYPE)),
            "industry": np.asarray(columns.get("industry", none), np.int8),
            "jobs": columns.get("jobs", 0.0),
            "residents": columns.get("residents", 0.0),
        }
    )
