"""Reading a table of check-ins or stays into rows that do not depend on its order or spelling.

A table with an end time holds stays, and one without holds check-ins. The columns are:

- the person: `user`, `user_id`, `uid`, `resident`, `person`, `person_id`, `agent_id` or `device_id`;
- the start: `time`, `timestamp`, `datetime`, `start`, `start_time`, `started_at`, `arrival`, `checkin_time`
  or `created_at`, each also with `local` or `utc`. A time of day takes its day from `date`;
- for stays, the end: `end`, `end_time`, `finished_at`, `ended_at`, `departure` or `leaving_datetime`. A time
  of day takes its day from `end_date`, or is the first such time after the start;
- the place: a point, or the city's ids in `venue_id`, `poi_id`, `place_id`, `location_id` or `placekey`. Rows
  of one id that lie over 500 m apart are different venues;
- optionally its kind, as for a city's places, and `venue_name`, `place_name`, `poi_name` or `location_name`;
- optionally `intent`, `purpose` or `activity`: `home`, `work`, a category, `shopping`, `eating`, `leisure`,
  `school` or `visit`;
- optionally `home_zone`, or `zone` on the rows whose intent is `home`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.areas import labelled
from mesa_tima.city.ids import whole_ids
from mesa_tima.city.kinds import default_sizes, with_default_kinds
from mesa_tima.clock import DAWN_MINUTE
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source, Table, read_table
from mesa_tima.files.tables.times import DAY_SECONDS, ZONE_COLUMNS, Clock, is_time_of_day
from mesa_tima.observed.individuals import HOME as HOME_COLUMNS
from mesa_tima.observed.individuals import PERSON, commonest, stated_homes
from mesa_tima.observed.matching import ZoneMatcher, distinct, dropped
from mesa_tima.observed.timed.venues import MIN_MATCH, VENUE_COLUMNS, read_venues
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, STAY_INTENTS, VISIT


def _local_or_utc(*names: str) -> tuple[str, ...]:
    forms = ("local_{}", "{}_local", "{}", "utc_{}", "{}_utc")
    return tuple(form.format(name) for form in forms for name in names)


START = _local_or_utc(
    *("start", "start_time", "started_at", "arrival", "arrival_time", "time", "datetime", "timestamp"),
    *("checkin_time", "checkin", "created_at", "visit_time", "unix_time", "epoch"),
)
END = _local_or_utc(
    "end", "end_time", "finished_at", "ended_at", "departure", "departure_time", "leaving_datetime"
)
DATE = _local_or_utc("start_date", "date", "day")
END_DATE = _local_or_utc("end_date")
INTENT = ("intent", "purpose", "activity")
INTENT_SYNONYMS = {"shopping": "retail", "eating": "food", "leisure": "arts", "school": "education"}
MAX_STAY_DAYS = 366
SLEEP_HOURS = 4


class Checkins(NamedTuple):
    """A table of check-ins or stays, in order of person and time.

    Attributes:
        rows: `person`, `start` and `end` (local seconds), `place` (-1: a residence), `zone`, `intent` or -1.
        ids: Each person's id.
        stated_home: Each person's home zone as the table gives it, or -1.
        pois: The venues, as a city's places.
        kinds: What the table calls each venue, in lower case.
        are_stays: Whether the table has end times.
    """

    rows: pd.DataFrame
    ids: pd.Index
    stated_home: Rows
    pois: pd.DataFrame
    kinds: pd.Series
    are_stays: bool


def read_checkins(source: Source, city: City, time_zone: str | None, notes: list[str]) -> Checkins:
    """Read check-ins or stays, and add what was left out to `notes`. `time_zone` makes UTC times local."""
    clock = Clock(float(city.zones["longitude"].median()), time_zone)
    times = (*START, *END, *DATE, *END_DATE, *ZONE_COLUMNS)
    table = read_table(source, (*PERSON, *times, *VENUE_COLUMNS, *INTENT, *HOME_COLUMNS, "zone"))
    if not len(table):
        raise TimaError(f"{table.name} has no rows.")
    intent = _intents(table)
    if (is_visit := intent == VISIT).any():
        notes += dropped({"on a visit to another's home": int(is_visit.sum())}, "rows")
        table, intent = table.take(~is_visit), intent[~is_visit]
    person, ids = person_rows(table, table.require(*PERSON))
    start, end = _times(table, clock, notes)
    is_overnight = (night_of(end) > night_of(start)) & (end - start >= 3600 * SLEEP_HOURS) & (intent < 0)
    venues = read_venues(table, city, intent == HOME, is_overnight, notes)
    zone = venues.zone
    if (column := table.find("zone")) and (intent == HOME).any():
        named = ZoneMatcher(city).column(table, column)[0]
        zone = np.where((intent == HOME) & (named >= 0), named, zone)

    columns = {"person": person, "start": start, "end": end, "place": venues.place, "zone": zone}
    rows = pd.DataFrame(columns | {"intent": intent})
    is_placed = (venues.place >= 0) | venues.is_residence & ~venues.is_outside
    rows, n_repeats = _in_order(rows[is_placed])
    reasons = {
        "outside the city": int((~is_placed & venues.is_outside).sum()),
        "at unknown places": int((~is_placed & ~venues.is_outside).sum()),
        "that repeat another": n_repeats,
    }
    notes += dropped(reasons, "rows")

    home: Rows = np.full(len(ids), -1, np.int32)
    if column := table.find(*HOME_COLUMNS):
        home = commonest(person, stated_homes(table, column, city, table.name, MIN_MATCH), len(ids))
    pois = _with_kinds_and_sizes(_with_categories(venues.pois, rows, notes))
    return Checkins(rows, ids, home, pois, venues.kinds, bool(table.find(*END)))


def night_of(seconds: np.ndarray) -> np.ndarray:
    """Return the number of the day of each local time in seconds, if days turned at dawn."""
    return (seconds - 60 * DAWN_MINUTE) // DAY_SECONDS


def person_rows(table: Table, column: str) -> tuple[Rows, pd.Index]:
    """Return each row's position among the sorted ids of a column, and those ids."""
    codes, firsts = distinct(table, [column])
    ids = whole_ids(firsts, column)
    firsts.refuse(column, ids.isna(), "is not a person's id")
    position, in_order = pd.factorize(ids, sort=True)
    return position.astype(np.int32)[codes], in_order


def _times(table: Table, clock: Clock, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and ends in seconds since 1970, by the local clock. A check-in ends as it starts."""

    def seconds(column: str, date_column: str | None) -> np.ndarray:
        times = clock.read(table, column, date_column, notes)
        table.refuse(column, np.isnat(times), "is not a time")
        return times.astype(np.int64)

    start_column = table.find(*START, *DATE) or table.require(
        "time", "local_time", "utc_time", "timestamp", "start"
    )
    date_column, end_date_column = table.find(*DATE), table.find(*END_DATE)
    start = seconds(start_column, date_column)
    if not (column := table.find(*END)):
        if not (start % DAY_SECONDS).any():
            raise table.error(start_column, 0, "every check-in is at midnight, so the time of day is missing")
        return start, start
    end = seconds(column, end_date_column or date_column)
    if date_column and not end_date_column and is_time_of_day(table, column):
        end += DAY_SECONDS * (end < start)
    is_clock_change = (end < start) & (start - end < 3600) & (start % DAY_SECONDS < 60 * DAWN_MINUTE)
    if is_clock_change.any():
        notes.append(f"Gave no length to stays during which the clocks went back: {is_clock_change.sum():,}.")
        end = np.where(is_clock_change, start, end)
    table.refuse(column, end < start, "is before the stay's start")
    table.refuse(column, end - start > MAX_STAY_DAYS * DAY_SECONDS, "is over a year after the stay's start")
    return start, end


def _intents(table: Table) -> Rows:
    if not (column := table.find(*INTENT)):
        return np.full(len(table), -1, np.int8)
    codes, firsts = distinct(table, [column])
    words = firsts.text(column).str.lower().replace(INTENT_SYNONYMS)
    intent = pd.Index(STAY_INTENTS).get_indexer(words).astype(np.int8)
    firsts.refuse(column, words.notna() & (intent < 0), f"is not one of {', '.join(STAY_INTENTS)}")
    return intent[codes]


def _in_order(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Sort the distinct rows by person, time and then all else, and count the repeats."""
    start = rows["start"].to_numpy()
    moment = rows["person"].to_numpy(np.int64) << 32 | start  # the seconds up to 2099 fit in 32 bits
    order = np.argsort(moment, kind="stable")
    is_tied = np.diff(moment[order], prepend=-1) == 0
    is_tied[:-1] |= is_tied[1:]
    tied = rows.iloc[order[is_tied]].set_axis(order[is_tied])
    tied = tied.sort_values(list(rows))
    order[is_tied] = tied.index
    repeats = np.flatnonzero(is_tied)[tied.duplicated().to_numpy()]
    return rows.iloc[np.delete(order, repeats)].reset_index(drop=True), len(repeats)


def _with_categories(pois: pd.DataFrame, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Give a venue of no known kind the category for which people most often say that they went."""
    category = pois["category"].cat.codes.to_numpy()
    if (category >= 0).all():
        return pois
    away = rows[rows["place"] >= 0]
    stated = commonest(away["place"].to_numpy(), away["intent"].to_numpy() - FIRST_CATEGORY, len(pois))
    category = np.where(category >= 0, category, stated)
    if n_unknown := (category < 0).sum():
        notes.append(f"Counted as 'other' {n_unknown:,} venues without a category.")
    category = np.where(category >= 0, category, CATEGORIES.index("other"))
    return pois.assign(category=labelled(category, pois["category"].dtype))


def _with_kinds_and_sizes(pois: pd.DataFrame) -> pd.DataFrame:
    """Fill in what the city's list did not give. People go to every venue, so none has a size of 0."""
    kind = pois["kind"].fillna(with_default_kinds(pois)["kind"])
    size = pois["size"].fillna(pd.Series(default_sizes(kind), pois.index))
    return pois.assign(kind=kind, size=size.where(size > 0, 1.0))
