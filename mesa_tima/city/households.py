"""Households by zone: their number, sizes and types, from plain columns or the ACS.

Give whichever of these you have, by zone or tract, in a table of their own or in the census:

- `households`; B11001, B11016, B11007, B25003 or B25009.
- `household_population`, `mean_household_size` or `group_quarters`; B11002, B25008, B09019, B25010 or B26001.
  Whoever is in no household lives in group quarters.
- `size_1` to `size_7` (seven or more), or names such as `one_person_households`; B11016 or B25009.
- `family_households`; B11001 or B11016.
- `one_person_65_plus`; B11007.

A tract's figures are shared among its zones by population. A table with its own `population` is scaled to the
census's, so that a difference of year is not taken for group quarters.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import acs
from mesa_tima.city.area_tables import read_area_table, read_figures, repeated_rows
from mesa_tima.city.ids import AREA_COLUMNS
from mesa_tima.city.joining import join_to_zones, short_name
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table

LARGEST_SIZE = 7  # its column counts larger households too
SIZES = tuple(f"size_{size}" for size in range(1, LARGEST_SIZE + 1))
COLUMNS = ("households", "household_population", *SIZES, "family_households", "one_person_65_plus")

_PLAIN = {
    "households": ("households", "total_households", "n_households", "number_of_households", "hh"),
    "household_population": ("household_population", "population_in_households", "people_in_households"),
    "group_quarters": ("group_quarters", "group_quarters_population", "communal_establishment_residents"),
    "mean_size": ("mean_household_size", "average_household_size", "avg_household_size", "household_size"),
    "family_households": ("family_households", "families"),
    "nonfamily_households": ("nonfamily_households",),
    "one_person_65_plus": ("one_person_65_plus", "one_person_households_65_plus"),
}
# For each figure, the sets of ACS cells that add up to it. The first that a table has is used.
_ACS: dict[str, list[tuple[str, ...]]] = {
    "households": [acs.cells(table, [1]) for table in ("B11001", "B11016", "B11007", "B25009", "B25003")],
    "household_population": [("B11002_001E",), ("B25008_001E",), ("B09019_002E",)],
    "group_quarters": [("B26001_001E",)],
    "mean_size": [("B25010_001E",)],
    "family_households": [("B11001_002E",), ("B11016_002E",)],
    "one_person_65_plus": [("B11007_003E",)],
    "size_1": [("B11016_010E",), acs.cells("B25009", [3, 11]), ("B11001_008E",)],
    **{
        f"size_{size}": [
            acs.cells("B11016", [1 + size, 9 + size]),
            acs.cells("B25009", [2 + size, 10 + size]),
        ]
        for size in range(2, LARGEST_SIZE + 1)
    },
}
ACS_CELLS = tuple(dict.fromkeys(cell for sums in _ACS.values() for cells in sums for cell in cells))
_SPELLINGS = {**_PLAIN, **{cell: acs.spellings(cell) for cell in ACS_CELLS}}
COLUMN_SPELLINGS = tuple(name for names in _SPELLINGS.values() for name in names)
_MEANS = ("mean_size", "B25010_001E")
_POPULATION = ("population", "total_population", "pop", *acs.spellings("B01003_001E"))
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight")
_SIZE_WORDS = {"size", "person", "persons", "people", "household", "households", "hh", "hhsize"}
_OR_MORE = {"+", "plus", "more"}
_MAX_MEAN_SIZE = 30
_TOLERANCE = 1.1  # a census's tables are estimated separately, so their totals differ a little


def size_name(column: str) -> str | None:
    """Name a column such as size_2 or "5 or more persons" as size_2 or size_5_plus. None for any other."""
    words = re.findall(r"[0-9]+|[^\W\d_]+|[+%]", column.lower())
    words = [str(_NUMBER_WORDS.index(word) + 1) if word in _NUMBER_WORDS else word for word in words]
    others = [word for word in words if word not in {*_SIZE_WORDS, *_OR_MORE, "or", "of", "with", "in"}]
    if len(others) != 1 or not others[0].isdecimal() or not 1 <= int(others[0]) <= len(_NUMBER_WORDS):
        return None
    # "persons_5" counts five-year-olds.
    if not _SIZE_WORDS.intersection(words) or words[0] in ("persons", "people"):
        return None
    return f"size_{int(others[0])}{'_plus' if _OR_MORE.intersection(words) else ''}"


def household_figures(table: Table) -> dict[str, NDArray[np.float64]]:
    """Read whichever columns of households a table has, under their standard names or as ACS cells."""
    columns = {name: column for column in table.frame if (name := size_name(column))}
    columns |= {name: column for name, names in _SPELLINGS.items() if (column := table.find(*names))}
    figures = {
        name: read_figures(table, column, whole=name not in _MEANS) for name, column in columns.items()
    }
    for name in set(_MEANS) & set(figures):
        is_odd = (figures[name] > _MAX_MEAN_SIZE) | ((figures[name] > 0) & (figures[name] < 1))
        table.refuse(columns[name], is_odd, "is not a mean number of people in a household")
    return figures


def _with_acs_sums(figures: pd.DataFrame) -> pd.DataFrame:
    """Replace ACS cells by the figures that they add up to."""
    summed = {}
    for name, sums in _ACS.items():
        cells = next((cells for cells in sums if set(cells) <= set(figures)), None)
        if cells and name not in figures:
            summed[name] = figures[list(cells)].sum(axis=1, skipna=False)
    return figures.drop(columns=list(ACS_CELLS), errors="ignore").assign(**summed)


def read_households(sources: Sequence[Source], zones: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Read tables of households by zone or tract, and share a tract's among its zones by population.

    A table that has its own population, perhaps of another year, is scaled to that of the zones.

    Args:
        sources: The tables. Where two give the same figure, the first is used.
        zones: The city's zones.
        notes: Gains what was read and dropped.

    Returns:
        The figures of each zone, for `household_table`.
    """
    combined = pd.DataFrame(index=zones.index)
    for source in sources:
        columns = (*COLUMN_SPELLINGS, *_POPULATION)
        table, ids = read_area_table(source, "households", columns, size_name, AREA_COLUMNS, list(zones))
        notes.append(f"Read {len(table):,} rows of households from {short_name(table)}.")
        join = join_to_zones(table, ids, zones, notes)
        table, ids = table.take(join.found), ids[join.found]
        figures = household_figures(table)
        if _with_acs_sums(pd.DataFrame(figures)).columns.empty:
            table.require(*_PLAIN["households"], "B11001_001E")
        if column := table.find(*_POPULATION):
            figures["population"] = read_figures(table, column)
        rows = _with_acs_sums(pd.DataFrame(figures))
        rows.loc[repeated_rows(table, ids, figures)] = np.nan
        if "mean_size" in rows:  # a mean cannot be summed over rows, so it is weighed by their households
            weight = rows.get("households", pd.Series(1.0, rows.index)).where(rows.mean_size > 0)
            rows = rows.assign(mean_size=rows.mean_size * weight, weight=weight)
        areas = join.of_zones(rows)
        share = pd.Series(join.shares(zones.population))
        if "population" in areas:
            counted = areas.pop("population")
            share = (zones.population / counted.where(counted > 0)).fillna(share.where(counted != 0))
        of_zones = areas.mul(share, axis=0)
        if "mean_size" in areas:
            of_zones = of_zones.drop(columns="weight").assign(mean_size=areas.mean_size / areas.weight)
        combined = combined.combine_first(of_zones)
    return combined


def household_table(
    figures: pd.DataFrame, zones: pd.DataFrame, name: str, notes: list[str]
) -> pd.DataFrame | None:
    """Make a city's table of households, working out what the given figures imply.

    Args:
        figures: A row for each zone, in which columns named by `household_figures` are read.
        zones: The city's zones.
        name: Where the figures came from, for errors.
        notes: Gains the number of zones without figures.

    Returns:
        The column `zone` and those of `COLUMNS` that are known, or None if none is.
    """
    figures = _with_acs_sums(figures.reset_index(drop=True))
    population = zones.population.astype(float)

    def given(column: str) -> pd.Series:
        return figures.get(column, pd.Series(np.nan, figures.index))

    sizes, of_all_sizes = _sizes(figures)
    mean_size = given("mean_size").where(given("mean_size") > 0)
    at_home = given("household_population").fillna(given("households") * mean_size)
    at_home = at_home.fillna((population - given("group_quarters")).clip(lower=0))
    households = given("households").fillna(of_all_sizes)
    households = households.fillna(given("family_households") + given("nonfamily_households"))
    households = households.fillna(at_home.fillna(population) / mean_size)
    if at_home.notna().any() or (households == 0)[population > 0].any():
        at_home = at_home.mask(households == 0, 0)
    known = {"households": households, "household_population": at_home, **sizes}
    table = pd.DataFrame({column: known.get(column, given(column)) for column in COLUMNS})
    table = table.dropna(axis=1, how="all")
    if table.columns.empty:
        return None
    _check_totals(table, population, name)

    # No zone has more households, or more people in them, than residents.
    most = table.filter(["households", "household_population"]).max(axis=1)
    table = table.mul((population / most).where(most > population, 1), axis=0)
    table.loc[population == 0] = 0.0
    if "household_population" in table:
        table["household_population"] = table.household_population.clip(upper=population)
    if n_unknown := table.isna().all(axis=1).sum():
        notes.append(f"{n_unknown:,} inhabited zones lack figures of households.")
    table.insert(0, "zone", zones.zone)
    return table


def _sizes(figures: pd.DataFrame) -> tuple[dict[str, pd.Series], pd.Series]:
    """Households of each size up to the largest, and their total if every size is counted."""
    exact = {size: figures[f"size_{size}"] for size in range(1, 9) if f"size_{size}" in figures}
    by_size = dict(exact)
    is_complete = len(exact) >= 4 and set(exact) == set(range(1, len(exact) + 1))
    if (top := len(exact) + 1) > 1 and f"size_{top}_plus" in figures:
        by_size[top], is_complete = figures[f"size_{top}_plus"], True
    sizes = {f"size_{size}": counts for size, counts in exact.items() if size < LARGEST_SIZE}
    if largest := [counts for size, counts in by_size.items() if size >= LARGEST_SIZE]:
        sizes[SIZES[-1]] = sum(largest[1:], largest[0])
    unknown = pd.Series(np.nan, figures.index)
    return sizes, sum(by_size.values(), pd.Series(0.0, figures.index)) if is_complete else unknown


def _check_totals(table: pd.DataFrame, population: pd.Series, name: str) -> None:
    if "households" not in table:
        return
    has_figure = table.households.notna()
    n_households, n_people = table.households.sum(), population[has_figure].sum()
    if not n_people / _MAX_MEAN_SIZE <= n_households <= _TOLERANCE * n_people:
        raise TimaError(
            f"{name} counts {n_households:,.0f} households where {n_people:,.0f} people live. "
            "It must hold counts of households, for the same areas as the census."
        )
    by_size = table.filter(SIZES)[has_figure]
    n_by_size, n_with_sizes = by_size.sum().sum(), table.households[by_size.dropna().index].sum()
    is_short = by_size.shape[1] == LARGEST_SIZE and _TOLERANCE * n_by_size < n_with_sizes
    if is_short or n_by_size > _TOLERANCE * n_households:
        raise TimaError(
            f"{name} counts {n_households:,.0f} households, but {n_by_size:,.0f} by size. "
            "The sizes must be counts of households, not percentages or people."
        )
