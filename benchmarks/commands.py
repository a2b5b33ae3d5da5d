"""Whole commands on New York: a run, sweeps, and with --everyone a week of all 8.4 million, of both kinds.

python benchmarks/commands.py [--everyone]
"""

import sys
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york, unit_s

LOOP = """import sys, mesa_tima as mt
for seed in range(20):
    model = mt.TIMA(sys.argv[1], rng=seed)
    model.run_model()
    model.datacollector.get_model_vars_dataframe()
"""
BATCH = """import sys, mesa, mesa_tima as mt
cities = [sys.argv[1]] * 20
mesa.batch_run(mt.TIMA, {"city": cities}, number_processes=int(sys.argv[2]), display_progress=False)
"""


def main(folder):
    nyc, city = new_york(), folder / "nyc"
    city_build(nyc, city)
    run = (*MESA_TIMA, "run", city, "--seed", 42, "--out", folder / "run", "--overwrite")
    measure("-c", LOOP.replace("20", "1"), city, repeats=1)  # compile
    print(f"One unit: {unit_s():.2f} s")
    print("--help:", measure(*MESA_TIMA, "--help"))
    print("run:", measure(*run, repeats=5))

    loop = measure("-c", LOOP, city, repeats=1)
    print("20 runs in a loop:", loop)
    (folder / "grid.toml").write_text(f'city = "nyc"\nseeds = {[*range(20)]}')
    sweeps = {
        "batch_run, one process": ("-c", BATCH, city, 1),
        "batch_run, two processes": ("-c", BATCH, city, 2),
        "mesa-tima sweep": (*MESA_TIMA, "sweep", folder / "grid.toml", "--out", folder / "table.csv"),
    }
    for name, command in sweeps.items():
        cost = measure(*command, repeats=1)
        busy = cost.cpu_seconds / cost.seconds
        print(f"{name}: {cost}; {cost.seconds / loop.seconds:.2f}× the loop, {busy:.2f} cores busy")

    if "--everyone" in sys.argv:
        print("everyone:", measure(*run, "--residents-per-zone", "all", repeats=1))
        print(f"  {sum(file.stat().st_size for file in folder.glob('run/**/*')) / 1e9:.1f} GB on disk")
        evaluate = (*MESA_TIMA, "evaluate", folder / "run", "--observed", nyc / "flows.csv.gz")
        print("  evaluate:", measure(*evaluate, repeats=1))
        timed = (*MESA_TIMA, "days", *run[len(MESA_TIMA) :], "--residents-per-zone", "all")
        print("everyone's timed week:", measure(*timed, repeats=1))
        print(f"  {sum(file.stat().st_size for file in folder.glob('run/**/*')) / 1e9:.1f} GB on disk")
        print("  evaluate:", measure(*evaluate, repeats=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
