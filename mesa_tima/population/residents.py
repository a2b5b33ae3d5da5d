"""What a day model is given of its residents, whether they were drawn or listed by a user."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.population.draws import Keys
from mesa_tima.population.members import Members
from mesa_tima.population.people import AGE_EDGES_YEARS
from mesa_tima.population.sites import sites
from mesa_tima.population.survey import ADULT_YEARS


class Population(NamedTuple):
    """Residents, and where they live, work and learn. Points are rows of `day_points(city)`.

    Attributes:
        residents: A row for each resident: `resident`, `home_zone`, `weight`, the persona, `age_years`,
            `household` (the id of its first member), `household_size`, `household_children`,
            `group_quarters`, `school`, `workplace` and `part_time`.
        keys: The key of each resident's random numbers.
        home: Each resident's home point.
        work: The point of each resident's workplace, or -1.
        school: The point of each resident's school, day care or college, or -1.
        last_id: The largest resident id in the whole city.
        households: The `household`, `zone` (a row of `city.zones`) and `home` of all households of the whole
            city but group quarters, sorted by zone. It is the same whichever zones `residents` covers.
    """

    residents: pd.DataFrame
    keys: Keys
    home: NDArray[np.int32]
    work: NDArray[np.int32]
    school: NDArray[np.int32]
    last_id: int
    households: pd.DataFrame


def age_group_codes(age_years: Rows) -> Rows:
    """Return the code in `vocabulary.AGES` of each age."""
    return np.digitize(np.arange(age_years.max(initial=0) + 1), AGE_EDGES_YEARS).astype(np.int8)[age_years]


def household_columns(members: Members, ids: Rows) -> dict[str, Any]:
    """Return the residents' columns on age and household, given their ids."""
    head = members.head
    n_children = np.bincount(head[members.age_years < ADULT_YEARS], minlength=len(head))
    return {
        "age_years": members.age_years,
        "household": ids[head],
        "household_size": np.bincount(head).astype(np.int32)[head],
        "household_children": n_children.astype(np.int32)[head],
        "group_quarters": members.in_group_quarters,
    }


def labels(city: City, points: Rows) -> Any:
    """Return the ids of these points of `sites(city)` as an array of text, missing for -1."""
    return sites(city).points["id"].array.take(points, allow_fill=True)


def shifted(population: Population, city: City) -> Population:
    """Renumber the points of `city.base` for `city`, whose new places come before the zones and sites."""
    n_places = len(city.base.pois)
    if not (n_new := len(city.pois) - n_places):
        return population
    home, work, school = (
        np.where(points >= n_places, points + n_new, points)
        for points in (population.home, population.work, population.school)
    )
    households = population.households.assign(home=population.households["home"] + n_new)
    return population._replace(home=home, work=work, school=school, households=households)
