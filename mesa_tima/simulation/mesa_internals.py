"""Every use of a private name of Mesa or Mesa-Geo. Each has a test, which fails if a release changes it."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import mesa
import mesa_geo

# What Mesa and Mesa-Geo keep on an agent, as opposed to what its class does.
AGENT_BOOKKEEPING = ("model", "pos", "_crs")


def share_crs(agent: mesa_geo.GeoAgent, crs: Any) -> None:
    """Give an agent a ready CRS. The public setter parses it again, which is most of an agent's cost."""
    agent._crs = crs


def check_agent(space: mesa_geo.GeoSpace, agent: mesa_geo.GeoAgent) -> None:
    """Do what `GeoSpace.add_agents` does first: require a geometry, and convert it to the space's CRS."""
    space._check_agent(agent)


def has_own_events(model: mesa.Model) -> bool:
    """Tell whether anything is scheduled on a model besides its steps, as Mesa allows from 3.5."""
    return len(getattr(model, "_event_list", ())) > 1


def skip_steps(model: mesa.Model, n_steps: int) -> None:
    """Move a model's clock on without calling its `step`. It must have no events of its own."""
    model.steps += n_steps
    if hasattr(model, "time"):
        model.time += n_steps
    if hasattr(model, "_default_schedule"):
        model._default_schedule._current_event.time += n_steps


class _Steps(list[float]):
    """The collected steps. `batch_run` thins them by a slice, which must not lose the last."""

    def __getitem__(self, index: Any) -> Any:
        chosen = super().__getitem__(index)
        is_thinned = isinstance(index, slice) and index.step is not None
        if is_thinned and chosen[-1:] != self[-1:]:
            return chosen + self[-1:]
        return chosen


class ResidentCollector(mesa.DataCollector):
    """A DataCollector whose agent reporters visit a model's residents, and not its places.

    Args:
        model_vars: The mapping in which to keep the model reporters' values.
        model_reporters: As for `mesa.DataCollector`.
        agent_reporters: As for `mesa.DataCollector`.
    """

    def __init__(
        self, model_vars: Any, model_reporters: Mapping[str, Any], agent_reporters: Mapping[str, Any]
    ) -> None:
        super().__init__(agent_reporters=agent_reporters)
        self._collection_steps = _Steps()
        self.model_vars = model_vars
        for name, reporter in model_reporters.items():
            self._new_model_reporter(name, reporter)

    def _note_steps(self, steps: range) -> None:
        self._collection_steps += steps

    def _record_agents(self, model: Any) -> Any:
        return super()._record_agents(SimpleNamespace(agents=model.residents, time=model.time))
