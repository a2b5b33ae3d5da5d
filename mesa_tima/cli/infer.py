"""`mesa-tima infer` and `mesa-tima robustness`: asking a language model for priors, once or repeatedly."""

import time
from typing import Annotated, Literal

from mesa_tima import defaults
from mesa_tima.cli.options import (
    SEVERAL,
    CityName,
    ObservedOptions,
    Output,
    Server,
    Within,
    given,
    option_group,
)
from mesa_tima.cli.root import commands


@option_group("Question")
class Question:
    """What the language model is asked about."""

    scenario: str | None = None
    "A sentence, a TOML file, or the name of a shipped scenario."
    budget: int | Literal["all"] = defaults.BUDGET
    "How many personas to ask. The rest are fitted."
    within: Within = None
    skip_check: bool = False
    "Use a model that fails the check, and mark the priors."


@commands.command
def infer(
    city: CityName,
    /,
    *,
    llm: str = defaults.LLM,
    temperature: float = defaults.TEMPERATURE,
    seed: int = defaults.SEED,
    wording: str = defaults.WORDING,
    question: Question = Question(),
    server: Server = Server(),
    output: Output,
) -> None:
    """Ask a language model for priors, and write them as CSV.

    Args:
        city: A saved city, or "example".
        llm: The Ollama model.
        temperature: The model's temperature.
        seed: The model's seed.
        wording: The prompt: observer, resident or survey.
        question: What to ask about.
        server: Where the model runs.
        output: The CSV file to write.
    """
    from mesa_tima.priors.files import claim_priors_file
    from mesa_tima.scenarios import inference

    with claim_priors_file(output.out, output.overwrite, inputs=[question.scenario]):
        start = time.perf_counter()
        model = server.connect(llm, temperature=temperature, seed=seed)
        priors = inference.infer(city, model, wording=wording, **given(question))
        priors.save(output.out, output.overwrite)
    seconds = time.perf_counter() - start
    print(priors.summary)
    print(f"\n{model.calls:,} calls and {model.cache_hits:,} cached replies in {seconds:.1f} s.")
    print(f"Saved {output.out}. Use it with `mesa-tima run --priors`.")


@commands.command
def robustness(
    city: CityName,
    /,
    *,
    llm: Annotated[tuple[str, ...], SEVERAL] = (defaults.LLM,),
    temperature: Annotated[tuple[float, ...], SEVERAL] = (defaults.TEMPERATURE,),
    seed: Annotated[tuple[int, ...], SEVERAL] = (defaults.SEED,),
    wording: Annotated[tuple[str, ...], SEVERAL] = (defaults.WORDING,),
    question: Question = Question(),
    server: Server = Server(),
    observed: ObservedOptions = ObservedOptions(),
    output: Output,
) -> None:
    """Repeat inference over models, temperatures, wordings or seeds, and tabulate the spread.

    Args:
        city: A saved city, or "example".
        llm: The Ollama models.
        temperature: Their temperatures.
        seed: Their seeds.
        wording: The prompts, of observer, resident and survey.
        question: What to ask about.
        server: Where the models run.
        observed: The mobility to score each run against.
        output: The folder to write.
    """
    from mesa_tima.experiments.robustness import MARKER
    from mesa_tima.experiments.robustness import robustness as study_robustness

    with output.claim(MARKER, inputs=[question.scenario, observed.observed]):
        varied = given(llms=llm, temperatures=temperature, wordings=wording, seeds=seed)
        study = study_robustness(city, observed=observed.read(), **given(question, server), **varied)
        study.save(output.out, output.overwrite)
    for table in (study.parameters, study.spread):
        print(table.to_string(float_format="{:.3f}".format, index_names=False), end="\n\n")
    print(f"Saved {len(study.runs)} runs in {output.out}.")
