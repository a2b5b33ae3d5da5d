"""Random draws that belong to a zone, household or person, so that no draw depends on who else is drawn."""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.engine.streams import as_uniform, branch

Keys = NDArray[np.uint64]


class Draw(IntEnum):
    """What a random number decides. The values are large, so that models can branch the same keys from 0."""

    HOUSEHOLD_TYPES = 2**48
    HOUSEHOLD = auto()
    HOME = auto()
    RACE = auto()
    SEX = auto()
    AGE = auto()
    WORKS = auto()
    PART_TIME = auto()
    INDUSTRY = auto()
    WORK_DISTRICT = auto()
    WORKPLACE = auto()
    ENROLLED = auto()
    SCHOOL = auto()
    POOL = auto()
    AGE_RANK = auto()


def uniform(keys: Keys, purpose: Draw) -> Floats:
    """Return a number in [0, 1) for each key, independent of those for other purposes."""
    return as_uniform(branch(keys, np.array([purpose], np.uint64)))


def stacked_shares(weights: Floats) -> Floats:
    """Prepare a table of weights by [row, choice] for `draw_in_rows`: cumulative shares, plus the row."""
    cumulative = weights.cumsum(axis=1, dtype=np.float64)
    cumulative /= np.where(cumulative[:, -1:] > 0, cumulative[:, -1:], 1)
    cumulative += np.arange(len(weights))[:, None]
    return cumulative


def draw_in_rows(stacked: Floats, rows: Rows, numbers: Floats) -> Rows:
    """Draw a column of `stacked_shares(weights)` for each of `rows`, from its number in [0, 1)."""
    n_choices = stacked.shape[1]
    flat = np.searchsorted(stacked.ravel(), rows + numbers, side="right")
    return np.minimum(flat - rows.astype(np.intp) * n_choices, n_choices - 1)


def draw_in_runs(cumulative: Floats, first: Rows, stop: Rows, numbers: Floats) -> Rows:
    """Draw an item from `first` up to `stop` for each number, given all items' summed weights from 0."""
    low, high = cumulative[first], cumulative[stop]
    return np.minimum(np.searchsorted(cumulative, low + numbers * (high - low), side="right"), stop) - 1


def index_in_runs(lengths: Rows) -> Rows:
    """Count the items of consecutive runs from 0 in each: lengths 2 and 3 give 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Any:
    """Divide, with 0 as the result where the denominator is 0."""
    return np.divide(numerator, np.where(np.greater(denominator, 0), denominator, np.inf))
