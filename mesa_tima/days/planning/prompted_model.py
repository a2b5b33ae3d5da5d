"""The base of the day models whose plans a language model writes."""

import functools
from typing import Any

from mesa_tima.city import City
from mesa_tima.days.planning.planned_model import PlannedModel
from mesa_tima.days.planning.plans import plan_days
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import DEFAULT_MODEL, LLM, Cost, as_llm


class PromptedModel(PlannedModel):
    """Takes `PlannedModel`'s arguments, and these.

    Args:
        llm, host: the Ollama model and its server, or an `LLM`.
        plans_per_profile: from 2 to 7.
    """

    def __init__(
        self,
        city: City | StrPath,
        trajectories: Any,
        *,
        llm: LLM | str = DEFAULT_MODEL,
        host: str | None = None,
        plans_per_profile: int = 4,
        max_profiles: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.days, self.plans_per_profile = plan_days(plans_per_profile), plans_per_profile
        self.max_profiles = max_profiles
        self.llm = as_llm(llm, host)
        super().__init__(city, trajectories, **kwargs)

    def languages(self) -> list[LLM]:
        """The language models whose cost counts as this model's."""
        return [self.llm]

    def begin(self) -> None:
        super().begin()
        cost = functools.reduce(Cost.plus, (llm.cost for llm in self.languages()))
        self.diagnostics |= {f"llm_{name}": amount for name, amount in cost._asdict().items()}
