"""The weighted residents of the step models (TIMA Eq. 3), drawn from each zone's fitted distribution."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import City
from mesa_tima.engine.streams import as_uniform, zone_keys
from mesa_tima.errors import TimaError
from mesa_tima.population.ipf import fit_shares
from mesa_tima.vocabulary import PERSONA

PerZone = int | Literal["all"]
Integers = NDArray[np.int64]

_FITTED = ("sex", "age", "race", "industry")


def resident_counts(
    city: City, residents_per_zone: PerZone, homes: Collection[str] | None = None
) -> Integers:
    """Count the residents that each of the city's zones gets: none where nobody lives, or outside `homes`."""
    population = city.zones["population"].to_numpy(np.int64)
    if isinstance(residents_per_zone, int | np.integer) and 0 < int(residents_per_zone) < 2**31:
        counts = np.where(population > 0, residents_per_zone, 0)
    elif residents_per_zone == "all":
        counts = population
    else:
        raise TimaError(f"residents_per_zone must be 'all' or a count from 1, not {residents_per_zone!r}.")
    if homes is not None:
        homes = list(homes)
        rows = city.pois["zone"].cat.categories.get_indexer(homes)
        if (rows < 0).any():
            raise TimaError(f"homes: {homes[rows.argmin()]!r} is not a zone of {city.name}.")
        counts = np.where(np.isin(np.arange(len(counts)), rows), counts, 0)
    if not counts.any():
        raise TimaError(f"Nobody lives in the chosen zones of {city.name}.")
    return counts


def sample_residents(
    city: City, residents_per_zone: PerZone = 10, seed: int = 0, homes: Collection[str] | None = None
) -> pd.DataFrame:
    """Draw the residents of a step model: id, home zone, weight (the people they stand for) and persona.

    Sampling is systematic, so it is unbiased at any size. Ids and personas do not depend on `homes`.
    """
    counts = resident_counts(city, residents_per_zone, homes)
    rows = np.flatnonzero(counts)
    counts = counts[rows]
    cumulative = _shares(city)[rows].reshape(len(rows), -1).cumsum(axis=1)
    cumulative /= cumulative[:, -1:]
    offset = as_uniform(zone_keys(seed, rows))
    reached = np.minimum((cumulative * counts[:, None] + offset[:, None]).astype(np.int64), counts[:, None])
    per_cell = np.diff(reached, axis=1, prepend=0).ravel()
    occupied = np.flatnonzero(per_cell)
    home, cell = np.divmod(np.repeat(occupied, per_cell[occupied]), cumulative.shape[1])

    ids_before = resident_counts(city, residents_per_zone).cumsum()[rows] - counts.cumsum()
    residents = _personas(city, rows[home], cell)
    residents.insert(0, "resident", ids_before[home] + np.arange(1, len(home) + 1))
    residents.insert(2, "weight", (city.zones["population"].to_numpy()[rows] / counts)[home])
    return residents


def persona_counts(city: City) -> pd.DataFrame:
    """Return the expected number of `people` of every persona that can occur in each zone."""
    people = _shares(city).reshape(len(city.zones), -1) * city.zones[["population"]].to_numpy()
    rows, cell = np.nonzero(people)
    return _personas(city, rows, cell).assign(people=people[rows, cell])


def _shares(city: City) -> NDArray[np.float64]:
    return city.cached("persona shares", lambda: fit_shares(city))


def _personas(city: City, zone_rows: Integers, cell: Integers) -> pd.DataFrame:
    columns = {"home_zone": pd.Categorical.from_codes(zone_rows, dtype=city.pois["zone"].dtype)}
    shape = _shares(city).shape[1:]
    for name, length, codes in zip(_FITTED, shape, np.indices(shape).reshape(4, -1), strict=True):
        known = codes if length > 1 else np.full_like(codes, -1)
        columns[name] = pd.Categorical.from_codes(known, PERSONA[name]).take(cell)
    for name in ("income", "education"):
        columns[name] = city.zones[name].array.take(zone_rows)
    return pd.DataFrame(columns, copy=False)
