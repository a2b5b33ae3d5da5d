"""The shift method: a model's Yes/No answers move the shipped routine table.

A small model cannot write sensible numbers, but its odds of "Yes" do respond to a situation. Each question is
put in an ordinary week and in the scenario, and the change is added to everyone's routine log-odds.
"""

from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.llm import LLM, Prompt
from mesa_tima.priors.columns import EXPLORATION, INTEREST
from mesa_tima.priors.prompts import PLACES
from mesa_tima.priors.situation import Situation
from mesa_tima.priors.table import Priors
from mesa_tima.vocabulary import CATEGORIES

OUTINGS = (
    *(f"go to {places}" for places in PLACES.values()),
    "go out to try new places",
    "travel far from home",
)
QUESTION = "Is it a good idea for a typical resident to {} this week?"
# A confident model's log-odds swing by tens, which would turn every parameter into 0 or 1.
MAX_SHIFT = 2.0
MIN_RESPONSE = 0.25
BLIZZARD = Situation(
    "A blizzard has buried the city. Roads are blocked, nothing is running, almost everything is shut, and "
    "the police have ordered everyone to stay indoors."
)
FESTIVAL = Situation(
    "It is a week of festivals in fine spring weather. Public transport and museums are free, shops hold "
    "sales, and restaurants serve late in the streets. People are urged to discover other parts of the city."
)


def infer_shifts(llm: LLM, scenario: Situation, check: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Move the routine table by a model's answers, and return it with what to record about it."""
    record: dict[str, Any] = {"check": _check(llm)} if check else {}
    record["provenance"] = (
        "The model-labelled routine table moved by Yes/No answers. These give a situation's direction and "
        "little of its detail."
    )
    changes = shifts(llm, scenario)
    named = zip((*CATEGORIES, "exploring", "far travel"), changes, strict=True)
    record["log_odds_shifts"] = " / ".join(f"{name} {change:+.2f}" for name, change in named)
    return shifted(Priors.load("routine").table, changes).assign(source="shifted"), record


def shifts(llm: LLM, scenario: Situation, question: str = QUESTION) -> np.ndarray:
    """Measure how a situation changes the log-odds of each of the `OUTINGS`."""
    hints = {**scenario.hints, **dict.fromkeys(scenario.closed, "Closed.")}
    notes = "\n".join(f"{PLACES[category].capitalize()}: {hint}" for category, hint in hints.items())
    situations = [
        "It is an ordinary week in the city.",
        f"This is the situation in the city:\n{scenario.situation}\n{notes}",
    ]
    prompts = [
        Prompt(f"Answer Yes or No. {situation}", question.format(outing))
        for situation in situations
        for outing in OUTINGS
    ]
    ordinary, changed = np.reshape(llm.log_odds_of_yes(prompts), (2, -1))
    return np.clip(changed - ordinary, -MAX_SHIFT, MAX_SHIFT)


def shifted(routine: pd.DataFrame, changes: np.ndarray) -> pd.DataFrame:
    """Add changes in log-odds to a table. The α multiplier is twice the chance of staying local."""
    *interests, exploring, far_travel = np.exp(changes)
    table = routine.copy()
    factors = dict(zip(INTEREST, interests, strict=True)) | dict.fromkeys(EXPLORATION, exploring)
    for name, factor in factors.items():
        table[name] = factor * routine[name] / (factor * routine[name] + 1 - routine[name])
    return table.assign(alpha_multiplier=2 / (1 + far_travel)).round(3)


def _check(llm: LLM) -> str:
    # The personas' differences come from the routine table here, so it is situations that must be told apart.
    down, up = (shifts(llm, scenario).mean() for scenario in (BLIZZARD, FESTIVAL))
    found = f"blizzard {down:+.2f} and festival {up:+.2f}"
    if down > -MIN_RESPONSE or up < MIN_RESPONSE:
        raise TimaError(
            f"{llm.name} cannot tell situations apart: going out should fall by {MIN_RESPONSE} in log-odds "
            f"in a blizzard and rise as much in a festival, but it gave {found}. Use a larger model. "
            "--skip-check goes on anyway, and marks the priors as unchecked."
        )
    return f"passed ({found})"
