import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import launch
from mesa_tima.registry import STEP_MODELS
from mesa_tima.registry import model_class as named


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    path = tmp_path_factory.mktemp("cities") / "town"
    toy_city().save(path)
    return str(path)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(launch, "MOVES_PER_PART", 1000)


@pytest.mark.parametrize("name", STEP_MODELS)
def test_a_run_loads_back_and_repeats(town, name, tmp_path):
    assert main(["run", town, "--model", name, "--steps", "9", "--out", str(tmp_path / "run")]) == 0
    run = mt.Run.load(tmp_path / "run")
    model = finished(named(name)(town, n_steps=9, rng=run.seed))
    pd.testing.assert_frame_equal(run.visits, model.visits)
    pd.testing.assert_frame_equal(run.population, model.population)
    pd.testing.assert_frame_equal(finished(run.repeat()).visits, model.visits)
    assert len(pd.read_parquet(tmp_path / "run" / "visits.parquet")) == 90 * 9


def test_a_run_repeats_when_moved_and_its_inputs_are_gone(town, tmp_path):
    city = shutil.copytree(town, tmp_path / "city")
    mt.Priors.constant(interest={"food": 1 / 3, "arts": 0.1}, closed=["arts"]).save(tmp_path / "priors.csv")
    model = finished(mt.TIMA(city, tmp_path / "priors.csv", alpha=1.3, homes=["z1"], return_home=False))
    model.save(tmp_path / "run")
    shutil.rmtree(city)
    (tmp_path / "priors.csv").unlink()
    assert finished(mt.Run.load((tmp_path / "run").rename(tmp_path / "moved")).repeat()).visits.equals(
        model.visits
    )


def test_part_of_a_calibrated_city_loads_back_and_repeats(example, tmp_path):
    flows = mt.export.od_table(finished(mt.DensityEPR(example, rng=1)), "tract")
    part = example.within(example.zones.zone[0][:-4])
    model = finished(mt.TIMA(part, calibration=mt.calibrate(example, flows, rng=1)))
    model.save(tmp_path / "run")
    run = mt.Run.load(tmp_path / "run")
    assert run.city.fingerprint == part.fingerprint != example.fingerprint
    assert run.visits.equals(model.visits) and finished(run.repeat()).visits.equals(model.visits)


def test_a_steered_run_loads_but_does_not_claim_to_repeat(town, tmp_path):
    model = mt.EPR(town)
    model.step()
    model.remove_residents([1])
    finished(model).save(tmp_path / "run")
    run = mt.Run.load(tmp_path / "run")
    assert run.visits.equals(model.visits)
    with pytest.raises(mt.TimaError, match="steered"):
        run.repeat()


def test_a_split_run_equals_the_whole_row_for_row(town, small_parts, tmp_path):
    run = mt.simulate(town, "social-epr", out=tmp_path / "run", rng=4)
    whole = finished(mt.SocialEPR(town, rng=4))
    assert len(list(run.visit_batches())) == 5
    pd.testing.assert_frame_equal(run.visits, whole.visits)
    pd.testing.assert_frame_equal(run.population, whole.population)
    pd.testing.assert_series_equal(mt.evaluate(run), mt.evaluate(whole))
    assert list(pd.read_parquet(run.path / "visits.parquet").resident) == list(whole.visits.resident)


def test_a_full_disk_keeps_the_finished_parts(town, small_parts, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        if path.name == "part-000003.parquet":
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(mt.TimaError, match=r"No space left.*are kept"):
        patch.setattr(Path, "write_bytes", fill_up)
        mt.simulate(town, out=tmp_path / "run")
    kept = {file.name: file.stat().st_ino for file in tmp_path.glob("run.unfinished/visits.parquet/*")}
    assert len(kept) == 3 and not (tmp_path / "run").exists()
    for other in ({"priors": "pandemic"}, {"scenario": mt.Scenario(closed=["food"])}):
        with pytest.raises(mt.TimaError, match="other inputs"):
            mt.simulate(town, out=tmp_path / "run", **other)
    # What a crash of the machine may leave
    os.truncate(tmp_path / "run.unfinished/visits.parquet/part-000000.parquet", 0)
    os.truncate(tmp_path / "run.unfinished/residents.parquet/part-000001.parquet", 1000)
    os.truncate(tmp_path / "run.unfinished/city/pois.parquet", 0)
    del kept["part-000000.parquet"], kept["part-000001.parquet"]

    run = mt.simulate(town, out=tmp_path / "run")
    assert {name: (run.path / "visits.parquet" / name).stat().st_ino for name in kept} == kept
    assert run.visits.equals(finished(mt.TIMA(town, rng=run.seed)).visits)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model levy", "no model 'levy'"),
        ("--model epr --priors pandemic", "epr takes no --priors"),
        ("--steps 0", "steps"),
        ("--steps 2000000000", "too large"),
        ("--residents-per-zone 1000000000", "too large"),
        ("--within 99", "No zone's id begins"),
        ("--priors missing.csv", "missing.csv"),
        ("--workers 0", "--workers"),
        ("--days 2", "takes no --days"),
        ("--set alpah=1", "Did you mean alpha?"),
        ("--model absent:Model", "No module named 'absent'"),
        ("--model json:JSONDecoder", "not a subclass"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(town, options, message, tmp_path, capsys):
    assert main(["run", town, *options.split(), "--out", str(tmp_path / "run")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_nothing_is_overwritten_unasked_and_only_a_run_when_asked(town, tmp_path):
    out = tmp_path / "run"
    mt.simulate(town, out=out, rng=1)
    with pytest.raises(mt.TimaError, match="already exists"):
        mt.simulate(town, out=out, rng=2)
    assert mt.Run.load(out).seed == 1
    assert mt.simulate(town, out=out, rng=2, overwrite=True).seed == 2
    with pytest.raises(mt.TimaError, match="something else"):
        mt.simulate(town, out=tmp_path, overwrite=True)


def test_damaged_and_newer_runs_are_refused(town, tmp_path):
    run = mt.simulate(town, out=tmp_path / "run")
    (run.path / "visits.parquet").write_bytes(b"PAR1")
    with pytest.raises(mt.TimaError, match="damaged"):
        next(run.visit_batches())
    (run.path / "run.json").write_text(json.dumps(run.manifest | {"version": 2}))
    with pytest.raises(mt.TimaError, match="Upgrade"):
        mt.Run.load(run.path)
    without_parts = {key: value for key, value in run.manifest.items() if key != "n_parts"}
    for manifest in (without_parts, run.manifest | {"n_parts": "many"}):
        (run.path / "run.json").write_text(json.dumps(manifest))
        with pytest.raises(mt.TimaError, match=r"run\.json is damaged: n_parts"):
            mt.Run.load(run.path)


def test_a_users_files_outlive_a_split_and_a_whole_run(town, small_parts, tmp_path):
    out = mt.simulate(town, "epr", out=tmp_path / "run", n_steps=2).path
    mine = [out / "notes.txt", out / "city/raw.csv", out / "priors.csv"]
    for file in mine:
        file.write_text("mine")
    for n_steps, n_parts in [(20, 2), (2, 0)]:
        run = mt.simulate(town, "epr", out=out, n_steps=n_steps, overwrite=True)
        assert run.manifest["n_parts"] == n_parts and len(run.visits) == 90 * n_steps
    with pytest.raises(mt.TimaError, match=r"priors\.csv was not written by mesa-tima"):
        mt.simulate(town, "tima", out=out, overwrite=True)
    with pytest.raises(mt.TimaError, match="is an input"):
        mt.simulate(out / "city", "epr", out=out, overwrite=True)
    assert [file.read_text() for file in mine] == ["mine"] * 3 and list(tmp_path.iterdir()) == [out]


def test_a_scenario_is_kept_with_its_new_place_and_repeats(town, small_parts, tmp_path):
    (tmp_path / "mine.toml").write_text(
        '[[change]]\nfood = 0.5\n[[new_place]]\nid = "new"\nkind = "supermarket"\n'
        "latitude = 40.71\nlongitude = -73.99\n"
    )
    options = f"--scenario {tmp_path / 'mine.toml'} --steps 20 --set alpha=1.5 --out {tmp_path / 'run'}"
    assert main(["run", town, *options.split()]) == 0
    run = mt.Run.load(tmp_path / "run")
    whole = finished(mt.TIMA(town, scenario=tmp_path / "mine.toml", n_steps=20, alpha=1.5, rng=run.seed))
    (tmp_path / "mine.toml").unlink()
    assert run.manifest["n_parts"] == 2 and (run.visits.poi_id == "new").any()
    assert run.what_if.describe() == whole.what_if.describe()
    assert run.city.fingerprint == whole.city.fingerprint
    assert run.visits.equals(whole.visits) and finished(run.repeat()).visits.equals(whole.visits)


def test_a_users_class_runs_whole_and_its_run_loads_without_it(town, small_parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("one_place.py").write_text(
        "import mesa_tima as mt\n"
        "class OnePlace(mt.MobilityModel):\n"
        "    def __init__(self, city, row, **kwargs):\n"
        "        self.row = row\n"
        "        super().__init__(city, **kwargs)\n"
        "    def choose_places(self, rows):\n"
        "        return [self.row] * len(rows)\n"
    )
    command = ["run", town, "--model", "one_place:OnePlace", "--out", "run"]
    assert main(command) == 1
    assert main([*command, "--set", "row=7"]) == 0
    del sys.modules["one_place"]
    run = mt.Run.load("run")
    assert set(run.visits.poi_id) == {run.city.pois.poi_id[7]} and run.manifest["n_parts"] == 0
    assert run.manifest["model"] == "one_place:OnePlace" and run.settings()["row"] == 7
    with pytest.raises(mt.TimaError, match="subclass one_place:OnePlace"):
        run.repeat()
    assert "one_place" not in sys.modules


@pytest.mark.parametrize("command", ["run", "run example --out x --steps many", "days rum", "run x --sed 1"])
def test_a_misspelt_command_is_one_line(command, capsys):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("mesa-tima: error: ")


def test_help_does_not_import_the_stack():
    script = "from mesa_tima.cli import main; main(['--help']); main(['days', 'run', '--help'])"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sweep" in result.stdout and "cyclopts" in imported
    assert not imported & {"numpy", "pandas", "mesa", "numba"}
