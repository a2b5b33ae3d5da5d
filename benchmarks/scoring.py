"""Scoring steps and days on New York, calibration, 2 GB of weekly patterns, and segregation of 50,000 zones.

python benchmarks/scoring.py
python benchmarks/scoring.py 100 all    # only timed weeks, at these numbers of residents a zone
"""

import sys
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york, unit_s

# The worst case for memory: nothing but visitor counts, from homes that differ every week.
WRITE_PATTERNS = """import sys, numpy as np, pandas as pd, mesa_tima as mt
city, rng = mt.City.load(sys.argv[1]), np.random.default_rng(0)
entries = np.array([f'""{zone}"":4,' for zone in city.zones.zone], "S")
with open(sys.argv[2], "wb") as file:
    file.write(b"placekey,date_range_start,visitor_home_cbgs\\n")
    for week in pd.date_range("2019-01-07", periods=52, freq="7D").date:
        steps = rng.integers(1, len(entries) // 100, (len(city.pois), 100))
        homes = (rng.integers(len(entries), size=(len(steps), 1)) + steps.cumsum(axis=1)) % len(entries)
        for place, cell in zip(city.pois.poi_id, entries[homes]):
            file.write(f'{place},{week},"{{'.encode() + cell.tobytes()[:-1] + b'}"\\n')
        if file.tell() > 2e9:
            break
"""
READ = "import sys, mesa_tima as mt; mt.metrics.as_observed(sys.argv[2], sys.argv[1])"
SEGREGATION = """import numpy as np, pandas as pd, mesa_tima as mt
rng, home = np.random.default_rng(0), np.arange(50_000).repeat(150)
trips = pd.DataFrame({"home_zone": home, "poi_id": rng.integers(200_000, size=len(home)), "weight": 1.0})
mt.metrics.experienced_segregation(trips, pd.Series(rng.integers(1, 20_000, 50_000)))
"""
LOADED = """import sys, time, timeit, mesa_tima as mt
model = mt.TIMA(sys.argv[1], rng=0)
model.run_model()
for name, observed in {"alone": None, "against flows": sys.argv[2]}.items():
    seconds = min(timeit.repeat(lambda: mt.evaluate(model, observed), timer=time.process_time, number=1))
    print(f"mt.evaluate once loaded, {name}: {seconds:.2f} CPU s", file=sys.stderr)
"""


def score_days(nyc, city, folder, per_zone):
    run = folder / f"days-{per_zone}"
    measure(*MESA_TIMA, "days", "run", city, "--residents-per-zone", per_zone, "--out", run, repeats=1)
    print(f"A timed week at {per_zone} residents a zone:")
    for command, observed in [(["evaluate"], "flows.csv.gz"), (["days", "evaluate"], "checkins.csv.gz")]:
        cost = measure(*MESA_TIMA, *command, run, "--observed", nyc / observed, repeats=1)
        print(f"  {' '.join(command)} against {observed}: {cost}", flush=True)


def main(folder, day_sizes):
    nyc, city, run = new_york(), folder / "nyc", folder / "run"
    flows, patterns = nyc / "flows.csv.gz", folder / "patterns.csv"
    city_build(nyc, city)
    print(f"One unit: {unit_s():.2f} s", flush=True)
    for per_zone in day_sizes or [100]:
        score_days(nyc, city, folder, per_zone)
    if day_sizes:
        return

    measure(*MESA_TIMA, "run", city, "--seed", 42, "--out", run, repeats=1)
    measure("-c", LOADED, city, flows, repeats=1)
    for observed in (flows, nyc / "checkins.csv.gz"):
        print(
            f"evaluate against {observed.name}:", measure(*MESA_TIMA, "evaluate", run, "--observed", observed)
        )
    calibrate = "calibrate", city, "--observed", flows, "--out", folder / "calibration.json"
    print("calibrate:", measure(*MESA_TIMA, *calibrate, repeats=1))
    print("segregation of 50,000 zones and 7.5 million trips:", measure("-c", SEGREGATION, repeats=1))

    measure("-c", WRITE_PATTERNS, city, patterns, repeats=1)
    size = f"{patterns.stat().st_size / 1e9:.1f} GB of weekly patterns"
    print(f"read {size}:", measure("-c", READ, city, patterns, repeats=1))
    print(
        "  and evaluate against it:", measure(*MESA_TIMA, "evaluate", run, "--observed", patterns, repeats=1)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
