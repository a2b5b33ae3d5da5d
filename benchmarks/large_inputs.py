"""Time and memory on large inputs: ten New Yorks, 2 GB of weekly patterns, and 10 million check-ins.

python benchmarks/large_inputs.py

It writes a table of docs/speed.md.
"""

import contextlib
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from manual import rewrite_blocks
from measuring import city_build, cost_table, measure, new_york

COPIES = 10
PLACES = 500_000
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
WRITE_CHECKINS = """import sys, pandas as pd, pyarrow as pa, pyarrow.csv
checkins = pd.read_csv(sys.argv[1], dtype=str)
with pyarrow.csv.CSVWriter("checkins.csv", pa.Table.from_pandas(checkins).schema) as writer:
    for copy in range(round(1e7 / len(checkins))):
        writer.write(pa.Table.from_pandas(checkins.assign(user=checkins["user"] + f"-{copy}")))
"""
READ_CHECKINS = "import mesa_tima as mt; mt.days.Trajectories.read('checkins.csv', mt.City.load('nyc'))"


def write_copies(nyc: Path, folder: Path) -> None:
    """New York ten times side by side, each copy with a state code of its own."""
    import geopandas as gpd
    import pandas as pd

    zones = gpd.read_parquet(nyc / "zones.parquet")
    census = pd.read_csv(nyc / "census.csv", dtype={"GEOID": str})
    pois = pd.read_csv(nyc / "pois.csv").sample(PLACES // COPIES, replace=True, random_state=0)
    copies = [
        (
            zones.assign(
                GEOID=f"{30 + i}" + zones.GEOID.str[2:],
                INTPTLON=zones.INTPTLON.astype(float) - i,
                geometry=zones.translate(-i),
            ),
            census.assign(GEOID=f"{30 + i}" + census.GEOID.str[2:]),
            pois.assign(poi_id=[f"{i}-{n}" for n in range(len(pois))], longitude=pois.longitude - i),
        )
        for i in range(COPIES)
    ]
    zones, census, pois = (pd.concat(tables, ignore_index=True) for tables in zip(*copies, strict=True))
    zones.to_parquet(folder / "zones.parquet")
    census.to_csv(folder / "census.csv", index=False)
    pois.to_csv(folder / "pois.csv", index=False)


def build(folder, out):
    return city_build(
        {Path(name).stem: folder / name for name in ("zones.parquet", "census.csv", "pois.csv")}, out
    )


def costs():
    # Inputs are written by other processes, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_copies, new_york(), Path.cwd()).result()
    yield "`city build` of ten New Yorks", build(Path(), "ten")
    build(new_york(), "nyc")
    measure("-c", WRITE_PATTERNS, "nyc", "patterns.csv", repeats=1)
    yield "Reading 2 GB of weekly patterns", measure("-c", READ, "nyc", "patterns.csv", repeats=1)
    measure("-c", WRITE_CHECKINS, new_york() / "checkins.csv.gz", repeats=1)
    yield "Reading 10 million check-ins", measure("-c", READ_CHECKINS, repeats=1)
    yield "Segregation of 50,000 zones", measure("-c", SEGREGATION, repeats=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        rewrite_blocks("speed.md", {"large inputs": cost_table(costs())})
