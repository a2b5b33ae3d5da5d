"""Trips, flows, presence and MATSim plans: against hand-worked stays, and against brute force on a run."""

import errno
import gzip
import os
import shutil
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import matsim
import numpy as np
import pandas as pd
import pyproj
import pytest
from lxml import etree
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import launch
from mesa_tima.export import pieces, sums
from mesa_tima.vocabulary import STAY_INTENTS

MIDNIGHT = pd.Timestamp("2024-01-01")
# 0.01° of latitude is 1.112 km. The third and fourth are places, in the zones z3 and z0.
SPOTS = {"home": 40.701, "friend": 40.711, "office": 40.731, "shop": 40.706}
# Resident, start and end in hours, intent and spot, in a run of two days.
STAYS = [
    (1, 0, 8, "home", "home"),
    (1, 8.5, 17, "work", "office"),
    (1, 17.25, 17.75, "retail", "shop"),
    (1, 18, 22, "home", "home"),
    (1, 22.25, 25, "visit", "friend"),
    (1, 25.25, 47, "home", "home"),
    (1, 47.5, 48, "retail", "shop"),
    (2, 0, 48, "home", "home"),
    (3, 0.25, 40, "work", "office"),  # left in the first minute
    (3, 40.5, 48, "home", "home"),
]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "ROWS_PER_PIECE", 400)
    monkeypatch.setattr(sums, "KEYS_PER_MERGE", 300)


@pytest.fixture(scope="module")
def written():
    toy = toy_city([(-73.99, SPOTS["office"]), (-73.99, SPOTS["shop"])])
    zones = toy.pois.zone.dtype
    city = SimpleNamespace(name="toy", zones=toy.zones, pois=toy.pois.assign(poi_id=["=1+1", "a,b"]))
    rows = pd.DataFrame(STAYS, columns=["resident", "start", "end", "intent", "spot"])
    stays = rows.assign(
        start=MIDNIGHT + pd.to_timedelta(rows.start, "h"),
        end=MIDNIGHT + pd.to_timedelta(rows.end, "h"),
        intent=pd.Categorical(rows.intent, STAY_INTENTS),
        poi_id=pd.Categorical(rows.spot.map({"office": "=1+1", "shop": "a,b"}), city.pois.poi_id),
        zone=pd.Categorical(np.where(rows.spot == "office", "z3", "z0"), dtype=zones),
        weight=rows.resident * 10.0,
        latitude=rows.spot.map(SPOTS),
        longitude=-73.99,
    )
    population = pd.DataFrame(
        {
            "resident": [1, 2, 3],
            "weight": [10.0, 20.0, 30.0],
            "home_zone": pd.Categorical(["z0"] * 3, dtype=zones),
            "age_years": [40, 7, 35],
            "sex": ["female", "male", "male"],
            "industry": ["construction", "not employed", None],
            "income": "low",
            "household": 5,
        }
    )
    return SimpleNamespace(
        city=city,
        population=population,
        start=MIDNIGHT,
        end=MIDNIGHT + pd.Timedelta(days=2),
        stay_batches=lambda _, columns: (stays[columns][:8], stays[columns][8:]),
    )


@pytest.fixture(scope="module")
def model():
    return finished(mt.days.ClockedTIMA(toy_city(), n_days=2, sample=0.01, rng=1))


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "MOVES_PER_PART", 1000)
        out = tmp_path_factory.mktemp("planning") / "run"
        run = mt.days.simulate_days(model.city, out=out, n_days=2, sample=0.01, rng=1)
    assert run.manifest["n_parts"] > 1
    return run


@pytest.fixture(scope="module")
def steps():
    return finished(mt.TIMA(toy_city(), n_steps=12, rng=1))


def rows_of(table, *columns):
    return list(table[list(columns) or table.columns].itertuples(index=False, name=None))


def test_hand_worked_trips(written):
    trips = mt.export.trips(written)
    assert rows_of(trips, "resident", "day", "origin_purpose", "purpose", "distance_km", "weight") == [
        (1, 0, "home", "work", 3.336, 10),
        (1, 0, "work", "retail", 2.78, 10),
        (1, 0, "retail", "home", 0.556, 10),
        (1, 0, "home", "visit", 1.112, 10),
        (1, 1, "visit", "home", 1.112, 10),
        (1, 1, "home", "retail", 0.556, 10),
        (3, 0, "home", "work", 3.336, 30),
        (3, 1, "work", "home", 3.336, 30),
    ]
    assert rows_of(trips, "start", "end", "origin_zone", "origin_poi_id", "destination_poi_id")[1] == (
        *pd.to_datetime(["2024-01-01 17:00", "2024-01-01 17:15"]),
        *("z3", "=1+1", "a,b"),
    )
    assert rows_of(mt.export.od(written, days=1)) == [
        (1, 1, "home", "z0", "z0", 10),
        (1, 16, "home", "z3", "z0", 30),
        (1, 23, "retail", "z0", "z0", 10),
    ]


def test_hand_worked_presence(written):
    places = mt.export.presence(written, level="place").set_index(["poi_id", "day", "hour"])
    office = places.loc["=1+1", 0]
    assert list(office.people) == [22.5, *[30] * 7, 35, *[40] * 8, *[30] * 7]
    assert dict(office.arrivals[office.arrivals > 0]) == {0: 30, 8: 10}
    assert rows_of(places.loc["a,b"].reset_index()) == [(0, 17, 5, 10), (1, 23, 5, 10)]
    assert places.loc["=1+1", 1].index.max() == 15


def plans_in(path):
    return {
        int(person.get("id")): [
            (part.get("type"), part.get("end_time")) if part.tag == "activity" else part.get("mode")
            for part in plan
        ]
        for person, plan in matsim.plan_reader(path)
    }


def test_hand_worked_plans(written, tmp_path):
    first = mt.export.write_matsim(written, tmp_path / "0.xml", mode="pt")
    assert plans_in(first.path) == {
        1: [
            *(("home", "08:00:00"), "pt", ("work", "17:00:00"), "pt", ("retail", "17:45:00"), "walk"),
            *(("home", "22:00:00"), "pt", ("visit", "25:00:00"), "pt", ("home", None)),
        ],
        2: [("home", None)],
        3: [("home", "00:00:00"), "pt", ("work", "36:00:00"), "pt", ("home", None)],
    }
    assert "36:00:00: 1." in str(first) and "10 to 30 people" in str(first)
    second = mt.export.write_matsim(written, tmp_path / "1.xml.gz", day=1, walk_km=0, crs="EPSG:32118")
    assert plans_in(second.path) == {
        1: [("home", "23:00:00"), "car", ("retail", "24:00:00"), "car", ("home", None)],
        2: [("home", None)],
        3: [("home", None)],
    }
    read = matsim.plan_reader_dataframe(second.path)
    assert rows_of(read.persons.fillna(""), "age", "sex", "employed", "weight") == [
        ("40", "f", "true", "10"),
        ("7", "m", "false", "20"),
        ("35", "m", "", "30"),
    ]
    shop = pyproj.Transformer.from_crs(4326, 32118).transform(SPOTS["shop"], -73.99)
    assert read.activities[["x", "y"]].astype(float).iloc[1].tolist() == pytest.approx(shop, abs=0.06)
    assert b'class="java.lang.String">EPSG:32118<' in gzip.decompress(second.path.read_bytes())


def test_plans_validate_against_the_dtd(saved, written, tmp_path, unavailable):
    dtd = etree.DTD(
        os.environ.get("MESA_TIMA_TEST_MATSIM_DTD") or unavailable("no population_v6.dtd: see .ci/run")
    )
    for run in (saved, written):
        tree = etree.parse(mt.export.write_matsim(run, tmp_path / "plans.xml", overwrite=True).path)
        dtd.assertValid(tree)
    tree.find("person").set("age", "40")
    assert not dtd.validate(tree)


def test_everyone_has_a_plan_from_home_to_home(saved, tmp_path):
    result = mt.export.write_matsim(saved, tmp_path / "plans.xml.gz")
    plans, trips = plans_in(result.path), mt.export.trips(saved, days=0)
    assert sorted(plans) == list(saved.population.resident) and "flowCapacityFactor to 0.01" in str(result)
    for resident, plan in plans.items():
        assert plan[0][0] == plan[-1][0] == "home"
        departures = [time for _, time in plan[:-1:2] if time < "24"]
        assert departures == list(trips.start[trips.resident == resident].dt.strftime("%H:%M:%S"))


def test_flows_match_a_count_of_trips(model, saved):
    expected = Counter()
    for left, reached in pairwise(model.stays.itertuples()):
        if left.resident == reached.resident:
            expected[left.end.day - 1, left.end.hour, reached.intent, left.zone, reached.zone] += left.weight
    found = mt.export.od(saved)
    assert {row[:-1]: row[-1] for row in rows_of(found)} == pytest.approx(expected)
    assert len(found) == len(expected)
    pd.testing.assert_frame_equal(found, mt.export.od(model))


@pytest.mark.parametrize(("level", "column"), [("zone", "zone"), ("place", "poi_id")])
def test_presence_matches_a_count_of_minutes_in_a_run_that_stops_within_an_hour(model, level, column):
    running = mt.days.ClockedTIMA(model.city, residents_per_zone=6, rng=1)
    for _ in range(6 * 37 + 2):
        running.step()
    expected, minute = Counter(), pd.Timedelta(minutes=1)
    for stay in running.stays.dropna(subset=column).itertuples():
        for at in range((stay.start - running.start) // minute, (stay.end - running.start) // minute):
            expected[getattr(stay, column), *divmod(at // 60, 24)] += stay.weight / (60 if at < 2220 else 20)
    found = mt.export.presence(running, level=level)
    assert {row[:3]: row[3] for row in rows_of(found)} == pytest.approx(expected, abs=1e-3)
    second_day = found[found.day == 1].reset_index(drop=True)
    pd.testing.assert_frame_equal(mt.export.presence(running, 1, level), second_day)


def test_a_step_run_has_trips_and_flows(steps):
    expected = []
    for _, visits in steps.visits.fillna({"distance_km": 0}).groupby("resident"):
        place, zone = "nan", visits.home_zone.iloc[0]
        for visit in visits.itertuples():
            if str(visit.poi_id) != place:
                purpose = "home" if visit.action == "home" else visit.category
                expected.append((visit.step, purpose, zone, visit.zone, visit.weight, visit.distance_km))
            place, zone = str(visit.poi_id), visit.zone
    expected = pd.DataFrame(expected, columns=["step", "purpose", "origin", "destination", "flow", "km"])
    trips = mt.export.trips(steps)
    assert rows_of(trips, "step", "purpose", "origin_zone", "destination_zone", "weight") == rows_of(
        expected.drop(columns="km")
    )
    np.testing.assert_allclose(trips.distance_km, expected.km, atol=2e-3)
    flows = expected.groupby(["step", "purpose", "origin", "destination"]).flow.sum()
    assert {row[:-1]: row[-1] for row in rows_of(mt.export.od(steps))} == pytest.approx(dict(flows))


def test_a_day_runs_matrix_counts_its_contacts(model):
    sex = model.population.set_index("resident").sex
    met = Counter()
    for a, b in rows_of(model.contacts.table(1), "a", "b"):
        met.update([(sex[a], sex[b]), (sex[b], sex[a])])
    expected = {(one, other): n / (sex == one).sum() for (one, other), n in met.items()}
    assert dict(mt.export.contact_matrix(model, "sex", days=1).stack()) == pytest.approx(expected)


@pytest.mark.parametrize("ending", ["csv", "CSV.gz", "parquet"])
@pytest.mark.parametrize("name", ["contacts", "trips", "od", "presence"])
def test_the_command_writes_what_the_function_gives(saved, name, ending, tmp_path, capsys):
    out = tmp_path / f"table.{ending}"
    assert main(["export", str(saved.path), name, "--day", "1", "--out", str(out)]) == 0
    expected = saved.contacts.table(1) if name == "contacts" else getattr(mt.export, name)(saved, 1)
    found = pd.read_parquet(out) if ending == "parquet" else pd.read_csv(out)
    assert f"Wrote {len(expected):,} rows" in capsys.readouterr().out and len(expected)
    pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected)
    mt.export.write(saved, name, out, days=[], overwrite=True)
    empty = pd.read_parquet(out) if ending == "parquet" else pd.read_csv(out)
    assert empty.empty and list(empty) == list(expected) and list(tmp_path.iterdir()) == [out]


def test_text_is_inert_in_csv_and_unchanged_in_parquet(written, tmp_path):
    for ending, read, office in (("csv", pd.read_csv, "'=1+1"), ("parquet", pd.read_parquet, "=1+1")):
        path = mt.export.write(written, "trips", tmp_path / f"trips.{ending}").path
        assert list(read(path).destination_poi_id[:2]) == [office, "a,b"]


@pytest.mark.parametrize("name", ["mine.csv", "mine.csv.gz", "mine.parquet", "mine.xml"])
def test_a_users_file_is_never_replaced(saved, name, tmp_path, capsys):
    (tmp_path / name).write_text("origin,destination,flow\n")
    what = "matsim" if name.endswith("xml") else "od"
    assert main(["export", str(saved.path), what, "--out", str(tmp_path / name), "--overwrite"]) == 1
    assert "will not be replaced" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "origin,destination,flow\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trips --out a.xlsx", ".csv or .csv.gz or .parquet"),
        ("matsim --out a.csv", ".xml or .xml.gz"),
        *(
            (f"{name} --day 2 --out a.csv", "its last is 1")
            for name in ("trips", "od", "presence", "contacts")
        ),
        ("matsim --day -1 --out a.xml", "its last is 1"),
        ("matsim --day 0 1 --out a.xml", "one --day"),
        ("od --level place --out a.csv", "'zone' or 'tract'"),
        ("trips --level tract --out a.csv", "Only od and presence"),
        ("trips --mode pt --out a.csv", "only for matsim"),
        ("matsim --mode <b> --out a.xml", "one word"),
        ("matsim --walk-km nan --out a.xml", "number of km"),
        ("matsim --crs EPSG:4326 --out a.xml", "in metres"),
        ("matsim --crs EPSG:2263 --out a.xml", "in metres"),
        ("matsim --crs EPSG:3857 --out a.xml", "distorts"),
        ("matsim --crs Mars --out a.xml", "not a known"),
    ],
)
def test_bad_requests_are_refused(saved, arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["export", str(saved.path), *arguments.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_unsuitable_runs_are_refused(steps, written, model, tmp_path):
    for export in (mt.export.presence, mt.export.contacts, lambda run: mt.export.trips(run, days=0)):
        with pytest.raises(mt.TimaError, match="has no clock"):
            export(steps)
    with pytest.raises(mt.TimaError, match="has no clock"):
        mt.export.write_matsim(steps, tmp_path / "plans.xml")
    for export in (mt.export.contacts, mt.export.contact_matrix):
        with pytest.raises(mt.TimaError, match="--sample"):
            export(finished(mt.days.ClockedTIMA(model.city, n_days=1, residents_per_zone=3)))
    with pytest.raises(mt.TimaError, match=r"Run\.load"):
        mt.export.trips("runs/week")
    begun = mt.days.ClockedTIMA(model.city, residents_per_zone=3)
    for run in (begun, mt.TIMA(model.city)):
        with pytest.raises(mt.TimaError, match="no step"):
            mt.export.od(run)
    begun.step()
    with pytest.raises(mt.TimaError, match="not over"):
        mt.export.write_matsim(begun, tmp_path / "plans.xml")


def test_an_export_that_would_not_fit_is_refused_before_the_disk_fills(model, tmp_path, monkeypatch):
    out = tmp_path / "trips.csv"
    earlier = mt.export.write(model, "trips", out).path.read_bytes()
    used = []

    def small_disk(draft):
        used.append(draft.stat().st_size)
        return SimpleNamespace(free=0.8 * len(earlier) - used[-1])

    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    with pytest.raises(mt.TimaError, match=r"would not fit.*fewer days"):
        mt.export.write(model, "trips", out, overwrite=True)
    assert max(used) < 0.6 * len(earlier)

    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sums, "tempfile", SimpleNamespace(TemporaryFile=full_disk))
    with pytest.raises(mt.TimaError, match="No space left"):
        mt.export.write(model, "od", out, overwrite=True)
    assert out.read_bytes() == earlier and list(tmp_path.iterdir()) == [out]
