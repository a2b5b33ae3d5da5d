"""How far from home people go: the distance histogram of a table of trips, and its score."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.metrics.measures import kl_divergence
from mesa_tima.observed.tally import MAX_DISTANCE_KM

N_DISTANCE_BINS = 50
CAP_SHARE = 0.995


def distance_edges(observed: Iterable[pd.DataFrame] | pd.DataFrame) -> Floats:
    """Choose the TIMA paper's distance bins: 50 equal ones, which hold 99.5% of the observed weight.

    Args:
        observed: Trips with `distance_km` and `weight`. They may come in pieces, which are read twice.

    Returns:
        The 51 edges, in km.
    """

    def pieces() -> Iterable[tuple[Floats, Floats, Rows]]:
        for piece in [observed] if isinstance(observed, pd.DataFrame) else observed:
            km, weight = piece[["distance_km", "weight"]].dropna().to_numpy(np.float64).T
            yield km, weight, np.minimum(km * 10, 10 * MAX_DISTANCE_KM).astype(np.int64)

    # Only the trips of one 100 m ring need sorting.
    rings = np.zeros(int(10 * MAX_DISTANCE_KM) + 1)
    for _, weight, ring in pieces():
        rings += np.bincount(ring, weight, len(rings))
    if not rings.any():
        return np.linspace(0, MAX_DISTANCE_KM, N_DISTANCE_BINS + 1)
    target = CAP_SHARE * rings.sum()
    last = rings.cumsum().searchsorted(target)
    km, weight = np.hstack([(km[ring == last], weight[ring == last]) for km, weight, ring in pieces()])
    order = km.argsort()
    reached = (rings[:last].sum() + weight[order].cumsum()).searchsorted(target)
    return np.linspace(0, max(km[order[min(reached, len(km) - 1)]], 1e-6), N_DISTANCE_BINS + 1)


def distance_histogram(trips: pd.DataFrame, edges_km: Floats) -> pd.Series:
    """Sum the trips' `weight` by distance from home, indexed by lower edge. The last bin has no end."""
    km, weight = trips["distance_km"].to_numpy(), trips["weight"].to_numpy()
    within, _ = np.histogram(km, len(edges_km) - 1, (edges_km[0], edges_km[-1]), weights=weight)
    totals = np.append(within, weight[km > edges_km[-1]].sum())
    return pd.Series(totals, pd.Index(edges_km, name="distance_km"), name="weight")


def trip_distance_kl(simulated: pd.DataFrame, observed: pd.DataFrame) -> float:
    """Compute the TIMA paper's distance error: the KL between the histograms of distance from home.

    Args:
        simulated: Trips with `distance_km` and `weight`.
        observed: The same of the real side, which sets the bins.

    Returns:
        Nats, from 0. NaN if a side is empty.
    """
    edges_km = distance_edges(observed)
    return kl_divergence(distance_histogram(simulated, edges_km), distance_histogram(observed, edges_km))
