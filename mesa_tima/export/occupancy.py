"""The people present in each zone or place, by hour."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from mesa_tima.arrays import Floats, Rows
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.export import pieces
from mesa_tima.export.pieces import (
    Piece,
    areas_of,
    is_first_row,
    labelled,
    minutes_since,
    read_pieces,
    with_clock,
)
from mesa_tima.export.sums import summed
from mesa_tima.results import Days, Results, checked_days

Level = Literal["zone", "tract", "place"]


def presence_pieces(
    run: Results, days: Days = None, level: Level = "zone", scratch: Path | None = None
) -> Iterator[Piece]:
    """Yield the table of `mt.export.presence` in pieces. `scratch` is a folder for a temporary file.

    Only the hours in which stays begin or end are summed. The hours between follow from a running total.
    """
    timed = with_clock(run, "presence by hour")
    if level not in ("zone", "tract", "place"):
        raise TimaError(f"level must be 'zone', 'tract' or 'place', not {level!r}.")
    chosen, n_hours = checked_days(timed, days), 24 * len(checked_days(timed))
    since, until = DAY_MINUTES * min(chosen, default=0), DAY_MINUTES * (max(chosen, default=0) + 1)
    site_of_code: Rows
    if level == "place":
        column, name = "poi_id", "poi_id"
        site_of_code, sites = np.arange(len(run.city.pois)), pd.CategoricalDtype(run.city.pois["poi_id"])
    else:
        column, name = "zone", level
        site_of_code, sites = areas_of(run, level)

    def terms() -> Iterator[tuple[Rows, list[np.ndarray]]]:
        for stays, _ in read_pieces(timed, ["start", "end", column, "weight"]):
            start, end = (minutes_since(timed.start, stays[moment]) for moment in ("start", "end"))
            code = stays[column].array.codes
            rows = np.flatnonzero((code >= 0) & (start < end) & (start < until) & (end > since))
            weight, is_arrival = stays["weight"].to_numpy()[rows], ~is_first_row(stays)[rows]
            # A stay that ends on the hour ends in the hour before.
            hour = np.concatenate([start[rows] // 60, (end[rows] - 1) // 60])
            rest_of_hour = hour + 1 - np.concatenate([start[rows], end[rows]]) / 60
            change = np.concatenate([weight, -weight])
            arrivals = np.concatenate([weight * is_arrival, np.zeros(len(rows))])
            keys = np.tile(site_of_code[code[rows]] * n_hours, 2) + hour
            yield keys, [change, change * rest_of_hour, np.sign(change), arrivals]

    # The run may have stopped within its last hour, whose mean is then over the minutes that there were.
    hours_run = np.clip((timed.end - timed.start) / pd.Timedelta(hours=1) - np.arange(n_hours), 1 / 60, 1)
    share_before = 0.0
    for changed, sums, share_after in summed(terms(), n_hours, scratch):
        for keys, person_hours, arrivals, share in _every_hour(changed, sums):
            site, hour = np.divmod(keys, n_hours)
            columns = {
                name: labelled(site, sites),
                "day": hour // 24,
                "hour": hour % 24,
                "people": (person_hours / hours_run[hour]).round(4),
                "arrivals": arrivals.round(4),
            }
            table = pd.DataFrame(columns, copy=False)[np.isin(hour // 24, chosen)]
            yield Piece(table, share_before + share * (share_after - share_before))
        share_before = share_after


def _every_hour(keys: Rows, sums: Floats) -> Iterator[tuple[Rows, Floats, Floats, float]]:
    """Fill in the hours without a change in which someone is present, in pieces of bounded size.

    Yields:
        Keys, their person-hours and arrivals, and the share of all such rows that is then done.
    """
    change, change_within_hour, change_in_residents, arrivals = sums
    people_after = change.cumsum()  # each site's changes sum to 0, so none carries over to the next
    is_occupied_after = change_in_residents.cumsum() > 0
    n_rows = np.where(is_occupied_after, np.diff(keys, append=0), 1)
    rows_before, n_total = n_rows.cumsum() - n_rows, n_rows.sum()
    for first in range(0, max(n_total, 1), pieces.ROWS_PER_PIECE):
        rows = np.arange(first, min(first + pieces.ROWS_PER_PIECE, n_total))
        latest = rows_before.searchsorted(rows, "right") - 1
        hours_later = rows - rows_before[latest]
        has_change = hours_later == 0
        correction = np.where(has_change, change_within_hour[latest] - change[latest], 0)
        yield (
            keys[latest] + hours_later,
            people_after[latest] + correction,
            np.where(has_change, arrivals[latest], 0),
            (first + len(rows) + 1) / (n_total + 1),
        )
