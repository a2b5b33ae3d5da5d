"""The people of the drawn households: their sex, age, race, and whether and in which industry they work."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.engine.streams import branch
from mesa_tima.population.draws import (
    Draw,
    Keys,
    draw_in_rows,
    draw_in_runs,
    index_in_runs,
    ratio,
    stacked_shares,
    uniform,
)
from mesa_tima.population.households import households_per_person
from mesa_tima.population.survey import (
    GROUP_LOWER_YEARS,
    GROUP_OF_AGE,
    N_AGES,
    N_GROUPS,
    RATE_BAND_OF_AGE,
    age_profile,
    survey,
)
from mesa_tima.population.zone_figures import people_by_age, workers, zone_mix

# With this many of a sex and age group in a zone, their ages are spread evenly over the census's.
_MIN_PEOPLE_TO_RANK, _MIN_PEOPLE_IN_COUPLES = 16, 8
# Older people in group quarters are mostly in prisons and nursing homes.
_MAX_WORKING_YEARS_IN_QUARTERS = 24
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Members(NamedTuple):
    """Arrays by person. `head` is the row of the first member of their household; `race` is -1 if unknown."""

    zone: Rows
    keys: Keys
    head: Rows
    is_female: NDArray[np.bool_]
    age_years: Rows
    race: Rows
    in_group_quarters: NDArray[np.bool_]

    @property
    def is_confined(self) -> NDArray[np.bool_]:
        """Whether each is taken to live in an institution, and so neither to work nor to study outside it."""
        return self.in_group_quarters & (self.age_years > _MAX_WORKING_YEARS_IN_QUARTERS)


def draw_members(city: City, counts: NDArray[np.int32], zone_keys: Keys) -> Members:
    """Draw survey households, and move their members' sexes and ages towards the zone's census.

    Args:
        city: Whose census to follow.
        counts: The households by [zone, type of `survey()`].
        zone_keys: Each zone's random key.
    """
    table = survey()
    zones, types = np.nonzero(counts)
    home, kind = (np.repeat(values, counts[zones, types]) for values in (zones, types))
    size = table.type_size[kind]
    first_row = size.cumsum() - size
    zone, head = np.repeat(home, size), np.repeat(first_row, size)
    keys = branch(zone_keys[zone], index_in_runs(np.bincount(zone)).astype(np.uint64))

    numbers = uniform(keys[first_row], Draw.HOUSEHOLD)
    first, stop = table.first_household[kind], table.first_household[kind + 1]
    household = draw_in_runs(table.cumulative_weight, first, stop, numbers)
    member = np.repeat(table.first_member[household] - first_row, size) + np.arange(len(zone))

    group = GROUP_OF_AGE[table.age_years][member]
    is_female = _fit_sexes(city, zone * N_GROUPS + group, member, keys)
    younger, no_older = city.cached("age quantiles", lambda: _age_quantiles(city))[:, member]
    quantile = younger + uniform(keys, Draw.AGE) * (no_older - younger)
    age_years = _fit_ages(city, (zone * 2 + is_female) * N_GROUPS + group, quantile, keys)
    race = np.repeat(_draw_races(city, home, zone_keys), size)
    return Members(
        zone, keys, head, is_female, age_years, race, np.repeat(table.is_group_quarters[kind], size)
    )


def draw_workers(city: City, members: Members) -> NDArray[np.bool_]:
    """Draw who works, by their zone's rate for their sex and age."""
    rate = workers(city).rate[
        members.zone, members.is_female.view(np.int8), RATE_BAND_OF_AGE[members.age_years]
    ]
    return (uniform(members.keys, Draw.WORKS) < rate) & ~members.is_confined


def draw_industries(city: City, members: Members, rows: Rows) -> Rows:
    """Draw a code in `INDUSTRIES` for each of these rows, from the mix of their zone and sex."""
    mix = workers(city).industry_mix
    stacked = city.cached("industry shares", lambda: stacked_shares(mix.reshape(-1, mix.shape[2])))
    cell = members.zone[rows] * 2 + members.is_female[rows]
    return draw_in_rows(stacked, cell, uniform(members.keys[rows], Draw.INDUSTRY))


def _by_age_and_group(city: City) -> tuple[Floats, Floats]:
    """Return the people by [zone, sex, age], never quite 0, and their sums by [zone, sex, age group]."""
    people = people_by_age(city) + 1e-6 * age_profile()
    return people, np.add.reduceat(people, GROUP_LOWER_YEARS, axis=2)


def _age_quantiles(city: City) -> Floats:
    """Return the shares of each survey member's sex and age group who are younger, and who are no older.

    The survey is weighted as it is drawn for this city, so that the drawn people's shares are spread evenly.
    """
    table = survey()
    n_of_type = city.zones["population"].to_numpy(float) @ households_per_person(city)
    per_weight = n_of_type / np.diff(table.cumulative_weight[table.first_household])
    n_drawn = np.diff(table.cumulative_weight) * np.repeat(per_weight, np.diff(table.first_household))
    cell = table.is_female * N_AGES + table.age_years
    n_members = np.repeat(n_drawn + 1e-9, np.diff(table.first_member))
    cumulative = np.append(0, np.bincount(cell[:-N_GROUPS], n_members[:-N_GROUPS], 2 * N_AGES).cumsum())
    edges, group = np.append(GROUP_LOWER_YEARS, N_AGES), GROUP_OF_AGE[table.age_years]
    low, high = (cumulative[table.is_female * N_AGES + edges[group + end]] for end in (0, 1))
    quantiles = (cumulative[np.stack([cell, cell + 1])] - low) / (high - low)
    quantiles[:, -N_GROUPS:] = [[0], [1]]  # in group quarters, any age of the group
    return quantiles.clip(0, 1 - 1e-6)


def _fit_sexes(city: City, cell: Rows, member: Rows, keys: Keys) -> NDArray[np.bool_]:
    """Keep the survey's sexes, but change enough to fit each cell of zone and age group, couples' last."""

    def female_shares() -> Floats:
        in_group = _by_age_and_group(city)[1]
        return (in_group[:, 1] / in_group.sum(axis=1)).ravel()

    share = city.cached("female shares", female_shares)
    is_female, is_single = survey().is_female[member], ~survey().in_couple[member]
    excess_women = np.bincount(cell, is_female - share[cell], len(share))
    excess, cell_and_sex = np.column_stack([-excess_women, excess_women]).ravel(), cell * 2 + is_female
    n_single = np.bincount(cell_and_sex, is_single, len(excess))
    n_coupled = np.bincount(cell_and_sex, minlength=len(excess)) - n_single
    # Among a few people, an excess is chance, and no reason to change a couple.
    of_coupled = ratio(excess - n_single, n_coupled) * (n_coupled >= _MIN_PEOPLE_IN_COUPLES)
    chance = np.where(is_single, ratio(excess, n_single)[cell_and_sex], of_coupled[cell_and_sex])
    return is_female ^ (uniform(keys, Draw.SEX) < chance)


def _fit_ages(city: City, cell: Rows, quantile: Floats, keys: Keys) -> Rows:
    """Give people the census's ages of their cell of zone, sex and age group, in the order of their own."""

    def stacked_ages() -> Floats:
        people, in_group = _by_age_and_group(city)
        # Each group's shares sum to 1, so the running sum passes a whole number from one cell to the next.
        within_zone = (people / in_group[:, :, GROUP_OF_AGE]).reshape(-1, N_AGES).cumsum(axis=1)
        within_zone[:, np.append(GROUP_LOWER_YEARS[1:], N_AGES) - 1] = np.arange(1, N_GROUPS + 1)
        return (within_zone + N_GROUPS * np.arange(len(within_zone))[:, None]).ravel()

    order = np.argsort(cell + quantile)
    cell, n_in_cell = cell[order], np.bincount(cell)
    n_alike = n_in_cell[cell]
    even = (index_in_runs(n_in_cell) + uniform(keys, Draw.AGE_RANK)[order]) / n_alike
    position = cell + np.where(n_alike >= _MIN_PEOPLE_TO_RANK, even, quantile[order]).clip(1e-7, 1 - 1e-7)
    age_years = np.empty(len(cell), np.int16)
    age_years[order] = np.searchsorted(city.cached("age shares", stacked_ages), position) % N_AGES
    return age_years


def _draw_races(city: City, home: Rows, zone_keys: Keys) -> Rows:
    """Draw one race for each household, from numbers that are spread evenly within each zone."""
    if city.margins.race is None:
        return np.full(len(home), -1)
    numbers = uniform(zone_keys, Draw.RACE)[home] + _GOLDEN_RATIO * index_in_runs(np.bincount(home))
    return draw_in_rows(stacked_shares(zone_mix(city.margins.race)), home, numbers % 1)
