"""What LLMob reads from a person's past days without a language model: a summary, and the day to recall."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp

from mesa_tima.days.planning.activity_model import ACTIVITIES, Day
from mesa_tima.geometry import haversine_km
from mesa_tima.vocabulary import INTENTS

_TOP_PLACES = 5
_DISTANCE_STEP_KM = 10
_MAX_PEOPLE, _MAX_DAYS = 300, 30  # that the retrieval is fitted to
_RIDGE = 0.1
# Weights of `date_features` that recall the latest day.
LATEST = np.array([-1.0, 0.0, 0.0])

Dates = NDArray[np.datetime64]


def summarise(visits: pd.DataFrame) -> str:
    """Describe one person's visits in a few sentences: distance, first and last stops, and usual ones."""
    date, place, minute = (visits[name].to_numpy() for name in ("date", "place", "minute"))
    intent, latitude, longitude = (
        visits["intent"].array.codes,
        visits["latitude"].array,
        visits["longitude"].array,
    )
    is_first = np.append(True, date[1:] != date[:-1])
    step_km = haversine_km(np.roll(latitude, 1), np.roll(longitude, 1), latitude, longitude) * ~is_first

    def usual(rows: NDArray[np.bool_]) -> str:
        hour, activity = (np.bincount(values[rows]).argmax() for values in (minute // 60, intent))
        return f"{hour}h {ACTIVITIES[activity]}"

    lines = []
    for name, rows in (
        ("Weekdays", is_weekday := np.is_busday(date.astype("M8[D]"))),
        ("Weekends", ~is_weekday),
    ):
        if rows.any():
            km = int(step_km[rows].sum() / is_first[rows].sum() / _DISTANCE_STEP_KM) * _DISTANCE_STEP_KM
            ends = f"first {usual(rows & is_first)}, last {usual(rows & np.roll(is_first, -1))}"
            lines.append(f"{name}: {f'over {km}' if km else f'under {_DISTANCE_STEP_KM}'} km, {ends}.")
    places, counts = np.unique(place, return_counts=True)
    top = places[np.argsort(-counts, kind="stable")[:_TOP_PLACES]]
    return " ".join([*lines, f"Usual stops: {', '.join(usual(place == each) for each in top)}."])


def date_features(target: Dates, past: Dates) -> NDArray[np.float64]:
    """Compute, on a new last axis, the years between dates and whether they share a weekday and a month."""
    gap_days = (target.astype("M8[D]") - past.astype("M8[D]")).astype(int)
    gap_months = (target.astype("M8[M]") - past.astype("M8[M]")).astype(int)
    return np.stack([gap_days / 365, gap_days % 7 == 0, gap_months % 12 == 0], axis=-1)


def similarities(days: list[Day]) -> NDArray[np.float64]:
    """Score each pair of days from 0 to 1: the share of the fuller's hour × intent counts that agree."""
    tables = np.zeros((len(days), 24 * len(INTENTS)), np.int16)
    for table, day in zip(tables, days, strict=True):
        np.add.at(table, [minute // 60 * len(INTENTS) + intent for minute, intent in day], 1)
    tables = tables[:, tables.any(axis=0)]
    n_shared = ((tables[:, None] == tables) & (tables > 0)).sum(axis=2)
    return n_shared / np.maximum.outer(n_shared.diagonal(), n_shared.diagonal())


def fit_retrieval(days: pd.DataFrame) -> NDArray[np.float64]:
    """Fit weights of `date_features`, so that a day's most similar forerunner outscores two unlike ones."""
    rng, contrasts = np.random.default_rng(0), []
    all_dates, all_stops = days["date"].to_numpy(), days["stops"].tolist()
    for rows in sorted(days.groupby("person").indices.values(), key=len)[-_MAX_PEOPLE:]:
        rows = rows[-_MAX_DAYS:]
        dates, alike = all_dates[rows], similarities([all_stops[row] for row in rows])
        for i in range(3, len(rows)):
            order = np.lexsort([rng.random(i), alike[i, :i]])
            if alike[i, order[-1]] > alike[i, order[1]]:
                contrasts.append(dates[[i, order[-1], *order[:2]]])
    if not contrasts:
        return LATEST
    dates = np.array(contrasts)
    features = date_features(dates[:, :1], dates[:, 1:])

    def loss(weights: NDArray[np.float64]) -> float:
        scores = features @ weights
        return float((logsumexp(scores, axis=1) - scores[:, 0]).sum() + _RIDGE * weights @ weights)

    # Rounded, so that every machine recalls the same days and finds their replies in the cache.
    return minimize(loss, np.zeros(3)).x.round(2)
