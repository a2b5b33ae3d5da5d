"""Each zone's expected people by sex and age, and its workers: the census, completed by the survey."""

from typing import NamedTuple

import numpy as np

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.population.draws import ratio
from mesa_tima.population.survey import N_AGES, RATE_LOWER_YEARS, age_profile, rate
from mesa_tima.vocabulary import INDUSTRIES

# Round figures for the United States: the percentage of workers in each of INDUSTRIES.
_USUAL_INDUSTRY_MIX = np.array([2, 7, 10, 2, 11, 6, 2, 6, 12, 23, 10, 5, 4])
_MAX_SHARE_IN_WORK = 0.98


class Workers(NamedTuple):
    """Who works, by zone.

    Attributes:
        rate: The share in work by [zone, sex, band of `RATE_LOWER_YEARS`].
        industry_mix: The workers' shares by [zone, sex, industry].
        number: The expected workers by [zone, industry].
    """

    rate: Floats
    industry_mix: Floats
    number: Floats


def people_by_age(city: City) -> Floats:
    """Return the expected people by [zone, sex, year of age], which sum to each zone's population."""
    return city.cached("people by age", lambda: _people_by_age(city))


def workers(city: City) -> Workers:
    """Fit the survey's rates of work by sex and age to each zone's number of workers."""
    return city.cached("workers", lambda: _workers(city))


def census_has_workers(city: City) -> bool:
    """Tell whether the census counts anyone by industry."""
    return city.margins.sex_industry is not None and bool(np.nansum(city.margins.sex_industry))


def zone_mix(counts: Floats) -> Floats:
    """Turn counts by [zone, ...] into shares of their zone. A zone without any gets the city's mix."""
    flat = np.nan_to_num(counts).reshape(len(counts), -1)
    flat = np.where(flat.any(axis=1, keepdims=True), flat, flat.sum(axis=0))
    return ratio(flat, flat.sum(axis=1, keepdims=True)).reshape(counts.shape)


def _people_by_age(city: City) -> Floats:
    population, profile = city.zones["population"].to_numpy(float)[:, None, None], age_profile()
    if city.ages is None or not city.ages.counts.any():
        return population * profile
    lower_years = np.minimum(city.ages.lower_years, N_AGES - 1)
    band = np.maximum(np.digitize(np.arange(N_AGES), lower_years) - 1, 0)
    in_band = np.stack([np.bincount(band, of_sex, len(lower_years)) for of_sex in profile])
    if city.ages.counts.shape[1] == 1:
        in_band = in_band.sum(axis=0, keepdims=True)
    return population * zone_mix(city.ages.counts[:, :, band] * (profile / in_band[:, band]))


def _workers(city: City) -> Workers:
    people = np.add.reduceat(people_by_age(city), RATE_LOWER_YEARS, axis=2)
    in_work = np.broadcast_to(rate("worker"), people.shape)
    census = city.margins.sex_industry
    if census is None or not census_has_workers(city):
        overall = _USUAL_INDUSTRY_MIX
        if city.jobs is not None and INDUSTRIES[0] in city.jobs and city.jobs[list(INDUSTRIES)].sum().any():
            overall = city.jobs[list(INDUSTRIES)].sum().to_numpy()
        mix = np.broadcast_to(overall / overall.sum(), (*people.shape[:2], len(INDUSTRIES)))
    else:
        by_survey = (people * in_work).sum(axis=2)
        if city.margins.sex_age is None or not np.nansum(census, axis=(0, 2)).all():
            # Without sexes in the census, share its workers between them as the survey does.
            by_sex = ratio(by_survey, by_survey.sum(axis=1, keepdims=True))
            census = census.sum(axis=1, keepdims=True) * by_sex[:, :, None]
        wanted = census.sum(axis=2)
        is_given = ~np.isnan(wanted)
        wanted = np.where(
            is_given, wanted, by_survey * ratio(wanted[is_given].sum(), by_survey[is_given].sum())
        )
        in_work = _scaled_odds(rate("worker"), people, wanted)
        mix = np.stack([zone_mix(census[:, sex]) for sex in range(2)], axis=1)
    return Workers(in_work, mix, ((people * in_work).sum(axis=2, keepdims=True) * mix).sum(axis=1))


def _scaled_odds(rates: Floats, people: Floats, wanted: Floats) -> Floats:
    """Scale the odds of `rates` by one factor for each zone and sex, so that `wanted` people work."""
    eligible = (people * (rates > 0)).sum(axis=2)
    wanted = np.minimum(wanted, _MAX_SHARE_IN_WORK * eligible)
    odds = np.broadcast_to(rates / (1 - rates), people.shape)
    for _ in range(15):
        found = (people * odds / (1 + odds)).sum(axis=2)
        odds = odds * ratio(wanted * (eligible - found), found * (eligible - wanted))[:, :, None]
    return odds / (1 + odds)
