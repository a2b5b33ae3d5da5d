"""Random numbers as a function of (seed, home zone, index in the zone, step), by SplitMix64.

No resident's numbers depend on another's, so the order and the grouping of the work cannot change a run.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mesa_tima.engine.jit import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@register_jitable
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@register_jitable
def branch(key: Any, number: Any) -> Any:
    """Derive the key of a stream's `number`-th child, from uint64 scalars in kernels or arrays in Python."""
    return _scramble(key + _scramble(number + _GOLDEN))


@register_jitable
def as_uniform(key: Any) -> Any:
    """Read a key's top 53 bits as a number in [0, 1)."""
    return np.int64(key >> np.uint64(11)) * 2.0**-53


def zone_keys(seed: int, zone_rows: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Derive the key of each zone's stream from a run's seed."""
    return branch(np.random.SeedSequence(seed).generate_state(1, np.uint64), zone_rows.astype(np.uint64))


@inlined
def uniform(streams: Any, i: int) -> float:
    """Draw the next number in [0, 1) of the stream whose state is `streams[i]`."""
    streams[i] += _GOLDEN
    return as_uniform(_scramble(streams[i]))
