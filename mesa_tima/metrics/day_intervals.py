"""How far a comparison's scores could move with other test people, and which ranks that leaves open."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mesa_tima.metrics.days import cmrr
from mesa_tima.metrics.names import DAY_JSDS

_Z_OF_95_PERCENT = 1.96


class Intervals:
    """Gives 95% intervals of scores and of their gaps, by the bootstrap over people and seeds.

    People who are drawn twice raise every JSD, so only the resamples' spread is used, and not their level.

    Args:
        means: The scores (columns) of each label (rows), as means over its repeats.
        resamples: As `Trial.resamples`.
        seed: Decides which repeats each resample holds.
    """

    def __init__(
        self, means: pd.DataFrame, resamples: Mapping[str, Sequence[pd.DataFrame]], seed: int
    ) -> None:
        self.means, self._samples, rng = means, {}, np.random.default_rng(seed)
        for label, repeats in resamples.items():
            n = len(repeats)
            shares = rng.multinomial(n, [1 / n] * n, len(repeats[0])) / n
            drawn: pd.DataFrame = sum(
                repeat.mul(share, axis=0) for repeat, share in zip(repeats, shares.T, strict=True)
            )
            self._samples[label] = drawn - drawn.mean() + means.loc[label, repeats[0].columns]

    def margins(self) -> pd.DataFrame:
        """Return half the width of each score's interval, with a row for each label."""
        return pd.DataFrame({label: _margin(samples) for label, samples in self._samples.items()}).T

    def gap_margin(self, first: str, second: str, score: str) -> float:
        """Return half the width of the interval of the gap between two labels, on the same people."""
        return float(_margin(self._samples[first][score] - self._samples[second][score]))

    def ranks(self, labels: Sequence[str]) -> pd.DataFrame:
        """Find the best and the worst rank that each label may have among some.

        One label is surely ahead of another where the interval of their gap leaves out 0.

        Returns:
            A row for each label. The columns are `{score}_best_rank` and `{score}_worst_rank`, for the eight
            JSDs, `mean_jsd` and `cmrr`, and are missing where a score is undefined.
        """
        scores, means = [*DAY_JSDS, "mean_jsd"], self.means.loc[list(labels)]
        values = {
            name: (means[name], np.array([self._samples[label][name] for label in labels])) for name in scores
        }
        eight = np.stack([values[name][1] for name in DAY_JSDS], axis=2)  # [label, resample, score]
        cmrrs = np.array([cmrr(pd.DataFrame(each)) for each in eight.swapaxes(0, 1)]).T
        values["cmrr"] = -cmrr(means[list(DAY_JSDS)]), -cmrrs
        columns = {}
        for name, (mean, samples) in values.items():
            margin = _Z_OF_95_PERCENT * np.ma.masked_invalid(samples[:, None] - samples).std(axis=2, ddof=1)
            is_behind = np.subtract.outer(mean.to_numpy(), mean.to_numpy()) > margin.filled(np.inf)
            is_undefined = mean.isna().to_numpy()
            columns[f"{name}_best_rank"] = np.where(is_undefined, np.nan, 1 + is_behind.sum(axis=1))
            columns[f"{name}_worst_rank"] = np.where(
                is_undefined, np.nan, mean.count() - is_behind.sum(axis=0)
            )
        return pd.DataFrame(columns, means.index)


def _margin(samples: pd.DataFrame | pd.Series) -> pd.Series | float:
    return _Z_OF_95_PERCENT * samples.std()
