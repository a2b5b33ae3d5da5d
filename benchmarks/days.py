"""Whole commands of the paper's day models on New York. The language model is a server that answers at once.

python benchmarks/days.py
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import MESA_TIMA, city_build, measure, new_york, unit_s

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ollama_stub import OllamaStub, at_random

QUESTIONS = "import sys, mesa_tima as mt; mt.days.place_questions(*sys.argv[1:])"


def main(folder, server):
    nyc, city = new_york(), folder / "nyc"
    checkins, streets = nyc / "checkins.csv.gz", nyc / "streets.parquet"
    os.environ["MESA_TIMA_CACHE"] = str(folder / "cache")
    city_build(nyc, city)
    print(f"One unit: {unit_s():.2f} s")

    output = "--out", folder / "run", "--overwrite"
    asking = "--trajectories", checkins, "--llm", "stub", "--host", server.host
    options = {
        "timegeo": ("--trajectories", checkins),
        "template": ("--trajectories", checkins),
        "copb": asking,
        "llmob": asking,
        "gams": (*asking, "--streets", streets),
    }
    for model, own in options.items():
        server.requests.clear()
        run = (*MESA_TIMA, "days", "run", city, "--model", model, "--seed", 42, *own, *output)
        first = measure(*run, repeats=1)
        print(
            f"{model}: {measure(*run)}; the first, with {len(server.requests):,} calls: {first}", flush=True
        )
    print("evaluate:", measure(*MESA_TIMA, "days", "evaluate", folder / "run", "--observed", checkins))
    compare = "days", "compare", city, "--trajectories", checkins, "--out", folder / "comparison"
    print("compare, without a language model:", measure(*MESA_TIMA, *compare, repeats=1))
    print("10,000 questions:", measure("-c", QUESTIONS, city, streets))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, OllamaStub(at_random) as stub:
        main(Path(scratch), stub)
