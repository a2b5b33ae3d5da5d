"""Reading either kind of run, piece by piece, as visits from home zones to places."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.city.areas import area_table, rows_of
from mesa_tima.clock import DAWN_MINUTE
from mesa_tima.metrics.sizes import ResidentRows
from mesa_tima.observed.records import Records
from mesa_tima.observed.sampling import (
    PAPER_DAYS,
    PAPER_RESIDENTS_PER_ZONE,
    PAPER_STEPS,
    SAMPLED,
    thinning_factors,
)
from mesa_tima.observed.tally import Places, Tally, kernel_input
from mesa_tima.results import DayResults, Results, StepResults, has_clock
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, STAY_INTENTS, WORK

# By intent: the block of `Places.with_zones` that holds a stay at no listed place.
_BLOCK_OF_INTENT = np.zeros(len(STAY_INTENTS), np.int32)
_BLOCK_OF_INTENT[FIRST_CATEGORY : FIRST_CATEGORY + len(CATEGORIES)] = 1 + np.arange(len(CATEGORIES))


def stay_intents(stays: pd.DataFrame) -> Rows:
    """Return each stay's position in `STAY_INTENTS`."""
    return rows_of(stays["intent"], pd.Index(STAY_INTENTS))


def stay_places(stays: pd.DataFrame, city: City) -> Rows:
    """Return each stay's row in `Places.with_zones`, or -1 at home."""
    intent = stay_intents(stays)
    place = rows_of(stays["poi_id"], Places.of(city).ids.categories)
    stand_in = _BLOCK_OF_INTENT.take(intent) * len(city.zones) + len(city.pois)
    stand_in += rows_of(stays["zone"], area_table(city).index)
    return np.where(intent == HOME, -1, np.where(place >= 0, place, stand_in))


class RunVisits:
    """A run's visits as the observed data `against` would record them.

    A step model makes a visit in each step at a place. A day model makes one for each day on which a
    resident is at a place away from home, however often they return to it that day, since phone data counts
    a day's visitors. Work, school and other homes count. Weekly patterns and check-ins see only listed
    places, and commutes see each worker's workplace once.

    Attributes:
        places: The table of which the visits' places are rows.
        homes: For each zone, whether the run has residents there.
        notes: Says so if the sample is smaller than the run, once the visits have been read.
        also_read: If set, it is called with each of the run's batches as that is read.
    """

    def __init__(self, run: Results, against: Records | None = None) -> None:
        self._run, self._against = run, against
        self.also_read: Callable[[pd.DataFrame], None] | None = None
        self.places = Places.with_zones(run.city) if has_clock(run) else Places.of(run.city)
        self._rows = ResidentRows(run.population)
        self._home = rows_of(run.population["home_zone"], area_table(run.city).index)
        self.homes = np.bincount(self._home, minlength=len(run.city.zones)) > 0
        weight = run.population["weight"].to_numpy()
        self._sample_factor = thinning_factors(self._home, weight, PAPER_RESIDENTS_PER_ZONE)
        self._sampled: list[Tally] = []
        self.notes: list[str] = []

    @property
    def tallies(self) -> Iterator[Tally]:
        """All the visits, in pieces. Reading them also gathers the `samples`."""
        self._sampled.clear()
        return self._of_days(self._run) if has_clock(self._run) else self._of_steps(self._run)

    @property
    def samples(self) -> Iterator[Tally]:
        """The first week of 10 residents a zone, as in the TIMA paper. Read `tallies` to their end first."""
        yield Tally.joined(self._sampled)

    def _of_steps(self, run: StepResults) -> Iterator[Tally]:
        for table in self._shared(run.visit_batches()):
            visits = self._tally(table, rows_of(table["poi_id"], self.places.ids.categories))
            self._add_to_sample(visits, table["step"].to_numpy() <= PAPER_STEPS)
            yield visits

    def _of_days(self, run: DayResults) -> Iterator[Tally]:
        from mesa_tima.metrics.kernels import first_in_group  # Numba is slow to import

        def is_first(group: np.ndarray, place: Rows) -> np.ndarray:
            inputs = kernel_input(group, np.int64), kernel_input(place, np.int32)
            return first_in_group(*inputs, len(self.places))

        first_dawn = (run.start + pd.Timedelta(minutes=DAWN_MINUTE)).to_datetime64()
        week_end = (run.start + pd.Timedelta(days=PAPER_DAYS)).to_datetime64()
        for stays in self._shared(run.stay_batches()):
            place = stay_places(stays, run.city)
            if self._against and self._against.kind != "flows":
                place[place >= self.places.n_listed] = -1
            visits, start = self._tally(stays, place), stays["start"].to_numpy()
            day = (start - first_dawn) // np.timedelta64(1, "D")
            is_counted = is_first((visits.person << 20) + day, place)
            visits_once = replace(visits, place=np.where(is_counted, place, -1))
            self._add_to_sample(visits_once, start < week_end)
            if self._against and self._against.commutes:
                is_counted = is_first(visits.person, np.where(stay_intents(stays) == WORK, place, -1))
                visits_once = replace(visits, place=np.where(is_counted, place, -1))
            yield visits_once

    def _shared(self, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for table in batches:
            if self.also_read:
                self.also_read(table)
            yield table

    def _tally(self, table: pd.DataFrame, place: Rows) -> Tally:
        person = self._rows.of(table)
        return Tally(person, self._home.take(person), place, np.ones(len(table)), table["weight"].to_numpy())

    def _add_to_sample(self, visits: Tally, is_in_first_week: np.ndarray) -> None:
        is_sampled = is_in_first_week & (self._sample_factor.take(visits.person) > 0)
        if not is_sampled.all():
            self.notes = [SAMPLED]
        sample = visits.take(is_sampled).summed(len(self.places))
        self._sampled.append(replace(sample, weight=sample.weight * self._sample_factor[sample.person]))
