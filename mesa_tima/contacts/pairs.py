"""The pairs who meet within a period of one day, setting by setting."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.contacts.groups import Groups
from mesa_tima.engine.contacts.pairs import Stays, pairs_at_places, pairs_in_groups, pairs_on_visits
from mesa_tima.engine.streams import branch
from mesa_tima.population.draws import Keys
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, HOME, VISIT

SETTINGS = ("home", "school", "work", "community")
COMMUNITY = SETTINGS.index("community")
PAIRS_AT_ONCE = 2**22
# Round figures: people linger and mix more at leisure than on errands. With visits, they give a little under
# the 2.8 community contacts a day of Mistry et al. (2021), and about the most that a 1% sample can supply.
_PAIRS_PER_OUTING = np.where(np.isin(CATEGORIES, ("food", "arts")), 1, 0.4)
_ENOUGH_OVERLAPS = 0.75  # of the usual pairs at places

Period = tuple[int, int]  # the first and last minutes of a day


class Pairs(NamedTuple):
    """Contacts as arrays, with each pair once for a setting.

    Attributes:
        a: One resident of each pair, as a row of the run's `population`.
        b: The other.
        setting: A code in `SETTINGS`: 0 for home, 1 for school, 2 for work and 3 for the community.
        minutes: How long they were together there.
    """

    a: NDArray[np.int32]
    b: NDArray[np.int32]
    setting: NDArray[np.int8]
    minutes: NDArray[np.int16]


def joined(pieces: Iterable[Pairs]) -> Pairs:
    """Concatenate pairs. There may be none."""
    nobody = Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int8), np.empty(0, np.int16))
    return Pairs(*map(np.concatenate, zip(nobody, *pieces, strict=True)))


def in_groups(stays: Stays, groups: Groups, setting: int, period: Period) -> Iterator[Pairs]:
    """Yield the pairs of each group who attend together, a few million at a time."""
    sizes = np.diff(groups.bounds)
    n_before = np.append(0, (sizes * (sizes - 1) // 2).cumsum())
    cuts = np.searchsorted(n_before, np.arange(0, n_before[-1], PAIRS_AT_ONCE))
    largest, most_stays = sizes.max(initial=0), (stays.stop - stays.first).max()
    scratch = np.empty((largest * most_stays, 3), np.int64), np.empty(largest + 1, np.int64)
    for first, stop in zip(cuts, [*cuts[1:], len(sizes)], strict=False):
        if room := n_before[stop] - n_before[first]:
            arguments = (
                stays,
                groups.members,
                groups.intents,
                groups.bounds[first : stop + 1],
                scratch,
                *period,
            )
            yield _found(pairs_in_groups, arguments, room, setting)


def in_community(
    stays: Stays, households: Groups, wards: Groups, household: Rows, keys: Keys, period: Period
) -> Iterator[Pairs]:
    """Yield the pairs who meet on outings, on visits and in wards, a few million at a time.

    Args:
        stays: The day's stays.
        households: The residents grouped by household.
        wards: The groups within group quarters.
        household: Each resident's household id.
        keys: Each resident's random key for this day.
        period: The minutes to count.
    """
    met = joined(
        [
            _at_places(stays, household, keys, period),
            _on_visits(stays, households, household, period),
            *in_groups(stays, wards, COMMUNITY, period),
        ]
    )
    # Two people may meet more than once in a day.
    pair = np.minimum(met.a, met.b).astype(np.int64) << 32 | np.maximum(met.a, met.b)
    order = np.argsort(pair)
    first = np.flatnonzero(np.diff(pair[order], prepend=-1))
    minutes = np.add.reduceat(met.minutes[order], first, dtype=np.int16)
    pair = pair[order[first]]
    for start in range(0, len(pair), PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        a, b = (rows.astype(np.int32) for rows in (pair[part] >> 32, pair[part] & 0xFFFFFFFF))
        yield Pairs(a, b, np.full(len(a), COMMUNITY, np.int8), minutes[part])


def _at_places(stays: Stays, household: Rows, keys: Keys, period: Period) -> Pairs:
    outings = np.flatnonzero(
        (stays.intent >= FIRST_CATEGORY) & (stays.intent < FIRST_CATEGORY + len(CATEGORIES))
    )
    outings = outings[np.argsort(stays.row[outings], kind="stable")]
    outings = outings[np.argsort(stays.start[outings], kind="stable")]
    row, start, category = stays.row[outings], stays.start[outings], stays.intent[outings] - FIRST_CATEGORY
    # One site can stand in for the places of several categories that the city lacks.
    place = pd.factorize(stays.where[outings] * len(CATEGORIES) + category)[0]
    n_expected = _PAIRS_PER_OUTING[category]
    columns = row, household[row], place, start, stays.end[outings], n_expected
    n_outings = np.bincount(place)
    scratch = (
        n_outings.cumsum() - n_outings,
        np.zeros_like(n_outings),
        np.zeros_like(row),
        np.zeros_like(start),
    )
    arguments = columns, branch(keys[row], start.astype(np.uint64)), scratch, *period
    pairs = _found(pairs_at_places, arguments, len(outings), COMMUNITY)
    if period == (0, DAY_MINUTES) and len(pairs.a) < _ENOUGH_OVERLAPS * n_expected.sum():
        warnings.warn(
            "So few residents are at places together that they have fewer community contacts than a whole "
            "city would. A larger sample, of about 50,000 residents or more, avoids that.",
            stacklevel=1,
        )
    return pairs


def _on_visits(stays: Stays, households: Groups, household: Rows, period: Period) -> Pairs:
    visits = np.flatnonzero(stays.intent == VISIT)
    ids = household[households.members[households.bounds[:-1]]]
    host = np.minimum(np.searchsorted(ids, stays.where[visits]), len(ids) - 1)
    is_met = (ids[host] == stays.where[visits]) & (ids[host] != household[stays.row[visits]])
    bounds = households.bounds[host[is_met, None] + np.arange(2)]
    arguments = stays, visits[is_met], households.members, bounds, HOME, *period
    return _found(pairs_on_visits, arguments, np.diff(bounds).sum(), COMMUNITY)


def _found(kernel: Callable[..., int], arguments: tuple[Any, ...], room: int, setting: int) -> Pairs:
    """Run a kernel that writes at most `room` pairs."""
    a, b, minutes = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int16)
    n = kernel(*arguments, (a, b, minutes)) if room else 0
    return Pairs(a[:n], b[:n], np.full(n, setting, np.int8), minutes[:n])
