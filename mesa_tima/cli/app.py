"""`mesa-tima app`: watch a model run in the browser."""

from typing import Annotated

from mesa_tima.cli.options import CityName, DayModelOptions, Files, Within, option
from mesa_tima.cli.root import commands


@commands.command
def app(
    city: CityName = "example",
    /,
    *,
    model: Annotated[list[str] | None, option(metavar="NAME")] = None,
    scenario: Annotated[list[str] | None, option(metavar="NAME|FILE")] = None,
    priors: Files = None,
    within: Within = None,
    port: int = 8765,
    no_open: bool = False,
    day_options: DayModelOptions = DayModelOptions(),
) -> None:
    """Watch a city's residents move, in the browser.

    Args:
        city: A saved city, or "example".
        model: A model to start with: a name, or module:Class for your own. It may be repeated.
        scenario: A scenario to start with. It may be repeated.
        priors: Priors to start with. It may be repeated.
        within: Keep only the zones whose ids begin so.
        port: The port to serve on. 0 takes any free one.
        no_open: Do not open a browser.
        day_options: What the day models need.
    """
    from mesa_tima.city import as_city

    chosen = as_city(city, within)
    settings = day_options.read(chosen)
    from mesa_tima.viz.page import explorer
    from mesa_tima.viz.page.server import serve

    page = explorer(chosen, priors or [], models=model or [], scenarios=scenario or [], **settings)
    serve(page, port, not no_open)
