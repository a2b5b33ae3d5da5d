"""One day's stays, read from a run into compact arrays."""

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.engine.contacts.pairs import Stays
from mesa_tima.results import DayResults
from mesa_tima.vocabulary import VISIT

_COLUMNS = ["resident", "start", "end", "intent", "poi_id", "latitude", "longitude", "host"]
_MINUTE = np.timedelta64(1, "m")


def read_day(run: DayResults, day: int, last_minute: int, row_of_id: Rows) -> Stays:
    """Read the stays of a day up to a minute of it.

    Args:
        run: A day model or its saved run.
        day: From 0.
        last_minute: Of that day, up to 1440.
        row_of_id: The row of the population that each resident id has.
    """
    midnight = np.datetime64(run.start) + day * DAY_MINUTES * _MINUTE
    columns: list[list[np.ndarray]] = [[], [], [], [], []]
    for batch in run.stay_batches(day, _COLUMNS):
        start, end = (batch[name].to_numpy() for name in ("start", "end"))
        is_within = (start < midnight + last_minute * _MINUTE) & (end > midnight)
        if not is_within.all():
            batch, start, end = batch[is_within], start[is_within], end[is_within]
        intent = batch["intent"].cat.codes.to_numpy(np.int8)
        start, end = (
            ((at - midnight) // _MINUTE).clip(0, last_minute).astype(np.int16) for at in (start, end)
        )
        values = row_of_id[batch["resident"].to_numpy()], start, end, intent, _where(batch, intent)
        for pieces, piece in zip(columns, values, strict=True):
            pieces.append(piece)
    # One column at a time, so that only one is ever held twice.
    row, start, end, intent, where = (np.concatenate(columns.pop(0)) for _ in range(len(columns)))
    bounds = np.flatnonzero(np.diff(row, prepend=np.int32(-1), append=np.int32(-1)))
    first, stop = np.zeros((2, row_of_id.max() + 1), np.int64)
    first[row[bounds[:-1]]], stop[row[bounds[:-1]]] = bounds[:-1], bounds[1:]
    return Stays(first, stop, row, start, end, intent, where)


def _where(stays: pd.DataFrame, intent: Rows) -> Rows:
    """Give each stay's spot a number: its host's on a visit, else its place's, else its coordinates'."""
    coordinates = np.column_stack([stays[axis].to_numpy(np.float32) for axis in ("latitude", "longitude")])
    place = stays["poi_id"].cat.codes.to_numpy()
    where = np.where(place >= 0, place, coordinates.view(np.int64)[:, 0])
    visits = np.flatnonzero(intent == VISIT)
    where[visits] = stays["host"].array[visits].to_numpy(np.int64, na_value=-1)
    return where
