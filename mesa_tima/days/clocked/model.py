"""TIMA with a clock: real diaries say what residents do and when, and TIMA's rule says where outings go."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats
from mesa_tima.city import City, as_city
from mesa_tima.days.clocked.agendas import Agendas
from mesa_tima.days.clocked.allowances import unlisted_places
from mesa_tima.days.clocked.destinations import supply
from mesa_tima.days.clocked.diaries import match_diaries, with_start_hours
from mesa_tima.days.rhythm import Rhythm
from mesa_tima.files.outputs import StrPath
from mesa_tima.observed.surveys import as_survey
from mesa_tima.observed.timed.trajectories import as_trajectories
from mesa_tima.population import Population, day_points
from mesa_tima.priors import Priors
from mesa_tima.priors.columns import INTEREST
from mesa_tima.scenarios import EFFECTS
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.simulation.crowd import BY_PRIORS, BY_USER
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.selection import Selection
from mesa_tima.simulation.tima_rule import TimaRule
from mesa_tima.simulation.whole_days import needs_every_step, run_whole_days
from mesa_tima.vocabulary import CATEGORIES, PERSONA

logger = logging.getLogger(__name__)

# The most by which priors multiply a category's outings.
_MOST_FREQUENCY = 3.0
# `run_model` advances about this many resident-days at once, so that its progress bar moves.
_RESIDENT_DAYS_AT_ONCE = 2_000_000


class ClockedTIMA(TimaRule, DayModel):
    """Each resident lives real diaries of similar people, and picks each outing's place by TIMA's rule.

    It takes the arguments of `DayModel`, and `priors`, `alpha` and `calibration` as `TIMA` does.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: Real people's days, whose start hours the stays then follow.
        priors: A `Priors`, its path, or a shipped name. Any but routine ones also change how often
            people go out.
        survey: A travel survey, as a path or a data frame, in place of the shipped diaries.
    """

    label, registered_as = "TIMA with a clock", "clocked-tima"
    movement: Agendas  # type: ignore[assignment]

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any = None,
        priors: Priors | pd.DataFrame | StrPath = "routine",
        *,
        survey: Any = None,
        **kwargs: Any,
    ) -> None:
        city = as_city(city, kwargs.get("within"))
        self.trajectories = None if trajectories is None else as_trajectories(trajectories, city)
        self.survey = None if survey is None else as_survey(survey)
        self._matched = match_diaries(self.survey)
        super().__init__(city, priors, **kwargs)
        if self._given_d_max_km is not None or self.opportunity != "presence":
            logger.warning("d_max_km and opportunity change nothing here: diaries say what an outing is for.")

    @property
    def honours(self) -> Collection[str]:
        """The keys of `scenarios.EFFECTS` that it can follow: all."""
        return EFFECTS

    def _start_diary(self, population: Population, n_stays: int) -> Any:
        diaries = self._matched.diaries
        if self.trajectories is not None:
            diaries = with_start_hours(self._matched, Rhythm.fit(self.trajectories))
        return Agendas(
            self.city, population, diaries._replace(first_weekday=self.start.day_of_week), self.seed, n_stays
        )

    def _other_places(self) -> pd.DataFrame:
        points = day_points(self.city)
        sites = points.loc[points["role"].isin(["work", "school"]), ["zone", "category", "kind", "id"]]
        return pd.concat([sites, unlisted_places(self.city)], ignore_index=True)

    def begin(self) -> None:
        """Say what stands in for whatever the city's places or the user's survey lack."""
        self.notes = []
        if unlisted := supply(self.city).unlisted:
            self.notes.append(
                f"No listed place serves these outings, so they go to zones with jobs: {', '.join(unlisted)}."
            )
        if self._matched.borrowed:
            lacking = "; ".join(self._matched.borrowed)
            self.notes.append(
                f"The survey has no days of these, so the shipped diaries serve them: {lacking}."
            )
            logger.warning(self.notes[-1])

    def manifest_entries(self) -> dict[str, Any]:
        """Return what a run folder's manifest says of this model, besides its settings."""
        return super().manifest_entries() | {"notes": self.notes}

    # Priors and closures

    def behaviour(self) -> Behaviour:
        """Turn the priors and the calibration into rules by zone, and factors on how often people go out."""
        behaviour, zones = super().behaviour(), self.city.zones
        income, race = (zones[name].array.codes + 1 for name in ("income", "race"))
        mass: Any = 1.0
        if self.calibration is not None:
            attractiveness = self.calibration.attractiveness
            mass = attractiveness.reindex(zones[attractiveness.index.name], fill_value=1.0).to_numpy()
        affinity_class = income * (len(PERSONA["race"]) + 1) + race
        return replace(
            behaviour, pool_weight=self._frequency(behaviour), mass=mass, affinity_class=affinity_class
        )

    def _frequency(self, behaviour: Behaviour) -> Floats:
        """Find, by [group, category], each interest over the same persona's under the routine priors."""
        listed, choice = self._priors_today()
        member = np.zeros(len(behaviour.parameters), np.intp)
        member[np.asarray(behaviour.group)] = np.arange(len(self.population))
        routine = Priors.load("routine").for_personas(self._personas(member))
        frequency = behaviour.parameters[list(INTEREST)].to_numpy() / routine[list(INTEREST)].to_numpy()
        # Another language model's ordinary week is as ordinary as the shipped one, whatever its scale.
        is_routine = np.array([priors.name == "inferred routine" for priors in listed])
        frequency[is_routine[choice[member]]] = 1
        return frequency.clip(max=_MOST_FREQUENCY)

    def _behaviour_today(self) -> Behaviour:
        behaviour = super()._behaviour_today()
        self.movement.set_categories_closed(CATEGORIES, BY_PRIORS, False)
        self.movement.set_categories_closed(list(self._closed_categories), BY_PRIORS, True)
        return behaviour

    def close(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Close places. A whole category's schools, workplaces and outings outside `city.pois` close with it.

        Args:
            places: Agents, ids or a mask over `city.pois`. By default all.
            category: Only those of these categories.
        """
        category = category if category is None or isinstance(category, str) else list(category)
        super().close(places, category=category)
        if places is None:
            self.movement.set_categories_closed(CATEGORIES if category is None else category, BY_USER, True)

    def reopen(self, places: Selection = None, *, category: str | Iterable[str] | None = None) -> None:
        """Reopen places, whatever closed them. The arguments are those of `close`."""
        category = category if category is None or isinstance(category, str) else list(category)
        super().reopen(places, category=category)
        if places is None:
            named = CATEGORIES if category is None else category
            self.movement.set_categories_closed(named, BY_USER | BY_PRIORS, False)

    # Time

    def _move_all(self) -> None:
        self.movement.advance()

    def _keep_in(self, is_idle: NDArray[np.bool_]) -> None:
        self.movement.set_idle(is_idle)
        self.movement.advance()

    def move_one(self, row: int) -> None:
        """Make one resident's moves of these ten minutes, as `Resident.step` does."""
        self._has_stepped[row] = True
        self.movement.advance(row)

    def run_model(self) -> None:
        """Run to the end. Unless something must act or report at every step, whole days are run at once."""
        if needs_every_step(self, ClockedTIMA):
            super().run_model()
        else:
            run_whole_days(self, max(_RESIDENT_DAYS_AT_ONCE // len(self.population), 1))
