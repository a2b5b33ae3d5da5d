"""Checking the places that a scenario adds to a city."""

import geopandas as gpd
import numpy as np
import pandas as pd

from mesa_tima.city.ids import among
from mesa_tima.city.places import zone_rows
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Table

_COLUMNS = ("poi_id", "category", "kind", "size", "latitude", "longitude")


def checked_places(places: pd.DataFrame, pois: pd.DataFrame, zones: gpd.GeoDataFrame) -> pd.DataFrame:
    """Check new places, and find their zones.

    Args:
        places: The new places, as `City.with_places` takes them.
        pois: The city's own places.
        zones: The city's zones.

    Returns:
        The new places, with the columns and dtypes of `pois`.
    """
    table = Table("The table of new places", places.reset_index(drop=True), np.arange(len(places)) + 1)
    for column in _COLUMNS:
        table.require(column)
    ids = table.text("poi_id")
    table.refuse("poi_id", ids.isna(), "is not an id")
    table.refuse("poi_id", ids.duplicated() | among(ids, pois.poi_id), "is taken")
    added = pd.DataFrame({column: table.numbers(column) for column in ("latitude", "longitude", "size")})
    table.refuse("size", ~(added["size"] >= 0), "is not a size, which is a number from 0 up")
    for column in ("category", "kind"):
        known = pois[column].cat.categories
        table.refuse(column, ~table.text(column).isin(known), f"is not a {column} of place")
        added[column] = table.text(column).astype(pois[column].dtype)

    rows = zone_rows(zones, added.longitude, added.latitude)
    if (rows < 0).any():
        row = int(np.argmax(rows < 0))
        raise TimaError(
            f"The new place {ids[row]!r}, at latitude {added.latitude[row]} and longitude "
            f"{added.longitude[row]}, lies outside every zone."
        )
    names = table.text("name").fillna("") if "name" in places else pd.Series("", ids.index, TEXT)
    added = added.assign(poi_id=ids, name=names, zone=pd.Categorical.from_codes(rows, dtype=pois.zone.dtype))
    return added[list(pois)].astype(pois.dtypes)
