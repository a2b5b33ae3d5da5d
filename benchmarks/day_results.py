"""The GAMS paper's Table 1 and its epidemic table on New York's check-ins, with each model's times.

python benchmarks/day_results.py OUT

It writes the tables of docs/day-results.md, and the whole report into OUT. It needs the train extra, and an
8-bit copy of SmolLM2-1.7B-Instruct on the server that OLLAMA_HOST names. After `source .ci/ollama.sh 1.7B`:

    echo FROM smollm2-1.7b > Modelfile && ollama create smollm2-1.7b-q8 -q q8_0
"""

import statistics
import sys
import time
from collections import defaultdict
from functools import partial

import pandas as pd
from manual import markdown, rewrite_blocks
from measuring import new_york, real_city

import mesa_tima as mt
from mesa_tima.llm import LLM

N_SEEDS = 3
OTHER_PEOPLE = "Other real people"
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
        fitting = f"{said.get('fit_seconds', max(first - generating, 0)):.0f}"
        if "llm_calls" in said:
            fitting = f"{said['llm_seconds']:,.0f} ({said['llm_calls']:.0f} calls)"
        rows[label] = {"Fitting, s": fitting, "Generating, s": f"{generating:.1f}"}
    return pd.DataFrame(rows).T


def blocks(report):
    fit, ranks, margins, epidemic = (
        report.sections[name] for name in ("fit", "ranks", "margins", "epidemic")
    )
    order = [*report.table["mean_jsd"].sort_values().index, OTHER_PEOPLE]
    table_1 = (
        fit.loc[order]
        .iloc[:, :8]
        .assign(
            Mean=fit["Mean JSD"] + "±" + margins["Mean JSD"],
            Rank=ranks["Mean JSD"].str.replace(" to ", "–"),
            CMRR=fit["CMRR"].drop(OTHER_PEOPLE),
        )
    )
    contacts = epidemic["Contacts a day"] + "±" + epidemic["±"]
    errors = epidemic.filter(like="MAPE").loc[order].agg(", ".join, axis=1)
    test = pd.DataFrame({"MAPE of S, I, R (%)": errors, "Contacts a day": contacts}).loc[[*order, "Observed"]]
    ablations = report.sections["ablations"][["Mean JSD"]].join(contacts.rename("Contacts a day"))
    language = report.sections["language"].loc["GAMS"]
    return {
        "table 1": f"These are {report.title}.\n\n{markdown(table_1)}",
        "ablations": f"{markdown(ablations)}\n\nGAMS's TVR is {language['TVR']}.",
        "epidemic": markdown(test.join(times(report))),
    }


def main(out):
    classes = {name: mt.days.day_model(name) for name in mt.days.DAY_MODELS}
    models = {model.label: partial(timed(model), **OPTIONS.get(name, {})) for name, model in classes.items()}
    report = mt.days.compare_days(
        real_city(),
        new_york() / "checkins.csv.gz",
        models,
        ablations=True,
        n_seeds=N_SEEDS,
        out=out,
        overwrite=True,
    )
    rewrite_blocks("day-results.md", blocks(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
