"""Each model that is fitted to trajectories follows a scenario, and shares plans between profiles."""

import json

import numpy as np
import pandas as pd
import pytest
from ollama_stub import OllamaStub, asked, at_random
from timed_files import toy_checkins
from toy_city import finished

import mesa_tima as mt
from mesa_tima.days import GAMS, CoPB, LLMob, NearestTemplate, TimeGeo, Trajectories
from mesa_tima.days.planning.profiles import commonest_profiles, distinct_profiles
from mesa_tima.llm import LLM
from mesa_tima.vocabulary import NOT_EMPLOYED, PERSONA, PROFILE


@pytest.fixture(scope="module")
def toy(example):
    return Trajectories.read(toy_checkins(example), example)


def answer(request):
    """Anything valid, but LLMob's days lead away from home."""
    if asked(request) != "plan":
        return at_random(request)
    option = request["format"]["properties"]["plan"]["items"]["prefixItems"][1]
    return json.dumps({"plan": [[11, option.get("enum", [option.get("const")])[-1]]]})


@pytest.fixture
def stub():
    with OllamaStub(answer) as server:
        yield server


@pytest.mark.parametrize("model", [GAMS, CoPB, LLMob, NearestTemplate, TimeGeo])
def test_the_pandemic_keeps_people_home_and_asks_for_no_new_plan(example, toy, stub, tmp_path, model):
    settings = {"people": toy.people.iloc[[0, 1, 2] * 100], "n_days": 2, "rng": 0}
    if model in (GAMS, CoPB, LLMob):
        settings |= {"llm": LLM("stub", stub.host, cache=tmp_path), "plans_per_profile": 2}
    usual = finished(model(example, toy, **settings))
    n_calls = len(stub.requests)
    changed = finished(model(example, toy, scenario="pandemic", **settings))
    assert len(stub.requests) == n_calls
    n_usual, n_changed = ((run.stays.intent != "home").sum() for run in (usual, changed))
    assert n_usual > 200 and 0 < n_changed < 0.7 * n_usual


@pytest.mark.parametrize("model", [NearestTemplate, TimeGeo])
@pytest.mark.parametrize("scenario", [None, "pandemic"])
def test_whole_days_at_once_give_what_stepping_gives(example, toy, model, scenario):
    at_once, stepped = (
        model(example, toy, people=toy.people, n_days=2, rng=1, scenario=scenario) for _ in "ab"
    )
    for run in (at_once, stepped):
        for _ in range(75):
            run.step()
        run.close(category="food")
        run.keep_home(run.residents.select(at_most=3))
    at_once.run_model()
    while stepped.running:
        stepped.step()
    pd.testing.assert_frame_equal(at_once.stays, stepped.stays)
    pd.testing.assert_frame_equal(
        *(run.datacollector.get_model_vars_dataframe() for run in (at_once, stepped))
    )


def test_a_new_place_is_refused_before_any_call(example, toy, stub, tmp_path):
    shop = {"kind": "supermarket", **example.pois.iloc[0][["latitude", "longitude"]].astype(float)}
    with pytest.raises(mt.TimaError, match="GAMS cannot"):
        GAMS(example, toy, llm=LLM("stub", stub.host, cache=tmp_path), scenario=mt.Scenario(new_place=shop))
    assert not stub.requests


def test_rare_profiles_follow_a_common_one_that_works_as_they_do():
    job = next(industry for industry in PERSONA["industry"] if industry != NOT_EMPLOYED)
    rows = [
        ("male", "18 to 60", job, "high", "high"),
        ("female", "18 to 60", job, "low", "low"),
        ("male", "18 to 60", job, "high", "medium"),
        ("male", "18 to 60", NOT_EMPLOYED, "high", "high"),
        ("female", "18 to 60", NOT_EMPLOYED, "low", "low"),
    ]
    profiles = pd.DataFrame(rows, columns=PROFILE)
    picked, followed = commonest_profiles(profiles, np.array([50, 40, 30, 2, 1]), 3)
    assert picked.tolist() == [0, 1, 3] and followed.tolist() == [0, 1, 0, 2, 2]


def test_calls_grow_only_with_the_profiles_that_are_asked(example, toy, stub, tmp_path):
    settings = {"people": toy.people, "llm": LLM("stub", stub.host, cache=tmp_path), "n_days": 1}
    assert len(distinct_profiles(toy.people)[0]) > 2
    model = finished(CoPB(example, toy, max_profiles=2, **settings))
    assert sum(asked(request) == "likes" for request in stub.requests) == 2
    assert model.people_by_profile.sum() == pytest.approx(model.population.weight.sum())
    with pytest.raises(mt.TimaError, match="max_profiles"):
        CoPB(example, toy, max_profiles=1, **settings)
