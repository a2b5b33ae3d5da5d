"""The comparison of day models on New York's check-ins, with the Ollama server that OLLAMA_HOST names.

python benchmarks/day_results.py MODEL TRAINED_MODEL OUT
"""

import sys
from functools import partial

from measuring import new_york

import mesa_tima as mt
from mesa_tima.llm import LLM

model, trained, out = sys.argv[1:]
data = new_york()
files = {"zones": "zones.parquet", "census": "census.csv", "pois": "pois.csv"}
city = mt.City.from_files(**{role: data / name for role, name in files.items()}, name="New York")
models = {each.label: each for each in map(mt.days.day_model, mt.days.DAY_MODELS)}
models["GAMS, trained"] = partial(mt.days.GAMS, city_llm=trained)
report = mt.days.compare_days(
    city,
    data / "checkins.csv.gz",
    models,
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
