"""Metrics of flows: tables of `home_zone`, `zone` and `weight`, such as trips, visits or `flow_table`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from mesa_tima.city.areas import Level, area_of_zone, area_table, neighbours
from mesa_tima.metrics.measures import ratio
from mesa_tima.observed.flows import ends, level_of
from mesa_tima.vocabulary import LEVELS, PERSONA

if TYPE_CHECKING:
    from mesa_tima.city import City

HOTSPOT_Z = 1.959963984540054  # two-sided p < 0.05


def _matrix(flows: pd.DataFrame, city: City, level: Level) -> sparse.csr_array:
    origin, destination, weight = ends(flows, city, level)
    matrix = sparse.csr_array((weight, (origin, destination)), shape=(len(area_table(city, level)),) * 2)
    matrix.eliminate_zeros()
    return matrix


def arrivals(flows: pd.DataFrame, city: City, level: Level | None = None) -> pd.DataFrame:
    """Sum the weight that arrives in each zone or tract: from `all` homes, and by the home's income level."""
    areas = area_table(city, level or level_of(flows))
    origin, destination, weight = ends(flows, city)
    income = area_table(city, level_of(flows))["income"].cat.codes.to_numpy(np.int32)[origin] + 1
    if level and level != level_of(flows):
        destination = area_of_zone(city, level)[destination]
    totals = np.bincount(income * len(areas) + destination, weight, 4 * len(areas)).reshape(4, -1)
    return pd.DataFrame(
        {"all": totals.sum(axis=0), **dict(zip(LEVELS, totals[1:], strict=True))}, areas.index
    )


def cpc_by_group(simulated: pd.DataFrame, observed: pd.DataFrame, city: City) -> pd.Series:
    """Compute the CPC between tracts for all homes, and for each group of home tracts.

    Args:
        simulated: Trips, visits or flows, with their origin, destination and `weight`.
        observed: The same of the real side.
        city: The city whose zones they name.

    Returns:
        Shares, indexed by ("all", "all") and then by the dimension and label of the home tract. Groups
        without observed flow are left out, and one that the simulation misses scores 0.
    """
    x, y = _matrix(simulated, city, "tract"), _matrix(observed, city, "tract")
    shared_x, shared_y = x.multiply(y.astype(bool)).tocoo(), y.multiply(x.astype(bool)).tocoo()
    tracts = area_table(city, "tract")
    groupings = {"all": pd.Categorical(["all"] * len(tracts))} | {
        name: tracts[name].array for name in PERSONA
    }
    outflows = x.sum(axis=1), y.sum(axis=1)
    scores = {}
    for dimension, labels in groupings.items():
        group, size = labels.codes + 1, len(labels.categories) + 1
        total_x, total_y = (np.bincount(group, outflow, size) for outflow in outflows)
        pair_group = group[shared_x.row].astype(np.intp)
        common = np.minimum(shared_x.data / total_x[pair_group], shared_y.data / total_y[pair_group])
        overlap = np.minimum(np.bincount(pair_group, common, size), 1)
        for i, label in enumerate(labels.categories, 1):
            if total_y[i] > 0 and x.nnz:
                scores[dimension, label] = overlap[i]
    index = pd.MultiIndex.from_tuples(list(scores), names=["dimension", "group"])
    return pd.Series(list(scores.values()), index, np.float64, "cpc")


def headline_cpcs(by_group: pd.Series) -> tuple[float, float]:
    """Return the overall and the stratified CPC, given a result of `cpc_by_group`."""
    means = by_group.groupby(level="dimension").mean()
    return float(means.get("all", np.nan)), float(means.drop("all", errors="ignore").mean())


def od_flow_cpc_tract(simulated: pd.DataFrame, observed: pd.DataFrame, city: City) -> float:
    """Compute the TIMA paper's OD score: the CPC of the flows by home tract and destination tract.

    Args:
        simulated: Trips, visits or flows, with their origin, destination and `weight`.
        observed: The same of the real side.
        city: The city whose zones they name.

    Returns:
        A share from 0 to 1, where 1 is a perfect model. NaN if a side is empty.
    """
    return headline_cpcs(cpc_by_group(simulated, observed, city))[0]


def stratified_od_cpc(simulated: pd.DataFrame, observed: pd.DataFrame, city: City) -> float:
    """Compute the TIMA paper's stratified CPC: the mean within each of the six dimensions, then over them.

    Args:
        simulated: Trips, visits or flows, with their origin, destination and `weight`.
        observed: The same of the real side.
        city: The city whose zones they name.

    Returns:
        A share from 0 to 1, where 1 is a perfect model. NaN if no home tract has a label.
    """
    return headline_cpcs(cpc_by_group(simulated, observed, city))[1]


def home_stay_rate(flows: pd.DataFrame, city: City) -> float:
    """Compute the share of visits that are within the visitor's own zone (TIMA's home-stay rate).

    Args:
        flows: Trips, visits or flows, with their origin, destination and `weight`.
        city: The city whose zones they name.

    Returns:
        A share from 0 to 1, which does not count time at home. NaN without visits.
    """
    origin, destination, weight = ends(flows, city)
    return ratio(weight[origin == destination].sum(), weight.sum())


def income_rank_correlation(flows: pd.DataFrame, city: City) -> float:
    """Correlate the income ranks of homes and destinations, weighted by flow, as in the TIMA paper.

    Args:
        flows: Trips, visits or flows, with their origin, destination and `weight`.
        city: The city whose zones they name.

    Returns:
        Pearson's r, from −1 to 1, among areas with a median income. NaN if either end's ranks are all equal.
    """
    rank = area_table(city, level_of(flows))["median_income"].rank(pct=True).to_numpy()
    ranked, rank = np.isfinite(rank).astype(np.float64), np.nan_to_num(rank)
    origin, destination, weight = ends(flows, city)
    matrix = sparse.coo_array((weight, (origin, destination)), shape=(len(rank),) * 2)
    leaving, arriving = ranked * (matrix @ ranked), ranked * (ranked @ matrix)
    if not leaving.any() or min(np.ptp(rank[leaving > 0]), np.ptp(rank[arriving > 0])) == 0:
        return np.nan
    x, y = (ranked * (rank - np.average(rank, weights=side)) for side in (leaving, arriving))
    return float(x @ (matrix @ y) / np.sqrt((leaving @ x**2) * (arriving @ y**2)))


def hotspots(visits: pd.Series, city: City) -> pd.DataFrame:
    """Find the areas whose neighbours draw many visits, by Getis–Ord Gi, as in the TIMA paper.

    This equals `esda.G_Local(transform="B").Zs`, whose import takes longer than all the scoring.

    Args:
        visits: A column of `arrivals`.
        city: The city, whose areas are neighbours if they share a corner.

    Returns:
        Each area's score `z`, and `is_hot`, which is whether it is above 1.96.
    """
    adjacent = neighbours(city, visits.index.name)
    x, n, m = visits.to_numpy(np.float64), len(visits), adjacent.sum(axis=1)
    with np.errstate(all="ignore"):
        mean = (x.sum() - x) / (n - 1)
        variance = (x @ x - x**2) / (n - 1) - mean**2
        variance[variance <= 1e-12 * mean**2] = np.nan
        z = (adjacent @ x - m * mean) / np.sqrt(variance * m * (n - 1 - m) / (n - 2))
    z[~np.isfinite(z)] = np.nan
    return pd.DataFrame({"z": z, "is_hot": z > HOTSPOT_Z}, visits.index)


def hotspot_overlap(simulated: pd.DataFrame, observed: pd.DataFrame) -> dict[str, float]:
    """Measure how two sets of hotspots agree, with the observed ones as the truth.

    Args:
        simulated: The run's `hotspots`.
        observed: The real side's.

    Returns:
        The numbers of areas that are `simulated` and `observed` hotspots, their `intersection` and `union`,
        and the shares `recall`, `precision` and `jaccard`.
    """
    n_x, n_y = (side["is_hot"].sum() if side["z"].notna().any() else np.nan for side in (simulated, observed))
    both = (simulated["is_hot"] & observed["is_hot"]).sum() if n_x + n_y >= 0 else np.nan
    union = n_x + n_y - both
    counts = {"simulated": n_x, "observed": n_y, "intersection": both, "union": union}
    return counts | {"recall": ratio(both, n_y), "precision": ratio(both, n_x), "jaccard": ratio(both, union)}
