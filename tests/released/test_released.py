"""What 0.2.0 stored opens whole, runs, and can be replaced without harm to the user's own files."""

import json
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from toy_city import finished

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import sweeps
from mesa_tima.files.manifests import own_files, read_manifest
from released import unpack


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    return tmp_path


def assert_has_all_of(loaded, stored):
    assert_frame_equal(loaded[stored.columns].astype(str), stored.astype(str))


def test_a_city_opens_whole_and_runs_both_kinds_of_model():
    city = mt.City.load("city")
    assert_has_all_of(city.pois, pd.read_parquet("city/pois.parquet"))
    assert_has_all_of(city.zones.to_wkt(), gpd.read_parquet("city/zones.parquet").to_wkt())
    stored = pd.read_parquet("city/margins.parquet")
    assert city.margins.sex_age.sum() == stored.filter(like="sex_age").to_numpy().sum()
    assert mt.simulate(city, out="steps", n_steps=2).n_residents == 90
    assert mt.days.simulate_days(city, out="days", n_days=1).n_stays > 90


@pytest.mark.parametrize("name", ["run", "split-run"])
def test_a_run_opens_whole_and_repeats_to_the_last_visit(name):
    run = mt.Run.load(name)
    assert_has_all_of(run.visits, pd.read_parquet(f"{name}/visits.parquet"))
    assert_has_all_of(run.population, pd.read_parquet(f"{name}/residents.parquet"))
    assert_frame_equal(finished(run.repeat()).visits, run.visits)
    assert mt.evaluate(name)["home_stay_rate"] == mt.evaluate(run)["home_stay_rate"] >= 0


@pytest.mark.parametrize("name", ["day-run", "split-day-run"])
def test_a_day_run_opens_whole_with_todays_columns(name):
    run = mt.days.DayRun.load(name)
    assert_has_all_of(run.stays, pd.read_parquet(f"{name}/stays.parquet"))
    assert_has_all_of(run.population, pd.read_parquet(f"{name}/residents.parquet"))
    today = finished(mt.days.ClockedTIMA("city", n_days=1))
    assert set(today.stays) <= set(run.stays)
    assert run.population[["age_years", "household", "school", "workplace"]].isna().all(axis=None)
    stay = run.stays.dropna(subset="poi_id").iloc[0]
    assert stay.latitude == pytest.approx(run.city.pois.set_index("poi_id").latitude[stay.poi_id])
    assert mt.days.evaluate_days(name, "checkins.csv")["radius_jsd"] >= 0
    assert mt.evaluate(name, "flows.csv")["od_flow_cpc_tract"] > 0
    with pytest.raises(mt.TimaError, match=r"made by mesa-tima 0\.2\.0"):
        run.repeat()


def test_priors_and_a_calibration_open_whole_and_run():
    priors, stored = mt.Priors.load("priors.csv"), pd.read_csv("priors.csv", comment="#")
    assert list(priors.closed) == ["arts"]
    numbers = stored.select_dtypes("number")
    assert_frame_equal(priors.table[numbers.columns], numbers, check_dtype=False)
    mt.Calibration.load("calibration.json").save("again.json")
    before, after = (json.loads(Path(name).read_text()) for name in ("calibration.json", "again.json"))
    assert all(after[key] == before[key] for key in before.keys() - {"version", "fitted_with"})
    assert before["fitted_with"].items() <= after["fitted_with"].items()
    run = mt.simulate(
        "city", out="new", priors=priors, calibration="again.json", n_steps=10, residents_per_zone=3, rng=1
    )
    assert_frame_equal(run.visits, mt.Run.load("run").visits)


def test_a_sweeps_kept_row_reads_and_its_table_is_known_as_one(here):
    (file,) = here.glob("sweep.csv.unfinished/*.json")
    row = read_manifest(file, sweeps._ROW_KIND, sweeps._ROW_VERSION)["results"]
    assert row["step_distance_km"] == pytest.approx(pd.read_csv("sweep.csv").step_distance_km[0])
    assert sweeps._is_sweep_table(here / "sweep.csv") and not sweeps._is_sweep_table(here / "flows.csv")


def test_a_training_folder_opens(here):
    from mesa_tima.experiments.training import stages

    assert stages._read(here / "training/training.json")["best"] == "places"
    assert stages._read(here / "training/places/stage.json")["recall"] == {"exact": 0.5}


@pytest.mark.parametrize(
    "manifest",
    [
        "city/city.json",
        *(f"{name}/run.json" for name in ("run", "split-run", "day-run", "split-day-run")),
        "robustness/robustness.json",
        "training/places/stage.json",
    ],
)
def test_every_file_of_a_folder_is_known_as_ours_and_no_other(here, manifest):
    folder = (here / manifest).parent
    written = {file for file in folder.rglob("*") if file.is_file()}
    for name in ("notes.txt", "priors-old.csv", "scenario.toml"):
        (folder / name).write_text("mine")
    assert set(own_files(here / manifest)) == written


@pytest.mark.parametrize(
    "command",
    [
        "run city --steps 2 --out split-day-run",
        "report run --out report",
        "days compare city --models template --test-users 4 --seeds 1 --trajectories checkins.csv "
        "--out day-comparison",
    ],
    ids=lambda command: command.split()[-1],
)
def test_an_old_folder_is_replaced_only_when_asked_and_keeps_the_users_notes(here, command):
    notes = here / command.split()[-1] / "notes.txt"
    notes.write_text("mine")
    assert main(command.split()) == 1
    assert main([*command.split(), "--overwrite"]) == 0
    assert notes.read_text() == "mine" and not list(notes.parent.rglob("part-*"))
