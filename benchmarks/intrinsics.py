"""What each low-level device in the engine is worth: TIMA's CPU time with plain Numba in its place.

python benchmarks/intrinsics.py

It writes a table of docs/speed.md.
"""

import os
import subprocess
import sys
import tempfile
import time

import numba
import numpy as np
import pandas as pd
from manual import markdown, rewrite_blocks
from measuring import new_york

from mesa_tima.engine import jit, vectors

WIDTH = vectors.WIDTH


def no_prefetch(array, flat_index):
    pass


def count_equal(array, start, value):
    row, first = divmod(start, array.shape[1])
    n = 0
    for i in range(first, first + WIDTH):
        n += array[row, i] == value
    return n


def count_up_to(sums, start, limit):
    n = 0
    for i in range(start, start + WIDTH):
        n += sums[i] <= limit
    return n


def accumulate(weights, sums, start, carry):
    for i in range(start, start + WIDTH):
        carry += weights[i]
        sums[i] = carry
    return carry


def replace(*names):
    plain = {"prefetch": no_prefetch, "count_equal": count_equal, "count_up_to": count_up_to}
    for name in names:
        function = (plain | {"accumulate": accumulate})[name]
        setattr(jit if name == "prefetch" else vectors, name, jit.inlined(function))


def count_references():
    jit.kernel = numba.njit(nogil=True, error_model="numpy")
    jit.inlined = numba.njit(forceinline=True, error_model="numpy")


def allocate():
    """Arrays in place of the stack need reference counts, and plain loops over them."""
    count_references()
    replace("count_up_to", "accumulate")
    jit.on_stack = jit.inlined(lambda length, number_type: np.empty(length, number_type))
    jit.after = jit.inlined(lambda array, n_items: array[n_items:])


VARIANTS = {
    "as it is": lambda: None,
    "without `prefetch`": lambda: replace("prefetch"),
    "without `count_equal`": lambda: replace("count_equal"),
    "without `count_up_to`": lambda: replace("count_up_to"),
    "without `accumulate`": lambda: replace("accumulate"),
    "with reference counts": count_references,
    "without forced inlining": lambda: setattr(jit, "inlined", numba.njit(_nrt=False, error_model="numpy")),
    "without `on_stack`": allocate,
}


def serve(variant, city_folder):
    """Time one week each time that a line is read."""
    VARIANTS[variant]()
    import mesa_tima as mt

    for _ in sys.stdin:
        model = mt.TIMA(city_folder, rng=1)
        started = time.process_time()
        for step in range(1, 51):
            model.movement.advance_all(step)
        print(time.process_time() - started, flush=True)


def main():
    import mesa_tima as mt

    data = new_york()
    with tempfile.TemporaryDirectory() as scratch:
        mt.City.from_files(data / "zones.parquet", data / "census.csv", data / "pois_paper.csv").save(
            f"{scratch}/nyc"
        )
        workers = {
            variant: subprocess.Popen(
                [sys.executable, __file__, variant, f"{scratch}/nyc"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/{number}", "MESA_TIMA_THREADS": "1"},
            )
            for number, variant in enumerate(VARIANTS)
        }
        # The variants take turns, so that a busy machine slows them alike.
        best_s = dict.fromkeys(VARIANTS, np.inf)
        for _ in range(6):
            for variant, worker in workers.items():
                print(file=worker.stdin, flush=True)
                best_s[variant] = min(best_s[variant], float(worker.stdout.readline()))
        for worker in workers.values():
            worker.communicate()
    ratios = (pd.Series(best_s) / best_s["as it is"]).drop("as it is").rename(str.capitalize)
    rewrite_blocks("speed.md", {"devices": markdown(ratios.map("{:.2f}".format).to_frame("Times as long"))})


if __name__ == "__main__":
    serve(*sys.argv[1:]) if sys.argv[1:] else main()
