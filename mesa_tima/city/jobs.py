"""Jobs by zone and industry, from plain columns or LODES.

Jobs are counted at the workplace, those of people from outside the city included. The table is one of:

- plain: `zone`, `tract` or `GEOID`, then `jobs`, and optionally sectors such as `retail` or `naics_62`;
- a LODES workplace file: `w_geocode`, `C000`, and `CNS01` to `CNS20`. LODES 7 has the blocks of 2010, and
  LODES 8 those of 2020;
- commutes, which are summed by destination: `h_geocode` and `w_geocode`, or `geoid_o` and `geoid_d`, then
  `jobs`, `commuters` or `S000`.

A zone that is not in the table has no jobs. A tract's jobs go to its zones on land, in proportion to their
places plus one. Part of a tract gets all of its jobs, so give blocks or zones where you can. A merged sector
is split as the city's employed residents are, and jobs in no sector go to the industries that no column
names.
"""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.area_tables import read_area_table, read_figures, repeated_rows
from mesa_tima.city.counts import Margins
from mesa_tima.city.ids import AREA_COLUMNS, BLOCK_GROUP_DIGITS
from mesa_tima.city.joining import join_to_zones, short_name
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table
from mesa_tima.vocabulary import INDUSTRIES

_WORKPLACE = ("w_geocode", "work_zone", "work_tract", "workplace", "geoid_d", "destination")
_HOME = ("h_geocode", "home_zone", "home_tract", "geoid_o", "origin")
_TOTAL = ("jobs", "total_jobs", "employment", "C000", "S000", "total_employment", "employees", "commuters")
# For each of INDUSTRIES: its two-digit NAICS sectors, and how the words in its columns' names begin.
_SECTORS = (
    ((11, 21), "agri|farm|forestry|fishing|mining|quarr|goods"),
    ((23,), "construction|goods"),
    ((31, 32, 33), "manufactur|goods"),
    ((42,), "wholesale"),
    ((44, 45), "retail"),
    ((22, 48, 49), "transport|warehous|utilit"),
    ((51,), "information"),
    ((52, 53), "financ|insurance|real ?estate"),
    ((54, 55, 56), "professional|scientific|management|(?<!public )admin"),
    ((61, 62), "education|health|social assistance"),
    ((71, 72), "arts|entertainment|recreation|accommodation|food|leisure|hospitality"),
    ((81,), "other ?services"),
    ((92,), "public ?admin|government"),
)
_LODES_NAICS = (11, 21, 22, 23, 31, 42, 44, 48, 51, 52, 53, 54, 55, 56, 61, 62, 71, 72, 81, 92)  # CNS01 on
_TRADE = (INDUSTRIES.index("wholesale trade"), INDUSTRIES.index("retail trade"))
_NOT_A_COUNT = r"%|\b(share|pct|percent|rate|name|code|wages?|moe)\b"
_TOLERANCE = 1.05  # published sectors are rounded one by one


def industries_of(column: str) -> tuple[int, ...]:
    """Return the codes in `INDUSTRIES` that a column counts: several for a merged sector, or none."""
    name = re.sub(r"[^a-z0-9%]+", " ", column.lower()).strip()
    if re.search(_NOT_A_COUNT, name):
        return ()
    if coded := re.fullmatch(r"cns ?(0[1-9]|1[0-9]|20)|naics ?([0-9]{2})(?: ?[0-9]{2})?", name):
        naics = _LODES_NAICS[int(coded[1]) - 1] if coded[1] else int(coded[2])
        return tuple(code for code, (sectors, _) in enumerate(_SECTORS) if naics in sectors)
    codes = {code for code, (_, words) in enumerate(_SECTORS) if re.search(rf"\b(?:{words})", name)}
    if re.search(r"\btrade\b", name) and codes.isdisjoint(_TRADE):
        codes.update(_TRADE)
    return tuple(sorted(codes))


def read_jobs(
    source: Source, zones: pd.DataFrame, pois: pd.DataFrame, margins: Margins, notes: list[str]
) -> pd.DataFrame:
    """Read jobs by zone, tract or block, or commutes, whose sums by destination are the jobs.

    Args:
        source: The table.
        zones: The city's zones.
        pois: The city's places. A tract's jobs go to its zones in proportion to them.
        margins: The census. A merged sector is split as the city's residents divide among its industries.
        notes: Gains what was read and dropped.

    Returns:
        A row for each zone, with `zone`, `jobs` and, if there are sectors, a column for each industry.
    """
    id_columns = (*_WORKPLACE, *AREA_COLUMNS, *_HOME)
    table, ids = read_area_table(source, "jobs", _TOTAL, industries_of, id_columns, list(zones))
    home = table.find(*_HOME)
    if ids.name == home:
        raise TimaError(
            f"{table.name} counts workers where they live ({home}). Give jobs by workplace: in LODES, "
            "that is the WAC file, with the column w_geocode."
        )
    notes.append(f"Read {len(table):,} rows of jobs from {short_name(table)}.")
    join = join_to_zones(table, ids, zones, notes, is_sparse=True)
    table, ids = table.take(join.found), ids[join.found]
    total = table.find(*_TOTAL)
    sectors = [column for column in table.frame if industries_of(column) and column != ids.name]
    figures = {column: read_figures(table, column) for column in filter(None, [total, *sectors])}
    rows = pd.DataFrame(figures)
    if home is None:
        rows.loc[repeated_rows(table, ids, figures)] = np.nan
    in_sectors = rows[sectors].sum(axis=1)
    n_jobs = rows[total].fillna(in_sectors) if total else in_sectors
    if not n_jobs.any():
        raise TimaError(f"{table.name} counts no job in any of the zones.")
    jobs = pd.DataFrame({"jobs": n_jobs})
    if in_sectors.any():
        jobs[list(INDUSTRIES)] = _by_industry(table, rows[sectors].fillna(0), n_jobs.to_numpy(), margins)

    of_zones = join.of_zones(jobs).mul(join.shares(_zone_weights(zones, pois)), axis=0)
    if n_unlisted := (of_zones.jobs.isna() & (zones.population > 0)).sum():
        notes.append(f"{n_unlisted:,} inhabited zones are not in {short_name(table)}, and so have no jobs.")
    of_zones = of_zones.fillna(0)
    of_zones.insert(0, "zone", zones.zone)
    return of_zones


def _zone_weights(zones: pd.DataFrame, pois: pd.DataFrame) -> NDArray[np.float64]:
    """Each zone's places, and one more for the workplaces that no file lists, unless it is all water."""
    n_places = np.bincount(pois.zone.cat.codes, minlength=len(zones))
    is_block_group_0 = zones.zone.str.fullmatch(f"[0-9]{{{BLOCK_GROUP_DIGITS - 1}}}0")
    is_water = (zones.population == 0) & (is_block_group_0 | (zones.land_km2 == 0))
    return np.where(is_water, 0.0, 1.0) + n_places.astype(float)


def _by_industry(
    table: Table, sectors: pd.DataFrame, n_jobs: NDArray[np.float64], margins: Margins
) -> NDArray[np.float64]:
    """Each row's jobs by industry. Those in no sector go to the industries that no column names."""
    if (n_in_sectors := sectors.to_numpy().sum()) > _TOLERANCE * n_jobs.sum():
        raise TimaError(
            f"{table.name} has {n_jobs.sum():,.0f} jobs, but {n_in_sectors:,.0f} in its sectors "
            f"({', '.join(sectors.columns[:4])}, …). The sectors must be counts that do not overlap."
        )
    # One more worker in each industry splits a sector evenly when the census has no industries.
    mix = np.ones(len(INDUSTRIES))
    if margins.sex_industry is not None:
        mix += np.nansum(margins.sex_industry, axis=(0, 1))
    splits = np.zeros((sectors.shape[1], len(INDUSTRIES)))
    for split, column in zip(splits, sectors, strict=True):
        codes = list(industries_of(column))
        split[codes] = mix[codes] / mix[codes].sum()
    counts = sectors.to_numpy() @ splits
    is_unnamed = ~splits.any(axis=0)
    rest = mix * is_unnamed if is_unnamed.any() else counts.sum(axis=0)
    counts += np.outer(np.maximum(n_jobs - counts.sum(axis=1), 0), rest / rest.sum())
    totals = counts.sum(axis=1)
    return counts * (n_jobs / np.where(totals > 0, totals, 1))[:, None]
