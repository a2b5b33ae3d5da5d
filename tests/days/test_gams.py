"""GAMS against a server whose answers the test chooses, and against the smallest real model."""

import json
import pickle
import re

import mesa
import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, hours_jsd
from grid_town import grid_streets, named_town
from ollama_stub import OllamaStub, asked, at_random, question
from pandas.testing import assert_frame_equal
from timed_files import toy_checkins
from toy_city import finished

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.days import GAMS, DayRun, Trajectories, compare_days
from mesa_tima.days.gams import extractor
from mesa_tima.days.planning.profiles import describe, has_job, nearest
from mesa_tima.llm import LLM
from mesa_tima.vocabulary import WORK


@pytest.fixture(scope="module")
def town():
    """Three boroughs from south to north, in which each zone is a neighbourhood."""
    city = named_town()
    city.zones["borough"] = ["South"] * 3 + ["Middle"] * 3 + ["North"] * 4
    city.zones["neighbourhood"] = "Near " + city.zones.zone
    return city


@pytest.fixture(scope="module")
def toy(town):
    return Trajectories.read(toy_checkins(town), town)


@pytest.fixture
def stub(tmp_path, monkeypatch):
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "cache"))
    with OllamaStub(at_random) as server:
        yield server


@pytest.fixture
def build(town, toy, stub):
    def build(**settings):
        settings = {"people": toy.people[:4], "rng": 0, "n_days": 2, "plans_per_profile": 2} | settings
        return GAMS(town, toy, llm="stub", host=stub.host, **settings)

    return build


def answering(stub, **replies):
    """Replace the answers of some steps, each named by its reply's first key."""

    def answer(request):
        reply = replies.get(asked(request), lambda _: None)(request)
        return at_random(request) if reply is None else json.dumps(reply)

    stub.answer = answer


def questions(stub, step):
    return [question(request) for request in stub.requests if asked(request) == step]


def options(request):
    return request["format"]["properties"]["choice"]["enum"]


def crowd_of(people, times):
    return people.iloc[list(range(len(people))) * times]


def test_calls_come_before_stepping_and_serve_any_crowd_and_seed(build, stub, toy):
    few = build()
    assert few.diagnostics["llm_calls"] == (n_calls := len(stub.requests))
    assert len(questions(stub, "stops")) == few.diagnostics["plans"] == 2 * len(few.profiles)
    crowd = finished(build(people=crowd_of(toy.people[:4], 100), rng=5, n_days=7))
    assert len(stub.requests) == n_calls
    check_stays(crowd, 7)
    assert set(crowd.stays.intent) >= {"home", "food"}


def test_start_hours_follow_the_data_unless_the_plans_own_are_asked_for(build, toy):
    settings = {"people": crowd_of(toy.people, 20), "n_days": 7}
    assert hours_jsd(finished(build(**settings)), toy) < 0.02
    assert hours_jsd(finished(build(**settings, align_hours=False)), toy) > 0.05


def test_a_resident_keeps_a_plan_worked_by_hand(build, stub, toy, town):
    def plan(request):
        labels = request["format"]["properties"]["stops"]["items"]["prefixItems"][1]["enum"]
        food, arts = (next(x for x in labels if x.startswith(kind)) for kind in ("food", "arts"))
        return {"stops": [["09:00", "work"], ["12:30", food], ["21:00", arts]]}

    answering(stub, stops=plan)
    worker = toy.people[has_job(toy.people)][:1]
    model = finished(build(people=worker, n_days=1, align_hours=False))
    stays = model.stays
    assert stays.intent.tolist() == ["home", "work", "food", "home", "arts", "home"]
    lateness = (stays.start.dt.hour * 60 + stays.start.dt.minute)[[1, 2, 4]] - [540, 750, 1260]
    assert lateness.nunique() == 1 and abs(lateness[1]) <= 45
    assert stays.poi_id[1] == town.pois.poi_id[model.work_rows[0]]


# MobExtractor


def test_a_record_worked_by_hand(town):
    here, there = town.pois.iloc[0], town.pois.iloc[1]
    rows = [
        ("ann", f"2024-03-0{day} {time}", venue, kind, place.latitude + north, place.longitude)
        for day in (4, 5)
        for time, venue, kind, place, north in [
            ("08:05", "a", "Bakery", here, 0),
            ("12:30", "b", "Museum", here, 0.009),
            ("18:00", "a", "Bakery", here, 0),
        ]
    ] + [("bob", "2024-03-04 20:00", "h", "Home (private)", there.latitude, there.longitude)]
    table = pd.DataFrame(rows, columns=["user", "time", "venue_id", "category", "latitude", "longitude"])
    ann, bob = extractor.records(Trajectories.read(table, town, min_visits=0), np.arange(2))
    assert ann.splitlines()[1:] == [
        "Makes 3 stops a day, 1.0 km apart.",
        "Most often: Bakery around 13:00, Museum around 12:30.",
        "One day: 08:00 Bakery, 12:30 Museum, 18:00 Bakery.",
    ]
    assert bob.splitlines()[1:] == ["Stays at home."]


def test_the_nearest_templates_notes_are_fused_into_the_plans_prompt(build, stub, toy):
    model = build(people=toy.people[:1], n_similar=2)
    (similar,), notes = nearest(model.profiles, toy, 2), model.template_notes
    assert describe(toy.people.iloc[similar[:1]]) == describe(model.profiles)
    assert sorted(notes.index) == sorted(similar)
    (fusion,) = questions(stub, "traits")
    assert all(
        text in fusion for text in notes[["habits", "traits", "expectation", "schedule"]].to_numpy().flat
    )
    assert all(any(habit in text for text in questions(stub, "expectation")) for habit in notes.habits)
    assert all(model.briefs[0].pattern.description in text for text in questions(stub, "stops"))


def test_the_model_can_choose_the_templates(build, stub, toy):
    answering(stub, similar=lambda request: {"similar": [3, 1]})
    model = build(people=toy.people[:1], retrieval="llm", n_similar=2)
    listed = dict(re.findall(r"^(\d+)\. (.*)", questions(stub, "similar")[0], re.MULTILINE))
    assert describe(toy.people.iloc[model.briefs[0].similar]) == [listed["3"], listed["1"]]


def test_without_individual_knowledge_no_template_reaches_a_prompt(build, stub):
    build(individual=False)
    assert set(map(asked, stub.requests)) == {"reason", "stops"}
    assert not any("similar" in text or "Pattern" in text for text in questions(stub, "stops"))


def test_patterns_that_the_model_cannot_write_are_counted(build, stub, toy):
    answering(stub, habits=lambda request: {}, traits=lambda request: {})
    model = finished(build(people=toy.people[:1]))
    assert (model.diagnostics["templates_in_words"], model.diagnostics["unanswered_patterns"]) == (0, 4)


# GeoGenerator


def north_first(request):
    return {"reason": "Cool.", "choice": "North" if "North" in options(request) else options(request)[0]}


def northern_share(model):
    return (model.population.home_zone.cat.codes >= 6).mean()


def test_anchors_are_chosen_from_coarse_to_fine(build, stub, toy, town):
    answering(stub, reason=north_first)
    model = build(people=crowd_of(toy.people, 5), choose_homes=True, collective=False, streets=grid_streets())
    assert set(model.population.home_zone) == {"z6"}
    assert set(town.pois.zone.iloc[model.work_rows[model.work_rows >= 0]]) == {"z6"}
    systems = {r["messages"][0]["content"].split(" is the")[0] for r in stub.requests if asked(r) == "reason"}
    levels = "borough", "neighbourhood of North", "street of Near z6, North"
    assert systems == {f"In which {level}" for level in levels}
    assert not any("Review" in text for text in questions(stub, "reason"))


@pytest.mark.parametrize("listens", [True, False])
def test_reflection_brings_homes_to_the_collective_distribution(build, stub, toy, town, listens):
    def choose(request):
        lacking = re.search(r"too few were placed in ([\w ]+)", question(request))
        return {"reason": "Told to.", "choice": lacking[1]} if lacking and listens else north_first(request)

    answering(stub, reason=choose)
    model = build(people=crowd_of(toy.people, 100), choose_homes=True)
    assert any("too many in North" in text for text in questions(stub, "reason"))
    census = town.zones.population[6:].sum() / town.zones.population.sum()
    expected = ((toy.people.home_zone.cat.codes >= 6).sum() + 30 * census) / (len(toy.people) + 30)
    assert northern_share(model) == pytest.approx(expected, abs=0.03)
    assert (len(set(model.planning.home.picks[:, 0])) > 1) == listens


def test_a_region_that_was_not_offered_is_an_error(build, stub):
    answering(stub, reason=lambda request: {"reason": "Why not.", "choice": "Atlantis"})
    with pytest.raises(mt.TimaError, match=r"Atlantis.*not offered"):
        build()


def test_corners_reach_the_prompt(build, stub):
    build(streets=grid_streets(), address_form="corner")
    assert all(re.search(r"Home: .*corner of Avenue \d+ and Street", q) for q in questions(stub, "stops"))


def test_recalled_names_limit_where_residents_go_and_invented_ones_never_appear(build, stub, town, toy):
    real = town.pois[town.pois.category == "food"].iloc[0]
    answering(stub, names=lambda request: {"names": [real["name"], "Moon Diner"]})
    model = finished(build(mapper="recall", people=crowd_of(toy.people[:4], 20)))
    assert model.diagnostics["tvr"] == 0.5
    assert not any("Moon" in text for text in questions(stub, "stops"))
    offered = {town.pois.poi_id.get(row) for brief in model.briefs for _, row in brief.places.values()}
    assert real.poi_id in set(model.stays.query("intent not in ['home', 'work']").poi_id) <= offered


# Plans


def test_a_wrong_plan_is_asked_again_and_then_repaired(build, stub, toy):
    def plan(request):
        text = question(request)
        if "Saturday" in text or "Take care" not in text:
            return {
                "stops": [["18:00", "work"], ["09:00", "work"], ["12:00", "Moon Diner"], ["25:00", "work"]]
            }

    answering(stub, stops=plan)
    model = build(people=toy.people[has_job(toy.people)][:1])
    shares = [model.diagnostics[f"{name}_share"] for name in ("retried", "repaired", "empty")]
    assert shares == [1, 0.5, 0]
    weekend = model.planning.stops.query("is_weekend")
    assert (weekend.minute.tolist(), weekend.intent.tolist()) == ([540, 1080], [WORK, WORK])


def test_without_any_plan_everyone_stays_home_and_it_is_reported(build, stub):
    answering(stub, stops=lambda request: {})
    model = finished(build())
    assert model.diagnostics["empty_share"] == 1 and set(model.stays.intent) == {"home"}


def test_the_city_model_writes_only_the_plans(build, stub):
    stub.models["local:latest"] = "digest-2"
    model = build(city_llm="local")
    assert {(r["model"], asked(r) == "stops") for r in stub.requests} == {("stub", False), ("local", True)}
    assert model.diagnostics["llm_calls"] == len(stub.requests)


@pytest.mark.parametrize(
    "wrong",
    [
        {"mapper": "gps"},
        {"n_similar": 0},
        {"individual": "no"},
        {"plans_per_profile": 8},
        {"retrieval": None},
    ],
)
def test_a_bad_option_is_refused_before_any_call(build, stub, wrong):
    with pytest.raises(mt.TimaError, match=next(iter(wrong))):
        build(**wrong)
    assert not stub.requests


# Interfaces


def test_a_part_of_the_city_and_a_pickled_run_move_as_the_whole(build):
    settings = {"people": None, "residents_per_zone": 3, "n_days": 1, "individual": False}
    whole, part = finished(build(**settings)), build(**settings, homes=["z2"])
    part.step()
    part = finished(pickle.loads(pickle.dumps(part)))
    own = whole.stays[whole.stays.resident.isin(part.population.resident)]
    assert_frame_equal(part.stays, own.reset_index(drop=True))


def test_the_command_and_batch_run_give_the_models_run(build, stub, town, tmp_path):
    city, checkins = str(tmp_path / "town"), str(tmp_path / "checkins.csv")
    town.save(city)
    toy_checkins(town).to_csv(checkins, index=False)
    settings = {"city": city, "trajectories": checkins, "llm": "stub", "host": stub.host}
    settings |= {"residents_per_zone": 1, "plans_per_profile": 2}
    model, n_calls = finished(GAMS(**settings, n_days=1, rng=3)), len(stub.requests)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if name != "city"]
    flags += ["--model=gams", "--days=1", "--seed=3", f"--out={tmp_path}/run"]
    assert main(["days", "run", city, *flags]) == 0 and len(stub.requests) == n_calls
    assert_frame_equal(DayRun.load(tmp_path / "run").stays, model.stays)
    row = mesa.batch_run(GAMS, settings | {"n_days": 1}, display_progress=False)[-1]
    model = finished(GAMS(**settings, n_days=1, rng=row["seed"]))
    assert row["trips_per_person"] == model.diary.measures()["trips_per_person"] > 0


def test_the_smallest_real_model_is_compared_on_new_york(nyc, data, ollama_host, tmp_path):
    report = compare_days(
        nyc,
        data / "nyc" / "checkins.csv.gz",
        ["gams", "template"],
        llm=LLM("smollm2-135m", ollama_host, cache=tmp_path),
        embedder="all-minilm",
        streets=data / "nyc" / "streets.parquet",
        n_templates=30,
        n_test=2,
        n_seeds=1,
        n_similar=1,
        plans_per_profile=2,
    )
    gams = report.diagnostics["GAMS"]
    assert gams["empty_share"] < 1 and gams["templates_in_words"] >= 1 and gams["llm_reply_tokens"] > 100
    assert 0 <= gams["tvr"] <= 1 and 0 < report.table.at["GAMS", "counted_share"] <= 1
