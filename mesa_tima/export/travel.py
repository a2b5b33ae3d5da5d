"""Trips, and their sums by origin and destination."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.export.pieces import (
    Area,
    Piece,
    areas_of,
    is_first_row,
    labelled,
    minutes_since,
    read_pieces,
    with_clock,
)
from mesa_tima.export.sums import summed
from mesa_tima.geometry import haversine_km
from mesa_tima.results import Days, Results, checked_days, has_clock
from mesa_tima.vocabulary import FIRST_CATEGORY, HOME, STAY_INTENTS

_MAX_PERIODS = 2**21  # hours or steps, which leaves room in a key for 600,000 areas
_PURPOSES = pd.CategoricalDtype(STAY_INTENTS)
_STAY_COLUMNS = ["start", "end", "zone", "weight"]
_END_COLUMNS = ("zone", "poi_id", "latitude", "longitude")


def trip_pieces(run: Results, days: Days = None) -> Iterator[Piece]:
    """Yield the table of `mt.export.trips` in pieces."""
    for stops, rows, share_done in _arrivals(run, days, [*_STAY_COLUMNS, "poi_id", "latitude", "longitude"]):
        left, reached = stops.take(rows - 1), stops.take(rows)
        trips = {"resident": reached["resident"].array}
        if has_clock(run):
            day = minutes_since(run.start, left["end"]) // DAY_MINUTES
            trips |= {"day": day.astype(np.int32), "start": left["end"].array, "end": reached["start"].array}
        else:
            trips["step"] = reached["step"].array
        trips |= {"origin_purpose": left["intent"].array, "purpose": reached["intent"].array}
        for end, stop in (("origin", left), ("destination", reached)):
            trips |= {f"{end}_{name}": stop[name].array for name in _END_COLUMNS}
        km = haversine_km(left["latitude"], left["longitude"], reached["latitude"], reached["longitude"])
        trips |= {"distance_km": km.round(3), "weight": reached["weight"].array}
        yield Piece(pd.DataFrame(trips, copy=False), share_done)


def od_pieces(
    run: Results, days: Days = None, level: Area = "zone", scratch: Path | None = None
) -> Iterator[Piece]:
    """Yield the table of `mt.export.od` in pieces. `scratch` is a folder for a temporary file."""
    area_of_zone, areas = areas_of(run, level)
    n_areas = len(areas.categories)
    shape = (_MAX_PERIODS, len(STAY_INTENTS), n_areas, n_areas)

    def terms() -> Iterator[tuple[Rows, list[np.ndarray]]]:
        for stops, rows, _ in _arrivals(run, days, _STAY_COLUMNS):
            if has_clock(run):
                period = minutes_since(run.start, stops["end"])[rows - 1] // 60
            else:
                period = stops["step"].to_numpy()[rows]
            area = area_of_zone[stops["zone"].array.codes]
            cell = (period, stops["intent"].array.codes[rows], area[rows - 1], area[rows])
            yield np.ravel_multi_index(cell, shape), [stops["weight"].to_numpy()[rows]]

    for keys, (flow,), share_done in summed(terms(), n_areas**2, scratch):
        period, purpose, origin, destination = np.unravel_index(keys, shape)
        columns = {"day": period // 24, "hour": period % 24} if has_clock(run) else {"step": period}
        columns |= {
            "purpose": labelled(purpose, _PURPOSES),
            "origin": labelled(origin, areas),
            "destination": labelled(destination, areas),
            "flow": flow.round(6),
        }
        yield Piece(pd.DataFrame(columns, copy=False), share_done)


def od_table(run: Results, level: Area = "zone") -> pd.DataFrame:
    """Sum people's visits away from home (`flow`) by the `origin` where they live and the `destination`.

    This is how phone data counts flows. For trips by where they begin, see `od`.

    Args:
        run: A model or a saved run.
        level: Whether origins and destinations are zones or tracts.
    """
    area_of_zone, areas = areas_of(run, level)
    ids, population = areas.categories, run.population
    home_of_id = np.zeros(population["resident"].max() + 1, np.int64)
    home_of_id[population["resident"]] = area_of_zone[population["home_zone"].array.codes]

    def terms() -> Iterator[tuple[Rows, list[np.ndarray]]]:
        for table, _ in read_pieces(run, ["zone", "weight"]):
            is_out = (table["intent" if has_clock(run) else "action"] != "home").to_numpy()
            keys = home_of_id[table["resident"]] * len(ids) + area_of_zone[table["zone"].array.codes]
            yield keys[is_out], [table["weight"].to_numpy()[is_out]]

    tables = (
        pd.DataFrame({"origin": ids[keys // len(ids)], "destination": ids[keys % len(ids)], "flow": flow})
        for keys, (flow,), _ in summed(terms(), len(ids))
    )
    return pd.concat(tables, ignore_index=True)


def _arrivals(
    run: Results, days: Days, stay_columns: list[str]
) -> Iterator[tuple[pd.DataFrame, Rows, float]]:
    """Yield pieces of stays, the rows that end a trip from the row before, and the share that is done."""
    chosen = None if days is None else checked_days(with_clock(run, "days to choose from"), days)
    for table, share_done in read_pieces(run, stay_columns):
        stops = table if has_clock(run) else _visits_as_stays(run.city, table)
        rows = np.flatnonzero(~is_first_row(stops))
        if not has_clock(run):
            place = stops["poi_id"].array.codes
            rows = rows[place[rows] != place[rows - 1]]
        elif chosen is not None:
            rows = rows[np.isin(minutes_since(run.start, stops["end"])[rows - 1] // DAY_MINUTES, chosen)]
        yield stops, rows, share_done


def _visits_as_stays(city: City, visits: pd.DataFrame) -> pd.DataFrame:
    """Give visits the columns of stays but the times, and each resident a first row at home."""
    is_first = is_first_row(visits)
    rows = np.repeat(np.arange(len(visits)), np.where(is_first, 2, 1))
    stops = visits[["resident", "step", "weight"]].take(rows)
    place = np.where(is_first_row(stops), -1, visits["poi_id"].array.codes[rows]).astype(np.intp)
    is_home = place < 0
    zone = np.where(is_home, visits["home_zone"].array.codes[rows], visits["zone"].array.codes[rows])
    point = np.where(is_home, len(city.pois) + zone.astype(np.intp), place)
    latitude, longitude = point_coordinates(city)
    intent = np.where(is_home, HOME, FIRST_CATEGORY + visits["category"].array.codes[rows])
    return stops.assign(
        poi_id=labelled(place, visits["poi_id"].dtype),
        zone=labelled(zone, visits["zone"].dtype),
        intent=labelled(intent, _PURPOSES),
        latitude=latitude[point],
        longitude=longitude[point],
    )
