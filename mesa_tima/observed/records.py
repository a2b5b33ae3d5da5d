"""Mobility data once it has been matched with a city."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.areas import Level
from mesa_tima.observed.tally import Places, Tally

Kind = Literal["flows", "patterns", "check-ins"]
Mask = NDArray[np.bool_]


@dataclass(eq=False, repr=False)
class Records:
    """Mobility data in terms of one city's zones and places.

    Attributes:
        kind: Flows have `flows`. The other kinds have `tallies` and `samples`.
        name: What messages call the data.
        homes: For each zone, whether its residents are in the data.
        notes: What was left out, and how much.
        places: The table of which the tallies' places are rows.
        tallies: All the visits, in pieces.
        samples: The visits on which the scores that depend on size are taken, in pieces of whole home zones.
        all_homes_known: False for check-ins that do not state people's homes.
        flows: The weight between each two areas, with their distance.
        level: Whether those areas are zones or tracts.
        same_tract: Whether flows within one tract were kept.
        commutes: Whether the flows are from home to work.
    """

    kind: Kind
    name: str
    homes: Mask
    notes: list[str]
    places: Places
    tallies: Iterable[Tally] = ()
    samples: Iterable[Tally] = ()
    all_homes_known: bool = True
    flows: pd.DataFrame | None = None
    level: Level = "zone"
    same_tract: bool = True
    commutes: bool = False
    # Set by `as_observed`: where they came from, the city's fingerprint, and the curves made of them.
    source: Any = None
    fingerprint: str = ""
    profiles: dict[bytes, Any] = field(default_factory=dict)

    def without(self, homes: Mask) -> Records:
        """Return the data of everyone but the residents of the zones marked in `homes`."""
        rest = replace(self, homes=self.homes & ~homes, source=None, profiles={})
        if not self.all_homes_known:
            is_kept = ~np.append(homes, False)  # the last entry serves a home of -1
            rest.tallies = [tally.take(is_kept[tally.home]) for tally in self.tallies]
            rest.samples = [tally.take(is_kept[tally.home]) for tally in self.samples]
        return rest

    def __repr__(self) -> str:
        return f"<{self.kind} of {self.name}, from {self.homes.sum():,} home zones>"
