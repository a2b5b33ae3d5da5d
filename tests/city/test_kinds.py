import numpy as np
import pandas as pd
import pytest
from city_files import places, town

from mesa_tima.city.categorise import categorise, find_kinds
from mesa_tima.city.kinds import GENERIC_KINDS, KINDS, place_purposes, with_default_kinds
from mesa_tima.city.labels import each_rule
from mesa_tima.city.places import new_place
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import read_table


def decided(**columns):
    frame = pd.DataFrame(columns)
    return categorise(read_table(frame.assign(row=range(len(frame)))), None)


def pois(**columns):
    return town(pois=places(len(next(iter(columns.values()))), **columns)).pois


def test_the_table_of_kinds_and_the_rules_agree():
    assert KINDS.index.is_unique and KINDS[["category", "size", "jobs", "industry"]].notna().all(axis=None)
    assert KINDS.category[list(GENERIC_KINDS.values())].tolist() == list(GENERIC_KINDS)
    rules = pd.DataFrame(each_rule(), columns=["key", "kind"])
    assert set(rules.kind) == {*KINDS.index, "none"}
    assert rules.key[rules.key.duplicated()].tolist() == []
    ages = KINDS.dropna(subset="min_age")
    assert all(((ages.min_age <= age) & (age <= ages.max_age)).any() for age in range(23))


@pytest.mark.parametrize(
    ("kind", "tag", "overture", "foursquare"),
    [
        ("bakery", "shop=bakery", "food_and_drink > casual_eatery > bakery", "Dining and Drinking > Bakery"),
        ("nightclub", "amenity=nightclub", "arts_and_entertainment > dance_club", "Event > Night Club"),
        (
            "nature_reserve",
            "leisure=nature_reserve",
            "geographic_entities > nature_reserve",
            "Nature Preserve",
        ),
        ("social_services", "amenity=social_facility", "social_or_community_service", "Social Services"),
        ("day_care", "amenity=childcare", "child_care_or_day_care", "Professional Services > Daycare"),
        ("swimming_pool", "leisure=swimming_pool", "swimming_pool", "Swimming > Swimming Pool"),
        ("sports_field", "leisure=track", "sport_field", "Sports and Recreation > Track"),
        ("supermarket", "shop=supermarket", "shopping > grocery_store", "Retail > Supermarket"),
        (
            "none",
            "amenity=fountain",
            "public_facility > public_fountain",
            "Landmarks and Outdoors > Fountain",
        ),
        ("none", "aeroway=gate", "toll_station", "Airport > Airport Gate"),
    ],
)
def test_one_kind_of_place_is_the_same_in_every_source(kind, tag, overture, foursquare):
    key, value = tag.split("=")
    labels = [overture, foursquare, overture.split(" > ")[-1], foursquare.split(" > ")[-1]]
    found = pd.concat([decided(**{key: [value]}), decided(category_labels=labels)])
    assert set(found.kind) == {kind} and set(found.category) == {KINDS.category.get(kind, "none")}


def test_trees_wells_and_toll_booths_are_no_destinations():
    labels = [
        "Tree",
        "Landmarks and Outdoors > Well",
        "Travel and Transportation > Toll Booth",
        "Tree Service",
    ]
    assert decided(venue_category=labels).kind.tolist() == ["none", "none", "none", "contractor"]


@pytest.mark.parametrize("spell", [list, str, np.array, lambda steps: str(np.array(steps))])
def test_overture_s_hierarchy_as_a_column_of_its_own(spell):
    steps = ["travel_and_transportation", "fueling_station", "moon_fuel_base"]
    assert decided(**{"taxonomy.hierarchy": [spell(steps)]}).kind.tolist() == ["fuel_station"]


def test_a_code_or_a_category_decides_the_category_and_the_kind_stays():
    found = decided(
        naics_code=["44", "44", "311811", "621210", "62", "92", "72", "0"],
        kind=["bakery", "coffee", None, None, "hospital_extension_clinic", "xyz", "bench", None],
    )
    assert " ".join(found.category) == "retail retail other health health other food other"
    kinds = "bakery food_shop bakery dentist clinic government_office other_food other_service"
    assert found.kind.tolist() == kinds.split()
    stated = decided(category=["education", "food"], kind=["library", None])
    assert stated[["category", "kind"]].to_numpy().tolist() == [
        ["education", "library"],
        ["food", "other_food"],
    ]


def test_names_narrow_only_broad_kinds():
    names = ["Oak Elementary", "Elm Middle School", "Ash High School", "St Ann's", "High School Pizza"]
    found = pois(kind=[*["school"] * 4, "restaurant"], name=names).kind
    assert found.tolist() == ["primary_school", "middle_school", "high_school", "school", "restaurant"]
    assert pois(kind=["school"], name=["Ash High School"]).kind.tolist() == ["secondary_school"]


def test_a_city_without_kinds_gets_those_of_a_new_build():
    built = pois(category=["health", "health", "arts"], name=["Mercy Hospital", "", "Elm Park"])
    assert built.kind.tolist() == ["hospital", "other_health", "park"]
    pd.testing.assert_frame_equal(with_default_kinds(built.drop(columns=["kind", "size"])), built)


def test_default_sizes_and_purposes():
    found = pois(kind=["supermarket", "kiosk", "dentist", "food bank", "warehouse", "shop"])
    supermarket, kiosk, dentist, food_bank, warehouse, shop = found["size"]
    assert supermarket > max(dentist, shop) and shop > kiosk > food_bank == warehouse == 0
    assert " ".join(place_purposes(found).fillna("any")) == "groceries groceries medical none none any"


def test_floor_area_compares_places_of_one_kind():
    kinds = [*["supermarket"] * 4, "warehouse", "kiosk"]
    found = pois(kind=kinds, square_feet=[1000, 3000, None, 0, 90_000, 5])
    np.testing.assert_allclose(found["size"], [5, 15, 10, 10, 0, 0.3])


def test_visits_compare_places_of_one_category():
    found = pois(kind=["supermarket", "convenience store", "cafe"], visits=[100, 300, None])
    np.testing.assert_allclose(found["size"], [3, 9, 1.2])


def test_sizes_that_are_not_numbers_are_counted_and_ignored():
    city = town(pois=places(5, kind="restaurant", size=["large", "-999", "10-20", "1", "3"]))
    assert city.pois["size"].tolist() == [1, 1, 1, 0.5, 1.5]
    assert "Ignored 3 cells of size that are no size, such as 'large'" in city.summary


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        *(("Supermarkets", "supermarket"), ("Grocery Store", "supermarket"), ("445110", "supermarket")),
        *(("amenity=pub", "pub"), ("community center", "community_centre"), ("doctors", "doctor")),
        *(("diagnostic_and_treatment_center", "clinic"), ("other_shop", "other_shop")),
    ],
)
def test_users_name_a_kind_in_any_spelling(label, kind):
    assert find_kinds(label) == (kind,)


def test_a_label_may_stand_for_several_kinds_or_for_none():
    assert {"primary_school", "high_school"} < set(find_kinds("schools"))
    assert {"restaurant", "fast_food", "bar"} < set(find_kinds("722"))
    for label, advice in {
        "supermarkt": "mean supermarket",
        "secondry school": "mean secondary_school",
    }.items():
        with pytest.raises(TimaError, match=advice):
            find_kinds(label)
    with pytest.raises(TimaError, match="The kinds are other_shop"):
        find_kinds("zzz")


def test_a_new_place_is_like_one_from_a_file():
    city = town(pois=places(1, poi_id=["a"], name=["A"], kind="Grocery Store"))
    where = {"poi_id": "a", "zones": city.zones, **city.pois[["latitude", "longitude"]].iloc[0]}
    pd.testing.assert_frame_equal(new_place("Grocery Store", name="A", **where), city.pois)
    with pytest.raises(TimaError, match="outside the zones"):
        new_place("cafe", **where | {"latitude": 0})
    with pytest.raises(TimaError, match="size -1"):
        new_place("cafe", size=-1, **where)


def test_the_sources_own_lists_are_mapped(data):
    lists = data / "formats/categories"
    foursquare = pd.read_csv(lists / "foursquare.csv.gz").label.str.split(" > ").str[-1]
    overture = pd.read_csv(lists / "overture_counts.csv.gz").basic_category.dropna().unique()
    osm = pd.read_csv(lists / "osm_presets.csv.gz")
    tags = {key: osm.value.where(osm.key == key) for key in osm.key.unique()}
    for found in (decided(venue_category=foursquare), decided(basic_category=overture), decided(**tags)):
        assert found.mapped.mean() >= 0.98
