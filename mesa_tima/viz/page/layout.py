"""The frame of a live page: its buttons and settings, around a view of the model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import solara
import solara.lab

from mesa_tima.viz.page.mesa_parts import redraw_at_each_step
from mesa_tima.viz.page.player import Player, step_lock, use_still_model
from mesa_tima.viz.page.settings import ModelParams, Settings, arguments

_STYLE = Path(__file__).with_name("style.css").read_text("utf-8")


@solara.component
def Panels(min_width_px: int = 240, children: Sequence[Any] = ()) -> None:
    """Lay the content of a `with` block out in as many equal columns as fit."""
    columns = f"repeat(auto-fit, minmax(min({min_width_px}px, 100%), 1fr))"
    solara.Div(list(children), classes=["tima-panels"], style={"grid-template-columns": columns})


@solara.component
def _Buttons(player: Player, reset: Callable[[], None]) -> None:
    redraw_at_each_step()
    is_playing, can_step = player.is_playing.value, player.can_step
    with solara.Div(classes=["tima-buttons"]):
        solara.Button("Reset", reset, color="primary")
        if is_playing:
            solara.Button("❚❚", player.pause, color="primary")
        else:
            solara.Button("▶", player.play, color="primary", disabled=not can_step)
        solara.Button("Step", player.step, color="primary", disabled=is_playing or not can_step)


@solara.component
def _Status(player: Player) -> None:
    redraw_at_each_step()
    model, activity = player.model.value, player.activity.value
    with solara.Div(classes=["tima-status"]):
        if model is not None:
            state = "Steps taken" if model.running else "Finished. Steps taken"
            solara.Text(f"{state}: {player.n_steps}", classes=["tima-note"])
        if activity:
            with solara.Div(classes=["tima-busy"]):
                solara.ProgressLinear()
                solara.Text(activity)


@solara.component
def _Speed(player: Player) -> None:
    solara.SliderInt("Play Interval (ms)", player.play_interval_ms, min=1, max=500)
    solara.SliderInt("Render Interval (steps)", player.render_interval, min=1, max=100)


@solara.component
def _View(view: Callable[[Any], Any], model: Any) -> None:
    with use_still_model(), solara.Div(classes=["tima-view"]):
        view(model)


@solara.component
def _Stage(player: Player, view: Callable[[Any], Any]) -> None:
    with solara.Div(classes=["tima-stage"]):
        if player.error.value:
            solara.Error(player.error.value)
        if player.model.value is not None:
            _View(view, player.model.value).key("view")


@solara.component
def LivePage(
    model_class: Callable[..., Any], model_params: ModelParams, view: Callable[[Any], Any], name: str
) -> None:
    """Show a model with buttons to step, play and reset it. Each browser tab gets a model of its own.

    Args:
        model_class: A Mesa model's class, or a function that returns a model.
        model_params: Its arguments, as SolaraViz takes them: fixed values, sliders and other controls.
        view: Draws the model that it is given. It is called again after each step.
        name: The page's title.
    """
    player = solara.use_memo(Player, [])
    changed: solara.Reactive[dict[str, Any]] = solara.use_reactive({})
    step_lock.provide(player.lock)

    def reset() -> None:
        values = changed.peek()
        player.reset(lambda: model_class(**arguments(model_params, values)))

    def start() -> Callable[[], None]:
        player.start()
        reset()
        return player.close

    solara.use_effect(start, [])
    solara.Title(name)
    solara.Style(_STYLE)
    with solara.AppBar():
        solara.AppBarTitle(name)
        solara.lab.ThemeToggle()
    with solara.Div(classes=["tima-page"]):
        with solara.Div(classes=["tima-controls"]):
            _Buttons(player, reset)
            _Status(player)
        _Stage(player, view)
        with solara.Div(classes=["tima-settings"]):
            _Speed(player)
            solara.Text("These apply on Reset", classes=["tima-section"])
            Settings(model_params, changed)
