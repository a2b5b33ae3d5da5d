"""The Cyclopts apps to which the commands are added: `mesa-tima` and `mesa-tima days`."""

from cyclopts import App, Parameter

commands = App(
    name="mesa-tima",
    help="Simulate how a city's residents move.",
    default_parameter=Parameter(negative=(), allow_repeating=True, json_list=False, json_dict=False),
    help_format="restructuredtext",
    # `main` reports errors and gives the exit status.
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
days = App(name="days", help="Simulate, score and compare timed days.")
commands.command(days)
