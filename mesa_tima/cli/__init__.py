"""The `mesa-tima` command.

Each module here adds its commands to `root.commands` or `root.days`, and imports what they need only when
they run, so that `--help` stays quick.
"""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

from mesa_tima.cli.root import commands
from mesa_tima.errors import TimaError


def load_commands() -> App:
    """Import every module here, and return the app to which they have added their commands."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return commands


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`, and return its exit status."""
    try:
        return load_commands()(sys.argv[1:] if argv is None else argv) or 0
    except BrokenPipeError:  # as in `mesa-tima evaluate RUN | head`
        return 141
    except CycloptsError as error:
        print(f"mesa-tima: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except (TimaError, OSError) as error:
        print(f"mesa-tima: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mesa-tima: interrupted", file=sys.stderr)
        return 130
