import errno
import json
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
    with pytest.raises(mt.TimaError, match="other inputs"):
        mt.simulate(town, out=tmp_path / "run", priors="pandemic")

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


def test_help_does_not_import_the_stack():
    script = "from mesa_tima.cli import main; main(['--help'])"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sweep" in result.stdout and "cyclopts" in imported
    assert not imported & {"numpy", "pandas", "mesa", "numba"}
