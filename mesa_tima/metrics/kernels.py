"""The three loops that would be slow, or take far more memory, as array operations."""

from typing import Any

import numba
import numpy as np

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def first_in_group(group: Any, item: Any, n_items: int) -> Any:
    """Mark the first row of each item in each run of equal groups. Negative items are never marked."""
    is_first = np.zeros(len(item), np.bool_)
    last_row = np.full(n_items, -1, np.int64)
    group_start = 0
    for row in range(len(item)):
        if row and group[row] != group[row - 1]:
            group_start = row
        if item[row] >= 0:
            is_first[row] = last_row[item[row]] < group_start
            last_row[item[row]] = row
    return is_first


@_compiled
def gyrate(
    starts: Any, place: Any, count: Any, xyz_km: Any, min_places: int, radius_km: Any, by_rank: Any
) -> None:
    """Fill each person's `radius_km`, and add to `Laws.by_rank`."""
    n_ranks = by_rank.shape[1]
    top = np.empty(n_ranks + 1, np.int64)
    square_km2 = np.empty(n_ranks, np.float64)
    for person in range(len(radius_km)):
        start, end = starts[person], starts[person + 1]
        n_top = 0
        for row in range(start, end):
            rank = n_top
            while rank and count[top[rank - 1]] < count[row]:
                top[rank] = top[rank - 1]
                rank -= 1
            top[rank] = row
            n_top = min(n_top + 1, n_ranks)

        # The top places in turn, then all if there are more. Offsets from one of them keep zero exact.
        origin = place[top[0]]
        total = variance = 0.0
        n_passes = 2 if end - start > n_top else 1
        for over_all in range(n_passes):
            total = x = y = z = squares = 0.0
            for i in range(end - start if over_all else n_top):
                row = start + i if over_all else top[i]
                dx = xyz_km[place[row], 0] - xyz_km[origin, 0]
                dy = xyz_km[place[row], 1] - xyz_km[origin, 1]
                dz = xyz_km[place[row], 2] - xyz_km[origin, 2]
                n = count[row]
                total, x, y, z = total + n, x + n * dx, y + n * dy, z + n * dz
                squares += n * (dx * dx + dy * dy + dz * dz)
                variance = (squares * total - (x * x + y * y + z * z)) / (total * total)
                if not over_all:
                    square_km2[i] = variance

        radius_km[person] = np.sqrt(variance) if variance > 0 else 0.0
        if end - start >= min_places:
            for rank in range(n_top):
                by_rank[0, rank] += count[top[rank]] / total
                by_rank[1, rank] += 1
        if variance > 0:
            for rank in range(n_ranks):
                if rank >= n_top or 4 * square_km2[rank] > variance:
                    by_rank[2, rank] += 1


@_compiled
def add_exposure(starts: Any, home: Any, weight: Any, twice_rank: Any, below: Any, exposure: Any) -> None:
    """Add to each home's `exposure` its visits times the mean |K| of the people it meets (TIMA Eq. 17, 18).

    A place's visitors are a run of `home` and `weight`, sorted by income rank. Ranks are doubled to whole
    numbers, and `below[r]` is the number of zones whose rank is under r. K holds the zones between j and
    its mirror image in i. Running sums serve j, and any image past the richest or the poorest zone.
    """
    rank = np.empty(len(twice_rank), np.uint32)
    top = len(below) - 1
    for place in range(len(starts) - 1):
        visits = weight[starts[place] : starts[place + 1]]
        total = running = 0.0
        for i in range(len(visits)):
            rank[i] = twice_rank[home[starts[place] + i]]
            total += visits[i]
            running += np.float64(visits[i]) * below[rank[i]]
        poorer_start = poorer_end = richer_start = richer_end = 0
        for i in range(len(visits)):
            mirror = 2 * np.int64(rank[i])
            while rank[poorer_end] < rank[i]:
                running -= np.float64(visits[poorer_end]) * below[rank[poorer_end] + 1]
                poorer_end += 1
            while mirror - rank[poorer_start] > top:
                running += np.float64(visits[poorer_start]) * below[top]
                poorer_start += 1
            while richer_start < len(visits) and rank[richer_start] <= rank[i]:
                running -= np.float64(visits[richer_start]) * below[rank[richer_start]]
                richer_start += 1
            while richer_end < len(visits) and rank[richer_end] <= mirror:
                richer_end += 1
            # Unsigned indices need no check for negatives, which lets these loops be vectorised.
            images = 0.0
            for j in range(np.uint64(poorer_start), np.uint64(poorer_end)):
                images += np.float64(visits[j]) * below[np.uint32(mirror - rank[j])]
            for j in range(np.uint64(richer_start), np.uint64(richer_end)):
                images -= np.float64(visits[j]) * below[np.uint32(mirror - rank[j] + 1)]
            exposure[home[starts[place] + i]] += visits[i] * (running + images) / total
