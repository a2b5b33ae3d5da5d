"""The zones or tracts between which flows are compared."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import shapely
from scipy import sparse

from mesa_tima.arrays import Rows
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import PERSONA

if TYPE_CHECKING:
    from mesa_tima.city import City

Level = Literal["zone", "tract"]


def rows_of(column: pd.Series, ids: pd.Index) -> Rows:
    """Return each value's position in `ids`, or -1 where the value is missing.

    This costs nothing for a Categorical of those ids. A value that is not among them is an error.
    """
    values = column.astype("category").array
    if values.categories is ids or values.categories.equals(ids):
        return values.codes
    rows = ids.get_indexer(values.categories)
    found = np.append(rows, -1)[values.codes]
    if (unknown := (found < 0) & (values.codes >= 0)).any():
        raise TimaError(f"Column {column.name} holds {values[unknown.argmax()]!r}, which the city does not.")
    return found


def labelled(rows: Rows, ids: pd.Index | pd.CategoricalDtype) -> pd.Categorical:
    """Turn positions in `ids` into a Categorical of the ids, with -1 as a missing value."""
    dtype = ids if isinstance(ids, pd.CategoricalDtype) else pd.CategoricalDtype(ids)
    return pd.Categorical.from_codes(rows, dtype=dtype, validate=False)


def area_table(city: City, level: Level = "zone") -> pd.DataFrame:
    """Return a row for each zone or tract, by id: its point, population, median income and six labels.

    A tract lies at the mean of its zones' points. It has their commonest label (ties go alphabetically)
    and the population-weighted mean of their median incomes.
    """
    return city.cached(f"{level} table", lambda: _zones(city) if level == "zone" else _tracts(city))


def area_of_zone(city: City, level: Level) -> Rows:
    """Return each zone's row in the `area_table` of a level."""
    ids = area_table(city, level).index
    return city.cached(f"{level} of zone", lambda: ids.get_indexer(city.zones[level]).astype(np.int32))


def neighbours(city: City, level: Level = "zone") -> sparse.csr_array:
    """Return the queen contiguity matrix: 1 for each two zones or tracts that share a corner."""

    def build() -> sparse.csr_array:
        corners, zone = shapely.get_coordinates(city.zones.geometry.to_numpy(), return_index=True)
        corner, _ = pd.factorize(corners.round(7).view(np.complex128).ravel())
        has_corner = sparse.csr_array((np.ones(len(zone), bool), (area_of_zone(city, level)[zone], corner)))
        touching = sparse.triu(has_corner @ has_corner.T, 1)
        return sparse.csr_array(touching + touching.T, dtype=np.float64)

    return city.cached(f"{level} neighbours", build)


def _zones(city: City) -> pd.DataFrame:
    columns = ["latitude", "longitude", "population", "median_income", *PERSONA]
    zones = pd.DataFrame(city.zones[columns]).set_axis(city.pois["zone"].cat.categories.rename("zone"))
    return zones.assign(median_income=zones["median_income"].where(zones["median_income"] > 0))


def _tracts(city: City) -> pd.DataFrame:
    zones = area_table(city)
    row, ids = pd.factorize(city.zones["tract"], sort=True)
    people = zones["population"].where(zones["median_income"].notna(), 0)
    tracts = zones[["latitude", "longitude"]].groupby(row).mean()
    tracts["population"] = zones["population"].groupby(row).sum()
    tracts["median_income"] = (
        (zones["median_income"] * people).groupby(row).sum() / people.groupby(row).sum()
    ).round(4)
    for name, labels in PERSONA.items():
        codes = zones[name].cat.codes.to_numpy()
        votes = np.zeros((len(ids), len(labels) + 1), np.int64)
        np.add.at(votes, (row, codes), 1)
        alphabet = np.argsort(labels)
        winner = np.where(votes[:, :-1].any(axis=1), alphabet[votes[:, alphabet].argmax(axis=1)], -1)
        tracts[name] = labelled(winner, zones[name].dtype)
    return tracts.set_axis(pd.Index(ids, name="tract"))
