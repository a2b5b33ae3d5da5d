"""Describing a city's inputs, in sentences and as shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.counts import AGE_GROUP_LOWER_YEARS, Ages, Margins
from mesa_tima.city.households import SIZES
from mesa_tima.city.schools import AGE_COLUMNS
from mesa_tima.vocabulary import AGES, CATEGORIES, INDUSTRIES, RACES, SEXES


def describe_inputs(
    zones: pd.DataFrame,
    ages: Ages | None,
    households: pd.DataFrame | None,
    jobs: pd.DataFrame | None,
    schools: pd.DataFrame | None,
) -> list[str]:
    """Say in a line each what a city has of these inputs, and what day models use in place of the rest."""
    of_ages = "Ages: not given, so day models take them from US surveys."
    of_jobs = "Jobs: not given, so day models estimate them from the places' kinds."
    of_schools = "Schools: not given, so day models use those among the places."
    if ages is not None:
        by_sex = "by sex" if ages.counts.shape[1] == len(SEXES) else "without sex"
        of_ages = f"Ages: {len(ages.lower_years)} bands, {by_sex}."
    if jobs is not None:
        sectors = "by industry" if INDUSTRIES[0] in jobs else "without industries"
        of_jobs = f"Jobs: {jobs.jobs.sum():,.0f} in {(jobs.jobs > 0).sum():,} zones, {sectors}."
    if schools is not None:
        of_schools = f"Schools: {len(schools):,}, with {schools[list(AGE_COLUMNS)].sum().sum():,.0f} pupils."
    return [of_ages, _describe_households(zones.population, households), of_jobs, of_schools]


def _describe_households(population: pd.Series, households: pd.DataFrame | None) -> str:
    if households is None:
        return "Households: not given, so day models take them from US surveys, by age."
    told, lacking = [], []
    if "households" in households:
        told.append(f"{households.households.sum():,.0f}")
    else:
        lacking.append("their number")
    if "household_population" in households:
        told.append(
            f"with {(population - households.household_population).sum():,.0f} people in group quarters"
        )
    if not set(SIZES) <= set(households):
        lacking.append("the sizes of larger households" if SIZES[0] in households else "their sizes")
    from_surveys = f" Day models take {' and '.join(lacking)} from US surveys." if lacking else ""
    return f"Households: {', '.join(told) or 'some types are given'}.{from_surveys}"


def shares_table(zones: pd.DataFrame, pois: pd.DataFrame, margins: Margins, ages: Ages | None) -> pd.Series:
    """Compute the rows of the TIMA paper's Table 2. See `City.describe`."""

    def shares(counts: Any, labels: Sequence[str], axes: tuple[int, ...] = (0,)) -> pd.Series:
        totals = np.full(len(labels), np.nan) if counts is None else np.nansum(counts, axes)
        return pd.Series(100 * totals / (totals.sum() or np.nan), labels)

    by_age = by_sex = margins.sex_age
    if by_age is None and ages is not None:
        by_age = in_three_groups(ages)
        by_sex = by_age if by_age.shape[1] == len(SEXES) else None
    sizes = {
        "population": zones.population.sum(),
        "zones": len(zones),
        "places": len(pois),
        "land area (km²)": zones.land_km2.sum(),
    }
    sections = {
        "size": pd.Series(sizes),
        "industry": shares(margins.sex_industry, INDUSTRIES, (0, 1)),
        "places": shares(pois.category.value_counts(sort=False).to_numpy()[None], CATEGORIES),
        "sex": shares(by_sex, SEXES, (0, 2)),
        "age": shares(by_age, AGES, (0, 1)),
        "race": shares(margins.race, RACES),
    }
    return pd.concat(sections, names=["section", "row"])


def in_three_groups(ages: Ages) -> NDArray[np.float64]:
    """Count people by zone, sex and the paper's age groups. A band across two is split by years."""
    last_band_end = max(ages.lower_years[-1] + 5, 85)
    years = np.arange(last_band_end)
    band, group = (
        np.searchsorted(edges, years, "right") - 1 for edges in (ages.lower_years, AGE_GROUP_LOWER_YEARS)
    )
    overlap = np.zeros((len(ages.lower_years), len(AGES)))
    np.add.at(overlap, (band, group), 1)
    return ages.counts @ (overlap / overlap.sum(axis=1, keepdims=True))
