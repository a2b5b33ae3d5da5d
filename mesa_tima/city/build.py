"""Joining zones, census and places into a city."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.census import Census, census_values, combine, read_census, summarise
from mesa_tima.city.ids import (
    BLOCK_GROUP_DIGITS,
    TRACT_DIGITS,
    among,
    in_united_states,
    match_ids,
    with_state_zero,
)
from mesa_tima.city.places import place_in_zones, read_places
from mesa_tima.city.shapes import read_shapes
from mesa_tima.city.zones import NAME_COLUMNS, build_zones, longest_spelling, no_join, zone_ids
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table
from mesa_tima.vocabulary import INDUSTRIES, LEVELS, PERSONA

MAX_ZONES = 500_000  # twice the block groups of the United States
MAX_CENSUS_ROWS = 1_000_000  # an ACS summary file has every area of the country
MAX_PLACES = 5_000_000

# TIMA Eq. 8: the radius is 1 km at Chicago's density of block groups, and never above 1.5 km.
CHICAGO_BLOCK_GROUPS_PER_KM2 = 2183 / 588.9
MAX_D_MAX_KM = 1.5
PEOPLE_PER_BLOCK_GROUP = 1200
INCOME_NEIGHBOURS = 5


def build_city(
    zones: Source, census: Source | Sequence[Source], pois: Source, crs: Any, categories: Source | None
) -> dict[str, Any]:
    """The fields of a City."""
    sources = list(census) if isinstance(census, list | tuple) else [census]
    if not sources:
        raise TimaError("A city needs at least one census table.")
    layer, shapes = read_shapes(zones, "zones", crs, MAX_ZONES)
    notes = [f"Read {len(layer):,} zones from {_short(layer)}."]
    if (drawn := ~(shapes.isna() | shapes.is_empty)).sum() == 0:
        raise TimaError(f"{layer.name} has no polygons.")
    tables = [read_census(source, list(layer.frame), MAX_CENSUS_ROWS) for source in sources]
    notes += [f"Read {len(table):,} census rows from {_short(table)}." for table, _ in tables]
    place_notes: list[str] = []
    place_table, places = read_places(pois, crs, categories, MAX_PLACES, place_notes)
    notes.append(f"Read {len(place_table):,} places from {_short(place_table)}.")

    if not drawn.all():
        notes.append(f"Dropped {(~drawn).sum():,} zones without a polygon.")
        layer, shapes = layer.take(drawn), shapes[drawn]
    census_ids = pd.concat([ids for _, ids in tables]).dropna().rename(tables[0][1].name)
    ids = longest_spelling(zone_ids(layer, census_ids), census_ids)
    values = _figures_of_zones(tables, ids, layer, notes)
    counted = among(ids, values.index.to_series()).to_numpy()
    if not counted.all():
        notes.append(
            f"Dropped {(~counted).sum():,} zones that are not in the census{_such_as(ids[~counted])}."
        )
    frame = build_zones(layer.take(counted), shapes[counted], ids[counted], notes)
    figures = summarise(values.loc[frame.zone], " + ".join(table.name for table, _ in tables), notes)

    centre = frame.latitude.median(), frame.longitude.median()
    frame["zone"] = with_state_zero(frame.zone, *centre)
    block_groups = (
        in_united_states(*centre) and frame.zone.str.fullmatch(f"[0-9]{{{BLOCK_GROUP_DIGITS}}}").all()
    )
    frame["tract"] = frame.zone.str[:TRACT_DIGITS] if block_groups else frame.zone
    frame = _with_census(frame, figures, notes)
    units = len(frame) if block_groups else frame.population.sum() / PEOPLE_PER_BLOCK_GROUP
    radius_km = math.sqrt(CHICAGO_BLOCK_GROUPS_PER_KM2 * frame.land_km2.sum() / units)
    if not radius_km:
        raise TimaError(f"{layer.name} gives every zone a land area (ALAND) of 0.")
    places = place_in_zones(places, frame, place_table.name, place_notes)
    return {
        "zones": frame,
        "margins": figures.margins,
        "pois": places,
        "d_max_km": min(radius_km, MAX_D_MAX_KM),
        "notes": notes + place_notes,
    }


def _short(table: Table) -> str:
    """A file's name without its folder, since the summary travels with the city."""
    return Path(table.name).name


def _such_as(ids: pd.Series) -> str:
    return f", such as {ids.dropna().iloc[0]}" if ids.notna().any() else ""


def _figures_of_zones(
    tables: list[tuple[Table, pd.Series]], ids: pd.Series, layer: Table, notes: list[str]
) -> pd.DataFrame:
    files: dict[str, pd.DataFrame] = {}
    for table, given in tables:
        matched = match_ids(given, ids.dropna()).rename(given.name)
        # An Oklahoma tract reads like an Arizona block group without its zero: the exact id wins.
        found = (among(matched, ids) & ((matched == given) | ~among(matched, given))).to_numpy()
        if not found.any():
            raise no_join(table.name, given, layer.name, ids)
        if not found.all():
            lost = matched[~found]
            notes.append(f"Dropped {len(lost):,} rows of {_short(table)} that match no zone{_such_as(lost)}.")
            us_ids = lost[lost.str.fullmatch(f"[0-9]{{{TRACT_DIGITS},{BLOCK_GROUP_DIGITS}}}")]
            if among(us_ids.str[:5], ids[~among(ids, matched)].str[:5]).any():
                notes.append(
                    "Check the years: in one county there are both zones without figures and figures "
                    "without zones. US zones were redrawn in 2010 and in 2020."
                )
        name = table.name if table.name not in files else f"{table.name} (number {len(files) + 1})"
        files[name] = census_values(table.take(found), matched[found])
    notes[:] = dict.fromkeys(notes)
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
