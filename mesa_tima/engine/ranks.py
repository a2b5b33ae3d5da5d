"""The k-th nearest new place, exactly, without measuring the distance to most places.

A bracket on the answer's distance narrows while the nodes that straddle it are split. Nodes inside it are
only counted, so a draw costs about √k. Distances are squared chords, which rank as great circles do.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.forest import Forest
from mesa_tima.engine.jit import compiled, inlined
from mesa_tima.engine.masses import Masses
from mesa_tima.engine.state import State
from mesa_tima.geometry import EARTH_RADIUS_KM

_LEAF_SIZE = 64  # measuring this many places costs no more than splitting their node
_BINS = 32
_CUTS = 6
_SPARE = 24  # places on either side of the ranks sought, which are not worth another cut
_SLACK = 1e-9  # on a bracket's ends, against rounding


class Ranking(NamedTuple):
    """Holds the open places in tree order."""

    masses: Masses
    xyz_km: NDArray[np.float64]  # [3, slot]
    stretch: float  # the most by which a squared chord exceeds its square in x and y alone


def rank_places(forest: Forest, masses: Masses) -> Ranking:
    """Prepare a forest of one pool for `places_at_ranks`, from masses of 1 (open) and 0 (closed)."""
    flatness = max(forest.xyz_km[:, 2].min() / EARTH_RADIUS_KM, 1e-9)
    return Ranking(masses, forest.xyz_km[masses.slot_place[:-1]].T.copy(), (1 + _SLACK) / flatness**2)


class _Nodes(NamedTuple):
    node: Any
    first: Any  # slot
    size: Any
    near: Any  # bounds on the squared distances of its places
    far: Any


@inlined
def _square(xyz_km: Any, i: int, origin: Any) -> float:
    return (xyz_km[0, i] - origin[0]) ** 2 + (xyz_km[1, i] - origin[1]) ** 2 + (xyz_km[2, i] - origin[2]) ** 2


@inlined
def _put(
    forest: Forest, ranking: Ranking, origin: Any, nodes: _Nodes, i: int, node: int, first: int, size: int
) -> None:
    nodes.node[i], nodes.first[i], nodes.size[i] = node, first, size
    if node < 0:
        nodes.near[i] = nodes.far[i] = _square(ranking.xyz_km, first, origin) if size else np.inf
        return
    west, east = origin[0] - forest.box_km[node, 0], forest.box_km[node, 1] - origin[0]
    south, north = origin[1] - forest.box_km[node, 2], forest.box_km[node, 3] - origin[1]
    nodes.near[i] = min(west, east, 0.0) ** 2 + min(south, north, 0.0) ** 2
    far = (max(west, east) ** 2 + max(south, north) ** 2) * ranking.stretch
    nodes.far[i] = min(far, (3 * EARTH_RADIUS_KM) ** 2)


@inlined
def _narrow(nodes: _Nodes, n: int, low: float, high: float, least: int, most: int, bins: Any) -> Any:
    """Find a bracket within (low, high) that holds the nodes' places of ranks `least` to `most`."""
    width = (high - low) / _BINS + 1e-30
    scale = 1 / width
    for b in range(_BINS + 1):
        bins[0, b] = bins[1, b] = 0
    for i in range(n):
        bins[0, np.uint32(min(max((nodes.near[i] - low) * scale, 0.0), _BINS))] += nodes.size[i]
        bins[1, np.uint32(min(max((nodes.far[i] - low) * scale, 0.0), _BINS))] += nodes.size[i]
    maybe = surely = first = last = 0
    for b in range(_BINS):
        maybe, surely = maybe + bins[0, b], surely + bins[1, b]
        first, last = first + (maybe < least), last + (surely < most)
    return max(low, (low + first * width) * (1 - _SLACK)), min(
        high, (low + (last + 1) * width) * (1 + _SLACK)
    )


@inlined
def _straddling_leaves(
    forest: Forest, ranking: Ranking, origin: Any, least: int, most: int, nodes: _Nodes, bins: Any
) -> Any:
    """Fill `nodes` with the leaves that may hold ranks `least` to `most`.

    Gives their number, the number of places in nearer nodes, and the bracket.
    """
    node_slots = ranking.masses.node_slots
    _put(forest, ranking, origin, nodes, 0, forest.root[0], 0, ranking.xyz_km.shape[1])
    n, n_inside, low, high = 1, 0, 0.0, nodes.far[0]
    while True:
        n_before = n
        for i in range(n_before):
            node, first, size = nodes.node[i], nodes.first[i], nodes.size[i]
            if size > _LEAF_SIZE:
                left, right = forest.children[node, 0], forest.children[node, 1]
                n_left = node_slots[left, 1] if left >= 0 else np.int32(ranking.masses.mass[~left])
                _put(forest, ranking, origin, nodes, i, left, first, n_left)
                _put(forest, ranking, origin, nodes, n, right, first + n_left, size - n_left)
                n += 1
        if n == n_before:
            return n, n_inside, low, high
        low, high = _narrow(nodes, n, low, high, least - n_inside, most - n_inside, bins)
        n_before, n = n, 0
        for i in range(n_before):
            size, near, far = nodes.size[i], nodes.near[i], nodes.far[i]
            nodes.node[n], nodes.first[n] = nodes.node[i], nodes.first[i]
            nodes.size[n], nodes.near[n], nodes.far[n] = size, near, far
            n_inside += size * (far < low)
            n += (far >= low) & (near <= high)


@inlined
def _measure(by_slot: Any, origin: Any, nodes: _Nodes, n_leaves: int, squares: Any) -> Any:
    n = np.uint64(0)  # unsigned indices let the loops vectorise
    for i in range(n_leaves):
        first, size = np.uint64(nodes.first[i]), np.uint64(nodes.size[i])
        for s in range(size):
            squares[n + s] = _square(by_slot, first + s, origin)
        n += size
    return n


@inlined
def _count_below(squares: Any, n: Any, limit: float) -> int:
    count = 0
    for i in range(n):
        count += squares[i] < limit
    return count


@inlined
def _close_in(squares: Any, n: Any, low: float, high: float, least: int, most: int) -> Any:
    """Narrow the bracket by interpolation. Also gives how many squares lie below it."""
    n_low, n_high = _count_below(squares, n, low), _count_below(squares, n, high)
    for _ in range(_CUTS):
        if n_high - n_low <= most - least + 2 * _SPARE:
            break
        aim = least - _SPARE / 2 if least - n_low > n_high - most else most + _SPARE / 2
        cut = low + (high - low) * (aim - n_low) / (n_high - n_low)
        count = _count_below(squares, n, cut)
        if count < least:
            low, n_low = cut, count
        elif count >= most:
            high, n_high = cut, count
        else:
            break
    return low, high, n_low


@inlined
def _select(squares: Any, places: Any, n: int, k: int) -> int:
    """Quickselect: the place with `k` others before it, by square and then by number."""
    start = 0
    while True:
        middle = (start + n) // 2
        square, place = squares[middle], places[middle]
        squares[middle], places[middle] = squares[n - 1], places[n - 1]
        split = np.uint64(start)
        for i in range(np.uint64(start), np.uint64(n - 1)):
            other_square, other = squares[i], places[i]
            squares[i], places[i] = squares[split], places[split]
            squares[split], places[split] = other_square, other
            split += np.uint64((other_square < square) | ((other_square == square) & (other < place)))
        at: Any = np.int64(split)
        if k == at:
            return place
        if k < at:
            n = at
        else:
            start, n, k = at, n - 1, k - 1


@inlined
def _gather(
    ranking: Ranking, nodes: _Nodes, n_leaves: int, low: float, high: float, is_known: Any, found: Any
) -> int:
    """Keep, of the measured squares, those of new places in the bracket. Gives their number."""
    squares, places = found
    n, start = 0, np.uint64(0)
    for i in range(n_leaves):
        size = np.uint64(nodes.size[i])
        if nodes.far[i] >= low and nodes.near[i] <= high:
            for s in range(size):
                square = squares[start + s]
                if max(low - square, square - high) <= 0:
                    place = ranking.masses.slot_place[nodes.first[i] + np.int64(s)]
                    squares[n], places[n] = square, place
                    n += not is_known[place]
        start += size
    return n


@compiled
def places_at_ranks(forest: Forest, ranking: Ranking, state: State, rows: Any, ranks: Any) -> Any:
    """Find for each row the open, unknown place that has its rank (from 1) by distance from the resident.

    Ties go to the lower number. A rank beyond the last such place gives -1.
    """
    xyz_km, mass = forest.xyz_km.T, ranking.masses.mass
    whole, real = np.empty((4, len(mass) + 1), np.int32), np.empty((3, len(mass) + 1))
    nodes, squares, places = _Nodes(whole[0], whole[1], whole[2], real[0], real[1]), real[2], whole[3]
    bins, is_known = np.empty((2, _BINS + 1), np.int32), np.zeros(len(mass), np.bool_)
    chosen = np.empty(len(rows), np.int64)
    for draw in range(len(rows)):
        known = state.known[rows[draw], : state.n_known[rows[draw]]]
        # Among all open places, the answer's rank is higher by at most the number that are known.
        least = most = ranks[draw]
        for place in known:
            most += mass[place] > 0
        if least < 1 or most > ranking.xyz_km.shape[1]:
            chosen[draw] = -1
            continue
        point = state.position[rows[draw]]
        origin = xyz_km[0, point], xyz_km[1, point], xyz_km[2, point]
        n_leaves, n_inside, low, high = _straddling_leaves(forest, ranking, origin, least, most, nodes, bins)
        n = _measure(ranking.xyz_km, origin, nodes, n_leaves, squares)
        low, high, n_below = _close_in(squares, n, low, high, least - n_inside, most - n_inside)
        n_nearer = n_inside + n_below
        for place in known:
            is_known[place] = True
            n_nearer -= mass[place] > 0 and _square(xyz_km, place, origin) < low
        n_found = _gather(ranking, nodes, n_leaves, low, high, is_known, (squares, places))
        chosen[draw] = _select(squares, places, n_found, least - 1 - n_nearer)
        for place in known:
            is_known[place] = False
    return chosen
