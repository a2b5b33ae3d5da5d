"""The groups that last a whole run: households, school classes, work groups and wards."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.population.draws import index_in_runs, ratio
from mesa_tima.population.schools import COLLEGE, FIRST_SCHOOL_YEAR
from mesa_tima.vocabulary import HOME, SCHOOL, WORK

DAY_CARE_GROUP_SIZE, CLASS_SIZE, COLLEGE_CLASS_SIZE = 10, 20, 30
WORK_GROUP_SIZE, WARD_SIZE = 15, 6
# Children under this age are looked after in smaller groups, often by a relative or a childminder.
_PRESCHOOL_YEARS, TODDLER_GROUP_SIZE = 3, 4
# Only an institution that a user lists as one household is large enough to be split.
HOUSEHOLD_PART_SIZE = 16
# A grade holds children of two ages.
_CLASS_SPAN_YEARS = 2


class Groups(NamedTuple):
    """Groups of residents who meet whenever they attend together.

    Attributes:
        members: Rows of the population, group by group.
        intents: The intent with which each attends, as a code in `STAY_INTENTS`.
        bounds: Where each group begins in `members`, and where the last ends.
    """

    members: NDArray[np.int32]
    intents: NDArray[np.int8]
    bounds: NDArray[np.int64]


def households(population: pd.DataFrame) -> Groups:
    """Group the residents by household, in the order of the households' ids."""
    household = population["household"].to_numpy()
    members = np.argsort(household, kind="stable")
    sizes = np.diff(np.flatnonzero(np.diff(household[members], prepend=-1, append=-1)))
    return _groups(members, HOME, _split(sizes, HOUSEHOLD_PART_SIZE)[0])


def wards(population: pd.DataFrame) -> Groups:
    """Split each zone's group quarters, such as dormitories and nursing homes, into wards by age."""
    zone = np.where(population["group_quarters"].to_numpy(bool), population["home_zone"].cat.codes, -1)
    members = np.flatnonzero(zone >= 0)
    members = members[np.lexsort((population["age_years"].to_numpy()[members], zone[members]))]
    return _groups(members, HOME, _split(np.bincount(zone[members]), WARD_SIZE)[0])


def classes_and_work_groups(population: pd.DataFrame, numbers: Floats) -> tuple[Groups, Groups]:
    """Split each school into classes by age, each with one of its staff, and each workplace into groups.

    Args:
        population: The residents, with `school`, `workplace` and `age_years`.
        numbers: A random number in [0, 1) for each.
    """
    codes, ids = pd.factorize(pd.concat([population["school"], population["workplace"]]))
    school, workplace = np.split(codes, 2)
    age_years = population["age_years"].to_numpy()

    workers = _sorted_by(workplace, numbers)
    n_workers = np.bincount(workplace[workers], minlength=len(ids))
    work_groups = _groups(workers, WORK, _split(n_workers, WORK_GROUP_SIZE)[0])

    rank = age_years + _CLASS_SPAN_YEARS * numbers
    wing = np.where(school >= 0, 2 * school + (age_years >= _PRESCHOOL_YEARS), -1)  # toddlers, then the rest
    pupils = _sorted_by(wing, rank / (rank.max() + 1))
    n_pupils = np.bincount(school[pupils], minlength=len(ids))
    mean_age_years = ratio(np.bincount(school[pupils], age_years[pupils], len(ids)), n_pupils)
    stage = np.digitize(mean_age_years, (FIRST_SCHOOL_YEAR, COLLEGE))
    sizes = np.full((len(ids), 2), TODDLER_GROUP_SIZE)
    sizes[:, 1] = np.array([DAY_CARE_GROUP_SIZE, CLASS_SIZE, COLLEGE_CLASS_SIZE])[stage]
    class_of_pupil, n_in_wing = _split(np.bincount(wing[pupils], minlength=sizes.size), sizes.ravel())
    n_classes = n_in_wing.reshape(sizes.shape).sum(axis=1)

    staff = workers[school[workers] < 0]
    turn = index_in_runs(np.bincount(workplace[staff]))
    teaches = turn < n_classes[workplace[staff]]
    class_of_teacher = (n_classes.cumsum() - n_classes)[workplace[staff[teaches]]] + turn[teaches]
    class_of = np.concatenate([class_of_pupil, class_of_teacher])
    order = np.argsort(class_of, kind="stable")
    intents = np.where(order < len(pupils), SCHOOL, WORK)
    return _groups(np.concatenate([pupils, staff[teaches]])[order], intents, class_of[order]), work_groups


def _sorted_by(code: Rows, fraction: Floats) -> Rows:
    """Return the rows whose code is not -1, by code and then by a fraction in [0, 1)."""
    rows = np.flatnonzero(code >= 0)
    return rows[np.argsort(code[rows] + fraction[rows])]


def _split(n_members: Rows, size: int | Rows) -> tuple[Rows, Rows]:
    """Cut consecutive runs of members into equal groups of about `size`.

    Returns:
        Each member's group, and each run's number of groups.
    """
    n_groups = np.where(n_members > 0, np.maximum(np.rint(n_members / size), 1), 0).astype(np.intp)
    run = np.repeat(np.arange(len(n_members)), n_members)
    within = index_in_runs(n_members) * n_groups[run] // n_members[run]
    return (n_groups.cumsum() - n_groups)[run] + within, n_groups


def _groups(members: Rows, intents: int | Rows, group: Rows) -> Groups:
    bounds = np.append(0, np.bincount(group).cumsum())
    return Groups(members.astype(np.int32), np.broadcast_to(intents, members.shape).astype(np.int8), bounds)
