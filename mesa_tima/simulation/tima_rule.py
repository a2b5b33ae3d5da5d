"""TIMA's rule: exploration and preferential return, with each persona's priors (Eq. 10 to 16, and 20)."""

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima import defaults
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.priors import Priors, as_priors
from mesa_tima.priors.calibration import as_calibration
from mesa_tima.priors.columns import EXPLORATION, INTEREST
from mesa_tima.simulation.behaviour import ALPHA_RANGE, Behaviour, Opportunity, at_places, category_pools
from mesa_tima.simulation.crowd import BY_PRIORS
from mesa_tima.simulation.selection import Selection
from mesa_tima.vocabulary import AGES, NOT_EMPLOYED, PERSONA

_KNOWN_PER_COLUMN = 5


def _copied(priors: Priors | pd.DataFrame | StrPath) -> Priors:
    """Priors that later edits to the user's table cannot change."""
    return deepcopy(priors) if isinstance(priors, Priors) else as_priors(priors)


class TimaRule:
    """Gives a step model or a day model TIMA's way of choosing places. List it before the model's base.

    Args:
        city: A `City`, the path of a saved one, or "example".
        priors: A `Priors`, its path, or a shipped name.
        alpha: The distance exponent, before each persona's multiplier.
        d_max_km: How near a category must be to come to mind. By default the city's own.
        opportunity: "presence" is Eq. 14; "count" also weighs a category by its places within `d_max_km`.
        calibration: A `Calibration` or its path.
        **kwargs: The arguments of the model's base.
    """

    return_home = False  # whether home is the first known place, so that a return may lead there
    # These are the model's.
    city: City
    population: pd.DataFrame
    movement: Any
    _follow: Callable[[Any], None]
    resident_rows: Callable[[Selection], NDArray[np.intp]]

    def __init__(
        self,
        city: City | StrPath,
        priors: Priors | pd.DataFrame | StrPath = defaults.PRIORS,
        *,
        alpha: float = 2.0,
        d_max_km: float | None = None,
        opportunity: Opportunity = "presence",
        calibration: Any = None,
        **kwargs: Any,
    ) -> None:
        if not (isinstance(alpha, int | float | np.number) and ALPHA_RANGE[0] <= alpha <= ALPHA_RANGE[1]):
            raise TimaError(f"alpha must be from {ALPHA_RANGE[0]} to {ALPHA_RANGE[1]:g}, not {alpha!r}.")
        if d_max_km is not None and not (
            isinstance(d_max_km, int | float | np.number) and 0 < d_max_km < np.inf
        ):
            raise TimaError(f"d_max_km must be a positive distance, not {d_max_km!r}.")
        if opportunity not in get_args(Opportunity):
            raise TimaError(f"opportunity must be 'presence' or 'count', not {opportunity!r}.")
        if calibration is not None:
            calibration = as_calibration(calibration)
        self.priors, self.calibration = _copied(priors), calibration
        self.alpha, self.opportunity = float(alpha), opportunity
        self._given_d_max_km = d_max_km
        self._priors_in_use = [self.priors]
        self._priors_of_resident: Any = 0
        self._closed_categories: set[str] = set()
        super().__init__(city, **kwargs)  # type: ignore[call-arg]
        if calibration is not None:
            calibration.check_settings(alpha=alpha, opportunity=opportunity)
            if self.d_max_km != (calibration.fitted_with.get("d_max_km") or self.city.d_max_km):
                calibration.check_settings(d_max_km=d_max_km)

    @property
    def honours(self) -> Collection[str]:
        """The keys of `scenarios.EFFECTS` that it can follow."""
        return {*super().honours, "priors"}  # type: ignore[misc]

    @property
    def d_max_km(self) -> float:
        """How near a category must be to come to mind."""
        return float(self._given_d_max_km or self.city.d_max_km)

    def set_priors(self, priors: Priors | pd.DataFrame | StrPath, residents: Selection = None) -> None:
        """Make residents (by default all) follow other priors from the next move on.

        They keep the places that they know. The priors' closures hold for as long as anyone follows them.
        """
        choices = [*self._priors_in_use, _copied(priors)]
        choice = np.full(len(self.population), self._priors_of_resident)
        choice[self.resident_rows(residents)] = len(choices) - 1
        in_use, self._priors_of_resident = np.unique(choice, return_inverse=True)
        self._priors_in_use = [choices[i] for i in in_use]
        self.priors = self._priors_in_use[0]
        self.is_repeatable = False
        self._follow(self.movement.conditions)

    def _priors_today(self) -> tuple[list[Priors], NDArray[np.intp]]:
        """List the model's priors and its scenario's, and give each resident's place in that list."""
        listed, conditions = list(self._priors_in_use), self.movement.conditions
        choice = np.full(len(self.population), self._priors_of_resident)
        if conditions is not None:
            for priors in dict.fromkeys(filter(None, conditions.priors)):
                follows = np.array([each is priors for each in conditions.priors])
                choice[follows[conditions.group]] = len(listed)
                listed.append(priors)
        return listed, choice

    def _behaviour_today(self) -> Behaviour:
        closed = {category for priors in self._priors_today()[0] for category in priors.closed}
        for category in closed ^ self._closed_categories:
            self.movement.set_closed(self.city.pois["category"] == category, BY_PRIORS, category in closed)
        self._closed_categories = closed
        return self.behaviour()

    def behaviour(self) -> Behaviour:
        """Turn the priors and the calibration into the engine's rules."""
        parameters, group = self._group_parameters()
        alpha = self.alpha * (self.calibration.alpha_factor if self.calibration else 1)
        parameters["alpha"] = np.clip(alpha * parameters["alpha_multiplier"], *ALPHA_RANGE)
        # A class of places is an income level and a dominant race. Unknown comes first, and is neutral.
        income, race = (
            np.insert(parameters[[f"{name}_{value}" for value in PERSONA[name]]].to_numpy(), 0, 1, axis=1)
            for name in ("income", "race")
        )
        income_code, race_code = (at_places(self.city, name).array.codes + 1 for name in ("income", "race"))
        behaviour = Behaviour(
            parameters,
            group,
            exploration=parameters[list(EXPLORATION)],
            known_per_column=_KNOWN_PER_COLUMN,
            return_home=self.return_home,
            pools=category_pools,
            pool_weight=parameters[list(INTEREST)],
            opportunity=self.opportunity,
            d_max_km=self.d_max_km,
            affinity_class=income_code * race.shape[1] + race_code,
            affinity=(income[:, :, None] * race[:, None, :]).reshape(len(parameters), -1),
        )
        if self.calibration is None:
            return behaviour
        return replace(
            behaviour,
            pool_weight=behaviour.pool_weight * self.calibration.category_factor,
            mass=self.calibration.place_mass(self.city),
            band_edges_km=self.calibration.band_edges_km,
            band_factor=self.calibration.band_factor,
        )

    def _group_parameters(self) -> tuple[pd.DataFrame, NDArray[np.intp]]:
        """Return a row for each pair of priors and persona that occurs, and each resident's row."""
        listed, choice = self._priors_today()
        code = choice.astype(np.int64)
        for name, values in PERSONA.items():
            code = code * (len(values) + 1) + self.population[name].array.codes + 1
        group = np.cumsum(np.bincount(code) > 0)[code] - 1
        member = np.zeros(group.max() + 1, np.intp)
        member[group] = np.arange(len(group))
        tables = [
            priors.for_personas(self._personas(member[choice[member] == i]))
            for i, priors in enumerate(listed)
        ]
        return pd.concat(tables, ignore_index=True), group

    def _personas(self, rows: NDArray[np.intp]) -> pd.DataFrame:
        """Return some residents' personas. The priors have none for a minor with a job."""
        personas = self.population[list(PERSONA)].iloc[rows]
        is_minor = (personas["age"] == AGES[0]) & personas["industry"].notna()
        return personas.assign(industry=personas["industry"].mask(is_minor, NOT_EMPLOYED))
