"""A run in the shapes that other tools read. `run` is a model, or a loaded `Run` or `DayRun`."""

from collections.abc import Iterator
from typing import Any, Literal
from zoneinfo import ZoneInfo

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.points import point_coordinates
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output
from mesa_tima.vocabulary import PERSONA

STEP_DURATION = pd.Timedelta(days=7) / 50
# The categories as the TIMA authors' files spell them.
_AUTHORS_CATEGORIES = (
    "Wholesale & Retail Trade, Transportation and Warehousing",
    "Others",
    "Educational Services",
    "Health Care and Social Assistance",
    "Arts, Entertainment, and Recreation",
    "Accommodation and Food Services",
)


def geodataframe(run: Any) -> gpd.GeoDataFrame:
    """The visits or stays, each with the point of its place or home, in EPSG:4326."""
    table = run.stays if _has_clock(run) else run.visits
    latitude, longitude = point_coordinates(run.city)
    return gpd.GeoDataFrame(
        table, geometry=gpd.points_from_xy(longitude, latitude, crs=4326)[_points(run, table)]
    )


def skmob_table(run: Any, start: str | pd.Timestamp = "2019-06-10") -> pd.DataFrame:
    """`uid`, `lat`, `lng` and `datetime`, as scikit-mobility's TrajDataFrame takes them.

    A stay has its own start. Steps have no clock, and are spread evenly, 50 to a week, from `start`.
    """
    table = run.stays if _has_clock(run) else run.visits
    latitude, longitude = (axis[_points(run, table)] for axis in point_coordinates(run.city))
    moment = table["start"] if _has_clock(run) else pd.Timestamp(start) + (table["step"] - 1) * STEP_DURATION
    return pd.DataFrame({"uid": table["resident"], "lat": latitude, "lng": longitude, "datetime": moment})


def trackintel_staypoints(run: Any, time_zone: str = "UTC") -> gpd.GeoDataFrame:
    """A day model's stays, for `trackintel.Staypoints`, which needs times to have a zone.

    The run starts at midnight in `time_zone`. Stays keep their lengths if its clocks then change.
    """
    stays = _located_stays(run)
    try:
        midnight = run.start.tz_localize(ZoneInfo(time_zone), ambiguous=True, nonexistent="shift_forward")
    except (KeyError, ValueError, OSError):
        raise TimaError(f"{time_zone!r} is not a time zone's name, such as America/New_York.") from None
    times = {name: midnight + (stays[name] - run.start) for name in ("start", "end")}
    staypoints = stays.assign(**times, location_id=_points(run, stays), is_activity=True)
    names = {"resident": "user_id", "start": "started_at", "end": "finished_at", "intent": "purpose"}
    return staypoints.rename(columns=names).rename_geometry("geom").rename_axis("id")


def movingpandas_points(run: Any) -> gpd.GeoDataFrame:
    """A point at each stay's start and end, for `movingpandas.TrajectoryCollection(points, "resident")`."""
    stays = _located_stays(run)
    times = pd.DatetimeIndex(stays[["start", "end"]].to_numpy().ravel(), name="t")
    return stays.drop(columns=["start", "end"]).take(np.arange(len(times)) // 2).set_index(times)


def od_table(run: Any, level: Literal["zone", "tract"] = "zone") -> pd.DataFrame:
    """People's visits to places (`flow`), by the `origin` where they live and the place's `destination`."""
    if level not in ("zone", "tract"):
        raise TimaError(f"level must be 'zone' or 'tract', not {level!r}.")
    area_of_zone, areas = pd.factorize(run.city.zones[level], sort=True)
    pieces = []
    for visits in _place_stays(run) if _has_clock(run) else _place_visits(run):
        origin, destination = (area_of_zone[visits[name].array.codes] for name in ("home_zone", "zone"))
        pieces.append(visits["weight"].groupby(origin * len(areas) + destination).sum())
    flow = pd.concat(pieces).groupby(level=0).sum()
    origin, destination = np.divmod(flow.index, len(areas))
    return pd.DataFrame({"origin": areas[origin], "destination": areas[destination], "flow": flow.to_numpy()})


def contact_matrix(run: Any, by: str = "age", step: int | None = None) -> pd.DataFrame:
    """How many people of each column's group a person of each row's group meets in a step, on average.

    A contact is the same place at the same step. The matrix is reciprocal: a row's people times its entry
    equals the column's people times the mirrored entry. Only pairs of different residents count, which
    makes it independent of the number of residents per zone.
    """
    if by not in PERSONA:
        raise TimaError(f"by must be one of: {', '.join(PERSONA)}; not {by!r}.")
    groups, population = PERSONA[by], run.population
    if population[by].isna().any():
        raise TimaError(f"The census of {run.city.name} does not tell its residents' {by}.")
    group_of_id = np.zeros(population["resident"].max() + 1, np.int8)
    group_of_id[population["resident"]] = population[by].array.codes

    person_steps, own_pairs = np.zeros((2, len(groups)))
    occasions, people = np.zeros(0, np.int64), np.zeros((0, len(groups)))
    for visits in _visit_batches(run):
        visits = visits if step is None else visits[visits["step"] == step]
        group, weight = group_of_id[visits["resident"]], visits["weight"].to_numpy()
        poi = visits["poi_id"].array.codes
        is_out = poi >= 0
        person_steps += np.bincount(group, weight, len(groups))
        own_pairs += np.bincount(group, is_out * weight**2, len(groups))
        occasion = visits["step"].to_numpy(np.int64) * len(run.city.pois) + poi
        index, occasions = pd.factorize(np.concatenate([occasions, occasion[is_out]]))
        cell = index[len(people) :] * len(groups) + group[is_out]
        earlier = people
        people = np.bincount(cell, weight[is_out], len(occasions) * len(groups)).reshape(-1, len(groups))
        people[: len(earlier)] += earlier
    if not person_steps.any():
        raise TimaError("The run has no such step." if step else "The run has taken no steps.")
    pairs = np.maximum(people.T @ people - np.diag(own_pairs), 0)
    matrix = pairs / np.where(person_steps > 0, person_steps, np.nan)[:, None]
    return pd.DataFrame(matrix, pd.Index(groups, name=by), pd.Index(groups, name="meets"))


def write_jsonl(run: Any, path: StrPath, overwrite: bool = False) -> None:
    """The TIMA authors' trajectory format. It has no home rows, and counts agents from "0"."""
    rows_per_write = 200_000
    with atomic_output(path, overwrite) as draft, draft.open("w", encoding="utf-8") as file:
        for batch in _place_visits(run):
            for start in range(0, len(batch), rows_per_write):
                visits = batch.iloc[start : start + rows_per_write]
                records = {
                    "agent_id": (visits["resident"] - 1).astype("category").cat.rename_categories(str),
                    "home_cbg": visits["home_zone"],
                    "time_step": visits["step"],
                    "poi_id": visits["poi_id"],
                    "poi_cbg": visits["zone"],
                    "category": visits["category"].cat.rename_categories(_AUTHORS_CATEGORIES),
                    "action": visits["action"],
                    "dist_km": visits["distance_km"],
                }
                file.write(pd.DataFrame(records).to_json(orient="records", lines=True, double_precision=4))


def _has_clock(run: Any) -> bool:
    return hasattr(run, "stay_batches")


def _located_stays(run: Any) -> gpd.GeoDataFrame:
    if not _has_clock(run):
        raise TimaError(f"This export needs timed stays, and {run.label} has no clock. Use a day model.")
    return geodataframe(run)


def _visit_batches(run: Any) -> Iterator[pd.DataFrame]:
    if _has_clock(run):
        raise TimaError(f"This export is by step, and {run.label} is a day model.")
    return run.visit_batches()


def _place_visits(run: Any) -> Iterator[pd.DataFrame]:
    return (visits[visits["action"] != "home"] for visits in _visit_batches(run))


def _place_stays(run: Any) -> Iterator[pd.DataFrame]:
    home_zone = run.population.set_index("resident")["home_zone"]
    return (stays[stays["intent"] != "home"].join(home_zone, on="resident") for stays in run.stay_batches())


def _points(run: Any, visits: pd.DataFrame) -> NDArray[np.intp]:
    poi, zone = (visits[name].array.codes.astype(np.intp) for name in ("poi_id", "zone"))
    return np.where(poi >= 0, poi, len(run.city.pois) + zone)
