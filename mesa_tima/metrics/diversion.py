"""Where a new place's visitors would otherwise go, and where those of a closed place go instead.

One changed visit alters a resident's later choices, so a place's net change is noisy. Following each visit
into the other run of the same seed gives the direct effect alone, which is much less so.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mesa_tima.metrics.moves import moves_of
from mesa_tima.results import Results
from mesa_tima.vocabulary import HOME, WORK

# An outing of the same purpose that begins this near in time is the same outing, made to another place.
_SAME_OUTING_DAYS = 2 / 24
AT_HOME, UNLISTED = "at home", "at no listed place"


def itineraries(run: Results, watched: Collection[str]) -> pd.DataFrame:
    """Keep what `diverted_visits` needs of a run: who goes where, when, why and how far.

    Args:
        run: A finished run of either kind.
        watched: The ids of the places whose visitors, but not staff, are to be followed. Only their rows have
            `visits` above 0.
    """
    pieces = [
        pd.DataFrame(
            {
                "resident": moves.resident.astype(np.int32),
                "start_day": moves.start_day,
                "purpose": moves.purpose.astype(np.int8),
                "place": moves.place.astype(np.int32),
                "km": moves.km.astype(np.float32),
                "visits": (
                    moves.weight * (moves.is_visit & (moves.purpose != WORK) & moves.is_at(watched))
                ).astype(np.float32),
            }
        )
        for moves in moves_of(run)
    ]
    return pd.concat(pieces, ignore_index=True)


def diverted_visits(baseline: pd.DataFrame, scenario: pd.DataFrame, days: Collection[int]) -> pd.DataFrame:
    """Follow each visit to a watched place of either run into the other run of the same residents.

    Args:
        baseline: The `itineraries` of the run without the scenario, which watches the closed places.
        scenario: Those of the run with it, which watches the new places.
        days: Only visits that begin on these days, from 0.

    Returns:
        A row for each such visit. `where` is where the visitor is in the other run: a row of `city.pois`,
        `AT_HOME` or `UNLISTED`. `visits` is what that place gains, and is negative for a loss to a new place.
        `km_baseline` and `km_scenario` are the trip's length in each run, or NaN where it is not made.
    """
    gained = _followed(baseline, scenario, days).rename(columns={"km": "km_baseline", "other": "km_scenario"})
    lost = _followed(scenario, baseline, days).rename(columns={"km": "km_scenario", "other": "km_baseline"})
    return pd.concat([gained, lost.assign(visits=-lost["visits"])], ignore_index=True)


def _followed(visited: pd.DataFrame, other: pd.DataFrame, days: Collection[int]) -> pd.DataFrame:
    visits = visited[visited["visits"] > 0]
    visits = visits[visits["start_day"].astype(int).isin(days)].drop(columns="place").sort_values("start_day")
    other = other[other["resident"].isin(visits["resident"])].sort_values("start_day")
    other = other.drop(columns=["visits", "km"]).assign(
        where=other["place"].astype(object), other=other["km"]
    )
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
    return same_outing[["visits", "km", "other"]].astype(float).assign(where=where)
