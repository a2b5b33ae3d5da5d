"""Asking a language model which shipped scenarios a situation resembles, in kind and in severity."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pydantic
from scipy.special import softmax

from mesa_tima.llm import LLM, Prompt, Reply
from mesa_tima.scenarios.scenario import SHIPPED, Scenario

DESCRIBED_EVENTS = Path(__file__).with_name("described_events.toml")
ORDINARY = "ordinary-day"
# Each question of severity, and how a reason reports a Yes to it.
QUESTIONS = {
    "Would most shops and restaurants be shut?": "most shops to be shut",
    "Would most people stay away from work?": "most people to stay away from work",
    "Would the city come to a standstill?": "a standstill",
}
# How much more the model's first, second and third choices count than a scenario that it passed over.
CHOICE_FACTORS = (8, 4, 2)
# In standard deviations of the examples' answers, since models differ in how sure they sound.
BANDWIDTH = 0.6
N_BLENDED = 3


class Precedents(NamedTuple):
    """Holds what a model made of a situation.

    Attributes:
        weights: The scenarios to blend, by name, the heaviest first. They sum to 1.
        chosen: The scenarios that the model named as closest.
        expected: The severe outcomes that it thought likelier than not, in words.
    """

    weights: dict[str, float]
    chosen: list[str]
    expected: list[str]


@functools.cache
def shipped_examples() -> dict[str, str]:
    """Map situations in words to their scenarios: real events, or else a scenario's own first sentence."""
    events = tomllib.loads(DESCRIBED_EVENTS.read_text("utf-8"))
    examples = {words: name for name, told in events.items() for words in told.values()}
    for name in SHIPPED:
        if name not in events:
            examples[Scenario.load(name).situation.partition(". ")[0] + "."] = name
    return examples | {"It is an ordinary day.": ORDINARY}


def find_precedents(words: str, llm: LLM, examples: Mapping[str, str]) -> Precedents:
    """Weigh the scenarios of `examples` by the model's choice, and by how alike it finds their severity."""
    chosen = choose(words, llm, [name for name in (*SHIPPED, ORDINARY) if name in examples.values()])
    weights = likeness(words, llm, examples)
    for name, factor in zip(chosen, CHOICE_FACTORS, strict=False):
        weights[name] *= factor
    weights = weights.nlargest(N_BLENDED)
    answers = zip(QUESTIONS.values(), _severities([words], llm)[0], strict=True)
    expected = [outcome for outcome, log_odds in answers if log_odds > 0]
    return Precedents((weights / weights.sum()).to_dict(), chosen, expected)


def choose(words: str, llm: LLM, names: Sequence[str]) -> list[str]:
    """Ask for up to three of these scenarios that are most like a situation, the closest first."""
    name_type: Any = Literal[*names]
    like = (list[name_type], pydantic.Field(min_length=3, max_length=3))
    schema: Any = pydantic.create_model("Choice", __base__=Reply, like=like)
    instructions = (
        "Which three known events are most like a new situation in a big city, in how much they keep people "
        "from shops and from work? Reply in JSON on one line, closest first. "
        f"Known events: {', '.join(names)}."
    )
    (reply,) = llm.ask([Prompt(instructions, words)], schema, max_tokens=64, label="Choosing precedents")
    return list(dict.fromkeys(reply.like))


def likeness(words: str, llm: LLM, examples: Mapping[str, str]) -> pd.Series:
    """Weigh each scenario by how nearly the model answers the `QUESTIONS` for its examples as for `words`."""
    known = _severities(list(examples), llm)
    spread = known.std(axis=0).clip(min=0.1)
    distances = (((known - _severities([words], llm)) / (BANDWIDTH * spread)) ** 2).mean(axis=1)
    return pd.Series(softmax(-distances / 2)).groupby(list(examples.values())).mean()


def _severities(situations: Sequence[str], llm: LLM) -> np.ndarray:
    """Get the log-odds of Yes, by situation and question."""
    prompts = [
        Prompt("Answer Yes or No.", f"In a big city: {words}\n{question}")
        for words in situations
        for question in QUESTIONS
    ]
    return np.reshape(llm.log_odds_of_yes(prompts, label="Judging severity"), (-1, len(QUESTIONS)))
