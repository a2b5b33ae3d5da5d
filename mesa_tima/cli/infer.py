"""`mesa-tima infer` and `mesa-tima robustness`: asking a language model for priors, once or repeatedly."""

import argparse
import time
from typing import Any

from mesa_tima.cli import SERVER_OPTIONS, Commands, add_output, add_server_options, given, named_llm
from mesa_tima.cli.evaluate import add_observed, observed_from
from mesa_tima.files.outputs import check_output


def register(commands: Commands) -> None:
    once = commands.add_parser("infer", help='ask a language model for priors: "what if?" in words')
    _add_arguments(once, None)
    once.add_argument(
        "--method",
        choices=["direct", "shift"],
        help="direct: the model writes the numbers (default). shift: its Yes/No answers move the routine "
        "priors, which suits small models",
    )
    add_output(once, "PRIORS", "the CSV file to write")
    once.set_defaults(handler=_infer)

    study = commands.add_parser(
        "robustness",
        help="repeat inference over models, temperatures, wordings or seeds, and tabulate the spread",
    )
    _add_arguments(study, "+")
    add_observed(study)
    add_output(study, "DIR", "the folder to write")
    study.set_defaults(handler=_robustness)


def _add_arguments(parser: argparse.ArgumentParser, nargs: Any) -> None:
    def budget(text: str) -> int | str:
        return text if text == "all" else int(text)

    add = parser.add_argument
    add("city", metavar="CITY", help='a built city, or "example"')
    add("--llm", metavar="NAME", nargs=nargs, help="the Ollama model (default: gemma3:12b)")
    add("--scenario", metavar="S", help="a sentence, a TOML file, pandemic, heat-wave or transit-strike")
    add(
        "--budget",
        metavar="N",
        type=budget,
        help='personas to ask, or "all"; the rest are fitted (default: 220)',
    )
    add("--within", metavar="ID_PREFIX", help="use only the zones whose ids start so, such as 36061")
    add("--skip-check", action="store_true", help="use a model that fails the check, and mark the priors")
    add("--temperature", metavar="T", type=float, nargs=nargs, help="the model's temperature (default: 0)")
    add("--seed", metavar="N", type=int, nargs=nargs, help="the model's seed (default: 0)")
    add("--wording", metavar="W", nargs=nargs, help="the prompt: observer (default), resident or survey")
    add_server_options(add)


def _infer(arguments: argparse.Namespace) -> None:
    from mesa_tima.priors.files import check_destination
    from mesa_tima.scenarios.inference import infer

    check_destination(arguments.out, arguments.overwrite)
    start = time.perf_counter()
    llm = named_llm(arguments, "temperature", "seed")
    choices = given(arguments, "scenario", "method", "budget", "within", "wording", "skip_check")
    priors = infer(arguments.city, llm, **choices)
    priors.save(arguments.out, arguments.overwrite)
    print(priors.summary)
    print(
        f"\n{llm.calls:,} calls and {llm.cache_hits:,} cached replies in {time.perf_counter() - start:.1f} s."
    )
    print(f"Saved {arguments.out}. Use it with `mesa-tima run --priors`.")


def _robustness(arguments: argparse.Namespace) -> None:
    from mesa_tima.experiments.robustness import MARKER, robustness

    check_output(arguments.out, arguments.overwrite, MARKER)
    options = given(arguments, "scenario", "budget", "within", "skip_check", **SERVER_OPTIONS)
    varied = given(arguments, llms="llm", temperatures="temperature", wordings="wording", seeds="seed")
    study = robustness(arguments.city, observed=observed_from(arguments), **options, **varied)
    study.save(arguments.out, arguments.overwrite)
    for table in (study.parameters, study.spread):
        print(table.to_string(float_format="{:.3f}".format, index_names=False), end="\n\n")
    print(f"Saved {len(study.runs)} runs in {arguments.out}.")
