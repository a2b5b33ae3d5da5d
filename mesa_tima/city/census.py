"""Census tables: the ACS in each of its spellings, and a plain table for any country.

ACS tables, by block group or tract, are read as these spell them: the Census API, data.census.gov, the
summary files, tidycensus (long or wide), Census Reporter, SafeGraph Open Census, and NHGIS (unzipped, with
its `_codebook.txt`). Codes such as `-666666666` are missing figures; `250,000+` is 250,001.

A plain table needs only an id (`id`, `zone`, or its name in the zones) and a population. All figures are
counts of people, and percentages are refused.

- Population: `population`, or one such as `POP2020`; B01003, or the total of B01001 or B02001.
- Sex and age: `male_under_18`, `male_18_to_60`, `male_over_60` (from 60), and the same for `female`; B01001.
  Step models need these.
- Age bands, for day models: any that cover every age, with or without sex, such as `male_0_4`, `age_60_plus`,
  `Aged 5 to 9 years` or `f17`; B01001.
- Race: `white`, `black`, and `other_race`, which by default is everyone else; B02001.
- Industry: `male_` and `female_` before each of `agriculture_and_mining`, `construction`, `manufacturing`,
  `wholesale_trade`, `retail_trade`, `transport_and_utilities`, `information`, `finance_and_real_estate`,
  `professional_services`, `education_and_health_care`, `arts_and_food_services`, `other_services` and
  `public_administration`; C24030.
- Income: `median_income`, in any currency; B19013.
- Education: `graduates`, out of `adults` or else the population; B15003.

An attribute is unknown if all of its columns are absent. If only some are, that is an error.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import acs, households
from mesa_tima.city.ages import band_name, parse_band, read_ages
from mesa_tima.city.area_tables import read_area_table, read_figures, repeated_rows
from mesa_tima.city.counts import Ages, Margins, ages_in_three_groups
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table
from mesa_tima.vocabulary import AGES, INDUSTRIES, SEXES


def _name(*words: str) -> str:
    return "_".join(words).replace(" ", "_")


# Each column of the plain table, and the ACS cells that add up to it. In both ACS tables by sex, women's
# cells follow men's at a fixed distance.
_AGE_CELLS = (range(3, 7), range(7, 18), range(18, 26))
_INDUSTRY_CELLS = (3, 6, 7, 8, 9, 10, 13, 14, 17, 21, 24, 27, 28)
SEX_AGE = {
    _name(sex, age): acs.cells("B01001", (cell + 24 * s for cell in cells))
    for s, sex in enumerate(SEXES)
    for age, cells in zip(AGES, _AGE_CELLS, strict=True)
}
SEX_INDUSTRY = {
    _name(sex, industry): acs.cells("C24030", [cell + 27 * s])
    for s, sex in enumerate(SEXES)
    for industry, cell in zip(INDUSTRIES, _INDUSTRY_CELLS, strict=True)
}
RACE = {"white": ("B02001_002E",), "black": ("B02001_003E",), "other_race": acs.cells("B02001", range(4, 9))}
GRADUATES = {"graduates": acs.cells("B15003", range(22, 26))}
INCOME = {"median_income": ("B19013_001E",)}
ADULTS = {"adults": ("B15003_001E",)}
TOTALS = ("B01003_001E", "B01001_001E", "B02001_001E")

_GROUPS = (SEX_AGE, SEX_INDUSTRY, RACE, GRADUATES, INCOME, ADULTS)
ACS_CELLS = (*TOTALS, *(cell for group in _GROUPS for cells in group.values() for cell in cells))
# Every column that is read, other than age bands and households, with its spellings.
_SPELLINGS: dict[str, tuple[str, ...]] = {
    **{cell: acs.spellings(cell) for cell in ACS_CELLS},
    **{column: (column,) for group in _GROUPS for column in group},
    "population": (
        "population",
        "total_population",
        "pop",
        "residents",
        "inhabitants",
        "total_pop",
        "tot_pop",
        "all_ages",
    ),
    "median_income": ("median_income", "median_household_income", "income", "household_income"),
    "other_race": ("other_race", "other"),
    "graduates": ("graduates", "bachelors"),
}
_POPULATION_OF_A_YEAR = re.compile(r"(?i)(total[ _]?)?pop(ulation)?[ _]?((19|20)[0-9]{2}|10|20|100)")  # POP20
_INCOMES = ("median_income", "B19013_001E")
_MIN_ZONES_TO_TELL_PERCENTAGES = 30


@dataclass(frozen=True)
class Census:
    """What the census says of each zone. What it does not tell at all is None."""

    population: NDArray[np.int64]
    margins: Margins
    ages: Ages | None
    median_income: NDArray[np.float64] | None
    graduate_share: NDArray[np.float64] | None


def read_census(source: Source, zone_columns: Sequence[str]) -> tuple[Table, pd.Series]:
    """Read one census file, and return it with its ids.

    An id column with an unusual name must be one of `zone_columns`, the columns of the zones' layer.
    """
    spellings = [name for names in _SPELLINGS.values() for name in names]
    columns = dict.fromkeys(["population", *TOTALS, *spellings, *households.COLUMN_SPELLINGS])
    return read_area_table(
        source,
        "census",
        columns,
        lambda name: (
            parse_band(name) or households.size_name(name) or _POPULATION_OF_A_YEAR.fullmatch(name.strip())
        ),
        zone_columns=zone_columns,
    )


def census_values(table: Table, ids: pd.Series) -> pd.DataFrame:
    """Read a file's figures by zone id, under their standard names. NaN is a figure that is not given."""
    columns = {name: column for name, names in _SPELLINGS.items() if (column := table.find(*names))}
    others = [column for column in table.frame if column not in columns.values()]
    bands = {band_name(band): column for column in others if (band := parse_band(column))}
    if len(bands) > 1:  # one alone is more likely something else, such as an area in "m2"
        columns |= bands
    of_years = list(filter(_POPULATION_OF_A_YEAR.fullmatch, others))
    if of_years and columns.keys().isdisjoint(["population", *TOTALS, *SEX_AGE, *bands]):
        if len(of_years) > 1:
            raise TimaError(
                f"{table.name} has the populations of several years ({', '.join(of_years)}). "
                "Rename the one to use as population."
            )
        columns["population"] = of_years[0]
    figures = {name: read_figures(table, column, name not in _INCOMES) for name, column in columns.items()}
    figures |= households.household_figures(table)
    return pd.DataFrame(figures, index=pd.Index(ids, name="zone"))[~repeated_rows(table, ids, figures)]


def _add_up(
    values: pd.DataFrame, group: Mapping[str, tuple[str, ...]], name: str
) -> NDArray[np.float64] | None:
    """Sum the group's columns, from the plain table or the ACS. None if the census has nothing of it."""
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
    """Turn the zones' figures into counts, and note what is missing.

    Args:
        values: What `census_values` read, with a row for each zone.
        name: The census's name, for errors.
        notes: Gains a line for each table that is absent or has gaps.
    """
    is_other_implied = "white" in values and "other_race" not in values
    values = _with_implied_columns(values.copy(), notes)
    sex_age, industry, race, graduates, income, adults = (_add_up(values, group, name) for group in _GROUPS)
    ages = read_ages(values.drop(columns=list(SEX_AGE), errors="ignore"), name, notes)
    in_bands = None if ages is None else ages.counts.reshape(len(values), -1)
    population = _population(values, [sex_age, race, in_bands], name, notes)
    for what, counts in {"sex and age": sex_age, "age": in_bands, "race": race, "industry": industry}.items():
        _refuse_percentages(counts, population, what, name)
    if is_other_implied and race is not None:
        _refuse_percentage_column(race[:, :2].sum(axis=1), population, "columns white and black", name)
    if graduates is not None and "graduates" in values:
        _refuse_percentage_column(graduates[:, 0], population, "graduates", name)

    def without_gaps(counts: NDArray[np.float64], what: str, gap: float = 0) -> NDArray[np.float64]:
        gaps = np.isnan(counts).any(axis=1)
        note = f"{(gaps & (population > 0)).sum():,} inhabited zones lack figures of {what}."
        if (gaps & (population > 0)).any() and note not in notes:
            notes.append(note)
        return np.where(gaps[:, None], gap, counts)

    def margin(
        counts: NDArray[np.float64] | None, what: str, *shape: int, gap: float = 0
    ) -> NDArray[np.float64] | None:
        if counts is not None:
            return without_gaps(counts, what, gap).reshape(-1, *shape)
        notes.append(f"The census has no table of {what}: that is unknown, and priors are averaged over it.")
        return None

    if sex_age is None and ages is not None:
        notes.append(
            "Only day models use these age bands. Step models' priors are averaged over sex and age."
        )
    margins = Margins(
        None if sex_age is None and ages is not None else margin(sex_age, "sex and age", 2, 3),
        margin(race, "race", 3),
        margin(industry, "industry", 2, 13, gap=np.nan),  # no workers at all is a real figure
    )
    if ages is not None and in_bands is not None and (in_bands > 0).any():
        ages = ages._replace(counts=without_gaps(in_bands, "sex and age").reshape(ages.counts.shape))
    else:
        ages = ages_in_three_groups(margins)
    median_income = graduate_share = None
    if income is None:
        margin(None, "income")
    else:
        median_income = np.where(income[:, 0] > 0, income[:, 0], np.nan)
    margin(graduates, "education")
    if graduates is not None:
        base = population if adults is None else adults[:, 0]
        graduate_share = graduates[:, 0] / np.where(base > 0, base, np.nan)
    return Census(population, margins, ages, median_income, graduate_share)


def _with_implied_columns(values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Add the people of other races where a total implies them, and a cell that SafeGraph leaves out."""
    totals = values.filter(["B02001_001E", "population", *TOTALS])
    has_acs_races = {"B02001_002E", "B02001_003E"} <= set(values)
    if has_acs_races and ("B02001_001E" in values or (totals.size and "B02001_004E" not in values)):
        values["white"], values["black"] = values["B02001_002E"], values["B02001_003E"]
        values = values.drop(columns="other_race", errors="ignore")
    if {"white", "black"} <= set(values) and "other_race" not in values and totals.size:
        values["other_race"] = (totals.iloc[:, 0] - values.white - values.black).clip(lower=0)
    if "B15003_024E" not in values and {"B15003_022E", "B15003_023E", "B15003_025E"} <= set(values):
        notes.append("Graduates leave out professional degrees: the census has no column B15003_024E.")
        values["B15003_024E"] = 0.0
    return values


def _population(
    values: pd.DataFrame, tables: list[NDArray[np.float64] | None], name: str, notes: list[str]
) -> NDArray[np.int64]:
    """Each zone's people: the first total that it has, or else the sum of a table that counts everyone."""
    totals = [values[column].to_numpy() for column in ("population", *TOTALS) if column in values]
    totals += [counts.sum(axis=1) for counts in tables if counts is not None]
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
    return population


def _refuse_percentages(
    counts: NDArray[np.float64] | None, population: NDArray[np.int64], what: str, name: str
) -> None:
    """Refuse rows that add up to 1 or 100, or twice that for two sexes, whatever the population."""
    if counts is None:
        return
    totals = counts.sum(axis=1)
    counted = (totals > 0) & (population > 0)
    totals, people = totals[counted], population[counted]
    for whole in (1, 2, 100, 200):
        is_whole = np.isclose(totals, whole, rtol=0.05)
        has_fractions = (counts[counted] % 1 > 0).any()
        is_far = ~np.isclose(people, whole, rtol=0.2)
        if counted.any() and is_whole.mean() > 0.9 and (is_far.mean() > 0.5 or has_fractions):
            raise _percentages(name, f"table of {what}", totals.sum(), int(people.sum()))
    # Groups that overlap or leave some out, such as races beside Hispanic origin, fall short of 100.
    if what != "industry":
        _refuse_percentage_column(counts.sum(axis=1), population, f"table of {what}", name)


def _refuse_percentage_column(
    counts: NDArray[np.float64], population: NDArray[np.int64], what: str, name: str
) -> None:
    """Refuse figures that never pass 100 in zones of many more people."""
    counted = (counts > 0) & (population > 0)
    counts, people = counts[counted], population[counted]
    if not counted.any() or counts.max() > 100.5 or np.median(people) < 500:
        return
    if (counts % 1 > 0).any() or len(counts) >= _MIN_ZONES_TO_TELL_PERCENTAGES:
        raise _percentages(name, what, counts.sum(), int(people.sum()))


def _percentages(name: str, what: str, total: float, n_people: int) -> TimaError:
    return TimaError(
        f"{name} seems to hold percentages or shares: the total of its {what} is {total:,.0f}, for a "
        f"population of {n_people:,}. Give counts of people, or leave those columns out."
    )
