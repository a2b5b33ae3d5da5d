"""Time and memory for all 8.4 million New Yorkers: a week of each kind, its scores and its exports.

python benchmarks/everyone.py

It writes a table of docs/speed.md, and needs the `dask` extra and 10 GB of disk.
"""

import contextlib
import tempfile
from pathlib import Path

from manual import rewrite_blocks
from measuring import city_build, city_files, command, cost_table, new_york

EXPORTS = {
    "trips": "trips.parquet",
    "od": "od.parquet",
    "presence": "presence.parquet",
    "contacts": "contacts.parquet",
    "matsim": "plans.xml.gz",
}


def costs():
    city_build(city_files("nyc"), Path("nyc"))
    everyone = "nyc", "--residents-per-zone", "all", "--workers", 2, "--seed", 0, "--out"
    flows = "--observed", new_york() / "flows.csv.gz"
    yield "A timed week, on two workers", command("days", "run", *everyone, "days")
    yield "Its `evaluate` on flows", command("evaluate", "days", *flows)
    for table, file in EXPORTS.items():
        yield f"`export {table}` of one day", command("export", "days", table, "--day", 1, "--out", file)
        Path(file).unlink()
    yield "A week of step TIMA, on two workers", command("run", *everyone, "steps")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        rewrite_blocks("speed.md", {"everyone": cost_table(costs())})
