"""The speed of people and contacts: against SynthPops, and for one day of all New Yorkers.

    python benchmarks/contacts_speed.py [--synthpops PYTHON] [--run RUN]

SynthPops needs an environment of its own, with `synthpops`, `numpy<2`, `pandas<2.2` and `setuptools<80`, on
Python 3.11; PYTHON is its interpreter. RUN is a saved run of everyone, from
`mesa-tima days run nyc --sample 1`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measuring import measure, new_york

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
from people import real_city
from mesa_tima.population import synthesise
def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began
def one_day(city, sample):
    model = mt.days.ClockedTIMA(city, sample=sample, n_days=1, rng=0)
    model.run_model()
    return model
one_day(mt.City.example(), 0.15).contacts.of_day(0)
city = real_city(sys.argv[1], sys.argv[2])
sample = min(int(sys.argv[3]) / city.zones.population.sum(), 1)
# A copy of the city shares nothing that was fitted for the other.
_, people_s = timed(lambda: synthesise(replace(city), sample=sample))
model, day_s = timed(lambda: one_day(city, sample))
_, contacts_s = timed(lambda: model.contacts.of_day(0))
print(*(len(model.population) / (seconds + contacts_s) for seconds in (people_s, day_s)))
"""
EVERYONE = """import sys
import mesa_tima as mt
n_pairs = sum(len(batch) for batch in mt.Contacts(mt.Run.load(sys.argv[1])).batches(0))
print(f"{n_pairs:,} pairs", file=sys.stderr)
"""


def rates(python, script, *arguments):
    command = [python, "-c", script, *map(str, arguments)]
    output = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True).stdout
    return [float(rate) for rate in output.splitlines()[-1].split()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--synthpops", type=Path)
    parser.add_argument("--run")
    options = parser.parse_args()
    if options.synthpops:
        (theirs,) = rates(options.synthpops.absolute(), SYNTHPOPS)
        print(f"SynthPops, 100,000 people of Seattle: {theirs:,.0f} people per CPU second")
        for name, n_people in (
            ("buffalo", 100_000),
            ("buffalo", 900_000),
            ("nyc", 100_000),
            ("nyc", 900_000),
        ):
            ours = rates(sys.executable, OURS, new_york().parent, name, n_people)
            alone, with_day = (f"{rate:,.0f} = {rate / theirs:.0f}×" for rate in ours)
            print(f"mesa-tima, {n_people:,} people of {name}: {alone}; with their timed day {with_day}")
    if options.run:
        cost = measure("-c", EVERYONE, options.run, repeats=1)
        print(f"One day's contacts of everyone: {cost}; {cost.cpu_seconds:.1f} CPU s")
