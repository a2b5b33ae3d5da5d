"""Time and peak memory of each export: `python benchmarks/exports.py [RUN ...] [--only trips.csv ...]`.

Without a run, it makes a New York week at samples of 0.01 and 0.1, and a step run for the JSON Lines.
Each file is deleted once measured. For a whole city, give its run folder, and a disk with room as --scratch.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york

# The name of each file, and the arguments that write it.
EXPORTS = {
    "trips.parquet": ["trips"],
    "trips.csv": ["trips"],
    "trips.csv.gz": ["trips", "--day", "1"],
    "od.parquet": ["od"],
    "zones.parquet": ["presence"],
    "places.parquet": ["presence", "--level", "place"],
    "contacts.parquet": ["contacts", "--day", "1"],
    "plans.xml.gz": ["matsim", "--day", "1"],
}
JSON_LINES = """
import sys, time
import mesa_tima as mt

for _ in range(2):  # the first pays for what is loaded once
    start = time.process_time()
    model = mt.TIMA(sys.argv[1], rng=1)
    model.run_model()
    model.visits
    ran = time.process_time()
    mt.export.write_jsonl(model, sys.argv[2], overwrite=True)
    written = time.process_time()
print(f"write_jsonl: {written - ran:.2f} CPU s, against {ran - start:.2f} for its run", file=sys.stderr)
"""


def measure_exports(run, names, folder):
    print(f"{run.name}\n{'':<32}{'CPU s':>8}{'wall s':>8}{'peak GB':>9}{'file MB':>9}")
    for name in names:
        out = folder / name
        cost = measure(*MESA_TIMA, "export", run, *EXPORTS[name], "--out", out, repeats=1)
        label = f"{name}{', one day' if '--day' in EXPORTS[name] else ''}"
        figures = (
            f"{cost.cpu_seconds:8.1f}{cost.seconds:8.1f}{cost.peak_gb:9.2f}{out.stat().st_size / 1e6:9.0f}"
        )
        print(f"{label:<32}{figures}", flush=True)
        out.unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="day runs of equal weights and two days or more")
    parser.add_argument("--only", nargs="+", choices=EXPORTS, default=list(EXPORTS))
    parser.add_argument("--scratch", help="the folder to write in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        folder, runs = Path(scratch), options.runs
        if not runs:
            city_build(new_york(), folder / "nyc")
            measure("-c", JSON_LINES, folder / "nyc", folder / "visits.jsonl", repeats=1)
            for sample in (0.01, 0.1):
                runs.append(folder / f"sample {sample}")
                arguments = (
                    "days",
                    "run",
                    folder / "nyc",
                    "--sample",
                    sample,
                    "--seed",
                    1,
                    "--out",
                    runs[-1],
                )
                measure(*MESA_TIMA, *arguments, repeats=1)
        for run in runs:
            measure_exports(run, options.only, folder)


if __name__ == "__main__":
    main()
