"""A whole run in the shapes that other Python libraries take.

Steps have no clock. Where a format needs times, they are spread evenly, 50 to a week, from `start`.
"""

from zoneinfo import ZoneInfo

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.results import Results, has_clock, row_coordinates

STEP_DURATION = pd.Timedelta(days=7) / 50
FIRST_STEP = "2019-06-10"


def geodataframe(run: Results) -> gpd.GeoDataFrame:
    """Return the visits or stays, each with the point of its place or home, in EPSG:4326."""
    table = run.stays if has_clock(run) else run.visits
    latitude, longitude = row_coordinates(run.city, table)
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(longitude, latitude, crs=4326))


def skmob_table(run: Results, start: str | pd.Timestamp = FIRST_STEP) -> pd.DataFrame:
    """Return `uid`, `lat`, `lng` and `datetime`, as scikit-mobility's TrajDataFrame takes them.

    Args:
        run: A model or a saved run.
        start: The time of a step model's first step.
    """
    stays = _timed(run, start)
    latitude, longitude = row_coordinates(run.city, stays)
    return pd.DataFrame(
        {"uid": stays["resident"], "lat": latitude, "lng": longitude, "datetime": stays["start"]}
    )


def trackintel_staypoints(
    run: Results, time_zone: str = "UTC", start: str | pd.Timestamp = FIRST_STEP
) -> gpd.GeoDataFrame:
    """Return the stays for `trackintel.Staypoints`, which needs times to have a zone.

    Args:
        run: A model or a saved run.
        time_zone: The city's, such as America/New_York. Times keep their reading on its clocks. One that
            daylight saving skips moves to the end of the gap, and one that comes twice is the first.
        start: The time of a step model's first step.
    """
    try:
        zone = ZoneInfo(time_zone)
    except KeyError, ValueError, OSError:
        raise TimaError(f"{time_zone!r} is not a time zone's name, such as America/New_York.") from None
    stays = _located(run, start)
    is_first = np.ones(len(stays), bool)
    for name in ("start", "end"):
        stays[name] = stays[name].dt.tz_localize(zone, ambiguous=is_first, nonexistent="shift_forward")
    staypoints = stays.assign(location_id=_location_ids(run, stays), is_activity=True)
    names = {"resident": "user_id", "start": "started_at", "end": "finished_at", "intent": "purpose"}
    return staypoints.rename(columns=names).rename_geometry("geom").rename_axis("id")


def movingpandas_points(run: Results, start: str | pd.Timestamp = FIRST_STEP) -> gpd.GeoDataFrame:
    """Return a point at each stay's start and end, for `TrajectoryCollection(points, "resident")`.

    Args:
        run: A model or a saved run. A step model has one point for each step.
        start: The time of a step model's first step.
    """
    stays = _located(run, start)
    moments = ["start", "end"] if has_clock(run) else ["start"]
    times = pd.DatetimeIndex(stays[moments].to_numpy().ravel(), name="t")
    return stays.drop(columns=["start", "end"]).take(np.arange(len(times)) // len(moments)).set_index(times)


def _timed(run: Results, start: str | pd.Timestamp) -> pd.DataFrame:
    """Return the stays, or the visits with a `start`, an `end` and an `intent`."""
    if has_clock(run):
        return run.stays
    visits = run.visits
    starts = pd.Timestamp(start) + (visits["step"] - 1) * STEP_DURATION
    intent = visits["category"].cat.add_categories("home").fillna("home")
    return visits.assign(start=starts, end=starts + STEP_DURATION, intent=intent)


def _located(run: Results, start: str | pd.Timestamp) -> gpd.GeoDataFrame:
    stays = _timed(run, start)
    latitude, longitude = row_coordinates(run.city, stays)
    return gpd.GeoDataFrame(stays.copy(), geometry=gpd.points_from_xy(longitude, latitude, crs=4326))


def _location_ids(run: Results, stays: pd.DataFrame) -> NDArray[np.intp]:
    """Give each listed place its row in `city.pois`, and each other spot a number after those."""
    ids = stays["poi_id"].array.codes.astype(np.intp)
    latitude, longitude = row_coordinates(run.city, stays)
    is_unlisted = ids < 0
    ids[is_unlisted] = len(run.city.pois) + pd.factorize((latitude + 1j * longitude)[is_unlisted])[0]
    return ids
