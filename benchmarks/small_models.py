"""How well do small models reproduce the shipped priors?

    source .ci/ollama.sh 135M 1.7B
    python benchmarks/small_models.py CITY --host $MESA_TIMA_TEST_OLLAMA

Replies are cached, so a second run is quick, and its times mean nothing.
"""

import argparse
import time

import numpy as np
import pandas as pd

import mesa_tima as mt
from mesa_tima.llm import LLM
from mesa_tima.priors import INTEREST, PARAMETERS, direct, shift
from mesa_tima.priors.personas import labels
from mesa_tima.priors.prompts import describe

COLUMNS = list(PARAMETERS)
ROUTINE, PANDEMIC = (mt.Priors.load(name).table[COLUMNS] for name in ("routine", "pandemic"))
SCENARIO = mt.Scenario.load("pandemic")


def error(table: pd.DataFrame, reference: pd.DataFrame = PANDEMIC) -> str:
    """The mean absolute error, with its standard error over personas."""
    by_persona = (table[COLUMNS] - reference.loc[table.index]).abs().mean(axis=1)
    return f"{by_persona.mean():.3f} ± {by_persona.sem():.3f} on {len(table):,} personas"


def timed_inference(city: mt.City, llm: LLM, **options: object) -> mt.Priors:
    calls, hits, start = llm.calls, llm.cache_hits, time.perf_counter()
    priors = mt.infer(city, llm, SCENARIO, **options)
    seconds = time.perf_counter() - start
    print(f"  {options}: {llm.calls - calls} calls, {llm.cache_hits - hits} cached, {seconds:.0f} s")
    return priors


def shift_by_persona(llm: LLM) -> pd.DataFrame:
    """The shift method with the persona named in each question, for the ten personas of the check."""
    rows = []
    for row in direct.CHECKED:
        persona = describe(labels(row), direct.NEUTRAL_MIX, "observer").partition(" Places near")[0]
        question = f"{persona} {shift.QUESTION.replace('a typical resident', 'this person')}"
        rows.append(shift.shifted(ROUTINE.loc[[row]], shift.shifts(llm, SCENARIO, question)))
    return pd.concat(rows)


def measure(city: mt.City, llm: LLM, budget: int) -> dict[str, mt.Priors]:
    print(llm.name)
    shifted = timed_inference(city, llm, method="shift", skip_check=True)
    written = timed_inference(city, llm, budget=budget, skip_check=True)
    routine = mt.infer(city, llm, budget=len(direct.CHECKED), skip_check=True).table.loc[direct.CHECKED]
    asked = written.table.query("source == 'asked'")
    for name, table, reference in [("routine", routine, ROUTINE), ("pandemic", asked, PANDEMIC)]:
        interests = (frame.loc[table.index, list(INTEREST)].to_numpy() for frame in (table, reference))
        print(
            f"  direct, {name}: error {error(table, reference)}, agreement {direct.agreement(*interests):.2f}"
        )
    print(f"  direct and fitted, pandemic: {error(written.table)}")
    print(f"  direct, cross-validated against its own replies: {written.metadata['cross_validated_mae']}")
    print(f"  shift, pandemic: {error(shifted.table)}; {shifted.metadata['log_odds_shifts']}")
    print(f"  shift, pandemic: {error(shifted.table.loc[direct.CHECKED])}")
    print(f"  shift by persona, pandemic: {error(shift_by_persona(llm))}")
    # Controls: how much of the gain is just "something is wrong, so go out less"?
    controls = {
        "strike": mt.Scenario.load("transit-strike"),
        "blizzard": shift.BLIZZARD,
        "festival": shift.FESTIVAL,
    }
    for name, scenario in controls.items():
        changes = shift.shifts(llm, scenario)
        print(
            f"  shift for a {name} (mean {np.mean(changes):+.2f}): {error(shift.shifted(ROUTINE, changes))}"
        )
    return {f"{llm.name} direct": written, f"{llm.name} shift": shifted}


def simulate(city: mt.City, priors: mt.Priors | str) -> dict[str, float]:
    model = mt.TIMA(city, priors, rng=42)
    model.run_model()
    visits = model.visits
    weight = visits["weight"] / visits["weight"].sum()
    shares = weight.groupby(visits["category"], observed=False).sum()
    return {
        "exploring": weight[visits["action"] == "explore"].sum(),
        "step_km": weight @ visits["distance_km"],
        **(shares / shares.sum()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("city")
    parser.add_argument("--host", required=True)
    parser.add_argument("--llm", nargs="+", default=["smollm2-1.7b", "smollm2-135m"])
    parser.add_argument("--budget", type=int, default=40)
    parser.add_argument("--within", default="36061")
    arguments = parser.parse_args()
    city = mt.City.load(arguments.city).within(arguments.within)
    print(f"Routine priors unchanged, against the pandemic table: {error(ROUTINE)}")
    tables: dict[str, mt.Priors | str] = {"routine": "routine", "pandemic": "pandemic"}
    for name in arguments.llm:
        tables |= measure(city, LLM(name, arguments.host, concurrency=1, timeout_s=1200), arguments.budget)
    print(
        pd.DataFrame({name: simulate(city, priors) for name, priors in tables.items()}).T.round(3).to_string()
    )
