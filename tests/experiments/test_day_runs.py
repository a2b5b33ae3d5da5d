"""Day runs on disk, from Python, from `mesa-tima days run` and from sweeps."""

import json
from contextlib import nullcontext

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.experiments import cluster, launch
from mesa_tima.experiments.launch import simulate_days
from mesa_tima.experiments.runs import DayRun
from mesa_tima.metrics.day_scores import evaluate_days
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.registry import day_model


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, city = tmp_path_factory.mktemp("days"), toy_city()
    city.save(folder / "town")
    checkins = toy_checkins(city, 12, 7)
    pd.concat([checkins, checkins.head(3)]).to_csv(folder / "checkins.csv", index=False)
    return folder


@pytest.fixture
def here(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in inputs.iterdir():
        (tmp_path / file.name).symlink_to(file)
    return tmp_path


def days_run(options):
    return main(["days", "run", "town", "--out", "run", *options.split()])


@pytest.mark.parametrize("name", ["tima", "timegeo", "template"])
def test_the_command_writes_the_models_run(here, capsys, name):
    assert (
        days_run(f"--model {name} --trajectories checkins.csv --days 2 --seed 3 --residents-per-zone 4") == 0
    )
    model = finished(day_model(name)("town", "checkins.csv", n_days=2, residents_per_zone=4, rng=3))
    run, printed = DayRun.load("run"), capsys.readouterr().out
    assert_frame_equal(run.stays, model.stays)
    assert_frame_equal(run.population, model.population)
    assert list(pd.read_parquet("run/stays.parquet"))[:5] == ["resident", "start", "end", "poi_id", "intent"]
    assert (run.manifest["model"], run.label, run.diagnostics) == (
        model.registered_as,
        model.label,
        model.diagnostics,
    )
    assert (
        all(note in printed for note in model.trajectories.notes) and f"{len(model.stays):,} stays" in printed
    )


def test_a_saved_model_tells_nothing_of_the_people_that_it_was_given(here):
    trajectories = Trajectories.read("checkins.csv", "town")
    model = ClockedTIMA(trajectories.venue_city, trajectories, people=trajectories.people)
    for _ in range(72):
        model.step()
    model.save("run")
    run, text = DayRun.load("run"), (here / "run" / "run.json").read_text()
    assert_frame_equal(run.stays, model.stays)
    assert run.n_days == 0.5 and json.loads(text)["settings"]["people"] == "a table of 12 rows"
    assert "u00" not in text and "person" not in run.population


def test_a_run_in_parts_is_the_whole(here, monkeypatch):
    monkeypatch.setattr(launch, "MOVES_PER_PART", 400)
    run = simulate_days("town", "timegeo", trajectories="checkins.csv", out="run", n_days=1, rng=1)
    assert run.manifest["n_parts"] > 1
    assert_frame_equal(
        run.stays, finished(day_model("timegeo")("town", "checkins.csv", n_days=1, rng=1)).stays
    )


def test_a_sample_and_a_list_of_people_are_split_too(here, monkeypatch):
    monkeypatch.setattr(launch, "MOVES_PER_PART", 400)
    homes = ["z3", "z0", "z8", "z1"] * 25
    pd.DataFrame({"home_zone": homes, "age": range(100), "sex": "F"}).to_csv("people.csv", index=False)
    for name, value in {"sample": 0.004, "people": "people.csv"}.items():
        assert days_run(f"--{name} {value} --days 1 --seed 1 --overwrite") == 0
        run, whole = DayRun.load("run"), finished(ClockedTIMA("town", n_days=1, rng=1, **{name: value}))
        assert run.manifest["n_parts"] > 1
        assert_frame_equal(run.stays, whole.stays)
        assert_frame_equal(run.population, whole.population)
        assert_frame_equal(run.contacts.table(), mt.Contacts(whole).table())


def test_a_days_stays_are_read_alone(here):
    run = simulate_days("town", out="run", n_days=3, rng=1)
    expected = run.stays.query("start < '2024-01-03' and end > '2024-01-02'")[["resident", "zone"]]
    (found,) = run.stay_batches(day=1, columns=["resident", "zone"])
    assert_frame_equal(found, expected.reset_index(drop=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--llm gemma3", "--model tima takes no --llm"),
        ("--model timegeo --priors pandemic", "takes no --priors"),
        ("--model template --no-individual", "takes no --no-individual"),
        ("--model timegeo", "trajectories"),
        ("--model epr", "EPR is no day model"),
        ("--time-zone UTC", "--time-zone needs --trajectories"),
        ("--sample 1.5", "at most 1"),
        ("--sample 0.1 --residents-per-zone 5", "not both"),
        ("--days 0", "number of days"),
        ("--days 100000000", "too large"),
        ("--out town --trajectories absent.csv", "town already exists"),
    ],
)
def test_bad_options_give_one_clear_error_and_write_nothing(here, capsys, options, message):
    assert days_run(options) == 1
    assert message in capsys.readouterr().err and len(list(here.iterdir())) == 2


def test_run_and_evaluate_take_either_kind(here, capsys):
    run = mt.simulate("town", "clocked-tima", out="run", n_days=1, rng=1)
    assert isinstance(mt.Run.load("run"), DayRun)
    assert_frame_equal(finished(run.repeat()).stays, run.stays)
    assert main(["evaluate", "run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["home_stay_rate"] == mt.evaluate(run)["home_stay_rate"]
    mt.simulate("town", out="run", n_steps=2, overwrite=True)
    assert not (here / "run/stays.parquet").exists()
    assert main(["days", "evaluate", "run", "--observed", "checkins.csv"]) == 1
    assert "`mesa-tima evaluate`" in capsys.readouterr().err


def test_a_sweep_of_day_models(here, monkeypatch):
    monkeypatch.setattr(cluster, "connect", lambda *_: nullcontext())  # in this process: see test_dask.py
    mt.Scenario(closed=["food"]).save("closed.toml")
    (here / "grid.toml").write_text(
        'city = "town"\nday_models = ["tima", "timegeo"]\nseeds = 1\nobserved = "checkins.csv"\n'
        '[parameters]\ntrajectories = "checkins.csv"\nn_days = 2\nscenario = ["none", "closed.toml"]'
    )
    table = mt.sweep("grid.toml", out="table.csv")
    assert table.model.tolist() == ["tima", "tima", "timegeo", "timegeo"] and table.error.isna().all()
    model = finished(ClockedTIMA("town", "checkins.csv", scenario="closed.toml", n_days=2, rng=1))
    assert table.radius_jsd[1] == evaluate_days(model, "checkins.csv")["radius_jsd"] != table.radius_jsd[0]
