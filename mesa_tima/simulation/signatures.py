"""Solara and sweeps read a model's arguments from its signature, where `**settings` would hide them."""

import inspect
from inspect import Parameter
from typing import Any

# The arguments that neither a file nor a command line gives.
_NOT_SETTINGS = {"city", "homes", "observed", "resident_class", "model_reporters", "agent_reporters", "rng"}


def complete_signature(model_class: Any) -> None:
    """Put the optional arguments of a class's bases in the place of its `**settings`."""
    if (init := vars(model_class).get("__init__")) is None:
        return
    written = inspect.signature(init)
    *own, last = written.parameters.values()
    bases = [base for base in model_class.__mro__[1:] if "fixed_arguments" in dir(base)]
    if last.kind is not Parameter.VAR_KEYWORD:
        return
    parameters = {
        name: parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for base in reversed(bases)
        for name, parameter in inspect.signature(base.__init__).parameters.items()
        if parameter.default is not Parameter.empty
    }
    hidden = {name for cls in (model_class, *bases) for name in cls.fixed_arguments} | set(written.parameters)
    inherited = [parameter for name, parameter in parameters.items() if name not in hidden]
    init.__signature__ = written.replace(parameters=[*own, *inherited])


def default_arguments(model_class: type) -> dict[str, Any]:
    """Each setting's default. One that is required is None, which the model refuses in its own words."""
    return {
        name: None if parameter.default is Parameter.empty else parameter.default
        for name, parameter in inspect.signature(model_class).parameters.items()
        if name not in _NOT_SETTINGS
    }


def setting_names(model_class: type) -> list[str]:
    return list(default_arguments(model_class))
