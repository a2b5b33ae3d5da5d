"""The DataCollector that all models share."""

from collections import UserDict
from collections.abc import ItemsView, Mapping
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.simulation.mesa_internals import ResidentCollector

if TYPE_CHECKING:
    from mesa_tima.simulation.model import CityModel


def _measure(name: str, model: CityModel) -> float:
    return model.movement.measures()[name]


class _Columns(UserDict[str, list[Any]]):
    """The collector's `model_vars`. `batch_run` reads its items once a run is over, however the run ended."""

    def __init__(self, collector: Collector) -> None:
        super().__init__()
        self.collector = collector

    def items(self) -> ItemsView[str, list[Any]]:
        return (self.collector.last_row_columns() | self.data).items()


class Collector(ResidentCollector):
    """Collects running measures at every step, and the metrics of the whole run in the last row.

    The metrics are computed when the finished run is first read, so stepping never pays for them.

    Args:
        model: The model to collect from.
        model_reporters: More reporters, as for `mesa.DataCollector`.
        agent_reporters: Reporters about each resident.

    Attributes:
        has_own_reporters: Whether either of those was given.
    """

    def __init__(
        self, model: CityModel, model_reporters: Mapping[str, Any], agent_reporters: Mapping[str, Any]
    ) -> None:
        self._model = model
        self._scores: dict[str, float] | None = {}
        measures = {name: partial(_measure, name) for name in model.movement.measure_names}
        # Mesa wraps an agent's string reporter in a closure, which cannot be pickled.
        picklable = {
            name: attrgetter(reporter) if isinstance(reporter, str) else reporter
            for name, reporter in agent_reporters.items()
        }
        self.has_own_reporters = bool(model_reporters or agent_reporters)
        reporters = {"step": "steps", "seed": "seed", **measures, **model_reporters}
        super().__init__(_Columns(self), reporters, picklable)

    def collect(self, model: CityModel) -> None:
        """Add a row for the latest step."""
        if self.has_own_reporters:
            super().collect(model)
            self._scores = None
        else:  # Mesa's checks and copies would take as long as a small model's step
            self._extend({name: [value] for name, value in model.movement.measures().items()}, 1)

    def add_rows(self, measures: Floats) -> None:
        """Add the rows of the latest steps at once, from the model's measures by [step, measure]."""
        names = self._model.movement.measure_names
        self._extend(dict(zip(names, measures.T.tolist(), strict=True)), len(measures))

    def _extend(self, measures: dict[str, list[float]], n_steps: int) -> None:
        model, columns = self._model, self.model_vars.data
        steps = range(model.steps - n_steps + 1, model.steps + 1)
        self._note_steps(steps)
        for name, values in ({"step": steps, "seed": [model.seed] * n_steps} | measures).items():
            columns[name] += values
        self._scores = None

    def last_row_columns(self) -> dict[str, list[Any]]:
        """Return the columns that only the last row fills: the metrics, and `cut_short`."""
        if self._scores is None:
            model = self._model
            is_cut_short = model.n_steps is not None and model.steps < model.n_steps
            self._scores = {"cut_short": is_cut_short, **model.scores()}
        blank = [float("nan")] * (len(self.model_vars["step"]) - 1)
        return {name: [*blank, value] for name, value in self._scores.items()}

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        """Return a row for each step. Once the model has stopped, the last has the metrics too."""
        measures = self.model_vars.data
        if self._model.running:
            return pd.DataFrame(measures)
        return pd.DataFrame(measures | self.last_row_columns() | measures)
