"""Look for slow corners: the CPU seconds of each job in three cities, at two sizes ten times apart.

python benchmarks/corners.py

It writes docs/reference/timings.md, and fails if a public function or a command is part of no job.
"""

import contextlib
import cProfile
import gc
import inspect
import os
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from corner_inputs import instant_server, write_inputs
from corner_jobs import GROUPS, Case
from manual import markdown, rewrite_blocks
from measuring import CITIES, city_files

import mesa_tima as mt
from mesa_tima.cli import load_commands

# The share of the people who are simulated, and the number whose trajectories are known.
SIZES = {"1×": (0.003, 100), "10×": (0.03, 1000)}
# commands.py times `demo`, and page_redraw.py `app`. The others wait for the network or for torch.
TIMED_ELSEWHERE = {"demo", "app", "fetch", "train"}


def cpu_clock_s():
    """Return the CPU time of this process and of its finished workers."""
    return sum(os.times()[:4])


def cpu_seconds(folder, size, host):
    """Time every job in a new working folder, with an empty cache of replies."""
    files = city_files(folder)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["MESA_TIMA_CACHE"] = str(Path(scratch, "cache"))
        mt.City.from_files(**files).save("city")
        case = Case(mt.City.load("city"), files, *size, host)
        write_inputs(case.city, case.per_zone, case.n_tracked)
        seconds = {}
        for group, jobs in GROUPS.items():
            for name, job in jobs(case):
                gc.collect()
                start = cpu_clock_s()
                job()
                seconds[group, name] = cpu_clock_s() - start
                print(f"{folder} {case.sample:<6}{seconds[group, name]:6.2f}  {group}: {name}", flush=True)
    return seconds


def commands_of(app):
    if app.default_command:
        yield app.default_command
    for name in app:
        if not name.startswith("-"):
            yield from commands_of(app[name])


def never_called(profile):
    """Name the public functions and the commands that did not run under a profiler."""
    faces = mt, mt.days, mt.export, mt.metrics, mt.viz
    public = [getattr(face, name) for face in faces for name in face.__all__]
    functions = [inspect.unwrap(each) for each in [*public, *commands_of(load_commands())]]
    called = {entry.code for entry in profile.getstats()}
    missed = {each.__name__ for each in functions if inspect.isfunction(each) and each.__code__ not in called}
    return sorted(missed - TIMED_ELSEWHERE)


def main():
    warnings.filterwarnings("ignore", "So few residents")
    os.environ["MESA_TIMA_THREADS"] = "1"
    with instant_server() as server:
        with cProfile.Profile() as profile:  # this pass also imports and compiles
            cpu_seconds("buffalo", SIZES["1×"], server.host)
        if missed := never_called(profile):
            sys.exit(f"No job calls {', '.join(missed)}.")
        columns = {
            f"{title} {scale}": cpu_seconds(folder, size, server.host)
            for folder, title in reversed(CITIES.items())
            for scale, size in SIZES.items()
        }
    jobs = list(columns["New York 1×"])
    table = pd.DataFrame(columns).reindex(jobs).map("{:.1f}".format, na_action="ignore")
    parts = [f"### {group}\n\n{markdown(table.loc[group], 'Job')}" for group in GROUPS]
    rewrite_blocks("reference/timings.md", {"corners": "\n\n".join(parts)})


if __name__ == "__main__":
    main()
