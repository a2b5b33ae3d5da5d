"""Time and memory of whole commands on New York, with their start. The language model answers at once.

python benchmarks/commands.py

It writes two tables of docs/speed.md.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from manual import rewrite_blocks
from measuring import city_build, city_files, command, cost_table, measure, new_york, unit_s

SHOP = '[[new_place]]\nkind = "supermarket"\nlatitude = 40.6665\nlongitude = -73.9105\n'
OUT = "--overwrite", "--out"
BATCH = """import sys, mesa, mesa_tima as mt
model = {"steps": mt.TIMA, "days": mt.days.ClockedTIMA}[sys.argv[1]]
mesa.batch_run(model, {"city": "nyc", "seed": range(4)}, max_steps=1008, display_progress=False)
"""
SERVE = """import sys; sys.path.append(sys.argv[1])
from corner_inputs import instant_server
print(instant_server().host, flush=True)
sys.stdin.read()
"""


def first_runs():
    """Say how much longer each takes from an empty compile cache."""
    extra = []
    for line in (["demo"], ["days", "run", "example"]):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            first, later = (command(*line, *OUT, line[0], repeats=n) for n in (1, 3))
        extra.append(f"{(first.seconds - later.seconds) / unit_s():.2f}")
    return "Compiling adds {} units to the first `demo`, and {} to the first `days run example`.".format(
        *extra
    )


def costs(host):
    data = new_york()
    flows, checkins = ("--observed", data / "flows.csv.gz"), data / "checkins.csv.gz"
    Path("shop.toml").write_text(SHOP, "utf-8")
    Path("grid.toml").write_text(f'city = "nyc"\nseeds = {[*range(20)]}', "utf-8")
    tracked = "--trajectories", checkins
    asking = "--llm", "stub", "--host", host

    yield "`--help`", command("--help", repeats=3)
    yield "`demo`", command("demo", *OUT, "demo", repeats=2)
    yield "`city build`", city_build(city_files("nyc"), Path("nyc"))
    yield "`days run`", command("days", "run", "nyc", *OUT, "days", repeats=3)
    yield "Four such weeks by `batch_run`", measure("-c", BATCH, "days", repeats=1)
    yield "Its `evaluate` on flows", command("evaluate", "days", *flows)
    yield "Its `export matsim`", command("export", "days", "matsim", *OUT, "plans.xml.gz")
    yield "`calibrate --days`", command("calibrate", "nyc", "--days", *flows, *OUT, "fit.json")
    for name, scenario in {"`pandemic`": "pandemic", "a new shop": "shop.toml"}.items():
        yield f"`what-if` with {name}", command("what-if", "nyc", "--scenario", scenario, *OUT, "if")
    yield "`run`", command("run", "nyc", *OUT, "steps", repeats=3)
    yield "Four such runs by `batch_run`", measure("-c", BATCH, "steps", repeats=1)
    yield "`sweep` of twenty", command("sweep", "grid.toml", *OUT, "table.csv")
    yield "`calibrate`", command("calibrate", "nyc", *flows, *OUT, "fit.json")
    yield "`compare` on flows: 16 runs", command("compare", "nyc", *flows, *OUT, "ranked")
    command("run", "nyc", "--residents-per-zone", 100, *OUT, "steps")
    yield "`report` of 622,500 residents' steps", command("report", "steps", *OUT, "report")
    yield "`infer`", command("infer", "nyc", *asking, *OUT, "priors.csv")
    options = {
        "timegeo": tracked,
        "template": tracked,
        "gams": (*tracked, *asking, "--streets", data / "streets.parquet"),
    }
    for model, own in options.items():
        line = "days", "run", "nyc", "--model", model, "--seed", 0, *own, *OUT, "days"
        command(*line)  # to compile, and to fill the cache of replies
        yield f"`days run --model {model}`", command(*line)
    yield "`days compare`", command("days", "compare", "nyc", *tracked, *OUT, "days-compared")


def main():
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["MESA_TIMA_CACHE"] = str(Path(scratch, "cache"))
        # In a process of its own, since this one's memory would count towards every peak.
        serve = [sys.executable, "-c", SERVE, Path(__file__).parent]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            table = cost_table(costs(server.stdout.readline().strip()))
        rewrite_blocks("speed.md", {"commands": table, "first run": first_runs()})


if __name__ == "__main__":
    main()
