"""Mobility data once it has been matched with a city."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.metrics.areas import Level
from mesa_tima.metrics.trips import Places, Tally

Kind = Literal["flows", "patterns", "check-ins"]
Mask = NDArray[np.bool_]


@dataclass(eq=False, repr=False)
class Records:
    """Flows have `flows`. The other kinds have `tallies`, whose pieces hold whole home zones."""

    kind: Kind
    name: str
    homes: Mask  # [zone]: whether its residents are in the data
    notes: list[str]
    places: Places
    tallies: Iterable[Tally] = ()
    all_homes_known: bool = True
    flows: pd.DataFrame | None = None
    level: Level = "zone"
    same_tract: bool = True
    # Set by `as_observed`: where they came from, the city's fingerprint, and the curves made of them.
    source: Any = None
    fingerprint: str = ""
    profiles: dict[bytes, Any] = field(default_factory=dict)

    def without(self, homes: Mask) -> "Records":
        """The data of everyone but those zones' residents."""
        tallies = self.tallies
        if not self.all_homes_known:
            tallies = [tally.take(~np.append(homes, False)[tally.home]) for tally in tallies]
        return replace(self, homes=self.homes & ~homes, tallies=tallies, source=None, profiles={})

    def __repr__(self) -> str:
        return f"<{self.kind} of {self.name}, from {self.homes.sum():,} home zones>"
