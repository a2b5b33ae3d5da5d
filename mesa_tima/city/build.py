"""Joining zones, census, places, households, jobs and schools into a city."""

import math
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.area_tables import combine
from mesa_tima.city.census import Census, census_values, read_census, summarise
from mesa_tima.city.households import household_table, read_households
from mesa_tima.city.ids import BLOCK_GROUP_DIGITS, TRACT_DIGITS, among, in_united_states, with_state_zero
from mesa_tima.city.jobs import read_jobs
from mesa_tima.city.joining import check_geography, find_ids, no_join, short_name, such_as
from mesa_tima.city.places import place_in_zones, read_places
from mesa_tima.city.schools import read_schools
from mesa_tima.city.shapes import read_shapes, source_name
from mesa_tima.city.zones import NAME_COLUMNS, build_zones, longest_spelling, zone_ids
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table
from mesa_tima.vocabulary import INDUSTRIES, LEVELS, PERSONA

MAX_ZONES = 500_000  # twice the block groups of the United States
MAX_PLACES = 5_000_000

# TIMA Eq. 8: the radius is 1 km at Chicago's density of block groups, and never above 1.5 km.
CHICAGO_BLOCK_GROUPS_PER_KM2 = 2183 / 588.9
MAX_D_MAX_KM = 1.5
PEOPLE_PER_BLOCK_GROUP = 1200
INCOME_NEIGHBOURS = 5


def build_city(
    zones: Source,
    census: Source | Sequence[Source],
    pois: Source,
    *,
    households: Source | Sequence[Source] | None = None,
    jobs: Source | None = None,
    schools: Source | None = None,
    crs: Any = None,
    categories: Source | None = None,
) -> dict[str, Any]:
    """Read and join a city's inputs, and return the fields of a City. See `City.from_files`."""
    notes: list[str] = []
    frame, values, census_name = _zones_and_figures(zones, _as_list(census), crs, notes)
    figures = summarise(values, census_name, notes)

    centre = frame.latitude.median(), frame.longitude.median()
    frame["zone"] = with_state_zero(frame.zone, *centre)
    are_block_groups = (
        in_united_states(*centre) and frame.zone.str.fullmatch(f"[0-9]{{{BLOCK_GROUP_DIGITS}}}").all()
    )
    frame["tract"] = frame.zone.str[:TRACT_DIGITS] if are_block_groups else frame.zone
    frame = _with_census(frame, figures, notes)
    n_block_groups = len(frame) if are_block_groups else frame.population.sum() / PEOPLE_PER_BLOCK_GROUP
    radius_km = math.sqrt(CHICAGO_BLOCK_GROUPS_PER_KM2 * frame.land_km2.sum() / n_block_groups)
    if not radius_km:
        raise TimaError(f"{source_name(zones, 'zones')} gives every zone a land area (ALAND) of 0.")

    place_notes: list[str] = []
    place_table, places = read_places(pois, crs, categories, MAX_PLACES, place_notes)
    places = place_in_zones(places, frame, place_table.name, place_notes)
    notes += [f"Read {len(place_table):,} places from {short_name(place_table)}.", *place_notes]

    if household_sources := _as_list(households):
        given = read_households(household_sources, frame, notes)
        names = " + ".join(source_name(source, "households") for source in household_sources)
        homes = household_table(given, frame, names, notes)
    else:
        homes = household_table(values, frame, census_name, notes)
    return {
        "zones": frame,
        "margins": figures.margins,
        "pois": places,
        "d_max_km": min(radius_km, MAX_D_MAX_KM),
        "ages": figures.ages,
        "households": homes,
        "jobs": None if jobs is None else read_jobs(jobs, frame, places, figures.margins, notes),
        "schools": None if schools is None else read_schools(schools, frame, crs, notes),
        "notes": list(dict.fromkeys(notes)),
    }


def _as_list(sources: Source | Sequence[Source] | None) -> list[Source]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _zones_and_figures(
    zones: Source, census: list[Source], crs: Any, notes: list[str]
) -> tuple[gpd.GeoDataFrame, pd.DataFrame, str]:
    """Read the zones that are in the census, and return them with its figures for each, and its name."""
    if not census:
        raise TimaError("A city needs at least one census table.")
    layer, shapes = read_shapes(zones, "zones", crs, MAX_ZONES)
    notes.append(f"Read {len(layer):,} zones from {short_name(layer)}.")
    if (drawn := ~(shapes.isna() | shapes.is_empty)).sum() == 0:
        raise TimaError(f"{layer.name} has no polygons.")
    tables = [read_census(source, list(layer.frame)) for source in census]
    notes += [f"Read {len(table):,} census rows from {short_name(table)}." for table, _ in tables]
    if not drawn.all():
        notes.append(f"Dropped {(~drawn).sum():,} zones without a polygon.")
        layer, shapes = layer.take(drawn), shapes[drawn]

    census_ids = pd.concat([ids for _, ids in tables]).dropna().rename(tables[0][1].name)
    ids = longest_spelling(zone_ids(layer, census_ids), census_ids)
    values = _figures_of_zones(tables, ids, layer, notes)
    counted = among(ids, values.index.to_series()).to_numpy()
    if not counted.all():
        notes.append(
            f"Dropped {(~counted).sum():,} zones that are not in the census{such_as(ids[~counted])}."
        )
    frame = build_zones(layer.take(counted), shapes[counted], ids[counted], notes)
    return frame, values.loc[frame.zone], " + ".join(table.name for table, _ in tables)


def _figures_of_zones(
    tables: list[tuple[Table, pd.Series]], ids: pd.Series, layer: Table, notes: list[str]
) -> pd.DataFrame:
    files: dict[str, pd.DataFrame] = {}
    for table, given in tables:
        matched, found = find_ids(given, ids)
        if not found.any():
            raise no_join(table.name, given, layer.name, ids)
        check_geography(table.name, matched, ids, notes)
        if not found.all():
            lost = matched[~found]
            notes.append(
                f"Dropped {len(lost):,} rows of {short_name(table)} that match no zone{such_as(lost)}."
            )
        name = table.name if table.name not in files else f"{table.name} (number {len(files) + 1})"
        files[name] = census_values(table.take(found), matched[found])
    return combine(files)


def _with_census(zones: gpd.GeoDataFrame, census: Census, notes: list[str]) -> gpd.GeoDataFrame:
    inhabited = census.population > 0
    unknown = np.full(len(zones), np.nan)
    income = unknown if census.median_income is None else census.median_income
    reported = np.where(inhabited, income, np.nan)
    filled = _fill_income(zones, reported, inhabited, notes)
    share = unknown if census.graduate_share is None else np.where(inhabited, census.graduate_share, np.nan)
    sex_age, race, sex_industry = census.margins

    def dominant(counts: NDArray[np.float64] | None, axis: int | tuple[()], first_code: int = 0) -> Any:
        if counts is None:
            return np.full(len(zones), -1)
        counts = np.nansum(counts, axis)
        return np.where(inhabited & counts.any(axis=1), counts.argmax(axis=1) + first_code, -1)

    codes = {
        "income": _tertiles(filled, reported),
        "education": _tertiles(share, share),
        "race": dominant(race, ()),
        "sex": dominant(sex_age, 2),
        "age": dominant(sex_age, 1),
        "industry": dominant(sex_industry, 1, PERSONA["industry"].index(INDUSTRIES[0])),
    }
    zones = zones.assign(
        population=census.population,
        median_income=income,
        income_imputed=np.isnan(reported) & ~np.isnan(filled),
        **{name: pd.Categorical.from_codes(code, PERSONA[name]) for name, code in codes.items()},
    )
    figures = ["population", "latitude", "longitude", "land_km2", "median_income", "income_imputed"]
    return zones[
        ["zone", "tract", *figures, *codes, *(name for name in NAME_COLUMNS if name in zones), "geometry"]
    ]


def _tertiles(values: NDArray[np.float64], reference: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each value's level among the reference values, or -1. A value on a boundary takes the lower level."""
    if np.isnan(reference).all():
        return np.full(len(values), -1)
    edges = np.nanquantile(reference, np.arange(1, len(LEVELS)) / len(LEVELS))
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def _fill_income(
    zones: pd.DataFrame, income: NDArray[np.float64], inhabited: NDArray[np.bool_], notes: list[str]
) -> NDArray[np.float64]:
    """Incomes where an inhabited zone has none: the median of its tract, or else of the nearest zones."""
    known = ~np.isnan(income)
    missing = inhabited & ~known
    if not (known.any() and missing.any()):
        return income
    filled = np.where(missing, pd.Series(income).groupby(zones.tract).transform("median"), income)
    if (alone := missing & np.isnan(filled)).any():
        from scipy.spatial import KDTree

        stretch = math.cos(math.radians(zones.latitude.median()))
        points = np.column_stack([zones.latitude, zones.longitude * stretch])
        ranks = np.arange(min(INCOME_NEIGHBOURS, known.sum())) + 1
        _, nearest = KDTree(points[known]).query(points[alone], ranks)
        filled[alone] = np.median(income[known][nearest], axis=1)
    notes.append(
        f"Imputed the income level of {missing.sum():,} inhabited zones without a median income: "
        f"{(missing & ~alone).sum():,} from their tract and {alone.sum():,} from the nearest zones."
    )
    return filled
