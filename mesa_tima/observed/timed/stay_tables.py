"""Reading another simulator's timed days into the columns of a day run's stays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.city.areas import area_table, labelled
from mesa_tima.city.places import zone_rows
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.files.tables.points import POINT_COLUMNS
from mesa_tima.files.tables.times import Clock
from mesa_tima.observed.matching import ZoneMatcher, coordinates
from mesa_tima.observed.timed.checkins import END, START, person_rows
from mesa_tima.vocabulary import STAY_INTENTS


def read_stays(source: Source, cities: Sequence[City]) -> tuple[pd.DataFrame, pd.Index, City]:
    """Read a table of `resident`, `start`, `poi_id` and `intent`, and optionally `end` and `weight`.

    A stay away from home without a `poi_id` needs its `latitude` and `longitude`, or its `zone`.

    Args:
        source: A file or a data frame.
        cities: Cities with the same zones, to one of which the table's places belong.

    Returns:
        The stays by resident and time, the id of each resident, and the city with most of the table's places.
    """
    table = read_table(source)
    if not len(table):
        raise TimaError(f"{table.name} has no rows.")
    resident, ids = person_rows(table, table.require("resident", "person", "user"))
    clock = Clock(float(cities[0].zones["longitude"].median()))
    start_column = table.require("start", *START[:2])
    stays = pd.DataFrame({"resident": resident})
    for name, column in {"start": start_column, "end": table.find(*END) or start_column}.items():
        stays[name] = clock.read(table, column, None, [])
        table.refuse(column, stays[name].isna(), "is not a time")

    intent = pd.Index(STAY_INTENTS).get_indexer(table.text(column := table.require("intent")).str.lower())
    table.refuse(column, intent < 0, f"is not one of {', '.join(STAY_INTENTS)}")
    stays["intent"] = labelled(intent, pd.CategoricalDtype(STAY_INTENTS))
    poi_id = table.text(column := table.require("poi_id", "venue_id")).reset_index(drop=True)
    city = max(cities, key=lambda each: poi_id.isin(each.pois["poi_id"]).sum())
    place = pd.Index(city.pois["poi_id"]).get_indexer(poi_id)
    stays = stays.assign(poi_id=poi_id.where(place >= 0), **_whereabouts(table, place, city))
    is_located = (place >= 0) | (poi_id.isna() & stays["zone"].notna())
    is_lost = ~is_located & ~stays["intent"].isin(["home", "visit"])
    table.refuse(column, is_lost, f"is no place of {city.name} and no observed venue")
    stays["weight"] = table.numbers("weight") if table.find("weight") else 1.0
    table.refuse("weight", ~(stays["weight"] > 0), "is not a weight above 0")
    return stays.sort_values(["resident", "start"], kind="stable"), ids, city


def _whereabouts(table: Table, place: np.ndarray, city: City) -> dict[str, np.ndarray | pd.Categorical]:
    """Return each row's point and, where it is at no listed place, its zone."""
    axes, is_unlisted = ["latitude", "longitude"], place < 0
    points, zone = city.pois[axes].to_numpy()[place], np.full(len(table), -1)
    unlisted = table.take(is_unlisted)
    if table.find(*POINT_COLUMNS):
        latitude, longitude = coordinates(unlisted)
        points[is_unlisted] = np.column_stack([latitude, longitude])
        zone[is_unlisted] = zone_rows(city.zones, pd.Series(longitude), pd.Series(latitude))
    elif column := table.find("zone"):
        zone[is_unlisted] = ZoneMatcher(city).column(unlisted, column)[0]
        points[is_unlisted] = city.zones[axes].to_numpy()[zone[is_unlisted]]
    return {
        "zone": labelled(zone, area_table(city).index),
        "latitude": points[:, 0],
        "longitude": points[:, 1],
    }
