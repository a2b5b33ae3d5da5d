"""Who and what goes into DPO's pairs, and what training refuses before it needs torch."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from ollama_stub import OllamaStub, asked, at_random, question

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.days import Trajectories
from mesa_tima.days.gams.words import clock
from mesa_tima.experiments.training import base
from mesa_tima.experiments.training.preferences import Preferences
from mesa_tima.llm import LLM

SIZES = {"n_train": 300, "n_validation": 4, "n_test": 6, "seed": 0}


@pytest.fixture
def stub():
    with OllamaStub(at_random) as server:
        yield server


def read(files, checkins=None):
    source = files / "checkins.csv" if checkins is None else checkins
    return Trajectories.read(source, files / "town", profiles=files / "profiles.csv")


def prefer(files, stub, data, **sizes):
    llm = LLM("stub", stub.host)
    return Preferences(data, files / "streets.parquet", llm, **SIZES | sizes), llm


def stops(messages):
    return json.loads(messages[0]["content"])["stops"]


def test_real_days_are_preferred_to_the_models_that_pass_the_judge(files, stub):
    def judged(request):
        if asked(request) != "score":
            return at_random(request)
        return json.dumps({"score": 6 if "Coffee Shop" in question(request) else 5})

    stub.answer = judged
    preferences, llm = prefer(files, stub, read(files))
    pairs = preferences.pairs(llm, 60, 1)
    assert 10 < len(pairs) < 50
    away = preferences.training.visits.query("place >= 0")
    real_times = set(away.groupby(["person", "date"]).minute.apply(lambda day: tuple(map(clock, day))))
    for pair in pairs:
        chosen, rejected = stops(pair["chosen"]), stops(pair["rejected"])
        assert tuple(time for time, _ in chosen) in real_times
        assert any(place == "Coffee Shop" for _, place in rejected) and len(rejected) == len(chosen)
        assert ", ".join(map(" ".join, chosen)) not in pair["prompt"][1]["content"]
    assert [pair["chosen"] for pair in preferences.pairs(llm, 60, 2)] != [pair["chosen"] for pair in pairs]


def test_test_people_change_nothing_and_validation_people_no_pair(files, stub, monkeypatch):
    monkeypatch.setattr("mesa_tima.experiments.training.preferences.N_SEEDS", 2)
    monkeypatch.setattr("mesa_tima.experiments.training.preferences.N_SIMULATED_DAYS", 7)
    data, checkins = read(files), pd.read_csv(files / "checkins.csv", parse_dates=["local_time"])
    preferences, llm = prefer(files, stub, data)
    test, validation = data.split(6, 0)[1].people.person, preferences.validation.people.person
    pairs, scores = preferences.pairs(llm, 20, 1), preferences.scores(llm)
    for people, is_same in ((test, True), (validation, False)):
        shifted = checkins.local_time - pd.Timedelta(hours=2) * checkins.user.isin(people).astype(int)
        other, _ = prefer(files, stub, read(files, checkins.assign(local_time=shifted)))
        assert other.pairs(llm, 20, 1) == pairs
        assert (other.scores(llm) == scores) == is_same


def test_too_few_people_or_passed_days_are_errors(files, stub):
    with pytest.raises(mt.TimaError, match=r"Too few trajectories: checkins\.csv has 24 people"):
        prefer(files, stub, read(files), n_test=11)
    assert not stub.requests
    stub.answer = lambda request: '{"score": 2}' if asked(request) == "score" else at_random(request)
    preferences, llm = prefer(files, stub, read(files))
    with pytest.raises(mt.TimaError, match="nothing to learn from"):
        preferences.pairs(llm, 5, 1)


def test_a_missing_extra_is_named_first(monkeypatch, capsys):
    monkeypatch.setattr(base, "find_spec", lambda name: None if name == "trl" else name)
    assert main(["days", "train", "nowhere", "--streets=none", "--name=x", "--out=x"]) == 1
    assert 'needs trl. Install the extra: pip install ".[train]"' in capsys.readouterr().err


def test_the_package_never_imports_torch():
    code = "import sys, mesa_tima.days as days; [getattr(days, name) for name in days.__all__]; "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)
