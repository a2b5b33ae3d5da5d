"""`mesa-tima priors`: showing, copying and importing priors."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cyclopts import App

from mesa_tima.cli.options import Output
from mesa_tima.cli.root import commands

if TYPE_CHECKING:
    from mesa_tima.priors import Priors

priors_commands = App(name="priors", help="Show, copy or import priors.")
commands.command(priors_commands)


@priors_commands.command
def show(priors: str, /) -> None:
    """Check priors, and print their origin and averages.

    Args:
        priors: A priors file, routine or pandemic.
    """
    from mesa_tima.priors import Priors

    print(Priors.load(priors).summary)


@priors_commands.command
def copy(source: str, /, *, output: Output) -> None:
    """Write priors to a CSV file, to edit.

    Args:
        source: A priors file, routine or pandemic.
        output: The CSV file to write.
    """
    from mesa_tima.priors import Priors

    _convert(Priors.load, source, output)


@priors_commands.command(name="import")
def import_priors(source: str, /, *, output: Output) -> None:
    """Convert the TIMA authors' priors to a CSV file.

    Args:
        source: Their TIMA_behavior_priors.json.
        output: The CSV file to write.
    """
    from mesa_tima.priors.authors import import_authors_priors

    _convert(import_authors_priors, source, output)


def _convert(read: Callable[[str], Priors], source: str, output: Output) -> None:
    from mesa_tima.priors.files import claim_priors_file

    with claim_priors_file(output.out, output.overwrite, inputs=[source]):
        priors = read(source)
        priors.save(output.out, output.overwrite)
    print(f"{priors.summary}\n\nSaved {output.out}.")
