"""Quick stepping of residents one by one, for a resident class that overrides `step`.

A call into the engine costs as much as fifty moves. But no resident's move depends on another's, so the whole
step is worked out at once and taken back, and each resident's `step` then only copies their part of it in.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mesa_tima.engine.state import State


class _TakenBack:
    """Undoes a step in a state's arrays, and keeps what it wrote."""

    def __init__(self, state: State, step: int, before: list[NDArray[np.int32]]) -> None:
        position, clock, n_known = before
        has_moved = state.clock != clock
        columns = state.position, state.clock, state.n_known
        records = state.path[step], state.action[step], state.distance_km[step]
        # A memoryview reads and writes one number several times faster than an array does.
        self._copies = [(memoryview(array), memoryview(array.copy())) for array in (*columns, *records)]

        known, has_explored = state.known.ravel(), state.n_known > n_known
        slots = np.where(has_explored, np.arange(len(clock)) * state.known.shape[1] + n_known, -1)
        self._known, self._slots, self._places = (
            memoryview(known),
            memoryview(slots),
            memoryview(known[slots]),
        )
        known[slots[has_explored]] = -1
        state.position[:], state.clock[:], state.n_known[:] = position, clock, n_known
        for record in records:
            record[has_moved] = 0

    def redo(self, row: int) -> None:
        for array, values in self._copies:
            array[row] = values[row]
        if (slot := self._slots[row]) >= 0:
            self._known[slot] = self._places[row]


class Rehearsal:
    """Holds everyone's move at one step, worked out but not yet made.

    Args:
        step: The step.
        states: Lists the states that a move writes to, the residents' own first.
        advance_all: Takes the step for everyone.
    """

    def __init__(
        self, step: int, states: Callable[[], list[State]], advance_all: Callable[[int], None]
    ) -> None:
        self.step = step
        before = [[state.position.copy(), state.clock.copy(), state.n_known.copy()] for state in states()]
        advance_all(step)
        self._taken_back = [_TakenBack(state, step, old) for state, old in zip(states(), before, strict=True)]
        own = states()[0]
        self._clock, self._status = memoryview(own.clock), memoryview(own.status)
        self._rehearsed_status = own.status.tobytes()

    def make_move(self, row: int) -> bool:
        """Make one resident's move, unless they have moved, or have since been kept home or let go."""
        if self._clock[row] >= self.step or self._status[row] != self._rehearsed_status[row]:
            return False
        for taken_back in self._taken_back:
            taken_back.redo(row)
        return True
