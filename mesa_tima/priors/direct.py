"""Having a language model write each persona's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.llm import LLM, Prompt
from mesa_tima.population import persona_counts
from mesa_tima.priors import fitting, personas, prompts
from mesa_tima.priors.columns import INTEREST
from mesa_tima.priors.situation import Situation
from mesa_tima.priors.table import Priors
from mesa_tima.vocabulary import CATEGORIES

# They differ plainly in their interests. Every inference asks them first, and they hold every sex, age, race
# and level, so that a small city's priors can be fitted for everyone.
CHECKED = [
    personas.row_of(persona)
    for persona in (
        ("female", "under 18", "black", "not employed", "low", "medium"),
        ("male", "over 60", "white", "not employed", "high", "medium"),
        ("male", "18 to 60", "other", "construction", "low", "low"),
        ("female", "18 to 60", "white", "finance and real estate", "high", "high"),
        ("female", "18 to 60", "black", "education and health care", "medium", "low"),
        ("male", "under 18", "other", "not employed", "high", "high"),
        ("female", "over 60", "other", "not employed", "low", "low"),
        ("male", "18 to 60", "white", "arts and food services", "medium", "high"),
        ("female", "18 to 60", "other", "retail trade", "medium", "medium"),
        ("male", "over 60", "black", "public administration", "medium", "high"),
    )
]
MIN_AGREEMENT = 0.4
NEUTRAL_MIX = np.full(len(CATEGORIES), 1 / len(CATEGORIES))


def infer_directly(
    city: City, llm: LLM, scenario: Situation | None, budget: int | None, wording: str, check: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Ask a model to write personas' parameters, and fit those of the rest.

    Args:
        city: Whose personas are asked.
        llm: The model.
        scenario: What is happening, or None for an ordinary week.
        budget: How many personas to ask, or None for all of the city's.
        wording: A key of `prompts.WORDINGS`.
        check: Whether to test first that the model tells personas apart.

    Returns:
        The priors table, and what to record about how it was made.
    """
    mixes = home_mixes(city)
    record: dict[str, Any] = {"wording": wording}
    if check:
        record["check"] = _check(llm, mixes, wording)
    if budget is None:
        rows = list(dict.fromkeys([*CHECKED, *mixes]))
    else:
        rows = fitting.spread(CHECKED, list(mixes), budget)
    replies = ask(llm, rows, mixes, scenario, wording)
    table, error = fitting.fitted_table(
        rows,
        np.array([reply.parameters() for reply in replies]),
        [reply.reason for reply in replies],
        "asked",
    )
    return table, record | {"cross_validated_mae": round(error, 4)}


def ask(
    llm: LLM,
    rows: Sequence[int],
    mixes: Mapping[int, np.ndarray],
    scenario: Situation | None,
    wording: str,
    label: str = "Asking personas",
) -> Sequence[prompts.RoutineReply]:
    """Get a reply for each of the personas in `rows`, who live among the places of their `home_mixes`."""
    instructions = prompts.instructions(scenario, wording)
    questions = [prompts.describe(personas.labels(row), mixes.get(row, NEUTRAL_MIX), wording) for row in rows]
    schema = prompts.ScenarioReply if scenario else prompts.RoutineReply
    return llm.ask([Prompt(instructions, question) for question in questions], schema, label=label)


def home_mixes(city: City) -> dict[int, np.ndarray]:
    """Find, for each persona of a city, the categories' shares in a random member's home zone (Eq. 6)."""
    counts = persona_counts(city)
    # The first to arrive, at a rate of `people`, is a member drawn at random. The seed is fixed, so that
    # prompts repeat and stay cached.
    arrival = pd.Series(np.random.default_rng(0).exponential(size=len(counts)) / counts["people"].to_numpy())
    codes = np.column_stack(personas.attribute_codes(counts))
    kind = np.ravel_multi_index(tuple(codes.T), np.add(personas.SHAPE, 1), mode="wrap")
    firsts = arrival[arrival.groupby(kind).idxmin()].sort_values().index.to_numpy()
    # Where the census does not tell an attribute, a member may have any value of it.
    matches = np.ones((len(personas.CODES), len(firsts)), bool)
    for wanted, found in zip(personas.CODES.T, codes[firsts].T, strict=True):
        matches &= np.equal.outer(wanted, found) | (found < 0)
    zones = counts["home_zone"].cat.codes.to_numpy()[firsts]
    places = np.zeros((len(city.zones), len(CATEGORIES)))
    np.add.at(places, (city.pois["zone"].cat.codes, city.pois["category"].cat.codes), 1)
    places[~places.any(axis=1)] = 1
    shares = places / places.sum(axis=1, keepdims=True)
    return {int(row): shares[zones[matches[row].argmax()]] for row in np.flatnonzero(matches.any(axis=1))}


def agreement(values: np.ndarray, reference: np.ndarray) -> float:
    """Compute Lin's concordance of the differences between personas (rows), over all columns.

    It is 1 for the same differences, and about 0 for unrelated ones or for none.
    """
    ours, theirs = values - values.mean(axis=0), reference - reference.mean(axis=0)
    return float(2 * np.sum(ours * theirs) / (np.sum(ours**2) + np.sum(theirs**2)))


def _check(llm: LLM, mixes: Mapping[int, np.ndarray], wording: str) -> str:
    # Interests only: a model need not share the shipped table's beliefs about segregation.
    replies = ask(llm, CHECKED, mixes, None, wording, "Checking the model")
    interests = np.array([reply.parameters()[: len(INTEREST)] for reply in replies])
    score = agreement(interests, Priors.load("routine").table.loc[CHECKED, list(INTEREST)].to_numpy())
    if score < MIN_AGREEMENT:
        raise TimaError(
            f"{llm.name} cannot tell personas apart: its interests for {len(CHECKED)} of them agree with the "
            f"shipped routine table at {score:.2f}, where 1 is perfect and {MIN_AGREEMENT} is needed. Use "
            "a larger model or, for a scenario, `mesa-tima what-if`, which asks less of it. --skip-check "
            "goes on anyway, and marks the priors as unchecked."
        )
    return f"passed (agreement {score:.2f})"
