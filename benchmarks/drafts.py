"""Score ways of drafting a scenario from words, on New York's real events.

    python benchmarks/drafts.py --host URL [--llm smollm3-3b] [--embedder all-minilm]

Each event is left out of the examples and of its kind's figures, and then its whole kind is left out. The
error is the mean of those in meals out, shopping and work, in points of an ordinary day. A blend's outcome is
taken as the blend of its parts' outcomes; the last line tests that against simulations of the drafts.
"""

import argparse
import tomllib

import numpy as np
import pandas as pd
from events import simulated
from manual import markdown, rewrite_blocks
from measured_events import days_of, targets
from measuring import real_city

import mesa_tima as mt
from mesa_tima.llm import LLM, embed
from mesa_tima.scenarios import SHIPPED, drafting, precedents
from mesa_tima.scenarios.precedents import ORDINARY

PURPOSES = ["food", "retail", "work"]
EVENTS = tomllib.loads(precedents.DESCRIBED_EVENTS.read_text("utf-8"))
EMBEDDING_TEMPERATURE = 0.1


def days_in(span):
    first, _, last = span.partition("/")
    return pd.date_range(first, last or first)


def measured_without(kind, left_out):
    """What a kind's scenario would be fitted to without some days. No shipped share is above 1."""
    days = days_of(kind).append([days_in(span) for span in EVENTS[kind]]).unique()
    return targets(kind, days.difference(left_out))[PURPOSES].clip(upper=1)


def weights_by_method(words, examples, llm, embedder):
    names = [name for name in (*SHIPPED, ORDINARY) if name in examples.values()]
    chosen = precedents.choose(words, llm, names)
    severity = precedents.likeness(words, llm, examples)
    vectors = embed([words, *examples], embedder)
    cosines = pd.Series(vectors[1:] @ vectors[0], list(examples.values()))
    by_meaning = np.exp(cosines / EMBEDDING_TEMPERATURE).groupby(level=0).mean()
    found = precedents.find_precedents(words, llm, examples)
    return {
        "no change": {ORDINARY: 1},
        "the mean event": {name: 1 for name in names if name in EVENTS},
        "embeddings, the nearest": {cosines.idxmax(): 1},
        "embeddings, blended": by_meaning,
        "the model's first choice": {chosen[0]: 1},
        "its three choices, blended": dict(zip(chosen, precedents.CHOICE_FACTORS, strict=False)),
        "its severity": severity,
        "its severity and embeddings": (severity * by_meaning).nlargest(precedents.N_BLENDED),
        # A refusal to draft counts as no change.
        "kept": found.weights if drafting.is_eventful(found) else {ORDINARY: 1},
    }


def main(city, llm, embedder):
    # Drafts take a scenario's changes, and none of its closures.
    parts = {name: mt.Scenario(change=mt.Scenario.load(name).change) for name in SHIPPED}
    outcomes = pd.DataFrame({name: simulated(city, scenario=part).iloc[0] for name, part in parts.items()})
    outcomes = outcomes.loc[PURPOSES].assign(**{ORDINARY: 1.0})
    rows, simulated_errors = [], []
    for kind, told in EVENTS.items():
        for span, words in told.items():
            truth = targets(kind, days_in(span))[PURPOSES]
            known = outcomes.assign(**{kind: measured_without(kind, days_in(span))})
            others = {text: name for text, name in precedents.shipped_examples().items() if text != words}
            other_kinds = {text: name for text, name in others.items() if name != kind}
            for left_out, examples in {"event": others, "kind": other_kinds}.items():
                methods = weights_by_method(words, examples, llm, embedder)
                for method, weights in methods.items():
                    shares = pd.Series(weights) / pd.Series(weights).sum()
                    error = 100 * (known[shares.index] @ shares - truth).abs().mean()
                    rows.append((method, left_out, kind, error))
                if methods["kept"] == {ORDINARY: 1}:
                    print(f"No draft, with the {left_out} left out: {words}")
            change = drafting.blend({name: w for name, w in methods["kept"].items() if name != ORDINARY})
            closure = drafting.closures_told(words, city, llm)
            draft = mt.Scenario(change={"outings": 1} | change, closure=closure)
            simulated_errors.append((simulated(city, scenario=draft).iloc[0][PURPOSES] - truth).abs().mean())
            print(*(f"{words} -> {each}\n" for each in closure), end="")
    errors = pd.DataFrame(rows, columns=["method", "left out", "kind", "error"])
    table = errors.pivot_table("error", "method", "left out", sort=False).map("{:.1f}".format)
    table = table.rename(columns={"event": "The event left out", "kind": "Its whole kind left out"})
    table = table.rename({"kept": "its severity and choices (used)"}).rename(str.capitalize)
    rewrite_blocks("events.md", {"drafts": markdown(table, "Method")})
    print(errors.query("method == 'kept'").pivot_table("error", "kind", "left out").round(0))
    print(f"Kept, with the kind left out, each draft simulated: {100 * np.mean(simulated_errors):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True)
    parser.add_argument("--llm", default="smollm3-3b")
    parser.add_argument("--embedder", default="all-minilm")
    given = parser.parse_args()
    models = (LLM(name, given.host, concurrency=1, timeout_s=1200) for name in (given.llm, given.embedder))
    main(real_city(), *models)
