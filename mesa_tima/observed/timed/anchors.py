"""Each person's likely home and workplace, from their own rows alone.

The home is the first of these, moved to the nearest zone with residents:

1. `home_zone`, in the profiles or in the table.
2. The zone in which they are most often at a residence. In stays without kinds, that is an unlisted place
   where somebody stays four hours or more across 04:00.
3. A guess. A visit scores a point each for being between 21:00 and 07:00, a day's first before 10:00, a day's
   last from 18:00, and a weekend day's first or last. Offices, bars, hotels, airports and venues count a
   hundredth. The guess is the visited zone with the most points around it, weighted by exp(−km).

The workplace is the place most often given the intent `work`. Otherwise it is the venue reached on the most
weekdays from 06:00 to 18:00: on 3 or more if it is an office, a factory or the like, or if the stays last
four hours and it is no place of education; on 10 or more if it is a hospital.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mesa_tima.arrays import Rows
from mesa_tima.city import City
from mesa_tima.files.tables.times import DAY_SECONDS
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.individuals import commonest
from mesa_tima.observed.timed.checkins import Checkins, night_of
from mesa_tima.vocabulary import CATEGORIES, WORK

OFFICES = (
    "(?:corporate |professional )?office|(?:office |government )?building|coworking space|tech startup"
    "|factory|warehouse|design studio|military base|professional (?:&|and) other places"
)
CLINICS = "hospital|medical center"
FAR_FROM_HOME = f"{OFFICES}|bar|music venue|stadium|movie theater|airport|hotel"
OFFICE_DAYS, CLINIC_DAYS = 3, 10  # patients come a few times too
WORK_HOURS, SHIFT_HOURS = (6, 18), 4
NIGHT_HOURS, MORNING_END_HOUR = (21, 7), 10
FAINT = 0.01  # the weight of a visit that says next to nothing of home
NEIGHBOURHOOD_KM = 1.0
CANDIDATE_ZONES = 20


def _hours_and_weekends(rows: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    day, seconds = np.divmod(rows["start"].to_numpy(), DAY_SECONDS)
    return seconds / 3600, (day + 3) % 7 >= 5  # 1970 began on a Thursday


def _is_kind(checkins: Checkins, rows: pd.DataFrame, pattern: str) -> NDArray[np.bool_]:
    return checkins.kinds.str.fullmatch(pattern).to_numpy(bool)[rows["place"]]


def guess_homes(checkins: Checkins, rows: pd.DataFrame, city: City) -> Rows:
    """Guess each person's home zone from their `rows` at venues: where nights and the ends of days gather."""
    hour, is_weekend = _hours_and_weekends(rows)
    person = rows["person"].to_numpy(np.int64)
    day = person << 32 | night_of(rows["start"].to_numpy())
    is_first, is_last = np.diff(day, prepend=-1) != 0, np.diff(day, append=-1) != 0
    weight = (
        FAINT
        + ((hour >= NIGHT_HOURS[0]) | (hour < NIGHT_HOURS[1]))
        + (is_first & (hour < MORNING_END_HOUR))
        + (is_last & (hour >= WORK_HOURS[1]))
        + (is_first & is_weekend)
        + (is_last & is_weekend)
    ) * np.where(_is_kind(checkins, rows, FAR_FROM_HOME), FAINT, 1)
    zones = rows.assign(weight=weight).groupby(["person", "zone"], as_index=False)["weight"].sum()
    is_candidate = zones.groupby("person")["weight"].rank("first", ascending=False) <= CANDIDATE_ZONES
    zones = zones[is_candidate].reset_index(drop=True)
    best = zones.loc[_density(zones, city).groupby(zones["person"]).idxmax()]
    home = np.full(len(checkins.ids), -1, np.int32)
    home[best["person"]] = best["zone"]
    return home


def _density(zones: pd.DataFrame, city: City) -> pd.Series:
    """Return each zone's weight, plus those of the same person's other zones as far as they are near."""
    person, weight = zones["person"].to_numpy(), zones["weight"].to_numpy()
    points = city.zones[["latitude", "longitude"]].to_numpy()[zones["zone"]]
    density = weight.copy()
    for gap in range(1, CANDIDATE_ZONES):
        first = np.flatnonzero(person[gap:] == person[:-gap])
        nearness = np.exp(-haversine_km(*points[first].T, *points[first + gap].T) / NEIGHBOURHOOD_KM)
        density[first] += nearness * weight[first + gap]
        density[first + gap] += nearness * weight[first]
    return pd.Series(density)


def inhabited(zone: Rows, city: City) -> Rows:
    """Replace each zone that has no residents with the nearest that has some."""
    points = city.zones[["latitude", "longitude"]].to_numpy()
    is_inhabited = city.zones["population"].to_numpy() > 0
    lived_in, nearest = np.flatnonzero(is_inhabited), np.arange(len(points))
    for empty in np.unique(zone[~is_inhabited[zone]]):
        nearest[empty] = lived_in[haversine_km(*points[empty], *points[lived_in].T).argmin()]
    return nearest[zone]


def workplaces(checkins: Checkins, rows: pd.DataFrame) -> Rows:
    """Return where each person says they work, or the work-like venue of their `rows`, or -1."""
    person, place, intent = (rows[column].to_numpy() for column in ("person", "place", "intent"))
    stated = commonest(person, np.where(intent == WORK, place, -1), len(checkins.ids))

    hour, is_weekend = _hours_and_weekends(rows)
    is_school = checkins.pois["category"].cat.codes.to_numpy()[place] == CATEGORIES.index("education")
    is_shift = ((rows["end"] - rows["start"]).to_numpy() >= 3600 * SHIFT_HOURS) & ~is_school
    is_office = is_shift | _is_kind(checkins, rows, OFFICES)
    is_daytime = ~is_weekend & (hour >= WORK_HOURS[0]) & (hour < WORK_HOURS[1])
    days = pd.DataFrame({"person": person, "place": place, "day": rows["start"].to_numpy() // DAY_SECONDS})
    days["needed"] = np.where(is_office, OFFICE_DAYS, CLINIC_DAYS)
    days = days[is_daytime & (intent < 0) & (is_office | _is_kind(checkins, rows, CLINICS))]
    days = days.drop_duplicates(["person", "place", "day"])
    days = days[days.groupby(["person", "place"])["day"].transform("size") >= days["needed"]]
    regular = commonest(days["person"].to_numpy(), days["place"].to_numpy(), len(checkins.ids))
    return np.where(stated >= 0, stated, regular)
