"""Time and memory of `mesa-tima demo`, `compare` and `report`.

python benchmarks/report.py
"""

import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york


def main() -> None:
    data = new_york()
    with tempfile.TemporaryDirectory() as scratch:
        city, routine, pandemic, out = (Path(scratch, name) for name in ("nyc", "routine", "pandemic", "out"))
        city_build(data, city)
        for run in (routine, pandemic):
            measure(*MESA_TIMA, "run", city, "--priors", run.name, "--seed", 0, "--out", run, repeats=1)
        commands = {
            "report of two New York runs": ("report", routine, pandemic),
            "demo (16 runs)": ("demo",),
            "compare on New York's flows (16 runs)": ("compare", city, "--observed", data / "flows.csv.gz"),
        }
        for name, command in commands.items():
            cost = measure(*MESA_TIMA, *command, "--out", out, "--overwrite", repeats=1)
            print(f"{name}: {cost}, {cost.cpu_seconds:.1f} CPU s", flush=True)


if __name__ == "__main__":
    main()
