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
from mesa_tima.priors.table import Priors
from mesa_tima.scenarios.scenario import Scenario, as_scenario, is_sentence


def infer(
    city: City | StrPath,
    llm: LLM | str = DEFAULT_MODEL,
    scenario: Scenario | StrPath | None = None,
    *,
    budget: int | Literal["all"] = defaults.BUDGET,
    within: str | None = None,
    wording: str = defaults.WORDING,
    skip_check: bool = False,
    **llm_options: Any,
) -> Priors:
    """Ask a language model for the priors of all personas, in an ordinary week or in a scenario.

    Args:
        city: A `City`, the path of a saved one, or "example".
        llm: An `LLM`, or the name of a model on an Ollama server.
        scenario: A sentence, a `Scenario`, its TOML file or a shipped name. By default, an ordinary week.
        budget: How many of the city's personas to ask, or "all". The rest are fitted.
        within: Keep only the zones whose ids start with this.
        wording: The prompt's phrasing: "observer", "resident" or "survey".
        skip_check: Use a model without testing that it tells personas apart, and mark the priors so.
        **llm_options: Those of `mesa_tima.llm.LLM`, such as `host`, `temperature` and `seed`.

    Returns:
        The priors, whose `metadata` records how they were made.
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

    limit = None if budget == "all" else int(budget)
    table, record = infer_directly(city, llm, scenario, limit, wording, not skip_check)

    metadata = {
        "name": scenario.name if scenario else "inferred routine",
        "provenance": "Model-labelled estimates and not observations.",
        "model": llm.name,
        "digest": llm.digest,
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
