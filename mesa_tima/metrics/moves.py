"""Reading the stays of a day run and the steps of a step run as one kind of table."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.sizes import ResidentRows
from mesa_tima.results import Results, has_clock, row_coordinates
from mesa_tima.vocabulary import ACTIONS, FIRST_CATEGORY, HOME, SCHOOL, WORK

STEPS_A_WEEK = 50
STEPS_A_DAY = STEPS_A_WEEK / 7
# Longer arrays are fetched from the operating system afresh for each operation, which doubles its time.
_ROWS_AT_ONCE = 400_000


@dataclass(frozen=True, eq=False, repr=False)
class Moves:
    """Holds some residents' stays or steps, ordered by resident and time, as arrays of one length.

    Attributes:
        resident: A row of the run's `population`.
        is_first: Whether this is the resident's first stay or step.
        start_day: When it begins, in days since the run began. 50 steps are 7 days.
        end_day: When it ends.
        purpose: A code in `vocabulary.STAY_INTENTS`.
        place: A row of `city.pois`, or -1 at home and wherever the city lists no place.
        zone: A row of `city.zones`.
        is_trip: Whether the resident travelled to get there.
        is_visit: Whether it counts as a visit, which is an arrival or a step away from home.
        weight: How many inhabitants the resident stands for.
        run: The run that they are of.
        table: Its stays or visits, from which they were read.
    """

    resident: Rows
    is_first: NDArray[np.bool_]
    start_day: Floats
    end_day: Floats
    purpose: Rows
    place: Rows
    zone: Rows
    is_trip: NDArray[np.bool_]
    is_visit: NDArray[np.bool_]
    weight: Floats
    run: Results
    table: pd.DataFrame

    @cached_property
    def km(self) -> Floats:
        """The straight-line length of each trip."""
        if not has_clock(self.run):
            return self.table["distance_km"].to_numpy(np.float64)
        latitude, longitude = row_coordinates(self.run.city, self.table)
        km = np.append(0, haversine_km(latitude[:-1], longitude[:-1], latitude[1:], longitude[1:]))
        return km * self.is_trip

    @property
    def is_new_place(self) -> NDArray[np.bool_]:
        """Whether each leads to a listed place where the resident has not been before."""
        if not has_clock(self.run):
            return self.table["action"].array.codes == ACTIONS.index("explore")
        pair = self.resident * (len(self.run.city.pois) + 1) + self.place + 1
        return (self.place >= 0) & ~pd.Index(pair).duplicated()

    def homes(self, rows: Rows) -> pd.DataFrame:
        """Return the `latitude` and `longitude` of the home of whoever makes some of the moves."""
        if not has_clock(self.run):
            return self.run.city.zones.iloc[self.table["home_zone"].array.codes[rows]]
        firsts = np.flatnonzero(self.is_first)  # everyone begins at home
        at_home = self.table.iloc[firsts[firsts.searchsorted(rows, "right") - 1]]
        latitude, longitude = row_coordinates(self.run.city, at_home)
        return pd.DataFrame({"latitude": latitude, "longitude": longitude})

    def is_at(self, ids: Collection[str]) -> NDArray[np.bool_]:
        """Tell which are at some places, given the ids of listed places, of schools or of workplaces."""
        is_there = np.append(self.run.city.pois["poi_id"].isin(ids), False)[self.place]
        for column, purpose in (("school", SCHOOL), ("workplace", WORK)):
            if column in self.run.population:
                belongs = self.run.population[column].isin(ids).to_numpy(bool)
                is_there |= belongs[self.resident] & (self.purpose == purpose)
        return is_there


def moves_of(run: Results) -> Iterator[Moves]:
    """Yield a run's stays or steps in pieces of whole residents, each small enough to hold in memory."""
    residents = ResidentRows(run.population)
    for table in run.stay_batches() if has_clock(run) else run.visit_batches():
        yield from moves_in(table, run, residents)


def moves_in(table: pd.DataFrame, run: Results, residents: ResidentRows) -> Iterator[Moves]:
    """Yield one of a run's batches of stays or steps, in smaller pieces of whole residents."""
    ids = table["resident"].to_numpy()
    firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: len(ids)])
    cuts = firsts[np.diff(firsts // _ROWS_AT_ONCE, prepend=-1) > 0]
    for start, end in pairwise([*cuts, len(table)]):
        yield _moves(table.iloc[start:end], run, residents)


def _moves(table: pd.DataFrame, run: Results, residents: ResidentRows) -> Moves:
    resident, place = residents.of(table), _codes(table["poi_id"])
    is_first = np.append(True, resident[1:] != resident[:-1])
    if has_clock(run):
        start_day, end_day = (
            (table[end].to_numpy() - run.start.to_datetime64()) / np.timedelta64(1, "D")
            for end in ("start", "end")
        )
        purpose, zone, is_trip = _codes(table["intent"]), _codes(table["zone"]), ~is_first
        is_visit = is_trip & (purpose != HOME)
    else:
        step, is_visit = table["step"].to_numpy(), place >= 0
        start_day, end_day = (step - 1) * 7.0 / STEPS_A_WEEK, step * 7.0 / STEPS_A_WEEK
        purpose = np.where(is_visit, FIRST_CATEGORY + _codes(table["category"]), HOME)
        zone = np.where(is_visit, _codes(table["zone"]), _codes(table["home_zone"]))
        is_trip = place != np.where(is_first, -1, np.roll(place, 1))
    weight = table["weight"].to_numpy(np.float64)
    return Moves(
        resident, is_first, start_day, end_day, purpose, place, zone, is_trip, is_visit, weight, run, table
    )


def _codes(column: pd.Series) -> Rows:
    return column.array.codes.astype(np.intp)
