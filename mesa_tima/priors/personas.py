"""The 1,566 personas: their order, and how they are weighed when an attribute is unknown."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import EMPLOYMENT_RATE_BY_AGE, PERSONA

SHAPE = tuple(len(values) for values in PERSONA.values())


def _weights() -> np.ndarray:
    employed = np.array(EMPLOYMENT_RATE_BY_AGE)
    industries = len(PERSONA["industry"]) - 1
    age_by_industry = np.column_stack([1 - employed, *[employed / industries] * industries])
    return np.broadcast_to(age_by_industry[None, :, None, :, None, None], SHAPE)


WEIGHTS = _weights()
# One row of category codes per persona. No child has a job.
CODES = np.argwhere(WEIGHTS > 0)
ROW_OF = np.full(SHAPE, -1)
ROW_OF[tuple(CODES.T)] = np.arange(len(CODES))


def all_personas() -> pd.DataFrame:
    """Make a table of every persona, in the order of a priors table."""
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(codes, values)
            for (name, values), codes in zip(PERSONA.items(), CODES.T, strict=True)
        }
    )


@cache
def labels(row: int) -> tuple[str, ...]:
    """Name the attributes of the persona in a row of a priors table."""
    return tuple(values[code] for values, code in zip(PERSONA.values(), CODES[row], strict=True))


def row_of(persona: tuple[str, ...]) -> int:
    """Find the row in a priors table of the persona with these attributes."""
    codes = tuple(values.index(label) for values, label in zip(PERSONA.values(), persona, strict=True))
    return int(ROW_OF[codes])


def attribute_codes(personas: pd.DataFrame, names: Sequence[str] = tuple(PERSONA)) -> tuple[np.ndarray, ...]:
    """Find the category codes of each attribute, with -1 where it is missing."""
    codes = []
    for name in names:
        column, values = personas[name].astype("category").cat, PERSONA[name]
        if unknown := set(column.categories) - set(values):
            raise TimaError(f"{min(unknown)!r} is no {name} of a persona. Use one of: {', '.join(values)}.")
        codes.append(column.set_categories(values).cat.codes.to_numpy())
    return tuple(codes)


def combined_codes(personas: pd.DataFrame, names: Sequence[str] = tuple(PERSONA)) -> np.ndarray:
    """Give each row one number for these attributes' values, missing ones too, the same in every table."""
    shifted = [codes + 1 for codes in attribute_codes(personas, names)]
    return np.ravel_multi_index(shifted, [len(PERSONA[name]) + 1 for name in names])


def with_averages(values: np.ndarray) -> np.ndarray:
    """Spread a row per persona over the attributes' axes, and end each axis with its average.

    Code -1, a missing attribute, thus finds the average. A child with a job finds NaN.
    """
    sums = np.zeros((*SHAPE, values.shape[1] + 1))
    sums[tuple(CODES.T)] = np.column_stack([values, np.ones(len(values))]) * WEIGHTS[tuple(CODES.T)][:, None]
    for axis in range(len(SHAPE)):
        sums = np.concatenate([sums, sums.sum(axis, keepdims=True)], axis)
    with np.errstate(invalid="ignore"):
        averages = sums[..., :-1] / sums[..., -1:]
    # Rounding must neither change a known persona's values nor carry an average past a bound.
    averages[tuple(CODES.T)] = values
    return averages.clip(values.min(axis=0), values.max(axis=0))
