import json

import geopandas as gpd
import pandas as pd
import pytest
from city_files import IDS, WEST, places, town

from mesa_tima.city import build
from mesa_tima.errors import TimaError


def categories(overrides=None, **columns):
    """Each row's category, or None where it was dropped."""
    count = len(next(iter(columns.values())))
    pois = town(pois=places(count, **columns), categories=overrides).pois
    found = dict(zip(pois.poi_id, pois.category, strict=True))
    return [found.get(str(row + 1)) for row in range(count)]


def as_layer(table):
    points = gpd.points_from_xy(table.longitude, table.latitude, crs=4326)
    return gpd.GeoDataFrame(table.drop(columns=["latitude", "longitude"]), geometry=points)


def test_naics_sectors():
    codes = [423110, 44, 4511, 48, 493, 611110.0, 62, 713940, 722511, 522110, None]
    expected = ["retail"] * 5 + ["education", "health", "arts", "food", "other", "other"]
    assert categories(naics_code=codes) == expected


def test_openstreetmap_tags():
    assert categories(
        amenity=["cafe", "bench", "post_box", "atm", None, None, None, "bar;cafe", "moon_base"],
        shop=[None, None, None, "kiosk", "hairdresser", "anything", None, None, None],
    ) == ["food", None, None, "retail", "other", "retail", None, "food", "other"]


def test_foursquare_labels_as_lists_and_as_text():
    labels = [
        ["Dining and Drinking > Cafe, Coffee, and Tea House > Café", "Retail > Bookstore"],
        ["Community and Government > Education > Primary and Secondary School > High School"],
        ["Travel and Transportation > Lodging > Hostel"],
        ["Retail > Pharmacy"],
        ["Landmarks and Outdoors > States and Municipalities > Village"],
    ]
    for spell in (list, json.dumps, str, lambda row: f"[{', '.join(row)}]"):
        found = categories(fsq_category_labels=[spell(row) for row in labels])
        assert found == ["food", "education", "food", "retail", None]


def test_everyday_words():
    words = ["Food", "Thai Restaurant", "Coffee Shop", "Shoe Store", "Museums", "Home (private)", "Old Road"]
    assert categories(category=words) == ["food", "food", "food", "retail", "arts", None, "other"]
    assert categories(category=["arts", "4411"], naics_code=[72, 72]) == ["arts", "food"]


@pytest.mark.parametrize("name", ["places.parquet", "places.geojson"])
def test_overture(tmp_path, name):
    paths = [["food_and_drink", "x"], ["health_care", "y"], ["geographic_entities", "z"], ["shopping"]]
    layer = as_layer(
        places(
            id=list("abcd"),
            names=[{"primary": name} for name in ("Zoë's", "B", "C", "D")],
            taxonomy=[{"primary": path[-1], "hierarchy": path} for path in paths],
            operating_status=["open", None, "open", "permanently_closed"],
        )
    )
    layer.to_parquet(tmp_path / "places.parquet")
    (tmp_path / "places.geojson").write_text(layer.to_json(drop_id=True))
    city = town(pois=tmp_path / name)
    assert city.pois[["poi_id", "name", "category"]].to_numpy().tolist() == [
        ["a", "Zoë's", "food"],
        ["b", "B", "health"],
    ]
    assert "Dropped 1 places that have closed" in city.summary


def test_users_override_the_mappings():
    overrides = pd.DataFrame(
        {"value": ["amenity=bench", "7224", "Library"], "category": ["arts", "none", "Education"]}
    )
    found = categories(
        overrides,
        amenity=["bench", None, None, None],
        naics=[None, 722410, 722511, 51],
        kind=[None] * 3 + ["library"],
    )
    assert found == ["arts", None, "food", "education"]
    with pytest.raises(TimaError, match="row 1: 'fun' is not one of retail"):
        town(categories=overrides.assign(category="fun"))


def test_stops_and_platforms_are_dropped_unless_the_user_keeps_them():
    tags = {"public_transport": ["stop_position", "platform", "station"]}
    assert categories(**tags) == [None, None, "retail"]
    overrides = pd.DataFrame({"value": ["public_transport=platform"], "category": ["other"]})
    assert categories(overrides, **tags) == [None, "other", "retail"]


def test_private_pools_are_dropped():
    assert categories(leisure=["swimming_pool"] * 2, access=["private", None]) == [None, "arts"]


def test_users_may_map_a_label_to_a_kind():
    overrides = pd.DataFrame({"value": ["Tante Emma"], "kind": ["convenience store"]})
    pois = town(pois=places(1, kind=["Tante Emma"]), categories=overrides).pois
    assert pois[["kind", "category"]].to_numpy().tolist() == [["convenience_store", "retail"]]


def test_only_a_closing_date_that_has_come_closes_a_place():
    still_open = [None, "0", "0.0", "0000-00-00", "False", "1970-01-01", "2098-01-01", "9999-12-31", "73000"]
    closed = ["2020-03", "2019", "3/15/2020", "2021-01-01T00:00:00Z", "1", "43905"]
    found = categories(closed_on=still_open + closed, kind=["cafe"] * 15)
    assert found == ["food"] * len(still_open) + [None] * len(closed)


def test_advan_s_weekly_rows_give_each_open_place_once():
    week = places(3, ID_STORE=["a", "b", "c"], NAICS_CODE=722511, CLOSE_DATE="2098-01-01")
    first = week.assign(DATE_RANGE_START="2024-01-01", VISIT_COUNTS=[10, 20, 5])
    second = week.assign(
        DATE_RANGE_START="2024-01-08", VISIT_COUNTS=[10, 40, 5], latitude=week.latitude + 1e-5
    )
    second.loc[2, "CLOSE_DATE"] = "2024-01-10"
    pois = town(pois=pd.concat([first, second])).pois
    assert pois.poi_id.tolist() == ["a", "b"] and pois["size"].tolist() == [0.5, 1.5]


def test_overture_s_doubtful_and_uncategorised_places_are_dropped():
    found = categories(basic_category=["cafe", "cafe", "cafe", None], confidence=[0.9, 0.2, None, 0.9])
    assert found == ["food", None, "food", None]


def test_the_summary_counts_every_row_that_is_dropped_or_unmapped():
    table = places(7, placekey=list("abcdafg"), category=["Moon base", *["food"] * 6])
    table.loc[5, "latitude"], table.loc[6, "longitude"] = None, WEST - 1
    city = town(pois=table)
    assert city.pois.poi_id.tolist() == list("abcd")
    for note in ("1 places without coordinates", "1 rows that repeat", "1 places outside", "(Moon base 1)"):
        assert note in city.summary


def test_places_in_any_coordinate_system_or_shape():
    projected = as_layer(places()).to_crs(2229)
    codes = projected[["naics_code"]]
    for pois in (
        projected,
        projected.set_geometry(projected.buffer(50)),
        codes.assign(x=projected.geometry.x, y=projected.geometry.y),
        codes.assign(geometry=projected.geometry.to_wkt()),
    ):
        assert town(pois=pois, crs=2229).pois.zone.tolist() == IDS


def test_a_place_on_a_border_is_in_one_zone():
    assert town(pois=places(1, category="food").assign(longitude=WEST + 0.01)).pois.zone.tolist() == IDS[:1]


def test_nodes_and_ways_may_share_a_number():
    table = places(2, type=["node", "way"], id=[7, 7], amenity="cafe")
    assert town(pois=table).pois.poi_id.tolist() == ["node/7", "way/7"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (places().rename(columns={"latitude": "longitude", "longitude": "latitude"}), "swapped"),
        (places().assign(longitude=118.3), "No place of the places table lies inside the zones"),
        (places().rename(columns={"latitude": "North"}), "no column latitude .* Found: North, longitude"),
        (places().drop(columns="naics_code"), "no column that tells what each place is"),
        (places().assign(latitude=[34, 34, 1e6, 34]), "column latitude, row 3: '1000000' is not a latitude"),
        (places().rename(columns={"latitude": "y"}).assign(x=6e6), "Give it with --crs"),
        (places().assign(poi_id=list("abca")), "row 4: 'a' is also the id of a place somewhere else"),
        (places().assign(poi_id=["a", None, "c", "d"]), "row 2: an empty cell is not an id"),
        (places(amenity="bench"), "no place that can be visited"),
        (places()[:0], "has no places"),
    ],
)
def test_bad_places(table, message):
    with pytest.raises(TimaError, match=message):
        town(pois=table)


def test_too_many_places(monkeypatch):
    monkeypatch.setattr(build, "MAX_PLACES", 3)
    with pytest.raises(TimaError, match="more than 3 rows"):
        town()


def test_new_york(data, nyc):
    sample = nyc.pois.sample(40, random_state=0)
    for place, point in zip(sample.zone, as_layer(sample).geometry, strict=True):
        assert nyc.zones.zone[nyc.zones.contains(point)].tolist() == [place]
    files = {"zones": data / "nyc/zones.parquet", "census": data / "nyc/census.csv"}
    with pytest.raises(TimaError, match="swapped"):  # both are valid latitudes here
        town(**files, pois=sample.rename(columns={"latitude": "longitude", "longitude": "latitude"}))

    raw = pd.read_csv(data / "formats/osm_amenity_shop_nyc.csv.gz", dtype={"id": str}, index_col="id")
    pois = town(**files, pois=data / "formats/osm_amenity_shop_nyc.csv.gz").pois.set_index("poi_id")
    kinds = raw.amenity[raw.shop.isna()].reindex(pois.index)
    assert not kinds.isin(["bench", "post_box", "bicycle_parking"]).any()
    assert pois.category[kinds == "restaurant"].eq("food").sum() > 4300
