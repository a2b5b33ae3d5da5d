"""A user's own population, with its households, schools and workplaces. What it does not say is drawn.

The table has a row for each person. Only the home zone is required.

| Column | Content |
|---|---|
| `home_zone`, `zone` or `GEOID` | A zone of the city |
| `age` | Years, or a band such as `25-34` |
| `sex`, `race`, `industry`, `income`, `education` | The values of a persona |
| `household`, `hid` or `sp_hh_id` | Any id. The run replaces it with that of the first member. |
| `school`, `scid` or `school_id` | Any id. An empty cell or -1 means none. |
| `workplace`, `wpid` or `work_id` | Likewise. A school's id marks its staff, unless it is a plain number. |
| `school_zone`, `work_zone` | The zones in which those lie |
| `group_quarters`, `part_time` | True or false |

A school or workplace that has the id of one of the city's places or schools is there. Any other lies in its
stated zone, or else where its first member would have been sent.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.engine.streams import branch, zone_keys
from mesa_tima.errors import TimaError
from mesa_tima.files.loaded import load_once
from mesa_tima.files.outputs import resolve_path
from mesa_tima.files.tables import Source, Table, column_key, read_table
from mesa_tima.files.tables.numbers import NO_NUMBER
from mesa_tima.population.commutes import draw_workplaces
from mesa_tima.population.draws import Draw, Keys, draw_in_runs, uniform
from mesa_tima.population.members import Members, draw_industries, draw_workers
from mesa_tima.population.occupations import draw_part_time, draw_school_points, draw_years
from mesa_tima.population.people import (
    HOME_COLUMNS,
    PEOPLE_COLUMNS,
    age_bounds,
    as_residents,
    distinct_cells,
    people_codes,
    plain_text,
    read_people,
    zone_codes,
)
from mesa_tima.population.residents import Population, age_group_codes, household_columns, labels
from mesa_tima.population.schools import COLLEGE
from mesa_tima.population.sites import ROLES, sites
from mesa_tima.population.survey import N_AGES, age_profile
from mesa_tima.population.zone_figures import people_by_age
from mesa_tima.vocabulary import PERSONA

_COLUMNS = {
    "household": ("household", "household_id", "hh_id", "hid", "sp_hh_id"),
    "school": ("school", "school_id", "scid"),
    "workplace": ("workplace", "workplace_id", "work_id", "wpid"),
    "school_zone": ("school_zone",),
    "workplace_zone": ("workplace_zone", "work_zone"),
    "group_quarters": ("group_quarters",),
    "part_time": ("part_time",),
}
_NONE = (*NO_NUMBER, "-1", "x")  # as some synthetic populations write "no school" and "no workplace"
_YES, _NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")
_NO_ZONE = np.array([2**32])


def listed_population(city: City, people: Source, seed: int, homes: Collection[str] | None) -> Population:
    """Make the table's row i resident i + 1, with weight 1, and keep those who live in `homes`."""
    if isinstance(people, pd.DataFrame):
        whole = _everyone(city, people, seed)
    else:
        # Each part of a split run needs the whole file, since it may share workplaces with the others.
        key = "people", city.fingerprint, seed
        whole = load_once(key, [resolve_path(people)], lambda: _everyone(city, people, seed))
    zone = whole.residents["home_zone"]
    keep = np.ones(len(zone), bool) if homes is None else zone.isin(homes).to_numpy()
    if not keep.any():
        raise TimaError("people has nobody to simulate.")
    arrays = {name: getattr(whole, name)[keep] for name in ("keys", "home", "work", "school")}
    return whole._replace(residents=whole.residents[keep].reset_index(drop=True), **arrays)


def stated_attributes(people: Source) -> set[str]:
    """Name the attributes, such as `age` or `household`, for which a table of people has a column."""
    header = read_table(people, HOME_COLUMNS).header
    keys = {column_key(str(column)) for column in header}
    return {
        name for name, aliases in (PEOPLE_COLUMNS | _COLUMNS).items() if keys & set(map(column_key, aliases))
    }


def _everyone(city: City, people: Source, seed: int) -> Population:
    table = read_people(people, *(name for names in _COLUMNS.values() for name in names))
    residents = as_residents(table, people_codes(table, city), city)
    ids = residents["resident"].to_numpy()
    members = _members(city, table, residents, branch(zone_keys(seed, _NO_ZONE), ids.astype(np.uint64)))
    first, stop = (sites(city).first_home[members.zone + end] for end in (0, 1))
    site = uniform(members.keys[members.head], Draw.HOME) * (stop - first)
    home = (first + np.where(members.in_group_quarters, 0, site)).astype(np.int32)

    workplaces, schools = _ids(table, "workplace"), _ids(table, "school")
    industry = residents["industry"].cat.codes.to_numpy(copy=True)
    if workplaces is None:
        works = np.where(industry < 0, draw_workers(city, members), industry > 0)
    else:
        works = workplaces.notna().to_numpy()
    unknown = np.flatnonzero(works & (industry <= 0))
    industry[unknown] = 1 + draw_industries(city, members, unknown)
    industry[industry < 0] = 0
    work = np.full(len(ids), -1, np.int32)
    work[works] = draw_workplaces(city, members.zone[works], industry[works] - 1, members.keys[works])
    if schools is None:
        year = draw_years(members, works)
    else:
        year = np.where(schools.notna(), np.minimum(members.age_years, COLLEGE), -1)
    school = draw_school_points(city, members, year)
    work, workplace_ids = _locate(city, table, "workplace", work, members.keys)
    school, school_ids = _locate(city, table, "school", school, members.keys)
    if workplaces is not None and schools is not None:
        _move_staff_to_schools(work, workplaces, school, schools)

    residents = residents.assign(
        age=pd.Categorical.from_codes(age_group_codes(members.age_years), PERSONA["age"]),
        industry=pd.Categorical.from_codes(industry, PERSONA["industry"]),
        **household_columns(members, ids),
        school=school_ids,
        workplace=workplace_ids,
        part_time=works & _flags(table, "part_time", lambda: draw_part_time(members, industry, school >= 0)),
    )
    heads = np.flatnonzero((members.head == ids - 1) & ~members.in_group_quarters)
    heads = heads[np.argsort(members.zone[heads], kind="stable")]
    households = pd.DataFrame({"household": ids[heads], "zone": members.zone[heads], "home": home[heads]})
    return Population(residents, members.keys, home, work, school, len(ids), households)


def _move_staff_to_schools(work: Rows, workplaces: pd.Series, school: Rows, schools: pd.Series) -> None:
    """Give those whose workplace has a school's id that school's point, in place.

    Ids that are plain numbers do not count, since schools and workplaces are often numbered apart.
    """
    named = schools.reset_index(drop=True).dropna().drop_duplicates()
    named = named[pd.to_numeric(named, errors="coerce").isna()]
    row = pd.Index(named).get_indexer(workplaces)
    work[row >= 0] = school[named.index[row[row >= 0]]]


def _members(city: City, table: Table, residents: pd.DataFrame, keys: Keys) -> Members:
    zone, sex, age_group, race = (
        residents[name].cat.codes.to_numpy(np.intp) for name in ("home_zone", "sex", "age", "race")
    )
    is_female = np.where(sex < 0, uniform(keys, Draw.SEX) < 0.5, sex == 1)
    youngest, oldest = (
        np.minimum(years, N_AGES - 1).astype(np.intp) for years in age_bounds(table, age_group)
    )
    # The profile gives ages to people whom the census does not expect in their zone.
    cumulative = np.append(0, (people_by_age(city) + 0.1 * age_profile()).cumsum())
    first = (zone * 2 + is_female) * N_AGES
    drawn = draw_in_runs(cumulative, first + youngest, first + oldest + 1, uniform(keys, Draw.AGE)) - first

    in_quarters = _flags(table, "group_quarters", lambda: np.zeros(len(zone), bool))
    head: Rows = np.arange(len(zone))
    if (households := _ids(table, "household")) is not None:
        head = _first_alike(households.mask(in_quarters))
        column = table.require(*_COLUMNS["household"])
        table.refuse(column, zone != zone[head], "is a household whose members have different home zones")
    return Members(zone, keys, head, is_female, drawn.astype(np.int16), race, in_quarters)


def _ids(table: Table, name: str) -> pd.Series | None:
    """Return a column of ids, missing for those who have none, or None if the table lacks it."""
    if (column := table.find(*_COLUMNS[name])) is None:
        return None
    text = table.text(column)
    return text.mask(text.str.lower().isin(_NONE))


def _flags(table: Table, name: str, default: Callable[[], NDArray[np.bool_]]) -> NDArray[np.bool_]:
    if (column := table.find(*_COLUMNS[name])) is None:
        return default()
    table, position = distinct_cells(table, column)
    text = plain_text(table.text(column))
    table.refuse(column, text.notna() & ~text.isin(_YES + _NO), "is neither true nor false")
    return text.isin(_YES).to_numpy()[position]


def _first_alike(ids: pd.Series) -> Rows:
    """Return the first row with the same id as each row, or the row itself where its id is missing."""
    codes, rows = pd.factorize(ids)[0], np.arange(len(ids))
    first = np.full(len(ids), len(ids))
    np.minimum.at(first, codes[codes >= 0], rows[codes >= 0])
    return np.where(codes < 0, rows, first[codes])


def _locate(city: City, table: Table, name: str, drawn: Rows, keys: Keys) -> tuple[NDArray[np.int32], Any]:
    """Return the point and the id of each person's school or workplace, as `name` says.

    An id of the city's own is at its point. Any other is at a site in its stated zone, or else at the point
    that was drawn for its first member.
    """
    if (ids := _ids(table, name)) is None:
        return drawn.astype(np.int32), labels(city, drawn)
    points = sites(city).points
    first, located = _first_alike(ids), drawn.copy()
    if column := table.find(*_COLUMNS[f"{name}_zone"]):
        stated = zone_codes(table, column, city)
        zone = pd.Series(stated).where(stated >= 0).groupby(first).transform("first").fillna(-1).to_numpy(int)
        is_given = ids.notna().to_numpy() & (zone >= 0)
        table.refuse(
            column, is_given & (stated >= 0) & (stated != zone), f"is a second zone for the same {name}"
        )
        zone_of_point = points["zone"].cat.codes.to_numpy()
        suited = np.flatnonzero(points["role"].cat.codes == ROLES.index(name.removesuffix("place")))
        suited = suited[np.argsort(zone_of_point[suited], kind="stable")]
        start, stop = (np.searchsorted(zone_of_point[suited], zone, side) for side in ("left", "right"))
        site = np.append(suited, -1)[start + (uniform(keys, Draw.WORKPLACE) * (stop - start)).astype(int)]
        # A zone without such a site lends its centre.
        located = np.where(is_given, np.where(stop > start, site, len(city.pois) + zone), located)
    known = points["id"].dropna().drop_duplicates(keep="last" if name == "school" else "first")
    row = pd.Index(known).get_indexer(ids)
    return np.where(row >= 0, known.index.to_numpy()[row], located[first]).astype(np.int32), ids.array
