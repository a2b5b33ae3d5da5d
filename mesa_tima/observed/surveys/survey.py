"""A travel survey: a table with a row for each trip of each respondent's one day, in order of time.

- `person`, `age`, `worker` (yes or no) and `day_of_week` (a name, such as Monday) describe the respondent.
  So may `weight`, `part_time`, `student` and `household_children`.
- `depart` and `arrive` are times such as 08:30, or minutes from midnight. A day may run past midnight.
- `purpose` is one of `home`, `work`, `school`, `visit`, `groceries`, `shopping`, `meal`, `medical`, `care`,
  `exercise`, `leisure`, `escort`, `study`, `worship` and `errand`.
- `distance_km`, along the route, is optional. With it, travel times follow this survey's.

Someone who stayed at home has one row, with no times or purpose. Every day begins at home. One that ends
elsewhere is taken to end after eight hours of work, or else at 09:00 the next morning.
"""

import functools
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import resolve_path
from mesa_tima.files.tables import Source, Table, read_table

# Why people travel, and the intent of the stay that follows.
PURPOSES = {
    "home": "home",
    "work": "work",
    "school": "school",
    "visit": "visit",
    "groceries": "retail",
    "shopping": "retail",
    "meal": "food",
    "medical": "health",
    "care": "health",
    "exercise": "arts",
    "leisure": "arts",
    "escort": "education",
    "study": "education",
    "worship": "other",
    "errand": "other",
}
DIARIES_FILE = Path(__file__).with_name("diaries.parquet")
TRAVEL_TIMES_FILE = Path(__file__).with_name("travel_times.csv")
MAX_ROWS = 5_000_000

_PURPOSE_CODES = {name: code for code, name in enumerate(PURPOSES)}
_HOME, _WORK = _PURPOSE_CODES["home"], _PURPOSE_CODES["work"]
_YES_OR_NO = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {word: day for day, name in enumerate(_DAY_NAMES) for word in (name, name[:3])} | {"weekday": 0}
_CLOCK = r"^(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::[0-5]\d)? ?(?:(?P<half>[ap])\.?m\.?)?$"
# A day that ends away from home is taken to end after a shift of work, or else the next morning.
_SHIFT_MINUTES, _NEXT_MORNING_MINUTE = 8 * 60, DAY_MINUTES + 9 * 60
_DISTANCE_BANDS_KM = (0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256)
_LEAST_TRIPS_IN_BAND = 5


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """One day of each of a survey's respondents. Never change its tables.

    Attributes:
        people: A row for each respondent: `weight`, `age_years`, `is_worker`, `is_part_time`, `is_student`,
            `has_children` and `day_of_week` (0 is Monday).
        activities: Their stays away from home, in order: `person` (a row of `people`), `start` and `end`
            (minutes from the day's first midnight), the `trip_minutes` that led there,
            `purpose` (a position in PURPOSES) and `is_from_home`.
        travel_times: Mean `minutes` of a trip by its `distance_km` along the route. It is empty if the
            survey has no distances.
        name: The file's name.
    """

    people: pd.DataFrame
    activities: pd.DataFrame
    travel_times: pd.DataFrame
    name: str

    @classmethod
    def read(cls, source: Source) -> Survey:
        """Read a survey from a file or a data frame, with the columns that this module describes."""
        table = read_table(source, max_rows=MAX_ROWS)
        if not len(table):
            raise TimaError(f"{table.name} has no rows.")
        person_column = table.require("person", "person_id")
        person = pd.factorize(table.text(person_column))[0]
        table.refuse(person_column, person < 0, "names no person")
        table, person = table.take(np.argsort(person, kind="stable")), np.sort(person)
        people = _people(table, person)
        trips = _trips(table, person)
        name = "the table" if isinstance(source, pd.DataFrame) else Path(source).name
        return cls(people, _activities(trips), mean_travel_times(trips), name)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the contents."""
        tables = self.people, self.activities, self.travel_times
        hashes = (pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes() for table in tables)
        return hashlib.sha256(b"".join(hashes)).hexdigest()[:32]

    def __repr__(self) -> str:
        return f"<Survey {self.name}: {len(self.people):,} days>"


@functools.cache
def shipped_survey() -> Survey:
    """Load the days that come with the package, which are from two national surveys of the United States."""
    days = Survey.read(DIARIES_FILE)
    return Survey(days.people, days.activities, pd.read_csv(TRAVEL_TIMES_FILE), "the shipped diaries")


def as_survey(survey: Survey | Source) -> Survey:
    """Return a survey as it is, or read it. A file is read once, until it changes."""
    if isinstance(survey, Survey):
        return survey
    if isinstance(survey, pd.DataFrame):
        return Survey.read(survey)
    if not isinstance(survey, str | os.PathLike):
        raise TimaError(f"The survey must be a path or a data frame, not {survey!r:.60}.")
    return load_once("survey", [resolve_path(survey)], lambda: Survey.read(survey))


def mean_travel_times(trips: pd.DataFrame) -> pd.DataFrame:
    """Average trips' minutes in bands of distance, without the quickest and the slowest twentieth of each.

    Args:
        trips: `depart` and `arrive` in minutes, and `distance_km`, which may be missing.

    Returns:
        The mean `distance_km` and `minutes` of each band that has enough trips.
    """
    trips = trips.assign(minutes=trips["arrive"] - trips["depart"])[["distance_km", "minutes"]]
    band = pd.cut(trips["distance_km"], _DISTANCE_BANDS_KM, labels=False)
    minutes = trips["minutes"].groupby(band)
    is_usual = trips["minutes"].between(*(minutes.transform("quantile", share) for share in (0.05, 0.95)))
    means = trips[is_usual & (minutes.transform("size") >= _LEAST_TRIPS_IN_BAND)].groupby(band).mean()
    return means.assign(minutes=means["minutes"].cummax()).reset_index(drop=True)


def _coded(table: Table, column: str, codes: Mapping[str, int], expected: str) -> Floats:
    """Look up a column's words in any letter case. Empty cells give NaN."""
    rows, words = pd.factorize(table.text(column))
    values = np.array([*(codes.get(word.lower(), np.nan) for word in words), np.nan])[rows]
    table.refuse(column, np.isnan(values) & (rows >= 0), f"is not {expected}")
    return values


def _people(table: Table, person: NDArray[np.intp]) -> pd.DataFrame:
    """Take each respondent's attributes, which all their rows that state them must agree on."""

    def by_person(column: str, values: Floats, is_required: bool = False) -> Floats:
        stated = pd.Series(values).groupby(person).first().to_numpy()
        table.refuse(
            column, ~np.isnan(values) & (values != stated[person]), "differs from the person's first row"
        )
        table.refuse(column, np.isnan(stated[person]) & is_required, "must be filled in")
        return stated

    def number(column: str, most: float, is_required: bool = True) -> Floats:
        values = table.numbers(column)
        table.refuse(column, values < 0, "is negative")
        table.refuse(column, values > most, f"is above {most:g}")
        return by_person(column, values, is_required)

    def flag(column: str | None) -> Any:
        return column is not None and by_person(column, _coded(table, column, _YES_OR_NO, "yes or no")) == 1

    day, weight, children = (
        table.require("day_of_week", "day"),
        table.find("weight"),
        table.find("household_children"),
    )
    people = {
        "weight": 1.0 if weight is None else number(weight, np.inf),
        "age_years": number(table.require("age", "age_years"), 120),
        "is_worker": flag(table.require("worker")),
        "is_part_time": flag(table.find("part_time")),
        "is_student": flag(table.find("student")),
        "has_children": children is not None and number(children, np.inf, is_required=False) > 0,
        "day_of_week": by_person(day, _coded(table, day, _DAYS, "a day's name, such as Monday"), True),
    }
    if not np.any(people["weight"]):
        raise TimaError(f"{table.name}, column {weight}: every weight is 0.")
    return pd.DataFrame(people).astype({"day_of_week": int})


def _minutes(table: Table, column: str) -> Floats:
    """Read times of day such as 08:30 or 8:30 pm, or numbers of minutes from midnight."""
    text = table.text(column)
    if not text.str.contains(":").any():
        minutes = table.numbers(column)
    else:
        clock = text.str.lower().str.extract(_CLOCK)
        table.refuse(column, clock["hour"].isna() & text.notna(), "is not a time of day such as 08:30")
        hour = clock["hour"].astype(float)
        hour = hour.mask(clock["half"].notna(), hour % 12 + 12 * (clock["half"] == "p"))
        minutes = (60 * hour + clock["minute"].astype(float)).to_numpy()
    is_wrong = (minutes < 0) | (minutes > 2 * DAY_MINUTES) | (minutes % 1 > 0)
    table.refuse(
        column, is_wrong, "is neither a time such as 08:30 nor whole minutes from midnight, up to 2880"
    )
    return minutes


def _trips(table: Table, person: NDArray[np.intp]) -> pd.DataFrame:
    """Read the rows that hold a trip, with times that count on past midnight."""
    columns = {name: table.require(name) for name in ("depart", "arrive", "purpose")}
    trips = pd.DataFrame({name: _minutes(table, columns[name]) for name in ("depart", "arrive")})
    expected = f"one of: {', '.join(PURPOSES)}"
    trips["purpose"] = _coded(table, columns["purpose"], _PURPOSE_CODES, expected)
    is_trip = trips.notna().any(axis=1).to_numpy()
    for name, column in columns.items():
        table.refuse(column, is_trip & trips[name].isna(), "must be filled in for a trip")
    trips["distance_km"] = np.nan
    if distance := table.find("distance_km"):
        trips["distance_km"] = table.numbers(distance)
        table.refuse(distance, trips["distance_km"] < 0, "is negative")

    table, trips = table.take(is_trip), trips.assign(person=person)[is_trip]
    times = pd.Series(trips[["depart", "arrive"]].to_numpy().ravel())
    owner = trips["person"].to_numpy().repeat(2)
    # A clock that goes back by half a day or more has passed midnight.
    times += DAY_MINUTES * (times.groupby(owner).diff() <= -DAY_MINUTES / 2).groupby(owner).cumsum()
    is_wrong = ((times.groupby(owner).diff() < 0) | (times > 2 * DAY_MINUTES)).to_numpy().reshape(-1, 2)
    for name, is_out_of_order in zip(("depart", "arrive"), is_wrong.T, strict=True):
        table.refuse(columns[name], is_out_of_order, "is out of order: list one day's trips by time")
    trips[["depart", "arrive"]] = times.to_numpy().reshape(-1, 2)
    return trips.astype(dict.fromkeys(columns, int))


def _activities(trips: pd.DataFrame) -> pd.DataFrame:
    """Turn trips into the stays away from home that they lead to."""
    of_person = trips.groupby("person")
    start = trips["arrive"]
    assumed_end = np.where(trips["purpose"] == _WORK, start + _SHIFT_MINUTES, _NEXT_MORNING_MINUTE)
    activities = pd.DataFrame(
        {
            "person": trips["person"],
            "start": start,
            "end": of_person["depart"].shift(-1).fillna(np.maximum(start, assumed_end)).astype(int),
            "trip_minutes": start - trips["depart"],
            "purpose": trips["purpose"],
            "is_from_home": of_person["purpose"].shift(fill_value=_HOME) == _HOME,
        }
    )
    return activities[activities["purpose"] != _HOME].reset_index(drop=True)
