"""The neural day models as users meet them: their runs, their stored weights and their errors."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays
from pandas.testing import assert_frame_equal
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.city.points import point_coordinates
from mesa_tima.cli import main
from mesa_tima.days.neural.flat_map import flat_km
from mesa_tima.days.neural.replay import ANY_INTENT, Visits
from mesa_tima.experiments import launch
from mesa_tima.geometry import haversine_km
from mesa_tima.viz.page.choices import Choices
from mesa_tima.vocabulary import HOME, INTENTS

with suppress(ImportError):  # the `train_extra` fixture then skips, or fails in CI
    import safetensors.numpy

    from mesa_tima.days.neural import generator

QUICK = {
    "movesim": {
        "n_epochs": 1,
        "n_discriminator_epochs": 1,
        "n_rounds": 1,
        "n_fakes": 16,
        "rollout_slots": 48,
    },
    "actstd": {"n_epochs": 1, "n_rounds": 1, "n_iterations": 1, "n_ppo_epochs": 1, "batch_days": 32},
    "dstpp": {"n_epochs": 2, "n_diffusion_steps": 4},
}


@pytest.fixture(scope="module")
def folder(train_extra, tmp_path_factory):
    folder, city = tmp_path_factory.mktemp("neural"), toy_city()
    city.save(folder / "town")
    toy_checkins(city, 14, 7).to_csv(folder / "checkins.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MESA_TIMA_CACHE", str(folder / "cache"))
        yield folder


@pytest.fixture
def make(folder):
    def make(name="dstpp", city=folder / "town", trajectories=folder / "checkins.csv", **settings):
        usual = {"network": QUICK[name], "n_days": 2, "residents_per_zone": 4, "rng": 1}
        return mt.days.day_model(name)(city, trajectories, **usual | settings)

    return make


def forbid_fitting(monkeypatch):
    monkeypatch.setattr(generator, "fit", lambda *_: pytest.fail("It was fitted again."))


@pytest.mark.parametrize("name", QUICK)
def test_whole_stepped_and_split_runs_are_the_same(make, name, monkeypatch):
    whole = finished(make(name))
    check_stays(whole, 2)
    assert whole.stays.poi_id.count() > len(whole.population) and whole.diagnostics["fit_seconds"] > 0
    forbid_fitting(monkeypatch)
    part = make(name, homes=["z1"], n_days=None)
    for _ in range(2 * 144):
        part.step()
    same = whole.stays[whole.stays.resident.isin(part.population.resident)]
    assert_frame_equal(part.stays, same.reset_index(drop=True))
    assert part.diagnostics == whole.diagnostics


def test_the_command_fits_once_and_hands_its_parts_the_weights(folder, make, monkeypatch, tmp_path):
    whole, run_part = finished(make()), launch._run_part

    def on_another_machine(*arguments):
        monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "empty"))
        return run_part(*arguments)

    forbid_fitting(monkeypatch)
    monkeypatch.setattr(launch, "MOVES_PER_PART", 400)
    monkeypatch.setattr(launch, "_run_part", on_another_machine)
    monkeypatch.chdir(folder)
    options = "--model dstpp --trajectories checkins.csv --days 2 --residents-per-zone 4 --seed 1"
    network = "network={n_epochs=2, n_diffusion_steps=4}"
    assert main(["days", "run", "town", *options.split(), "--set", network, "--out", f"{tmp_path}/run"]) == 0
    run = mt.days.DayRun.load(tmp_path / "run")
    assert run.manifest["n_parts"] > 1 and not list((tmp_path / "run").rglob("*.safetensors"))
    assert_frame_equal(run.stays, whole.stays)


def following(model, visits):
    """Make every resident's day these (minute, intent, place) visits, each a few metres off its place."""
    minute, intent, place = np.array(visits * len(model.population)).T
    xy = flat_km(model.city, *point_coordinates(model.city))[place] + 1e-6
    model._generator.generate = lambda *_: Visits(
        np.full(len(model.population), len(visits)), minute, intent, xy
    )
    return model


def test_residents_arrive_on_time_at_the_nearest_other_open_place(make):
    model = make(n_days=1)
    pois, food = model.city.pois, INTENTS.index("food")
    cafes = pois[pois.category == "food"]
    start, museum = cafes.iloc[0], pois.index[pois.category == "arts"][0]
    by_distance = haversine_km(start.latitude, start.longitude, cafes.latitude, cafes.longitude).argsort()
    _, second, third = cafes.poi_id.iloc[by_distance[:3]]
    model.close([start.poi_id])
    visits = [(480, food, start.name), (510, food, start.name), (900, ANY_INTENT, museum), (930, HOME, 0)]
    stays = finished(following(model, visits)).stays.query("resident == resident.min()")
    assert stays.intent.tolist() == ["home", "food", "food", "home", "arts", "home"]
    assert stays.poi_id.dropna().tolist() == [second, third, pois.poi_id[museum]]
    assert stays.start.dt.strftime("%H:%M").iloc[[1, 2, 4, 5]].tolist() == [
        "08:00",
        "08:30",
        "15:00",
        "15:30",
    ]


def test_a_lockdown_ends_without_a_rush_to_missed_visits(make):
    model = following(make(n_days=1), [(300, ANY_INTENT, 0), (330, ANY_INTENT, 1), (1000, ANY_INTENT, 2)])
    model.keep_home()
    for _ in range(72):
        model.step()
    model.release()
    assert set(finished(model).stays.poi_id.dropna()) == {"p2"}


def test_scenarios_are_followed_or_refused(make, tmp_path):
    (tmp_path / "shut.toml").write_text('[[closure]]\ncategory = "food"\nstart = 2\n')
    usual, shut = (finished(make("actstd", scenario=each)) for each in (None, tmp_path / "shut.toml"))
    first_day, meals = "end < '2024-01-02'", "intent == 'food' and start >= '2024-01-02 01:00'"
    assert_frame_equal(*(each.stays.query(first_day).reset_index(drop=True) for each in (usual, shut)))
    assert len(usual.stays.query(meals)) > 0 == len(shut.stays.query(meals))
    (tmp_path / "home.toml").write_text("[[change]]\noutings = 0\nwork = 0\n")
    assert set(finished(make("actstd", scenario=tmp_path / "home.toml")).stays.intent) == {"home"}
    (tmp_path / "near.toml").write_text("[[change]]\nnearer_home = 2\n")
    with pytest.raises(mt.TimaError, match="nearer home"):
        make("actstd", scenario=tmp_path / "near.toml")


def test_a_new_place_is_visited_or_refused(make, tmp_path):
    (file := tmp_path / "new.toml").write_text(
        '[[new_place]]\nkind = "cafe"\nlatitude = 40.73\nlongitude = -73.97\n'
    )
    assert "new-1" in set(finished(make("actstd", scenario=file, residents_per_zone=30)).stays.poi_id)
    with pytest.raises(mt.TimaError, match="open a new place"):
        make("movesim", scenario=file)


def test_the_page_and_a_comparison_take_them(folder):
    town, checkins, network = mt.City.load(folder / "town"), folder / "checkins.csv", QUICK["dstpp"]
    choices = Choices(town, [], [], [], {"trajectories": checkins, "network": network})
    assert {"MoveSim", "ActSTD", "DSTPP"} <= choices.models.keys()
    assert "n_days" in choices.controls({"model": "DSTPP"})
    assert finished(choices.build("DSTPP", {"n_days": 1, "residents_per_zone": 2})).stays.poi_id.count() > 0
    report = mt.days.compare_days(town, checkins, ["dstpp"], n_test=2, n_seeds=1, network=network)
    assert "DSTPP" in str(report)


def test_weights_are_private_safetensors_that_serve_only_their_own_fit(make, folder, tmp_path):
    file, stored = tmp_path / "town.safetensors", finished(make()).stays
    assert_frame_equal(finished(make(weights=file)).stays, stored)
    assert list(tmp_path.iterdir()) == [file] and file.stat().st_mode & 0o077 == 0
    content, checkins = file.read_bytes(), pd.read_csv(folder / "checkins.csv")
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
    assert (header["format"], header["version"]) == ("mesa-tima weights", "1")

    town = mt.City.load(folder / "town")
    elsewhere = replace(town, zones=town.zones.assign(latitude=town.zones.latitude + 0.01), path=None)
    for message, settings in {
        "another model's": {"name": "actstd"},
        "another city": {"city": elsewhere, "trajectories": checkins},
        "other trajectories": {"trajectories": checkins.iloc[1:]},
        "another network setting": {"network": "small"},
    }.items():
        with pytest.raises(mt.TimaError, match=message):
            make(weights=file, **settings)
    with pytest.raises(mt.TimaError, match="read for another city"):
        make(city=elsewhere, trajectories=mt.days.Trajectories.read(checkins, town))

    tensors = {"a": np.zeros(1)}
    for message, other in [
        ("damaged", content[:-8]),
        ("damaged", b"my notes"),
        ("some other program's", safetensors.numpy.save(tensors)),
        ("damaged", safetensors.numpy.save(tensors, header)),
        ("Upgrade mesa-tima", safetensors.numpy.save(tensors, header | {"version": "2"})),
    ]:
        file.write_bytes(other)
        with pytest.raises(mt.TimaError, match=message):
            make(weights=file)
        assert file.read_bytes() == other


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trajectories": None}, "needs trajectories"),
        ({"network": "huge"}, '"small", "published" or a table'),
        ({"network": {"depth": 2}}, "no size 'depth'"),
        ({"network": {"n_epochs": 1.5}}, "a whole number above 0"),
        ({"network": {"width": 30}}, "a multiple of 4"),
        ({"weights": 3}, "the path of a file"),
    ],
)
def test_bad_settings_are_refused(make, settings, message):
    with pytest.raises(mt.TimaError, match=message):
        make(**settings)


def test_too_few_trajectories_are_refused(make):
    with pytest.raises(mt.TimaError, match="too few for a neural model"):
        make(trajectories=toy_checkins(toy_city(), 9, 14))


def test_the_core_does_without_torch_and_says_what_to_install():
    code = """
import sys
import mesa_tima as mt
import mesa_tima.cli
from mesa_tima.simulation.settings import default_arguments
models = [mt.days.day_model(name) for name in mt.days.DAY_MODELS]
mt.days.compare_days, [default_arguments(each) for each in models]
assert not {"torch", "torchdiffeq", "safetensors"} & sys.modules.keys()
sys.modules["torchdiffeq"] = None
try:
    mt.days.MoveSim("example", "checkins.csv")
except mt.TimaError as error:
    print(error)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "MoveSim needs" in printed and 'pip install ".[train]"' in printed
