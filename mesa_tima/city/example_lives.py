"""Invented ages, households, jobs and schools that agree with the example city's census and places."""

import numpy as np
import pandas as pd

from mesa_tima.city.ages import ACS_LOWER_YEARS
from mesa_tima.city.counts import AGE_GROUP_LOWER_YEARS, Ages, Margins
from mesa_tima.city.households import SIZES
from mesa_tima.city.kinds import KINDS
from mesa_tima.city.schools import AGE_COLUMNS, PUPIL_YEARS
from mesa_tima.files.tables import TEXT
from mesa_tima.vocabulary import INDUSTRIES

# How many people there are of each year of age, in proportion, at these ages and in straight lines between.
AGE_PYRAMID = {0: 1.0, 17: 0.95, 28: 1.35, 45: 1.05, 60: 0.95, 75: 0.5, 95: 0.0}
# The sizes of households in a zone where a fifth of the people are children.
SIZE_SHARES = np.array([0.31, 0.33, 0.16, 0.12, 0.05, 0.02, 0.01])
SHARE_IN_HOUSEHOLDS = 0.985
JOBS_PER_WORKER = 1.1
SCHOOL_YEARS = {"primary_school": range(5, 11), "middle_school": range(11, 14), "high_school": range(14, 18)}


def invent_ages(margins: Margins) -> Ages:
    """Split the census's three age groups into the ACS's bands."""
    years = np.arange(max(AGE_PYRAMID))
    in_band = np.add.reduceat(
        np.interp(years, list(AGE_PYRAMID), list(AGE_PYRAMID.values())), ACS_LOWER_YEARS
    )
    group = np.searchsorted(AGE_GROUP_LOWER_YEARS, ACS_LOWER_YEARS, "right") - 1
    counts = np.asarray(margins.sex_age)[:, :, group] * in_band / np.bincount(group, in_band)[group]
    return Ages(np.array(ACS_LOWER_YEARS, np.int64), np.ascontiguousarray(counts))


def invent_households(zones: pd.DataFrame, margins: Margins) -> pd.DataFrame:
    """Invent each zone's households, which are larger where there are more children."""
    by_age = np.asarray(margins.sex_age).sum(axis=1)
    child_share = by_age[:, 0] / by_age.sum(axis=1)
    sizes = np.arange(len(SIZES)) + 1
    odds = SIZE_SHARES * np.exp(np.outer(2 * (child_share - 0.2), sizes))
    by_size = np.round(odds * (SHARE_IN_HOUSEHOLDS * zones.population.to_numpy() / (odds @ sizes))[:, None])
    totals = {
        "households": by_size.sum(axis=1),
        "household_population": np.minimum(by_size @ sizes, zones.population),
    }
    return pd.DataFrame({"zone": zones.zone, **totals, **dict(zip(SIZES, by_size.T, strict=True))})


def invent_jobs(zones: pd.DataFrame, pois: pd.DataFrame, margins: Margins) -> pd.DataFrame:
    """Invent a few more jobs than workers in each industry, where the places of that industry are."""
    of_kind = KINDS.iloc[pois["kind"].cat.codes]
    zone = pois.zone.cat.codes.to_numpy()
    staff = np.zeros((len(zones), len(INDUSTRIES)))
    np.add.at(staff, (zone, of_kind.industry.cat.codes.to_numpy()), of_kind.jobs.to_numpy())
    staff += 0.1 * np.bincount(zone, minlength=len(zones))[:, None]  # some industries have no places
    counts = np.round(
        staff / staff.sum(axis=0) * JOBS_PER_WORKER * np.asarray(margins.sex_industry).sum((0, 1))
    )
    return pd.DataFrame(
        {"zone": zones.zone, "jobs": counts.sum(axis=1), **dict(zip(INDUSTRIES, counts.T, strict=True))}
    )


def invent_schools(pois: pd.DataFrame, ages: Ages) -> pd.DataFrame:
    """List the schools among the places, sharing each year's children equally among those that take them."""
    listed = pois[pois["kind"].isin(list(SCHOOL_YEARS))].reset_index(drop=True)
    takes = np.array([np.isin(PUPIL_YEARS, SCHOOL_YEARS[kind]) for kind in listed["kind"]])
    of_each_year = ages.counts.sum(axis=(0, 1))[:-1] / np.diff(ages.lower_years)
    children = of_each_year[np.searchsorted(ages.lower_years, PUPIL_YEARS, "right") - 1]
    schools = listed[["name", "latitude", "longitude", "zone"]].copy()
    schools.insert(0, "school_id", pd.array([f"s{row + 1}" for row in range(len(listed))], TEXT))
    schools[list(AGE_COLUMNS)] = np.round(takes * children / np.maximum(takes.sum(axis=0), 1))
    return schools
