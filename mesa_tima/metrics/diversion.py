"""Where a new place's visitors would otherwise go, and where those of a closed place go instead.

One changed visit alters a resident's later choices, so a place's net change is noisy. Following each visit
into the other run of the same seed gives the direct effect alone, which is much less so.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mesa_tima.metrics.moves import moves_of
from mesa_tima.results import Results
from mesa_tima.vocabulary import HOME

# An outing of the same purpose that begins this near in time is the same outing, made to another place.
_SAME_OUTING_DAYS = 2 / 24
AT_HOME, UNLISTED = "at home", "at no listed place"


def itineraries(run: Results, watched: Collection[str]) -> pd.DataFrame:
    """Keep what `alternatives` needs of a run: who is where, when and why, and if it is `watched`."""
    pieces = [
        pd.DataFrame(
            {
                "resident": moves.resident.astype(np.int32),
                "start_day": moves.start_day,
                "purpose": moves.purpose.astype(np.int8),
                "place": moves.place.astype(np.int32),
                "visits": (moves.weight * (moves.is_visit & moves.is_at(watched))).astype(np.float32),
            }
        )
        for moves in moves_of(run)
    ]
    return pd.concat(pieces, ignore_index=True)


def alternatives(visited: pd.DataFrame, other: pd.DataFrame, days: Collection[int]) -> pd.Series:
    """Follow the visits to the watched places of one run into another run of the same residents.

    Args:
        visited: The `itineraries` of the run in which those places are open.
        other: Those of the other run.
        days: Only visits that begin on these days, from 0.

    Returns:
        The weighted visits, by where those visitors are in the other run: a row of `city.pois`, `AT_HOME`
        or `UNLISTED`.
    """
    visits = visited[visited["visits"] > 0]
    visits = visits[visits["start_day"].astype(int).isin(days)].drop(columns="place").sort_values("start_day")
    other = other[other["resident"].isin(visits["resident"])].sort_values("start_day")
    other = other.drop(columns="visits").assign(where=other["place"].astype(object))
    other.loc[other["place"] < 0, "where"] = UNLISTED
    other.loc[other["purpose"] == HOME, "where"] = AT_HOME
    same_outing = pd.merge_asof(
        visits,
        other,
        on="start_day",
        by=["resident", "purpose"],
        direction="nearest",
        tolerance=_SAME_OUTING_DAYS,
    )
    same_time = pd.merge_asof(visits, other, on="start_day", by="resident")
    where = same_outing["where"].where(same_outing["where"].notna(), same_time["where"])
    return same_time["visits"].astype(float).groupby(where, sort=False).sum()
