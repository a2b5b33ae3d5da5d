"""Schools and their pupils by age, from enrolment by grade.

Give a table or layer of points, optionally with `school_id` and `name`, and pupils in one of these ways:

- `grade_pre_k`, `grade_k`, and `grade_1` to `grade_12`, where kindergarten is age 5;
- `reception`, and `year_1` to `year_13`, where reception is age 4;
- `age_3` to `age_18`;
- `enrolment`, spread evenly from `min_age` to `max_age`, from `min_grade` to `max_grade`, or over `grades`
  such as `K-5`.

Schools without coordinates or pupils, or outside the zones, are dropped and counted. They are kept apart from
the places, so they do not change step models.
"""

import re
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.city.area_tables import read_figures
from mesa_tima.city.ids import whole_ids
from mesa_tima.city.joining import short_name
from mesa_tima.city.places import read_points, zone_rows
from mesa_tima.errors import TimaError
from mesa_tima.files.tables import TEXT, Source, Table

MAX_SCHOOLS = 200_000  # every school of the United States
PUPIL_YEARS = range(3, 19)
AGE_COLUMNS = tuple(f"age_{years}" for years in PUPIL_YEARS)

_ID = ("school_id", "ncessch", "dbn", "urn", "poi_id", "id")
_NAME = ("name", "school_name", "sch_name", "establishment_name")
_TOTAL = (
    *("enrolment", "enrollment", "pupils", "students", "total_enrolment", "total_enrollment"),
    *("number_of_pupils", "total", "member"),
)
_AGE_RANGE = (
    ("min_age", "age_min", "lowest_age", "low_age", "age_from", "statutory_low_age"),
    ("max_age", "age_max", "highest_age", "high_age", "age_to", "statutory_high_age"),
)
_GRADE_RANGE = (
    ("min_grade", "grade_min", "lowest_grade", "low_grade", "grade_from", "gslo"),
    ("max_grade", "grade_max", "highest_grade", "high_grade", "grade_to", "gshi"),
)
_SPANS = ("ages", "age_range"), ("grades", "grade_range", "grade_span")
# A pupil's age as the school year begins.
_NAMED_GRADES = {
    **dict.fromkeys(("3k", "pk3", "nursery"), 3),
    **dict.fromkeys(("pk", "prek", "pk4", "prekindergarten", "tk", "reception"), 4),
    **dict.fromkeys(("k", "kg", "0k", "kindergarten"), 5),
}
_YEARS_BEFORE = {"grade": 5, "gr": 5, "g": 5, "year": 4, "age": 0}  # US grades, and England's years


def age_of_grade(label: str) -> int | None:
    """Return the age in years of the pupils in a column such as grade_3, grade_k, year_7 or age_12."""
    name = re.sub(r"[^a-z0-9]", "", label.lower())
    if numbered := re.fullmatch(
        r"(grade|gr|g|year|age)([0-9]{1,2})|([0-9]{1,2})(?:st|nd|rd|th)(grade)", name
    ):
        years = _YEARS_BEFORE[numbered[1] or numbered[4]] + int(numbered[2] or numbered[3])
        return years if years in PUPIL_YEARS else None
    return _NAMED_GRADES.get(name.removeprefix("grade"))


def read_schools(source: Source, zones: gpd.GeoDataFrame, crs: Any, notes: list[str]) -> pd.DataFrame:
    """Read schools with their enrolment by grade, or with a total and a range of ages or grades.

    Args:
        source: The table or map layer.
        zones: The city's zones.
        crs: The coordinate system, if the source needs one and states none.
        notes: Gains what was read and dropped.

    Returns:
        A row for each school in the zones: `school_id`, `name`, `latitude`, `longitude`, `zone`, and its
        pupils in `AGE_COLUMNS`.
    """
    table, latitude, longitude = read_points(source, "schools", crs, MAX_SCHOOLS, None)
    if not len(table):
        raise TimaError(f"{table.name} has no schools.")
    notes.append(f"Read {len(table):,} schools from {short_name(table)}.")
    id_column, name_column = table.find(*_ID), table.find(*_NAME)
    numbers = pd.Series(np.arange(1, len(table) + 1)).astype(TEXT)
    schools = pd.DataFrame(
        {
            "school_id": whole_ids(table, id_column) if id_column else numbers,
            "name": table.text(name_column).fillna("") if name_column else pd.Series("", numbers.index, TEXT),
            "latitude": latitude,
            "longitude": longitude,
        }
    )
    is_located = np.isfinite(latitude) & np.isfinite(longitude)
    rows = np.full(len(table), -1)
    rows[is_located] = zone_rows(zones, longitude[is_located], latitude[is_located])
    if not (rows >= 0).any():
        raise TimaError(
            f"No school of {table.name} lies inside the zones, which are around latitude "
            f"{zones.latitude.median():.3f}, longitude {zones.longitude.median():.3f}. Check the area, the "
            "signs, and that latitude and longitude are not swapped."
        )
    schools["zone"] = pd.Categorical.from_codes(rows, pd.Index(zones.zone.array))
    schools[list(AGE_COLUMNS)] = pupils = _pupils(table)

    reasons = {
        "without coordinates": ~is_located,
        "outside the zones": rows < 0,
        "without pupils of a known age from 3 to 18": ~pupils.any(axis=1),
        "that repeat another row": schools.duplicated().to_numpy(),
    }
    kept = np.ones(len(table), bool)
    for reason, is_dropped in reasons.items():
        if (dropped := kept & is_dropped).any():
            with_pupils = f", with {pupils[dropped].sum():,.0f} pupils" if pupils[dropped].any() else ""
            notes.append(f"Dropped {dropped.sum():,} schools {reason}{with_pupils}.")
            kept &= ~dropped
    if not kept.any():
        raise TimaError(f"No school of {table.name} inside the zones has pupils aged 3 to 18.")
    schools = schools[kept].reset_index(drop=True)
    if id_column:
        table.take(kept).refuse(id_column, schools.school_id.isna(), "is not an id")
        table.take(kept).refuse(
            id_column, schools.school_id.duplicated(), "is there twice. Give each school once, for one year"
        )
    return schools


def _pupils(table: Table) -> NDArray[np.float64]:
    """Pupils by school and age. A school without figures by grade has its total spread over its range."""
    pupils = np.zeros((len(table), len(PUPIL_YEARS)))
    grades = {column: years for column in table.frame if (years := age_of_grade(column))}
    for column, years in grades.items():
        pupils[:, PUPIL_YEARS.index(years)] += np.nan_to_num(_counts(table, column))
    total, age_range = table.find(*_TOTAL), _age_range(table)
    if total is None or age_range is None:
        if not grades:
            raise TimaError(
                f"{table.name} does not give its pupils' ages. It needs a column for each grade (grade_k, "
                "grade_1, …) or age (age_5, …), or else enrolment with min_age and max_age, or with "
                f"min_grade and max_grade. Found: {', '.join(table.frame.columns[:12])}."
            )
        return pupils
    youngest, oldest = age_range[0][:, None], age_range[1][:, None]
    table.refuse(
        total, youngest[:, 0] > oldest[:, 0], "pupils have a range of ages that ends before it begins"
    )
    ages = np.array(PUPIL_YEARS)
    spread = (
        ((youngest <= ages) & (ages <= oldest)) * _counts(table, total)[:, None] / (oldest - youngest + 1)
    )
    return np.where(pupils.any(axis=1, keepdims=True), pupils, np.nan_to_num(spread))


def _counts(table: Table, column: str) -> NDArray[np.float64]:
    """Read a column of pupils. NCES marks a missing figure with a dagger, a dash or -1, -2 or -9."""
    if table.frame[column].dtype.kind in "iuf" and not (table.frame[column] < 0).any():
        return read_figures(table, column)
    text = table.text(column)
    frame = table.frame.assign(**{column: text.mask(text.str.fullmatch("[†‡–]|-[129]"))})
    return read_figures(Table(table.name, frame, table.rows, table.separator), column)


def _age_range(table: Table) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """Each school's youngest and oldest age, from two columns or from one such as "K-5" or "11 to 16"."""
    for unit, ends, spans in zip(("age", "grade"), (_AGE_RANGE, _GRADE_RANGE), _SPANS, strict=True):
        low, high = (table.find(*names) for names in ends)
        if low and high:
            return _years(table, low, table.text(low), unit), _years(table, high, table.text(high), unit)
        if column := table.find(*spans):
            text = table.text(column).str.lower().str.replace("pre[- ]k", "prek", regex=True)
            labels = text.str.split(r"\s*(?:[-–,]|\bto\b)\s*", regex=True)
            return _years(table, column, labels.str[0], unit), _years(table, column, labels.str[-1], unit)
    return None


def _years(table: Table, column: str, labels: pd.Series, unit: str) -> NDArray[np.float64]:
    def years(label: str) -> float:
        if label.isdecimal():
            return int(label) + _YEARS_BEFORE[unit]
        return age_of_grade(label) or np.nan

    ages = labels.map(years, na_action="ignore").to_numpy(float, na_value=np.nan)
    is_ungraded = labels.astype(TEXT).str.fullmatch("(?i)ug|ae|[mn]|n/?a|[†‡–]")  # NCES's codes
    table.refuse(column, np.isnan(ages) & labels.notna() & ~is_ungraded, f"is not a pupil's {unit}")
    return ages
