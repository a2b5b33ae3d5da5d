"""`mesa-tima days train`: GAMS's city model."""

import logging
from typing import Annotated

from mesa_tima import defaults
from mesa_tima.cli.options import CityName, Server, TrajectoryOptions, given, option, option_group
from mesa_tima.cli.root import days
from mesa_tima.errors import TimaError

_FLAGS = {
    "n_rounds": "--rounds",
    "n_pairs": "--pairs",
    "n_train": "--train-users",
    "n_validation": "--validation-users",
    "n_test": "--test-users",
}


@option_group("DPO, with --trajectories")
class Rounds:
    """How the model is aligned with real days."""

    n_rounds: Annotated[int | None, option(_FLAGS["n_rounds"], defaults.N_ROUNDS)] = None
    "Rounds of DPO."
    n_pairs: Annotated[int | None, option(_FLAGS["n_pairs"], defaults.N_PAIRS)] = None
    "Real days drawn for each round."
    n_train: Annotated[int | None, option(_FLAGS["n_train"], defaults.N_TRAIN_PEOPLE)] = None
    "The most people to learn from."
    n_validation: Annotated[int | None, option(_FLAGS["n_validation"], defaults.N_VALIDATION_PEOPLE)] = None
    "People who choose the best round."
    n_test: Annotated[int | None, option(_FLAGS["n_test"], defaults.N_TEST_PEOPLE)] = None
    'People left for "days compare" with the same --seed. By default, at most half of all.'


@days.command
def train(
    city: CityName,
    /,
    *,
    streets: str,
    name: str,
    out: str,
    overwrite: bool = False,
    base: str = defaults.BASE_MODEL,
    within: str | None = None,
    questions: int = defaults.N_QUESTIONS,
    learning_rate: float = defaults.LEARNING_RATE,
    seed: int = defaults.SEED,
    threads: int | None = None,
    llm: str = defaults.LLM,
    server: Server = Server(),
    real: TrajectoryOptions = TrajectoryOptions(),
    rounds: Rounds = Rounds(),
) -> None:
    """Train a language model on a city's places and days, for GAMS.

    It fine-tunes a model on the places, aligns it with real days by DPO, and puts it on an Ollama server.
    The same command carries on after a kill.

    Args:
        city: A saved city.
        streets: A map layer of named streets.
        name: The trained model's name in Ollama.
        out: The folder of the stages and their scores.
        overwrite: Replace another model of that name, and stages with other settings.
        base: A Hugging Face model, or a folder.
        within: Learn only the places of the zones whose ids begin so.
        questions: How many questions about places to learn.
        learning_rate: The learning rate. DPO takes a fifth of it.
        seed: The seed.
        threads: Threads for training and for the deployed model. By default, all cores.
        llm: The Ollama model for patterns and judging, with --trajectories.
        server: Where the models run.
        real: The days to align with.
        rounds: How to align.
    """
    from mesa_tima.experiments.training.base import require_extra

    require_extra()
    if real.trajectories is None and (unused := given(rounds)):
        raise TimaError(f"{_FLAGS[next(iter(unused))]} needs --trajectories.")
    from mesa_tima.experiments.training import pipeline

    logger = logging.getLogger("mesa_tima.experiments.training")
    logger.handlers, logger.level = [logging.StreamHandler()], logging.INFO
    options = given(rounds, name=name, out=out, overwrite=overwrite, base=base, within=within, seed=seed)
    options |= given(n_questions=questions, learning_rate=learning_rate, threads=threads)
    training = pipeline.train(city, streets, real.read(city), llm=server.connect(llm), **options)
    print(training, f"Wrote {out}. Use it with `days run --model gams --city-llm {training.name}`.")
    if not training.rounds.empty:
        print("The model and that folder can leak the trajectories. Share them only as you would the data.")
