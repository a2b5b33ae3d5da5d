"""Thinning people to a given number a zone, so that samples of different sizes can be compared."""

import numpy as np
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats, Rows

# The size of the TIMA paper's runs, in which 50 steps stand for a week.
PAPER_STEPS, PAPER_DAYS, PAPER_RESIDENTS_PER_ZONE = 50, 7, 10
SAMPLED = "Segregation, the mobility laws and POI proportion are of the first week of 10 people a zone."
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def rank_in_group(group: Rows) -> Rows:
    """Return how many earlier rows have each row's group. Groups are numbered from 0."""
    sizes = np.bincount(group)
    rank = np.empty(len(group), np.intp)
    rank[group.argsort(kind="stable")] = np.arange(len(group)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return rank


def thinning_factors(zone: Rows, weight: Floats, per_zone: ArrayLike) -> Floats:
    """Pick evenly spaced people of each zone, to stand for all of its people.

    Args:
        zone: Each person's zone, numbered from 0.
        weight: The number of inhabitants that each person stands for.
        per_zone: How many to keep at most: one number, or for each person that of their zone.

    Returns:
        What each person's weight is multiplied by, so that every zone keeps its total: 0 for those left out.
    """
    size = np.bincount(zone)[zone]
    n_kept = np.minimum(per_zone, size)
    # Residents are listed by persona, so the same start in every zone would favour some personas.
    start = (zone * _GOLDEN_RATIO % 1 * size).astype(np.intp)
    is_kept = (rank_in_group(zone) * n_kept + start) % size < n_kept
    total, kept = np.bincount(zone, weight), np.bincount(zone, weight * is_kept)
    return np.where(is_kept, np.divide(total, kept, out=np.ones(len(total)), where=kept > 0)[zone], 0.0)
