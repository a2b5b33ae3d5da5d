"""The map and the plots. The browser draws them; the server sends only numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

import mesa
import solara

from mesa_tima.errors import TimaError
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.viz.page import drawing
from mesa_tima.viz.page.colours import ACTIVITY_COLOURS, PALETTE, Colouring, by_density
from mesa_tima.viz.page.player import use_still_model


@solara.component_vue("map.vue")
def _Map(title: str, outlines: Any, frame: Any, height: str, event_pick: Callable[[int], None]) -> None: ...


@solara.component_vue("plot.vue")
def _Plot(title: str, lines: Any, is_share: bool, steps_a_day: int | None, weekday: int | None) -> None: ...


def row_of(model: CityModel, resident: int | None) -> int | None:
    """Find a resident's row of `model.population` from their id. Return None if there is no such resident."""
    try:
        return None if resident is None else int(model.resident_rows(resident)[0])
    except TimaError:
        return None


@solara.component
def CityMap(
    model: CityModel,
    colour: Callable[[CityModel], Colouring] = by_density,
    followed: solara.Reactive[int | None] | None = None,
    title: str = "",
    height: str = "380px",
) -> None:
    """Draw the city's zones, with a dot for every resident.

    Args:
        model: A step model or a day model.
        colour: Gives the dots' colours for the model.
        followed: Holds the id of the resident whose trail is drawn. A click on a dot sets it.
        title: Text for the map's top left corner.
        height: A CSS length.
    """

    def pick(dot: int) -> None:
        order, _ = drawing.scatter(len(model.population))
        if followed is not None and dot < len(order):
            followed.set(int(model.population["resident"].iloc[order[dot]]))

    row = row_of(model, followed.value if followed is not None else None)
    with use_still_model():
        colouring = colour(model)
        frame = drawing.dots(model, colouring) | {
            "trail": b"" if row is None else drawing.trail(model, row),
            "legend": {name: getattr(colouring, name) for name in ("title", "colours", "labels")},
            "step": model.steps,
        }
    outlines = drawing.canvas_of(model.city).outlines
    _Map(title=title, outlines=outlines, frame=frame, height=height, event_pick=pick)


def clock(model: DayModel) -> str:
    """Return a day model's weekday and time, such as "Monday 10:30"."""
    return f"{model.now:%A %H:%M}"


def history(model: mesa.Model, column: str) -> list[float]:
    """Copy a DataCollector column so far. Unlike the data frame, this never computes a run's metrics."""
    return list(model.datacollector.model_vars[column])


@solara.component
def LivePlot(
    title: str,
    lines: Mapping[str, Sequence[float]],
    is_share: bool = False,
    steps_a_day: int | None = None,
    first_weekday: int | None = None,
) -> None:
    """Plot lines of non-negative values. Lines that coincide are dashed, so that each can be seen.

    Args:
        title: The plot's heading.
        lines: Each line's value at every step from 1, by label. If all the labels are intents or "travel",
            the lines have those colours on the map.
        is_share: Whether to show the values as percentages.
        steps_a_day: If given, the axis shows the time of day.
        first_weekday: From 0 for Monday, to name the days on that axis. Otherwise they are numbered.
    """
    colours = dict(zip(lines, cycle(PALETTE)))
    if lines.keys() <= ACTIVITY_COLOURS.keys():
        colours = ACTIVITY_COLOURS
    drawn = [
        {
            "label": label,
            "colour": colours[label],
            "values": [float(value) if math.isfinite(value) else None for value in values],
        }
        for label, values in lines.items()
    ]
    _Plot(title=title, lines=drawn, is_share=is_share, steps_a_day=steps_a_day, weekday=first_weekday)
