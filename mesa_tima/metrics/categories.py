"""What kinds of place each zone's residents visit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mesa_tima.arrays import Floats
from mesa_tima.city.areas import area_table, rows_of
from mesa_tima.metrics.measures import kl_divergence
from mesa_tima.vocabulary import CATEGORIES

if TYPE_CHECKING:
    from mesa_tima.city import City

SHARE_GRID = np.linspace(0, 1, 512)
_CATEGORIES = pd.Index(CATEGORIES, name="category")


def category_mix(trips: pd.DataFrame) -> pd.Series:
    """Sum the `weight` of a table of trips or visits for each of the six categories."""
    category = rows_of(trips["category"], _CATEGORIES)
    return pd.Series(np.bincount(category + 1, trips["weight"], 7)[1:], _CATEGORIES, name="weight")


def category_visits(trips: pd.DataFrame, city: City) -> pd.DataFrame:
    """Sum the `weight` of trips by home zone (rows) and category (columns). Zones with none are left out."""
    zones = area_table(city).index
    home, category = rows_of(trips["home_zone"], zones), rows_of(trips["category"], _CATEGORIES)
    cells = np.bincount(7 * (home.astype(np.int64) + 1) + category + 1, trips["weight"], 7 * (len(zones) + 1))
    table = pd.DataFrame(cells.reshape(-1, 7)[1:, 1:], zones, _CATEGORIES)
    return table[table.any(axis=1)]


def kde_bandwidth(values: ArrayLike, weights: ArrayLike) -> float:
    """Return the bandwidth of a weighted Gaussian kernel by Scott's rule, in the unit of the values."""
    from scipy.stats import gaussian_kde  # slow to import

    return float(np.sqrt(gaussian_kde(values, weights=weights).covariance.item()))


def category_share_density(visits: pd.DataFrame) -> pd.DataFrame:
    """Estimate how each category's share of a home zone's visits is distributed over the zones.

    Args:
        visits: A result of `category_visits`.

    Returns:
        A row for each of 512 shares from 0 to 1, and a column for each category, which sums to 1. The column
        of a category whose share never varies is NaN.
    """
    totals = visits.sum(axis=1).to_numpy()
    weights = np.where(totals > 0, totals, 1)
    densities = {name: _density(column.to_numpy() / weights, weights) for name, column in visits.items()}
    return pd.DataFrame(densities, pd.Index(SHARE_GRID, name="share"))


def _density(shares: Floats, weights: Floats) -> Floats:
    if len(shares) < 2 or np.ptp(shares) < 1e-12:
        return np.full(len(SHARE_GRID), np.nan)
    # Zones often have the same share, and one kernel serves them all.
    centres, which = np.unique(shares, return_inverse=True)
    gaps = np.subtract.outer(SHARE_GRID, centres)
    gaps *= gaps
    gaps -= gaps.min()
    gaps *= -0.5 / kde_bandwidth(shares, weights) ** 2
    density = np.exp(np.maximum(gaps, -600, out=gaps), out=gaps) @ np.bincount(which, weights)
    return density / density.sum()


def poi_proportion_kl(simulated: pd.DataFrame, observed: pd.DataFrame) -> float:
    """Compute the TIMA paper's POI proportion error: the mean KL between the categories' densities.

    Args:
        simulated: The run's `category_share_density`.
        observed: The real side's.

    Returns:
        Nats, over the categories that have a density on both sides. NaN if none has.
    """
    return float(pd.Series([kl_divergence(simulated[name], observed[name]) for name in observed]).mean())
