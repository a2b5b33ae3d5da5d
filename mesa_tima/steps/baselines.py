"""The four baselines of the TIMA paper, with its parameter values."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

from mesa_tima.city import City
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.errors import TimaError
from mesa_tima.simulation.behaviour import Behaviour, at_places
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.vocabulary import LEVELS


class Gravity(MobilityModel):
    """Every step is a fresh draw by the population of a place's zone over its distance (Zipf 1946)."""

    label, registered_as = "Gravity", "gravity"
    alpha = 1.0

    def behaviour(self) -> Behaviour:
        """Draw every place afresh, by its zone's population over its distance."""
        parameters = pd.DataFrame({"alpha": [self.alpha]})
        return Behaviour(parameters, has_memory=False, mass=at_places(self.city, "population"))


class EPR(MobilityModel):
    """Explore with probability ρS^-γ, to any new place alike; otherwise return (Song et al. 2010)."""

    label, registered_as = "EPR", "epr"
    alpha, rho, gamma = 0.0, 0.6, 0.21

    def behaviour(self) -> Behaviour:
        """Explore less as more places are known, with no regard to distance."""
        n_known = np.maximum(np.arange(len(self.city.pois) + 2), 1)
        parameters = pd.DataFrame({"alpha": [self.alpha], "rho": self.rho, "gamma": self.gamma})
        return Behaviour(parameters, exploration=self.rho * n_known ** -float(self.gamma))


class DensityEPR(EPR):
    """EPR that explores by zone population over distance squared (Pappalardo et al. 2015)."""

    label, registered_as = "d-EPR", "d-epr"
    alpha = 2.0

    def behaviour(self) -> Behaviour:
        """Explore as EPR does, by a zone's population over its distance squared."""
        return replace(super().behaviour(), mass=at_places(self.city, "population"))


def _income_pools(city: City) -> list[NDArray[np.intp]]:
    """List the places of each income level, then those not of each."""
    is_level = at_places(city, "income").cat.codes.to_numpy() == np.arange(len(LEVELS))[:, None]
    return [np.flatnonzero(row) for row in (*is_level, *~is_level)]


class SocialEPR(EPR):
    """EPR that explores outside its own income level with probability σ (Moro et al. 2021)."""

    label, registered_as = "Social-EPR", "social-epr"
    # The Beta law of σ by income level. The paper gives none for the middle one, which lies halfway.
    sigma_laws = ((2.0, 1.5), (3.5, 1.25), (5.0, 1.0))

    def behaviour(self) -> Behaviour:
        """Explore as EPR does, with each resident's own chance of leaving their income level."""
        level = self.population["income"].cat.codes.to_numpy()
        if (level < 0).any():
            raise TimaError(f"Social-EPR needs incomes, and the census of {self.city.name} has none.")
        rows = np.arange(len(level))
        before_first_step = branch(self.movement.state.key, np.zeros(1, np.uint64))
        sigma = betaincinv(*np.array(self.sigma_laws)[level].T, as_uniform(before_first_step))
        pool_weight = np.zeros((len(level), 2 * len(LEVELS)))
        pool_weight[rows, level], pool_weight[rows, len(LEVELS) + level] = 1 - sigma, sigma
        epr = super().behaviour()
        parameters = pd.DataFrame(epr.parameters.iloc[0].to_dict() | {"sigma": sigma})
        return replace(epr, parameters=parameters, group=rows, pools=_income_pools, pool_weight=pool_weight)
