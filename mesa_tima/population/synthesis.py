"""The residents of a day model: whole households, with their homes, schools and workplaces."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.engine.streams import zone_keys
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import Source
from mesa_tima.population.commutes import draw_workplaces
from mesa_tima.population.draws import Draw, Keys, index_in_runs, uniform
from mesa_tima.population.households import count_households
from mesa_tima.population.listed import listed_population
from mesa_tima.population.members import draw_industries, draw_members, draw_workers
from mesa_tima.population.occupations import draw_part_time, draw_school_points, draw_years
from mesa_tima.population.pooling import pooled_points
from mesa_tima.population.residents import Population, age_group_codes, household_columns, labels, shifted
from mesa_tima.population.sampling import PerZone, resident_counts
from mesa_tima.population.sites import sites
from mesa_tima.population.survey import survey
from mesa_tima.vocabulary import PERSONA

# The variance of the number of people in a systematic sample of a zone's households, whatever its size.
_SAMPLE_VARIANCE = 5


def expected_residents(
    city: City,
    residents_per_zone: PerZone = 10,
    sample: float | None = None,
    homes: Collection[str] | None = None,
) -> Rows:
    """Return about how many residents `synthesise` gives each zone, without drawing them."""
    if sample is None:
        return resident_counts(city, residents_per_zone, homes)
    if isinstance(sample, bool) or not isinstance(sample, Real) or not 0 < sample <= 1:
        raise TimaError(f"The sample must be a share above 0 and at most 1, such as 0.1, not {sample!r}.")
    return np.ceil(sample * resident_counts(city, "all", homes)).astype(np.int64)


def synthesise(
    city: City,
    residents_per_zone: PerZone = 10,
    sample: float | None = None,
    people: Source | None = None,
    seed: int = 0,
    homes: Collection[str] | None = None,
) -> Population:
    """Draw whole households that fit each zone's census, and give their members schools and workplaces.

    Args:
        city: The city. A scenario's new places change nobody's home, school or job.
        residents_per_zone: About how many residents stand for each inhabited zone's people, or "all".
        sample: The share of all households to draw, all with the same weight. It overrides
            `residents_per_zone`.
        people: A file or frame of your own people, to take in place of a sample.
        seed: Decides every draw.
        homes: The zones whose residents to return. They are the same as in the whole city's population.
    """
    if people is not None:
        if sample is not None:
            raise TimaError("Give your own people or a sample, not both: everyone in the list is simulated.")
        return shifted(listed_population(city.base, people, seed, homes), city)
    is_wanted = expected_residents(city, residents_per_zone, sample, homes) > 0
    if sample is None and residents_per_zone == "all":
        sample = 1
    return shifted(_draw(city.base, residents_per_zone, sample, seed, is_wanted), city)


def _draw(
    city: City, per_zone: Any, sample: float | None, seed: int, is_wanted: NDArray[np.bool_]
) -> Population:
    population = city.zones["population"].to_numpy(float)
    keys = zone_keys(seed, np.arange(len(population)))
    if sample is None:
        # Sampling by person favours the larger samples, by their variance over their mean.
        aim = per_zone - per_zone * _SAMPLE_VARIANCE / (per_zone**2 + _SAMPLE_VARIANCE)
        counts = count_households(city, aim * (population > 0), keys, "by person")
    else:
        counts = count_households(city, sample * population, keys, "exact" if sample == 1 else "unbiased")
    n_people = counts @ survey().type_size
    if not n_people.any():
        raise TimaError(f"A sample of {sample:g} of {city.name} holds no household. Take a larger one.")
    households, is_family = _all_households(city, counts, keys)
    members = draw_members(city, counts * is_wanted[:, None], keys)
    zone, n_wanted = members.zone, n_people * is_wanted
    ids = (n_people.cumsum() - n_wanted.cumsum())[zone] + np.arange(1, len(zone) + 1)
    home = households["home"].to_numpy()[is_wanted[households["zone"]]]
    home = home[(members.head == np.arange(len(zone))).cumsum() - 1]

    works = draw_workers(city, members)
    rows = np.flatnonzero(works)
    industry, work = np.zeros(len(zone), np.int8), np.full(len(zone), -1, np.int32)
    codes = draw_industries(city, members, rows)
    industry[rows], work[rows] = codes + 1, draw_workplaces(city, zone[rows], codes, members.keys[rows])
    school = draw_school_points(city, members, draw_years(members, works))
    if sample is not None:
        pooled = np.append(pooled_points(city, sample, seed), -1).astype(np.int32)
        work, school = pooled[work], pooled[school]

    persona = {
        "sex": members.is_female.view(np.int8),
        "age": age_group_codes(members.age_years),
        "race": members.race,
        "industry": industry,
    }
    columns = {
        "resident": ids,
        "home_zone": pd.Categorical.from_codes(zone, dtype=city.pois["zone"].dtype),
        "weight": population[zone] / n_people[zone] if sample is None else np.full(len(zone), 1 / sample),
        **{name: pd.Categorical.from_codes(values, PERSONA[name]) for name, values in persona.items()},
        **{name: city.zones[name].array.take(zone) for name in ("income", "education")},
        **household_columns(members, ids),
        "school": labels(city, school),
        "workplace": labels(city, work),
        "part_time": draw_part_time(members, industry, school >= 0),
    }
    households = households[is_family].reset_index(drop=True)
    return Population(
        pd.DataFrame(columns, copy=False), members.keys, home, work, school, int(n_people.sum()), households
    )


def _all_households(city: City, counts: Rows, keys: Keys) -> tuple[pd.DataFrame, NDArray[np.bool_]]:
    """List the id, zone and home of every household in the city, and tell which are not group quarters."""
    zones, types = np.nonzero(counts)
    n_alike, n_in_zone = counts[zones, types], counts.sum(axis=1)
    size = np.repeat(survey().type_size[types], n_alike)
    first_home = sites(city).first_home
    n_sites = np.diff(first_home)
    zone = np.repeat(zones.astype(np.int32), n_alike)
    # Households take their zone's sites in turn, from a random one. Its group quarters are at the first.
    turn = index_in_runs(n_in_zone) + (uniform(keys, Draw.HOME) * n_sites).astype(np.intp)[zone]
    in_quarters = np.repeat(survey().is_group_quarters[types], n_alike)
    home = (first_home[zone] + np.where(in_quarters, 0, turn % n_sites[zone])).astype(np.int32)
    table = pd.DataFrame({"household": size.cumsum() - size + 1, "zone": zone, "home": home}, copy=False)
    return table, ~in_quarters
