"""How reading check-ins scales, and how far guessed homes are from real ones. Argument: the most rows."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from measuring import new_york

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.individuals import RESIDENCE
from mesa_tima.observed.timed.trajectories import Trajectories

TIME_ZONE = "America/New_York"


def home_errors_km(checkins: pd.DataFrame, city: mt.City) -> np.ndarray:
    """For the people who check in at a residence: how far their home moves when those rows are hidden."""
    at_residence = checkins["category"].str.fullmatch(RESIDENCE, case=False)
    is_known = checkins["user"].isin(checkins["user"][at_residence])
    real, guessed = (
        Trajectories.read(checkins[rows], city, min_visits=1).people["home_zone"].cat.codes
        for rows in (is_known, is_known & ~at_residence)
    )
    points = city.zones[["latitude", "longitude"]].to_numpy()
    return haversine_km(*points[real].T, *points[guessed].T)


def time_reading(checkins: pd.DataFrame, copies: int, city: mt.City, label: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "checkins.csv"
        with pyarrow.csv.CSVWriter(path, pa.Table.from_pandas(checkins).schema) as writer:
            for copy in range(copies):
                writer.write(pa.Table.from_pandas(checkins.assign(user=checkins["user"] + f"-{copy}")))
        start = time.process_time()
        Trajectories.read(path, city, time_zone=TIME_ZONE)
        seconds, n_rows = time.process_time() - start, copies * len(checkins)
    print(f"{label}, {n_rows:,} rows: {seconds:.2f} s of CPU, {1e6 * seconds / n_rows:.1f} µs a row")


def main() -> None:
    folder = new_york()
    city = mt.City.from_files(folder / "zones.parquet", folder / "census.csv", folder / "pois.csv")
    checkins = pd.read_csv(folder / "checkins.csv.gz", dtype=str)
    km = home_errors_km(checkins, city)
    print(
        f"Guessed homes of {len(km)} people: median error {np.median(km):.2f} km, mean {km.mean():.2f} km, "
        f"{(km < 1).mean():.0%} within 1 km"
    )
    utc = (
        pd.to_datetime(checkins["local_time"]).dt.tz_localize(TIME_ZONE, ambiguous=True).dt.tz_convert("UTC")
    )
    foursquare = checkins.drop(columns="local_time").assign(time=utc.dt.strftime("%a %b %d %H:%M:%S %z %Y"))
    max_rows = float(sys.argv[1]) if sys.argv[1:] else 1e7
    for copies in sorted(
        {1, round(max_rows / 10 / len(checkins)) or 1, round(max_rows / len(checkins)) or 1}
    ):
        time_reading(checkins, copies, city, "ISO local time")
    time_reading(foursquare, round(max_rows / 10 / len(checkins)) or 1, city, "Foursquare's UTC")


if __name__ == "__main__":
    main()
