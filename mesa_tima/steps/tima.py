"""TIMA as published: its rule at every step, with no clock."""

from typing import Any

import pandas as pd

from mesa_tima import defaults
from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.priors import Priors
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.simulation.tima_rule import TimaRule


class TIMA(TimaRule, MobilityModel):
    """Moves residents by the TIMA paper's rule of exploring and returning, with each persona's priors.

    Args:
        city: A `City`, the path of a saved one, or "example".
        priors: A `Priors`, its path, or a shipped name.
        return_home: Whether home is the first known place, so that a return may lead there.
        **kwargs: The arguments of `TimaRule`, such as `alpha`, and of `MobilityModel`.
    """

    label, registered_as = "TIMA", "tima"

    def __init__(
        self,
        city: City | StrPath,
        priors: Priors | pd.DataFrame | StrPath = defaults.PRIORS,
        *,
        return_home: bool = True,
        **kwargs: Any,
    ) -> None:
        if return_home not in (True, False):
            raise TimaError(f"return_home must be true or false, not {return_home!r}.")
        self.return_home = bool(return_home)
        super().__init__(city, priors, **kwargs)
        if self.calibration is not None:
            self.calibration.check_settings(return_home=self.return_home)
