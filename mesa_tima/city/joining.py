"""Joining tables to zones by id, and refusing those of another area or another year's geography.

Ids join with a prefix such as `1500000US`, with a `.0`, or without their leading zero. Either side may cover
more than the other, and what does not match is dropped. The sign of another year's geography is that both
sides have ids left over, and under 97% of the smaller side match. In the US, only counties that are in both
files count, and open water does not. A smaller mismatch is noted in the summary.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.city.ids import BLOCK_DIGITS, BLOCK_GROUP_DIGITS, TRACT_DIGITS, among, match_ids
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Table

MIN_MATCH_RATE = 0.97  # redrawing changes a fifth or more of a US city's ids
_US_ID = f"[0-9]{{{TRACT_DIGITS},{BLOCK_GROUP_DIGITS}}}"
_US_WATER = "[0-9]{5}99[0-9]{4,5}|[0-9]{11}0"  # tracts 99xxxx and block groups 0, which many files omit
_COUNTY_DIGITS = 5


def short_name(table: Table) -> str:
    """Return a file's name without its folder, for the summary, which travels with the city."""
    return Path(table.name).name


def such_as(ids: pd.Series) -> str:
    """Return ", such as" and the first id, to end a sentence with."""
    return f", such as {ids.dropna().iloc[0]}" if ids.notna().any() else ""


def no_join(name: str, ids: pd.Series, other_name: str, other_ids: pd.Series) -> TimaError:
    """Make the error for two tables that have no id in common, showing ids of each."""
    ours, theirs = (", ".join(column.dropna().head(2)) for column in (ids, other_ids))
    return TimaError(
        f"No id of {name} (column {ids.name}: {ours}, …) is in {other_name} ({theirs}, …). Both must cover "
        "the same area with the same kind of zone: a US block group's id has 12 digits, and a tract's 11."
    )


def find_ids(given: pd.Series, known: pd.Series) -> tuple[pd.Series, NDArray[np.bool_]]:
    """Return the given ids as `known` spells them, and whether each is among those."""
    matched = match_ids(given, known.dropna()).rename(given.name)
    # An Oklahoma tract reads like an Arizona block group without its zero: the exact id wins.
    return matched, (among(matched, known) & ((matched == given) | ~among(matched, given))).to_numpy()


def check_geography(name: str, ids: pd.Series, zone_ids: pd.Series, notes: list[str]) -> None:
    """Refuse a table whose areas were drawn in another year than the zones.

    Either side may cover more than the other. The sign of another year is that both have ids left over.

    Args:
        name: The table's name.
        ids: Its ids, spelled as the zones spell them.
        zone_ids: The ids that they should match.
        notes: Gains a warning if only a few are left over on both sides.
    """
    ids, zone_ids = ids.dropna().drop_duplicates(), zone_ids.dropna().drop_duplicates()
    # Totals and larger areas are not zones of any year.
    ids = ids[ids.str.len().isin(zone_ids.str.len()) & (ids.str.contains("[0-9]") | among(ids, zone_ids))]
    if zone_ids.str.fullmatch(_US_ID).all():
        ids, zone_ids = (side[~side.str.fullmatch(_US_WATER)] for side in (ids, zone_ids))
        ids = ids[among(ids.str[:_COUNTY_DIGITS], zone_ids.str[:_COUNTY_DIGITS])]
        zone_ids = zone_ids[among(zone_ids.str[:_COUNTY_DIGITS], ids.str[:_COUNTY_DIGITS])]
    strange, lacking = ids[~among(ids, zone_ids)], zone_ids[~among(zone_ids, ids)]
    if strange.empty or lacking.empty:
        return
    n_matched, n_smaller = len(ids) - len(strange), min(len(ids), len(zone_ids))
    finding = (
        f"it has ids that the zones lack{such_as(strange)}, and lacks some of theirs{such_as(lacking)}. "
        "US zones were redrawn in 2010 and in 2020."
    )
    if n_matched < MIN_MATCH_RATE * n_smaller:
        raise TimaError(
            f"Only {n_matched:,} of {n_smaller:,} ids ({n_matched / n_smaller:.0%}) match between {name} and "
            f"the zones, so it seems to be of another year's geography: {finding} Use files of one "
            "geography. If they are, cut one of them to the other's area."
        )
    notes.append(f"Check the years of {Path(name).name}: {finding}")


@dataclass(frozen=True)
class Join:
    """How the rows of a table by zone, tract, block group or block belong to a city's zones.

    Attributes:
        found: Whether each row of the table lies in the city.
        row_areas: The zone or tract of each of those rows.
        zone_areas: For each zone, itself or its tract, likewise.
    """

    found: NDArray[np.bool_]
    row_areas: pd.Series
    zone_areas: pd.Series

    def area_totals(self, by_zone: ArrayLike) -> NDArray[np.float64]:
        """Sum a figure over each area, and return for each zone the sum of its area."""
        figures = pd.Series(np.asarray(by_zone, float))
        return figures.groupby(self.zone_areas.to_numpy()).transform("sum").to_numpy()

    def of_zones(self, figures: pd.DataFrame) -> pd.DataFrame:
        """Sum the found rows' figures by area, and give each zone its area's. NaN where there are none."""
        sums = figures.groupby(self.row_areas.to_numpy()).sum(min_count=1)
        return sums.reindex(self.zone_areas.to_numpy()).reset_index(drop=True)

    def shares(self, weights: ArrayLike) -> NDArray[np.float64]:
        """Return each zone's share of its area's weight. In an area of no weight, zones share equally."""
        weights = np.where(self.area_totals(weights) > 0, weights, 1.0)
        return weights / self.area_totals(weights)


def join_to_zones(
    table: Table, ids: pd.Series, zones: pd.DataFrame, notes: list[str], is_sparse: bool = False
) -> Join:
    """Find the zone or tract of each row of a table. US blocks and block groups may be finer than the zones.

    Args:
        table: The table, which errors and notes name.
        ids: The id of each of its rows.
        zones: The city's zones, with the columns `zone` and `tract`.
        notes: Gains a line on the rows that lie outside the city.
        is_sparse: Whether the table may leave out areas where its figure is 0, as a table of jobs does.
    """
    is_block = ids.str.fullmatch(f"[0-9]{{{BLOCK_DIGITS - 1},{BLOCK_DIGITS}}}")  # it may lack its zero
    areas = ids.mask(is_block, ids.str.zfill(BLOCK_DIGITS).str[:BLOCK_GROUP_DIGITS])
    is_block_group = areas.str.fullmatch(f"[0-9]{{{TRACT_DIGITS},{BLOCK_GROUP_DIGITS}}}")
    tracts = areas.mask(is_block_group, areas.str[:-1])
    for given, known in ((areas, zones.zone), (areas, zones.tract), (tracts, zones.tract)):
        matched, found = find_ids(given, known)
        if found.any():
            compared, expected = matched, known
            if is_sparse and not known.equals(zones.tract):  # many block groups lack jobs, but few tracts do
                compared, expected = find_ids(tracts, zones.tract)[0], zones.tract
            is_inhabited = zones.population.groupby(expected).transform("sum") > 0
            compared = compared[~among(compared, expected[~is_inhabited])]
            check_geography(table.name, compared, expected[is_inhabited], notes)
            if not found.all():
                notes.append(
                    f"Dropped {(~found).sum():,} rows of {short_name(table)} that match no "
                    f"zone{such_as(ids[~found])}."
                )
            return Join(found, matched[found], known)
    raise no_join(table.name, ids, "the zones", zones.zone)
