"""Runs and sweeps on real Dask clusters on loopback, with real kills."""

import os
import socket
import subprocess
import sys
import time

import distributed
import pandas as pd
import psutil
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.experiments import cluster, launch

SMALL_PARTS = """
import sys
from mesa_tima.cli import main
from mesa_tima.experiments import launch
launch.MOVES_PER_PART = 1000
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grids")
    toy_city().save(folder / "town")
    return folder


@pytest.fixture(scope="module")
def client():
    with cluster.connect(None, 2) as client:
        yield client


def started(arguments, parts, n_parts):
    """The command, once it has written so many files into the folder `parts`."""
    process = subprocess.Popen([sys.executable, "-c", SMALL_PARTS, *map(str, arguments)])
    while len(list(parts.glob("[!.]*"))) < n_parts:
        assert process.poll() is None
        time.sleep(0.005)
    return process


def test_the_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    hosts = {link.laddr.ip for one in processes for link in one.net_connections() if link.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}


def test_everyone_on_a_cluster_of_its_own(folder, tmp_path):
    options = ["--residents-per-zone", "all", "--steps", "5", "--seed", "3", "--workers", "1"]
    assert main(["run", str(folder / "town"), *options, "--out", str(tmp_path / "run")]) == 0
    whole = finished(mt.TIMA(folder / "town", residents_per_zone="all", n_steps=5, rng=3))
    pd.testing.assert_frame_equal(mt.Run.load(tmp_path / "run").visits, whole.visits)


def test_a_run_survives_a_kill_and_then_a_killed_worker(client, tmp_path):
    command = [
        "run",
        "example",
        "--steps",
        25,
        "--scheduler",
        client.scheduler.address,
        "--out",
        tmp_path / "run",
    ]
    parts = tmp_path / "run.unfinished" / "visits.parquet"
    process = started(command, parts, 2)
    psutil.Process(process.pid).suspend()
    with pytest.raises(mt.TimaError, match="Another command is writing"):
        mt.simulate("example", out=tmp_path / "run", priors="pandemic", overwrite=True)
    process.kill()
    process.wait()
    kept = {file.name: file.stat().st_ino for file in parts.glob("part-*")}
    assert not (tmp_path / "run").exists()

    worker_pid = next(iter(client.run(os.getpid).values()))
    process = started(command, parts, len(kept) + 2)
    psutil.Process(worker_pid).kill()
    assert process.poll() is None and process.wait(300) == 0
    run = mt.Run.load(tmp_path / "run")
    assert {name: (run.path / "visits.parquet" / name).stat().st_ino for name in kept} == kept
    assert list(tmp_path.iterdir()) == [run.path] and not list(run.path.rglob(".*"))
    pd.testing.assert_frame_equal(run.visits, finished(mt.TIMA("example", n_steps=25, rng=run.seed)).visits)


def test_a_sweep_is_the_same_runs_in_one_table(client, folder, tmp_path):
    mt.export.od_table(finished(mt.TIMA(folder / "town", rng=1))).to_csv(folder / "flows.csv", index=False)
    (folder / "grid.toml").write_text(
        'city = "town"\nmodels = ["tima", "epr"]\nseeds = [1, 2]\nobserved = "flows.csv"\n'
        '[parameters]\nalpha = [1.0, 2.0]\npriors = "routine"\n'
    )
    table = mt.sweep(folder / "grid.toml", out=tmp_path / "table.parquet", scheduler=client.scheduler.address)
    assert list(table)[:5] == ["model", "alpha", "priors", "seed", "error"] and table.error.isna().all()
    assert list(table.model) == ["tima"] * 4 + ["epr"] * 2
    assert table.od_flow_cpc_tract[2] == pytest.approx(1)
    expected = mt.evaluate(finished(mt.EPR(folder / "town", rng=2)), folder / "flows.csv").dropna()
    assert dict(table.iloc[5][expected.index]) == pytest.approx(dict(expected))
    assert pd.read_parquet(tmp_path / "table.parquet").step_distance_km.equals(table.step_distance_km)
    assert [path.name for path in tmp_path.iterdir()] == ["table.parquet"]


def test_users_own_classes_reach_workers_that_lack_their_code(client, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(launch, "MOVES_PER_PART", 200)
    monkeypatch.chdir(tmp_path)
    source = (
        "import mesa_tima as mt\n"
        "class Anywhere(mt.MobilityModel):\n"
        "    def choose_places(self, rows):\n"
        "        return (self.uniform(rows) * len(self.city.pois)).astype(int)\n"
    )
    (tmp_path / "anywhere.py").write_text(source)
    notebook = {"__name__": "__main__"}
    exec(source, notebook)
    town, on_dask = folder / "town", {"scheduler": client.scheduler.address}
    whole = finished(notebook["Anywhere"](town, n_steps=4, rng=1))
    models = ["anywhere:Anywhere", notebook["Anywhere"]]
    for model in models:
        run = mt.simulate(town, model, out="run", overwrite=True, n_steps=4, rng=1, **on_dask)
        assert run.manifest["n_parts"] == 2 and run.visits.equals(whole.visits)

    parameters = {"n_steps": 4, "n_days": 1}
    grid = {"city": town, "models": [*models, "clocked-tima"], "seeds": 1, "parameters": parameters}
    table = mt.sweep(grid, out="table.csv", **on_dask)
    assert list(table.model) == ["anywhere:Anywhere", "__main__:Anywhere", "clocked-tima"]
    assert table.error.isna().all()
    assert list(table.home_stay_rate[:2]) == [mt.evaluate(whole)["home_stay_rate"]] * 2


def test_a_sweep_resumes_after_a_kill_and_one_failure_loses_no_other(client, folder, tmp_path, capsys):
    (folder / "long.toml").write_text(
        f'city = "town"\nseeds = 1\n[parameters]\nalpha = {[*range(1, 12)]}\nn_steps = [5, 9, 30]'
    )
    command = ["sweep", str(folder / "long.toml"), "--scheduler", client.scheduler.address, "--out"]
    process = started([*command, tmp_path / "table.csv"], tmp_path / "table.csv.unfinished", 1)
    process.kill()
    process.wait()
    kept = {file: file.stat().st_ino for file in tmp_path.glob("table.csv.unfinished/*.json")}
    assert main([*command, str(tmp_path / "table.csv")]) == 1
    assert "alpha=11, n_steps=5, seed=1: alpha must be" in capsys.readouterr().err
    assert {file: file.stat().st_ino for file in kept} == kept and len(kept) < 30
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table.error.notna()) == list(table.home_share.isna()) == list(table.alpha == 11)
    main([*command, str(tmp_path / "unbroken.csv")])
    assert (tmp_path / "unbroken.csv").read_text() == (tmp_path / "table.csv").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('city = "town"\nseeds = 1\n[parameters]\nalpah = [1, 2]', "'alpah'. Did you mean alpha?"),
        ('city = "town"\nseeds = 1\nmodels = "epr"\n[parameters]\nalpha = 1', "unknown parameter 'alpha'"),
        ('city = "town"\nseed = 1', "Did you mean seeds?"),
        ('city = "town"\nseeds = []', "no values"),
        ('city = "town"\nseeds = 1\nmodels = ["tema"]', "no model 'tema'"),
        ('city = "nowhere"\nseeds = 1', "not a saved city"),
        ("city = town", "line 1"),
        (f'city = "town"\nseeds = {[*range(400)]}\n[parameters]\nalpha = {[*range(400)]}', "limit"),
    ],
    ids=range(8),
)
def test_a_bad_grid_is_refused_before_any_run(folder, text, message, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(distributed, "LocalCluster")
    (folder / "bad.toml").write_text(text)
    assert main(["sweep", str(folder / "bad.toml"), "--out", str(tmp_path / "table.csv")]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_an_unreachable_scheduler(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_S", 1)
    with socket.socket() as held, pytest.raises(mt.TimaError, match="Cannot reach the Dask scheduler"):
        held.bind(("127.0.0.1", 0))
        mt.simulate(
            folder / "town", out=tmp_path / "run", scheduler=f"tcp://127.0.0.1:{held.getsockname()[1]}"
        )
    assert not list(tmp_path.iterdir())
