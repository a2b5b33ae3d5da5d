"""A few real steps of each stage on SmolLM2-135M, exported to a real Ollama server."""

import json
import subprocess
import sys
import time
from types import SimpleNamespace

import ollama
import pytest

import mesa_tima as mt
from mesa_tima.experiments.training import base, preferences
from mesa_tima.experiments.training.deployment import Deployment
from mesa_tima.experiments.training.jobs import chat
from mesa_tima.llm import LLM

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def train(files, unavailable, ollama_host, tmp_path):
    try:
        base.require_extra()
    except mt.TimaError as error:
        unavailable(str(error))

    def train(**settings):
        inputs = {"name": "trained-town", "out": tmp_path / "out", "base": BASE, "n_questions": 8}
        inputs |= {"llm": "smollm2-135m", "host": ollama_host, "threads": 1, "learning_rate": 0.001}
        return mt.days.train(files / "town", files / "streets.parquet", **inputs | settings)

    return train


def served(host):
    return {model.model: model.digest for model in ollama.Client(host).list().models}


def test_a_killed_run_carries_on_and_deploys_its_best_round(train, files, ollama_host, tmp_path, monkeypatch):
    from safetensors.numpy import load_file

    out = tmp_path / "out"
    command = [
        sys.executable,
        "-c",
        "from mesa_tima.cli import main; main()",
        "days",
        "train",
        files / "town",
    ]
    command += [
        "--streets",
        files / "streets.parquet",
        "--name",
        "trained-town",
        "--out",
        out,
        "--base",
        BASE,
    ]
    command += ["--questions", "8", "--host", ollama_host, "--threads", "1", "--learning-rate", "0.001"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (out / "places").exists():
            time.sleep(0.05)
        assert process.poll() is None
        process.kill()
    written = (out / "places" / "adapter_model.safetensors").stat().st_mtime_ns

    monkeypatch.setattr(preferences, "PASS_MARK", -1)  # so small a judge scores by chance
    monkeypatch.setattr(preferences, "N_SEEDS", 1)
    people = mt.days.Trajectories.read(
        files / "checkins.csv", files / "town", profiles=files / "profiles.csv"
    )
    rounds = {"trajectories": people, "n_rounds": 1, "n_pairs": 4, "n_validation": 4, "n_test": 4}
    training = train(**rounds)
    assert (out / "places" / "adapter_model.safetensors").stat().st_mtime_ns == written
    assert training.log.index.tolist() == ["base", "places", "round-1"]
    assert (training.log.probability_gap < 0.05).all() and (training.log.first_loss[1:] > 0).all()
    before, after = (load_file(out / stage / "adapter_model.safetensors") for stage in ("places", "round-1"))
    assert all(weights.any() and (weights != after[name]).any() for name, weights in before.items())

    first, second = training.rounds.mean_jsd.fillna(1)
    assert training.best == ("places" if first <= second else "round-1")
    digests = {s: json.loads((out / s / "stage.json").read_text())["digest"] for s in training.log.index}
    assert len(set(digests.values())) == 3
    assert {name: digest for name, digest in served(ollama_host).items() if "train" in name} == {
        "trained-town:latest": digests[training.best]
    }
    assert (out / "rounds.png").exists() and not list(out.rglob("*.draft"))

    monkeypatch.setattr(subprocess, "Popen", None)  # nothing is left to train or to export
    assert train(**rounds).rounds.equals(training.rounds)
    with pytest.raises(mt.TimaError, match=r"other settings \(n_pairs\)"):
        train(**rounds | {"n_pairs": 5})
    ollama.Client(ollama_host).delete("trained-town")


def test_a_server_whose_probabilities_differ_is_an_error(ollama_host):
    model, messages = Deployment("smollm2-135m", LLM("smollm2-135m", ollama_host)), chat(user="Hello")
    with pytest.raises(mt.TimaError, match="differs from the trained one"):
        model.check([(messages, [(" zebra", 0.9)])])


def test_a_base_that_the_server_cannot_import_is_named_as_the_cause(ollama_host, tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["Qwen3ForCausalLM"]}')
    (tmp_path / "model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    with pytest.raises(mt.TimaError, match="cannot import this kind of model"):
        Deployment("unimportable", LLM("smollm2-135m", ollama_host)).create(tmp_path, "", "")


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"base": "no/such/folder"}, "not a folder, and Hugging Face does not serve it"),
        ({"base": "."}, "lacks config.json or weights as safetensors"),
        ({"name": "smollm2-135m"}, "already has a model smollm2-135m"),
        ({"name": "my model"}, "cannot name a model"),
        ({"n_questions": 0}, "n_questions must be a whole number from 1"),
        ({"learning_rate": 1}, "learning rate"),
        ({}, "million weights of the base model need about 4.8 GB of memory, and 1.0 GB is free"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(train, tmp_path, monkeypatch, wrong, message):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e9))
    with pytest.raises(mt.TimaError, match=message):
        train(**{"name": "refused"} | wrong)
    assert not (tmp_path / "out").exists()
