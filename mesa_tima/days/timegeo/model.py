"""TimeGeo (Jiang et al. 2016): a weekly rhythm says when to move, and rank-based exploration where."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City, as_city
from mesa_tima.days.planning.placement import draw_workplaces
from mesa_tima.days.timegeo.timing import N_TIMETABLES, OTHER, fit_chain, leave_minutes, next_intents
from mesa_tima.engine.ranks import places_at_ranks, rank_places
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.day_model import DAY_MINUTES, DayModel
from mesa_tima.simulation.diary import travel_minutes
from mesa_tima.simulation.whole_days import needs_every_step, run_whole_days
from mesa_tima.vocabulary import WORK


class TimeGeo(DayModel):
    """Sends residents on tours from home around their working hours, as in Jiang et al. (2016).

    Knowing S places, a resident explores with probability ρS^-γ, to the k-th nearest new place with a chance
    in proportion to k^-`rank_exponent`. Otherwise they return to a place by their visits to it.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: Real people's days, or their file. One set of constants is fitted to all of them.
        **kwargs: The arguments of `DayModel`.
    """

    label, registered_as = "TimeGeo", "timegeo"
    work_rows: Rows
    rho, gamma, rank_exponent = 0.6, 0.21, 0.86

    def __init__(self, city: City | StrPath, trajectories: Any, **kwargs: Any) -> None:
        if trajectories is None:
            raise TimaError("TimeGeo is fitted to template users, so it needs trajectories (--trajectories).")
        within = as_city(city, kwargs.get("within"))
        self.trajectories = templates = as_trajectories(trajectories, within)
        self._chain, constants = within.cached(
            ("TimeGeo", templates.fingerprint), lambda: fit_chain(templates)
        )
        self.diagnostics = dict(constants)
        super().__init__(city, **kwargs)

    def behaviour(self) -> Behaviour:
        """Remember visited places, and show the three constants as each resident's `parameters`."""
        constants = {name: getattr(self, name) for name in ("rho", "gamma", "rank_exponent")}
        return Behaviour(pd.DataFrame({"alpha": [0.0], **constants}))

    def begin(self) -> None:
        """Give everyone a working week and a workplace, or none, and set when they first leave home."""
        diary, rows = self.diary, np.arange(len(self.population))
        self._timetable = (diary.uniform(rows) * N_TIMETABLES).astype(np.intp)
        workers = np.flatnonzero(np.diff(self._chain.timetables.first)[self._timetable])
        self.work_rows = np.full(len(rows), -1)
        if len(workers):
            homes, keys = diary.state.home[workers], diary.state.key[workers]
            self.work_rows[workers] = draw_workplaces(self.city, self.trajectories, homes, keys)
        self._ranking = rank_places(diary.tables.forest, diary.tables.masses)
        self._rank_weights = np.append(
            0, np.arange(1, len(self.city.pois) + 1) ** -self.rank_exponent
        ).cumsum()
        self._minutes_since_monday = self.start.day_of_week * DAY_MINUTES
        self._planned_minute = np.zeros(len(rows), np.int64)
        self._schedule(rows, diary.arrive_minute)

    def run_model(self) -> None:
        """Run to the end. Unless something must act or report at every step, whole days are run at once."""
        if needs_every_step(self, TimeGeo):
            super().run_model()
        else:
            run_whole_days(self)

    def depart(self, rows: Rows) -> None:
        """Send residents home, to work or to another place, and draw when they next leave."""
        diary, now = self.diary, self.diary.leave_minute[rows]
        # Whoever was kept home past their time draws a new wait, or a lockdown would end in a stampede.
        is_on_time = now <= self._planned_minute[rows]
        if len(movers := rows[is_on_time]):
            intents = next_intents(*self._situation(movers, now[is_on_time]))
            places = np.where(intents == WORK, self.work_rows[movers], -1)
            places[intents == OTHER] = self._places_to_go(movers[intents == OTHER])
            categories = OTHER + self.city.pois["category"].array.codes[places]
            diary.go(movers, places, np.where(intents == OTHER, categories, intents))
        self._schedule(rows, np.maximum(diary.arrive_minute[rows], now))

    def _schedule(self, rows: Rows, since: NDArray[np.int64]) -> None:
        minutes = leave_minutes(*self._situation(rows, since)) - self._minutes_since_monday
        self.diary.leave_minute[rows] = self._planned_minute[rows] = minutes

    def _situation(self, rows: Rows, minute: NDArray[np.int64]) -> tuple[Any, ...]:
        """Gather the arguments of `leave_minutes` and `next_intents`."""
        diary = self.diary
        commute = travel_minutes(diary.distance_km(diary.state.position[rows], self.work_rows[rows].clip(0)))
        minute = minute + self._minutes_since_monday
        return self._chain, self._timetable[rows], diary.intent[rows], minute, commute, diary.uniform(rows)

    def _places_to_go(self, rows: Rows) -> Rows:
        """Explore or return, or do the other where one is impossible. -1 where both are."""
        diary = self.diary
        returns = diary.revisit(rows)
        chance = self.rho * np.maximum(diary.state.n_known[rows], 1) ** -self.gamma
        explores = (diary.uniform(rows) < chance) | (returns < 0)
        places = np.full(len(rows), -1)
        places[explores] = self.explore(rows[explores])
        return np.where(places < 0, returns, places)

    def explore(self, rows: Rows) -> Rows:
        """Draw an open place that each resident does not know, by its rank in distance. It moves nobody.

        Returns:
            Rows of `city.pois`, with -1 for those who know every open place.
        """
        diary, (forest, masses, _) = self.diary, self.diary.tables
        if self._ranking.masses is not masses:  # places have closed or reopened
            self._ranking = rank_places(forest, masses)
        n_new = masses.pool_size[0] - diary.state.n_known[rows]
        if masses.pool_size[0] < len(diary.is_open):
            known = diary.state.known[rows]
            n_new += ((known >= 0) & ~diary.is_open[known]).sum(axis=1)
        ranks = self._rank_weights.searchsorted(diary.uniform(rows) * self._rank_weights[n_new], "right")
        return places_at_ranks(forest, self._ranking, diary.state, rows, ranks)
