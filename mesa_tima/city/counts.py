"""The census counts that a city keeps as arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

AGE_GROUP_LOWER_YEARS = (0, 18, 60)  # where each of vocabulary.AGES begins


class Margins(NamedTuple):
    """Census counts by zone, with axes in the order of `vocabulary`. None where the table is absent.

    A zone without figures has zeros, but NaN in `sex_industry`, where zero means that nobody works.

    Attributes:
        sex_age: People by zone, sex and the three age groups of the TIMA paper.
        race: People by zone and race.
        sex_industry: Employed residents by zone, sex and industry.
    """

    sex_age: NDArray[np.float64] | None
    race: NDArray[np.float64] | None
    sex_industry: NDArray[np.float64] | None


class Ages(NamedTuple):
    """Each zone's people by age, in the bands that its census gives.

    Attributes:
        lower_years: The youngest age of each band, ascending from 0. The last band has no upper end.
        counts: People by zone, sex and band. The sexes are male and female, or a single entry if the
            census does not tell them apart. A zone without figures has zeros.
    """

    lower_years: NDArray[np.int64]
    counts: NDArray[np.float64]


def ages_in_three_groups(margins: Margins) -> Ages | None:
    """Return the paper's three age groups as age bands, or None if the margins lack them."""
    if margins.sex_age is None:
        return None
    return Ages(np.array(AGE_GROUP_LOWER_YEARS, np.int64), margins.sex_age)
