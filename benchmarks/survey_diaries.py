"""Derive the diaries and travel times that ship with the package from two public US surveys.

Ages 15 and over are from the 2019 American Time Use Survey (Bureau of Labor Statistics). Ages 5 to 14 and
the travel times are from the 2022 National Household Travel Survey (Federal Highway Administration).

python benchmarks/survey_diaries.py ../shared/data/surveys
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from mesa_tima.observed.surveys.survey import DIARIES_FILE, TRAVEL_TIMES_FILE, mean_travel_times

DAY_START, DAY_END = 240, 1680
SUMMER, WEEKEND = (6, 7, 8), ("Saturday", "Sunday")
# Both surveys take in school holidays, and the travel survey misses many trips to school.
# These round figures are the shares with classes on a weekday in term, and the least minutes that count.
PUPILS_ATTENDING, STUDENTS_ATTENDING = (0.93, 180), (0.6, 1)

# The labels below are model-labelled from the surveys' own.
BY_PLACE = {
    "home": "home",
    "workplace": "work",
    "someone else's home": "visit",
    "grocery store": "groceries",
    "other store or mall": "shopping",
    "restaurant or bar": "meal",
    "place of worship": "worship",
    "gym": "exercise",
    "library": "study",
    "bank": "errand",
    "post office": "errand",
    "outdoors away from home": "exercise",
}
# Elsewhere, a stay's purpose is that of the activity on which most of it is spent.
BY_ACTIVITY = {
    "eating and drinking": "meal",
    "shopping": "shopping",
    "socializing and leisure": "leisure",
    "sports and exercise": "exercise",
    "religious": "worship",
    "volunteering": "care",
    "education": "study",
    "caring for household members": "escort",
    "caring for others": "escort",
}
MEDICAL_CODES = ("0804", "0303", "0403")
BY_TRIP_PURPOSE = {
    "home": "home",
    "school": "school",
    "daycare": "school",
    "visit": "visit",
    "shop": "shopping",
    "meal": "meal",
    "health": "medical",
    "exercise": "exercise",
    "recreation": "leisure",
    "community": "worship",
}


def time_use_stays(activities, is_weekday):
    """Join the activities at one place into a stay, and give it a purpose."""
    is_moving = activities.moving | (activities.activity == "travel")
    place = activities.place.astype(str).mask(is_moving, "moving")
    is_new = (place != place.shift()) | (activities.person_id != activities.person_id.shift())
    rows = activities.assign(stay=is_new.cumsum(), place=place)[~is_moving]
    activity = rows.activity.astype(str).mask(rows.atus_code.str.startswith(MEDICAL_CODES), "medical")
    minutes = (rows.end_minute - rows.start_minute).groupby([rows.stay, activity]).sum().unstack(fill_value=0)
    stays = rows.groupby("stay").agg(
        person=("person_id", "first"),
        start=("start_minute", "first"),
        end=("end_minute", "last"),
        place=("place", "first"),
    )
    main = minutes.idxmax(axis=1)
    purpose = (
        stays.place.map(BY_PLACE).fillna(main.map(BY_ACTIVITY | {"medical": "medical"})).fillna("errand")
    )
    purpose[(stays.place == "school") & (minutes.education > 0)] = "school"
    # Fetching and dropping off are for school or day care only where and when they could be.
    is_school_time = is_weekday[stays.person].to_numpy() & stays.start.between(6 * 60, 19 * 60)
    is_for_child = (stays.place == "school") | (main == "caring for household members")
    purpose[(purpose == "escort") & ~(is_school_time & is_for_child)] = "errand"
    is_away = stays.place != "home"
    purpose[is_away & (main == "work")] = "work"
    # Any night elsewhere, as at a hotel, becomes a night at another home.
    purpose[is_away & (purpose != "work") & (minutes.sleeping >= 120)] = "visit"
    return stays.assign(purpose=purpose).drop(columns="place")


def from_home_to_home(stays):
    """Move the stay in which a day began, if away, to the end of the one in which it ended.

    The survey cuts nights at 04:00. A night shift then keeps its length, and days can follow each other.
    """
    is_away = stays.purpose != "home"
    began, ended = is_away & (stays.start == DAY_START), is_away & (stays.end == DAY_END)
    morning = stays[began & ~ended].assign(minutes=lambda first: first.end - DAY_START)
    own = stays[["person", "purpose"]].merge(morning, how="left").minutes.set_axis(stays.index)
    usual = stays.purpose.map(morning.groupby("purpose").minutes.median())
    stays = stays.assign(end=stays.end + own.fillna(usual).fillna(0).where(ended, 0))
    stays.loc[began & ended, ["start", "end"]] = 12 * 60, 36 * 60  # the whole day, from noon to noon
    return stays[~began | ended].assign(end=lambda kept: kept.end.clip(upper=2 * 1440))


def trips_between(stays):
    """List the trips that lead to each stay, and home from a last stay elsewhere."""
    last = stays.groupby("person").tail(1).query("purpose != 'home'")
    stays = pd.concat([stays, last.assign(start=last.end, purpose="home")]).sort_values(
        "person", kind="stable"
    )
    before = stays.groupby("person")[["end", "purpose"]].shift()
    trips = stays.assign(depart=before.end.fillna(stays.start), arrive=stays.start)
    is_trip = (stays.purpose != "home") | (before.purpose.fillna("home") != "home")
    return trips.loc[is_trip, ["person", "depart", "arrive", "purpose"]]


def adults(folder):
    """Return the people aged 15 and over, and their trips."""
    people = pd.read_parquet(folder / "atus_persons.parquet").query("year == 2019 and not holiday")
    people = people.assign(
        person=people.person_id,
        part_time=people.full_or_part_time == "part time",
        student=people.school_level.notna(),
    )
    people = people[~((people.student | (people.age < 18)) & people.month.isin(SUMMER))]
    activities = pd.read_parquet(folder / "atus_activities.parquet")
    is_weekday = ~people.set_index("person").day_of_week.isin(WEEKEND)
    stays = time_use_stays(activities[activities.person_id.isin(people.person)], is_weekday)
    return people, trips_between(from_home_to_home(stays))


def children(folder, trips):
    """Return the people aged 5 to 14 whose day began at home in term, and their trips."""
    people = pd.read_parquet(folder / "nhts2022_persons.parquet")
    people = people[(people.age < 15) & people.started_day_at_home & people.times_consistent]
    people = people[~(people.year_month.astype(int) % 100).isin(SUMMER) & ~people.out_of_town_all_day]
    trips = trips[trips.person_id.isin(people.person_id) & (trips.purpose != "transfer") & ~trips.loop_trip]
    purpose = trips.purpose.astype(str).map(BY_TRIP_PURPOSE).fillna("errand")
    trips = trips.assign(person=trips.person_id, purpose=purpose)[["person", "depart", "arrive", "purpose"]]
    # A day that stops at a shop or at school has lost its last trips.
    last = trips.groupby("person").tail(1)
    people = people[~people.person_id.isin(last.person[~last.purpose.isin(["home", "visit"])])]
    people = people.assign(person=people.person_id, part_time=False, student=True, household_children=1)
    return people, trips[trips.person.isin(people.person)]


def with_real_attendance(people, trips):
    """Reweigh the weekdays of pupils and young students, so that as many have classes as do in term."""
    minutes = trips.groupby("person").depart.shift(-1) - trips.arrive
    at_school = people.person.map(minutes[trips.purpose == "school"].groupby(trips.person).sum()).fillna(0)
    is_young_student = people.student.astype(bool) & people.age.between(18, 29)
    groups = [(people.age.between(*ages), PUPILS_ATTENDING) for ages in ((5, 10), (11, 14), (15, 17))]
    groups += [(is_young_student & (people.worker == works), STUDENTS_ATTENDING) for works in (False, True)]
    weight = people.weight.copy()
    for is_member, (attendance, least_minutes) in groups:
        group, attends = is_member & ~people.day_of_week.isin(WEEKEND), at_school >= least_minutes
        for rows, share in ((group & attends, attendance), (group & ~attends, 1 - attendance)):
            weight[rows] *= share * people.weight[group].sum() / people.weight[rows].sum()
    return people.assign(weight=weight)


def main(folder):
    """Write both tables into the package."""
    travel = pd.read_parquet(folder / "nhts2022_trips.parquet")
    travel = travel.rename(columns={"start_minute": "depart", "end_minute": "arrive"})
    mean_travel_times(travel[~travel.loop_trip]).round(2).to_csv(TRAVEL_TIMES_FILE, index=False)

    (old, old_trips), (young, young_trips) = adults(folder), children(folder, travel)
    # Each survey's weights get the same meaning: the share of the nation that a day stands for.
    old, young = (part.assign(weight=part.weight / part.weight.sum()) for part in (old, young))
    people = pd.concat([old.assign(weight=old.weight * 0.87), young.assign(weight=young.weight * 0.13)])
    trips = pd.concat([old_trips, young_trips], ignore_index=True)
    people = with_real_attendance(people.reset_index(drop=True), trips)
    people["weight"] = np.ceil(people.weight * 1e6)
    attributes = ["weight", "age", "worker", "part_time", "student", "household_children", "day_of_week"]
    table = people[["person", *attributes]].merge(trips, how="left")
    table["person"] = pd.factorize(table.person)[0] + 1
    whole = dict.fromkeys(["person", "weight", "age", "household_children", "depart", "arrive"], "Int32")
    table.astype(whole).to_parquet(DIARIES_FILE, index=False, compression="zstd", compression_level=19)
    print(f"{len(people):,} days, {len(trips):,} trips, {DIARIES_FILE.stat().st_size / 1000:.0f} KB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
