"""Asking a language model for priors."""

from numbers import Integral
from typing import Any, Literal

from mesa_tima import defaults
from mesa_tima.city import City, as_city
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath
from mesa_tima.llm import DEFAULT_MODEL, LLM
from mesa_tima.priors.direct import infer_directly
from mesa_tima.priors.prompts import PROMPT_VERSION, WORDINGS
from mesa_tima.priors.shift import infer_shifts
from mesa_tima.priors.table import Priors
from mesa_tima.scenarios.scenario import Scenario, as_scenario, is_sentence


def infer(
    city: City | StrPath,
    llm: LLM | str = DEFAULT_MODEL,
    scenario: Scenario | StrPath | None = None,
    *,
    method: Literal["direct", "shift"] = "direct",
    budget: int | Literal["all"] = defaults.BUDGET,
    within: str | None = None,
    wording: str = defaults.WORDING,
    skip_check: bool = False,
    **llm_options: Any,
) -> Priors:
    """Ask a language model for the priors of all personas, in an ordinary week or in a scenario.

    `scenario` is a `Scenario`, a TOML file, a shipped name or a sentence. The "direct" method asks `budget`
    personas of the city, or of its zones whose ids start with `within`, and fits the rest. The "shift"
    method, for small models, moves the shipped routine table by the model's answers to Yes/No questions.
    `llm_options` (`host`, `temperature`, `seed` and so on) are those of `mesa_tima.llm.LLM`.
    """
    if budget != "all" and not (isinstance(budget, Integral) and budget >= 2):
        raise TimaError(f"The budget must be 'all' or a number of personas from 2 up, not {budget!r}.")
    if wording not in WORDINGS:
        raise TimaError(f"There is no wording {wording!r}. Use one of: {', '.join(WORDINGS)}.")
    if isinstance(llm, LLM) and llm_options:
        raise TimaError(f"Give {', '.join(llm_options)} to the LLM itself, or give the model by its name.")
    llm = llm if isinstance(llm, LLM) else LLM(llm, **llm_options)
    if isinstance(scenario, str) and is_sentence(scenario):
        scenario = Scenario(scenario)
    scenario = None if scenario is None else as_scenario(scenario)
    if scenario and not scenario.situation:
        raise TimaError(f'Scenario {scenario.name!r} needs its situation in words: situation = "..."')
    city = as_city(city, within)

    if method == "direct":
        limit = None if budget == "all" else int(budget)
        table, record = infer_directly(city, llm, scenario, limit, wording, not skip_check)
    elif method != "shift":
        raise TimaError(f"There is no method {method!r}. Use direct or shift.")
    elif scenario is None or (budget, wording) != (defaults.BUDGET, defaults.WORDING):
        raise TimaError("The shift method needs a scenario, and takes neither a budget nor a wording.")
    else:
        table, record = infer_shifts(llm, scenario, not skip_check)

    metadata = {
        "name": scenario.name if scenario else "inferred routine",
        "provenance": "Model-labelled estimates and not observations.",
        "model": llm.name,
        "digest": llm.digest,
        "method": method,
        "prompt_version": PROMPT_VERSION,
        "temperature": llm.temperature,
        "seed": llm.seed,
        "city": city.name,
        "within": within,
        "scenario": scenario.situation if scenario else None,
        "check": "skipped",
        **record,
    }
    if scenario:
        metadata |= {f"hint_{category}": hint for category, hint in scenario.hints.items()}
        metadata["closed"] = scenario.closed
        table[[f"interest_{category}" for category in scenario.closed]] = 0.0
    return Priors(table, metadata)
