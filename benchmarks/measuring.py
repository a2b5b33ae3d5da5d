"""What the benchmarks share: timing a command, and the unit in which times are given."""

import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import mesa_tima as mt

MESA_TIMA = ("-c", "import sys; from mesa_tima.cli import main; sys.exit(main())")
CITIES = {"nyc": "New York", "buffalo": "Buffalo", "leeds": "Leeds"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the largest single process. Linux counts the caller's too, so keep the caller small.


def new_york() -> Path:
    folder = Path(__file__).resolve().parents[2] / "shared" / "data" / "nyc"
    if not folder.is_dir():
        print(f"Skipped: the New York data is not in {folder}")
        sys.exit()
    return folder


def city_files(name: str) -> dict[str, Path]:
    """Find all the tables that there are for one of `CITIES`. Commutes serve as a jobs table."""
    folder = new_york().parent / name
    if name == "nyc":
        files = {role: folder / f"{role}.csv" for role in ("census", "pois", "households", "jobs", "schools")}
    else:
        files = {role: folder / f"{role}.csv.gz" for role in ("census", "pois")}
        files["jobs"] = folder / "commutes.csv.gz"
    return {"zones": folder / "zones.parquet"} | files


def real_city(name: str = "nyc") -> mt.City:
    return mt.City.from_files(**city_files(name), name=CITIES[name])


def measure(*arguments: object, repeats: int = 3) -> Cost:
    """The median times and the peak memory of `python ARGUMENTS`, with its workers."""
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {arguments}")
        costs.append(
            (time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024e-9)
        )
    seconds, cpu_seconds, peaks_gb = zip(*costs, strict=True)
    return Cost(statistics.median(seconds), statistics.median(cpu_seconds), max(peaks_gb))


@functools.cache
def unit_s() -> float:
    """Three imports of Mesa-Geo, which makes times comparable between machines."""
    return 3 * measure("-c", "import mesa_geo", repeats=5).seconds


def command(*arguments: object, repeats: int = 1) -> Cost:
    """Measure `mesa-tima ARGUMENTS`."""
    return measure(*MESA_TIMA, *arguments, repeats=repeats)


def cost_table(costs: Iterable[tuple[str, Cost]]) -> str:
    """Write each task's cost in Markdown, and print it as it comes."""
    lines = [f"| Task | Units of {unit_s():.1f} s | CPU s | GB |", "|---|--:|--:|--:|"]
    for task, (seconds, cpu_seconds, peak_gb) in costs:
        lines.append(f"| {task} | {seconds / unit_s():.2f} | {cpu_seconds:.1f} | {peak_gb:.1f} |")
        print(lines[-1], flush=True)
    return "\n".join(lines)


def city_build(files: dict[str, Path], out: Path, repeats: int = 1) -> Cost:
    """Build a city by the command, which keeps this process small."""
    options = [f"--{role}={path}" for role, path in files.items()]
    return command("city", "build", *options, "--out", out, "--overwrite", repeats=repeats)
