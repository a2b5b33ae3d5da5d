"""Look for slow corners: the CPU seconds of each job in three cities, at two sizes ten times apart.

python benchmarks/corners.py

It writes the table of docs/speed.md. Imports and compiling are left out, since every job shares them.
"""

import contextlib
import gc
import io
import logging
import sys
import tempfile
import time
from pathlib import Path

import mesa
import pandas as pd
from measuring import new_york, rewrite_blocks
from people import real_city

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.viz.page import by_category
from mesa_tima.viz.page.drawing import dots

CITIES = {"leeds": "Leeds", "buffalo": "Buffalo", "nyc": "New York"}
SAMPLES = {"1×": 0.003, "10×": 0.03}
DAYS = 2


class OneByOne(mt.Resident):
    def step(self):
        super().step()


def finished(model):
    model.run_model()
    model.results()
    return model


def play(model):
    for _ in range(24):
        for _ in range(6):
            model.step()
        dots(model, by_category(model))


def command(line):
    with contextlib.redirect_stdout(io.StringIO()):
        if main(line.split()):
            sys.exit(f"Failed: {line}")


def jobs(city, sample):
    """Yield each job's name, and a function that does it in the working folder, where `city` is saved."""
    days = {"sample": sample, "n_days": DAYS}
    per_zone = max(round(sample * city.zones.population.sum() / len(city.zones)), 1)
    steps = {"residents_per_zone": per_zone, "rng": 0}
    size, out = f"--sample {sample} --days {DAYS}", "--overwrite --out"
    clocked = mt.days.ClockedTIMA
    yield "TIMA with a clock, in Python", lambda: finished(clocked(city, **days, rng=0))
    yield "under `pandemic`", lambda: finished(clocked(city, **days, rng=0, scenario="pandemic"))
    yield "by `batch_run`", lambda: mesa.batch_run(clocked, {"city": city, **days}, display_progress=False)
    yield "a day of the page's frames", lambda: play(clocked(city, **days, rng=0))
    yield "`days run`", lambda: command(f"days run city {size} --seed 0 {out} days")
    yield "`evaluate`", lambda: command("evaluate days")
    for table in ("trips", "od", "presence", "contacts"):
        yield f"`export {table}`", lambda table=table: command(f"export days {table} {out} {table}.parquet")
    yield "`export matsim`", lambda: command(f"export days matsim {out} plans.xml.gz")
    for name in ("contact_matrix", "geodataframe", "trackintel_staypoints", "to_starsim"):
        yield f"`{name}`", lambda name=name: getattr(mt.export, name)(mt.Run.load("days"))
    yield (
        "`what-if`, two seeds",
        lambda: command(f"what-if city --scenario pandemic {size} --seeds 2 {out} if"),
    )
    yield "Step TIMA, in Python", lambda: finished(mt.TIMA(city, **steps))
    yield "under `pandemic` ", lambda: finished(mt.TIMA(city, **steps, scenario="pandemic"))
    yield (
        "with residents' own `step`, 10 steps",
        lambda: finished(mt.TIMA(city, **steps, n_steps=10, resident_class=OneByOne)),
    )
    yield "`run`", lambda: command(f"run city --residents-per-zone {per_zone} --seed 0 {out} steps")
    yield "`evaluate` ", lambda: command("evaluate steps")
    yield "`report`", lambda: command(f"report steps {out} report")
    yield "`write_jsonl`", lambda: mt.export.write_jsonl(mt.Run.load("steps"), "visits.jsonl", overwrite=True)


def cpu_seconds(city, sample):
    seconds = {}
    for name, job in jobs(city, sample):
        gc.collect()
        start = time.process_time()
        job()
        seconds[name] = time.process_time() - start
    return seconds


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # of samples too small for all their contacts
    columns = {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for folder, title in CITIES.items():
            real_city(new_york().parent, folder).save("city", overwrite=True)
            city = mt.City.load("city")
            if not columns:
                cpu_seconds(city, SAMPLES["1×"])  # to import and compile
            for scale, sample in SAMPLES.items():
                columns[f"{title} {scale}"] = cpu_seconds(city, sample)
                print(pd.DataFrame(columns).round(2), flush=True)
    table = pd.DataFrame(columns)
    lines = [f"| Job | {' | '.join(table.columns)} |", "|---|" + "--:|" * len(table.columns)]
    lines += [f"| {name.strip()} | {' | '.join(f'{s:.1f}' for s in row)} |" for name, row in table.iterrows()]
    rewrite_blocks(Path(__file__).parents[1] / "docs" / "speed.md", {"corners": "\n".join(lines)})
