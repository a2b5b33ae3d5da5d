"""The base of the day models whose plans a language model writes."""

import functools
from numbers import Integral
from typing import Any

from mesa_tima import defaults
from mesa_tima.city import City
from mesa_tima.days.planning.planned_model import PlannedModel
from mesa_tima.days.planning.plans import plan_days
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import LLM, Cost, as_llm


class PromptedModel(PlannedModel):
    """Asks a language model for each profile's plans, before the first step. Replies are cached.

    Args:
        city: A `City`, the path of a saved one, or "example".
        trajectories: The template people's days, or their file.
        llm: The name of an Ollama model, or an `LLM`.
        host: The server of a model that is given by name.
        plans_per_profile: From 2 to 7. One is for the weekend, or two from 6 up.
        max_profiles: Ask for only this many of the commonest profiles. Each other follows the most similar.
        **kwargs: The arguments of `PlannedModel`.
    """

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any,
        *,
        llm: LLM | str = defaults.LLM,
        host: str | None = None,
        plans_per_profile: int = defaults.PLANS_PER_PROFILE,
        max_profiles: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.days, self.plans_per_profile = plan_days(plans_per_profile), plans_per_profile
        if max_profiles is not None and not (isinstance(max_profiles, Integral) and max_profiles >= 2):
            raise TimaError(f"max_profiles must be a whole number from 2, not {max_profiles!r}.")
        self.max_profiles = max_profiles
        self.llm = as_llm(llm, host)
        super().__init__(city, trajectories, **kwargs)

    def language_models(self) -> list[LLM]:
        """List the language models whose cost counts as this model's."""
        return [self.llm]

    def begin(self) -> None:
        """Start everyone's first plan, and add the language models' costs to `diagnostics`."""
        super().begin()
        cost = functools.reduce(Cost.plus, (llm.cost for llm in self.language_models()))
        self.diagnostics |= {f"llm_{name}": amount for name, amount in cost._asdict().items()}
