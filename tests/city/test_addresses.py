from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely
from grid_town import BLOCK, SOUTH, WEST, at_blocks, grid_streets, layer, named_town

from mesa_tima.city.addresses import addresses
from mesa_tima.city.streets import nearest_rows, read_streets
from mesa_tima.errors import TimaError
from mesa_tima.geometry import haversine_km

# A block is 421 m wide and 556 m high.
SPOTS = at_blocks((2.01, 3.01), (2.25, 3.02), (5.02, 6.64), (0.64, 1.01), (9.01, 9.27))


@pytest.fixture(scope="module")
def town():
    return named_town(SPOTS, categories=["food"])


def test_both_forms_by_hand(town):
    book = addresses(town, grid_streets())
    assert book.describe(range(5), "corner") == [
        "at the corner of Avenue 2 and Street 3, toy",
        "100 m east of the corner of Avenue 2 and Street 3, toy",
        "200 m south of the corner of Avenue 5 and Street 7, toy",
        "150 m west of the corner of Avenue 1 and Street 1, toy",
        "150 m north of the corner of Avenue 9 and Street 9, toy",
    ]
    assert book.describe([1, 2]) == ["toy, Tract z0, Street 3, food 1", "toy, Tract z4, Avenue 5, food 2"]
    assert book.describe([]) == book.describe([], "corner") == []


def test_without_streets_every_point_still_has_an_address(example):
    book = addresses(example)
    assert len(book.table) == len(example.pois) + len(example.zones) and book.table.notna().all(axis=None)
    assert book.describe([len(example.pois)]) == ["County 99001, South-west, Zone 990010001001"]
    with pytest.raises(TimaError, match="need the streets"):
        book.describe([0], "corner")
    with pytest.raises(TimaError, match="hierarchy or corner"):
        book.describe([0], "grid")


def test_new_york_streets_are_the_nearest_by_brute_force(nyc, data):
    path = data / "nyc" / "streets.parquet"
    lines, table = gpd.read_parquet(path).dropna(subset="NAME"), addresses(nyc, path).table
    assert table.notna().all(axis=None)
    places = nyc.pois.sample(25, random_state=0)
    spots = gpd.points_from_xy(places.longitude, places.latitude, crs=4326).to_crs(lines.crs)
    for row, spot in zip(places.index, spots, strict=True):
        metres = lines.distance(spot)
        assert metres[table.street[row] == lines.NAME].min() <= metres.min() + 10


@pytest.mark.parametrize("suffix", [".parquet", ".gpkg", ".geojson", ".shp"])
def test_any_layer_gives_the_same_addresses(town, tmp_path, suffix):
    streets, path = grid_streets().rename(columns={"name": "FULLNAME"}), tmp_path / f"streets{suffix}"
    streets["FULLNAME"] = " " + streets["FULLNAME"].str.replace(" ", "  ")
    streets = streets.iloc[::-1].to_crs(2263)
    streets.to_parquet(path) if suffix == ".parquet" else streets.to_file(path)
    expected = addresses(town, grid_streets())
    for form in ("hierarchy", "corner"):
        assert addresses(town, path).describe(range(5), form) == expected.describe(range(5), form)


def test_a_changed_source_is_read_again(town):
    streets = grid_streets()
    assert addresses(town, streets) is addresses(town, streets.copy())
    streets.loc[5, "name"] = "Broadway"
    assert addresses(town, streets).table.street[2] == "Broadway"
    streets.geometry = streets.translate(BLOCK)
    assert addresses(town, streets).table.street[2] == "Avenue 4"


def test_rows_that_are_not_lines_are_reported(town, caplog):
    streets = grid_streets()
    streets.loc[[0, 1], "geometry"] = [None, shapely.Point(WEST, SOUTH)]
    assert addresses(town, streets).table.street[2] == "Avenue 5"
    assert "left out 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.rename(columns={"name": "kind"}), "no column name"),
        (lambda s: s.assign(name=None), "no named street"),
        (lambda s: s.set_geometry(s.translate(10)), "no named street in or near toy"),
        (lambda s: s.set_geometry(s.envelope.representative_point()), "has no lines"),
        (lambda s: s.set_crs(None, allow_override=True), "coordinate system"),
        (lambda s: s.head(3), "has no corners"),
        (lambda s: "absent.gpkg", "does not exist"),
    ],
)
def test_bad_streets(town, spoil, message):
    with pytest.raises(TimaError, match=message):
        addresses(town, spoil(grid_streets())).describe([0], "corner")


def route_km(town, streets, start, end):
    """Between the nodes nearest to two of the town's places."""
    streets = read_streets(town, streets)
    first, last = nearest_rows(streets.network.nodes_m, streets.points_m[[start, end]])
    (route,) = streets.network.routes(first, [last])
    return sum(streets.network.lengths_m[a, b] for a, b in pairwise(route)) / 1000 if route else None


def test_routes_turn_where_lines_only_cross(town):
    (west, south), (east, north) = at_blocks((2, 3), (9, 9))
    by_hand = haversine_km(south, west, north, west) + haversine_km(north, west, north, east)
    assert route_km(town, grid_streets(), 0, 4) == pytest.approx(by_hand, rel=0.003)


def test_routes_keep_to_the_streets(town):
    detour = [("A", [(2, 3), (0, 3), (0, 9)]), (None, [(0, 9), (9, 9)])]
    assert route_km(town, layer(detour), 0, 4) == pytest.approx(11 * 0.422 + 6 * 0.555, rel=0.003)
    assert route_km(town, layer(detour * 2), 0, 4) == route_km(town, layer(detour), 0, 4)
    shortcut = layer([*detour, ("C", [(2, 3), (9, 9)])])
    assert route_km(town, shortcut, 0, 4) == pytest.approx(np.hypot(7 * 0.422, 6 * 0.555), rel=0.003)
    assert route_km(town, layer([detour[0], ("B", [(0.1, 9), (9, 9)])]), 0, 4) is None
