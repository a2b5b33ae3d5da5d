"""The GAMS paper's Table 1 and its epidemic table on New York's check-ins, with each model's times.

python benchmarks/day_results.py OUT [MODEL ...]

OUT gets the report, and tables.md with the tables of docs/day-results.md. It needs the train extra, and an
8-bit copy of SmolLM2-1.7B-Instruct on the server that OLLAMA_HOST names. After `source .ci/ollama.sh 1.7B`:

    echo FROM smollm2-1.7b > Modelfile && ollama create smollm2-1.7b-q8 -q q8_0
"""

import statistics
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import pandas as pd
from measuring import new_york

import mesa_tima as mt
from mesa_tima.llm import LLM

N_SEEDS = 3
# Far below the defaults, which take hours on a CPU.
PROMPTED = {"llm": LLM("smollm2-1.7b-q8", timeout_s=3000), "max_profiles": 3}
OPTIONS = {
    "gams": PROMPTED | {"streets": new_york() / "streets.parquet", "n_similar": 1},
    "copb": PROMPTED | {"reason_letters": 40},
    "llmob": PROMPTED | {"n_patterns": 3},
}
cpu_seconds = defaultdict(list)


def timed(model):
    """A subclass that notes the CPU time of making and running it."""

    class Timed(model):
        def __init__(self, *arguments, **settings):
            self._started = time.process_time()
            super().__init__(*arguments, **settings)

        def run_model(self):
            super().run_model()
            cpu_seconds[self.label].append(time.process_time() - self._started)

    return Timed


def times(report):
    """Later seeds reuse the fit, so the first seed's extra time is the fit's, unless it was stored."""
    rows = {}
    for label in report.table.index:
        first, *later = cpu_seconds[label][:N_SEEDS]
        generating, said = statistics.mean(later), report.diagnostics[label]
        rows[label] = {
            "Fitting, s": f"{said.get('fit_seconds', max(first - generating, 0)):.0f}",
            "Generating, s": f"{generating:.1f}",
            "Calls": f"{said['llm_calls']:.0f}" if "llm_calls" in said else "",
            "Waiting for them, s": f"{said['llm_seconds']:.0f}" if "llm_calls" in said else "",
        }
    return pd.DataFrame(rows).T


def markdown(cells):
    rows = [["", *cells.columns], ["---", *["--:"] * cells.shape[1]], *cells.itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


out, *names = sys.argv[1:]
data = new_york()
files = {role: data / f"{role}.csv" for role in ("census", "pois", "households", "jobs", "schools")}
city = mt.City.from_files(zones=data / "zones.parquet", **files, name="New York")
classes = {name: mt.days.day_model(name) for name in names or mt.days.DAY_MODELS}
models = {model.label: partial(timed(model), **OPTIONS.get(name, {})) for name, model in classes.items()}
report = mt.days.compare_days(
    city,
    data / "checkins.csv.gz",
    models,
    ablations="gams" in classes,
    n_seeds=N_SEEDS,
    out=out,
    overwrite=True,
)
tables = report.sections | {"times": times(report)}
text = "\n\n".join(
    [report.title, *(f"{name}\n\n{markdown(cells)}" for name, cells in tables.items()), *report.gaps]
)
(Path(out) / "tables.md").write_text(f"{text}\n", "utf-8")
print(text)
