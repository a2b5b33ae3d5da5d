"""The comparison of day models on New York's check-ins, with the Ollama server that OLLAMA_HOST names.

python benchmarks/day_results.py MODEL OUT
"""

import sys

from measuring import new_york

import mesa_tima as mt
from mesa_tima.llm import LLM

model, out = sys.argv[1:]
data = new_york()
city = mt.City.from_files(zones=data / "zones.parquet", census=data / "census.csv", pois=data / "pois.csv")
report = mt.days.compare_days(
    city,
    data / "checkins.csv.gz",
    llm=LLM(model, concurrency=8, timeout_s=1800),
    streets=data / "streets.parquet",
    ablations=True,
    n_seeds=10,
    # Fewer than the baselines' defaults, which take hours on a CPU.
    n_patterns=3,
    reason_letters=40,
    out=out,
)
print(report)
