"""A simulator's stays as check-ins would show them, read piece by piece."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.areas import labelled
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.files.tables import Source
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.catalogue import CATALOGUE
from mesa_tima.metrics.days import changes, counted_rows
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.run_visits import stay_intents, stay_places
from mesa_tima.observed.tally import Places
from mesa_tima.observed.timed.stay_tables import read_stays
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.results import DayResults
from mesa_tima.vocabulary import HOME, INTENTS, STAY_INTENTS

# The paper has eight intents. Check-ins at other people's homes are left out, so those stays are too.
_PAPER_INTENTS = {"school": "education", "visit": "home"}
_PAPER_INTENT = np.array([INTENTS.index(_PAPER_INTENTS.get(name, name)) for name in STAY_INTENTS], np.int8)
_AXES = ["latitude", "longitude"]
_SAME_PLACE_KM = 0.1
_MIN_SHARE_AT_KNOWN_VENUES = 0.5


@dataclass(frozen=True, eq=False)
class Generated:
    """A simulator's days that count.

    Attributes:
        visits: The days, or a random sample of them. `person` and `place` are numbered as in the observed
            data, and those that it lacks have the numbers after its last.
        n_days: The number of days that count, before any sampling.
        visits_a_day: Their weighted mean number of visits.
        counted_share: Their weighted share of all the simulated days.
        known_share: The share of the observed visits that are at a venue that the simulator has.
    """

    visits: pd.DataFrame
    n_days: int
    visits_a_day: float
    counted_share: float
    known_share: float

    @classmethod
    def of_run(cls, run: DayResults, observed: Trajectories, max_days: int | None = None) -> Generated:
        """Read a day run, and keep at most `max_days` of its days."""
        listed, ids = getattr(run, "people", None), pd.Series(dtype=object)
        if isinstance(listed, pd.DataFrame) and "person" in listed:
            ids = listed["person"].set_axis(1 + np.arange(len(listed)))
        return cls._of(run.stay_batches(), ids, run.city, observed, max_days)

    @classmethod
    def of_table(cls, source: Source, city: City, observed: Trajectories, max_days: int | None) -> Generated:
        """Read another simulator's table of stays, and keep at most `max_days` of its days."""
        stays, ids, city = read_stays(source, (observed.venue_city, city))
        return cls._of([stays], pd.Series(ids), city, observed, max_days)

    @classmethod
    def _of(
        cls,
        batches: Iterable[pd.DataFrame],
        ids: pd.Series,
        city: City,
        observed: Trajectories,
        max_days: int | None,
    ) -> Generated:
        """Read stays. `ids` gives, by resident, the id of the observed person whom they stand for."""
        sample = _DaySample(city, observed.min_visits, max_days)
        for stays in batches:
            sample.add(stays)
        kept = sample.kept().sort_values(["resident", "minute"], kind="stable", ignore_index=True)
        resident, residents = pd.factorize(kept["resident"])
        venues = observed.venue_city.pois
        venue = _same_places(city.pois, venues)
        visits = pd.DataFrame(
            {
                "person": _numbered(ids.reindex(residents), observed.people["person"])[resident],
                "date": (kept["minute"].to_numpy() // DAY_MINUTES).astype("datetime64[D]"),
                "minute": kept["minute"] % DAY_MINUTES,
                "intent": labelled(kept["intent"].to_numpy(), pd.CategoricalDtype(INTENTS)),
                "place": _venue_numbers(kept, venue, venues),
                **kept[[*_AXES, "weight"]],
            }
        )
        visits = visits.sort_values("person", kind="stable", ignore_index=True)
        known = np.isin(
            observed.visits["place"][observed.visits["place"] >= 0], np.append(venue, visits["place"])
        )
        return cls(
            visits,
            sample.n_days,
            ratio(sample.visit_weight, sample.counted_day_weight),
            ratio(sample.counted_day_weight, sample.day_weight),
            ratio(float(known.sum()), len(known)),
        )

    @property
    def undefined(self) -> list[str]:
        """The scores that compare places by identity, if the simulator's places are not the data's."""
        if self.known_share >= _MIN_SHARE_AT_KNOWN_VENUES:
            return []
        return [name for name, metric in CATALOGUE.items() if "venues" in metric.needs]


class _DaySample:
    """Counts every day of the stays that it is given, and keeps a random sample of them.

    This is priority sampling: a day's lot is a uniform number over its weight, the days with the lowest lots
    are kept, and each then weighs at least 1 over the first lot that was left out.
    """

    def __init__(self, city: City, min_visits: int, max_days: int | None) -> None:
        self.city, self.min_visits, self.max_days = city, min_visits, max_days
        self.n_days, self.visit_weight, self.counted_day_weight, self.day_weight = 0, 0.0, 0.0, 0.0
        self._parts: list[pd.DataFrame] = []
        self._lowest_lots = np.empty(0)
        self._bar = np.inf

    def add(self, stays: pd.DataFrame) -> None:
        resident, weight = stays["resident"].to_numpy(np.int64), stays["weight"].to_numpy()
        minute, place = _minutes(stays["start"]), stay_places(stays, self.city)
        day, intent = minute // DAY_MINUTES, _PAPER_INTENT.take(stay_intents(stays))
        firsts = np.flatnonzero(changes(resident))
        last_minute = _minutes(np.maximum.reduceat(stays["end"].to_numpy(), firsts))
        self.day_weight += np.maximum(np.ceil(last_minute / DAY_MINUTES) - day[firsts], 1) @ weight[firsts]

        away = np.flatnonzero(intent != HOME)
        day_key = ((resident << 20) + day).take(away)
        points = [stays[axis].to_numpy().take(away) for axis in _AXES if axis in stays]
        moves = changes(place.take(away), intent.take(away), *points)
        counted = counted_rows(changes(day_key), moves, self.min_visits)
        rows, day_key = away.take(counted), day_key.take(counted)
        firsts = np.flatnonzero(changes(day_key))
        n_visits, day_weight = np.diff(firsts, append=len(rows)), weight.take(rows.take(firsts))
        self.n_days += len(firsts)
        self.counted_day_weight += day_weight.sum()
        self.visit_weight += day_weight @ n_visits

        # A lot depends on the resident and the date alone, so the pieces in which a run comes do not matter.
        lots = pd.util.hash_array(day_key.take(firsts)) / 2.0**64 / day_weight
        self._lower_the_bar(lots)
        is_kept = lots < self._bar
        rows = rows[np.repeat(is_kept, n_visits)]
        at = stays.iloc[rows] if points else Places.with_zones(self.city).table.iloc[place[rows]]
        columns = {"resident": resident, "minute": minute, "intent": intent, "place": place, "weight": weight}
        part = {name: values[rows] for name, values in columns.items()}
        part |= {axis: at[axis].to_numpy(np.float64) for axis in _AXES}
        self._parts.append(pd.DataFrame(part | {"lot": np.repeat(lots[is_kept], n_visits[is_kept])}))

    def _lower_the_bar(self, lots: Floats) -> None:
        if self.max_days is None:
            return
        self._lowest_lots = np.append(self._lowest_lots, lots[lots < self._bar])
        if len(self._lowest_lots) > self.max_days:
            self._lowest_lots = np.partition(self._lowest_lots, self.max_days)[: self.max_days + 1]
            self._bar = self._lowest_lots.max()

    def kept(self) -> pd.DataFrame:
        days = pd.concat([part[part["lot"] < self._bar] for part in self._parts])
        return days.assign(weight=days["weight"].clip(lower=1 / self._bar))


def _minutes(times: ArrayLike) -> np.ndarray:
    return np.asarray(times).astype("datetime64[m]").view(np.int64)


def _numbered(ids: pd.Series, known: pd.Series, is_eligible: ArrayLike = True) -> Rows:
    """Return each id's position among the `known`, or else a number of its own after theirs."""
    rows = pd.Index(known).get_indexer(ids)
    return np.where((rows >= 0) & is_eligible, rows, len(known) + np.arange(len(ids)))


def _same_places(pois: pd.DataFrame, venues: pd.DataFrame) -> Rows:
    """Give a city's places the venues' numbers. Ids may agree by chance, so positions must agree too."""
    namesakes = venues.set_index("poi_id").reindex(pois["poi_id"])
    gap_km = haversine_km(pois["latitude"], pois["longitude"], namesakes["latitude"], namesakes["longitude"])
    return _numbered(pois["poi_id"], venues["poi_id"], gap_km <= _SAME_PLACE_KM)


def _venue_numbers(visits: pd.DataFrame, venue_of_place: Rows, venues: pd.DataFrame) -> Rows:
    """Give the visits' places the venues' numbers. An unlisted one is known by its point."""
    is_listed = visits["place"].to_numpy() < len(venue_of_place)
    numbers = venue_of_place.take(visits["place"].to_numpy(), mode="clip")
    points = pd.concat([venues[_AXES], visits.loc[~is_listed, _AXES]], ignore_index=True).astype(np.float32)
    first_there = points.index.to_series().groupby([points[axis] for axis in _AXES]).transform("min")
    unlisted = first_there.to_numpy()[len(venues) :]
    numbers[~is_listed] = np.where(unlisted < len(venues), unlisted, unlisted + len(venue_of_place))
    return numbers
