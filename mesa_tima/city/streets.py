"""A city's streets: which one a point is on, where they meet, and the shortest way along them."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.points import point_coordinates
from mesa_tima.city.shapes import WGS84, read_shapes
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import file_version
from mesa_tima.files.paths import resolve_path
from mesa_tima.files.tables import Source

MAX_LINES = 2_000_000
NAME = ("name", "fullname", "street", "street_name", "st_name")
MARGIN_M = 3_000.0  # routes may leave the city's bounding box by this much
GAP_M = 1.0  # lines that come this close are taken to meet
SAMPLE_M = 20.0


class Network(NamedTuple):
    """The streets as an undirected graph, with a node wherever two segments meet."""

    nodes_m: Floats
    lengths_m: sparse.csr_array

    def routes(self, origin: int, destinations: Rows) -> list[list[int]]:
        """List the nodes of the shortest path to each destination. The list is empty if there is no path."""
        before = dijkstra(self.lengths_m, indices=origin, return_predecessors=True)[1]
        routes = []
        for node in destinations:
            route = [int(node)]
            while before[route[-1]] >= 0:
                route.append(int(before[route[-1]]))
            routes.append(route[::-1] if route[-1] == origin else [])
        return routes


class Streets:
    """A city's streets as straight segments, in metres on a plane that touches the city's middle.

    Args:
        city: Streets far from it are left out.
        source: A map layer of lines, with a column of names.

    Attributes:
        points_m: The city's places, and then its zones' centres, on that plane.
        starts_m: Where each segment begins.
        ends_m: Where each segment ends.
        codes: Each segment's name as an index into `labels`, or -1 if it has none.
        labels: The streets' names, sorted.
        notes: What was left out.
    """

    def __init__(self, city: City, source: Source) -> None:
        table, shapes = read_shapes(source, "streets", None, MAX_LINES, NAME)
        names = table.text(table.require(*NAME)).str.replace(r"\s+", " ", regex=True)
        self.name = table.name
        latitude, longitude = point_coordinates(city)
        plane = pyproj.CRS(proj="tmerc", lat_0=np.median(latitude), lon_0=np.median(longitude), datum="WGS84")
        self.points_m = np.column_stack(_to(plane, WGS84).transform(longitude, latitude))

        is_line = shapely.get_dimensions(shapes.array) == 1
        if not is_line.any():
            raise TimaError(f"{table.name} has no lines. Streets must be lines, not points or polygons.")
        parts, line = shapely.get_parts(shapes.to_numpy()[is_line], return_index=True)
        vertices, part = shapely.get_coordinates(parts, return_index=True)
        vertices = np.column_stack(_to(plane, shapes.crs).transform(*vertices.T))
        low, high = self.points_m.min(0) - MARGIN_M, self.points_m.max(0) + MARGIN_M
        starts, ends = vertices[:-1], vertices[1:]
        kept = (part[:-1] == part[1:]) & (starts != ends).any(1) & np.isfinite([starts, ends]).all((0, 2))
        kept &= ((np.maximum(starts, ends) >= low) & (np.minimum(starts, ends) <= high)).all(1)
        codes, labels = pd.factorize(names[is_line], sort=True)
        self.labels = labels.to_numpy(object)
        self.starts_m, self.ends_m, self.codes = starts[kept], ends[kept], codes[line[part[:-1][kept]]]
        if not (self.codes >= 0).any():
            raise TimaError(
                f"{table.name} has no named street in or near {city.name}. Check that it covers the city, "
                "and that its coordinate system is the stated one."
            )
        self.notes = []
        if n_others := (~is_line).sum():
            self.notes.append(f"{table.name}: left out {n_others:,} rows that are not lines.")

    def nearest_street(self) -> NDArray[np.object_]:
        """Name the nearest named street of each point. One that is up to 10 m farther may be given."""
        named = np.flatnonzero(self.codes >= 0)
        spans = (self.ends_m - self.starts_m)[named]
        counts = np.ceil(np.hypot(*spans.T) / SAMPLE_M).astype(int)
        owner = np.repeat(np.arange(len(named)), counts)
        along = (np.arange(len(owner)) - (counts.cumsum() - counts)[owner] + 0.5) / counts[owner]
        samples = self.starts_m[named[owner]] + along[:, None] * spans[owner]
        return self.labels[self.codes[named[owner[nearest_rows(samples, self.points_m)]]]]

    @cached_property
    def corners(self) -> tuple[Floats, NDArray[np.object_]]:
        """Where two streets of different names meet, and the two names in alphabetical order."""
        segments, at_m = self._meetings
        codes = np.sort(self.codes[segments], axis=1)
        is_corner = (codes[:, 0] >= 0) & (codes[:, 0] != codes[:, 1])
        if not is_corner.any():
            raise TimaError(f"No two named streets of {self.name} meet, so it has no corners.")
        return at_m[is_corner], self.labels[codes[is_corner]]

    @cached_property
    def network(self) -> Network:
        """The streets as a graph. Lines join wherever they cross, so a bridge joins the street beneath it."""
        segments, at_m = self._meetings
        spots = np.concatenate([self.starts_m, self.ends_m, np.repeat(at_m, 2, axis=0)])
        segment = np.concatenate([np.tile(np.arange(len(self.codes)), 2), segments.ravel()])
        node, nodes = pd.factorize(spots.round(1) @ np.array([1, 1j]))
        order = np.lexsort((np.hypot(*(spots - self.starts_m[segment]).T), segment))
        node, segment = node[order], segment[order]
        edges = np.column_stack([node[:-1], node[1:]])[(np.diff(segment) == 0) & (np.diff(node) != 0)]
        # The matrix would add up the lengths of an edge that two lines share.
        a, b = np.divmod(np.unique(np.vstack([edges, edges[:, ::-1]]) @ [len(nodes), 1]), len(nodes))
        lengths_m = sparse.csr_array((abs(nodes[a] - nodes[b]), (a, b)), shape=(len(nodes),) * 2)
        return Network(np.column_stack([nodes.real, nodes.imag]), lengths_m)

    @cached_property
    def _meetings(self) -> tuple[Rows, Floats]:
        """Pairs of segments that cross or touch, and where."""
        lines = shapely.linestrings(np.stack([self.starts_m, self.ends_m], axis=1))
        boxes = shapely.box(*(shapely.bounds(lines) + np.array([-1, -1, 1, 1]) * GAP_M).T)
        a, b = shapely.STRtree(lines).query(boxes)
        pairs = np.column_stack([a, b])[a < b]
        links = shapely.get_coordinates(shapely.shortest_line(*lines[pairs.T])).reshape(-1, 2, 2)
        meet = np.hypot(*(links[:, 0] - links[:, 1]).T) <= GAP_M
        return pairs[meet], links[meet, 0]


def read_streets(city: City, source: Source) -> Streets:
    """Read a city's streets from a map layer with a `name` column: once, until the source changes."""
    return city.cached(("streets", _version(source)), lambda: Streets(city, source))


def nearest_rows(candidates_m: Floats, points_m: Floats) -> Rows:
    """Find the row of the nearest candidate to each point. Both have x and y in metres."""
    return KDTree(candidates_m, balanced_tree=False, compact_nodes=False).query(points_m)[1]


def _version(source: Source) -> object:
    if isinstance(source, pd.DataFrame):
        name_or_shape = [column for column in source if source[column].dtype.kind == "O"]
        cells = pd.DataFrame(getattr(source, "to_wkb", source.copy)())[name_or_shape]
        return hashlib.sha256(repr((getattr(source, "crs", None), cells.to_dict("list"))).encode()).digest()
    return file_version(resolve_path(source))


def _to(plane: pyproj.CRS, crs: object) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(crs, plane, always_xy=True)
