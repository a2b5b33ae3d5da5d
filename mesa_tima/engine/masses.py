"""What a forest needs to know of its places' masses. It is cheap to redo when places close."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.forest import NO_NODE, Forest, distance_km
from mesa_tima.engine.jit import compiled


class Masses(NamedTuple):
    """Holds the places' masses as whole *slots*, so that one lookup proposes a place in a node."""

    mass: NDArray[np.float64]  # [place], in slots; it owns the next whole number. 0 if closed.
    slot_place: NDArray[np.int32]  # [slot]
    node_slots: NDArray[np.int32]  # [inner node, 2]: first slot, and how many
    cover_slots: NDArray[np.float32]  # [cell, COVER_SIZE]
    pool_size: NDArray[np.int64]  # [pool]: places with any mass


def weigh(forest: Forest, mass: NDArray[np.float64]) -> Masses:
    """Lay the places' masses over a forest. A closed place has mass 0."""
    positive = mass[mass > 0]
    if len(positive):
        mass = mass / (positive[0] if np.ptp(positive) == 0 else positive.mean() / 4)
    slots = np.ceil(mass).astype(np.int64)
    member_slots = slots[forest.members]
    first, end = np.concatenate([[0], member_slots.cumsum()])[forest.span.T]
    # Inner nodes count from the front of this table and single places, being ~place, from its back.
    by_node = np.concatenate([end - first, [0], slots[::-1]]).astype(np.float32)
    cover_slots = by_node[np.maximum(forest.cover_node, ~len(mass))]
    pool_size = np.diff(np.concatenate([[0], (member_slots > 0).cumsum()])[forest.pool_start])
    node_slots = np.column_stack([first, end - first]).astype(np.int32)
    # One slot more, since the sampler reads a slot before it asks whether the node has any.
    slot_place = np.append(np.repeat(forest.members, member_slots), np.int32(0))
    return Masses(mass, slot_place, node_slots, cover_slots, pool_size)


@compiled
def count_within(forest: Forest, is_open: Any, radius_km: float, enough: int) -> Any:
    """Count by point and pool the open places within a radius (Eq. 13), stopping at `enough`."""
    xyz_km, box_km = forest.xyz_km, forest.box_km
    open_before = np.zeros(len(forest.members) + 1, np.int64)
    for i, place in enumerate(forest.members):
        open_before[i + 1] = open_before[i] + is_open[place]
    # A flat distance is at least this fraction of the true one, as the ground tilts no more than this.
    flatness = 1.0
    for point in range(len(xyz_km)):
        x, y, z = xyz_km[point, 0], xyz_km[point, 1], xyz_km[point, 2]
        flatness = min(flatness, z / np.sqrt(x * x + y * y + z * z))
    surely_within_km = radius_km * max(flatness, 0.0) * (1 - 1e-6)

    counts = np.zeros(forest.cell.shape, np.int32)
    pending = np.empty(len(forest.members) + 1, np.int32)
    for point in range(len(xyz_km)):
        x, y = xyz_km[point, 0], xyz_km[point, 1]
        for pool, root in enumerate(forest.root):
            pending[0], n_pending, count = root, int(root != NO_NODE), 0
            while n_pending and count < enough:
                n_pending -= 1
                node = pending[n_pending]
                if node < 0:
                    count += is_open[~node] and distance_km(xyz_km, point, ~node) <= radius_km
                    continue
                n_open = open_before[forest.span[node, 1]] - open_before[forest.span[node, 0]]
                west, east = x - box_km[node, 0], box_km[node, 1] - x
                south, north = y - box_km[node, 2], box_km[node, 3] - y
                if not n_open or min(west, east, 0.0) ** 2 + min(south, north, 0.0) ** 2 > radius_km**2:
                    continue
                if max(west, east) ** 2 + max(south, north) ** 2 <= surely_within_km**2:
                    count += n_open
                    continue
                nearer = int(west > east if west + east > south + north else south > north)
                pending[n_pending] = forest.children[node, 1 - nearer]
                pending[n_pending + 1] = forest.children[node, nearer]
                n_pending += 2
            counts[point, pool] = min(count, enough)
    return counts
