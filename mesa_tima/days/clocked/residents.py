"""What the day loop knows of each resident: their places, their kind of diary, and who looks after whom."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.days.clocked.diaries import ADULT_YEARS, profile_codes
from mesa_tima.engine.days.log import MIN_STAY_MINUTES
from mesa_tima.engine.days.plans import AGENDA, CARES, NOBODY, NOWHERE, UNDECIDED, USUAL_DAYS, USUAL_HOURS
from mesa_tima.engine.streams import as_uniform, branch, zone_keys
from mesa_tima.population import Population, day_points

# Younger children are never without their adult, but in day care.
FOLLOWER_YEARS = 5
# An adult stays home from work for a younger child whose school is closed.
MINDED_YEARS = 12
# The latest quarter of starting times, and the quarter of workers who most often work at weekends.
_UNSOCIAL_SHARE = 0.25
# How common those are in each of PERSONA["industry"] and then in an unknown one, against the average.
# Model-labelled, and scaled to a mean of 1 over the jobs of the United States.
_UNSOCIAL_FACTOR = np.array([1, 1.2, 0.4, 1, 0.6, 1.8, 1.5, 0.6, 0.35, 0.45, 0.85, 2.2, 1, 0.8, 1])
# Branches of the seed that no zone has.
_HOUSEHOLDS, _SCHOOLS = np.array([[2**33], [2**33 + 1]])


def fixed_numbers(keys: NDArray[np.uint64], decision: int) -> NDArray[np.float64]:
    """Return the number in [0, 1) that each key has for a decision, on every day alike."""
    return as_uniform(branch(keys, np.array([decision], np.uint64)))


def _by_industry(numbers: Floats, industry: Rows) -> Floats:
    """Bend even numbers in [0, 1), so that as many reach the unsocial end as is usual in each industry."""
    usual, bend = 1 - _UNSOCIAL_SHARE, 1 - _UNSOCIAL_SHARE * _UNSOCIAL_FACTOR[industry]
    return np.where(numbers < bend, usual * numbers / bend, 1 - _UNSOCIAL_SHARE * (1 - numbers) / (1 - bend))


def _is_pupil(city: City, population: Population) -> NDArray[np.bool_]:
    """Tell who is a minor, or 18 and still at a school that is no college."""
    age, school = population.residents["age_years"].to_numpy(), population.school
    is_college = day_points(city)["kind"].array.take(school).isin(["college", "university"])
    return (age < ADULT_YEARS) | (age == ADULT_YEARS) & (school != NOWHERE) & ~is_college


def new_agendas(city: City, population: Population, seed: int) -> Any:
    """Make the day loop's record of each resident, as it is before the first day."""
    residents = population.residents
    agendas = np.zeros(len(residents), AGENDA)
    agendas["key"], agendas["household"] = population.keys, residents["household"]
    agendas["household_key"] = branch(
        zone_keys(seed, _HOUSEHOLDS), residents["household"].to_numpy(np.uint64)
    )
    agendas["home"], agendas["work"], agendas["school"] = population.home, population.work, population.school
    # A school's pupils keep the same hours, however a scenario's new places shift its number.
    n_places = len(city.pois)
    school = population.school - (n_places - len(city.base.pois)) * (population.school >= n_places)
    school_keys = branch(zone_keys(seed, _SCHOOLS), school.astype(np.uint64))
    hours, days = (
        _by_industry(fixed_numbers(population.keys, decision), residents["industry"].array.codes)
        for decision in (USUAL_HOURS, USUAL_DAYS)
    )
    agendas["usual_hours"] = np.where(
        _is_pupil(city, population), fixed_numbers(school_keys, USUAL_HOURS), hours
    )
    agendas["usual_days"] = days
    agendas["day"], agendas["phase"], agendas["free_minute"] = -1, UNDECIDED, MIN_STAY_MINUTES
    return agendas


def arrange_households(
    agendas: Any, city: City, population: Population, is_present: NDArray[np.bool_]
) -> None:
    """Give each household's children an adult to look after them, and everyone their kind of diary.

    That adult is one without a job or studies if there is any, or else one who works part time. Any adult's
    escorting trips go to the school of the household's youngest pupil.
    """
    residents = population.residents
    age, is_part_time = residents["age_years"].to_numpy(), residents["part_time"].to_numpy()
    household = np.unique(agendas["household"], return_inverse=True)[1]
    is_worker, is_student = population.work != NOWHERE, population.school != NOWHERE

    def first_of_household(rows: Rows) -> Rows:
        """Give each resident the first of `rows` that is in their household."""
        first = np.full(len(household), NOBODY)
        households, positions = np.unique(household[rows], return_index=True)
        first[households] = rows[positions]
        return first[household]

    children = np.flatnonzero(is_present & (age < MINDED_YEARS))
    adults = np.flatnonzero(is_present & (age >= ADULT_YEARS) & (first_of_household(children) != NOBODY))
    busyness = (
        2 * is_worker[adults]
        - is_part_time[adults]
        + is_student[adults]
        + fixed_numbers(population.keys[adults], CARES)
    )
    carer = first_of_household(adults[np.argsort(busyness)])
    children = children[carer[children] != NOBODY]
    children = children[np.argsort(carer[children], kind="stable")]
    has_sibling_next = carer[children[1:]] == carer[children[:-1]]
    agendas["first_child"] = agendas["next_child"] = NOBODY
    agendas["next_child"][children[:-1][has_sibling_next]] = children[1:][has_sibling_next]
    carers, first = np.unique(carer[children], return_index=True)
    agendas["first_child"][carers] = children[first]
    agendas["carer"] = NOBODY
    agendas["carer"][children] = carer[children]
    agendas["is_follower"] = (agendas["carer"] != NOBODY) & (age < FOLLOWER_YEARS)

    is_education = (day_points(city)["category"] == "education").to_numpy()
    pupils = np.flatnonzero(is_present & is_student & (age < ADULT_YEARS) & is_education[population.school])
    youngest = first_of_household(pupils[np.argsort(age[pupils], kind="stable")])
    agendas["pupil"] = np.where(age >= ADULT_YEARS, youngest, NOBODY)

    has_follower = np.zeros(len(age), bool)
    has_follower[carer[agendas["is_follower"]]] = True
    attributes = {
        "age_years": np.where(
            _is_pupil(city, population) & ~has_follower, age.clip(max=ADULT_YEARS - 1), age
        ),
        "is_worker": is_worker,
        "is_part_time": is_part_time,
        "is_student": is_student,
        "has_children": residents["household_children"].to_numpy() > 0,
    }
    agendas["profile"] = profile_codes(attributes, has_follower)
