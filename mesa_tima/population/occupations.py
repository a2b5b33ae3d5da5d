"""Who goes to which workplace and school."""

import numpy as np
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.population.draws import Draw, uniform
from mesa_tima.population.members import Members
from mesa_tima.population.schools import COLLEGE, FIRST_SCHOOL_YEAR, LAST_SCHOOL_YEAR, draw_schools
from mesa_tima.population.sites import sites
from mesa_tima.population.survey import ADULT_YEARS, RATE_BAND_OF_AGE, rate

# Round figures for the United States: the share in day care or preschool at each age under 5, of the children
# who have an adult at home.
_IN_CARE_ANYWAY = np.array([0.05, 0.1, 0.15, 0.35, 0.55])
# Round figures for the United States: how common part-time work is in each of PERSONA["industry"], against
# the average.
_PART_TIME_FACTOR = np.array([0, 0.7, 0.5, 0.3, 0.4, 1.6, 0.6, 0.6, 0.5, 0.7, 1.2, 2.2, 1.5, 0.3])


def draw_years(members: Members, works: NDArray[np.bool_]) -> Rows:
    """Draw each person's year of schooling, as `schools` counts them, or -1 for those who do not attend.

    Everyone from 5 to 17 attends, and every younger child whose adults all work or study.
    """
    age, numbers = members.age_years, uniform(members.keys, Draw.ENROLLED)
    in_college = (age >= ADULT_YEARS) & (numbers < _rate(members, "student"))
    is_finishing = (age == ADULT_YEARS) & (1 - numbers < _rate(members, "pupil"))
    year = np.where(age < ADULT_YEARS, age, np.where(is_finishing, LAST_SCHOOL_YEAR, -1))
    year[in_college & ~members.is_confined] = COLLEGE
    has_carer = np.zeros(len(age), bool)
    has_carer[members.head[(year < 0) & ~works]] = True
    small = np.flatnonzero(age < FIRST_SCHOOL_YEAR)
    year[small[has_carer[members.head[small]] & (numbers[small] >= _IN_CARE_ANYWAY[age[small]])]] = -1
    return year


def draw_school_points(city: City, members: Members, year: Rows) -> NDArray[np.int32]:
    """Draw a point of `sites(city)` for each person who has a year of schooling, and -1 for the others."""
    points, pupils = np.full(len(year), -1, np.int32), np.flatnonzero(year >= 0)
    # Children draw with their household's number, so that siblings tend to share a school.
    drawing = np.where(year[pupils] == COLLEGE, pupils, members.head[pupils])
    rows = draw_schools(city, members.zone[pupils], year[pupils], uniform(members.keys[drawing], Draw.SCHOOL))
    points[pupils] = sites(city).school_points[rows]
    return points


def draw_part_time(members: Members, industry: Rows, attends: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Draw who works part time: workers who also study, and others by sex, age and industry.

    Args:
        members: The people.
        industry: Each one's code in `PERSONA["industry"]`, which is 0 for those who do not work.
        attends: Whether each has a school.
    """
    chance = _rate(members, "part_time", "worker") * _PART_TIME_FACTOR[industry]
    return (industry > 0) & (attends | (uniform(members.keys, Draw.PART_TIME) < chance))


def _rate(members: Members, column: str, among: str | None = None) -> Floats:
    return rate(column, among)[:, RATE_BAND_OF_AGE][members.is_female.view(np.int8), members.age_years]
