"""A run in the shapes that other tools read. `run` is a model of either kind, or a saved run.

Steps have no clock. Where a format needs times, they are spread evenly, 50 to a week, from `start`.
"""

from collections.abc import Iterator
from typing import Literal
from zoneinfo import ZoneInfo

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output, has_text
from mesa_tima.geometry import haversine_km
from mesa_tima.results import DayResults, Results, has_clock, row_coordinates
from mesa_tima.vocabulary import PERSONA

STEP_DURATION = pd.Timedelta(days=7) / 50
FIRST_STEP = "2019-06-10"
_CONTACT_INTERVAL = pd.Timedelta(hours=1)
_ROWS_PER_WRITE = 200_000
# The categories as the TIMA authors' files spell them.
_AUTHORS_CATEGORIES = (
    "Wholesale & Retail Trade, Transportation and Warehousing",
    "Others",
    "Educational Services",
    "Health Care and Social Assistance",
    "Arts, Entertainment, and Recreation",
    "Accommodation and Food Services",
)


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


def od_table(run: Results, level: Literal["zone", "tract"] = "zone") -> pd.DataFrame:
    """Sum people's visits away from home (`flow`) by the `origin` where they live and the `destination`.

    Args:
        run: A model or a saved run.
        level: Whether origins and destinations are zones or tracts.
    """
    if level not in ("zone", "tract"):
        raise TimaError(f"level must be 'zone' or 'tract', not {level!r}.")
    area_of_zone, areas = pd.factorize(run.city.zones[level], sort=True)
    flow = pd.Series(dtype=float, index=pd.Index([], dtype=np.int64))
    for visits in _outings(run):
        origin, destination = (area_of_zone[visits[name].array.codes] for name in ("home_zone", "zone"))
        flow = flow.add(visits["weight"].groupby(origin * len(areas) + destination).sum(), fill_value=0)
    origin, destination = np.divmod(flow.index, len(areas))
    return pd.DataFrame({"origin": areas[origin], "destination": areas[destination], "flow": flow.to_numpy()})


def contact_matrix(run: Results, by: str = "age", step: int | None = None) -> pd.DataFrame:
    """Count the people of each column's group with whom a person of each row's group shares a place.

    It is the mean over the steps, and homes do not count. The matrix is reciprocal: a row's people times its
    entry equals the column's people times the mirrored entry. Only pairs of different residents count, which
    makes it independent of the number of residents per zone. For who really meets whom in a day run, at home
    too, see `Contacts.matrices`.

    Args:
        run: A model or a saved run. A day run is looked at in the middle of each hour, its steps.
        by: A persona attribute, such as "age" or "income".
        step: Only this step, from 1.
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
    for visits in _whereabouts(run):
        visits = visits if step is None else visits[visits["step"] == step]
        group, weight = group_of_id[visits["resident"]], visits["weight"].to_numpy()
        is_out = visits["place"].to_numpy() >= 0
        person_steps += np.bincount(group, weight, len(groups))
        own_pairs += np.bincount(group, is_out * weight**2, len(groups))
        occasion = visits["step"].to_numpy(np.int64) * 2**32 + visits["place"].to_numpy()
        index, occasions = pd.factorize(np.concatenate([occasions, occasion[is_out]]))
        earlier, people = people, np.zeros((len(occasions), len(groups)))
        people[: len(earlier)] = earlier
        np.add.at(people, (index[len(earlier) :], group[is_out]), weight[is_out])
    if not person_steps.any():
        raise TimaError("The run has taken no steps." if step is None else f"The run has no step {step}.")
    pairs = np.maximum(people.T @ people - np.diag(own_pairs), 0)
    matrix = pairs / np.where(person_steps > 0, person_steps, np.nan)[:, None]
    return pd.DataFrame(matrix, pd.Index(groups, name=by), pd.Index(groups, name="meets"))


def write_jsonl(run: Results, path: StrPath, overwrite: bool = False) -> None:
    """Write the visits to places in the TIMA authors' JSON Lines, which count agents from "0".

    Args:
        run: A model or a saved run. Each of a day run's stays at a listed place is a visit, in the step in
            which it starts.
        path: The file to write.
        overwrite: Replace an earlier file of this format.
    """
    with (
        atomic_output(path, overwrite, is_ours=has_text('{"agent_id":')) as draft,
        draft.open("w", encoding="utf-8") as file,
    ):
        for batch in _stays_as_visits(run) if has_clock(run) else _outings(run):
            for start in range(0, len(batch), _ROWS_PER_WRITE):
                visits = batch.iloc[start : start + _ROWS_PER_WRITE]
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


def _outings(run: Results) -> Iterator[pd.DataFrame]:
    """Yield the visits or stays away from home, with each resident's `home_zone`."""
    if not has_clock(run):
        return (visits[visits["action"] != "home"] for visits in run.visit_batches())
    home_zone = run.population.set_index("resident")["home_zone"]
    return (stays[stays["intent"] != "home"].join(home_zone, on="resident") for stays in run.stay_batches())


def _stays_as_visits(run: DayResults) -> Iterator[pd.DataFrame]:
    home_zone = run.population.set_index("resident")["home_zone"]
    for stays in run.stay_batches():
        latitude, longitude = row_coordinates(run.city, stays)
        # Everyone's first stay is at home, so a visit's previous row is always the same resident's.
        distance_km = haversine_km(latitude, longitude, np.roll(latitude, 1), np.roll(longitude, 1))
        visits = stays.assign(distance_km=distance_km).dropna(subset="poi_id").join(home_zone, on="resident")
        yield visits.assign(
            step=(visits["start"] - run.start) // STEP_DURATION + 1,
            category=run.city.pois["category"].array[visits["poi_id"].array.codes],
            action=np.where(visits.duplicated(["resident", "poi_id"]), "return", "explore"),
        )


def _whereabouts(run: Results) -> Iterator[pd.DataFrame]:
    """Yield everyone's `resident`, `weight` and `place` at each `step`: -1 in a home or on the way."""
    if not has_clock(run):
        yield from (visits.assign(place=visits["poi_id"].array.codes) for visits in run.visit_batches())
        return
    n_steps = (run.end - run.start) // _CONTACT_INTERVAL
    spots = np.zeros(0, complex)  # the unlisted places so far, whose numbers hold across batches
    for stays in run.stay_batches():
        latitude, longitude = row_coordinates(run.city, stays)
        place = stays["poi_id"].array.codes.astype(np.int64)
        is_unlisted = (place < 0) & ~stays["intent"].isin(["home", "visit"]).to_numpy()
        n_earlier = len(spots)
        index, spots = pd.factorize(np.concatenate([spots, (latitude + 1j * longitude)[is_unlisted]]))
        place[is_unlisted] = len(run.city.pois) + index[n_earlier:]
        # Step n is the middle of the nth hour, and a stay covers the steps from `first` to before `last`.
        first, last = (
            np.clip(np.ceil((stays[name] - run.start) / _CONTACT_INTERVAL - 0.5), 0, n_steps).to_numpy(int)
            for name in ("start", "end")
        )
        row, residents = pd.factorize(stays["resident"])
        lengths = last - first
        covering = np.repeat(np.arange(len(stays)), lengths)
        hour = np.arange(len(covering)) - np.repeat(lengths.cumsum() - last, lengths)
        places = np.full((len(residents), n_steps), -1)
        places[row[covering], hour] = place[covering]
        everyone = stays.drop_duplicates("resident")[["resident", "weight"]]
        everyone = everyone.take(np.repeat(np.arange(len(residents)), n_steps))
        yield everyone.assign(step=np.tile(np.arange(1, n_steps + 1), len(residents)), place=places.ravel())
