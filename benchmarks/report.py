"""Time and memory of `mesa-tima demo`, `what-if`, `compare` and `report`.

python benchmarks/report.py
"""

import os
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, measure, new_york

SHOP = '[[new_place]]\nkind = "supermarket"\nlatitude = 40.6665\nlongitude = -73.9105\n'


def main() -> None:
    flows = new_york() / "flows.csv.gz"
    with tempfile.TemporaryDirectory() as scratch:
        city, run, shop, out = (Path(scratch, name) for name in ("nyc", "run", "shop.toml", "out"))
        shop.write_text(SHOP)
        # In a process of its own, since this one's memory would count towards every peak.
        build = f"import measuring; measuring.new_york_city().save({str(city)!r})"
        measure("-c", f"import sys; sys.path.append({str(Path(__file__).parent)!r}); {build}", repeats=1)
        measure(*MESA_TIMA, "run", city, "--residents-per-zone", 100, "--seed", 0, "--out", run, repeats=1)

        def timed(name: str, *command: object) -> None:
            cost = measure(*MESA_TIMA, *command, "--out", out, "--overwrite", repeats=1)
            print(f"{name}: {cost}, {cost.cpu_seconds:.1f} CPU s", flush=True)

        timed("report of 622,500 residents", "report", run)
        timed("compare on New York's flows (16 runs)", "compare", city, "--observed", flows)
        os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "compiled"))
        timed("demo, from an empty compile cache", "demo")
        timed("demo", "demo")
        timed("what-if on New York, pandemic", "what-if", city, "--scenario", "pandemic")
        timed("what-if on New York, a new shop", "what-if", city, "--scenario", shop)


if __name__ == "__main__":
    main()
