"""Speed of TIMA with a clock: beside fastmob's Ditras, in long and large runs, by step, and on a first run.

python benchmarks/day_engine.py [--everyone]

`--everyone` adds a week of all New Yorkers on two workers, which needs 4 GB of disk.
"""

import gc
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from measuring import MESA_TIMA, measure, new_york, unit_s

WEEK = "import sys, mesa_tima as mt; m = mt.days.ClockedTIMA(sys.argv[1], rng=0); m.run_model(); m.stays"
BATCH = """import sys, mesa, mesa_tima as mt
mesa.batch_run(mt.days.ClockedTIMA, {"city": [sys.argv[1]] * 4}, max_steps=1008, display_progress=False)
"""


def time_commands(data, folder):
    """Build New York into `folder`, and print the cost of whole commands."""
    city, output = folder / "nyc", ("--seed", 0, "--out", folder / "run", "--overwrite")
    tables = [f"--{name}={data / name}.csv" for name in ("census", "pois", "households", "jobs", "schools")]
    measure(*MESA_TIMA, "city", "build", "--zones", data / "zones.parquet", *tables, "--out", city, repeats=1)
    print(f"One unit: {unit_s():.2f} s")

    example = *MESA_TIMA, "days", "run", "example", *output
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "compiled")):
        first, later = measure(*example, repeats=1), measure(*example)
    print(
        f"The example: {later}; a first run takes {(first.seconds - later.seconds) / unit_s():.2f} units more"
    )

    run = *MESA_TIMA, "days", "run", city, *output
    print(f"A week at 10 residents a zone, in Python: {measure('-c', WEEK, city)}")
    print(f"The same by the command: {measure(*run)}", flush=True)
    print(f"Four such weeks by batch_run: {measure('-c', BATCH, city, repeats=1)}", flush=True)
    if "--everyone" in sys.argv:
        cost = measure(*run, "--residents-per-zone", "all", "--workers", 2, repeats=1)
        print(f"A week of everyone, on two workers: {cost}; {cost.cpu_seconds:.0f} CPU s", flush=True)


def ours(city, repeats=5, **settings):
    """Return the median trips per CPU second and seconds of `run_model()` and `stays`, and the residents."""
    import mesa_tima as mt

    costs = []
    for seed in range(repeats):
        gc.collect()
        model = mt.days.ClockedTIMA(city, rng=seed, **settings)
        start = time.process_time()
        model.run_model()
        n_trips = len(model.stays) - len(model.population)
        seconds = time.process_time() - start
        costs.append((n_trips / seconds, seconds, len(model.population)))
        del model
    return [statistics.median(each) for each in zip(*costs, strict=True)]


def microseconds_a_step(city, **settings):
    """Return the CPU time of one `step()`, over three days."""
    import mesa_tima as mt

    model = mt.days.ClockedTIMA(city, n_days=3, rng=0, **settings)
    start = time.process_time()
    while model.running:
        model.step()
    return 1e6 * (time.process_time() - start) / model.steps


def ditras(city, checkins):
    """Return its best trips per CPU second over several population sizes, over a week."""
    import pandas as pd
    from fastmob.core import Locations
    from fastmob.models import Ditras, MarkovDiaryGenerator

    visits = pd.read_csv(checkins, parse_dates=["local_time"])
    visits = visits.rename(columns={"user": "uid", "local_time": "datetime", "venue_id": "location"})
    diaries = MarkovDiaryGenerator()
    diaries.fit(visits.sort_values(["uid", "datetime"]), visits["uid"].nunique())
    relevance = city.zones.population.to_numpy(float)[city.pois.zone.cat.codes]
    places = {"tile_id": city.pois.index, "lat": city.pois.latitude, "lng": city.pois.longitude}
    locations = Locations.from_tessellation(pd.DataFrame(places | {"relevance": relevance}))
    week, rates = (pd.Timestamp("2024-01-01"), pd.Timestamp("2024-01-08")), []
    for n_agents in (100, 1000):
        start = time.process_time()
        rows = Ditras(diaries).generate(*week, locations, n_agents=n_agents, random_state=1)
        rates.append((len(rows.df) - n_agents) / (time.process_time() - start))
    return max(rates)


def time_in_python(data, saved_city):
    """Print the rates. The imports wait until now, since a command's peak memory would count them."""
    import mesa_tima as mt

    city = mt.City.load(saved_city)
    (rate, _, n_residents), peer = ours(city), ditras(city, data / "checkins.csv.gz")
    print(f"{n_residents:,} residents: {rate:,.0f} trips per CPU second")
    print(f"Ditras: {peer:,.0f} trips per CPU second, so ours is {rate / peer:,.0f}×", flush=True)
    _, seconds, n_residents = ours("example", n_days=365, residents_per_zone=3)
    print(f"{n_residents} residents for 365 days: {seconds:.2f} CPU s = {seconds / unit_s():.2f} units")
    small, large = microseconds_a_step("example", residents_per_zone=3), microseconds_a_step(city)
    print(f"One step(): {small:.0f} µs for those, {large:.0f} µs for New York at 10 a zone")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(new_york(), Path(scratch))
        time_in_python(new_york(), Path(scratch) / "nyc")
