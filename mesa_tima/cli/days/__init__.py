"""`mesa-tima days`: timed days. Each module here adds a command, as in `mesa_tima.cli`."""

from mesa_tima.cli import Commands, add_commands


def register(commands: Commands) -> None:
    add_commands(commands.add_parser("days", help="simulate, score and compare timed days"), __name__)
