"""What a model says about its residents' choices, and the kernel's tables that follow from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.engine.forest import Forest, build_forest, to_xyz_km
from mesa_tima.engine.masses import Masses, count_within, weigh
from mesa_tima.engine.state import Rules
from mesa_tima.engine.step import MAX_POOLS
from mesa_tima.errors import TimaError
from mesa_tima.vocabulary import CATEGORIES

Opportunity = Literal["presence", "count"]
ALPHA_RANGE = (0.1, 10.0)
# What a category with no place nearby counts as under opportunity="count".
_LEAST_COUNT = 0.1


def one_pool(city: City) -> list[NDArray[np.intp]]:
    """Put all of a city's places into one pool."""
    return [np.arange(len(city.pois))]


@dataclass(frozen=True)
class Behaviour:
    """Describes how residents choose. Each explores or returns; exploring picks a pool, then a place in it.

    A new place is drawn in proportion to mass × affinity × band factor × d^-α, and a known one in proportion
    to past visits. Residents who behave alike form a group. Arrays by group may be given once for all groups.

    Attributes:
        parameters: A row for each group, with at least `alpha`. It is shown as `resident.parameters`.
        group: Each resident's group.
        exploration: By group, the chance to explore when 0, 1, 2... times `known_per_column` places are
            known. The last column serves all larger numbers.
        known_per_column: How many known places each column of `exploration` stands for.
        has_memory: Without it, a resident never returns, and may draw a place twice.
        return_home: Whether home is the first known place.
        pools: Given the city, lists the rows of `city.pois` in each pool.
        pool_weight: By group and pool, how likely an explorer is to choose the pool.
        opportunity: How the places within `d_max_km` change a pool's weight, if at all.
        d_max_km: How near a place must be to count as an opportunity.
        mass: Each place's pull.
        affinity_class: Each place's class, below 256.
        affinity: By group and class, a factor on a place's pull.
        band_edges_km: Distances from home that part the bands of `band_factor`.
        band_factor: A factor on the pull of the places in each band.
    """

    parameters: pd.DataFrame
    group: ArrayLike = 0
    exploration: ArrayLike = (1.0,)
    known_per_column: int = 1
    has_memory: bool = True
    return_home: bool = True
    pools: Callable[[City], Sequence[NDArray[np.intp]]] = one_pool
    pool_weight: ArrayLike = 1.0
    opportunity: Opportunity | None = None
    d_max_km: float = 0.0
    mass: ArrayLike = 1.0
    affinity_class: ArrayLike = 0
    affinity: ArrayLike = (1.0,)
    band_edges_km: ArrayLike = ()
    band_factor: ArrayLike = (1.0,)


def with_alpha_factor(behaviour: Behaviour, factor: NDArray[np.float64]) -> Behaviour:
    """Multiply each resident's distance exponent by their own factor, splitting groups as that needs."""
    factor_code, factors = pd.factorize(factor)
    group, pairs = pd.factorize(np.asarray(behaviour.group, np.int64) * len(factors) + factor_code)
    former, factor_code = np.divmod(pairs, len(factors))
    parameters = behaviour.parameters.iloc[former].reset_index(drop=True)
    parameters["alpha"] = np.minimum(parameters["alpha"] * factors[factor_code], ALPHA_RANGE[1])
    by_group: dict[str, Any] = {
        name: values[former]
        for name in ("exploration", "pool_weight", "affinity")
        if (values := np.asarray(getattr(behaviour, name))).ndim == 2 and len(values) > 1
    }
    return replace(behaviour, parameters=parameters, group=group, **by_group)


class Tables(NamedTuple):
    """Holds a behaviour and the open places in the form that the kernels take."""

    forest: Forest
    masses: Masses
    rules: Rules


def at_places(city: City, column: str) -> pd.Series:
    """Look up a column of the zones for the zone of each place."""
    return city.zones[column].take(city.pois["zone"].cat.codes)


def category_pools(city: City) -> list[NDArray[np.intp]]:
    """List the rows of `city.pois` of each category in turn."""
    return [np.flatnonzero(city.pois["category"] == category) for category in CATEGORIES]


def points_xyz_km(city: City) -> NDArray[np.float64]:
    """Return the position in space, in km, of every place and zone centre."""
    return city.cached("points", lambda: to_xyz_km(*point_coordinates(city)))


def compile_tables(
    city: City, behaviour: Behaviour, is_open: NDArray[np.bool_], must_move: bool = False
) -> Tables:
    """Check a behaviour, and build the kernels' tables for it.

    Args:
        city: The city.
        behaviour: How residents choose.
        is_open: Whether each row of `city.pois` is open.
        must_move: Whether a resident's current place is ruled out as their next.
    """
    xyz_km = points_xyz_km(city)
    forest = city.cached(behaviour.pools, lambda: build_forest(xyz_km, behaviour.pools(city)))
    n_groups, n_pools = len(behaviour.parameters), len(forest.root)
    alpha = _filled("alpha", behaviour.parameters["alpha"], (n_groups,))
    affinity_class = _filled("affinity_class", behaviour.affinity_class, is_open.shape).astype(np.uint8)
    affinity = _filled("affinity", behaviour.affinity, (n_groups, np.shape(behaviour.affinity)[-1]))
    band_edges_km = np.array(behaviour.band_edges_km, float)
    band_factor = _filled("band_factor", behaviour.band_factor, (len(band_edges_km) + 1,))
    exploration = np.atleast_2d(np.asarray(behaviour.exploration))
    n_curves = 1 if len(exploration) == 1 else n_groups
    if n_pools > MAX_POOLS or alpha.max() > ALPHA_RANGE[1] or affinity_class.max() >= affinity.shape[1]:
        raise TimaError(
            f"A behaviour needs at most {MAX_POOLS} pools, α up to 10 and every class's affinity."
        )
    rules = Rules(
        exploration=_filled("exploration", exploration, (n_curves, exploration.shape[1])),
        known_per_column=behaviour.known_per_column,
        pool_weight=_filled("pool_weight", behaviour.pool_weight, (n_groups, n_pools)),
        opportunity=_opportunity(city, forest, behaviour, is_open),
        alpha=alpha,
        affinity=affinity / affinity.max(axis=1, keepdims=True),
        affinity_class=affinity_class,
        band_edges_km=band_edges_km,
        band_factor=band_factor / band_factor.max(),
        is_open=is_open,
        any_closed=not is_open.all(),
        has_memory=bool(behaviour.has_memory),
        return_home=bool(behaviour.return_home),
        must_move=must_move,
    )
    return Tables(forest, weigh(forest, _filled("mass", behaviour.mass, is_open.shape) * is_open), rules)


def _filled(name: str, values: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Broadcast values to their full shape and check them, since kernels check nothing."""
    array = np.array(np.broadcast_to(values, shape), float, order="C")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise TimaError(f"A behaviour's {name} must be finite and not negative.")
    return array


def _opportunity(
    city: City, forest: Forest, behaviour: Behaviour, is_open: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Compute Eq. 14's factor on each pool at each point. With nothing near, interest alone decides."""
    if behaviour.opportunity is None:
        return np.ones((1, len(forest.root)))

    def factors() -> NDArray[np.float64]:
        if behaviour.opportunity == "count":
            return np.maximum(count_within(forest, is_open, behaviour.d_max_km, len(is_open)), _LEAST_COUNT)
        present = count_within(forest, is_open, behaviour.d_max_km, 1)
        return np.where(present.any(axis=1, keepdims=True), present, 1.0)

    key = (behaviour.pools, behaviour.opportunity, behaviour.d_max_km)
    return city.cached(key, factors) if is_open.all() else factors()
