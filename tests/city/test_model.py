import copy
import dataclasses
import json
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from city_files import IDS, acs, census, places, town, zones
from released import unpack

import mesa_tima as mt
from mesa_tima.city import as_city
from mesa_tima.city.model import _example
from mesa_tima.errors import TimaError
from mesa_tima.geometry import haversine_km

EXAMPLE_FINGERPRINTS = ("198b899a20bcd3163ddf6baa2cda97b8", "1bdad8249388751f4c07ef4f9477952a")  # from 0.2.0


def test_haversine():
    quarter_km = 6371 * np.pi / 2
    distances = haversine_km([0, 0, 45, 10], 0, [90, 0, 45, -10], [0, 90, 180, 180])
    np.testing.assert_allclose(distances, np.array([1, 1, 1, 2]) * quarter_km)


def test_new_york_has_its_known_figures(nyc):
    assert (len(nyc.zones), nyc.zones.population.sum(), len(nyc.pois)) == (6493, 8_419_316, 36_179)
    assert nyc.d_max_km == pytest.approx(0.668, abs=5e-4)
    assert nyc.zones.income.isna().equals(nyc.zones.population == 0)
    reported = nyc.zones.income[~nyc.zones.income_imputed].value_counts(normalize=True)
    np.testing.assert_allclose(reported, 1 / 3, atol=0.005)
    assert nyc.describe()["industry", "education and health care"] == pytest.approx(26.9, abs=0.3)


@pytest.mark.parametrize("table", [acs(), census()], ids=["ACS", "plain"])
def test_a_saved_city_loads_back_the_same(tmp_path, table):
    city = town(census=table)
    city.save(tmp_path / "town")
    loaded = mt.City.load(tmp_path / "town")
    pd.testing.assert_frame_equal(loaded.zones, city.zones)
    pd.testing.assert_frame_equal(loaded.pois, city.pois)
    np.testing.assert_equal(tuple(loaded.margins), tuple(city.margins))
    assert (loaded.summary, loaded.path) == (city.summary, tmp_path / "town")
    assert loaded.fingerprint == dataclasses.replace(loaded).fingerprint == city.fingerprint


def test_a_city_of_version_1_keeps_its_fingerprints_and_gains_kinds(tmp_path):
    folder = unpack(tmp_path) / "city"
    city = mt.City.load(folder)
    assert city.fingerprint == json.loads((folder / "city.json").read_text())["fingerprint"]
    assert city.pois["kind"].notna().all() and (city.jobs, city.households, city.schools) == (None,) * 3
    np.testing.assert_equal(city.ages.counts, city.margins.sex_age)
    city.save(tmp_path / "again")
    assert mt.City.load(tmp_path / "again").fingerprint == city.fingerprint


def test_the_example_keeps_the_fingerprints_that_calibrations_of_version_1_name(example):
    assert (example.fingerprint, example.within("99001").fingerprint) == EXAMPLE_FINGERPRINTS


def new_places(**changes):
    columns = {"poi_id": ["mall", "inn"], "category": ["retail", "food"], "kind": ["mall", "pub"], "size": 2}
    return places(4)[["latitude", "longitude"]].iloc[[3, 0]].assign(**columns | changes)


def test_added_places_make_a_derived_city():
    city = town()
    derived = city.with_places(new_places())
    assert derived.pois.poi_id.tolist() == [*city.pois.poi_id, "mall", "inn"]
    assert derived.pois.zone.tolist()[4:] == [IDS[3], IDS[0]] and derived.pois.dtypes.equals(city.pois.dtypes)
    assert derived.base is derived.whole is city.base is city and derived.fingerprint != city.fingerprint
    assert derived is city.with_places(new_places()[:1]).with_places(new_places()[1:])
    assert derived is pickle.loads(pickle.dumps(derived))
    part = derived.within(IDS[0][:11])
    assert part.pois.poi_id.tolist() == ["1", "2", "inn"]
    assert part.base is city.within(IDS[0][:11]) and part.whole is city


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"poi_id": ["new", "2"]}, "row 2: '2' is taken"),
        ({"poi_id": "twice"}, "is taken"),
        ({"latitude": 0.0}, "'mall', at latitude 0.0 .* outside every zone"),
        ({"kind": "spaceport"}, "is not a kind of place"),
        ({"size": -1}, "is not a size"),
    ],
)
def test_bad_added_places(changes, message):
    with pytest.raises(TimaError, match=message):
        town().with_places(new_places(**changes))


def test_the_fingerprint_follows_the_content():
    cities = [
        town(),
        town(census=census(population=9)),
        town(pois=places(category="food")),
        town(census=acs()),
    ]
    cities.append(town(census=acs().assign(C24030_003E=4)))
    assert len({city.fingerprint for city in cities}) == 5
    assert town(name="renamed").fingerprint == cities[0].fingerprint


def test_a_folder_is_loaded_once_until_it_changes(tmp_path):
    town().save(tmp_path / "town")
    assert as_city(tmp_path / "town") is as_city(str(tmp_path / "town"))
    with pytest.raises(TimaError, match="already exists"):
        town().save(tmp_path / "town")
    town(census=acs()).save(tmp_path / "town", overwrite=True)
    assert as_city(tmp_path / "town").margins.race is not None
    (tmp_path / "town/pois.parquet").write_text("")
    with pytest.raises(TimaError, match="damaged"):
        as_city(tmp_path / "town")
    with pytest.raises(TimaError, match="is not a saved city"):
        as_city(tmp_path)
    assert as_city("example") is mt.City.example()


def test_within_keeps_the_whole_citys_levels():
    city = town(census=acs())
    part = city.within(IDS[2][:11])
    assert part is city.within(IDS[2][:11]) and part.whole is city and part.fingerprint != city.fingerprint
    assert part.zones.education.tolist() == ["medium", "high"]
    assert part.pois.zone.tolist() == IDS[2:] and part.pois.zone.cat.codes.tolist() == [0, 1]
    np.testing.assert_equal(part.margins.race, city.margins.race[2:])
    with pytest.raises(TimaError, match="No zone's id begins with '99'"):
        city.within("99")
    with pytest.raises(TimaError, match="have no residents"):
        town().within(IDS[3])


def test_ids_are_matched_to_the_citys_spelling():
    given = [
        60371011101,
        60371011101.0,
        " 1500000US060371011102",
        "6037101120",
        "6.0371011201E+10",
        "x",
        None,
    ]
    expected = [IDS[0], IDS[0], IDS[1], IDS[2][:11], IDS[2], "x", "?"]
    assert town().match_zone_ids(given).fillna("?").tolist() == expected


def test_cached_builds_once_across_threads_and_may_nest():
    city, calls = town(), []

    def build():
        calls.append(time.sleep(0.01))
        return city.cached("inner", object)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: city.cached("outer", build), range(4)))) == len(calls) == 1


def test_a_process_holds_one_copy_of_a_pickled_city():
    city = town()
    city.cached("unpicklable", lambda: lambda: None)
    assert pickle.loads(pickle.dumps(city)) is copy.deepcopy(city) is city
    script = """import pickle, sys
pickled = sys.stdin.buffer.read()
pickle.loads(pickled).cached("mark", lambda: "kept")
part = pickle.loads(pickled)
print(part.cached("mark", str), len(part.zones), part.whole.fingerprint)"""
    worker = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(city.within(IDS[0])), capture_output=True
    )
    assert worker.stdout.decode().split() == ["kept", "1", city.fingerprint]


def test_one_zone_and_one_place_are_a_city():
    city = town(zones=zones()[:1], census=acs()[:1], pois=places()[:1])
    assert city.zones.income.tolist() == ["low"] and "no place in these categories: retail" in city.summary


def test_the_example_matches_orlando_and_says_that_it_is_synthetic(example):
    table = example.describe()
    np.testing.assert_allclose(table["size"], [386_914, 144, 19_788, 286.3])
    np.testing.assert_allclose(table["places"], [24.8, 38.7, 3.1, 11.2, 4.2, 18.0], atol=0.1)
    np.testing.assert_allclose(
        table[["sex", "age", "race"]], [48.4, 51.6, 21.3, 62.6, 16.1, 63.2, 25.7, 11], atol=0.1
    )
    assert table["industry", "arts and food services"] == pytest.approx(19.5, abs=0.1)
    assert example.ages.counts.sum() == pytest.approx(386_914, rel=0.001)
    assert 2.3 < example.households.household_population.sum() / example.households.households.sum() < 2.6
    assert example.jobs.jobs.sum() > example.margins.sex_industry.sum() and len(example.schools) > 100
    assert example.synthetic and "synthetic" in example.name
    assert _example.__wrapped__().fingerprint == example.fingerprint


def test_the_example_is_segregated_and_its_places_cluster(example):
    zone, neighbour = example.zones.sindex.query(example.zones.geometry, "touches")
    levels = example.zones.income.cat.codes.to_numpy()
    assert (levels[zone] == levels[neighbour]).mean() > 0.6  # a third by chance
    per_cell = (example.pois[["latitude", "longitude"]] // 0.003).value_counts()
    assert per_cell.var() > 10 * per_cell.mean()  # equal if scattered evenly
