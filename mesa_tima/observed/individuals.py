"""Tables with one row for each visit of a person: check-ins, or another simulator's output.

Check-ins have a `user`, and a `poi_id` or `venue_id` of the city's or else a point, in order of time. A home
is in `home_zone`, or else is the zone where the person most often checks in at a residence. Check-ins at
residences are not visits. If some people have no home, density and category mix count plain visits on both
sides.

Another simulator's output has `resident`, `home_zone`, and a `poi_id` or a point. A row without a place is
time at home. Without `weight`, a zone's residents share its population.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.categorise import WORDED
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.files.tables.points import POINT_COLUMNS
from mesa_tima.observed.matching import (
    PLACE_COLUMNS,
    PLACE_ID,
    PlaceMatcher,
    ZoneMatcher,
    amounts,
    distinct,
    dropped,
)
from mesa_tima.observed.records import Records
from mesa_tima.observed.sampling import (
    PAPER_RESIDENTS_PER_ZONE,
    PAPER_STEPS,
    SAMPLED,
    rank_in_group,
    thinning_factors,
)
from mesa_tima.observed.tally import Tally

PERSON = ("resident", "user", "user_id", "uid", "agent_id", "person", "person_id", "device_id")
HOME = ("home_zone", "home_cbg")
RESIDENCE = r"(?:.*> *)?(?:home|home \(private\)|residence|residential\b.*|apartment or condo)"
_SAMPLED_CHECKINS = "The check-ins' mobility laws are of each person's first 50, to match a week of steps."


def read_individuals(sources: Sequence[Source], name: str, city: City, min_match: float | None) -> Records:
    """Read tables with a row for each visit of a person.

    Args:
        sources: Files or data frames.
        name: What messages call them.
        city: The city in which the visits are.
        min_match: The least share of their ids that must be the city's. None is for a simulator's table, in
            which every home and place must be known.
    """
    table = _joined(
        [read_table(source, (*PERSON, *HOME, *PLACE_COLUMNS, "weight", "action")) for source in sources]
    )
    if not len(table):
        raise TimaError(f"{name} has no rows.")
    who = table.require(*PERSON)
    home_column = table.require(*HOME) if min_match is None else table.find(*HOME)
    person, people = distinct(table, filter(None, [who, home_column]))
    people.refuse(who, people.text(who).isna(), "is not a person's id")

    spot, spots = distinct(
        table, filter(None, map(table.find, (*PLACE_ID, *POINT_COLUMNS, "action", *WORDED)))
    )
    matcher = PlaceMatcher(city)
    place = matcher.look_up(spots)
    at_home = at_residence(spots)
    id_column = spots.find(*PLACE_ID)
    ids = spots.text(id_column) if id_column else pd.Series(np.nan, spots.frame.index)
    unknown = (place == matcher.UNKNOWN) & ids.notna().to_numpy() & ~at_home
    if min_match is None and id_column:
        spots.refuse(id_column, unknown, f"is not a place of {city.name}, and has no latitude and longitude")
    if not (at_home | (place == matcher.UNKNOWN) & ~unknown).all():
        matcher.check(name, int((place >= 0).sum()), ids[unknown].tolist(), min_match or 0)
    places = matcher.places

    if home_column:
        home = stated_homes(people, home_column, city, name, min_match)
    else:
        home = commonest(person, np.where(at_home, zones_of(place, places.table), -1)[spot], len(people))
    population = np.append(city.zones["population"], 0)
    if table.find("weight"):
        weight = amounts(table, "weight")
    else:
        home = np.where(population[home] > 0, home, -1)
        n_sampled = np.bincount(home + 1, minlength=len(population))[home + 1]
        weight = np.where(home >= 0, population[home] / n_sampled, 1.0)[person]

    reasons = {
        "at home or at another residence": at_home & (min_match is not None),
        "outside the city": ~at_home & (place == matcher.OUTSIDE),
        "at unknown places": unknown,
        "without a place": ~at_home & ~unknown & (place == matcher.UNKNOWN) & (min_match is not None),
    }
    per_spot = np.bincount(spot)
    what = "simulated visits" if min_match is None else "check-ins"
    notes = dropped({reason: int(per_spot[mask].sum()) for reason, mask in reasons.items()}, what)
    if (home < 0).any():
        notes.append(f"Homes in the city are known for {(home >= 0).sum():,} of {len(home):,} people.")
    tally = Tally(person, home[person], np.where(at_home, -1, place)[spot], np.ones(len(table)), weight)
    homes = np.isin(np.arange(len(city.zones)), home)
    all_homes_known = bool(home_column and homes.any())
    tally = tally.in_order()
    sample = _paper_sample(tally, home if all_homes_known else None)
    if len(sample.person) < len(tally.person):
        notes.append(SAMPLED if min_match is None else _SAMPLED_CHECKINS)
    tallies, samples = [tally.summed(len(places))], [sample.summed(len(places))]
    return Records("check-ins", name, homes, notes, places, tallies, samples, all_homes_known)


def _paper_sample(visits: Tally, home: Rows | None) -> Tally:
    """Keep each person's first 50 rows and, if the people's homes are given, 10 people of each zone."""
    is_kept = rank_in_group(visits.person) < PAPER_STEPS
    if home is not None:
        n_rows = np.bincount(visits.person)
        weight = np.bincount(visits.person, visits.weight) / n_rows
        factor = thinning_factors(home + 1, weight, PAPER_RESIDENTS_PER_ZONE)[visits.person]
        visits, is_kept = replace(visits, weight=visits.weight * factor), is_kept & (factor > 0)
    return visits.take(is_kept)


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    frame = pd.concat([table.frame for table in tables], ignore_index=True)
    name = " or ".join(table.name for table in tables)
    return replace(tables[0], name=name, frame=frame, rows=np.concatenate([table.rows for table in tables]))


def at_residence(spots: Table) -> np.ndarray:
    """Tell which rows are at somebody's home, by their `action` or their kind of place."""
    at_home = np.zeros(len(spots), bool)
    for column in filter(None, map(spots.find, ("action", *WORDED))):
        at_home |= spots.text(column).str.fullmatch(RESIDENCE, case=False).to_numpy(bool)
    return at_home


def stated_homes(people: Table, column: str, city: City, name: str, min_match: float | None) -> Rows:
    """Return the zone row of each home in a column, or -1. `min_match` is as for `read_individuals`."""
    matcher = ZoneMatcher(city)
    home, tract = matcher.column(people, column)
    people.refuse(column, (home < 0) & (tract >= 0), "is a tract, but a home must be one of the city's zones")
    if min_match is None:
        people.refuse(column, home < 0, f"is not a zone of {city.name}")
    elif people.text(column).notna().any():
        matcher.check(name, min_match, visitors_from_afar=True)
    return home


def zones_of(place: Rows, places: pd.DataFrame) -> Rows:
    """Return the zone row of each row of `places`, and -1 for a negative place."""
    return np.where(place >= 0, places["zone"].cat.codes.to_numpy()[np.maximum(place, 0)], -1)


def commonest(person: Rows, value: Rows, n_people: int) -> Rows:
    """Return each person's most frequent value from 0 up, the highest of equals; or else -1."""
    counts = pd.DataFrame({"person": person, "value": value})[value >= 0].value_counts(sort=False)
    best = counts.reset_index().sort_values(["count", "value"]).drop_duplicates("person", keep="last")
    found = np.full(n_people, -1, np.int32)
    found[best["person"]] = best["value"]
    return found
