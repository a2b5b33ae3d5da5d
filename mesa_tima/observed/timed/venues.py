"""The venues that a table of check-ins or stays names: where they are, and what people go there for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.areas import labelled
from mesa_tima.city.categorise import LABEL_COLUMNS, NO_DESTINATION, categorise
from mesa_tima.city.ids import whole_ids
from mesa_tima.city.kinds import KIND_DTYPE, KINDS
from mesa_tima.files.tables import TEXT, Table
from mesa_tima.files.tables.points import GEOMETRY
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.individuals import at_residence, zones_of
from mesa_tima.observed.matching import (
    PLACE_COLUMNS,
    PLACE_ID,
    SAME_PLACE_KM,
    PlaceMatcher,
    coordinates,
    distinct,
)
from mesa_tima.vocabulary import CATEGORIES

VENUE_NAME = ("venue_name", "place_name", "poi_name", "location_name")
MIN_MATCH = 0.5
VENUE_COLUMNS = (*PLACE_COLUMNS, *VENUE_NAME)
# A city's categories follow NAICS, which files stations with retail and hotels with food. An intent says why
# someone went, so these kinds get another category.
KINDS_BY_PURPOSE = {
    "other": "(?:subway|metro|train|rail|railway|bus|tram|light rail|ferry|airport)"
    "(?: (?:station|stop|terminal|gate|lounge))?|station|platform|transport hub"
    "|post office|hotel|motel|hostel",
    "arts": "campground",
    "education": "library",
}


class Venues(NamedTuple):
    """The venues that a table names, and where each of its rows is."""

    pois: pd.DataFrame  # as a city's, sorted by id, and without residences
    kinds: pd.Series  # of `pois`, in lower case
    # By row of the table:
    place: Rows  # a row of `pois`, or -1
    zone: Rows
    is_residence: NDArray[np.bool_]
    is_outside: NDArray[np.bool_]


def read_venues(
    table: Table, city: City, is_home: NDArray[np.bool_], is_overnight: NDArray[np.bool_], notes: list[str]
) -> Venues:
    """Find the venues of a table of check-ins or stays.

    Args:
        table: The table.
        city: The city, whose places the venues may be.
        is_home: For each row, whether the table itself says that it is at home.
        is_overnight: For each row, whether it is a night's stay.
        notes: Gains a line if venues are of unknown kinds.
    """
    spot, spots = _spots(table)
    matcher = PlaceMatcher(city)
    found = matcher.look_up(spots)
    is_residence = at_residence(spots)
    if not spots.find(*LABEL_COLUMNS):  # where nothing tells what a place is, sleeping there does
        is_residence = (np.bincount(spot, is_overnight) > 0) & (found >= len(city.pois))
    is_residence = is_residence[spot] | is_home
    is_public = np.bincount(spot[~is_residence], minlength=len(spots)) > 0
    unknown = _ids(spots)[is_public & (found == matcher.UNKNOWN)].dropna().tolist()
    if is_public.any():
        matcher.check(table.name, int((found[is_public] >= 0).sum()), unknown, MIN_MATCH)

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
        pois["label"],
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
    labels = [column for column in columns if column != spots.find(*GEOMETRY)]  # it may be binary
    keys = pd.DataFrame(dict(enumerate([_ids(spots), *coordinates(spots), *map(spots.text, labels)])))
    keys = keys.sort_values(list(keys))
    ids = keys[0]
    # One id, or a chain's name, in places far apart stands for several venues.
    first = keys.groupby(0, dropna=False, sort=False)[[1, 2]].transform("first")
    is_far = ids.notna() & (haversine_km(keys[1], keys[2], first[1], first[2]) > SAME_PLACE_KM)
    if is_far.any():
        at = " at " + keys[1].round(3).astype(TEXT) + "," + keys[2].round(3).astype(TEXT)
        ids = ids.mask(is_far, ids + at).sort_values(kind="stable")
        spots = replace(spots, frame=spots.frame.assign(**{spots.require(*PLACE_ID): ids}))
    is_first = (ids.isna() | (ids != ids.shift())).to_numpy()
    merged = np.empty(len(spots), np.int64)
    merged[ids.index] = is_first.cumsum() - 1
    return merged[spot], spots.take(ids.index[is_first])


def _described(pois: pd.DataFrame, spots: Table, notes: list[str]) -> pd.DataFrame:
    """Give each venue its `label`, kind, category and name: the table's, or else the city's."""
    kind, category = pd.Series("", pois.index, TEXT), pois["category"].astype(TEXT)
    if len(spots) and spots.find(*LABEL_COLUMNS):
        labels = categorise(spots, None)
        has_label = ~labels["label"].isin(["no label", "no tag of a place"])
        kind = labels["label"].astype(TEXT).str.replace(".*[>=] *", "", regex=True).where(has_label, "")
        kind = _spelled_alike(kind)
        stated = labels["kind"].where(has_label & labels["kind"].isin(KINDS.index)).astype(KIND_DTYPE)
        pois = pois.assign(kind=stated.fillna(pois["kind"]))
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
    return pois.assign(label=plain, name=name.fillna(kind), category=labelled(codes, pois["category"].dtype))


def _spelled_alike(kinds: pd.Series) -> pd.Series:
    """Each kind in its commonest spelling."""
    kinds = kinds.str.normalize("NFKC").str.replace("’", "'").str.replace(r"\s+", " ", regex=True)
    rarest_first = kinds.value_counts().sort_index(ascending=False).sort_values(kind="stable").index
    return kinds.str.lower().map(dict(zip(rarest_first.str.lower(), rarest_first, strict=True)))
