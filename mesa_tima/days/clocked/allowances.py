"""What closures, scenarios and priors allow today: how much of each activity happens, and where."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.days.clocked.destinations import supply
from mesa_tima.engine.days.plans import MAX_REPEATS
from mesa_tima.observed.surveys import PURPOSES
from mesa_tima.population import day_points
from mesa_tima.scenarios import Conditions
from mesa_tima.simulation.behaviour import Behaviour
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, SCHOOL, STAY_INTENTS, VISIT

_OF_CATEGORIES = slice(FIRST_CATEGORY, FIRST_CATEGORY + len(CATEGORIES))
# Those whose place is closed stay in as often as this many random places of its purpose would all be closed.
_PLACES_TRIED = 4


def unlisted_places(city: City) -> pd.DataFrame:
    """List, by `zone` and `category`, the outings that no listed place serves, which go to work sites."""
    categories = list(dict.fromkeys(PURPOSES[purpose] for purpose in supply(city).unlisted))
    zones = np.arange(len(city.zones)).repeat(len(categories))
    return pd.DataFrame(
        {
            "zone": pd.Categorical.from_codes(zones, dtype=city.pois["zone"].dtype),
            "category": pd.Categorical(categories * len(city.zones), CATEGORIES),
        }
    )


def capacities(
    city: City,
    is_open: NDArray[np.bool_],
    is_category_closed: NDArray[np.bool_],
    conditions: Conditions | None,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Find the share of its usual visits that each point admits, and the same for unlisted places.

    Args:
        city: The city.
        is_open: Whether each row of `city.pois` is open.
        is_category_closed: Whether each category is closed as a whole, its unlisted places included.
        conditions: The scenario's, or None.

    Returns:
        An array by point, and one by [zone, intent] for the outings of `unlisted_places`.
    """
    points, n_places = day_points(city), len(is_open)
    capacity = np.ones(len(points), np.float32)
    unlisted = np.ones((len(city.zones), len(STAY_INTENTS)), np.float32)
    if conditions is not None and conditions.closures:
        # Whether a listed place is closed is for `is_open` to say, since it may have been reopened.
        capacity[:n_places] = np.where(conditions.capacity > 0, conditions.capacity, 1)
        sites = np.flatnonzero(points["role"].isin(["work", "school"]))
        capacity[sites] = conditions.capacity_of(points.iloc[sites])
        table = unlisted_places(city)
        cells = table["zone"].cat.codes, FIRST_CATEGORY + table["category"].cat.codes
        unlisted[cells] = conditions.capacity_of(table)
    capacity[:n_places] *= is_open
    capacity[n_places:] *= ~np.append(is_category_closed, False)[points["category"].array.codes[n_places:]]
    unlisted[:, _OF_CATEGORIES] *= ~is_category_closed
    return capacity, unlisted


def activity_shares(
    behaviour: Behaviour, conditions: Conditions | None, n_residents: int
) -> tuple[Rows, Floats]:
    """Find how much of each activity happens: the priors' factor on it times the scenario's.

    Returns:
        Each resident's group, and the shares by [group, intent].
    """
    group = np.broadcast_to(behaviour.group, n_residents)
    share = np.ones((len(behaviour.parameters), len(STAY_INTENTS)))
    share[:, _OF_CATEGORIES] = behaviour.pool_weight
    share[:, SCHOOL] = share[:, STAY_INTENTS.index("education")].clip(max=1)
    share[:, VISIT] = share[:, STAY_INTENTS.index("other")]
    if conditions is not None:
        group, pairs = pd.factorize(group.astype(np.int64) * len(conditions.share) + conditions.group)
        share = share[pairs // len(conditions.share)] * conditions.share[pairs % len(conditions.share)]
    return group, share.clip(max=MAX_REPEATS - 1)


def choices(is_served: NDArray[np.bool_], mass: Floats, is_open: NDArray[np.bool_]) -> tuple[Rows, Floats]:
    """Count the points that serve each purpose, and find how many outings to a closed one go elsewhere.

    Args:
        is_served: By [point, purpose].
        mass: Each point's pull.
        is_open: Whether each point is open.

    Returns:
        The counts by [whether open only, purpose], and the share that is replaced by purpose.
    """
    counts = np.array([is_served[mass > 0].sum(axis=0), is_served[(mass > 0) & is_open].sum(axis=0)])
    # With `@`, BLAS's threads would go on spinning for a tenth of a second.
    closed_mass, all_mass = np.einsum("ki,ij->kj", [mass * ~is_open, mass], is_served)
    closed_share = closed_mass / np.maximum(all_mass, 1e-300)
    return counts, (1 - closed_share**_PLACES_TRIED) * (counts[1] > 0)
