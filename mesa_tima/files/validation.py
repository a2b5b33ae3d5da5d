"""Checking the settings in a TOML or JSON file against a pydantic model, with one plain error."""

import difflib
import itertools
from typing import Any

import pydantic

from mesa_tima.errors import TimaError


def validated[Model: pydantic.BaseModel](model: type[Model], content: Any, source: object) -> Model:
    """Return `content` as a `model`, or raise a `TimaError` that begins with `source` and names the key."""
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as failure:
        # A misspelt key is both unknown and missing, and the first says more.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = ".".join(map(str, itertools.takewhile(lambda part: isinstance(part, str), error["loc"])))
    if error["type"] == "extra_forbidden":
        raise TimaError(f"{source}: unknown key {key!r}.{suggestion(key, list(model.model_fields))}")
    if error["type"] == "missing":
        raise TimaError(f"{source}: {key} is missing.")
    if error["type"] == "value_error":
        raise TimaError(f"{source}: {key} {error['ctx']['error']}".replace(":  ", ": "))
    raise TimaError(f"{source}: {key} is {error['input']!r:.60}. {error['msg']}.")


def suggestion(name: str, known: list[str]) -> str:
    """Return the end of a message about an unknown name: the closest of `known`, and then all of them."""
    closest = "".join(f" Did you mean {match}?" for match in difflib.get_close_matches(name, known, 1))
    return f"{closest} Known: {', '.join(known)}."
