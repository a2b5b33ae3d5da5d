"""What a day model's population takes from the city's files, and what it assumes."""

import numpy as np

from mesa_tima.city import City
from mesa_tima.files.tables import Source
from mesa_tima.population.households import group_quarters_share
from mesa_tima.population.listed import stated_attributes
from mesa_tima.population.schools import COLLEGE, FIRST_SCHOOL_YEAR, expected_pupils, schools
from mesa_tima.population.zone_figures import census_has_workers, workers
from mesa_tima.vocabulary import INDUSTRIES

_SURVEY = "the US National Household Travel Survey 2022"
_IN_PLACE_OF_A_COLUMN = {
    "age": "ages are drawn from the census",
    "sex": "sexes are drawn at random",
    "household": "everyone lives alone",
    "school": "schools are drawn by age and distance",
    "workplace": "workplaces are drawn by industry and distance",
}


def population_notes(city: City, people: Source | None = None) -> list[str]:
    """Describe how a day model's residents are made, in lines for a summary.

    Args:
        city: The city, whose ages, households, workers, jobs and schools get a line each.
        people: A user's own population. The lines then say what stands in for the columns that it lacks.
    """
    if people is not None:
        stated = stated_attributes(people)
        return [
            f"The people have no {name} column, so {assumed}."
            for name, assumed in _IN_PLACE_OF_A_COLUMN.items()
            if name not in stated
        ]
    city = city.base
    return [_ages(city), _households(city), _workers(city), _jobs(city), _schools(city)]


def _ages(city: City) -> str:
    if city.ages is None:
        return f"Ages: the census has none, so ages and sexes follow {_SURVEY}."
    absent = "Sexes and single years" if city.ages.counts.shape[1] == 1 else "Single years"
    return f"Ages: the census's {len(city.ages.lower_years)} bands. {absent} follow {_SURVEY}."


def _households(city: City) -> str:
    in_quarters = round(group_quarters_share(city) @ city.zones["population"])
    if city.households is None:
        line = "Households: no table was given, so they are the survey's, fitted to each zone's ages alone."
    else:
        line = "Households: the survey's, fitted to each zone's ages and to the households table."
    if city.households is not None and "household_population" in city.households:
        return f"{line} {in_quarters:,} people live in group quarters."
    if in_quarters:
        return f"{line} {in_quarters:,} people are taken to live in group quarters."
    return f"{line} Nobody is taken to live in group quarters."


def _workers(city: City) -> str:
    n_workers = round(workers(city).number.sum())
    if census_has_workers(city):
        return f"Workers: {n_workers:,} by the census, whose ages follow the survey's rates of work."
    has_sectors = city.jobs is not None and INDUSTRIES[0] in city.jobs
    mix = "the jobs table" if has_sectors else "the United States"
    return (
        f"Workers: the census counts none, so {n_workers:,} work, at the survey's rates by age and sex, "
        f"with industries as in {mix}."
    )


def _jobs(city: City) -> str:
    if city.jobs is None:
        return (
            "Jobs: no table was given, so one for each worker is placed by the places' kinds. "
            "None is left to people from outside the city."
        )
    n_jobs, n_workers = round(city.jobs["jobs"].sum()), round(workers(city).number.sum())
    if n_jobs >= n_workers:
        return f"Jobs: {n_jobs:,}, of which {n_jobs - n_workers:,} are left to people from outside the city."
    return (
        f"Jobs: {n_jobs:,}, so none is left to people from outside the city. The {n_workers - n_jobs:,} "
        "workers beyond that number, who may really commute out of it, work at the same sites."
    )


def _schools(city: City) -> str:
    table, room = schools(city)
    is_added, is_place = table["is_added"].to_numpy(), (table["place"] >= 0).to_numpy()
    n_pupils = round(expected_pupils(city)[:, FIRST_SCHOOL_YEAR:COLLEGE].sum())
    line = f"Schools: {n_pupils:,} children aged 5 to 17 attend. "
    if city.schools is None:
        line += (
            f"No table was given. The places hold {is_place.sum():,} schools, colleges and day-care centres."
        )
    else:
        listed = ~is_added & ~is_place
        n_enrolled = round(room[listed].sum())
        line += f"The table's {listed.sum():,} schools enrol {n_enrolled:,}, and are filled in proportion."
    if is_added.any():
        kinds, counts = np.unique(table["kind"][is_added].to_numpy(str), return_counts=True)
        added = ", ".join(
            f"{kind.replace('_', ' ')} {count:,}" for kind, count in zip(kinds, counts, strict=True)
        )
        line += f" Sites are added where too few are known ({added})."
    return line
