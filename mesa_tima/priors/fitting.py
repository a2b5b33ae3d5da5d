"""Choosing which personas to ask, and fitting the others from them."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mesa_tima.priors.columns import RANGES
from mesa_tima.priors.personas import CODES, all_personas
from mesa_tima.vocabulary import PERSONA

PAIR_WEIGHT = 0.05
PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
REASON_LENGTH = 300


@cache
def _features() -> np.ndarray:
    """Build a column for each value of an attribute, of employment, of age × employment and of each pair.

    Under one ridge penalty, a column's scale says how large its effect may be. That of pairs is small.
    """
    traits = dict(zip(PERSONA, CODES.T, strict=True))
    traits["employed"] = np.sign(traits["industry"])

    def one_hot(*names: str) -> np.ndarray:
        kind = sum(100**place * traits[name] for place, name in enumerate(names))
        return np.equal.outer(kind, np.unique(kind))

    pairs = (np.sqrt(PAIR_WEIGHT) * one_hot(*pair) for pair in itertools.combinations(traits, 2))
    return np.hstack([np.ones((len(CODES), 1)), *map(one_hot, traits), one_hot("age", "employed"), *pairs])


# These matrices are small, and BLAS threads crawl when a local model keeps the cores busy.
@threadpool_limits.wrap(1, "blas")
def spread(first: Sequence[int], candidates: Sequence[int], count: int) -> list[int]:
    """Choose `count` personas: `first`, then always the candidate about which those before it tell least.

    A longer list starts with the shorter one, so a larger budget reuses every cached reply.
    """
    chosen = list(first[:count])
    free = np.isin(np.arange(len(CODES)), np.setdiff1d(candidates, chosen))
    count = min(count, len(chosen) + int(free.sum()))
    variance = (_features() ** 2).sum(axis=1)
    factors = np.zeros((count, len(CODES)))
    for step in range(count):  # a pivoted Cholesky factorisation
        if step == len(chosen):
            # Rounded, so that ties fall the same way on every machine.
            chosen.append(int(np.where(free, variance.round(8), -np.inf).argmax()))
        row = chosen[step]
        free[row] = False
        unexplained = _features() @ _features()[row] - factors[:step, row] @ factors[:step]
        factors[step] = unexplained / np.sqrt(variance[row] + PENALTIES[0])
        variance -= factors[step] ** 2
    return chosen


@threadpool_limits.wrap(1, "blas")
def fit(rows: Sequence[int], values: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit the parameters of all personas by ridge regression, given the `values` of those in `rows`.

    Returns:
        A row of parameters for each persona, and the fit's mean absolute leave-one-out error.
    """
    centre, mean = _features()[rows].mean(axis=0), values.mean(axis=0)
    left, scales, right = np.linalg.svd(_features()[rows] - centre, full_matrices=False)
    projected = left.T @ (values - mean)

    def leave_one_out_error(penalty: float) -> float:
        kept = scales**2 / (scales**2 + penalty)
        leverage = 1 / len(rows) + left**2 @ kept
        return float(np.abs((values - mean - (left * kept) @ projected) / (1 - leverage[:, None])).mean())

    error, penalty = min((leave_one_out_error(penalty), penalty) for penalty in PENALTIES)
    effects = (right.T * scales / (scales**2 + penalty)) @ projected
    low, high = np.array(list(RANGES.values())).T
    low[-1] = values[:, -1].min() / 2  # the multiplier stays positive
    fitted = (mean + (_features() - centre) @ effects).round(3).clip(low, high)
    fitted[rows] = values
    return fitted, error


def fitted_table(
    rows: Sequence[int], values: np.ndarray, reasons: Sequence[str], source: str
) -> tuple[pd.DataFrame, float]:
    """Return `fit` as a priors table, in which `rows` are marked with `source` and the others as fitted."""
    parameters, error = fit(rows, values)
    table = (
        all_personas().join(pd.DataFrame(parameters, columns=list(RANGES))).assign(source="fitted", reason="")
    )
    table.loc[rows, "source"] = source
    # One line of printable text, whatever the model wrote.
    lines = ("".join(c if c.isprintable() else " " for c in reason[:REASON_LENGTH]) for reason in reasons)
    table.loc[rows, "reason"] = [" ".join(line.split()) for line in lines]
    return table, error
