"""The GAMS paper's scores of timed days (its section 4.1): eight divergences, TVR and CMRR.

A table of visits has a row for each arrival: `person`, `date`, `minute` of the day, `intent`, `place`,
`latitude`, `longitude` and, optionally, the person's `weight`. One person's date is a day.
"""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from mesa_tima.city.points import cartesian_km
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.geometry import EARTH_RADIUS_KM, haversine_km
from mesa_tima.metrics.day_tallies import Codes, Samples, Tally, joint_codes, row_jsds
from mesa_tima.metrics.measures import ratio
from mesa_tima.metrics.names import DAY_JSDS, DAY_VARIANTS

VISIT_COLUMNS = ("person", "date", "minute", "intent", "place", "latitude", "longitude")
_PER_PERSON = ("distance_jsd", "radius_jsd", "si_jsd", "sd_jsd", "stvd_jsd")


@dataclass(frozen=True)
class DayBins:
    """The bins of the scores of timed days. A bin includes its lower edge, and the last has no upper one.

    Attributes:
        distance_km: The lower edges for the distance covered in a day.
        radius_km: Those for a day's radius of gyration.
        interval_minutes: Those for the time between two arrivals.
        step_km: Those for the distance between two arrivals.
        slot_minutes: The length of the time slots of DARD and STVD.
        n_top_places: How many of the busiest places FVLoc compares.
        cell_km: The side of the square cells of STVD on cells.
    """

    distance_km: tuple[float, ...] = tuple(range(0, 51, 2))
    radius_km: tuple[float, ...] = tuple(range(31))
    interval_minutes: tuple[float, ...] = tuple(range(0, 721, 30))
    step_km: tuple[float, ...] = tuple(range(11))
    slot_minutes: float = 10
    n_top_places: int = 40
    cell_km: float = 1

    def __post_init__(self) -> None:
        for name in ("distance_km", "radius_km", "interval_minutes", "step_km"):
            edges = tuple(map(float, getattr(self, name)))
            if edges[:1] != (0,) or not (np.diff(edges) > 0).all():
                raise TimaError(f"The edges of {name} must start at 0 and rise, unlike {edges}.")
            object.__setattr__(self, name, edges)
        if not min(self.slot_minutes, int(self.n_top_places), self.cell_km) > 0:
            raise TimaError("slot_minutes, n_top_places and cell_km must be above 0.")


DEFAULT_BINS = DayBins()


def day_jsds(
    generated: pd.DataFrame, observed: pd.DataFrame, bins: DayBins = DEFAULT_BINS, per_person: bool = False
) -> pd.Series:
    """Compute the GAMS paper's eight divergences (its section 4.1), and two variants of them.

    Args:
        generated: A table of visits, as this module's docstring describes.
        observed: The same of the real side.
        bins: The bins.
        per_person: Whether Distance, Radius, SI, SD and STVD are the mean of each person's own JSD, over the
            people who have samples on both sides. Otherwise everyone's samples are pooled.

    Returns:
        Nats from 0 to ln 2, by the names in `DAY_JSDS` and `DAY_VARIANTS`. NaN where a side has no sample.
    """
    return resampled_jsds(generated, observed, None, bins, per_person).iloc[0].rename(None)


def resampled_jsds(
    generated: pd.DataFrame,
    observed: pd.DataFrame,
    copies: pd.DataFrame | None,
    bins: DayBins = DEFAULT_BINS,
    per_person: bool = False,
) -> pd.DataFrame:
    """Compute `day_jsds` for many resamples of the people at once.

    Args:
        generated: A table of visits.
        observed: The same of the real side.
        copies: How often each resample (rows) holds each person (columns), on both sides. None is one
            resample that holds everyone once.
        bins: The bins.
        per_person: As for `day_jsds`.

    Returns:
        A row of `day_jsds` for each resample.
    """
    visits = pd.concat([in_time_order(side) for side in (generated, observed)], ignore_index=True)
    person, people = pd.factorize(visits["person"])
    tally = Tally(
        side=(np.arange(len(visits)) >= len(generated)).astype(np.int64),
        person=person,
        weight=visits["weight"].to_numpy(float),
        copies=np.ones((1, len(people))) if copies is None else copies[people].to_numpy(float),
    )
    intent, place = pd.factorize(visits["intent"])[0], pd.factorize(visits["place"], sort=True)[0]
    slot = (visits["minute"].to_numpy() // bins.slot_minutes).astype(np.int64)
    everyone, starts = np.arange(len(visits)), day_starts(visits)
    starts[len(generated) : len(generated) + 1] = True
    samples = _movements(visits, starts, bins) | {
        "actprob_jsd": Samples(everyone, intent),
        "dard_jsd": Samples(everyone, joint_codes(slot, intent)),
        "stvd_jsd": Samples(everyone, joint_codes(slot, place)),
        "stvd_cell_jsd": Samples(everyone, cell_hours(visits, bins.cell_km)),
    }
    values = {
        name: tally.mean_of_own_jsds(each) if per_person and name in _PER_PERSON else tally.pooled_jsd(each)
        for name, each in samples.items()
    }
    by_place = tally.counts(Samples(everyone, place))
    top = np.argsort(-by_place, axis=2, kind="stable")[..., : int(bins.n_top_places)]
    top_counts, aligned = np.take_along_axis(by_place, top, 2), np.zeros_like(by_place)
    np.put_along_axis(aligned, top, top_counts, 2)
    aligned = aligned[..., aligned.any(axis=(0, 1))]
    values |= {"fvloc_jsd": row_jsds(aligned), "fvloc_shape_jsd": row_jsds(top_counts)}
    return pd.DataFrame(values)[[*DAY_JSDS, *DAY_VARIANTS]]


def day_histograms(visits: pd.DataFrame, bins: DayBins = DEFAULT_BINS) -> dict[str, pd.Series]:
    """Sum the visits' weight by `hour`, `intent`, and lower edge of `distance`, `radius`, `si` and `sd`."""
    visits = in_time_order(visits)
    weight = visits["weight"].to_numpy()
    edges = (bins.distance_km, bins.radius_km, bins.interval_minutes, bins.step_km)
    movements = _movements(visits, day_starts(visits), bins)
    return {
        "hour": pd.Series(np.bincount(visits["minute"].to_numpy(np.int64) // 60, weight, 24)),
        "intent": visits.groupby("intent", observed=False)["weight"].sum(),
    } | {
        name.removesuffix("_jsd"): pd.Series(np.bincount(key, weight[row], len(lower)), lower)
        for (name, (row, key)), lower in zip(movements.items(), edges, strict=True)
    }


def _movements(visits: pd.DataFrame, starts: NDArray[np.bool_], bins: DayBins) -> dict[str, Samples]:
    day, first, later = starts.cumsum() - 1, np.flatnonzero(starts), np.flatnonzero(~starts)
    latitude, longitude, minute = (visits[name].to_numpy() for name in ("latitude", "longitude", "minute"))
    step_km = haversine_km(latitude[later - 1], longitude[later - 1], latitude[later], longitude[later])
    n_visits = np.bincount(day)
    squares_km2 = sum(
        np.bincount(day, (axis - (np.bincount(day, axis) / n_visits)[day]) ** 2)
        for axis in cartesian_km(visits).T
    )

    def binned(rows: Codes, values: np.ndarray, edges: tuple[float, ...]) -> Samples:
        return Samples(rows, np.searchsorted(edges, values, "right") - 1)

    return {
        "distance_jsd": binned(first, np.bincount(day[later], step_km, len(first)), bins.distance_km),
        "radius_jsd": binned(first, np.sqrt(squares_km2 / n_visits), bins.radius_km),
        "si_jsd": binned(later, minute[later] - minute[later - 1], bins.interval_minutes),
        "sd_jsd": binned(later, step_km, bins.step_km),
    }


def in_time_order(visits: pd.DataFrame) -> pd.DataFrame:
    """Check a table of visits, give it a `weight` if it has none, and sort it by person and time."""
    if missing := [name for name in VISIT_COLUMNS if name not in visits]:
        raise TimaError(f"A table of visits needs the columns {', '.join(missing)}.")
    visits = visits[list(VISIT_COLUMNS)].assign(weight=visits.get("weight", 1.0)).reset_index(drop=True)
    is_wrong = visits.isna().assign(minute=~visits["minute"].between(0, DAY_MINUTES, "left"))
    if is_wrong.any(axis=None):
        name = is_wrong.any().idxmax()
        row = is_wrong[name].idxmax()
        raise TimaError(f"Row {row} of the visits has {visits.at[row, name]} as its {name}.")
    person, date = (pd.factorize(visits[name], sort=True)[0] for name in ("person", "date"))
    time = (person * (date.max(initial=0) + 1) + date) * DAY_MINUTES + visits["minute"].to_numpy()
    is_in_order = (np.diff(time) >= 0).all()
    return visits if is_in_order else visits.take(np.argsort(time, kind="stable")).reset_index(drop=True)


def changes(*columns: ArrayLike) -> NDArray[np.bool_]:
    """Mark the first row, and each row that differs from the one before in any of the columns."""
    arrays = [np.asarray(column) for column in columns]
    differs = np.zeros(len(arrays[0]), bool)
    differs[:1] = True
    for values in arrays:
        differs[1:] |= values[1:] != values[:-1]
    return differs


def day_starts(visits: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the first row of each person's day, in a table of visits that is in time order."""
    return changes(visits["person"], visits["date"])


def counted_rows(starts_day: NDArray[np.bool_], moves: NDArray[np.bool_], min_visits: int) -> Codes:
    """Return the rows that are scored, of arrivals away from home in time order.

    Args:
        starts_day: Whether a row is the first of its person's day.
        moves: Whether its place or intent differs from the row before. If not, the two are one visit.
        min_visits: The number of visits that a day needs.
    """
    rows = np.flatnonzero(starts_day | moves)
    n_visits = np.diff(np.flatnonzero(starts_day[rows]), append=len(rows))
    return rows[np.repeat(n_visits >= min_visits, n_visits)]


def counted_days(visits: pd.DataFrame, min_visits: int) -> pd.DataFrame:
    """Keep the arrivals away from home, without repeats, on days that have `min_visits` of them."""
    away = in_time_order(visits[visits["intent"] != "home"])
    rows = counted_rows(day_starts(away), changes(away["place"], away["intent"]), min_visits)
    return away.take(rows).reset_index(drop=True)


def cell_hours(visits: pd.DataFrame, cell_km: float) -> Codes:
    """Give each distinct hour and square cell a number. The grid is fixed to the globe, not to the data."""
    cells_a_radian = EARTH_RADIUS_KM / cell_km
    north = np.floor(np.radians(visits["latitude"].to_numpy()) * cells_a_radian)
    along = cells_a_radian * np.cos((north + 0.5) / cells_a_radian)
    east = np.floor(np.radians(visits["longitude"].to_numpy()) * along)
    cell = joint_codes(north.astype(np.int64), east.astype(np.int64))
    return joint_codes(cell, visits["minute"].to_numpy(np.int64) // 60)


def cmrr(scores: pd.DataFrame) -> pd.Series:
    """Compute the GAMS paper's composite mean reciprocal rank: each model's mean of 1 / rank.

    Args:
        scores: A row for each model and a column for each of the eight JSDs. Lower scores rank first, ties
            share the better rank, and an undefined score ranks last.

    Returns:
        A number up to 1 for each model, where 1 is first on every score.
    """
    return (1 / scores.rank(method="min").fillna(len(scores))).mean(axis=1).rename("cmrr")


def normalise_name(name: str) -> str:
    """Spell a place's name for comparison: in Unicode NFKC, case folded, with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _known(city_names: Iterable[str | None]) -> set[str]:
    return {normalise_name(name) for name in set(city_names) if isinstance(name, str)} - {""}


def tvr(names: Iterable[str], city_names: Iterable[str | None]) -> float:
    """Compute the GAMS paper's toponym valid ratio: how many generated names a real place has.

    Args:
        names: The generated names, repeats included.
        city_names: The names of the city's places.

    Returns:
        A share from 0 to 1. NaN without names.
    """
    known = _known(city_names)
    is_valid = [normalise_name(name) in known for name in names]
    return ratio(sum(is_valid), len(is_valid))


def fuzzy_tvr(names: Iterable[str], city_names: Iterable[str | None], min_similarity: float = 0.85) -> float:
    """Compute `tvr`, also accepting names that are nearly a place's.

    Args:
        names: The generated names, repeats included.
        city_names: The names of the city's places.
        min_similarity: The least value of 1 − edits / length that counts.

    Returns:
        A share from 0 to 1. NaN without names.
    """
    from rapidfuzz.distance.Levenshtein import normalized_similarity
    from rapidfuzz.process import extractOne

    known = list(_known(city_names))
    is_near = [
        extractOne(normalise_name(name), known, scorer=normalized_similarity, score_cutoff=min_similarity)
        for name in names
    ]
    return ratio(sum(map(bool, is_near)), len(is_near))
