"""Time and memory of `mesa-tima city build`, on New York and on ten New Yorks, and of streaming a large CSV.

python benchmarks/city_build.py ../shared/data/nyc [--csv-gb 2]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

COPIES = 10
PLACES = 500_000
STREAM = """import sys
from mesa_tima.tables import read_table_batches
for batch in read_table_batches(sys.argv[1], ["placekey", "visitor_home_cbgs"]):
    batch.text("visitor_home_cbgs")
"""


def measure(*arguments: object, repeats: int = 3) -> tuple[float, float]:
    """The median seconds and the peak GB of a Python command."""
    seconds, peak_gb = [], 0.0
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {arguments}")
        seconds.append(time.perf_counter() - start)
        peak_gb = max(peak_gb, usage.ru_maxrss / 2**20)
    return statistics.median(seconds), peak_gb


def build(folder: Path, out: Path) -> tuple[float, float]:
    files = [
        "--zones",
        folder / "zones.parquet",
        "--census",
        folder / "census.csv",
        "--pois",
        folder / "pois.csv",
    ]
    command = "import sys; from mesa_tima.cli import main; sys.exit(main())"
    return measure("-c", command, "city", "build", *files, "--out", out, "--overwrite")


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


def write_patterns(path: Path, gigabytes: float) -> None:
    """A table like Advan's weekly patterns, whose bulk is long JSON cells."""
    homes = json.dumps({str(360610001001 + n): 4 for n in range(300)}).replace('"', '""')
    with path.open("w") as file:
        file.write("placekey,visitor_home_cbgs\n")
        file.writelines(f'p{n},"{homes}"\n' for n in range(int(gigabytes * 2**30 / len(homes))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nyc", type=Path, help="folder with zones.parquet, census.csv and pois.csv")
    parser.add_argument("--csv-gb", type=float, default=2.0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_copies, arguments.nyc, folder).result()
        unit = 3 * measure("-c", "import mesa_geo")[0]
        one, one_gb = build(arguments.nyc, folder / "city")
        ten, ten_gb = build(folder, folder / "city")
        write_patterns(folder / "patterns.csv", arguments.csv_gb)
        stream, stream_gb = measure("-c", STREAM, folder / "patterns.csv", repeats=1)
    print(f"One unit: {unit:.1f} s")
    print(f"New York: {one:.1f} s, {one / unit:.2f} units (target 1), {one_gb:.2f} GB")
    print(f"Ten New Yorks: {ten:.1f} s, {ten / one:.1f}× (target 12), {ten_gb:.2f} GB (target 4)")
    print(f"Streaming {arguments.csv_gb:g} GB of CSV: {stream:.1f} s, {stream_gb:.2f} GB")
    if one > unit or ten > 12 * one or ten_gb > 4:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
