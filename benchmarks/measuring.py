"""What the benchmarks share: timing a command, and the unit in which times are given."""

import functools
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import mesa_tima as mt

MESA_TIMA = ("-c", "import sys; from mesa_tima.cli import main; sys.exit(main())")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the largest single process. Linux counts the caller's too, so keep the caller small.

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s = {self.seconds / unit_s():.2f} units, peak {self.peak_gb:.2f} GB"


def new_york() -> Path:
    folder = Path(__file__).resolve().parents[2] / "shared" / "data" / "nyc"
    if not folder.is_dir():
        print(f"Skipped: the New York data is not in {folder}")
        sys.exit()
    return folder


def new_york_city() -> mt.City:
    """Build New York with its households, jobs and schools."""
    data = new_york()
    tables = {name: data / f"{name}.csv" for name in ("households", "jobs", "schools")}
    files = (data / name for name in ("zones.parquet", "census.csv", "pois.csv"))
    return mt.City.from_files(*files, name="New York", **tables)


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


def city_build(data: Path, out: Path, repeats: int = 1) -> Cost:
    """Build the city whose files are in `data`."""
    files = [f"--{Path(name).stem}={data / name}" for name in ("zones.parquet", "census.csv", "pois.csv")]
    return measure(*MESA_TIMA, "city", "build", *files, "--out", out, "--overwrite", repeats=repeats)


def rewrite_blocks(page: Path, blocks: dict[str, str]) -> None:
    """Put each text between its `<!-- name -->` and the next `<!-- end -->` of a page of the manual."""
    text = page.read_text("utf-8")
    for name, content in blocks.items():
        opening = f"<!-- {name} -->\n"
        text, n_found = re.subn(
            f"{opening}.*?<!-- end -->", f"{opening}\n{content}\n\n<!-- end -->", text, flags=re.S
        )
        if n_found != 1:
            sys.exit(f"{page} must have one block named {name!r}.")
    page.write_text(text, "utf-8")
