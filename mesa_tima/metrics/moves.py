"""Reading the stays of a day run and the steps of a step run as one kind of table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.geometry import haversine_km
from mesa_tima.results import Results, has_clock, row_coordinates
from mesa_tima.vocabulary import ACTIONS, FIRST_CATEGORY, HOME

STEPS_A_WEEK = 50
STEPS_A_DAY = STEPS_A_WEEK / 7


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
        km: The straight-line length of the trip.
        weight: How many inhabitants the resident stands for.
        explores: Whether a step explores, as opposed to returning or staying home. None for stays.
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
    km: Floats
    weight: Floats
    explores: NDArray[np.bool_] | None


def moves_of(run: Results) -> Iterator[Moves]:
    """Yield a run's stays or steps in pieces of whole residents, each small enough to hold in memory."""
    residents = pd.Index(run.population["resident"])
    for table in run.stay_batches() if has_clock(run) else run.visit_batches():
        if table.empty:
            continue
        ids = table["resident"].to_numpy()
        is_first = np.append(True, ids[1:] != ids[:-1])
        resident = residents.get_indexer(ids[is_first])[is_first.cumsum() - 1]
        place, km = table["poi_id"].array.codes.astype(np.intp), np.zeros(len(table))
        if has_clock(run):
            start_day, end_day = (
                ((table[end] - run.start) / pd.Timedelta(days=1)).to_numpy() for end in ("start", "end")
            )
            purpose, zone = (table[name].array.codes.astype(np.intp) for name in ("intent", "zone"))
            latitude, longitude = row_coordinates(run.city, table)
            km[1:] = haversine_km(latitude[:-1], longitude[:-1], latitude[1:], longitude[1:])
            km[is_first] = 0
            is_trip, explores = ~is_first, None
            is_visit = is_trip & (purpose != HOME)
        else:
            step, is_visit = table["step"].to_numpy(), place >= 0
            start_day, end_day = (step - 1) * 7.0 / STEPS_A_WEEK, step * 7.0 / STEPS_A_WEEK
            purpose = np.where(is_visit, FIRST_CATEGORY + table["category"].array.codes.astype(np.intp), HOME)
            zone = np.where(is_visit, table["zone"].array.codes, table["home_zone"].array.codes).astype(
                np.intp
            )
            km += table["distance_km"].to_numpy()
            is_trip = place != np.where(is_first, -1, np.roll(place, 1))
            explores = table["action"].array.codes == ACTIONS.index("explore")
        weight = table["weight"].to_numpy(np.float64)
        yield Moves(
            resident,
            is_first,
            start_day,
            end_day,
            purpose,
            place,
            zone,
            is_trip,
            is_visit,
            km,
            weight,
            explores,
        )
