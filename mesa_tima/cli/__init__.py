"""The `mesa-tima` command.

Each module here has `register(commands)`, which adds its parsers and sets their `handler`. Handlers
import what they need when they run, so that `--help` stays quick.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mesa_tima.errors import TimaError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
# The arguments of `LLM`, with the options that give them.
SERVER_OPTIONS = {"host": "host", "concurrency": "concurrency", "timeout_s": "timeout"}


def add_output(parser: argparse.ArgumentParser, metavar: str, what: str, default: str | None = None) -> None:
    parser.add_argument("--out", metavar=metavar, required=default is None, default=default, help=what)
    parser.add_argument("--overwrite", action="store_true", help=f"replace {metavar} if it exists")


def add_server_options(add: Callable[..., Any]) -> None:
    add("--host", metavar="URL", help="the Ollama server (default: OLLAMA_HOST, or this machine)")
    add("--concurrency", metavar="N", type=int, help="requests at a time (default: 4)")
    add("--timeout", metavar="SECONDS", type=float, help="how long to wait for a reply (default: 300)")


def named_llm(arguments: argparse.Namespace, *options: str) -> Any:
    """The `LLM` of --llm, on the server that `add_server_options` describes."""
    from mesa_tima.llm import DEFAULT_MODEL, LLM

    return LLM(arguments.llm or DEFAULT_MODEL, **given(arguments, *options, **SERVER_OPTIONS))


def given(arguments: argparse.Namespace, *names: str, **renamed: str) -> dict[str, Any]:
    """The options that the user gave, so that the defaults are the Python functions' own."""
    pairs = {name: name for name in names} | renamed
    return {key: value for key, name in pairs.items() if (value := getattr(arguments, name)) is not None}


def add_commands(parser: argparse.ArgumentParser, package: str) -> None:
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(sys.modules[package].__path__):
        importlib.import_module(f"{package}.{module.name}").register(commands)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mesa-tima", description="Simulate how a city's residents move.")
    add_commands(parser, __name__)
    arguments = parser.parse_args(argv)
    try:
        return arguments.handler(arguments) or 0
    except BrokenPipeError:  # as in `mesa-tima evaluate RUN | head`
        return 141
    except (TimaError, OSError) as error:
        print(f"mesa-tima: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mesa-tima: interrupted", file=sys.stderr)
        return 130
