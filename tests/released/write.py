"""Wrote `0.2.0.tar.xz` from invented data. It needs that release and its `tests` on the path.

    PYTHONPATH=RELEASE:RELEASE/tests python write.py FOLDER
    tar --sort=name --owner=0 --group=0 -cJf 0.2.0.tar.xz -C FOLDER .

Pictures are drawn tiny. No model is trained: a stand-in gives each stage an adapter without tensors.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock, patch

import pandas as pd
from grid_town import named_town
from matplotlib.figure import Figure
from ollama_stub import OllamaStub, replay
from timed_files import toy_checkins
from toy_city import finished

import mesa_tima as mt
from mesa_tima.cli import main

SMALL = {"residents_per_zone": 3, "rng": 1}


def write_runs():
    from mesa_tima.runs import launch

    mt.simulate("city", out="run", priors="priors.csv", calibration="calibration.json", n_steps=10, **SMALL)
    mt.days.simulate_days("city", out="day-run", priors="priors.csv", n_days=2, **SMALL)
    with patch.object(launch, "MOVES_PER_PART", 150):
        mt.simulate("city", "d-epr", out="split-run", n_steps=10, **SMALL)
        mt.days.simulate_days(
            "city", "timegeo", out="split-day-run", trajectories="checkins.csv", n_days=1, **SMALL
        )


def write_training():
    from mesa_tima.days.training import results, stages

    def run_job(job, workspace, threads):
        if job.adapter:
            Path(job.adapter, "adapter_model.safetensors").write_bytes(b"\x02" + bytes(7) + b"{}")
            Path(job.adapter, "adapter_config.json").write_text(json.dumps({"r": 32}))
        return {"log": {"first_loss": 2.0, "last_loss": 1.0}, "template": "", "stop": "", "probes": []}

    server = MagicMock(digest="digest-1", **{"current_digest.return_value": None, "check.return_value": 0.01})
    server.name = "town-days"
    with patch.object(stages, "run_job", run_job), patch.object(stages, "Deployment", lambda *_: server):
        training, done = stages.Stages("training", server, False, 1), ["base", "places"]
        with training.opened(Path("base"), [], {}):
            for stage, lesson in zip(done, ({}, {"examples": [{}]}), strict=True):
                training.train(stage, {"seed": 0}, lesson.copy)
                training.score(stage, "recall", lambda model: {"exact": 0.5})
            training.keep("places")
    tables = training.table("recall", done), pd.DataFrame(), pd.Series(), training.table("log", done)
    results.Training(mt.City.load("city"), server.name, "places", *tables).save(training.folder)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    os.environ["MESA_TIMA_CACHE"] = tempfile.mkdtemp()
    savefig = Figure.savefig
    Figure.savefig = lambda figure, file, **options: savefig(figure, file, **options | {"dpi": 12})
    town = named_town(n_places=60)
    town.save("city")
    toy_checkins(town, 12, 7).round(4).to_csv("checkins.csv", index=False)
    flows = mt.export.od_table(finished(mt.DensityEPR(town, rng=1)))
    flows.round().to_csv("flows.csv", index=False)
    mt.Priors.constant(interest={"food": 0.9}, closed=["arts"]).save("priors.csv")
    mt.calibrate("city", "flows.csv", "priors.csv").save("calibration.json")
    write_runs()
    write_training()
    # One run fails, so the other's row is kept.
    Path("grid.toml").write_text('city = "city"\nseeds = 1\n[parameters]\nalpha = [2, 11]\nn_steps = 5\n')
    mt.sweep("grid.toml", out="sweep.csv", workers=1)
    main(["report", "run", "--observed", "flows.csv", "--out", "report"])
    options = "--models template --test-users 4 --seeds 1 --trajectories checkins.csv --out day-comparison"
    main(["days", "compare", "city", *options.split()])
    with OllamaStub(replay()) as stub:
        main(
            [
                "robustness",
                "city",
                "--llm",
                "stub",
                "--host",
                stub.host,
                "--temperature",
                "0",
                "1",
                "--out",
                "robustness",
            ]
        )
    shutil.rmtree(os.environ["MESA_TIMA_CACHE"])
