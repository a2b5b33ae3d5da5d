"""Experienced income segregation (TIMA Eq. 17 to 19), without a zone × zone matrix."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy import sparse

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city.areas import rows_of
from mesa_tima.engine.threads import thread_count
from mesa_tima.metrics.measures import ratio

_BLOCK_PAIRS = 2_000_000
_MAX_THREADS = 8  # each holds a block


class Encounters:
    """Gathers who visits which place, piece by piece, at 8 bytes for each pair of home zone and place.

    Args:
        incomes: Median incomes, indexed by zone. Zones without one are left out, as visitors too.
        n_places: The number of places.
    """

    def __init__(self, incomes: pd.Series, n_places: int) -> None:
        self.zones, self.n_places = incomes.index, n_places
        rank = incomes.where(incomes > 0).rank().to_numpy()
        self.by_income = rank.argsort(kind="stable")[: np.isfinite(rank).sum()]
        self.twice_rank = (2 * rank[self.by_income]).astype(np.int64)
        self.position = np.full(len(rank) + 1, -1, np.int32)
        self.position[self.by_income] = np.arange(len(self.by_income))
        self.pieces: list[sparse.csr_array] = []

    def add(self, home: Rows, place: Rows, weight: Floats) -> None:
        """Record the weight of visits from homes to places, both given as rows."""
        position = self.position.take(home)
        starts = np.flatnonzero(np.diff(position, prepend=-2)).astype(np.int32)
        entries = weight.astype(np.float32), place.astype(np.int32), np.append(starts, np.int32(len(home)))
        runs = sparse.csr_array(entries, shape=(len(starts), self.n_places))
        # Transposing the runs of one home, in order of income, leaves each place's visitors sorted.
        order = position[starts].argsort()[(position[starts] < 0).sum() :]
        by_place = runs[order].tocsc()
        entries = by_place.data, position[starts[order]].take(by_place.indices), by_place.indptr
        piece = sparse.csr_array(entries, shape=(self.n_places, len(self.by_income)))
        piece.sum_duplicates()
        piece.eliminate_zeros()
        self.pieces.append(piece)

    def by_zone(self) -> pd.DataFrame:
        """Return each home zone's `segregation`, and the `weight` of its visits."""
        from mesa_tima.metrics.kernels import add_exposure  # Numba is slow to import

        n = len(self.by_income)
        below = np.bincount(self.twice_rank + 1, minlength=2 * n + 2).cumsum().astype(np.int32)

        def of_places(span: tuple[int, int]) -> Floats:
            block = _sum([piece[span[0] : span[1]] for piece in self.pieces])
            starts, home = block.indptr.astype(np.int64), block.indices.astype(np.int32, copy=False)
            totals = np.stack([np.bincount(home, block.data, n), np.zeros(n)])
            add_exposure(starts, home, block.data, self.twice_rank, below, totals[1])
            return totals

        pairs_before = sum(piece.indptr.astype(np.int64) for piece in self.pieces)
        cuts = np.searchsorted(pairs_before, np.arange(0, sum(p.nnz for p in self.pieces), _BLOCK_PAIRS))
        with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS)) as pool:
            spans = itertools.pairwise([*cuts, self.n_places])
            visits, exposure = sum(pool.map(of_places, spans), np.zeros((2, n)))
        seen = (visits > 0) & (n > 1)
        segregation = 1 - (exposure[seen] / visits[seen] + 0.5) / (n - 1)
        table = pd.DataFrame({"segregation": segregation, "weight": visits[seen]}, self.by_income[seen])
        return table.sort_index().pipe(lambda rows: rows.set_axis(self.zones[rows.index]))


def _sum(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    while len(matrices) > 1:
        matrices = [sum(matrices[i + 1 : i + 2], matrices[i]) for i in range(0, len(matrices), 2)]
    return matrices[0]


def segregation_by_zone(trips: pd.DataFrame, incomes: pd.Series) -> pd.DataFrame:
    """Compute each home zone's experienced income segregation (TIMA Eq. 17 and 18).

    Args:
        trips: Trips or visits with `home_zone`, `poi_id` and `weight`.
        incomes: Median incomes, indexed by zone. Zones without one are left out, as visitors too.

    Returns:
        By zone, its `segregation` from 0 to 1 and the `weight` of its visits.
    """
    trips = trips.dropna(subset="poi_id")
    place, ids = pd.factorize(trips["poi_id"])
    encounters = Encounters(incomes, len(ids))
    encounters.add(rows_of(trips["home_zone"], incomes.index), place, trips["weight"].to_numpy())
    return encounters.by_zone()


def mean_segregation(by_zone: pd.DataFrame) -> float:
    """Average a result of `segregation_by_zone` over the zones, by the weight of their visits."""
    return ratio(by_zone["segregation"] @ by_zone["weight"], by_zone["weight"].sum())


def segregation_by_group(by_zone: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """Average a result of `segregation_by_zone` within `groups`, a label for each zone such as its income."""
    weighted = by_zone.assign(segregation=by_zone["segregation"] * by_zone["weight"])
    totals = weighted.groupby(groups.reindex(by_zone.index), observed=False).sum()
    return (totals["segregation"] / totals["weight"]).rename("segregation")


def experienced_segregation(trips: pd.DataFrame, incomes: pd.Series) -> float:
    """Compute a city's experienced income segregation (TIMA Eq. 17 to 19).

    Visitors count as meeting themselves, so a smaller sample of people scores higher.

    Args:
        trips: Trips or visits with `home_zone`, `poi_id` and `weight`.
        incomes: Median incomes, indexed by zone. Zones without one are left out, as visitors too.

    Returns:
        1 if people meet only their own income rank, and about 0.5 under even mixing. NaN without visits.
    """
    return mean_segregation(segregation_by_zone(trips, incomes))
