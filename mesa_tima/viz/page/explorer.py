"""The page of `mesa-tima app`: any of the models in one city."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import solara

from mesa_tima.city import City, as_city
from mesa_tima.clock import DAY_SLOTS, SLOT_MINUTES
from mesa_tima.files.outputs import StrPath
from mesa_tima.priors import Priors
from mesa_tima.simulation.day_model import DayModel
from mesa_tima.simulation.model import CityModel
from mesa_tima.viz.page.choices import NO_SCENARIO, Choices
from mesa_tima.viz.page.colours import ACTIVITY_COLOURS, by_category, by_density, by_income
from mesa_tima.viz.page.components import CityMap, LivePlot, clock, history
from mesa_tima.viz.page.layout import LivePage, Panels
from mesa_tima.viz.page.resident import ResidentCard
from mesa_tima.vocabulary import CATEGORIES

_COLOURINGS = {"Density": by_density, "Category": by_category, "Income": by_income}
# What the window leaves after the heading and a row of plots.
_MAP_HEIGHT = "clamp(320px, 100vh - 350px, 100vw)"


class ChosenRun:
    """Holds the model that the controls ask for. One step of the page may be several of a day model.

    Args:
        choices: The page's menus.
        model: The chosen model's label.
        step_minutes: How long a step of the page is. Step models take one step.
        **values: The values of the model's other controls.
    """

    def __init__(self, choices: Choices, model: str, step_minutes: int = SLOT_MINUTES, **values: Any) -> None:
        self.model = choices.build(model, values)
        self._n_moves = step_minutes // SLOT_MINUTES
        parts = [model]
        if values.get("scenario", NO_SCENARIO) != NO_SCENARIO:
            parts.append(f"{values['scenario']} scenario")
        if "priors" in values:
            parts.append(f"{values['priors']} priors")
        if "alpha" in values:
            parts.append(f"α = {values['alpha']:g}")
        self.description = ", ".join(parts)

    @property
    def running(self) -> bool:
        """Whether the model has steps left."""
        return self.model.running

    def step(self) -> None:
        """Take one step of the page, but none past the model's end."""
        for _ in range(self._n_moves):
            if self.model.running:
                self.model.step()


def explorer(
    city: City | StrPath = "example",
    priors: Iterable[Priors | StrPath] = (),
    *,
    models: Iterable[str | type[CityModel]] = (),
    scenarios: Iterable[Any] = (),
    **day_options: Any,
) -> Any:
    """Make the page of `mesa-tima app`, for `solara run`.

    What is given in `priors`, `models` and `scenarios` comes first in its menu, and is chosen at the start.

    Args:
        city: A `City`, the path of a saved one, or "example".
        priors: Each a `Priors`, its path, or a shipped name.
        models: Each a name, a class, or `module:Class`.
        scenarios: Each a `Scenario`, its path, or a shipped name.
        **day_options: Arguments for the day models that take them. With `trajectories`, every day model is
            offered, and not only TIMA with a clock.
    """
    choices = Choices(as_city(city), models, priors, scenarios, day_options)
    return LivePage(partial(ChosenRun, choices), choices.controls, _view, f"mesa-tima: {choices.city.name}")


def _view(chosen: ChosenRun) -> None:
    colouring = solara.use_reactive("Density")
    followed: solara.Reactive[int | None] = solara.use_reactive(None)
    model = chosen.model
    people = model.population["weight"].sum()
    with solara.Div(classes=["tima-heading"]):
        with solara.Div():
            solara.Text(f"{chosen.description} · {_progress(model)}", classes=["tima-title"])
            solara.Text(
                f"{len(model.population):,} residents stand for {people:,.0f} people"
                f"{' of an invented city' if model.city.synthetic else ''}. The seed is {model.seed}.",
                classes=["tima-note"],
            )
        solara.ToggleButtonsSingle(colouring, list(_COLOURINGS), dense=True)
    with solara.Div(classes=["tima-main"], style={"--tima-map-height": _MAP_HEIGHT}):
        CityMap(model, _COLOURINGS[colouring.value], followed, height=_MAP_HEIGHT)
        ResidentCard(model, followed)
    with Panels(220):
        if isinstance(model, DayModel):
            _day_plots(model)
        else:
            _step_plots(model)


def _progress(model: CityModel) -> str:
    if not isinstance(model, DayModel):
        return f"step {model.steps}" + (f" of {model.n_steps}" if model.n_steps else "")
    if not model.running:
        return f"{clock(model)}, the end"
    day = f"day {model.steps // DAY_SLOTS + 1}" + (f" of {model.n_days}" if model.n_days else "")
    return f"{clock(model)}, {day}"


def _shares(model: CityModel, names: Iterable[str]) -> dict[str, list[float]]:
    measured = model.movement.measure_names
    return {name: history(model, f"{name}_share") for name in names if f"{name}_share" in measured}


def _step_plots(model: CityModel) -> None:
    moves = {"explore": history(model, "exploration_share"), **_shares(model, ["return", "home"])}
    LivePlot("Moves", moves, is_share=True)
    LivePlot("Visits", _shares(model, CATEGORIES), is_share=True)
    LivePlot("Step length, km", {"mean": history(model, "step_distance_km")})
    LivePlot("Places known", {"mean": history(model, "distinct_places")})


def _day_plots(model: DayModel) -> None:
    plot = partial(LivePlot, steps_a_day=DAY_SLOTS, first_weekday=model.start.day_of_week)
    plot("People", _shares(model, (name for name in ACTIVITY_COLOURS if name not in CATEGORIES)), True)
    plot("People at places", _shares(model, CATEGORIES), True)
    plot("Trips so far", {"a person": history(model, "trips_per_person")})
    plot("Distance so far, km", {"a person": history(model, "km_per_person")})
