"""The days of TIMA with a clock: diaries, households, surveys, and running many steps at once."""

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, gap_minutes, hours_jsd, stays_at, straight_km
from pandas.testing import assert_frame_equal
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.days.rhythm import Rhythm
from mesa_tima.observed.surveys import PURPOSES, Survey
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import STAY_INTENTS

SURVEY = """person,age,worker,day_of_week,depart,arrive,purpose,distance_km
a,40,yes,Monday,21:30,22:00,work,
a,40,yes,Monday,06:00,06:30,home,
b,70,no,tue,9:40 am,10:00 am,Groceries,
b,70,no,tue,11:00 am,11:20 am,home,
c,40,yes,Sunday,,,,
"""


@pytest.fixture(scope="module")
def week(example):
    return finished(ClockedTIMA(example, residents_per_zone=30, rng=1))


def share_with(model, intent, members, time):
    present = stays_at(model, time)
    return members.resident.isin(present.resident[present.intent == intent]).mean()


def test_a_week_has_real_peoples_hours(week):
    check_stays(week, 7)
    people = week.population
    pupils, workers = people[people.age_years.between(6, 17)], people[people.workplace.notna()]
    assert 0.85 < share_with(week, "school", pupils, "2024-01-03 10:30") < 0.97
    assert share_with(week, "school", pupils, "2024-01-06 10:30") < 0.05
    assert 0.2 < share_with(week, "home", workers, "2024-01-03 12:00") < 0.3
    assert 0.01 < share_with(week, "work", workers, "2024-01-03 03:00") < 0.06
    trips = week.datacollector.get_model_vars_dataframe().trips_per_person
    assert 3 < trips[5 * 144 - 1] / 5 < 3.9


def test_a_week_hangs_together(week):
    stays, people = week.stays, week.population.set_index("resident")
    for intent, column in (("work", "workplace"), ("school", "school")):
        there = stays[stays.intent == intent]
        assert people[column][there.resident].notna().all()
        assert there.groupby("resident")[["latitude", "longitude"]].nunique().max().max() == 1
    work = stays[(stays.intent == "work") & (stays.start.dt.day_of_week < 5)]
    first = work.groupby(["resident", work.start.dt.day]).start.min()
    hours = first.dt.hour + first.dt.minute / 60
    assert hours.groupby("resident").std().median() < 0.5 < 2 < hours.std()
    assert (first.groupby("resident").size() == 5).mean() > 0.4


def test_hours_and_weekends_follow_the_industry(week):
    people = week.population.query("not part_time")
    work = week.stays[week.stays.intent == "work"].merge(people[["resident", "industry"]])
    is_weekend = work.start.dt.day_of_week >= 5
    for is_unsocial in (is_weekend, ~work.drop_duplicates("resident").start.dt.hour.between(5, 9)):
        share = is_unsocial.groupby(work.industry).mean()
        assert share["arts and food services"] > 1.5 * share["finance and real estate"]
    n_days = work.start.dt.day.groupby(work.resident).nunique()
    assert n_days.mode()[0] == 5 and (n_days > 5).mean() < 0.15


def test_students_go_to_their_classes(week):
    people, stays = week.population, week.stays
    attending = stays.resident[(stays.intent == "school") & (stays.start.dt.day == 3)]
    students = people[people.school.notna() & people.age_years.between(19, 24)]
    assert 0.35 < students.resident.isin(attending).mean() < 0.7
    days_at_school = stays[stays.intent == "school"].groupby("resident").start.nunique()
    assert (days_at_school[people.resident[people.age_years.between(6, 17)]] < 3).mean() < 0.02


def test_small_children_are_with_an_adult_of_their_household_or_in_day_care(week):
    people = week.population
    small = people[(people.age_years < 5) & (people.household_size > people.household_children)]
    n_checked = n_alone = n_out = 0
    for time in pd.date_range("2024-01-01", "2024-01-08", freq="97min"):
        now = stays_at(week, time).merge(people[["resident", "household", "age_years"]])
        spots = ["household", "latitude", "longitude"]
        children = now[now.resident.isin(small.resident) & (now.intent != "school")]
        n_checked, n_out = n_checked + len(children), n_out + (children.intent != "home").sum()
        n_alone += len(children) - len(children.merge(now.loc[now.age_years >= 18, spots].drop_duplicates()))
        assert 5 <= time.hour < 22 or not (now.intent[now.resident.isin(small.resident)] == "school").any()
    assert n_alone == 0 and n_out > 0.05 * n_checked > 500


def test_a_small_child_without_an_adult_goes_nowhere_but_to_day_care(example):
    people = pd.DataFrame({"household": range(20), "home_zone": example.zones.zone[0], "age_years": 2})
    assert set(finished(ClockedTIMA(example, people=people, rng=0)).stays.intent) == {"home", "school"}


def test_a_visit_is_at_the_home_of_another_household(week):
    stays = week.stays.merge(week.population[["resident", "household"]])
    homes = stays.drop_duplicates("household").set_index("household")[["latitude", "longitude", "zone"]]
    visits = stays[stays.intent == "visit"]
    assert len(visits) > 1000 and (visits.host != visits.household).all()
    assert_frame_equal(
        homes.loc[visits.host].reset_index(drop=True), visits[homes.columns].reset_index(drop=True)
    )


def test_trips_take_the_surveys_time(week):
    follows = np.diff(week.stays.resident) == 0
    km, minutes = straight_km(week.stays)[follows], gap_minutes(week.stays)[follows]
    # The survey's trips of 5.79 and 22.53 km by road take 13.9 and 27.5 minutes.
    for route_km, surveyed in ((5.79, 13.9), (22.53, 27.5)):
        assert np.median(minutes[abs(1.3 * km / route_km - 1) < 0.02]) == pytest.approx(surveyed, abs=0.6)


def test_a_run_at_once_equals_one_by_steps(example):
    settings = {"n_days": 3, "rng": 2, "scenario": mt.Scenario(change={"food": 0.5, "start": 2, "end": 2})}
    stepped, mixed = ClockedTIMA(example, **settings), ClockedTIMA(example, **settings)
    while stepped.running:
        stepped.step()
    for _ in range(50):
        mixed.step()
    assert_frame_equal(finished(mixed).stays, stepped.stays)
    tables = (model.datacollector.get_model_vars_dataframe() for model in (mixed, stepped))
    assert_frame_equal(*tables, check_exact=True)
    for model in (mixed, stepped):
        model.step()
    assert mixed.steps == stepped.steps == 433 and mixed.now == stepped.now == mixed.end
    assert mixed.datacollector._collection_steps == stepped.datacollector._collection_steps


def test_reporters_subclasses_and_events_still_see_every_step(example):
    class Counting(ClockedTIMA):
        n_moves = 0

        def move(self):
            super().move()
            self.n_moves += 1

    small = {"n_days": 1, "residents_per_zone": 1}
    assert finished(Counting(example, **small)).n_moves == 144
    reported = finished(ClockedTIMA(example, model_reporters={"hour": lambda model: model.now.hour}, **small))
    assert reported.datacollector.get_model_vars_dataframe().hour.nunique() == 24
    model = ClockedTIMA(example, **small)
    model.schedule_event(model.keep_home, at=60)
    assert finished(model).stays.query("intent != 'home'").end.max().hour == 10


def test_one_days_stays_are_those_that_overlap_it(week):
    stays = week.stays
    expected = stays[(stays.start < "2024-01-04") & (stays.end > "2024-01-03")].reset_index(drop=True)
    assert_frame_equal(next(week.stay_batches(2)), expected)
    assert next(week.stay_batches(7, ["resident"])).empty


def test_a_long_run_finds_room_for_its_stays_and_places(example):
    restless = mt.Priors.load("routine")
    restless.table[restless.table.filter(like="explore").columns] = 1.0
    settings = {"priors": restless, "residents_per_zone": 1, "homes": example.zones.zone[:5], "rng": 0}
    whole, endless = (
        finished(ClockedTIMA(example, n_days=60, **settings)),
        ClockedTIMA(example, n_days=None, **settings),
    )
    endless.n_steps = 60 * 144
    assert_frame_equal(finished(endless).stays, whole.stays)
    assert max(whole.residents.get("n_known_places")) > 96


def test_a_users_survey_gives_the_days(example, tmp_path, caplog):
    (path := tmp_path / "survey.csv").write_text(SURVEY)
    model = finished(ClockedTIMA(example, survey=path, rng=0))
    people = model.population.query("age_years > 18 and household_children == 0")
    stays = model.stays[model.stays.resident.isin(people.resident) & (model.stays.start < "2024-01-06")]
    work, shop = (stays[stays.intent == intent] for intent in ("work", "retail"))
    assert set(stays.intent) == {"home", "work", "retail"}
    assert len(work) == 5 * people.workplace.notna().sum() and len(shop) == 5 * people.workplace.isna().sum()
    assert set(work.end.dt.strftime("%H:%M")) == {"06:00"} and set(shop.end.dt.strftime("%H:%M")) == {"11:00"}
    assert work.start.dt.strftime("%H:%M").between("21:45", "22:00").all()
    assert "minors on weekdays" in caplog.text and "workers at weekends" not in caplog.text


def test_a_surveys_distances_give_its_travel_times():
    trips = {"depart": 600, "arrive": [605] * 5 + [640] * 5, "distance_km": [1] * 5 + [10] * 5}
    table = pd.DataFrame(
        {"person": range(10), "age": 30, "worker": 0, "day": "Mon", "purpose": "meal", **trips}
    )
    assert Survey.read(table).travel_times.to_numpy().tolist() == [[1, 5], [10, 40]]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("Groceries", "shoping", "column purpose, row 4: 'shoping' is not one of: home, work"),
        ("11:00 am", "9:00 am", "column depart, row 5: '9:00 am' is out of order"),
        ("22:00", "ten", "column arrive, row 2: 'ten' is not a time"),
        ("22:00", "", "column arrive, row 2: an empty cell must be filled in"),
        ("40,yes,Monday,06", "41,yes,Monday,06", "column age, row 3: '41' differs"),
        ("Sunday", "7", "row 6: '7' is not a day's name"),
        ("worker", "job", "has no column worker"),
    ],
)
def test_a_bad_survey_is_refused(tmp_path, right, wrong, message):
    (path := tmp_path / "survey.csv").write_text(SURVEY.replace(right, wrong))
    with pytest.raises(mt.TimaError, match=message):
        Survey.read(path)


def test_the_kernel_numbers_purposes_as_surveys_do():
    from mesa_tima.engine.days import plans

    names = ["home", "work", "school", "visit", "escort", "study"]
    assert [list(PURPOSES)[getattr(plans, f"TO_{name.upper()}")] for name in names] == names
    assert set(PURPOSES.values()) == set(STAY_INTENTS)


@pytest.mark.parametrize("shift_hours", [0, 11])
def test_start_hours_follow_the_data_by_day_or_night(example, week, shift_hours):
    checkins = toy_checkins(example)
    checkins["local_time"] = pd.to_datetime(checkins.local_time) + pd.Timedelta(hours=shift_hours)
    trajectories = Trajectories.read(checkins, example, min_visits=1)
    model = finished(ClockedTIMA(example, trajectories, rng=1))
    check_stays(model, 7)
    assert hours_jsd(model, trajectories) < 0.01 < 0.05 < hours_jsd(week, trajectories)


def test_start_hours_follow_new_yorks_check_ins(nyc, data):
    trajectories = Trajectories.read(data / "nyc" / "checkins.csv.gz", nyc)
    model = finished(ClockedTIMA(nyc, trajectories, residents_per_zone=1, rng=1))
    assert hours_jsd(model, trajectories) < 0.002


def test_the_rhythm_keeps_the_datas_hours_and_fills_in_missing_days(example):
    trajectories = Trajectories.read(toy_checkins(example, n_days=3), example)
    away, rhythm = trajectories.visits.query("intent != 'home'"), Rhythm.fit(trajectories)
    by_hour = np.bincount(away.minute // 60, minlength=24) / len(away)
    assert rhythm.share.reshape(7, 24, 6).sum(axis=(0, 2)) == pytest.approx(by_hour)
    assert rhythm.arrivals[-144:].sum() == pytest.approx(
        len(away) / trajectories.people.n_days.sum(), rel=0.1
    )


@pytest.mark.parametrize("city", [{"n_places": 1}, {"without": ["male_"]}])
def test_a_city_with_one_place_or_a_bare_census(city):
    model = finished(ClockedTIMA(toy_city(**city), n_days=2, rng=0))
    check_stays(model, 2)
    assert set(model.stays.intent) == set(STAY_INTENTS)
