"""Three laws of individual mobility: rank–frequency, radius of gyration, and returners against explorers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats
from mesa_tima.city.points import cartesian_km
from mesa_tima.metrics.measures import EPSILON, kl_divergence
from mesa_tima.observed.tally import Tally, kernel_input

RANKS = pd.RangeIndex(1, 51, name="k")
MIN_PLACES = 5
RADIUS_EDGES_KM = np.geomspace(0.1, 100, 50)


@dataclass(frozen=True, eq=False)
class Laws:
    """The laws' curves for a set of people, or of home zones that stand for people."""

    radius_km: Floats  # each one's radius of gyration
    by_rank: Floats  # [3, k]: the sum of the k-th places' visit shares, their number, and the k-returners

    @classmethod
    def pooled(cls, parts: Sequence[Laws]) -> Laws:
        """Join the laws of separate sets of people."""
        return cls(np.concatenate([part.radius_km for part in parts]), np.sum([p.by_rank for p in parts], 0))

    @property
    def rank_frequency(self) -> pd.Series:
        """F(k): the mean share of visits that go to the k-th place, among those with 5 places or more."""
        shares = self.by_rank[0] / np.maximum(self.by_rank[1], 1)
        return pd.Series(shares if shares.any() else np.nan, RANKS, name="rank_frequency")

    @property
    def returner_share(self) -> pd.Series:
        """Q(k): the share of people whose top k places span more than half their radius of gyration."""
        return pd.Series(self.by_rank[2] / (len(self.radius_km) or np.nan), RANKS, name="returner_share")

    @property
    def radius_histogram(self) -> pd.Series:
        """People in 49 logarithmic bins of radius from 0.1 to 100 km, indexed by lower edge."""
        counts, _ = np.histogram(self.radius_km[self.radius_km > RADIUS_EDGES_KM[0]], RADIUS_EDGES_KM)
        return pd.Series(counts, pd.Index(RADIUS_EDGES_KM[:-1], name="radius_km"), name="people")


def laws_of(tally: Tally, xyz_km: Floats) -> Laws:
    """Compute the laws of a summed tally. Of two places with the same count, the earlier row ranks higher."""
    from mesa_tima.metrics.kernels import gyrate  # Numba is slow to import

    is_first = np.append(True, tally.person[1:] != tally.person[:-1])[: len(tally.person)]
    starts = np.append(np.flatnonzero(is_first), len(is_first))
    laws = Laws(np.empty(len(starts) - 1), np.zeros((3, len(RANKS))))
    place, count = kernel_input(tally.place, np.int32), kernel_input(tally.count, np.float64)
    gyrate(starts, place, count, kernel_input(xyz_km, np.float64), MIN_PLACES, laws.radius_km, laws.by_rank)
    return laws


def mobility_laws(trips: pd.DataFrame, person: str = "home_zone") -> Laws:
    """Compute the curves of the TIMA paper's three laws of individual mobility.

    Args:
        trips: Trips or visits with `poi_id`, `latitude`, `longitude` and optionally `count`.
        person: The column that tells people apart. By default each home zone acts as one person.

    Returns:
        The curves, which depend on how many visits a person has.
    """
    trips = trips.dropna(subset=[person, "poi_id"])
    who, place = pd.factorize(trips[person])[0], pd.factorize(trips["poi_id"])[0]
    count = trips["count"].to_numpy() if "count" in trips else np.ones(len(trips))
    places = trips.drop_duplicates("poi_id")
    return laws_of(Tally(who, who, place, count, count).in_order().summed(len(places)), cartesian_km(places))


def rank_frequency_rmse(simulated: Laws, observed: Laws, shared_ranks: bool = False) -> float:
    """Compute the TIMA paper's rank–frequency error: the root mean square gap in ln F(k), k = 1 to 50.

    Args:
        simulated: The run's `mobility_laws`.
        observed: The real side's.
        shared_ranks: Whether to use only the ranks that both sides reach, as few persons reach 50 places.

    Returns:
        A number from 0. NaN if a side has nobody with 5 places.
    """
    x, y = simulated.rank_frequency, observed.rank_frequency
    gaps = np.log((x + EPSILON) / (y + EPSILON))
    return float(np.sqrt((gaps[(x * y > 0) | (not shared_ranks)] ** 2).mean()))


def radius_of_gyration_median_km(laws: Laws) -> float:
    """Return the median of the radii of gyration above 0.1 km, in km, as in the TIMA paper. NaN if none."""
    radii = laws.radius_km[laws.radius_km > RADIUS_EDGES_KM[0]]
    return float(np.median(radii)) if len(radii) else np.nan


def radius_of_gyration_kl(simulated: Laws, observed: Laws) -> float:
    """Compute the TIMA paper's radius error: the KL between the histograms of radii of gyration.

    Args:
        simulated: The run's `mobility_laws`.
        observed: The real side's.

    Returns:
        Nats, from 0. NaN if a side has no radius above 0.1 km.
    """
    return kl_divergence(simulated.radius_histogram, observed.radius_histogram)


def returner_mae(simulated: Laws, observed: Laws) -> float:
    """Compute the TIMA paper's returner error: the mean absolute gap in Q(k), k = 1 to 50.

    Args:
        simulated: The run's `mobility_laws`.
        observed: The real side's.

    Returns:
        A share from 0 to 1. NaN if a side has nobody.
    """
    return float((simulated.returner_share - observed.returner_share).abs().mean())


def returner_k_star(laws: Laws) -> float:
    """Find the TIMA paper's k*: the number of top places at which half of the people are returners.

    Args:
        laws: A result of `mobility_laws`.

    Returns:
        A number of places, interpolated in log k; 50 if returners never reach one half. NaN without people.
    """
    share = laws.returner_share.to_numpy()
    if not (share >= 0.5).any():
        return float(RANKS[-1]) if len(laws.radius_km) else np.nan
    k = int(np.argmax(share >= 0.5))  # Q(1) is 0, so k is the last rank below one half
    return float(k * ((k + 1) / k) ** ((0.5 - share[k - 1]) / (share[k] - share[k - 1])))
