"""Scores over seeds: their table, the ranking, and who beats whom."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mesa_tima.metrics.catalogue import CATALOGUE
from mesa_tima.metrics.names import HEADLINE, LAWS

TITLES = {name: metric.label + (" (km)" if metric.unit == "km" else "") for name, metric in CATALOGUE.items()}
FIT = (*HEADLINE, *LAWS)
HIGHER_IS_BETTER = tuple(name for name in FIT if CATALOGUE[name].better == "higher")
SIGNIFICANCE = 0.05


def means(scores: pd.DataFrame) -> pd.DataFrame:
    """Average each model's scores over its seeds. One that is undefined for any seed stays undefined."""
    by_model = scores.groupby("model", sort=False)
    return by_model.mean().where(by_model.count().eq(by_model.size(), axis=0))


def errors(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores of fit, signed so that lower is better."""
    return scores[list(FIT)] * [-1 if name in HIGHER_IS_BETTER else 1 for name in FIT]


def rank_models(scores: pd.DataFrame) -> pd.DataFrame:
    """Rank the models on the headline scores that they all have. Without any, the table is empty.

    Each score is scaled from 0 for the best model to 1 for the worst, and `shortfall` is the mean. A mean of
    ranks would let a hair's lead on one score cancel a rout on another.
    """
    mean, spread = means(scores), scores.groupby("model", sort=False).std()
    error = errors(mean)[list(HEADLINE)].dropna(axis=1)
    shortfall = ((error - error.min()) / (error.max() - error.min())).fillna(0).mean(axis=1).dropna()
    table = pd.DataFrame({"rank": shortfall.round(9).rank(method="min").astype(int), "shortfall": shortfall})
    for name in error:
        table[name], table[f"{name}_sd"] = mean[name], spread[name]
    return table.sort_values("rank", kind="stable")


def formatted(scores: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Write cells of "mean ± standard deviation", for those of the metrics that any model has."""
    mean = means(scores)[list(names)].dropna(axis=1, how="all")
    spread = scores.groupby("model", sort=False).std()

    def cell(model: str, name: str) -> str:
        value, sd, places = mean.at[model, name], spread.at[model, name], decimals(mean[name])
        if np.isnan(value):
            return "undefined"
        # A small spread must not read as none.
        is_small = 1e-9 < sd < 0.5 * 10**-places
        plus = "" if np.isnan(sd) else f" ± <{10**-places:.{places}f}" if is_small else f" ± {sd:.{places}f}"
        return f"{value:z.{places}f}{plus}"

    return pd.DataFrame({name: [cell(model, name) for model in mean.index] for name in mean}, mean.index)


def decimals(column: pd.Series) -> int:
    """Choose how many decimals a column of scores needs."""
    if column.name in FIT and column.min() < 0.01:
        return 4
    return 2 if column.max() > 1.5 and column.name not in HEADLINE else 3


def best_models(scores: pd.DataFrame) -> pd.DataFrame:
    """Mark the model with the best mean of each score, where two or more have it."""
    error = errors(means(scores))
    return error.eq(error.min()) & (error.count() > 1)


def is_beyond_spread(first: pd.Series, second: pd.Series) -> bool:
    """Tell whether two sets of repeats differ by more than their spread allows, by Welch's test."""
    from scipy.stats import ttest_ind_from_stats  # slow to import

    summaries = [part for side in (first, second) for part in (side.mean(), side.std(), len(side))]
    with np.errstate(all="ignore"):
        return bool(ttest_ind_from_stats(*summaries, equal_var=False).pvalue < SIGNIFICANCE)


def verdict(scores: pd.DataFrame, model: str, rival: str) -> str:
    """Say in words on which scores one model beats another, and on which the seeds cannot tell."""
    ours, theirs = (errors(scores.loc[label]) for label in (model, rival))
    gap = (ours.mean(skipna=False) - theirs.mean(skipna=False)).dropna()
    has_spread = min(len(ours), len(theirs)) > 1
    is_clear = gap != 0
    if has_spread:
        is_clear &= np.array([is_beyond_spread(ours[name], theirs[name]) for name in gap.index], bool)
    outcomes = {
        f"{model} beats {rival} on {{}}.": is_clear & (gap < 0),
        f"{model} is worse than {rival} on {{}}.": is_clear & (gap > 0),
        f"{model} and {rival} cannot be told apart on {{}}.": ~is_clear,
    }
    sentences = [
        text.replace("{}", listed(gap.index[which])) for text, which in outcomes.items() if which.any()
    ]
    if not (is_clear & (gap < 0)).any():
        sentences.insert(0, f"{model} does not beat {rival} on any score.")
    return " ".join(
        sentences if has_spread else [*sentences, "With one seed, any of these gaps may be noise."]
    )


def listed(metrics: Iterable[str]) -> str:
    """List the titles of metrics as they stand in a sentence."""
    *others, last = (
        title if title[:2].isupper() else title[0].lower() + title[1:]
        for title in map(TITLES.__getitem__, metrics)
    )
    return f"{', '.join(others)} and {last}" if others else last
