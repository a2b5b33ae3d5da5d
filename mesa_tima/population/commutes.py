"""Where each zone's workers work: jobs of their industry × a decay with distance, balanced at both ends.

The fit is between districts. They are the zones themselves, or groups of neighbours in a city that has many.
"""

import heapq
from typing import NamedTuple

import numpy as np

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.points import zone_positions_km
from mesa_tima.population.draws import Draw, Keys, draw_in_rows, draw_in_runs, ratio, stacked_shares, uniform
from mesa_tima.population.sites import MAX_COMMUTE_KM, sites
from mesa_tima.population.zone_figures import workers
from mesa_tima.vocabulary import INDUSTRIES

_N_DISTRICTS, _MAX_DISTRICT_KM = 640, 25
# The pull of a job at distance d is d ** -_DECAY × exp(-d / _RANGE_KM).
_DECAY, _RANGE_KM = 0.75, 30
# A power under 1 keeps the balancing factors finite where a cut-off town's workers and jobs differ.
_BALANCING_ROUNDS, _BALANCING_POWER = 25, 0.95


class Commutes(NamedTuple):
    """The fitted model.

    Attributes:
        district: Of each zone.
        decay: By [home district, work district].
        pull: The jobs times their balancing factor, by [industry, district].
        points: The points that have jobs, sorted by industry and district.
        first_point: Where those of each industry and district begin, and where the last end.
        cumulative_jobs: Their summed jobs, from 0.
    """

    district: Rows
    decay: Floats
    pull: Floats
    points: Rows
    first_point: Rows
    cumulative_jobs: Floats


def draw_workplaces(city: City, zone: Rows, industry: Rows, keys: Keys) -> Rows:
    """Draw a point of `sites(city)` for workers with these home zones, codes in `INDUSTRIES` and keys."""
    fit = city.cached("commutes", lambda: _fit(city))
    home, numbers = fit.district[zone], uniform(keys, Draw.WORK_DISTRICT)
    cell = np.empty(len(zone), np.intp)
    for code, pull in enumerate(fit.pull):
        if len(rows := np.flatnonzero(industry == code)):
            cell[rows] = code * len(pull) + draw_in_rows(
                stacked_shares(fit.decay * pull), home[rows], numbers[rows]
            )
    first, stop = fit.first_point[cell], fit.first_point[cell + 1]
    return fit.points[draw_in_runs(fit.cumulative_jobs, first, stop, uniform(keys, Draw.WORKPLACE))]


def _fit(city: City) -> Commutes:
    points, by_zone = sites(city).points, workers(city).number
    staffed = np.flatnonzero(points["jobs"] > 0)
    zone, industry, jobs = (
        column.to_numpy()[staffed]
        for column in (points["zone"].cat.codes, points["industry"], points["jobs"])
    )
    centres_km = zone_positions_km(city)
    zone_jobs, zone_workers = np.bincount(zone, jobs, len(by_zone)), by_zone.sum(axis=1)
    district = _districts(centres_km, zone_jobs + zone_workers)
    n_districts = district.max() + 1

    area_km2 = city.zones["land_km2"].to_numpy()
    homes_km, homes_spread = _centres(district, centres_km, area_km2, zone_workers)
    jobs_km, jobs_spread = _centres(district, centres_km, area_km2, zone_jobs)
    between_km = np.linalg.norm(homes_km[:, None] - jobs_km, axis=2)
    distance_km = np.sqrt(between_km**2 + (homes_spread[:, None] + jobs_spread) / 2)
    decay = distance_km**-_DECAY * np.exp(-distance_km / _RANGE_KM) * (between_km <= MAX_COMMUTE_KM)

    cell = industry.astype(np.intp) * n_districts + district[zone]
    n_cells = len(INDUSTRIES) * n_districts
    offered = np.bincount(cell, jobs, n_cells).reshape(-1, n_districts)
    seeking = np.stack([np.bincount(district, count, n_districts) for count in by_zone.T])
    # Residents fill the same share of an industry's jobs everywhere.
    offered *= ratio(seeking.sum(axis=1) + 1e-9, offered.sum(axis=1))[:, None]
    factor = np.ones_like(offered)
    for _ in range(_BALANCING_ROUNDS):
        demand = ratio(seeking, (offered * factor) @ decay.T) @ decay
        factor = ratio(np.ones_like(demand), demand) ** _BALANCING_POWER

    order = np.argsort(cell, kind="stable")
    first_point = np.append(0, np.bincount(cell, minlength=n_cells).cumsum())
    return Commutes(
        district, decay, offered * factor, staffed[order], first_point, np.append(0, jobs[order].cumsum())
    )


def _centres(district: Rows, centres_km: Floats, area_km2: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return each district's weighted centre, and the mean squared distance from it in km²."""
    weight = weight + 1e-6
    weight = weight / np.bincount(district, weight)[district]
    centre = np.column_stack([np.bincount(district, weight * axis) for axis in centres_km.T])
    within_zone = np.maximum(area_km2, 0.01) / (2 * np.pi)
    return centre, np.bincount(
        district, weight * (((centres_km - centre[district]) ** 2).sum(axis=1) + within_zone)
    )


def _districts(centres_km: Floats, activity: Floats) -> Rows:
    """Group the zones by halving the widest and busiest group, until there are enough and none is wide."""
    if len(centres_km) <= _N_DISTRICTS:
        return np.arange(len(centres_km))

    def entry(zones: Rows) -> tuple[bool, float, int, Rows]:
        width_km = float(np.ptp(centres_km[zones], axis=0).max())
        return width_km <= _MAX_DISTRICT_KM, -width_km * np.sqrt(activity[zones].sum()), zones[0], zones

    groups = [entry(np.arange(len(centres_km)))]
    while not groups[0][0] or (len(groups) < _N_DISTRICTS and groups[0][1] < 0):
        zones = heapq.heappop(groups)[-1]
        along = centres_km[zones, np.ptp(centres_km[zones], axis=0).argmax()]
        is_first_half = along < (along.min() + along.max()) / 2
        for half in (zones[is_first_half], zones[~is_first_half]):
            heapq.heappush(groups, entry(half))
    district = np.empty(len(centres_km), np.intp)
    for number, group in enumerate(groups):
        district[group[-1]] = number
    return district
