"""Each zone's joint distribution of sex, age, race and industry, fitted to its margins (TIMA Eq. 4)."""

import numpy as np

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.population.draws import ratio
from mesa_tima.population.zone_figures import zone_mix
from mesa_tima.vocabulary import EMPLOYMENT_RATE_BY_AGE

_TOLERANCE = 1e-8
_MAX_SWEEPS = 200


def fit_shares(city: City) -> Floats:
    """Fit shares by [zone, sex, age, race, industry]. An axis that the census lacks has length 1.

    The seed ties only age to employment. Race, and the industry of a worker of either sex, therefore
    factor out of the fit, which leaves a 2 × 2 table for each zone and sex.
    """
    margins = city.margins
    population = city.zones["population"].to_numpy(float)[:, None, None]
    everyone = np.ones_like(population)
    sex_age = everyone if margins.sex_age is None else zone_mix(margins.sex_age)
    race = everyone[:, 0] if margins.race is None else zone_mix(margins.race)
    if margins.sex_industry is None:
        return sex_age[:, :, :, None, None] * race[:, None, None, :, None]

    is_given = ~np.isnan(margins.sex_industry).any(axis=(1, 2))
    city_wide = ratio(margins.sex_industry[is_given].sum(axis=0), population[is_given].sum(axis=0))
    workers = np.where(is_given[:, None, None], ratio(margins.sex_industry, population), city_wide)
    if margins.sex_age is None:
        workers = workers.sum(axis=1, keepdims=True)
        employed = np.minimum(workers.sum(axis=2, keepdims=True), 1)
    else:
        employed = np.zeros_like(sex_age)
        employed[:, :, 1:] = _employed_by_age(sex_age[:, :, 1:], workers.sum(axis=2))
    by_industry = employed[..., None] * ratio(workers, workers.sum(axis=2, keepdims=True))[:, :, None]
    not_employed = np.maximum(sex_age - employed, 0)[..., None]
    return np.concatenate([not_employed, by_industry], axis=3)[:, :, :, None] * race[:, None, None, :, None]


def _employed_by_age(adults: Floats, workers: Floats) -> Floats:
    """Fit [zone, sex, in work or not, age] to the adults by age and the workers, and return those in work."""
    n_adults = adults.sum(axis=2)
    workers = np.minimum(workers, n_adults)
    by_status = np.stack([workers, n_adults - workers], axis=2)[..., None]
    # Only the odds ratio of these rates matters, as the census fixes the number of workers.
    rate = np.array(EMPLOYMENT_RATE_BY_AGE[1:])
    seed = np.stack([rate, 1 - rate])
    table = np.broadcast_to(seed, (*workers.shape, 2, 2))
    for _ in range(_MAX_SWEEPS):
        previous = table
        table = table * ratio(by_status, table[..., :1] + table[..., 1:])
        table *= ratio(adults[:, :, None], table[:, :, :1] + table[:, :, 1:])
        if np.abs(table - previous).max() < _TOLERANCE:
            break
    return table[:, :, 0]
