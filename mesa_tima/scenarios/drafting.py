"""Drafting a scenario from words, as a blend of the shipped ones. The language model writes no figure."""

import itertools
import math
import textwrap
from collections.abc import Mapping

from mesa_tima.city import City, as_city
from mesa_tima.city.categorise import find_kinds
from mesa_tima.city.kinds import GENERIC_KINDS
from mesa_tima.city.labels import NO_DESTINATION, label_key, word_matches
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import DEFAULT_MODEL, LLM, Prompt, as_llm
from mesa_tima.scenarios.effects import ACTIVITIES, Change, Closure
from mesa_tima.scenarios.matching import places_matched
from mesa_tima.scenarios.precedents import ORDINARY, Precedents, find_precedents, shipped_examples
from mesa_tima.scenarios.scenario import Scenario

MAX_CHARACTERS = 1_000
_HAS_CAUSE = "Does this text mention weather, a disease, a holiday, a strike or a disaster?"


def draft_scenario(
    city: City | StrPath, words: str, llm: LLM | str = DEFAULT_MODEL, *, host: str | None = None
) -> Scenario:
    """Draft a scenario from a sentence or two, without running it.

    The draft blends the shipped scenarios that a language model finds most like the words, and closes the
    kinds of place that they say are closed. It holds for everyone on every day.

    Args:
        city: A `City`, the path of a saved one, or "example". Only places that it has are closed.
        words: What happens, in English, such as "A flood shuts the subway".
        llm: An `LLM`, or the name of a model on an Ollama server.
        host: That server. By default OLLAMA_HOST, or else this machine.

    Returns:
        The scenario. `describe()` gives its effects with their reasons, and `save` writes it for editing.

    Raises:
        TimaError: If no shipped scenario is like the words, and they close nothing.
    """
    if not isinstance(words, str) or not 0 < len(words.strip()) <= MAX_CHARACTERS:
        raise TimaError(f"Tell the situation in a sentence or two, of at most {MAX_CHARACTERS:,} characters.")
    words, city, llm = " ".join(words.split()), as_city(city), as_llm(llm, host)
    closures = closures_told(words, city, llm)
    changes = []
    # Words that only close places need no precedent: the simulation finds what follows.
    if not closures or _says_yes(llm, words, _HAS_CAUSE):
        precedents = find_precedents(words, llm, shipped_examples())
        if is_eventful(precedents):
            shipped = {name: weight for name, weight in precedents.weights.items() if name != ORDINARY}
            changes.append(Change.model_validate({**blend(shipped), "reason": _reason(precedents)}))
    if not (changes or closures):
        raise TimaError(
            f"{llm.name} finds this more like an ordinary day than like any shipped scenario, so there is "
            "nothing to base a draft on. For a new place, a single closure or more outings than usual, "
            "write a scenario file, as the manual's page on scenarios shows."
        )
    return Scenario(
        words,
        name=textwrap.shorten(words, 60, placeholder="…").removesuffix("."),
        basis=f"Model-labelled: drafted from words by {llm.name}, and often 20 points out. Check it.",
        change=changes,
        closure=closures,
    )


def is_eventful(precedents: Precedents) -> bool:
    """Tell whether the shipped scenarios outweigh an ordinary day."""
    return precedents.weights.get(ORDINARY, 0) < 0.5


def blend(weights: Mapping[str, float]) -> dict[str, float]:
    """Average the shipped scenarios' changes into the keys of one `Change`, leaving out those that are idle.

    Args:
        weights: By shipped name. What they lack of 1 goes to an ordinary day.
    """
    shares, work_from_home = dict.fromkeys(ACTIVITIES, 1.0), 0.0
    for name, weight in weights.items():
        changes = Scenario.load(name).change
        for activity in shares:
            shares[activity] -= weight * (1 - math.prod(each.shares.get(activity, 1) for each in changes))
        work_from_home += weight * max(each.work_from_home for each in changes)
    shares = {activity: round(share, 2) for activity, share in shares.items()}
    # No shipped scenario names visits to homes, so their share is that of all outings.
    outings = shares.pop("visit")
    usual = dict.fromkeys(shares, outings) | {"outings": 1, "work": 1, "school": 1, "work_from_home": 0}
    keys = {"outings": outings, **shares, "work_from_home": round(work_from_home, 2)}
    return {key: value for key, value in keys.items() if value != usual[key]}


def closures_told(words: str, city: City, llm: LLM) -> list[Closure]:
    """Close each kind of the city's places that the words name, if the model reads that all are closed."""
    return [
        closure
        for phrase, closure in _places_named(words).items()
        if places_matched(closure, city.pois).any()
        and _says_yes(llm, words, f"Does this text say that all the {phrase} are closed?")
    ]


def _places_named(words: str) -> dict[str, Closure]:
    """Find the kinds of place that a text names in the plural, each with the closure that would shut them."""
    named = {}
    for before, noun in itertools.pairwise(["", *label_key(words).split()]):
        for phrase in (f"{before} {noun}".strip(), noun):
            matches = word_matches(phrase) if noun.endswith("s") else []
            if not matches or matches[0].is_guess:
                continue
            reason = f"The words close the {phrase}."
            if matches[0].kind == GENERIC_KINDS["retail"]:
                named[phrase] = Closure(category=("retail",), reason=reason)
            elif matches[0].kind not in (*GENERIC_KINDS.values(), NO_DESTINATION):
                named[phrase] = Closure(kind=find_kinds(matches[0].kind), reason=reason)
            break
    return named


def _says_yes(llm: LLM, words: str, question: str) -> bool:
    (log_odds,) = llm.log_odds_of_yes([Prompt("Answer Yes or No.", f"Text: {words}\n{question}")])
    return log_odds > 0


def _reason(precedents: Precedents) -> str:
    parts = [f"{name} ({weight:.0%})" for name, weight in precedents.weights.items()]
    return (
        f"This blends {', '.join(parts)}. The model named {', '.join(precedents.chosen)} as closest, and "
        f"expects {' and '.join(precedents.expected) or 'most shops and work to go on'}."
    )
