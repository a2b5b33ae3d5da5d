"""Pairs of people whose stays overlap: within fixed groups, on visits to homes, and by chance at places.

Each kernel counts the minutes from `first_minute` up to `last_minute`, writes the pairs that share any into
`out`, a tuple of three arrays (one person, the other, and their minutes), and returns how many it wrote.
Callers allocate every array, since NumPy's functions would take Numba longer to compile than all the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.jit import kernel
from mesa_tima.engine.streams import as_uniform, branch

# An outing meets at most this many of those who are there already, and at most this many in all.
MAX_MET_ON_ARRIVAL, MAX_MET_PER_OUTING = 6, 10
_MAX_RELATIVES_SKIPPED = 16


class Stays(NamedTuple):
    """One day's stays. Each resident's are consecutive.

    Attributes:
        first: By resident, their first stay.
        stop: By resident, the stay after their last.
        row: By stay, the resident.
        start: The minute of the day at which it begins.
        end: The minute at which it ends.
        intent: A code in `STAY_INTENTS`.
        where: A number that stays at one spot share. For a visit, it is the host's household.
    """

    first: NDArray[np.int64]
    stop: NDArray[np.int64]
    row: NDArray[np.int32]
    start: NDArray[np.int16]
    end: NDArray[np.int16]
    intent: NDArray[np.int8]
    where: NDArray[np.int64]


@kernel
def pairs_in_groups(
    stays: Stays,
    members: Any,
    intents: Any,
    bounds: Any,
    scratch: Any,
    first_minute: int,
    last_minute: int,
    out: Any,
) -> int:
    """Pair the members of each group while both are at one spot, each with the intent that is their role.

    Args:
        stays: The day's stays.
        members: The residents of all groups.
        intents: The intent with which each of them attends.
        bounds: Where each group begins in `members`, and where the last ends.
        scratch: Where a group's stays are gathered, since every pair reads them: an array with three columns
            and a row for each stay, and one that is longer than the largest group.
        first_minute: The start of the period.
        last_minute: Its end.
        out: Arrays with room for every pair.
    """
    one, other, minutes = out
    found, first_found = scratch
    n_pairs = 0
    for group in range(len(bounds) - 1):
        begin, size = bounds[group], bounds[group + 1] - bounds[group]
        if size < 2:
            continue
        n_found = 0
        for i in range(size):
            row, first_found[i] = members[begin + i], n_found
            for stay in range(stays.first[row], stays.stop[row]):
                start, end = max(stays.start[stay], first_minute), min(stays.end[stay], last_minute)
                if start < end and stays.intent[stay] == intents[begin + i]:
                    found[n_found, 0], found[n_found, 1], found[n_found, 2] = start, end, stays.where[stay]
                    n_found += 1
        first_found[size] = n_found
        for i in range(size):
            if first_found[i] == first_found[i + 1]:
                continue
            for j in range(i + 1, size):
                shared = 0
                for p in range(first_found[i], first_found[i + 1]):
                    for q in range(first_found[j], first_found[j + 1]):
                        if found[p, 2] == found[q, 2]:
                            shared += max(min(found[p, 1], found[q, 1]) - max(found[p, 0], found[q, 0]), 0)
                if shared:
                    one[n_pairs], other[n_pairs], minutes[n_pairs] = (
                        members[begin + i],
                        members[begin + j],
                        shared,
                    )
                    n_pairs += 1
    return n_pairs


@kernel
def pairs_on_visits(
    stays: Stays,
    visits: Any,
    members: Any,
    host_bounds: Any,
    at_home: int,
    first_minute: int,
    last_minute: int,
    out: Any,
) -> int:
    """Pair each visitor with the members of the host's household who are at home.

    Args:
        stays: The day's stays.
        visits: Those that are visits.
        members: The residents of all households.
        host_bounds: For each visit, where its host's household begins and ends in `members`.
        at_home: The intent of a stay at home.
        first_minute: The start of the period.
        last_minute: Its end.
        out: Arrays with room for every pair.
    """
    one, other, minutes = out
    n_pairs = 0
    for i in range(len(visits)):
        visit = visits[i]
        start, end = max(stays.start[visit], first_minute), min(stays.end[visit], last_minute)
        for member in range(host_bounds[i, 0], host_bounds[i, 1]):
            host, shared = members[member], 0
            for stay in range(stays.first[host], stays.stop[host]):
                if stays.intent[stay] == at_home:
                    shared += max(min(stays.end[stay], end) - max(stays.start[stay], start), 0)
            if shared:
                one[n_pairs], other[n_pairs], minutes[n_pairs] = stays.row[visit], host, shared
                n_pairs += 1
    return n_pairs


@kernel
def pairs_at_places(
    outings: Any, keys: Any, scratch: Any, first_minute: int, last_minute: int, out: Any
) -> int:
    """Let arrivals meet people of other households, drawn from those who are at the place already.

    An arrival who finds nobody leaves their turn to a later one anywhere, so that a thin sample has as
    many pairs. Nothing depends on what happens later, so a day so far agrees with the whole day.

    Args:
        outings: Arrays by outing, in order of arrival: resident, household, place (from 0), start, end, and
            the pairs that it adds on average, which is at most 1.
        keys: A random key for each outing.
        scratch: By place, the number of outings to all places before it, and zeros. Then two arrays of zeros
            by outing.
        first_minute: The start of the period.
        last_minute: Its end.
        out: Arrays with room for a pair for each outing.
    """
    row, household, place, start, end, n_expected = outings
    one, other, minutes = out
    # Each place's stretch of `present` holds its outings. One that is over or has met enough goes when drawn.
    offset, n_present, present, n_met = scratch
    n_pairs, n_owed = 0, 0.0
    for outing in range(len(row)):
        first = offset[place[outing]]
        stop, undrawn, key = first + n_present[place[outing]], first, keys[outing]
        n_owed += n_expected[outing]
        while (
            n_owed >= 1
            and undrawn < min(stop, first + _MAX_RELATIVES_SKIPPED)
            and n_met[outing] < MAX_MET_ON_ARRIVAL
        ):
            key = branch(key, np.uint64(0))
            slot = undrawn + int(as_uniform(key) * (stop - undrawn))
            met = present[slot]
            if end[met] <= start[outing] or n_met[met] >= MAX_MET_PER_OUTING:
                stop -= 1
                present[slot] = present[stop]
                continue
            present[slot], present[undrawn] = present[undrawn], met
            undrawn += 1
            if household[met] == household[outing]:
                continue
            n_owed -= 1
            n_met[met] += 1
            n_met[outing] += 1
            shared = min(end[met], end[outing], last_minute) - max(start[outing], first_minute)
            if shared > 0:
                one[n_pairs], other[n_pairs], minutes[n_pairs] = row[met], row[outing], shared
                n_pairs += 1
        present[stop] = outing
        n_present[place[outing]] = stop + 1 - first
    return n_pairs
