"""Cutting runs to one size, so that no difference between them comes from size alone."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.observed.sampling import thinning_factors
from mesa_tima.results import DayResults, Results, StepResults, has_clock


class ResidentRows:
    """Finds residents in a run's population by their ids."""

    def __init__(self, population: pd.DataFrame) -> None:
        ids = population["resident"].to_numpy()
        self._order = ids.argsort(kind="stable")
        self._sorted_ids = ids[self._order]

    def of(self, table: pd.DataFrame) -> Rows:
        """Return the row of the population for each row of a table of visits or stays."""
        ids = table["resident"].to_numpy()
        # A resident's rows are adjacent, so one search serves them all.
        firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: len(ids)])
        rows = self._order[self._sorted_ids.searchsorted(ids[firsts])]
        return np.repeat(rows, np.diff(firsts, append=len(ids)))


class _CutRun:
    """Some of a run's residents, reweighted. Whatever is not changed here is the run's own."""

    def __init__(self, run: Results, factor: Floats) -> None:
        self.whole_run, self._factor, self._rows = run, factor, ResidentRows(run.population)
        self.population = _reweighted(run.population, factor)
        self.n_residents = len(self.population)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("whole_run"), name)

    def _thinned(self, table: pd.DataFrame) -> pd.DataFrame:
        return _reweighted(table, self._factor[self._rows.of(table)])


class _CutSteps(_CutRun):
    def __init__(self, run: StepResults, factor: Floats, n_steps: int) -> None:
        super().__init__(run, factor)
        self._batches, self.n_steps = run.visit_batches, n_steps

    def visit_batches(self) -> Iterator[pd.DataFrame]:
        for visits in self._batches():
            yield self._thinned(visits[visits["step"] <= self.n_steps])

    @property
    def visits(self) -> pd.DataFrame:
        return pd.concat(self.visit_batches(), ignore_index=True)


class _CutDays(_CutRun):
    def __init__(self, run: DayResults, factor: Floats, length: pd.Timedelta) -> None:
        super().__init__(run, factor)
        self._batches, self.end = run.stay_batches, run.start + length
        self.n_days = length / pd.Timedelta(days=1)

    def stay_batches(self) -> Iterator[pd.DataFrame]:
        for stays in self._batches():
            kept = self._thinned(stays[stays["start"] < self.end])
            yield kept.assign(end=kept["end"].clip(upper=self.end))

    @property
    def stays(self) -> pd.DataFrame:
        return pd.concat(self.stay_batches(), ignore_index=True)


def _reweighted(table: pd.DataFrame, factor: Floats) -> pd.DataFrame:
    kept = table[factor > 0].reset_index(drop=True)
    return kept.assign(weight=kept["weight"] * factor[factor > 0])


def same_size(runs: Sequence[Results]) -> list[Results]:
    """Cut runs to the length of the shortest, and each zone to its fewest residents in any of them.

    Longer runs explore less, and larger samples come closer to any data, so only runs of one size can be set
    side by side. The residents who are kept stand for their whole zone. Steps are compared with steps, and
    days with days.

    Returns:
        The runs, in order. One that needs no cut is returned as it is. Any other has the original as its
        `whole_run`, and its new length as `n_steps` or `n_days`.
    """
    if len(runs) < 2:
        return list(runs)
    homes = [run.population["home_zone"].astype("category") for run in runs]
    counts = [home.value_counts().rename(index=str) for home in homes]
    fewest = pd.concat([count[count > 0] for count in counts]).groupby(level=0, observed=True).min()
    lengths = [run.end - run.start if has_clock(run) else _n_steps(run) for run in runs]
    cut: list[Results] = []
    for run, home, length in zip(runs, homes, lengths, strict=True):
        shortest = min(each for each in lengths if type(each) is type(length))
        zone = home.cat.codes.to_numpy()
        per_zone = fewest.reindex(home.cat.categories, fill_value=0).to_numpy()[zone]
        factor = thinning_factors(zone, run.population["weight"].to_numpy(), per_zone)
        if shortest == length and factor.all():
            cut.append(run)
        elif has_clock(run):
            cut.append(_CutDays(run, factor, shortest))
        else:
            cut.append(_CutSteps(run, factor, shortest))
    return cut


def _n_steps(run: StepResults) -> int:
    return max(int(visits["step"].to_numpy().max(initial=0)) for visits in run.visit_batches())
