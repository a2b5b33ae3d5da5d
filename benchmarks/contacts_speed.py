"""People with one day's contacts per CPU second, beside SynthPops. It writes a table of docs/speed.md.

python benchmarks/contacts_speed.py PYTHON

SynthPops needs an environment of its own, with `synthpops`, `numpy<2`, `pandas<2.2` and `setuptools<80`, on
Python 3.11. PYTHON is its interpreter.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from manual import markdown, rewrite_blocks
from measuring import CITIES

# Each prints people per CPU second, after a small run that loads compiled code. Ours includes fitting the
# city, and prints two rates: without and with simulating the day on which the contacts are drawn.
SYNTHPOPS = """import time, synthpops as sp
seattle = dict(location="seattle_metro", state_location="Washington", country_location="usa")
sp.Pop(n=5_000, **seattle)
began = time.process_time()
sp.Pop(n=100_000, **seattle)
print(100_000 / (time.process_time() - began))
"""
OURS = """import sys, time
from dataclasses import replace
import mesa_tima as mt
from measuring import real_city
from mesa_tima.population import synthesise
def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began
def one_day(city, sample):
    model = mt.days.ClockedTIMA(city, sample=sample, n_days=1, rng=0)
    model.run_model()
    return model
one_day(mt.City.example(), 0.15).contacts.of_day(0)
city = real_city(sys.argv[1])
sample = min(int(sys.argv[2]) / city.zones.population.sum(), 1)
# A copy of the city shares nothing that was fitted for the other.
_, people_s = timed(lambda: synthesise(replace(city), sample=sample))
model, day_s = timed(lambda: one_day(city, sample))
_, contacts_s = timed(lambda: model.contacts.of_day(0))
print(*(len(model.population) / (seconds + contacts_s) for seconds in (people_s, day_s)))
"""


def rates(python, script, *arguments):
    command = [python, "-c", script, *map(str, arguments)]
    output = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True).stdout
    return [float(rate) for rate in output.splitlines()[-1].split()]


if __name__ == "__main__":
    (theirs,) = rates(Path(sys.argv[1]).absolute(), SYNTHPOPS)
    rows = {
        f"{n_people:,} people of {CITIES[name]}": [
            f"{rate / theirs:.0f}" for rate in rates(sys.executable, OURS, name, n_people)
        ]
        for name, n_people in (("buffalo", 100_000), ("nyc", 100_000), ("nyc", 900_000))
    }
    table = pd.DataFrame(rows, ["Times SynthPops", "With their timed day counted"]).T
    rewrite_blocks("speed.md", {"synthpops": markdown(table)})
