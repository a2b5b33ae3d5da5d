"""A model's settings: the constructor's arguments that a file, a command or a page can give."""

import functools
import inspect
from inspect import Parameter
from typing import Any

import numpy as np

from mesa_tima.errors import TimaError

_NOT_SETTINGS = {
    "city",
    "homes",
    "observed",
    "resident_class",
    "model_reporters",
    "agent_reporters",
    "rng",
    "seed",
}


def default_arguments(model_class: Any) -> dict[str, Any]:
    """List a model's settings, with those that its constructor passes on to its bases as `**kwargs`.

    Args:
        model_class: A model's class, or a `functools.partial` of one.

    Returns:
        Each setting's default. One that is required is None, which the model refuses in its own words.
    """
    if isinstance(model_class, functools.partial):
        return default_arguments(model_class.func) | model_class.keywords
    defaults: dict[str, Any] = {}
    classes = model_class.__mro__ if isinstance(model_class, type) else ()
    constructors = [vars(cls)["__init__"] for cls in classes if "__init__" in vars(cls)]
    for constructor in constructors or [model_class]:
        parameters = inspect.signature(constructor).parameters.values()
        for parameter in parameters:
            is_named = parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
            if is_named and parameter.name not in (*_NOT_SETTINGS, "self"):
                default = None if parameter.default is Parameter.empty else parameter.default
                defaults.setdefault(parameter.name, default)
        if all(parameter.kind is not Parameter.VAR_KEYWORD for parameter in parameters):
            break
    return defaults


def setting_names(model_class: Any) -> list[str]:
    """List the names of a model's settings, as `default_arguments` finds them."""
    return list(default_arguments(model_class))


def checked_count(count: Any, what: str) -> int | None:
    """Return a whole number from 1, or None, as it is. Anything else is an error that names `what`."""
    if count is None:
        return None
    if not isinstance(count, int | np.integer) or count < 1:
        raise TimaError(f"The number of {what} must be a count from 1, not {count!r}.")
    return int(count)
