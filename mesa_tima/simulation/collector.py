"""The DataCollector that all models share."""

from collections import UserDict
from collections.abc import ItemsView, Mapping
from functools import partial
from operator import attrgetter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import mesa
import pandas as pd

if TYPE_CHECKING:
    from mesa_tima.simulation.model import MobilityModel


def _measure(name: str, model: "MobilityModel") -> float:
    return model.movement.measures()[name]


class _Columns(UserDict[str, list[Any]]):
    """`model_vars`. `batch_run` reads its items once a run is over, however the run ended."""

    def __init__(self, collector: "Collector") -> None:
        super().__init__()
        self.collector = collector

    def items(self) -> ItemsView[str, list[Any]]:
        return (self.collector.score_columns() | self.data).items()


class _Steps(list[float]):
    """The collected steps. `batch_run` thins them by a slice, which must not lose the last."""

    def __getitem__(self, index: Any) -> Any:
        chosen = super().__getitem__(index)
        return chosen + self[-1:] if getattr(index, "step", None) and chosen[-1:] != self[-1:] else chosen


class Collector(mesa.DataCollector):
    """Running measures at every step, and the metrics of the whole run in the last row.

    The metrics are computed when the finished run is first read, so stepping never pays for them.
    """

    def __init__(
        self, model: "MobilityModel", model_reporters: Mapping[str, Any], agent_reporters: Mapping[str, Any]
    ) -> None:
        # Mesa wraps a string reporter in a closure, which cannot be pickled.
        super().__init__(
            agent_reporters={
                name: attrgetter(reporter) if isinstance(reporter, str) else reporter
                for name, reporter in agent_reporters.items()
            }
        )
        self._model = model
        self._scores: dict[str, float] | None = {}
        self._collection_steps = _Steps()
        self.model_vars = _Columns(self)
        measures = {name: partial(_measure, name) for name in model.movement.measure_names}
        for name, reporter in {"step": "steps", "seed": "seed", **measures, **model_reporters}.items():
            self._new_model_reporter(name, reporter)

    def collect(self, model: "MobilityModel") -> None:
        super().collect(model)
        self._scores = None

    def score_columns(self) -> dict[str, list[Any]]:
        if self._scores is None:
            self._scores = self._model.scores()
        blank = [float("nan")] * (len(self.model_vars["step"]) - 1)
        return {name: [*blank, value] for name, value in self._scores.items()}

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        measures = self.model_vars.data
        return pd.DataFrame(measures if self._model.running else measures | self.score_columns() | measures)

    def _record_agents(self, model: "MobilityModel") -> Any:
        """Agent reporters are about residents, though places are agents too."""
        return super()._record_agents(SimpleNamespace(agents=model.residents))
