"""The map, the plots and the frame around them. The browser draws; the server sends only numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import mesa
import solara
from mesa.visualization import Slider, SolaraViz
from mesa.visualization.utils import update_counter

from mesa_tima.errors import TimaError
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.step_model import MobilityModel
from mesa_tima.viz.page import drawing
from mesa_tima.viz.page.colours import PALETTE, Colouring, by_density


@solara.component_vue("map.vue")
def _Map(title: str, outlines: Any, frame: Any, height: str, event_pick: Callable[[int], None]) -> None: ...


@solara.component_vue("plot.vue")
def _Plot(title: str, lines: Any, is_share: bool, steps_a_day: int | None) -> None: ...


def row_of(model: MobilityModel, resident: int | None) -> int | None:
    """A resident's row of `population`, if the model has one with that id."""
    try:
        return None if resident is None else int(model.resident_rows(resident)[0])
    except TimaError:
        return None


@solara.component
def CityMap(
    model: MobilityModel,
    colour: Callable[[MobilityModel], Colouring] = by_density,
    followed: solara.Reactive[int | None] | None = None,
    title: str = "",
    height: str = "380px",
) -> None:
    """A dot for every resident. `followed` holds the id of the one whose trail is drawn; a click sets it."""
    update_counter.get()
    colouring = colour(model)
    row = row_of(model, followed.value if followed is not None else None)

    def pick(dot: int) -> None:
        order, _ = drawing.scatter(len(model.population))
        if followed is not None and dot < len(order):
            followed.set(int(model.population["resident"].iloc[order[dot]]))

    frame = drawing.dots(model, colouring) | {
        "trail": b"" if row is None else drawing.trail(model, row),
        "legend": {name: getattr(colouring, name) for name in ("title", "colours", "labels")},
        "step": model.steps,
    }
    outlines = drawing.canvas_of(model.city).outlines
    _Map(title=title, outlines=outlines, frame=frame, height=height, event_pick=pick)


def clock(model: DayModel) -> str:
    return f"{model.now:%A %H:%M}"


def history(model: mesa.Model, column: str) -> list[float]:
    """A DataCollector column so far. Unlike the data frame, it never waits for a finished run's metrics."""
    return list(model.datacollector.model_vars[column])


@solara.component
def LivePlot(
    title: str, lines: Mapping[str, Sequence[float]], is_share: bool = False, steps_a_day: int | None = None
) -> None:
    """Lines by label, each with a value for every step from 1. With `steps_a_day`, the axis counts days."""
    drawn = [
        {"label": label, "colour": colour, "values": [float(v) if math.isfinite(v) else None for v in values]}
        for (label, values), colour in zip(lines.items(), cycle(PALETTE))
    ]
    _Plot(title=title, lines=drawn, is_share=is_share, steps_a_day=steps_a_day)


@solara.component
def Panels(min_width_px: int = 240, children: Sequence[Any] = ()) -> None:
    """As many equal columns as fit: `with Panels(): ...`."""
    columns = f"repeat(auto-fit, minmax(min({min_width_px}px, 100%), 1fr))"
    solara.Div(list(children), classes=["tima-panels"], style={"grid-template-columns": columns})


def _first_value(parameter: Any) -> Any:
    is_input = isinstance(parameter, Slider) or (isinstance(parameter, dict) and "type" in parameter)
    return parameter.get("value") if is_input else parameter


@solara.component
def _View(view: Callable[[Any], Any], model: mesa.Model) -> None:
    update_counter.get()
    with solara.Div(classes=["tima-view"]):
        view(model)


@solara.component
def LivePage(
    model_class: type[mesa.Model], model_params: dict[str, Any], view: Callable[[Any], Any], name: str
) -> None:
    """SolaraViz's controls beside `view(model)`, at full width. Each browser tab gets a model of its own."""
    first = solara.use_memo(lambda: model_class(**{k: _first_value(v) for k, v in model_params.items()}), [])
    model = solara.use_reactive(first)
    solara.Title(name)
    solara.Style(Path(__file__).with_name("style.css").read_text("utf-8"))
    SolaraViz(model, components=[], model_params=model_params, name=name)
    _View(view, model.value)
