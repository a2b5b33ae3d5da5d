"""How closures and scenarios act on a step model, in which there is one move at each step.

Residents go on planning each move as if nothing had changed. A plan that is dropped or turned away becomes a
step at home, and one for a closed place goes to another of its category. Their habits follow the plans, so a
lost trip is not made up for elsewhere, and returns fall as much as explorations do.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.engine.choices import draw_in_pools
from mesa_tima.engine.state import FIRST_PLACE
from mesa_tima.engine.step import move
from mesa_tima.engine.streams import as_uniform, branch
from mesa_tima.engine.threads import over_rows
from mesa_tima.scenarios import Conditions
from mesa_tima.simulation.behaviour import Tables, category_pools, compile_tables
from mesa_tima.simulation.crowd import BY_PRIORS, with_room
from mesa_tima.vocabulary import CATEGORIES, FIRST_CATEGORY, INDUSTRIES, SCHOOL, WORK

if TYPE_CHECKING:
    from mesa_tima.simulation.movement import Movement

# Without a clock, work is a visit to the category of places in which one's industry works.
_WORKS_IN = dict.fromkeys(INDUSTRIES, ("other",)) | {
    "wholesale trade": ("retail",),
    "retail trade": ("retail",),
    "transport and utilities": ("retail",),
    "education and health care": ("education", "health"),
    "arts and food services": ("arts", "food"),
}
# By a persona's code of industry: first those who are not employed, and last an unknown industry.
_IS_WORK = np.array([np.isin(CATEGORIES, names) for names in ([], *_WORKS_IN.values(), ["other"])])
# Branches of a resident's random stream at each step.
_ADMISSION, _SUBSTITUTE = np.array([[2**62], [2**62 + 1]], np.uint64)


def shares_by_category(conditions: Conditions, population: pd.DataFrame) -> NDArray[np.float32]:
    """Find the share of each resident's moves to each category that still happen.

    Returns:
        An array by resident and category. A visit that is also work or school takes the smaller share.
    """
    share = conditions.share.astype(np.float32)
    shares = share[conditions.group, FIRST_CATEGORY : FIRST_CATEGORY + len(CATEGORIES)]
    is_child = (population["age"] == "under 18").to_numpy()
    is_work = _IS_WORK[population["industry"].array.codes] & ~is_child[:, None]
    at_work = (share[:, WORK] * (1 - conditions.work_from_home)).astype(np.float32)
    np.minimum(shares, at_work[conditions.group, None], out=shares, where=is_work)
    education = shares[:, CATEGORIES.index("education")]
    np.minimum(education, share[conditions.group, SCHOOL], out=education, where=is_child)
    return shares


def is_admitted(keys: NDArray[np.uint64], step: int, chance: NDArray[Any]) -> NDArray[np.bool_]:
    """Decide whose move still happens, by a random number that each has for this step alone."""
    return as_uniform(_streams(keys, step, _ADMISSION)) < chance


def _streams(keys: NDArray[np.uint64], step: int, purpose: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return branch(branch(keys, purpose), np.array([step], np.uint64))


class Plans:
    """Keeps the moves that residents would have made, and from them chooses their next."""

    def __init__(self, movement: Movement) -> None:
        self._movement = movement
        own = ("position", "clock", "n_known", "known", "path", "action", "distance_km")
        self.state = movement.state._replace(**{name: getattr(movement.state, name).copy() for name in own})
        self._streams = np.zeros_like(self.state.key)
        self._made_for: Tables | None = None

    def next_places(self, rows: Rows, step: int) -> Rows:
        """Plan a step for residents, and return the open place to which each would go, or -1 for home."""
        movement = self._movement
        if self._made_for is not movement.tables:
            self._compile()
        self.state = state = with_room(self.state, step, self.state.n_known[rows].max())
        origins = movement.state.position[rows]
        state.position[rows] = origins
        over_rows(lambda start, end: move(*self._planning, state, step, rows[start:end], False), len(rows))
        places = np.maximum(state.path[step, rows] - FIRST_PLACE, -1).astype(np.intp)
        shut_out = np.flatnonzero((places >= 0) & ~movement.is_open[places])
        if len(shut_out):
            places[shut_out] = self._substitutes(rows[shut_out], places[shut_out], step)
        return places

    def _substitutes(self, rows: Rows, closed: Rows, step: int) -> Rows:
        """Draw another place of the same category, unless all of the closed one's kind are closed."""
        places = np.full(len(rows), -1, np.intp)
        seekers = np.flatnonzero(self._has_open_peer[closed])
        if len(seekers):
            rows, state, drawn = rows[seekers], self._movement.state, np.empty_like(seekers)
            self._streams[rows] = _streams(state.key[rows], step, _SUBSTITUTE)
            draw_in_pools(
                *self._substituting, state, self._streams, rows, self._category[closed[seekers]], drawn
            )
            places[seekers] = drawn
        return places

    def _compile(self) -> None:
        movement = self._movement
        city, behaviour = movement.city, movement.behaviour
        self._planning = compile_tables(city, behaviour, ~movement.is_closed_by(BY_PRIORS))
        by_category = replace(
            behaviour, pools=category_pools, pool_weight=1.0, opportunity=None, has_memory=False
        )
        self._substituting = compile_tables(city, by_category, movement.is_open)
        self._category = city.pois["category"].array.codes.astype(np.intp)
        sort = city.pois["kind"].array.codes.astype(np.intp) * len(CATEGORIES) + self._category
        self._has_open_peer = np.isin(sort, sort[movement.is_open])
        self._made_for = movement.tables

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made_for": None, "_planning": None, "_substituting": None}
