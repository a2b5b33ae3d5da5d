"""The speed of people and contacts: against SynthPops, and for one day of all New Yorkers.

    python benchmarks/contacts_speed.py [--synthpops PYTHON] [--run RUN]

SynthPops needs an environment of its own, with `synthpops`, `numpy<2`, `pandas<2.2` and `setuptools<80`; PYTHON
is its interpreter. RUN is a saved week of everyone, from `mesa-tima days run nyc --sample 1`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measuring import measure, new_york, unit_s

# Each prints people per CPU second, after a small run that loads compiled code.
SYNTHPOPS = """import time, synthpops as sp
seattle = dict(location="seattle_metro", state_location="Washington", country_location="usa")
sp.Pop(n=5_000, **seattle)
began = time.process_time()
sp.Pop(n=100_000, **seattle)
print(100_000 / (time.process_time() - began))
"""
OURS = """import sys, time
import mesa_tima as mt
from people import real_city
def one_day(city, sample):
    model = mt.days.ClockedTIMA(city, sample=sample, n_days=1, rng=0)
    model.run_model()
    model.contacts.of_day(0)
    return len(model.population)
one_day(mt.City.example(), 0.15)
city = real_city(sys.argv[1], sys.argv[2])
began = time.process_time()
n_people = one_day(city, min(int(sys.argv[3]) / city.zones.population.sum(), 1))
print(n_people / (time.process_time() - began))
"""
EVERYONE = """import sys
import mesa_tima as mt
n_pairs = sum(len(batch) for batch in mt.Contacts(mt.Run.load(sys.argv[1])).batches(1))
print(f"{n_pairs:,} pairs", file=sys.stderr)
"""


def rate(python, script, *arguments):
    command = [python, "-c", script, *map(str, arguments)]
    output = subprocess.run(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True).stdout
    return float(output.split()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--synthpops", type=Path)
    parser.add_argument("--run")
    options = parser.parse_args()
    if options.synthpops:
        theirs = rate(options.synthpops.absolute(), SYNTHPOPS)
        print(f"SynthPops, 100,000 people of Seattle: {theirs:,.0f} people per CPU second")
        for name, n_people in (
            ("buffalo", 100_000),
            ("buffalo", 900_000),
            ("nyc", 100_000),
            ("nyc", 900_000),
        ):
            ours = rate(sys.executable, OURS, new_york().parent, name, n_people)
            print(f"mesa-tima, {n_people:,} people of {name}: {ours:,.0f} = {ours / theirs:.0f}×")
    if options.run:
        cost = measure("-c", EVERYONE, options.run, repeats=1)
        print(
            f"One day's contacts of everyone: {cost}; {cost.cpu_seconds:.1f} CPU s; a unit is {unit_s():.1f} s"
        )
