"""Reading a run in pieces of bounded size, and what the exports that do so have in common."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mesa_tima.arrays import Rows
from mesa_tima.errors import TimaError
from mesa_tima.results import DayResults, Results, has_clock

ROWS_PER_PIECE = 250_000
Area = Literal["zone", "tract"]


class Piece(NamedTuple):
    """Some rows of a table, and about what share of the whole table they and those before them are."""

    table: pd.DataFrame
    share_done: float


def check_run(run: Results) -> None:
    """Refuse anything but a model or a loaded run."""
    if not hasattr(run, "city"):
        raise TimaError(f"An export takes a model or a loaded run, not {run!r}. Open a folder with Run.load.")


def with_clock(run: Results, what: str) -> DayResults:
    """Return a day run. Refuse a step run, saying that `what` cannot be had from it."""
    check_run(run)
    if not has_clock(run):
        raise TimaError(
            f"A step model has no clock, so it gives no {what}. Export its trips or od, or make a timed run "
            "with `mesa-tima days run CITY --sample 0.1`."
        )
    return run


def read_pieces(run: Results, stay_columns: Sequence[str] = ()) -> Iterator[Piece]:
    """Yield the visits, or the stays, for a few whole residents at a time. Stays begin at home.

    Args:
        run: A model or a saved run.
        stay_columns: The columns of the stays that are needed, besides `resident` and `intent`.
    """
    check_run(run)
    columns = ["resident", "intent", *stay_columns]
    # A saved run can count its residents without loading them.
    n_residents, n_done = getattr(run, "n_residents", None) or len(run.population), 0
    for batch in run.stay_batches(None, columns) if has_clock(run) else run.visit_batches():
        bounds = np.append(np.flatnonzero(is_first_row(batch)), len(batch))
        cuts = np.unique(bounds.searchsorted([*range(0, len(batch), ROWS_PER_PIECE), len(batch)]))
        for first, stop in pairwise(cuts):
            n_done += stop - first
            table = batch.iloc[bounds[first] : bounds[stop]]
            yield Piece(_from_home(run, table) if has_clock(run) else table, n_done / n_residents)
    if not n_done:
        raise TimaError("The model has taken no step. Run it first.")


def _from_home(run: DayResults, stays: pd.DataFrame) -> pd.DataFrame:
    """Give a first stay at home, of no length, to those who leave it in the run's first minute."""
    is_home = (stays["intent"] == "home").to_numpy()
    lacks_one = is_first_row(stays) & ~is_home
    if not lacks_one.any():
        return stays
    rows = np.repeat(np.arange(len(stays)), np.where(lacks_one, 2, 1))
    result = stays.take(rows).reset_index(drop=True)
    ids = pd.Index(stays["resident"][lacks_one])
    # Their home is where they later come back to or, if they never do, the centre of their zone.
    zone = run.population.set_index("resident")["home_zone"].loc[ids]
    centres = run.city.zones.iloc[zone.array.codes].set_index(ids)
    known = stays[is_home].drop_duplicates("resident").set_index("resident").reindex(ids)
    values = {"start": run.start, "end": run.start, "intent": "home", "poi_id": None, "zone": zone.array}
    for axis in {"latitude", "longitude"} & set(stays):
        values[axis] = known[axis].fillna(centres[axis].astype(np.float32)).to_numpy()
    for name in values.keys() & set(stays):
        result.loc[is_first_row(result) & lacks_one[rows], name] = values[name]
    return result


def is_first_row(table: pd.DataFrame) -> np.ndarray:
    """Tell which visits or stays are their resident's first."""
    return np.diff(table["resident"].to_numpy(), prepend=-1) != 0


def minutes_since(moment: pd.Timestamp, times: pd.Series) -> Rows:
    """Count the whole minutes from a moment to each of these times."""
    return (times.to_numpy() - moment.to_numpy()) // np.timedelta64(1, "m")


def areas_of(run: Results, level: Area) -> tuple[Rows, pd.CategoricalDtype]:
    """Return the code of each zone's area, and the areas' ids. An area is the zone itself, or its tract."""
    check_run(run)
    if level not in ("zone", "tract"):
        raise TimaError(f"level must be 'zone' or 'tract', not {level!r}.")
    codes, ids = pd.factorize(run.city.zones[level], sort=True)
    return codes, pd.CategoricalDtype(ids)


def labelled(codes: np.ndarray, labels: pd.CategoricalDtype) -> pd.Categorical:
    """Make a column of labels from codes that are known to be valid."""
    return pd.Categorical.from_codes(codes, dtype=labels, validate=False)
