"""Comparisons of two vectors. Each is NaN where it is undefined."""

import numpy as np
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats

EPSILON = 1e-10


def _vectors(simulated: ArrayLike, observed: ArrayLike) -> tuple[Floats, Floats] | None:
    x, y = np.asarray(simulated, np.float64), np.asarray(observed, np.float64)
    return (x, y) if x.sum() > 0 and y.sum() > 0 else None


def ratio(part: float, whole: float) -> float:
    """Return `part / whole`, or NaN unless the whole is above 0."""
    return float(part / whole) if whole > 0 else np.nan


def kl_divergence(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Compute the Kullback–Leibler divergence KL(simulated ‖ observed), as the TIMA paper scores with.

    Each side becomes shares before 1e-10 is added to every bin, so the unit of the counts does not matter.

    Args:
        simulated: Counts, weights or shares, by bin.
        observed: The same of the real side, on the same bins.

    Returns:
        Nats, from 0 for equal shares. NaN if a side is empty.
    """
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    p, q = ((vector / vector.sum() + EPSILON) / (1 + EPSILON * len(vector)) for vector in vectors)
    return max(float(p @ np.log(p / q)), 0.0)


def jsd(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Compute the Jensen–Shannon divergence, as the GAMS paper scores with: unsmoothed, and without a root.

    Args:
        simulated: Counts, weights or shares, by bin.
        observed: The same of the real side, on the same bins.

    Returns:
        Nats, from 0 for equal shares to ln 2 for no bin in common. NaN if a side is empty.
    """
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    p, q = (vector / vector.sum() for vector in vectors)
    halves = (x[x > 0] @ np.log(2 * x[x > 0] / (p + q)[x > 0]) / 2 for x in (p, q))
    return float(np.clip(sum(halves), 0, np.log(2)))


def cpc(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Compute the common part of commuters, as in the TIMA paper: the overlap of two sides' shares.

    Args:
        simulated: The flow of each pair of origin and destination, in any unit.
        observed: The same of the real side, in the same order.

    Returns:
        A share, from 0 for no pair in common to 1 for equal shares. NaN if a side is empty.
    """
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = vectors
    return float(np.minimum(x / x.sum(), y / y.sum()).sum())


def visitation_density_mse(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Compute the TIMA paper's density error: the mean squared gap in ln(1 + visits) over its maximum.

    The logarithm depends on the unit, so give both sides the same total, as `evaluate` does.

    Args:
        simulated: The visits to each area.
        observed: The same of the real side, in the same order.

    Returns:
        A number from 0 to 1, over the areas that either side visits. NaN if a side is empty.
    """
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = (np.log1p(vector) / np.log1p(vector.max()) for vector in vectors)
    return float(((x - y)[(x > 0) | (y > 0)] ** 2).mean())


def visits_per_location_ks(simulated: ArrayLike, observed: ArrayLike) -> float:
    """Compute the Kolmogorov–Smirnov statistic between the areas' shares of visits (TIMA authors' code).

    Args:
        simulated: The visits to each area.
        observed: The same of the real side, in the same order.

    Returns:
        A number from 0 to 1, which is blind to which area is busy. NaN if a side is empty.
    """
    if not (vectors := _vectors(simulated, observed)):
        return np.nan
    x, y = (np.sort(vector / vector.sum()) for vector in vectors)
    # SciPy's version would count shares that differ by rounding alone, and fail a perfect model.
    steps = np.concatenate([x, y]) * (1 + 1e-9)
    return float(
        np.abs(x.searchsorted(steps, "right") / len(x) - y.searchsorted(steps, "right") / len(y)).max()
    )
