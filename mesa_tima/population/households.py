"""How many households of each type live in each zone: the survey's, reweighted to the census, then drawn."""

import numpy as np
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.population.draws import Draw, Keys, draw_in_rows, ratio, stacked_shares, uniform
from mesa_tima.population.survey import GROUP_LOWER_YEARS, N_GROUPS, survey
from mesa_tima.population.zone_figures import people_by_age, zone_mix

LARGEST_SIZE = 7  # `size_7` counts all larger households too
# How far a fitted count may stray from the census's, as a share of the zone's people, for each factor e that
# the weights must move. Household counts give way first: they are often a tract's, or of another year.
# The old who live alone are so few in a zone that their count is the roughest.
_FIRM, _LOOSE, _ROUGH, _FREE = 1e-5, 5e-4, 1e-2, 1e9
_RULED_OUT = 1e-7  # scales the weight of a type that the census rules out, which leaves it as a last resort
_TOLERANCE, _MAX_STEPS = 1e-3, 40
_ZONES_AT_ONCE = 1024
_YOUNG_ADULTS = list(GROUP_LOWER_YEARS).index(18)


def group_quarters_share(city: City) -> Floats:
    """Return the share of each zone's people who live in group quarters, such as dormitories and prisons.

    Where the census does not tell, they are the people aged 18 to 24 in excess of all others in the zone.
    """
    young = _age_groups(city)[:, _YOUNG_ADULTS]
    share = np.maximum(young - (1 - young), 0)
    if city.households is None:
        return share
    given = city.households.reindex(columns=["households", "household_population"])
    in_households = given["household_population"].mask(given["households"] == 0, 0).to_numpy()
    stated = 1 - ratio(in_households, city.zones["population"].to_numpy(float))
    return np.where(np.isnan(stated), share, stated.clip(0, 1))


def households_per_person(city: City) -> Floats:
    """Return the expected households for each of a zone's people, by [zone, type of `survey()`]."""
    return city.cached("households per person", lambda: _fit(city))


def count_households(city: City, n_people: Floats, keys: Keys, rounding: str) -> NDArray[np.int32]:
    """Draw the number of households by [zone, type of `survey()`], by systematic sampling.

    Args:
        city: Whose census to fit.
        n_people: The people wanted in each zone.
        keys: Each zone's random key.
        rounding: What to do since whole households rarely add up to `n_people`. With "unbiased" they do so on
            average. With "exact" a few are added or removed. With "by person" every inhabited zone gets at
            least one, and the result is unbiased once it is weighted up to the zone's population.
    """
    per_person = households_per_person(city)
    size = survey().type_size
    counts = np.empty(per_person.shape, np.int32)
    for start in range(0, len(counts), _ZONES_AT_ONCE):
        zones = slice(start, start + _ZONES_AT_ONCE)
        expected = per_person[zones] * n_people[zones, None]
        cumulative = expected.cumsum(axis=1)
        offset = uniform(keys[zones], Draw.HOUSEHOLD_TYPES)
        if rounding == "by person":
            # Starting at a random person's household picks each sample in proportion to its people, which
            # makes ratios to their number unbiased (Lahiri's method).
            rows = np.arange(len(offset))
            first = draw_in_rows(stacked_shares(expected * size), rows, uniform(keys[zones], Draw.HOUSEHOLD))
            offset = (cumulative[rows, first] - offset * expected[rows, first]) % 1
        counts[zones] = np.diff(np.ceil(cumulative - offset[:, None]), axis=1, prepend=0)
        if rounding == "exact":
            _make_exact(counts[zones], expected, n_people[zones].astype(np.int64))
    return counts


def _make_exact(counts: NDArray[np.int32], expected: Floats, n_people: Rows) -> None:
    """Remove the most over-drawn households, then add the most under-drawn that fit, in place."""
    size = survey().type_size
    while len(zones := np.flatnonzero(counts @ size > n_people)):
        surplus = np.where(counts[zones] > 0, counts[zones] - expected[zones], -np.inf)
        counts[zones, surplus.argmax(axis=1)] -= 1
    while len(zones := np.flatnonzero((room := n_people - counts @ size) > 0)):
        # A type that the zone is not expected to hold must not win over one that is slightly over-drawn.
        shortfall = expected[zones] / (counts[zones] + 0.5)
        counts[zones, np.where(size <= room[zones, None], shortfall, -1).argmax(axis=1)] += 1


def _age_groups(city: City) -> Floats:
    return zone_mix(np.add.reduceat(people_by_age(city).sum(axis=1), GROUP_LOWER_YEARS, axis=1))


def _fit(city: City) -> Floats:
    types = survey()
    size, is_household = types.type_size, ~types.is_group_quarters
    in_quarters = group_quarters_share(city)
    features = [*types.members_by_group.T, types.is_group_quarters]
    targets = [*_age_groups(city).T, in_quarters]
    slacks = [_FIRM] * len(features)
    countable = {
        "households": is_household,
        **{
            f"size_{n}": is_household & (np.minimum(size, LARGEST_SIZE) == n)
            for n in range(1, LARGEST_SIZE + 1)
        },
        "one_person_65_plus": is_household & (size == 1) & (types.members_by_group[:, -1] == 1),
    }
    for name, feature in countable.items():
        if city.households is not None and name in city.households:
            features.append(feature)
            slacks.append(_ROUGH if name == "one_person_65_plus" else _LOOSE)
            targets.append(ratio(city.households[name].to_numpy(), city.zones["population"].to_numpy(float)))
    feature_table, target_table = np.column_stack(features).astype(float), np.column_stack(targets)
    slack = np.where(np.isnan(target_table), _FREE, slacks)

    weights = np.empty((len(target_table), len(size)))
    for start in range(0, len(weights), _ZONES_AT_ONCE):
        zones = slice(start, start + _ZONES_AT_ONCE)
        is_absent = target_table[zones, : N_GROUPS + 1] == 0
        is_ruled_out = (is_absent @ feature_table[:, : N_GROUPS + 1].T) > 0
        is_ruled_out |= (in_quarters[zones, None] == 1) & is_household
        prior = types.type_share * np.where(is_ruled_out, _RULED_OUT, 1)
        weights[zones] = _rake(prior, feature_table, np.nan_to_num(target_table[zones]), slack[zones])
    weights /= (weights @ size)[:, None]
    return weights


def _rake(prior: Floats, features: Floats, targets: Floats, slack: Floats) -> Floats:
    """Find the weights by [zone, type] that are nearest to `prior` and meet the targets.

    Nearness is entropy over people. Over households, a large one's weight would change by a power of its
    size, and a few odd ones would take over.

    Args:
        prior: The weights to start from, by [zone, type].
        features: What a household adds to each count, by [type, count].
        targets: The counts to meet, by [zone, count].
        slack: How far each may be missed for each unit of its multiplier. It keeps clashing targets solvable.
    """
    n_counts = features.shape[1]
    per_member = features / survey().type_size[:, None]
    products = (features[:, :, None] * per_member[:, None, :]).reshape(len(features), -1)
    result, zones = prior.copy(), np.arange(len(prior))
    weights, multipliers = prior.copy(), np.zeros_like(targets)
    for _ in range(_MAX_STEPS):
        gradient = weights @ features - targets[zones] + slack[zones] * multipliers
        is_open = np.abs(gradient).max(axis=1) > _TOLERANCE
        result[zones[~is_open]] = weights[~is_open]
        zones, weights, multipliers = zones[is_open], weights[is_open], multipliers[is_open]
        if not len(zones):
            break
        hessian = (weights @ products).reshape(-1, n_counts, n_counts)
        hessian[:, range(n_counts), range(n_counts)] += slack[zones]
        step = -np.linalg.solve(hessian, gradient[is_open, :, None])[:, :, 0]
        # Newton's step overshoots where a weight must grow many times over.
        growth = step @ per_member.T
        damping = 3 / np.maximum(growth.max(axis=1, keepdims=True), 3)
        multipliers += damping * step
        growth *= damping
        weights *= np.exp(growth, out=growth)
    result[zones] = weights
    return result
