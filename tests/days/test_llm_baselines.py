import json
import re

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays
from ollama_stub import OllamaStub, asked, question
from timed_files import toy_checkins

import mesa_tima as mt
from mesa_tima.days.copb import CoPB
from mesa_tima.days.llmob.histories import LATEST, date_features, fit_retrieval, similarities, summarise
from mesa_tima.days.llmob.model import LLMob
from mesa_tima.geometry import haversine_km
from mesa_tima.llm import LLM
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import CATEGORIES, INTENTS

HOME, WORK, RETAIL, ARTS, FOOD = map(INTENTS.index, ["home", "work", "retail", "arts", "food"])


@pytest.fixture(scope="module")
def toy(example):
    return Trajectories.read(toy_checkins(example), example)


def sensible(request):
    text, fields = question(request), request["format"]["properties"]
    match asked(request):
        case "likes":
            reply = {"likes": ["food", "leisure"], "habits": [[19, "leisure"], [7, "errand"], [12, "food"]]}
        case "can":
            options = fields["do"]["enum"]
            choice = "work" if "woke" in text and "work" in options else "food"
            reply = {"can": options[:2], "do": choice, "minutes": 120} | {
                k: "Hungry." for k in fields if k == "why"
            }
        case "role":
            reply = {"role": "baker"}
        case "routine":
            reply = {"routine": f"I am a {text.rpartition('Role: ')[2]}"}
        case "ratings":
            reply = {"ratings": [5] * fields["ratings"]["minItems"]}
        case "motive":
            reply = {"motive": "A treat."}
        case "plan":
            option = fields["plan"]["items"]["prefixItems"][1]
            last = option.get("enum", [option.get("const")])[-1]
            reply = {"plan": [[18, last], [11, last]]}
    return json.dumps(reply)


@pytest.fixture
def stub():
    with OllamaStub(sensible) as server:
        yield server


@pytest.fixture
def build(example, toy, stub, tmp_path):
    def build(model, trajectories=toy, **settings):
        settings = {"people": toy.people[:3], "rng": 0, "n_days": 2} | settings
        return model(example, trajectories, llm=LLM("stub", stub.host, cache=tmp_path), **settings)

    return build


def plans_of(model):
    return model.planning.stops.groupby(["profile", "plan"])


@pytest.mark.parametrize("model", [CoPB, LLMob])
def test_calls_come_before_stepping_and_serve_any_crowd_and_seed(build, stub, toy, model):
    few = build(model)
    assert few.diagnostics["llm_calls"] == (n_calls := len(stub.requests)) > 0
    assert (few.diagnostics["plans"], few.diagnostics["repaired_share"]) == (4 * len(few.profiles), 0)
    crowd = build(model, people=toy.people.iloc[[0, 1, 2] * 50], rng=5, n_days=7)
    crowd.run_model()
    assert len(stub.requests) == n_calls
    pd.testing.assert_frame_equal(crowd.planning.stops, few.planning.stops)
    check_stays(crowd, 7)
    assert (crowd.stays.intent != "home").sum() > 150 * 7


@pytest.mark.parametrize("model", [CoPB, LLMob])
def test_a_model_that_never_answers_validly_is_retried_and_counted(build, stub, model):
    stub.answer = lambda request: "Sorry."
    made = build(model, plans_per_profile=2, n_days=1)
    assert made.diagnostics["repaired_share"] == 1
    assert any("rejected" in question(request) for request in stub.requests)
    made.run_model()
    check_stays(made, 1)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (CoPB, {"reason_letters": -1}),
        (CoPB, {"plans_per_profile": 1}),
        (LLMob, {"n_patterns": 12}),
        (LLMob, {"n_patterns": 2.5}),
        (LLMob, {"motivation": "latest"}),
    ],
)
def test_a_bad_option_is_refused_before_any_call(build, stub, model, options):
    with pytest.raises(mt.TimaError, match=next(iter(options))):
        build(model, **options)
    assert not stub.requests


@pytest.mark.parametrize(("model", "options"), [(CoPB, {"reason_letters": 0}), (LLMob, {"n_patterns": 2})])
def test_the_smallest_real_model_plans_days(example, toy, ollama_host, tmp_path, model, options):
    llm = LLM("smollm2-135m", ollama_host, cache=tmp_path)
    made = model(example, toy, llm=llm, people=toy.people[:1], plans_per_profile=2, rng=0, **options)
    made.run_model()
    check_stays(made, 7)
    assert made.diagnostics["repaired_share"] < 1
    assert (made.stays.intent != "home").any()


# CoPB


def test_a_chain_starts_at_the_first_habit_and_adds_durations_and_gaps(build, stub, toy):
    model = build(CoPB)
    lengths = set(toy.visits.query("intent != 'home'").groupby(["person", "date"]).size())
    for _, plan in plans_of(model):
        assert plan.minute.iloc[0] == 7 * 60
        assert plan.minute.diff().dropna().between(110, 190).all()
        assert len(plan) in lengths
    last = stub.requests[-1]
    assert re.search(r"Habits: 7h errand, 12h food, 19h leisure\.\n\w+day: 7h \w+, \d+h food", question(last))
    assert len(re.findall(r"^\w+day: \d+h", last["messages"][0]["content"], re.MULTILINE)) == 8
    assert list(last["format"]["properties"]) == ["can", "why", "do", "minutes"]


def test_a_chain_ends_at_midnight(build, stub):
    stub.answer = lambda request: sensible(request).replace("120", "600")
    assert set(plans_of(build(CoPB)).size()) == {2}


def test_only_those_with_a_job_are_offered_work(build, toy):
    people = toy.people.iloc[[0, 0]].copy()
    people["age"] = pd.Categorical(["18 to 60"] * 2, dtype=people.age.dtype)
    people["industry"] = pd.Categorical(["not employed", "information"], dtype=people.industry.dtype)
    model = build(CoPB, people=people, reason_letters=0)
    stops = model.planning.stops
    assert set(model.profiles.industry[stops.profile[stops.intent == WORK]]) == {"information"}


def test_an_invalid_choice_ends_its_own_plan_alone(build, stub):
    stub.answer = lambda request: "{}" if "Saturday: 7h" in question(request) else sensible(request)
    model = build(CoPB)
    assert model.diagnostics["repaired_share"] == 0.25
    assert all((len(plan) == 1) == plan.is_weekend.all() for _, plan in plans_of(model))


def test_places_follow_the_gravity_rule(build, example):
    model, n, rng = build(CoPB, plans_per_profile=2), 20_000, np.random.default_rng(0)
    home = example.zones.iloc[model.population.home_zone.cat.codes[0]]
    km = haversine_km(home.latitude, home.longitude, example.pois.latitude, example.pois.longitude)
    pool = np.flatnonzero((example.pois.category == "food") & (km < 10))
    ring = km.astype(int)
    density = np.bincount(ring[pool], minlength=10) / (2 * np.arange(10) + 1)
    candidates = rng.choice(pool, (n, 50), p=km[pool] ** -0.5 / (km[pool] ** -0.5).sum())
    lots = rng.exponential(size=(n, 50)) * km[candidates] ** 2 / density[ring[candidates]]
    expected = candidates[np.arange(n), lots.argmin(axis=1)]
    chosen = model.choose(np.zeros(n, int), np.full(n, CATEGORIES.index("food")))
    assert np.isin(chosen, pool).all()
    below = [np.sort(km[places]).searchsorted(km[pool], "right") / n for places in (chosen, expected)]
    assert np.abs(below[0] - below[1]).max() < 0.05
    model.close(category="food")
    assert model.choose(np.zeros(1, int), np.full(1, CATEGORIES.index("food"))) == -1


# LLMob


def test_the_pattern_that_tells_own_days_from_others_wins(build, stub, example):
    checkins = toy_checkins(example, n_people=4)
    two = Trajectories.read(checkins[checkins.user.isin(["u000", "u003"])], example)

    # The student's pattern alone fits days with work, and the office worker's flatters every day.
    def answer(request):
        if asked(request) != "ratings":
            return sensible(request)
        *days, routine = question(request).splitlines()
        rate = {
            "student": lambda day: 6 if "work" in day else 2,
            "baker": lambda day: 2 if "work" in day else 6,
        }
        return json.dumps({"ratings": list(map(rate.get(routine.split()[-1][:-1], lambda day: 10), days))})

    stub.answer = answer
    for person, role in [(0, "student"), (1, "baker")]:
        stub.requests.clear()
        model = build(LLMob, two, people=two.people[person : person + 1], n_patterns=4)
        assert model.profiles.iloc[0].tolist() != two.people[model.profiles.columns].iloc[1 - person].tolist()
        assert {question(r).splitlines()[0] for r in stub.requests if asked(r) == "plan"} == {
            f"Routine: I am a {role}."
        }


def test_the_full_size_has_eleven_patterns_and_one_needs_no_rating(build, stub, toy):
    build(LLMob, people=toy.people[:1], n_patterns=1)
    assert "ratings" not in map(asked, stub.requests)
    build(LLMob, people=toy.people[:1])
    assert list(map(asked, stub.requests)).count("routine") == 11


def test_an_invalid_plan_is_replaced_by_the_recalled_day(build, stub, toy):
    stub.answer = lambda request: "{}" if "Plan their Saturday" in question(request) else sensible(request)
    one = toy.take([0])
    model = build(LLMob, one, people=one.people, motivation="evolving")
    assert model.diagnostics["repaired_share"] == 0.25
    latest = one.visits[one.visits.date == one.visits.date.max()]
    weekend = model.planning.stops.query("is_weekend")
    assert weekend.minute.tolist() == latest.minute.tolist()
    assert weekend.intent.tolist() == latest.intent.cat.codes.tolist()


def test_a_summary_worked_by_hand():
    stops = [
        ("2024-01-01", 485, "work", 1, 0.0),
        ("2024-01-01", 1100, "food", 2, 0.2),
        ("2024-01-02", 530, "work", 1, 0.0),
        ("2024-01-02", 1090, "food", 2, 0.2),
        ("2024-01-06", 660, "food", 2, 0.2),
        ("2024-01-06", 840, "arts", 3, 0.21),
    ]
    visits = pd.DataFrame(stops, columns=["date", "minute", "intent", "place", "latitude"]).assign(
        longitude=0.0
    )
    visits = visits.astype({"date": "M8[s]", "intent": pd.CategoricalDtype(INTENTS)})
    assert summarise(visits) == (
        "Weekdays: over 20 km, first 8h work, last 18h food. Weekends: under 10 km, first 11h food, last 14h "
        "leisure. Usual stops: 18h food, 8h work, 14h leisure."
    )


def test_similarity_counts_equal_cells_of_the_fuller_table():
    days = [[(480, WORK), (720, FOOD)], [(500, WORK), (720, FOOD), (730, FOOD), (1080, ARTS)], [(0, HOME)]]
    np.testing.assert_allclose(similarities(days), [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]])


@pytest.mark.parametrize(("habit", "recalled"), [(lambda n: n % 7, 21), (lambda n: n // 2, 27)])
def test_retrieval_learns_weekly_and_drifting_habits(habit, recalled):
    dates = pd.date_range("2024-01-01", periods=29).to_numpy()
    days = pd.DataFrame({"person": 0, "date": dates, "stops": [[(60 * habit(n), RETAIL)] for n in range(29)]})
    weights = fit_retrieval(days[:28])
    best = (date_features(dates[28], dates[:28]) @ weights).argmax()
    assert habit(best) == habit(recalled)
    assert (fit_retrieval(days[:3]) == LATEST).all()
