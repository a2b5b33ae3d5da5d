"""A situation in words, as a language model is told of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Situation:
    """Describes what is happening in a city. Every `Scenario` is one.

    Attributes:
        situation: The description.
        hints: A sentence on each of some categories of places.
        closed: The categories that are closed throughout.
    """

    situation: str = ""
    hints: Mapping[str, str] = field(default_factory=dict)
    closed: Sequence[str] = ()
