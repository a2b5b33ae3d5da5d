"""Time and memory of `mesa-tima city build`, on New York and on ten New Yorks, and of streaming a large CSV.

python benchmarks/city_build.py
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import city_build, measure, new_york, unit_s

COPIES = 10
CSV_GB = 2
PLACES = 500_000
STREAM = """import sys
from mesa_tima.files.tables import read_table_batches
for batch in read_table_batches(sys.argv[1], ["placekey", "visitor_home_cbgs"]):
    batch.text("visitor_home_cbgs")
"""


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
    nyc = new_york()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_copies, nyc, folder).result()
        one, ten = (city_build(data, folder / "city", repeats=3) for data in (nyc, folder))
        print(f"New York: {one} (target 1 unit)")
        print(f"Ten New Yorks: {ten}, {ten.seconds / one.seconds:.1f}× the time (targets 12× and 4 GB)")
        write_patterns(folder / "patterns.csv", CSV_GB)
        print(f"Streaming {CSV_GB} GB of CSV: {measure('-c', STREAM, folder / 'patterns.csv', repeats=1)}")
    if one.seconds > unit_s() or ten.seconds > 12 * one.seconds or ten.peak_gb > 4:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
