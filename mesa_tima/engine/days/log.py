"""The log of every resident's stays, and the running counts that follow from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mesa_tima.clock import SLOT_MINUTES
from mesa_tima.engine.jit import inlined, kernel
from mesa_tima.vocabulary import STAY_INTENTS

NEVER = 2**31 - 1
MIN_STAY_MINUTES = 5
# The numbers that are kept of a stay.
POINT, START, END, INTENT = range(4)
# The columns of Log.changes that follow those of the intents.
TRAVELLING, TRIPS, KM = range(len(STAY_INTENTS), len(STAY_INTENTS) + 3)


class Log(NamedTuple):
    """Arrays by resident describe their latest stay, even if they are still on their way to it.

    Weights are whole numbers, so that their sums do not depend on the order in which trips are recorded.
    """

    stays: NDArray[np.int32]  # [resident, stay, 4]
    n_trips: NDArray[np.int64]  # [resident]: also the index of the latest stay
    position: NDArray[np.int32]  # [resident]: a point
    intent: NDArray[np.int8]
    arrive_minute: NDArray[np.int64]
    weight: NDArray[np.int64]
    changes: NDArray[np.int64]  # [step, KM + 1]: what each step adds to the counts of the step before


@inlined
def record_trip(log: Log, row: int, point: int, intent: int, leave: int, arrive: int, km: float) -> None:
    """End a resident's stay at the minute `leave`, and begin one at `point` at the minute `arrive`."""
    stay, weight = log.n_trips[row] + 1, log.weight[row]
    leaving, arriving = leave // SLOT_MINUTES + 1, arrive // SLOT_MINUTES + 1
    log.changes[leaving, log.intent[row]] -= weight
    log.changes[leaving, TRAVELLING] += weight
    log.changes[leaving, TRIPS] += weight
    log.changes[leaving, KM] += np.int64(weight * km)
    log.changes[arriving, TRAVELLING] -= weight
    log.changes[arriving, intent] += weight
    log.stays[row, stay - 1, END] = leave
    log.stays[row, stay, POINT], log.stays[row, stay, INTENT] = point, intent
    log.stays[row, stay, START], log.stays[row, stay, END] = arrive, NEVER
    log.n_trips[row], log.position[row], log.intent[row], log.arrive_minute[row] = stay, point, intent, arrive


@kernel
def record_trips(log: Log, rows: Any, points: Any, intents: Any, leave: Any, arrive: Any, km: Any) -> None:
    """Call `record_trip` for each of `rows`."""
    for i in range(len(rows)):
        record_trip(log, rows[i], points[i], intents[i], leave[i], arrive[i], km[i])


@kernel
def find_stays(log: Log, since: int, until: int, first: Any, end: Any) -> None:
    """Fill `first` and `end` with the range of each resident's stays that overlap some minutes."""
    for row in range(len(first)):
        stay = log.n_trips[row] + 1
        while stay and log.stays[row, stay - 1, START] >= until:
            stay -= 1
        end[row] = stay
        while since and stay and log.stays[row, stay - 1, END] > since:
            stay -= 1
        first[row] = stay if since else 0


@kernel
def list_stays(
    log: Log, first: Any, end: Any, minute: int, midnight_us: int, n_stays: Any, columns: Any
) -> int:
    """List those of some stays that have any length, by resident, and return their number.

    Args:
        log: The log to read.
        first: Each resident's first stay to list.
        end: The stay after their last.
        minute: When stays that are under way end.
        midnight_us: The time of minute 0, in microseconds.
        n_stays: Receives each resident's number of stays.
        columns: Receive the points, the starts and the ends in microseconds, and the intents.
    """
    points, starts_us, ends_us, intents = columns
    n = 0
    for row in range(len(n_stays)):
        n_before = n
        for stay in range(first[row], end[row]):
            arrive, leave = log.stays[row, stay, START], min(log.stays[row, stay, END], minute)
            if arrive < leave:
                points[n], intents[n] = log.stays[row, stay, POINT], log.stays[row, stay, INTENT]
                starts_us[n], ends_us[n] = midnight_us + arrive * 60_000_000, midnight_us + leave * 60_000_000
                n += 1
        n_stays[row] = n - n_before
    return n
