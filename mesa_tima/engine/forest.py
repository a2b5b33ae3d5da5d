"""A k-d tree over each pool of places, and for each origin a short list of nodes that covers the pool.

A *point* is a place or a home; places come first. A *node* is an inner node's number, or `~place` for a
single place. Any cover is valid for any origin, so how covers are chosen affects speed alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.jit import compiled, inlined, prefetch
from mesa_tima.geometry import EARTH_RADIUS_KM

MIN_DISTANCE_KM = 0.01
COVER_SIZE = 64
NO_NODE = np.iinfo(np.int32).min
# Origins in a part of the tree with at most this many places share a cover.
_PLACES_PER_CELL = 16


class Forest(NamedTuple):
    """Holds a k-d tree over each pool of places, and the covers from which draws start."""

    xyz_km: NDArray[np.float64]  # [point, 3]
    members: NDArray[np.int32]  # the places of each pool in turn, in tree order
    pool_start: NDArray[np.int64]  # [pool + 1], into members
    root: NDArray[np.int32]  # [pool]
    span: NDArray[np.int32]  # [inner node, 2], into members
    children: NDArray[np.int32]  # [inner node, 2]
    box_km: NDArray[np.float32]  # [inner node, 4]: least x, greatest x, least y, greatest y
    cell: NDArray[np.int32]  # [point, pool]: which cover to use
    cover_node: NDArray[np.int32]  # [cell, COVER_SIZE], padded with NO_NODE
    cover_box_km: NDArray[np.float32]  # [cell, 4, COVER_SIZE]


def to_xyz_km(latitude: NDArray[np.float64], longitude: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn degrees into points in space, in km, rotated so that x and y lie flat at their middle.

    A distance in x and y alone is then a tight lower bound on the distance over the globe.
    """
    north, east = np.radians(latitude), np.radians(longitude)
    east = east - east[0]
    middle = np.sort(north)[len(north) // 2]
    outward = np.cos(north) * np.cos(east)
    return EARTH_RADIUS_KM * np.column_stack(
        [
            np.cos(north) * np.sin(east),
            np.sin(north) * np.cos(middle) - outward * np.sin(middle),
            np.sin(north) * np.sin(middle) + outward * np.cos(middle),
        ]
    )


@inlined
def distance_km(xyz_km: Any, a: int, b: int) -> float:
    """Measure the great-circle distance between two points, from their chord."""
    dx, dy, dz = xyz_km[a, 0] - xyz_km[b, 0], xyz_km[a, 1] - xyz_km[b, 1], xyz_km[a, 2] - xyz_km[b, 2]
    chord_km = np.sqrt(dx * dx + dy * dy + dz * dz)
    sine = chord_km * (0.5 / EARTH_RADIUS_KM)
    if sine > 0.01:
        return 2 * EARTH_RADIUS_KM * np.arcsin(min(sine, 1.0))
    # Below 127 km this series is arcsin to the last bit, and much quicker.
    square = sine * sine
    return chord_km * (1 + square * (1 / 6 + square * (3 / 40 + square * (15 / 336))))


@inlined
def prefetch_point(xyz_km: Any, point: int) -> None:
    """Ask the processor for a point's coordinates ahead of their use."""
    prefetch(xyz_km, 3 * np.int64(point))
    prefetch(xyz_km, 3 * np.int64(point) + 2)


@inlined
def box_of(xyz_km: Any, box_km: Any, node: int) -> Any:
    """Return a node's least and greatest x, then its least and greatest y, in km."""
    if node >= 0:
        return box_km[node, 0], box_km[node, 1], box_km[node, 2], box_km[node, 3]
    x, y = xyz_km[~node, 0], xyz_km[~node, 1]
    # Wide enough to absorb the rounding to float32 of the box and of any nearby origin.
    pad = (abs(x) + abs(y)) * 2.0**-21
    return np.float32(x - pad), np.float32(x + pad), np.float32(y - pad), np.float32(y + pad)


def build_forest(xyz_km: NDArray[np.float64], pools: Sequence[NDArray[np.integer]]) -> Forest:
    """Index `pools`, which are arrays of places and may overlap, for draws from any of the points."""
    members = np.concatenate(pools).astype(np.int32)
    pool_start = np.cumsum([0, *map(len, pools)])
    root = np.full(len(pools), NO_NODE, np.int32)
    span, children = np.zeros((2, len(members), 2), np.int32)
    box_km = np.zeros((len(members), 4), np.float32)
    cell = np.zeros((len(xyz_km), len(pools)), np.int32)
    cover_nodes, cover_boxes, n_cells = [], [], 0
    for pool in range(len(pools)):
        start, end = pool_start[pool : pool + 2]
        reached = np.full(len(xyz_km), NO_NODE, np.int32)
        if end > start:
            root[pool] = _grow_tree(xyz_km, members, start, end, span, children, box_km, reached)
        _, local_cell = np.unique(reached, return_inverse=True)
        nodes = np.full((local_cell.max() + 1, COVER_SIZE), NO_NODE, np.int32)
        boxes = np.zeros((len(nodes), 4, COVER_SIZE), np.float32)
        if end > start:
            extent = np.tile([np.inf, -np.inf], (len(nodes), 2))
            _choose_covers(xyz_km, local_cell, extent, root[pool], span, children, box_km, nodes, boxes)
        cell[:, pool] = n_cells + local_cell
        n_cells += len(nodes)
        cover_nodes.append(nodes)
        cover_boxes.append(boxes)
    covers = np.concatenate(cover_nodes), np.concatenate(cover_boxes)
    return Forest(xyz_km, members, pool_start, root, span, children, box_km, cell, *covers)


@inlined
def _partition(xyz_km: Any, points: Any, start: int, end: int, axis: int, cut_km: float) -> int:
    middle = start
    for i in range(start, end):
        point = points[i]
        points[i] = points[middle]
        points[middle] = point
        middle += xyz_km[point, axis] < cut_km
    return middle


@compiled
def _grow_tree(
    xyz_km: Any, members: Any, start: int, end: int, span: Any, children: Any, box_km: Any, reached: Any
) -> int:
    """Halve boxes down to single places. Origins follow the cuts, and `reached` gets the node they end in."""
    origins = np.empty(len(xyz_km), np.int32)
    for point in range(len(origins)):
        origins[point] = point
        reached[point] = 0
    if end - start == 1:
        return ~members[start]
    origin_span = np.zeros((end - start, 2), np.int64)
    origin_span[0, 1] = len(origins)
    span[start, 0], span[start, 1] = start, end
    next_node = start + 1
    for node in range(start, end - 1):
        low, high = span[node, 0], span[node, 1]
        x0, x1, y0, y1 = box_of(xyz_km, box_km, ~members[low])
        for i in range(low + 1, high):
            box = box_of(xyz_km, box_km, ~members[i])
            x0, x1, y0, y1 = min(x0, box[0]), max(x1, box[1]), min(y0, box[2]), max(y1, box[3])
        box_km[node, 0], box_km[node, 1], box_km[node, 2], box_km[node, 3] = x0, x1, y0, y1
        axis, cut_km = (0, (x0 + x1) / 2) if x1 - x0 > y1 - y0 else (1, (y0 + y1) / 2)
        middle = _partition(xyz_km, members, low, high, axis, cut_km)
        at_one_spot = not low < middle < high
        if at_one_spot:
            middle = (low + high) // 2

        first, last = origin_span[node - start, 0], origin_span[node - start, 1]
        for i in range(first, last):
            reached[origins[i]] = node
        if at_one_spot or high - low <= _PLACES_PER_CELL:
            last = first
        split = _partition(xyz_km, origins, first, last, axis, cut_km)
        for side in range(2):
            a, b, c, d = (middle, high, split, last) if side else (low, middle, first, split)
            if b - a == 1:
                children[node, side] = ~members[a]
                for i in range(c, d):
                    reached[origins[i]] = ~members[a]
            else:
                children[node, side] = next_node
                span[next_node, 0], span[next_node, 1] = a, b
                origin_span[next_node - start, 0], origin_span[next_node - start, 1] = c, d
                next_node += 1
    return start


@inlined
def _looseness(box_km: Any, span: Any, node: int, extent: Any, cell: int) -> float:
    """Estimate how much proposal weight a node wastes, for origins in the cell's extent."""
    if node < 0:
        return -1.0
    dx = max(box_km[node, 0] - extent[cell, 1], extent[cell, 0] - box_km[node, 1], 0.0)
    dy = max(box_km[node, 2] - extent[cell, 3], extent[cell, 2] - box_km[node, 3], 0.0)
    reach_km = max(extent[cell, 1] - extent[cell, 0], extent[cell, 3] - extent[cell, 2])
    size_km = max(box_km[node, 1] - box_km[node, 0], box_km[node, 3] - box_km[node, 2])
    gap_km = np.sqrt(dx * dx + dy * dy)
    near_km = MIN_DISTANCE_KM + (gap_km + 0.2 * reach_km if gap_km else 0.0)
    return (span[node, 1] - span[node, 0]) * (1 / near_km**2 - 1 / (near_km + 0.7 * size_km) ** 2)


@compiled
def _choose_covers(
    xyz_km: Any,
    cells: Any,
    extent: Any,
    root: int,
    span: Any,
    children: Any,
    box_km: Any,
    nodes: Any,
    boxes: Any,
) -> None:
    """Choose each cell's cover, by splitting the loosest node again and again from the root."""
    for point in range(len(cells)):
        for axis in range(2):
            extent[cells[point], 2 * axis] = min(extent[cells[point], 2 * axis], xyz_km[point, axis])
            extent[cells[point], 2 * axis + 1] = max(extent[cells[point], 2 * axis + 1], xyz_km[point, axis])
    looseness = np.empty(COVER_SIZE)
    for cell in range(len(nodes)):
        nodes[cell, 0] = root
        looseness[0] = _looseness(box_km, span, root, extent, cell)
        for size in range(1, COVER_SIZE):
            worst, most = 0, looseness[0]
            for i in range(1, size):
                if looseness[i] > most:
                    worst, most = i, looseness[i]
            parent = nodes[cell, worst]
            if parent < 0:
                break
            for side, i in enumerate((worst, size)):
                nodes[cell, i] = children[parent, side]
                looseness[i] = _looseness(box_km, span, nodes[cell, i], extent, cell)
        for i in range(COVER_SIZE):
            if nodes[cell, i] != NO_NODE:
                for side, edge_km in enumerate(box_of(xyz_km, box_km, nodes[cell, i])):
                    boxes[cell, side, i] = edge_km
