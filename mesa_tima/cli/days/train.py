"""`mesa-tima days train`: GAMS's city model."""

import argparse
import logging

from mesa_tima.cli import Commands, add_server_options, given, named_llm
from mesa_tima.cli.days.run import add_trajectory_options, print_trajectories, trajectories_from
from mesa_tima.errors import TimaError

_ROUND_OPTIONS = {
    "n_rounds": ("--rounds", "of DPO (default: 3)"),
    "n_pairs": ("--pairs", "real days drawn for each round (default: 1000)"),
    "n_train": ("--train-users", "the most people to learn from (default: 300)"),
    "n_validation": ("--validation-users", "people who choose the best round (default: 50)"),
    "n_test": ("--test-users", "people left for `days compare` with the same --seed (default: 50)"),
}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "train",
        help="train a language model on a city's places and days, for GAMS",
        description="Fine-tune a model on a city's places, align it with real days by DPO, and put it on an "
        "Ollama server. The same command carries on after a kill.",
    )
    add = parser.add_argument
    add("city", metavar="CITY", help="a built city")
    add("--streets", metavar="F", required=True, help="a map layer of named streets")
    add("--name", metavar="NAME", required=True, help="of the trained model in Ollama")
    add("--out", metavar="DIR", required=True, help="the folder of the stages and their scores")
    add("--overwrite", action="store_true", help="replace another model NAME, and stages with other settings")
    add("--base", metavar="NAME", help="a Hugging Face model or a folder (default: SmolLM2-1.7B-Instruct)")
    add(
        "--within",
        metavar="ID_PREFIX",
        dest="part",
        help="learn only the places of the zones whose ids start so",
    )
    add("--questions", metavar="N", type=int, dest="n_questions", help="about places (default: 10000)")
    add("--learning-rate", metavar="R", type=float, help="default: 0.0002; DPO takes a fifth of it")
    add("--seed", metavar="N", type=int, help="default: 0")
    add("--threads", metavar="N", type=int, help="for training and the deployed model (default: all cores)")
    add_server_options(add)
    add_trajectory_options(parser)
    add = parser.add_argument_group("DPO, with --trajectories").add_argument
    add("--llm", metavar="NAME", help="the Ollama model for patterns and judging (default: as for `infer`)")
    for name, (flag, text) in _ROUND_OPTIONS.items():
        add(flag, metavar="N", type=int, dest=name, help=text)
    parser.set_defaults(handler=_train)


def _train(arguments: argparse.Namespace) -> None:
    from mesa_tima.experiments.training.base import require_extra

    require_extra()
    if arguments.trajectories is None and (unused := given(arguments, *_ROUND_OPTIONS)):
        raise TimaError(f"{_ROUND_OPTIONS[next(iter(unused))][0]} needs --trajectories.")
    from mesa_tima.experiments.training.pipeline import train

    logger = logging.getLogger("mesa_tima.experiments.training")
    logger.handlers, logger.level = [logging.StreamHandler()], logging.INFO
    llm, trajectories = named_llm(arguments), trajectories_from(arguments)
    print_trajectories(trajectories)
    options = given(arguments, "name", "out", "base", "n_questions", "learning_rate", *_ROUND_OPTIONS)
    options |= given(arguments, "seed", "threads", "overwrite", within="part")
    training = train(arguments.city, arguments.streets, trajectories, llm=llm, **options)
    print(training, f"Wrote {arguments.out}. Use it with `days run --model gams --city-llm {training.name}`.")
    if not training.rounds.empty:
        print("The model and that folder can leak the trajectories. Share them only as you would the data.")
