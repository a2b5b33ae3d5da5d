"""The city's schools, day care and colleges, and which of them the pupils of each zone attend."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Floats, Rows
from mesa_tima.city import City
from mesa_tima.city.kinds import KINDS
from mesa_tima.city.points import nearest, positions_km, zone_positions_km
from mesa_tima.population.draws import draw_in_rows, ratio, stacked_shares
from mesa_tima.population.survey import ADULT_YEARS, N_AGES, RATE_BAND_OF_AGE, rate
from mesa_tima.population.zone_figures import people_by_age

# A pupil's *year* is their age up to 17, which also holds those who finish school at 18. Then comes college.
FIRST_SCHOOL_YEAR, LAST_SCHOOL_YEAR, COLLEGE = 5, 17, 18
N_YEARS = COLLEGE + 1
PUPILS_PER_JOB = 8
MAX_SCHOOL_KM = 30
# Round figures for the United States: the share in day care or preschool at each age under 5.
_SHARE_IN_CARE = (0.45, 0.45, 0.45, 0.7, 0.7)
# The kind, years and pupils of the schools that are added where too few are known.
_STAGES = (
    ("day_care", slice(0, 5), 50),
    ("primary_school", slice(5, 11), 400),
    ("secondary_school", slice(11, 18), 800),
    ("college", slice(18, 19), 3000),
)
# Known schools take all pupils of a year if they have room for this share: lists omit private schools.
_ENOUGH_ROOM = 0.6
_MIN_CHOICES, _DECAY, _NEAR_KM = 16, 2, 0.3
_BALANCING_ROUNDS, _MAX_BALANCING = 12, 100


class Schools(NamedTuple):
    """Everywhere that pupils go.

    Attributes:
        table: A row for each: `id`, `kind`, `zone` (a row of `city.zones`), `latitude`, `longitude`, `place`
            (its row of `city.pois`, or -1) and `is_added` (to make up for those that no file lists).
        room: The pupils that each has room for, by [school, year].
    """

    table: pd.DataFrame
    room: Floats


def schools(city: City) -> Schools:
    """Gather the schools table and the schools among the places, and add schools where they are too few."""
    return city.cached("schools for pupils", lambda: _with_added(city, _known(city)))


def draw_schools(city: City, zone: Rows, year: Rows, numbers: Floats) -> Rows:
    """Draw a row of `schools(city)` for pupils of these home zones and years, from numbers in [0, 1)."""
    drawn = np.empty(len(zone), np.intp)
    for each_year in np.unique(year):
        rows = np.flatnonzero(year == each_year)
        choices, stacked = _catchments(city, each_year)
        drawn[rows] = choices[zone[rows], draw_in_rows(stacked, zone[rows], numbers[rows])]
    return drawn


def expected_pupils(city: City) -> Floats:
    """Return the expected pupils by [home zone, year]."""

    def count() -> Floats:
        people = people_by_age(city)
        pupils = people[:, :, :N_YEARS].sum(axis=1)
        pupils[:, :FIRST_SCHOOL_YEAR] *= _SHARE_IN_CARE
        is_adult = np.arange(N_AGES) >= ADULT_YEARS
        pupils[:, COLLEGE] = np.einsum("zsa,sa->z", people, rate("student")[:, RATE_BAND_OF_AGE] * is_adult)
        return pupils

    return city.cached("expected pupils", count)


def _known(city: City) -> Schools:
    kinds = KINDS.iloc[city.pois["kind"].cat.codes.to_numpy()]
    places = np.flatnonzero(kinds["min_age"].notna())
    first, last, jobs = (kinds[name].to_numpy()[places, None] for name in ("min_age", "max_age", "jobs"))
    teaches = (first <= np.arange(N_YEARS)) & (np.arange(N_YEARS) <= last)
    room = teaches * ratio(PUPILS_PER_JOB * jobs, teaches.sum(axis=1, keepdims=True))
    columns = ["id", "kind", "zone", "latitude", "longitude"]
    table = city.pois.iloc[places].rename(columns={"poi_id": "id"})[columns].assign(place=places)
    if city.schools is not None:
        enrolled = city.schools.reindex(columns=[f"age_{age}" for age in range(N_YEARS)]).fillna(0)
        listed = enrolled.to_numpy(float, copy=True)
        listed[:, LAST_SCHOOL_YEAR] += listed[:, COLLEGE]
        listed[:, COLLEGE] = 0
        # The table takes the place of the places for each school year in which it has pupils.
        room[:, FIRST_SCHOOL_YEAR:] *= ~listed[:, FIRST_SCHOOL_YEAR:].any(axis=0)
        rows = city.schools.rename(columns={"school_id": "id"}).assign(kind=_kinds_by_years(listed))
        table, room = pd.concat([table, rows[columns].assign(place=-1)]), np.vstack([room, listed])
    is_used = room.any(axis=1)
    table = table.assign(zone=table["zone"].cat.codes, kind=table["kind"].astype(str), is_added=False)
    return Schools(table[is_used].reset_index(drop=True), room[is_used])


def _kinds_by_years(room: Floats) -> Rows:
    """Name the narrowest kind of school whose ages hold most of each school's pupils."""
    kinds = KINDS[KINDS["min_age"] < COLLEGE].assign(span=lambda kind: kind["max_age"] - kind["min_age"])
    kinds = kinds.sort_values("span", kind="stable")
    years = np.arange(N_YEARS)[:, None]
    held = room @ ((kinds["min_age"].to_numpy() <= years) & (years <= kinds["max_age"].to_numpy()))
    return kinds.index.to_numpy()[(held >= 0.75 * held.max(axis=1, keepdims=True)).argmax(axis=1)]


def _with_added(city: City, known: Schools) -> Schools:
    pupils, centres = expected_pupils(city), city.zones[["latitude", "longitude"]]
    homes_km = zone_positions_km(city)
    schools_km = positions_km(known.table["latitude"], known.table["longitude"])
    is_near = nearest(homes_km[city.zones["population"] > 0], schools_km)[0][:, 0] <= MAX_SCHOOL_KM
    has_room = known.room[is_near].sum(axis=0)
    unplaced = pupils * np.where(
        has_room < _ENOUGH_ROOM * pupils.sum(0), 1 - ratio(has_room, pupils.sum(0)), 0
    )
    along_curve = np.argsort(zone_order(city))

    tables, rooms = [known.table], [known.room]
    for kind, years, size in _STAGES:
        # One school for each `size` unplaced pupils, along a curve that fills the map.
        waiting = unplaced[along_curve, years].sum(axis=1).cumsum()
        n_schools = int(np.ceil(waiting[-1] / size))
        zones = along_curve[
            np.searchsorted(waiting, (np.arange(n_schools) + 0.5) * waiting[-1] / max(n_schools, 1))
        ]
        room = np.zeros((n_schools, N_YEARS))
        room[:, years] = unplaced[:, years].sum(axis=0) / max(n_schools, 1)
        # And one in each inhabited zone that is still too far from any school of some year.
        is_remote = np.zeros(len(pupils), bool)
        all_km, teaches = (
            np.vstack([schools_km, homes_km[zones]]),
            np.vstack([known.room, room])[:, years] > 0,
        )
        for has_year in {column.tobytes(): column for column in teaches.T}.values():
            is_remote |= nearest(all_km[has_year], homes_km)[0][:, 0] > MAX_SCHOOL_KM
        remote = np.flatnonzero(is_remote & (city.zones["population"] > 0))
        room_of_remote = np.zeros((len(remote), N_YEARS))
        room_of_remote[:, years] = pupils[remote, years] + 1e-3
        zones = np.append(zones, remote)
        ids = pd.Series([f"{kind}:{number + 1}" for number in range(len(zones))], dtype=str).array
        tables.append(centres.iloc[zones].assign(id=ids, kind=kind, zone=zones, place=-1, is_added=True))
        rooms += [room, room_of_remote]
    return Schools(pd.concat(tables, ignore_index=True), np.vstack(rooms))


def zone_order(city: City) -> Rows:
    """Rank the zones along a curve that fills the map, so that zones of similar rank are near each other."""
    return city.cached(
        "zone order", lambda: city.zones.hilbert_distance().argsort(kind="stable").argsort().to_numpy()
    )


def _choices(city: City, is_offering: NDArray[np.bool_]) -> tuple[Floats, Rows]:
    """Find each zone's nearest among the schools that offer a year: their distances in km, and ranks."""

    def find() -> tuple[Floats, Rows]:
        table, n_offering = schools(city).table, int(is_offering.sum())
        # Large zones need more choices, or some of their schools would be nobody's nearest.
        n_choices = min(max(_MIN_CHOICES, 4 * n_offering // len(city.zones)), n_offering)
        schools_km = positions_km(*table[["latitude", "longitude"]].to_numpy()[is_offering].T)
        return nearest(schools_km, zone_positions_km(city), n_choices)

    return city.cached(("nearest schools", is_offering.tobytes()), find)


def _catchments(city: City, year: int) -> tuple[Rows, Floats]:
    """Return each zone's nearest schools of a year, and stacked shares that fill all of them about evenly."""

    def fit() -> tuple[Rows, Floats]:
        room = schools(city).room
        offering = np.flatnonzero(room[:, year])
        distance_km, choices = _choices(city, room[:, year] > 0)
        spread_km = _NEAR_KM + np.sqrt(city.zones["land_km2"].to_numpy())[:, None] / 3
        is_in_reach = distance_km <= np.maximum(MAX_SCHOOL_KM, distance_km[:, :1])
        pull = is_in_reach * room[offering, year][choices] / (distance_km + spread_km) ** _DECAY
        pupils = expected_pupils(city)[:, year]
        wanted = room[offering, year] * pupils.sum() / room[offering, year].sum()
        factor = np.ones(len(offering))
        for _ in range(_BALANCING_ROUNDS):
            flows = pull * factor[choices]
            flows *= ratio(pupils, flows.sum(axis=1))[:, None]
            factor *= ratio(wanted, np.bincount(choices.ravel(), flows.ravel(), len(offering)))
            factor = factor.clip(1 / _MAX_BALANCING, _MAX_BALANCING)
        return offering[choices].astype(np.int32), stacked_shares(pull * factor[choices])

    return city.cached(("catchments", int(year)), fit)
