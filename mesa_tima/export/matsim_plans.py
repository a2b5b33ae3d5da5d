"""One day of a run as a MATSim population, in the format population_v6."""

import re
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from mesa_tima import defaults
from mesa_tima.arrays import Rows
from mesa_tima.clock import DAY_MINUTES
from mesa_tima.errors import TimaError
from mesa_tima.export.pieces import is_first_row, minutes_since, read_pieces, with_clock
from mesa_tima.export.writing import Written, as_bytes, ending_of, joined, opening_of, streaming
from mesa_tima.files.outputs import StrPath
from mesa_tima.geometry import haversine_km
from mesa_tima.results import DayResults, Results, checked_days
from mesa_tima.vocabulary import HOME, NOT_EMPLOYED, STAY_INTENTS

# A plan follows its last tour up to noon of the next day.
_LAST_MINUTE = 36 * 60
_COLUMNS = ["start", "end", "latitude", "longitude"]
_ROOT = '<population desc="mesa-tima'
# A person's attributes: MATSim's name, its Java class, our column, and how a value is written. MATSim scores
# with a number called "income", so our levels must have another name.
_ATTRIBUTES = (
    ("age", "Integer", "age_years", str),
    ("sex", "String", "sex", lambda sex: sex[0]),
    ("employed", "Boolean", "industry", lambda industry: str(industry != NOT_EMPLOYED).lower()),
    ("incomeLevel", "String", "income", str),
    ("householdId", "String", "household", str),
    ("homeZone", "String", "home_zone", lambda zone: escape(re.sub(r"[\x00-\x1f]", " ", zone))),
    ("weight", "Double", "weight", "{:.7g}".format),
)


def write_matsim(
    run: Results,
    path: StrPath,
    *,
    day: int = 0,
    mode: str = defaults.MATSIM_MODE,
    walk_km: float = defaults.WALK_KM,
    crs: Any = None,
    overwrite: bool = False,
) -> Written:
    """Write a MATSim population, with a person for each resident and one day's plan for each.

    A plan has the tours that leave home on that day, so it starts and ends at home, and its times may pass
    24:00:00. Whoever is still out at 36:00:00, or when the run ends, goes home then.

    Args:
        run: A day model or its saved run.
        path: The file, whose name ends in .xml or .xml.gz.
        day: Counted from 0. It must be over.
        mode: The mode of every leg that is not walked. No choice of mode is modelled.
        walk_km: Legs shorter than this, in a straight line, are walked.
        crs: The coordinate system of your network, in metres, such as "EPSG:25832". By default, the city's
            UTM zone.
        overwrite: Replace an earlier export of this kind.
    """
    timed = with_clock(run, "MATSim plans")
    ending_of(path, (".xml", ".xml.gz"))
    midnight = timed.start + pd.Timedelta(days=checked_days(timed, [day])[0])
    last_minute = min((timed.end - midnight) // pd.Timedelta(minutes=1), _LAST_MINUTE)
    if last_minute < DAY_MINUTES:
        raise TimaError(f"Day {day} is not over, so it has no whole plans. Run the model for longer.")
    if not isinstance(mode, str) or not re.fullmatch(r"[\w.:-]+", mode):
        raise TimaError(
            f"The mode must be one word that MATSim knows, such as car, pt or bike, not {mode!r}."
        )
    if not isinstance(walk_km, Real) or not walk_km >= 0:
        raise TimaError(f"The longest walk must be a number of km from 0, not {walk_km!r}.")
    crs_name = _projected_crs(timed, crs)
    project = pyproj.Transformer.from_crs(4326, crs_name, always_xy=True).transform

    with streaming(path, overwrite, lambda file: _ROOT.encode() in opening_of(file)) as stream:
        population, n_persons, n_sent_home = run.population, 0, 0
        row_of_id = np.zeros(population["resident"].max() + 1, np.int32)
        row_of_id[population["resident"]] = np.arange(len(population))
        stream.file.write(_header(midnight, crs_name).encode())
        for stays, share_done in read_pieces(timed, _COLUMNS):
            people = population.take(row_of_id[stays["resident"].to_numpy()[is_first_row(stays)]])
            stops = _stops(stays, midnight, last_minute)
            plans = _plans(stops, project, mode, walk_km)
            stream.file.write(as_bytes(_persons(people, plans)))
            n_persons, n_sent_home = n_persons + len(people), n_sent_home + stops["is_added"].sum()
            stream.report(share_done)
        stream.file.write(b"</population>\n")

    notes = [
        f"The plans are for {midnight:%A %Y-%m-%d}, in {crs_name}.",
        f"Legs under {walk_km:g} km are walked, and all others go by {mode}.",
        _weight_note(population["weight"]),
    ]
    if n_sent_home:
        notes.append(f"Sent home because they were still out at {_clock()[last_minute]}: {n_sent_home:,}.")
    return Written(Path(path), n_persons, "persons", tuple(notes))


def _projected_crs(run: DayResults, crs: Any) -> str:
    """Return the code, such as EPSG:32618, of the user's coordinate system or of the city's UTM zone."""
    zones = run.city.zones
    advice = "Give the code of your network's, such as EPSG:25832, or none for the city's UTM zone."
    try:
        system = zones.estimate_utm_crs() if crs is None else pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise TimaError(f"{crs!r} is not a known coordinate system. {advice}") from None
    code = system.to_authority()
    if not code or not system.is_projected or system.axis_info[0].unit_conversion_factor != 1:
        raise TimaError(
            f"MATSim needs a coordinate system in metres with a code, and {crs} is none. {advice}"
        )
    scale = pyproj.Proj(system).get_factors(zones["longitude"].median(), zones["latitude"].median())
    if not all(abs(each - 1) < 0.05 for each in (scale.meridional_scale, scale.parallel_scale)):
        raise TimaError(f"{crs} distorts distances in {run.city.name} by more than 5%. {advice}")
    return ":".join(code)


def _stops(stays: pd.DataFrame, midnight: pd.Timestamp, last_minute: int) -> pd.DataFrame:
    """List each resident's activities in order, from home to home. `person` counts the residents from 0."""
    start, end = (minutes_since(midnight, stays[name]) for name in ("start", "end"))
    is_first, row = is_first_row(stays), np.arange(len(stays))
    is_home = stays["intent"].array.codes == HOME
    # The home stay from which the tour left that leads to each stay. Everyone's first stay is at home.
    left_from = np.roll(np.maximum.accumulate(np.where(is_home | is_first, row, 0)), 1)
    is_reached = ~is_first & (end[left_from] >= 0) & (end[left_from] < DAY_MINUTES) & (start < last_minute)
    is_left = np.roll(is_reached, -1)
    person, home_rows = is_first.cumsum() - 1, np.flatnonzero(is_first)
    is_idle = is_first & (np.bincount(person, is_reached) == 0)[person]
    is_stranded = is_reached & ~is_left & ~is_home

    # A stranded resident's last stay is listed twice, and the second becomes their home.
    rows = np.repeat(row, (is_reached | is_left | is_idle).astype(int) + is_stranded)
    is_added = np.diff(rows, prepend=-1) == 0
    located = np.where(is_added, home_rows[person[rows]], rows)
    columns = {name: stays[name].to_numpy(float)[located] for name in ("latitude", "longitude")}
    columns |= {
        "person": person[rows],
        "intent": stays["intent"].array.codes[located],
        "start": np.where(is_reached[rows] & ~is_added, start[rows], -1),
        "end": np.where((is_left | is_stranded)[rows] & ~is_added, np.minimum(end[rows], last_minute), -1),
        "is_added": is_added,
    }
    return pd.DataFrame(columns, copy=False)


def _plans(stops: pd.DataFrame, project: Any, mode: str, walk_km: float) -> pa.Array:
    """Write each person's activities and legs as one text."""
    latitude, longitude = stops["latitude"].to_numpy(), stops["longitude"].to_numpy()
    start, end = stops["start"].to_numpy(), stops["end"].to_numpy()
    x_m, y_m = (metres.round(1) for metres in project(longitude, latitude))
    is_walked = haversine_km(latitude, longitude, np.roll(latitude, -1), np.roll(longitude, -1)) < walk_km
    legs = pa.array([f'   <leg mode="{name}"/>\n' for name in (mode, "walk")] + [""])
    texts = joined(
        *('   <activity type="', pa.array(STAY_INTENTS).take(stops["intent"].to_numpy())),
        *('" x="', x_m, '" y="', y_m, '"', _times("start_time", start), _times("end_time", end), "/>\n"),
        legs.take(np.where(end < 0, 2, is_walked)),
    )
    offsets = np.append(0, np.bincount(stops["person"]).cumsum())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), "")


def _persons(people: pd.DataFrame, plans: pa.Array) -> pa.Array:
    attributes = []
    for name, java_class, column, as_text in _ATTRIBUTES:
        codes, values = pd.factorize(people[column])  # a missing value's -1 takes the empty text
        lines = [f"   {_attribute(name, java_class, as_text(value))}\n" for value in values.tolist()]
        attributes.append(pa.array([*lines, ""]).take(codes % (len(lines) + 1)))
    return joined(
        *(' <person id="', people["resident"].to_numpy(), '">\n  <attributes>\n', *attributes),
        *('  </attributes>\n  <plan selected="yes">\n', plans, "  </plan>\n </person>\n"),
    )


def _header(midnight: pd.Timestamp, crs_name: str) -> str:
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        '<!DOCTYPE population SYSTEM "http://www.matsim.org/files/dtd/population_v6.dtd">\n'
        f'{_ROOT}, {midnight:%Y-%m-%d}">\n'
        f" <attributes>\n  {_attribute('coordinateReferenceSystem', 'String', crs_name)}\n </attributes>\n"
    )


def _attribute(name: str, java_class: str, text: str) -> str:
    return f'<attribute name="{name}" class="java.lang.{java_class}">{text}</attribute>'


@cache
def _clock() -> list[str]:
    return [f"{minute // 60:02}:{minute % 60:02}:00" for minute in range(_LAST_MINUTE + 1)]


def _times(name: str, minutes: Rows) -> pa.Array:
    """Write an XML attribute for each of these minutes since midnight, or nothing for -1."""
    return pa.array(["", *(f' {name}="{time}"' for time in _clock())]).take(minutes + 1)


def _weight_note(weight: pd.Series) -> str:
    if np.isclose(weight.min(), weight.max()):
        return (
            f"Each person stands for {weight.mean():,.4g} people: set MATSim's flowCapacityFactor to "
            f"{1 / weight.mean():.3g}."
        )
    return (
        f"Persons stand for {weight.min():,.3g} to {weight.max():,.0f} people each, and MATSim counts all "
        "alike. For true traffic volumes, run the model with --sample."
    )
