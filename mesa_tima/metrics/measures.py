"""Comparisons of two vectors. Each is NaN where it is undefined."""

import numpy as np
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats

EPSILON = 1e-10


def _vectors(simulated: ArrayLike, observed: ArrayLike) -> tuple[Floats, Floats] | None:
    x, y = np.asarray(simulated, np.float64), np.asarray(observed, np.float64)
    return (x, y) if x.sum() > 0 and y.sum() > 0 else None


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else np.nan


def kl_divergence(simulated: ArrayLike, observed: ArrayLike) -> float:
    """KL(simulated ‖ observed) in nats, after adding 1e-10 to each entry and normalising."""
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    p, q = ((vector / vector.sum() + EPSILON) / (1 + EPSILON * len(vector)) for vector in vectors)
    return max(float(p @ np.log(p / q)), 0.0)


def jsd(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Jensen–Shannon divergence of counts on shared bins: in nats, unsmoothed, so from 0 to ln 2."""
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    p, q = (vector / vector.sum() for vector in vectors)
    halves = (x[x > 0] @ np.log(2 * x[x > 0] / (p + q)[x > 0]) / 2 for x in (p, q))
    return float(np.clip(sum(halves), 0, np.log(2)))


def cpc(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Common part of commuters: the overlap of the two sides, each normalised to sum to 1."""
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = vectors
    return float(np.minimum(x / x.sum(), y / y.sum()).sum())


def visitation_density_mse(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Mean squared gap in ln(1 + visits) over its maximum, across the areas that either side visits."""
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = (np.log1p(vector) / np.log1p(vector.max()) for vector in vectors)
    return float(((x - y)[(x > 0) | (y > 0)] ** 2).mean())


def visits_per_location_ks(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Two-sample Kolmogorov–Smirnov statistic between the areas' shares of all visits."""
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = (np.sort(vector / vector.sum()) for vector in vectors)
    # SciPy's version would count shares that differ by rounding alone, and fail a perfect model.
    steps = np.concatenate([x, y]) * (1 + 1e-9)
    return float(
        np.abs(x.searchsorted(steps, "right") / len(x) - y.searchsorted(steps, "right") / len(y)).max()
    )
