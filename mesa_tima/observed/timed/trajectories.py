"""Real people's timed days, which day models learn from and are scored against."""

import functools
import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.city.areas import labelled
from mesa_tima.city.points import point_coordinates
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import Source
from mesa_tima.files.tables.times import DAY_SECONDS
from mesa_tima.observed.individuals import commonest
from mesa_tima.observed.matching import dropped
from mesa_tima.observed.timed.anchors import guess_homes, inhabited, workplaces
from mesa_tima.observed.timed.checkins import Checkins, read_checkins
from mesa_tima.observed.timed.stated_profiles import read_profiles
from mesa_tima.population.people import PEOPLE_COLUMNS
from mesa_tima.vocabulary import AGES, FIRST_CATEGORY, HOME, INTENTS, NOT_EMPLOYED, PERSONA, WORK

MIN_CHECKINS_A_DAY = 3


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """People, and their visits on the days that are complete enough to use. Never change its tables.

    `visits` has person (a row of `people`), date, minute, end_minute, intent, place (a row of
    `venue_city.pois`, or -1 at home), latitude and longitude. `people` has person (the id), home_zone, the
    persona's attributes, work (a place, or -1) and n_days.
    """

    visits: pd.DataFrame
    people: pd.DataFrame
    city: City
    venue_city: City  # `city`, with the data's venues as its places
    min_visits: int
    name: str
    notes: list[str]  # what was dropped and what was inferred

    @classmethod
    def read(
        cls,
        source: Source,
        city: City | StrPath,
        *,
        profiles: Source | None = None,
        time_zone: str | None = None,
        min_visits: int | None = None,
    ) -> Trajectories:
        """Read check-ins, or stays with an end time, from a file or a data frame.

        `profiles` is a table of people's real attributes and homes. `time_zone`, such as "America/New_York",
        turns UTC into local time. A day is used if it has `min_visits` arrivals away from home: by default
        3 for check-ins, and 0 for stays.
        """
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise TimaError(f"Trajectories must be a path or a data frame, not {source!r:.60}.")
        if min_visits is not None and not (isinstance(min_visits, int | np.integer) and min_visits >= 0):
            raise TimaError(f"min_visits must be a whole number from 0 up, not {min_visits!r}.")
        city, notes = as_city(city), list[str]()
        name = "the table" if isinstance(source, pd.DataFrame) else Path(source).name
        checkins = read_checkins(source, city, time_zone, notes)
        if min_visits is None:
            min_visits = 0 if checkins.are_stays else MIN_CHECKINS_A_DAY
        stated = pd.DataFrame(-1, range(len(checkins.ids)), list(PEOPLE_COLUMNS))
        if profiles is not None:
            stated = read_profiles(profiles, checkins.ids, city, notes)

        rows, home, work = _anchored(checkins, stated["home_zone"].to_numpy(), notes)
        rows = _usable(_merged(rows, checkins.are_stays, notes), min_visits, name, notes)
        kept, person = np.unique(rows["person"], return_inverse=True)
        notes += dropped({"without a usable day": len(checkins.ids) - len(kept)}, "people")
        if (n_guessed := int((home[kept] < 0).sum())) > 0:
            away = checkins.rows[(home[checkins.rows["person"]] < 0) & (checkins.rows["place"] >= 0)]
            home = np.where(home < 0, guess_homes(checkins, away, city), home)
            notes.append(f"Guessed {n_guessed:,} of {len(kept):,} homes from where days begin and end.")
        people = _people(checkins.ids[kept], inhabited(home[kept], city), stated.iloc[kept], city)
        people["work"] = work[kept]
        people["n_days"] = np.bincount(person[_starts_day(rows)])
        venue_city = replace(city, pois=checkins.pois, path=None)
        visits = _visits(rows.assign(person=person), people, venue_city, checkins.are_stays)
        return cls(visits, people, city, venue_city, int(min_visits), name, notes)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the people, their visits and the venues."""
        digest = hashlib.sha256(f"{self.venue_city.fingerprint} {self.min_visits}".encode())
        for table in (self.people, self.visits):
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:32]

    def as_checkins(self) -> pd.DataFrame:
        """Return the visits as a table of check-ins, with `user`, `poi_id`, coordinates and `category`."""
        place = self.visits["place"].to_numpy()
        venues = self.venue_city.pois[["poi_id", "category"]].astype(str).reindex(place)
        checkins = self.visits[["latitude", "longitude"]].assign(user=self.visits["person"])
        return checkins.assign(
            poi_id=venues["poi_id"].array, category=venues["category"].fillna("home").array
        )

    def take(self, person_rows: ArrayLike) -> Trajectories:
        """Return these rows of `people`, in this order, with their visits."""
        wanted = np.asarray(person_rows)
        rows = np.arange(len(self.people))[wanted if wanted.size else []]
        starts = np.searchsorted(self.visits["person"], np.arange(len(self.people) + 1))
        counts = np.diff(starts)[rows]
        picked = np.repeat(starts[rows] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        visits = self.visits.iloc[picked].assign(person=np.repeat(np.arange(len(rows)), counts))
        people = self.people.iloc[rows]
        return replace(self, visits=visits.reset_index(drop=True), people=people.reset_index(drop=True))

    def split(self, n_test: int, seed: int = 0) -> tuple[Trajectories, Trajectories]:
        """Split the people into templates and `n_test` others. A seed's larger test sets hold its smaller."""
        if not (isinstance(n_test, int | np.integer) and 0 < n_test < len(self.people)):
            raise TimaError(
                f"{self.name} has {len(self.people):,} people with a usable day, so it cannot be split into "
                f"templates and {n_test!r} test users."
            )
        lots = [
            hashlib.sha256(f"{seed} {person}".encode()).digest() for person in self.people["person"].tolist()
        ]
        order = np.argsort(lots)
        return self.take(np.sort(order[n_test:])), self.take(np.sort(order[:n_test]))

    def __repr__(self) -> str:
        return (
            f"<Trajectories {self.name}: {len(self.people):,} people, {self.people['n_days'].sum():,} days, "
            f"{len(self.visits):,} visits>"
        )

    def __deepcopy__(self, memo: Any) -> Trajectories:
        return self


def as_trajectories(source: Trajectories | Source, city: City | StrPath) -> Trajectories:
    """Return trajectories as they are, or read them with the defaults, once until the file changes."""
    if isinstance(source, Trajectories):
        return source
    if isinstance(source, str | os.PathLike) and (path := resolve_path(source)).exists():
        city = as_city(city)
        return load_once(("trajectories", city.fingerprint), [path], lambda: Trajectories.read(path, city))
    return Trajectories.read(source, city)


def _anchored(checkins: Checkins, home: Rows, notes: list[str]) -> tuple[pd.DataFrame, Rows, Rows]:
    """Return the rows with their intents, and everyone's home zone and workplace where known."""
    rows = checkins.rows
    person, place, zone, intent = (rows[name].to_numpy() for name in ("person", "place", "zone", "intent"))
    is_residence = place < 0
    home = np.where(home >= 0, home, checkins.stated_home)
    for is_evidence in (intent == HOME, is_residence):
        home = np.where(home >= 0, home, commonest(person, np.where(is_evidence, zone, -1), len(home)))
    work = workplaces(checkins, rows[~is_residence])
    category = np.append(checkins.pois["category"].cat.codes + FIRST_CATEGORY, HOME)[place]
    implied = np.where(~is_residence & (place == work[person]), WORK, category)

    is_others = is_residence & (intent != HOME) & (zone >= 0) & (zone != home[person])
    is_located = (home >= 0) | (np.bincount(person[~is_residence], minlength=len(home)) > 0)
    reasons = {
        "at other people's residences": is_others,
        "of people who are never located": ~is_located[person],
    }
    notes += dropped({reason: int(mask.sum()) for reason, mask in reasons.items()}, "rows")
    rows = rows.assign(intent=np.where(is_residence | (intent < 0), implied, intent))
    return (
        rows.loc[~is_others & is_located[person], ["person", "start", "end", "place", "intent"]],
        home,
        work,
    )


def _differs(*columns: ArrayLike) -> np.ndarray:
    """Whether each row differs from the one before."""
    return np.any([np.diff(column, prepend=-2) != 0 for column in columns], axis=0)


def _starts_day(rows: pd.DataFrame) -> np.ndarray:
    return _differs(rows["person"], rows["start"] // DAY_SECONDS)


def _merged(rows: pd.DataFrame, are_stays: bool, notes: list[str]) -> pd.DataFrame:
    """Keep one row for each arrival. Being somewhere again on a later day is one, unless the stay went on."""
    start, end = rows["start"].to_numpy(), rows["end"].to_numpy()
    goes_on = ~_starts_day(rows) | are_stays & (start <= np.roll(end, 1) + 60)
    firsts = np.flatnonzero(_differs(rows["person"], rows["place"], rows["intent"]) | ~goes_on)
    if n_merged := len(rows) - len(firsts):
        notes.append(f"Merged rows at the place of the row before: {n_merged:,}.")
    rows = rows.iloc[firsts]
    if not (are_stays and len(rows)):
        return rows
    start, end = start[firsts], np.maximum.reduceat(end, firsts)
    limit = np.where(np.roll(_differs(rows["person"]), -1), np.iinfo(np.int64).max, np.roll(start, -1))
    if n_overlaps := (end > limit).sum():
        notes.append(f"Cut short stays that overlap the next: {n_overlaps:,}.")
    return _with_whole_days(rows.assign(end=np.minimum(end, limit)))


def _with_whole_days(stays: pd.DataFrame) -> pd.DataFrame:
    """Cut a stay at the midnight of each day that it fills, which would otherwise have no arrival."""
    n_pieces = np.maximum(stays["end"] // DAY_SECONDS - stays["start"] // DAY_SECONDS, 1).to_numpy()
    piece = np.arange(n_pieces.sum()) - np.repeat(n_pieces.cumsum() - n_pieces, n_pieces)
    stays = stays.iloc[np.repeat(np.arange(len(stays)), n_pieces)].reset_index(drop=True)
    midnight = (stays["start"] // DAY_SECONDS + piece) * DAY_SECONDS
    return stays.assign(
        start=np.maximum(stays["start"], midnight),
        end=np.where(np.roll(piece, -1) > 0, midnight + DAY_SECONDS, stays["end"]),
    )


def _usable(rows: pd.DataFrame, min_visits: int, name: str, notes: list[str]) -> pd.DataFrame:
    day = _starts_day(rows).cumsum() - 1
    is_usable = np.bincount(day, rows["place"] >= 0) >= min_visits
    if not is_usable.any():
        advice = "Lower min_visits" if len(rows) else "No row is at a place in the city"
        raise TimaError(f"{name} has no day with {min_visits} or more visits away from home. {advice}.")
    reason = f"on {(~is_usable).sum():,} days with fewer than {min_visits} away from home"
    notes += dropped({reason: int((~is_usable[day]).sum())}, "visits")
    return rows[is_usable[day]]


def _people(ids: pd.Index, home: Rows, stated: pd.DataFrame, city: City) -> pd.DataFrame:
    people = pd.DataFrame({"person": ids, "home_zone": labelled(home, city.pois["zone"].dtype)})
    for name, values in PERSONA.items():
        codes = np.where(stated[name] >= 0, stated[name], city.zones[name].cat.codes.to_numpy()[home])
        people[name] = pd.Categorical.from_codes(codes, values)
    # A zone's commonest industry is that of its workers.
    people.loc[(people["age"] == AGES[0]) & (stated["industry"].to_numpy() < 0), "industry"] = NOT_EMPLOYED
    return people


def _visits(rows: pd.DataFrame, people: pd.DataFrame, venue_city: City, are_stays: bool) -> pd.DataFrame:
    person, place = rows["person"].to_numpy(np.int64), rows["place"].to_numpy(np.int64)
    midnight = rows["start"].to_numpy() // DAY_SECONDS * DAY_SECONDS
    home_point = len(venue_city.pois) + people["home_zone"].cat.codes.to_numpy(np.int64)
    point = np.where(place >= 0, place, home_point[person])
    latitude, longitude = point_coordinates(venue_city)
    columns = {
        "person": person,
        "date": midnight.astype("datetime64[s]"),
        "minute": (rows["start"].to_numpy() - midnight) // 60,
        "end_minute": (rows["end"].to_numpy() - midnight) // 60.0 if are_stays else np.nan,
        "intent": pd.Categorical.from_codes(rows["intent"].to_numpy(), INTENTS),
        "place": place,
    }
    return pd.DataFrame(columns | {"latitude": latitude[point], "longitude": longitude[point]})
