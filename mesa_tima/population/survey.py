"""The shipped survey households, and the rates by age that stand in for what a census does not tell.

They come from the 2022 National Household Travel Survey (US Federal Highway Administration, public domain).
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.population.draws import ratio

N_AGES = 105
ADULT_YEARS = 18
# Households are fitted to a zone in these age groups; within a group, ages follow the census's finer bands.
GROUP_LOWER_YEARS = np.array([0, 5, 18, 25, 35, 45, 55, 65])
N_GROUPS = len(GROUP_LOWER_YEARS)
GROUP_OF_AGE = np.digitize(np.arange(N_AGES), GROUP_LOWER_YEARS) - 1
# Rates of work and study are averaged over these bands.
RATE_LOWER_YEARS = np.array([0, 16, 18, 19, 22, 25, 30, 40, 50, 55, 60, 65, 70, 75, 80])
RATE_BAND_OF_AGE = np.digitize(np.arange(N_AGES), RATE_LOWER_YEARS) - 1
# The survey leaves out group quarters. Round figures for the United States: each group's share in them.
_GROUP_QUARTERS_SHARE = np.array([0.0002, 0.003, 0.11, 0.02, 0.015, 0.013, 0.012, 0.03])
# Few of the very old answer a survey, so from this age each year has this share of the one before.
_OLD_AGE_YEARS, _OLD_AGE_SURVIVAL = 82, 0.88


class Survey(NamedTuple):
    """Survey households, sorted by type: a type is a number of members in each age group.

    The last `N_GROUPS` types and households each stand for one person in group quarters.

    Attributes:
        members_by_group: By [type, age group].
        type_share: Households of each type for each person in the survey.
        first_household: Where each type's households begin, and where the last ends.
        cumulative_weight: The households' summed weights, from 0.
        first_member: Where each household's members begin, and where the last ends.
        age_years: By member. In group quarters it only tells the age group.
        is_female: By member.
        in_couple: By member.
    """

    members_by_group: Rows
    type_share: Floats
    first_household: Rows
    cumulative_weight: Floats
    first_member: Rows
    age_years: Rows
    is_female: NDArray[np.bool_]
    in_couple: NDArray[np.bool_]

    @property
    def type_size(self) -> Rows:
        """The number of members of each type of household."""
        return self.members_by_group.sum(axis=1)

    @property
    def is_group_quarters(self) -> NDArray[np.bool_]:
        """Whether each type is a person in group quarters."""
        return np.arange(len(self.type_share)) >= len(self.type_share) - N_GROUPS


@cache
def _members() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("survey_households.csv.gz"))


@cache
def survey() -> Survey:
    """Load the survey households."""
    members = _members()
    household, age = members["household"].to_numpy(), members["age_years"].to_numpy()
    group = GROUP_OF_AGE[age]
    by_group = np.zeros((household.max() + 1, N_GROUPS), np.intp)
    np.add.at(by_group, (household, group), 1)
    weight = members.groupby("household")["weight"].first().to_numpy(float)
    n_people = by_group.sum(axis=1) @ weight
    # Similar types are neighbours, so that a systematic sample of them is balanced by size and age.
    size, n_children = by_group.sum(axis=1), by_group[:, GROUP_LOWER_YEARS < ADULT_YEARS].sum(axis=1)
    types, type_of = np.unique(np.column_stack([size, n_children, by_group]), axis=0, return_inverse=True)
    order = np.argsort(type_of, kind="stable")
    member_order = np.argsort(type_of[household], kind="stable")

    in_group = weight @ by_group
    # Within a type the weights are flattened, so that no one household's ages show in a whole city.
    flat_weight = np.sqrt(weight[order])

    def of_members(values: NDArray, in_group_quarters: NDArray) -> NDArray:
        return np.concatenate([values[member_order], in_group_quarters])

    one_each, no = np.ones(N_GROUPS, np.intp), np.zeros(N_GROUPS, bool)
    return Survey(
        members_by_group=np.vstack([types[:, 2:], np.diag(one_each)]),
        type_share=np.append(np.bincount(type_of, weight), _GROUP_QUARTERS_SHARE * in_group) / n_people,
        first_household=np.concatenate([[0], np.bincount(type_of), one_each]).cumsum(),
        cumulative_weight=np.concatenate([[0], flat_weight, one_each]).cumsum(dtype=float),
        first_member=np.concatenate([[0], size[order], one_each]).cumsum(),
        age_years=of_members(age, GROUP_LOWER_YEARS),
        is_female=of_members(members["female"].to_numpy(bool), no),
        in_couple=of_members(members["in_couple"].to_numpy(bool), no),
    )


@cache
def age_profile() -> Floats:
    """Return the survey's share of people by [sex, year of age], smoothed over nine years."""
    members = _members()
    cell = members["female"] * N_AGES + members["age_years"]
    counts = np.bincount(cell, members["weight"], 2 * N_AGES).reshape(2, N_AGES)
    years = np.arange(N_AGES)
    window = np.abs(years[:, None] - years) <= 4
    smooth = counts @ (window / window.sum(axis=0))
    past = years[_OLD_AGE_YEARS:] - _OLD_AGE_YEARS
    smooth[:, _OLD_AGE_YEARS:] = smooth[:, [_OLD_AGE_YEARS]] * _OLD_AGE_SURVIVAL**past
    return smooth / smooth.sum()


@cache
def rate(column: str, among: str | None = None) -> Floats:
    """Return the share by [sex, band of `RATE_LOWER_YEARS`] for whom a column of the survey holds.

    Args:
        column: `worker`, `part_time`, `pupil` (up to grade 12) or `student` (in college full time).
        among: Another of these columns, to count only those for whom it holds.
    """
    members = _members() if among is None else _members().query(f"{among} == 1")
    n_bands = len(RATE_LOWER_YEARS)
    cell = members["female"] * n_bands + RATE_BAND_OF_AGE[members["age_years"]]
    yes, everyone = (
        np.bincount(cell, members["weight"] * count, 2 * n_bands) for count in (members[column], 1)
    )
    return ratio(yes, everyone).reshape(2, n_bands)
