"""The arrays that the step kernel reads and writes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# State.status
FREE, KEPT_HOME, REMOVED = range(3)
# State.action. Zero is a step that the resident has not taken; the rest follow vocabulary.ACTIONS.
EXPLORE, RETURN, STAY_IN = 1, 2, 3
# State.path. Zero is a step that counts towards no place.
AT_HOME, FIRST_PLACE = 1, 2


class Rules(NamedTuple):
    """Holds how residents choose. Each follows one row, their *behaviour*."""

    # [behaviour or 1, S // known_per_column]: the chance to explore. The last column serves all larger S.
    exploration: NDArray[np.float64]
    known_per_column: int
    pool_weight: NDArray[np.float64]  # [behaviour, pool]
    opportunity: NDArray[np.float64]  # [point or 1, pool], a factor on pool_weight
    alpha: NDArray[np.float64]  # [behaviour]
    affinity: NDArray[np.float64]  # [behaviour, class], at most 1
    affinity_class: NDArray[np.uint8]  # [place]
    band_edges_km: NDArray[np.float64]  # ascending distances from home
    band_factor: NDArray[np.float64]  # one more than the edges, at most 1
    is_open: NDArray[np.bool_]  # [place]
    any_closed: bool
    has_memory: bool
    return_home: bool
    must_move: bool = False  # whether the current place is ruled out


class State(NamedTuple):
    """Holds where residents are, which places they know, and the record of their steps."""

    key: NDArray[np.uint64]  # [resident]: its random stream
    home: NDArray[np.int32]  # [resident]: a point
    behaviour: NDArray[np.int32]
    status: NDArray[np.uint8]
    position: NDArray[np.int32]  # [resident]: a point
    clock: NDArray[np.int32]  # [resident]: the last step that it took
    n_known: NDArray[np.int32]
    known: NDArray[np.int32]  # [resident, a multiple of vectors.WIDTH]: distinct places visited, then -1
    path: NDArray[np.int32]  # [step, resident]
    action: NDArray[np.uint8]  # [step, resident]
    distance_km: NDArray[np.float32]  # [step, resident]
