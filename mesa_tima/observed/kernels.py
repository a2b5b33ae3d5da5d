"""The compiled loop that sums visits, which a hash table would make several times slower."""

from typing import Any

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def tally(group: Any, item: Any, count: Any, weight: Any, n_items: int) -> Any:
    """Return the first row, total count and total weight of each (group, item), in order of first sight.

    A group's rows must be adjacent. Negative items are skipped.
    """
    first = np.empty(len(item), np.int64)
    counts, weights = np.empty(len(item), np.float64), np.empty(len(item), np.float64)
    pair_of = np.empty(n_items, np.int64)
    for i in range(n_items):
        pair_of[i] = -1
    n_pairs = group_start = 0
    for row in range(len(item)):
        if row and group[row] != group[row - 1]:
            group_start = n_pairs
        if item[row] < 0:
            continue
        pair = pair_of[item[row]]
        if pair < group_start:
            pair = pair_of[item[row]] = n_pairs
            first[pair], counts[pair], weights[pair] = row, 0.0, 0.0
            n_pairs += 1
        counts[pair] += count[row]
        weights[pair] += weight[row]
    return first[:n_pairs], counts[:n_pairs], weights[:n_pairs]
