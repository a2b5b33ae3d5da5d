"""Census tables: the ACS in each of its spellings, and a plain table for any country."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.ids import ID_COLUMNS, ID_PARTS, ids_from_parts, plain_ids
from mesa_tima.city.model import Margins
from mesa_tima.city.shapes import source_name
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.vocabulary import AGES, INDUSTRIES, SEXES


def _cells(table: str, numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"{table}_{number:03}E" for number in numbers)


def _name(*words: str) -> str:
    return "_".join(words).replace(" ", "_")


# Each column of the plain table, and the ACS cells that add up to it. In both ACS tables by sex, women's
# cells follow men's at a fixed distance.
_AGE_CELLS = (range(3, 7), range(7, 18), range(18, 26))
_INDUSTRY_CELLS = (3, 6, 7, 8, 9, 10, 13, 14, 17, 21, 24, 27, 28)
SEX_AGE = {
    _name(sex, age): _cells("B01001", (cell + 24 * s for cell in cells))
    for s, sex in enumerate(SEXES)
    for age, cells in zip(AGES, _AGE_CELLS, strict=True)
}
SEX_INDUSTRY = {
    _name(sex, industry): _cells("C24030", [cell + 27 * s])
    for s, sex in enumerate(SEXES)
    for industry, cell in zip(INDUSTRIES, _INDUSTRY_CELLS, strict=True)
}
RACE = {"white": ("B02001_002E",), "black": ("B02001_003E",), "other_race": _cells("B02001", range(4, 9))}
GRADUATES = {"graduates": _cells("B15003", range(22, 26))}
INCOME = {"median_income": ("B19013_001E",)}
ADULTS = {"adults": ("B15003_001E",)}
TOTALS = ("B01003_001E", "B01001_001E", "B02001_001E")

_GROUPS = (SEX_AGE, SEX_INDUSTRY, RACE, GRADUATES, INCOME, ADULTS)
ACS_CELLS = (*TOTALS, *(cell for group in _GROUPS for cells in group.values() for cell in cells))
# Every column that is read, with its spellings. B01001_003E is SafeGraph's B01001e3, and B01001_E003
# in the summary files.
_SPELLINGS: dict[str, tuple[str, ...]] = {
    **{cell: (cell, f"{cell[:6]}e{int(cell[7:10])}", f"{cell[:6]}_E{cell[7:10]}") for cell in ACS_CELLS},
    **{column: (column,) for group in _GROUPS for column in group},
    "population": ("population", "total_population", "pop", "residents", "inhabitants"),
    "median_income": ("median_income", "median_household_income", "income"),
    "other_race": ("other_race", "other"),
}
_INCOMES = ("median_income", "B19013_001E")
# The ACS's codes for an estimate that it does not have: in the API, and on data.census.gov.
_NO_ESTIMATE = [-111_111_111 * digit for digit in (2, 3, 5, 6, 8, 9)]
_NO_ESTIMATE_TEXT = r"-|N|\(X\)|\*+|\."


@dataclass(frozen=True)
class Census:
    """What the census says of each zone. What it does not tell at all is None."""

    population: NDArray[np.int64]
    margins: Margins
    median_income: NDArray[np.float64] | None
    graduate_share: NDArray[np.float64] | None


def read_census(source: Source, zone_columns: Sequence[str], max_rows: int) -> tuple[Table, pd.Series]:
    """One census file and its ids. An id column with an unusual name must have that name in the zones too."""
    parts = [name for names in ID_PARTS for name in names]
    spellings = [name for names in _SPELLINGS.values() for name in names]
    table = read_table(source, [*ID_COLUMNS, *parts, *zone_columns, *spellings], max_rows)
    table = replace(table, name=source_name(source, "census"))
    values = list(filter(None, map(table.find, spellings)))
    if not values:
        table.require("population", *TOTALS)
    if len(table) and table.text(values[0]).head(1).str.contains("!!").any():
        table = table.take(np.arange(1, len(table)))  # data.census.gov's row of labels
    if not len(table):
        raise TimaError(f"{table.name} has no rows.")
    column = table.find(*ID_COLUMNS)
    if column is None and (ids := ids_from_parts(table)) is not None:
        return replace(table, frame=table.frame.assign(geoid=ids)), ids.rename("geoid")
    shared = [name for name in map(table.find, zone_columns) if name and name not in values]
    column = column or next((name for name in shared if table.text(name).is_unique), None)
    return table, plain_ids(table, column or table.require(*ID_COLUMNS))


def census_values(table: Table, ids: pd.Series) -> pd.DataFrame:
    """The file's figures by zone id, under their standard names. NaN is a figure that is not given."""
    figures = {}
    for name, spellings in _SPELLINGS.items():
        if column := table.find(*spellings):
            figures[name] = _figures(table, column, name in _INCOMES)
    values = pd.DataFrame(figures, index=pd.Index(ids, name="zone"))
    if not values.index.is_unique:
        repeated = values.reset_index().duplicated().to_numpy()
        table.refuse(
            str(ids.name), values.index.duplicated() & ~repeated, "is there twice, with other figures"
        )
        values = values[~repeated]
    return values


def _figures(table: Table, column: str, is_income: bool) -> NDArray[np.float64]:
    if table.frame[column].dtype.kind not in "iuf" and not (text := table.text(column)).str.isdigit().all():
        text = text.mask(text.str.fullmatch(_NO_ESTIMATE_TEXT))
        if is_income:
            # Medians past the ends of the scale, spelled as the API spells them.
            text = text.replace({"250,000+": "250001", "2,500-": "2499"}).str.strip("$€£ ")
        table = replace(table, frame=table.frame.assign(**{column: text}))
    values = table.numbers(column, whole=True)
    values[np.isin(values, _NO_ESTIMATE)] = np.nan
    table.refuse(column, values < 0, "is negative")
    table.refuse(column, values > 1e12 if is_income else values > 1e8, "is too large to be right")
    return values


def combine(files: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Join files of different tables, and stack files of different areas."""
    (_, values), *others = files.items()
    for name, other in others:
        ours, theirs = values.align(other, join="inner")
        if (clash := (ours - theirs).abs() > 0).any(axis=None):
            zone, column = clash.stack().idxmax()
            raise TimaError(
                f"{name} gives {column} of zone {zone} as {theirs.loc[zone, column]:g}, and another census "
                f"file as {ours.loc[zone, column]:g}. Give each table once, for one year."
            )
        values = values.combine_first(other)
    return values


def _add_up(
    values: pd.DataFrame, group: Mapping[str, tuple[str, ...]], name: str
) -> NDArray[np.float64] | None:
    """The group's columns, from the plain table or the ACS. None if the census has nothing of it."""
    for spelling in ({column: (column,) for column in group}, group):
        needed = [cell for cells in spelling.values() for cell in cells]
        missing = [cell for cell in needed if cell not in values]
        if not missing:
            sums = np.column_stack(
                [values[list(cells)].to_numpy().sum(axis=1) for cells in spelling.values()]
            )
            return sums if (sums > 0).any() else None
        if len(missing) < len(needed):
            present = next(cell for cell in needed if cell in values)
            raise TimaError(
                f"{name} has the column {present} but no column {', '.join(missing[:6])}"
                f"{', …' if missing[6:] else ''}. Give the whole table or none of it."
            )
    return None


def summarise(values: pd.DataFrame, name: str, notes: list[str]) -> Census:
    """Turn the zones' figures into margins, and note what is missing."""
    if {"B02001_001E", "B02001_002E", "B02001_003E"} <= set(values):
        white, black = values["B02001_002E"], values["B02001_003E"]
        other = (values["B02001_001E"] - white - black).clip(lower=0)
        values = values.copy().assign(white=white, black=black, other_race=other)
    if "B15003_024E" not in values and {"B15003_022E", "B15003_023E", "B15003_025E"} <= set(values):
        notes.append("Graduates leave out professional degrees: the census has no column B15003_024E.")
        values = values.assign(B15003_024E=0.0)
    sex_age, industry, race, graduates, income, adults = (_add_up(values, group, name) for group in _GROUPS)

    totals = [values[column].to_numpy() for column in ("population", *TOTALS) if column in values]
    totals += [margin.sum(axis=1) for margin in (sex_age, race) if margin is not None]
    if not totals:
        raise TimaError(f"{name} has no column population (or {', '.join(TOTALS)}). Add ACS table B01003.")
    people = pd.DataFrame(np.column_stack(totals)).bfill(axis=1)[0]
    if people.isna().any():
        notes.append(
            f"{people.isna().sum():,} zones have no population figure, and are taken as uninhabited."
        )
    population = people.fillna(0).round().to_numpy(np.int64)
    if not population.any():
        raise TimaError(f"{name} counts nobody in any of the zones.")

    def margin(
        counts: NDArray[np.float64] | None, what: str, *shape: int, gap: float = 0
    ) -> NDArray[np.float64] | None:
        if counts is None:
            notes.append(
                f"The census has no table of {what}: that is unknown, and priors are averaged over it."
            )
            return None
        gaps = np.isnan(counts).any(axis=1)
        if lacking := (gaps & (population > 0)).sum():
            notes.append(f"{lacking:,} inhabited zones lack figures of {what}.")
        return np.where(gaps[:, None], gap, counts).reshape(-1, *shape)

    margins = Margins(
        margin(sex_age, "sex and age", 2, 3),
        margin(race, "race", 3),
        margin(industry, "industry", 2, 13, gap=np.nan),  # no workers at all is a real figure
    )
    median_income = graduate_share = None
    if income is None:
        margin(None, "income")
    else:
        median_income = np.where(income[:, 0] > 0, income[:, 0], np.nan)
    margin(graduates, "education")
    if graduates is not None:
        base = population if adults is None else adults[:, 0]
        graduate_share = graduates[:, 0] / np.where(base > 0, base, np.nan)
    return Census(population, margins, median_income, graduate_share)
