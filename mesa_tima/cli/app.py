"""`mesa-tima app`: watch a model run in the browser."""

import argparse
import warnings

from mesa_tima.cli import Commands
from mesa_tima.cli.days.run import add_model_options, model_options, print_trajectories


def register(commands: Commands) -> None:
    app = commands.add_parser("app", help="watch a city's residents move, in the browser")
    app.add_argument("city", metavar="CITY", nargs="?", default="example", help="default: the example city")
    app.add_argument(
        "--priors", metavar="FILE", action="append", default=[], help="priors to offer too; may be repeated"
    )
    app.add_argument("--within", metavar="ID_PREFIX", help="keep only the zones whose ids begin so")
    app.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes any free one")
    app.add_argument("--no-open", action="store_true", help="do not open a browser")
    add_model_options(app)
    app.set_defaults(handler=_app)


def _app(arguments: argparse.Namespace) -> None:
    from mesa_tima.city import as_city

    city = as_city(arguments.city, arguments.within)
    day_options = model_options(arguments)
    print_trajectories(day_options.get("trajectories"))
    # Solara finds fault with Mesa 3.3's own code, which no user can mend.
    warnings.filterwarnings("ignore", ".*ComponentsView: `use_state`")
    from mesa_tima.viz.page import explorer
    from mesa_tima.viz.page.server import serve

    serve(explorer(city, arguments.priors, **day_options), arguments.port, not arguments.no_open)
