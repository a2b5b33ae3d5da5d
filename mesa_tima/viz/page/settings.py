"""The controls for a model's arguments, from a `model_params` as SolaraViz takes it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import solara
from mesa.visualization import Slider

from mesa_tima.errors import TimaError
from mesa_tima.viz.page.mesa_parts import UserInputs

# Either the parameters, or a function that gives them for the values that the user has changed so far.
ModelParams = Mapping[str, Any] | Callable[[Mapping[str, Any]], Mapping[str, Any]]
_TYPE_OF_FIELD: dict[str, type] = {"InputInt": int, "InputFloat": float, "InputText": str}


@solara.component_vue("field.vue")
def Field(label: str, text: str, event_commit: Callable[[str], None], clearable: bool = False) -> None:
    """Show a text field, and call `event_commit` with its text on Enter or when it is left.

    What is being typed stays in the browser. Solara's own fields lose it at each redraw.
    """


def seed_field(value: int = 0) -> dict[str, Any]:
    """Describe, for `model_params`, a field in which any seed can be typed."""
    return {"type": "InputInt", "label": "Seed", "value": value, "min": 0}


def _as_control(parameter: Any) -> dict[str, Any] | None:
    """Describe a parameter's control as a dictionary. A fixed value has none."""
    if isinstance(parameter, Slider):
        described = {name: getattr(parameter, name) for name in ("label", "value", "min", "max", "step")}
        return described | {"type": "SliderFloat" if parameter.is_float_slider else "SliderInt"}
    return parameter if isinstance(parameter, dict) and "type" in parameter else None


def _parameters(model_params: ModelParams, changed: Mapping[str, Any]) -> Mapping[str, Any]:
    return model_params(changed) if callable(model_params) else model_params


def arguments(model_params: ModelParams, changed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the model's arguments: the fixed values, and what each control shows."""
    values = {}
    for name, parameter in _parameters(model_params, changed).items():
        control = _as_control(parameter)
        if control is None:
            values[name] = parameter
            continue
        values[name] = changed.get(name, control.get("value"))
        if name in changed and control["type"] in _TYPE_OF_FIELD:
            values[name] = _parsed(changed[name], control.get("label", name), control)
    return values


def _parsed(text: str, label: str, control: Mapping[str, Any]) -> Any:
    wanted = _TYPE_OF_FIELD[control["type"]]
    try:
        value = wanted(text)
    except ValueError:
        raise TimaError(
            f"{label} must be a {'whole ' if wanted is int else ''}number, not {text!r}."
        ) from None
    if "min" in control and value < control["min"]:
        raise TimaError(f"{label} must be at least {control['min']}, not {text}.")
    return value


@solara.component
def Settings(model_params: ModelParams, changed: solara.Reactive[dict[str, Any]]) -> None:
    """Show a control for each adjustable parameter, and keep what the user sets in `changed`."""

    def change(name: str, value: Any) -> None:
        changed.set(changed.value | {name: value})

    with solara.Div(classes=["tima-parameters-panel"]):
        for name, parameter in _parameters(model_params, changed.value).items():
            if (control := _as_control(parameter)) is None:
                continue
            value = changed.value.get(name, control.get("value"))
            if control["type"] in _TYPE_OF_FIELD:
                label, text = control.get("label", name), "" if value is None else str(value)
                Field(label=label, text=text, event_commit=partial(change, name)).key(name)
            else:
                UserInputs({name: control | {"value": value}}, change).key(name)
