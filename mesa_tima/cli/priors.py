"""`mesa-tima priors`: showing, copying and importing priors."""

import argparse

from mesa_tima.cli import Commands, add_output


def register(commands: Commands) -> None:
    parser = commands.add_parser("priors", help="show, copy or import priors")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    source = "a priors file, routine or pandemic"

    show = actions.add_parser("show", help="check priors, and print their origin and averages")
    show.add_argument("source", metavar="PRIORS", help=source)
    show.set_defaults(handler=_show)

    for name, purpose, what in [
        ("copy", "write priors to a CSV file, to edit", source),
        ("import", "convert the TIMA authors' priors file", "their TIMA_behavior_priors.json"),
    ]:
        action = actions.add_parser(name, help=purpose)
        action.add_argument("source", metavar="SOURCE", help=what)
        add_output(action, "PRIORS", "the CSV file to write")
        action.set_defaults(handler=_write, action=name)


def _show(arguments: argparse.Namespace) -> None:
    from mesa_tima.priors import Priors

    print(Priors.load(arguments.source).summary)


def _write(arguments: argparse.Namespace) -> None:
    from mesa_tima.priors import Priors
    from mesa_tima.priors.authors import import_authors_priors

    priors = (Priors.load if arguments.action == "copy" else import_authors_priors)(arguments.source)
    priors.save(arguments.out, arguments.overwrite)
    print(f"{priors.summary}\n\nSaved {arguments.out}.")
