"""Fewer workplaces and schools for a sample of the people, so that each still holds a team or a class.

In a tenth of the households, a shop with ten staff would have one, who would meet nobody at work. So
neighbouring small sites of one sort are pooled, and one of them, drawn by size, takes all of their people.
"""

import numpy as np

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.engine.streams import zone_keys
from mesa_tima.population.draws import Draw, draw_in_runs, ratio, uniform
from mesa_tima.population.schools import schools, zone_order
from mesa_tima.population.sites import sites
from mesa_tima.population.zone_figures import workers

# Contacts grow no further once a site has this many people in the sample, and a school this many a year.
_ENOUGH_PEOPLE, _ENOUGH_PUPILS_A_YEAR = 30, 6
# Planners ask about large places, such as hospitals, one by one, so these keep their own staff.
_STAFF_OF_A_LARGE_PLACE = 100
_SIZE_CLASSES = (3, 6, 12)
_REGION_DEGREES = 0.25  # no pool reaches across the lines of this grid


def pooled_points(city: City, sample: float, seed: int) -> Rows:
    """Return, for each point of `sites(city)`, the point to which its staff and pupils go in this sample."""
    points, _, school_points = sites(city)
    pooled = np.arange(len(points))
    if sample == 1:
        return pooled
    jobs, industry = points["jobs"].to_numpy(), points["industry"].to_numpy(np.intp)
    staffed = np.setdiff1d(np.flatnonzero(jobs), school_points, assume_unique=True)
    n_workers = workers(city).number.sum(axis=0)
    filled = ratio(n_workers, np.bincount(industry[jobs > 0], jobs[jobs > 0], len(n_workers)))
    staff = jobs[staffed] * filled[industry[staffed]] + 1e-9
    sort = industry[staffed] * (len(_SIZE_CLASSES) + 1) + np.digitize(staff, _SIZE_CLASSES)
    chance = sample * np.maximum(staff / _ENOUGH_PEOPLE, 1)
    chance[(staffed < len(city.pois)) & (staff >= _STAFF_OF_A_LARGE_PLACE)] = 1
    pooled[staffed] = _pool(city, staffed, sort, staff, chance, seed)

    room = schools(city).room
    years = (room > 0) @ 2 ** np.arange(room.shape[1])
    enough = np.maximum(_ENOUGH_PEOPLE, _ENOUGH_PUPILS_A_YEAR * (room > 0).sum(axis=1))
    pupils = room.sum(axis=1)
    pooled[school_points] = _pool(
        city, school_points, years, pupils, sample * np.maximum(pupils / enough, 1), seed
    )
    return pooled


def _pool(city: City, rows: Rows, sort: Rows, size: Floats, chance: Floats, seed: int) -> Rows:
    """Pool neighbours of one sort until their chances of being kept sum to 1, and draw one of each pool."""
    points = sites(city).points
    north, east = (
        np.floor(points[axis].to_numpy()[rows] / _REGION_DEGREES) for axis in ("latitude", "longitude")
    )
    is_kept = chance >= 1
    stratum = ((sort * 2 + is_kept) * 2048 + north.astype(np.int64)) * 2048 + east.astype(np.int64)
    order = np.lexsort((zone_order(city)[points["zone"].cat.codes.to_numpy()[rows]], stratum))
    chance = np.minimum(chance[order], 1)
    _, stratum = np.unique(stratum[order], return_inverse=True)
    # A stratum is cut into equal pools, since a small one left over would hold no whole team or class.
    total = np.bincount(stratum, chance)
    reached = chance.cumsum() - chance / 2 - (total.cumsum() - total)[stratum]
    pool = np.floor(reached * (np.floor(total) / total)[stratum])
    begins = is_kept[order] | (np.diff(pool, prepend=-1) != 0) | (np.diff(stratum, prepend=-1) != 0)
    first = np.flatnonzero(begins)
    numbers = uniform(zone_keys(seed, rows[order[first]]), Draw.POOL)
    drawn = draw_in_runs(
        np.append(0, size[order].cumsum()), first, np.append(first[1:], len(rows))[: len(first)], numbers
    )
    pooled = np.empty_like(rows)
    pooled[order] = rows[order[drawn]][begins.cumsum() - 1]
    return pooled
