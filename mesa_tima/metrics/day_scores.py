"""`evaluate_days`: generated days beside observed ones, both seen as check-ins would show them."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.files.tables import Source, read_table
from mesa_tima.files.tables.times import Clock
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.areas import labelled, rows_of
from mesa_tima.metrics.days import DEFAULT_BINS, DayBins, changes, day_jsds, day_starts, in_time_order
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.names import DAY_JSDS
from mesa_tima.observed.timed.checkins import END, START, person_rows
from mesa_tima.observed.timed.trajectories import Trajectories, as_trajectories
from mesa_tima.vocabulary import INTENTS

BY_IDENTITY = ["fvloc_jsd", "stvd_jsd"]
N_HALVINGS = 5
_SAME_PLACE_KM = 0.1
_MIN_SHARE_AT_KNOWN_VENUES = 0.5
_DAY = pd.Timedelta(days=1)


def counted_days(visits: pd.DataFrame, min_visits: int) -> pd.DataFrame:
    """What is scored of either side: arrivals away from home, without repeats, on days that have enough."""
    away = in_time_order(visits[visits["intent"] != "home"])
    away = away[changes(away, "person", "date", "place", "intent")]
    day = day_starts(away).cumsum() - 1
    return away[np.bincount(day)[day] >= min_visits].reset_index(drop=True)


def observed_days(observed: Trajectories) -> pd.DataFrame:
    days = counted_days(observed.visits, observed.min_visits)
    if days.empty:
        raise TimaError(
            f"{observed.name} has no day with {observed.min_visits or 1} or more arrivals away from home."
        )
    return days


@dataclass(frozen=True, eq=False)
class Generated:
    """A simulator's days that count, with `person` and `place` numbered as in the observed data.

    People and places that the data lacks have the numbers after its last.
    """

    visits: pd.DataFrame
    counted_share: float
    known_share: float  # of the observed visits, those at a venue that the simulator could have chosen

    @classmethod
    def of(cls, stays: pd.DataFrame, people: pd.DataFrame, city: City, observed: Trajectories) -> "Generated":
        """`people` has each `resident`, and the `person` of the data whom they stand for, if any."""
        venues = observed.venue_city.pois
        venue = _same_places(city.pois, venues)
        person = _numbered(people.reindex(columns=["person"])["person"], observed.people["person"])
        resident = pd.Index(people["resident"]).get_indexer(stays["resident"])
        place = rows_of(stays["poi_id"], pd.Index(city.pois["poi_id"]))
        date = stays["start"].dt.normalize()
        visits = pd.DataFrame(
            {
                "person": person[resident],
                "date": date,
                "minute": (stays["start"] - date) // pd.Timedelta(minutes=1),
                "intent": stays["intent"],
                "place": venue[place],
                **{axis: city.pois[axis].to_numpy()[place] for axis in ("latitude", "longitude")},
                "weight": stays["weight"],
            }
        )
        visits = counted_days(visits, observed.min_visits)
        spans = stays.groupby("resident").agg({"start": "min", "end": "max", "weight": "first"})
        n_days = np.ceil((spans["end"] - spans["start"].dt.normalize()) / _DAY).clip(1) @ spans["weight"]
        known = np.isin(observed.visits["place"][observed.visits["place"] >= 0], venue)
        counted = visits["weight"][day_starts(visits)].sum()
        return cls(visits, ratio(counted, n_days), ratio(float(known.sum()), len(known)))

    @classmethod
    def of_run(cls, run: Any, observed: Trajectories) -> "Generated":
        people, listed = run.population[["resident"]], getattr(run, "people", None)
        if listed is not None and "person" in listed:
            people = people.assign(person=listed["person"].to_numpy()[people["resident"] - 1])
        return cls.of(run.stays, people, run.city, observed)

    @property
    def undefined(self) -> list[str]:
        """The scores that compare places by identity, unless the places are the data's."""
        return [] if self.known_share >= _MIN_SHARE_AT_KNOWN_VENUES else BY_IDENTITY


def _numbered(ids: pd.Series, known: pd.Series, is_eligible: Any = True) -> np.ndarray:
    rows = pd.Index(known).get_indexer(ids)
    return np.where((rows >= 0) & is_eligible, rows, len(known) + np.arange(len(ids)))


def _same_places(pois: pd.DataFrame, venues: pd.DataFrame) -> np.ndarray:
    """Two files may number their places alike by chance, so the position must agree too."""
    namesakes = venues.set_index("poi_id").reindex(pois["poi_id"])
    gap_km = haversine_km(pois["latitude"], pois["longitude"], namesakes["latitude"], namesakes["longitude"])
    return _numbered(pois["poi_id"], venues["poi_id"], gap_km <= _SAME_PLACE_KM)


def day_scores(
    generated: pd.DataFrame, observed: pd.DataFrame, bins: DayBins, per_person: bool, undefined: Any = ()
) -> pd.Series:
    """The JSDs of two tables of counted days, the mean of the eight, and the first's visits a day."""
    scores = day_jsds(generated, observed, bins, per_person)
    scores[list(undefined)] = np.nan
    scores["mean_jsd"] = scores[list(DAY_JSDS)].mean(skipna=False)
    scores["visits_a_day"] = visits_a_day(generated)
    return scores


def visits_a_day(visits: pd.DataFrame) -> float:
    return ratio(visits["weight"].sum(), visits["weight"][day_starts(visits)].sum())


def between_halves(days: pd.DataFrame, bins: DayBins, seed: int = 0) -> list[pd.Series]:
    """The scores of one random half of the people against the other, several times. These are pooled."""
    people, rng = days["person"].unique(), np.random.default_rng(seed)
    halves = [days["person"].isin(rng.permutation(people)[::2]) for _ in range(N_HALVINGS)]
    return [day_scores(days[half], days[~half], bins, per_person=False) for half in halves]


def evaluate_days(
    run: Any,
    observed: Trajectories | Source,
    *,
    city: City | StrPath | None = None,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
) -> pd.Series:
    """Score a day model, a `DayRun`, a run's folder, or any simulator's table of stays.

    A table has `resident`, `start`, `poi_id`, `intent`, and maybe `end` and `weight`. Its places are those of
    `city`, or else the observed venues. An undefined score is NaN, and `.attrs["absent"]` says why.
    `.attrs` also has the `noise_floor` between two halves of the observed people, the `bins` and `notes`.
    """
    if city is None and isinstance(observed, Trajectories) and _is_table(run):
        city = observed.city
    run, city = run_and_city(run, city)
    observed = as_trajectories(observed, city)
    if _is_table(run):
        generated = Generated.of(*_read_stays(run, observed.venue_city, city), observed)
    else:
        generated = Generated.of_run(run, observed)

    real = observed_days(observed)
    scores = day_scores(generated.visits, real, bins, per_person, generated.undefined)
    scores["observed_visits_a_day"], scores["counted_share"] = visits_a_day(real), generated.counted_share
    floor = pd.DataFrame(between_halves(real, bins)).mean().drop("visits_a_day")
    notes = [
        *observed.notes,
        f"Compared {day_starts(generated.visits).sum():,} generated days with {day_starts(real).sum():,} "
        f"observed ones: those with {observed.min_visits or 1} or more arrivals away from home.",
    ]
    if not generated.undefined and generated.known_share < 1:
        notes.append(
            f"{1 - generated.known_share:.1%} of the observed visits are at venues that the run lacks."
        )
    scores.attrs = {
        "absent": {name: _why_absent(name, generated, per_person) for name in scores.index[scores.isna()]},
        "noise_floor": floor.dropna().to_dict(),
        "bins": asdict(bins) | {"per_person": per_person},
        "notes": notes,
    }
    return scores


def _is_table(run: Any) -> bool:
    return isinstance(run, pd.DataFrame) or (isinstance(run, str | os.PathLike) and Path(run).is_file())


def run_and_city(run: Any, city: City | StrPath | None) -> tuple[Any, City]:
    """A model, a loaded run or a table of stays, and its city."""
    if _is_table(run):
        if city is None:
            raise TimaError("A table of stays needs its city: give city= or --city.")
        return run, as_city(city)
    if isinstance(run, str | os.PathLike):
        from mesa_tima.experiments.day_runs import DayRun

        run = DayRun.load(run)
    if not hasattr(type(run), "stays"):
        raise TimaError(f"Give a day model, its run or a table of stays to score, not {type(run).__name__}.")
    if city is not None:
        raise TimaError("A run knows its city. Leave city out.")
    return run, run.city


def _why_absent(name: str, generated: Generated, per_person: bool) -> str:
    if generated.visits.empty:
        return "no generated day has enough arrivals away from home"
    if generated.undefined and name in (*generated.undefined, "mean_jsd"):
        return f"the run's places are not the observed venues ({generated.known_share:.0%} of visits match)"
    if per_person:
        return (
            "no observed person has such samples on both sides: simulate them with people=trajectories.people"
        )
    return "one side has no day with two visits"


def _read_stays(source: Source, venue_city: City, city: City) -> tuple[pd.DataFrame, pd.DataFrame, City]:
    """A table of stays, its people, and whichever of the venues and the city has more of its places."""
    table = read_table(source)
    if not len(table):
        raise TimaError(f"{table.name} has no rows.")
    resident, ids = person_rows(table, table.require("resident", "person", "user"))
    clock = Clock(float(city.zones["longitude"].median()))
    start_column = table.require("start", *START[:2])
    stays = pd.DataFrame({"resident": resident})
    for name, column in {"start": start_column, "end": table.find(*END) or start_column}.items():
        stays[name] = clock.read(table, column, None, [])
        table.refuse(column, stays[name].isna(), "is not a time")

    intent = pd.Index(INTENTS).get_indexer(table.text(column := table.require("intent")).str.lower())
    table.refuse(column, intent < 0, f"is not one of {', '.join(INTENTS)}")
    stays["intent"] = labelled(intent, pd.CategoricalDtype(INTENTS))
    stays["poi_id"] = table.text(column := table.require("poi_id", "venue_id"))
    city = max((venue_city, city), key=lambda c: stays["poi_id"].isin(c.pois["poi_id"]).sum())
    is_unknown = ~stays["poi_id"].isin(city.pois["poi_id"]) & (stays["intent"] != "home")
    table.refuse(column, is_unknown, f"is no place of {city.name} and no observed venue")
    stays["weight"] = table.numbers("weight") if table.find("weight") else 1.0
    table.refuse("weight", ~(stays["weight"] > 0), "is not a weight above 0")
    return stays, pd.DataFrame({"resident": range(len(ids)), "person": ids}), city
