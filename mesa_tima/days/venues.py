"""The venues that a table of check-ins or stays names: where they are, and what people go there for."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city import City
from mesa_tima.city.categorise import LABEL_COLUMNS, NO_DESTINATION, categorise
from mesa_tima.city.ids import whole_ids
from mesa_tima.metrics.areas import Rows, labelled
from mesa_tima.metrics.observed.individuals import at_residence, zones_of
from mesa_tima.metrics.observed.matching import (
    PLACE_COLUMNS,
    PLACE_ID,
    PlaceMatcher,
    coordinates,
    distinct,
)
from mesa_tima.tables import TEXT, Table
from mesa_tima.vocabulary import CATEGORIES

VENUE_NAME = ("venue_name", "place_name", "poi_name", "location_name")
VENUE_COLUMNS = (*PLACE_COLUMNS, *VENUE_NAME)
# A city's categories follow NAICS, which files stations with retail and hotels with food. An intent says why
# someone went, so these kinds are filed anew.
KINDS_BY_PURPOSE = {
    "other": "(?:subway|metro|train|rail|railway|bus|tram|light rail|ferry|airport)"
    "(?: (?:station|stop|terminal|gate|lounge))?|station|platform|transport hub|post office|hotel|motel|hostel",
    "arts": "campground",
    "education": "library",
}


class Venues(NamedTuple):
    pois: pd.DataFrame  # as a city's, sorted by id, and without residences
    kinds: pd.Series  # of `pois`, in lower case
    # By row of the table:
    place: Rows  # a row of `pois`, or -1
    zone: Rows
    is_residence: NDArray[np.bool_]
    is_outside: NDArray[np.bool_]


def read_venues(table: Table, city: City, is_home: NDArray[np.bool_], notes: list[str]) -> Venues:
    """`is_home` marks the rows that the table itself says are at home."""
    spot, spots = _spots(table)
    matcher = PlaceMatcher(city)
    found = matcher.look_up(spots)
    is_residence = at_residence(spots)[spot] | is_home
    is_public = np.bincount(spot[~is_residence], minlength=len(spots)) > 0
    unknown = _ids(spots)[is_public & (found == matcher.UNKNOWN)].dropna().tolist()
    if is_public.any():
        matcher.check(table.name, int((found[is_public] >= 0).sum()), unknown, min_match=0.5)

    public = np.flatnonzero(is_public & (found >= 0))
    rows, firsts = np.unique(found[public], return_index=True)
    places = matcher.places.table
    pois = _described(places.iloc[rows].reset_index(drop=True), spots.take(public[firsts]), notes)
    pois = pois.sort_values("poi_id")
    venue_of_found = np.full(len(places), -1, np.int32)
    venue_of_found[rows[pois.index]] = np.arange(len(pois))
    place = np.where(found >= 0, venue_of_found[np.maximum(found, 0)], -1)[spot]
    pois = pois.reset_index(drop=True)
    return Venues(
        pois[city.pois.columns],
        pois["kind"],
        np.where(is_residence, -1, place),
        zones_of(found, places)[spot],
        is_residence,
        (found == matcher.OUTSIDE)[spot],
    )


def _ids(spots: Table) -> pd.Series:
    column = spots.find(*PLACE_ID)
    return whole_ids(spots, column) if column else pd.Series(np.nan, spots.frame.index, TEXT)


def _spots(table: Table) -> tuple[Rows, Table]:
    """One row for each venue. Where its rows disagree, the choice does not depend on their order."""
    columns = list(dict.fromkeys(filter(None, map(table.find, VENUE_COLUMNS))))
    spot, spots = distinct(table, columns)
    keys = pd.DataFrame(dict(enumerate([_ids(spots), *coordinates(spots), *map(spots.text, columns)])))
    ids = keys.sort_values(list(keys))[0]
    is_first = (ids.isna() | (ids != ids.shift())).to_numpy()
    merged = np.empty(len(spots), np.int64)
    merged[ids.index] = is_first.cumsum() - 1
    return merged[spot], spots.take(ids.index[is_first])


def _described(pois: pd.DataFrame, spots: Table, notes: list[str]) -> pd.DataFrame:
    """Give each venue its `kind`, category and name: the table's, or else the city's."""
    kind, category = pd.Series("", pois.index, TEXT), pois["category"].astype(TEXT)
    if len(spots) and spots.find(*LABEL_COLUMNS):
        labels = categorise(spots, None)
        has_label = ~labels["label"].isin(["no label", "no tag of a place"])
        kind = labels["label"].astype(TEXT).str.replace(".*[>=] *", "", regex=True).where(has_label, "")
        kind = kind.str.replace(r"\s+", " ", regex=True)
        category = labels["category"].replace(NO_DESTINATION, "other").where(has_label, category)
        if (is_unmapped := has_label & ~labels["mapped"]).any():
            examples = ", ".join(sorted(set(kind[is_unmapped]))[:3])
            notes.append(f"Counted as 'other' {is_unmapped.sum():,} venues of an unmapped kind ({examples}).")
    plain = kind.str.lower().str.replace("_", " ")
    for purpose, pattern in KINDS_BY_PURPOSE.items():
        category = category.mask(plain.str.fullmatch(pattern), purpose)
    name = pois["name"].astype(TEXT).replace("", np.nan)
    if column := spots.find(*VENUE_NAME):
        name = spots.text(column).fillna(name)
    codes = pd.Index(CATEGORIES).get_indexer(category)
    return pois.assign(kind=plain, name=name.fillna(kind), category=labelled(codes, pois["category"].dtype))
