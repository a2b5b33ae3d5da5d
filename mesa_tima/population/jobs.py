"""How many jobs of each industry lie in each zone, and how many of them are at known places and schools."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.kinds import KINDS
from mesa_tima.geometry import haversine_km
from mesa_tima.population.draws import ratio
from mesa_tima.population.schools import PUPILS_PER_JOB, schools
from mesa_tima.population.zone_figures import workers
from mesa_tima.vocabulary import INDUSTRIES

TEACHING = INDUSTRIES.index("education and health care")
# Unless a table gives jobs by sector, known places hold at most this share of an industry's jobs.
_MAX_SHARE_AT_PLACES = 0.6
# Without any table, this share of the other jobs lies where people live, and the remainder where places are,
# more than in proportion where they are dense.
_SHARE_NEAR_HOMES, _CLUSTERING = 0.2, 0.4
# A place this far beyond its zone's width is outside the city, and none of the residents work there.
_OUTSIDE_KM = 10


class Jobs(NamedTuple):
    """The city's jobs.

    Attributes:
        employers: The `zone`, `industry` (a code in `INDUSTRIES`) and `jobs` of each row of `city.pois`, and
            then of each of `schools(city)` that is not among the places.
        elsewhere: The other jobs, by [zone, industry].
    """

    employers: pd.DataFrame
    elsewhere: Floats


def count_jobs(city: City) -> Jobs:
    """Share the jobs table between known employers and the rest. Without one, estimate it from the places."""
    employers = _employers(city)
    zone, industry, typical = (employers[name].to_numpy() for name in ("zone", "industry", "jobs"))
    known, n_workers = _by_zone_and_industry(city, zone, industry, typical), workers(city).number.sum(axis=0)
    if city.jobs is None:
        held = _at_most(known, _MAX_SHARE_AT_PLACES * n_workers, axis=0)
        elsewhere = _likely_share_of_jobs(city)[:, None] * (n_workers - held.sum(axis=0))
    elif INDUSTRIES[0] in city.jobs:
        given = city.jobs[list(INDUSTRIES)].fillna(0).to_numpy()
        held = np.minimum(known, given)
        elsewhere = given - held
    else:
        total = city.jobs[["jobs"]].fillna(0).to_numpy()
        # The industries must add up as the workers' do, or filling them would change the zones' totals.
        wanted = n_workers * ratio(total.sum(), n_workers.sum())
        held = _at_most(_at_most(known, total, axis=1), _MAX_SHARE_AT_PLACES * wanted, axis=0)
        lacking = wanted - held.sum(axis=0)
        elsewhere = (total - held.sum(axis=1, keepdims=True)).clip(0) * ratio(lacking, lacking.sum())
    return Jobs(employers.assign(jobs=typical * ratio(held, known)[zone, industry]), elsewhere)


def _at_most(jobs: Floats, limit: Floats, axis: int) -> Floats:
    """Scale down the jobs whose sum along an axis is over its limit."""
    return jobs * np.minimum(ratio(limit, jobs.sum(axis=axis, keepdims=True)), 1)


def _by_zone_and_industry(city: City, zone: Rows, industry: Rows, jobs: Floats) -> Floats:
    cell = zone * len(INDUSTRIES) + industry
    return np.bincount(cell, jobs, len(city.zones) * len(INDUSTRIES)).reshape(-1, len(INDUSTRIES))


def _employers(city: City) -> pd.DataFrame:
    """Return the zone, industry and typical jobs of the places, then of the other schools."""
    pois, (school_table, room) = city.pois, schools(city)
    kind, is_site = pois["kind"].cat.codes.to_numpy(), (school_table["place"] < 0).to_numpy()
    usual_size = KINDS["size"].to_numpy()[kind]
    relative_size = np.where(usual_size > 0, ratio(pois["size"].to_numpy(), usual_size), 1)
    latitude, longitude, zone = (
        np.concatenate([of_places, school_table[name][is_site]])
        for name, of_places in (
            ("latitude", pois["latitude"]),
            ("longitude", pois["longitude"]),
            ("zone", pois["zone"].cat.codes.astype(np.intp)),
        )
    )
    jobs = np.append(
        KINDS["jobs"].to_numpy()[kind] * relative_size, room[is_site].sum(axis=1) / PUPILS_PER_JOB
    )
    centre = city.zones[["latitude", "longitude", "land_km2"]].to_numpy()[zone].T
    is_inside = haversine_km(latitude, longitude, *centre[:2]) <= _OUTSIDE_KM + 2 * np.sqrt(centre[2])
    industry = np.append(KINDS["industry"].cat.codes.to_numpy()[kind], np.full(is_site.sum(), TEACHING))
    return pd.DataFrame({"zone": zone.astype(np.intp), "industry": industry, "jobs": jobs * is_inside})


def _likely_share_of_jobs(city: City) -> Floats:
    """Return each zone's share of the jobs that are at no known place."""
    places = _employers(city).iloc[: len(city.pois)]
    # The root keeps one large employer from drawing all of the unknown ones.
    activity = np.bincount(places["zone"], np.sqrt(places["jobs"]), len(city.zones))
    activity *= (activity / np.maximum(city.zones["land_km2"].to_numpy(), 0.05)) ** _CLUSTERING
    population = city.zones["population"].to_numpy(float)
    share = _SHARE_NEAR_HOMES * population / population.sum()
    share += (1 - _SHARE_NEAR_HOMES) * ratio(activity, activity.sum())
    return share / share.sum()
