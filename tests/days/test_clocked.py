import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, hours_jsd
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.days.rhythm import Rhythm
from mesa_tima.observed.timed.trajectories import Trajectories


def by_hour(hours):
    return np.bincount(hours, minlength=24) / len(hours)


def outings(model):
    return model.stays.query("intent not in ['home', 'work']")


@pytest.fixture(scope="module")
def week(example):
    return finished(ClockedTIMA(example, rng=1))


def test_by_default_people_sleep_at_home_and_work_on_weekdays(week):
    check_stays(week, 7)
    shares = week.datacollector.get_model_vars_dataframe()
    assert shares.home_share[3 * 6 :: 144].min() > 0.99
    work = week.stays.query("intent == 'work'")
    assert work.start.dt.day_of_week.max() == 4 and work.groupby("resident").poi_id.nunique().max() == 1
    assert set(work.resident) == set(week.population.query("industry != 'not employed'").resident)
    days = work.groupby(["resident", work.start.dt.date]).agg({"start": "min", "end": "max"})
    assert len(days) > 0.98 * 5 * work.resident.nunique()
    assert 7 <= days.start.dt.hour.median() <= 9
    assert 7.5 < (days.end - days.start).median() / pd.Timedelta(hours=1) < 9.5
    assert 3 < shares.trips_per_person.iloc[-1] / 7 < 5


def test_a_run_may_start_on_a_saturday(example):
    work = finished(ClockedTIMA(example, start_date="2024-01-06", n_days=3, residents_per_zone=2)).stays
    assert set(work.start[work.intent == "work"].dt.day_name()) == {"Monday"}


@pytest.mark.parametrize("shift_hours", [0, 11])
def test_start_hours_follow_the_data_by_day_or_night(example, week, shift_hours):
    checkins = toy_checkins(example)
    checkins["local_time"] = pd.to_datetime(checkins.local_time) + pd.Timedelta(hours=shift_hours)
    trajectories = Trajectories.read(checkins, example, min_visits=1)
    model = finished(ClockedTIMA(example, trajectories, residents_per_zone=5, rng=1))
    check_stays(model, 7)
    assert hours_jsd(model, trajectories) < 0.01 < 0.05 < hours_jsd(week, trajectories)


def test_start_hours_follow_new_yorks_check_ins(nyc, data):
    trajectories = Trajectories.read(data / "nyc" / "checkins.csv.gz", nyc)
    model = finished(ClockedTIMA(nyc, trajectories, residents_per_zone=1, rng=1))
    assert hours_jsd(model, trajectories) < 0.001


def test_the_rhythm_keeps_the_datas_hours_and_fills_in_missing_days(example):
    trajectories = Trajectories.read(toy_checkins(example, n_days=3), example)
    away, rhythm = trajectories.visits.query("intent != 'home'"), Rhythm.fit(trajectories)
    assert rhythm.share.reshape(7, 24, 6).sum(axis=(0, 2)) == pytest.approx(by_hour(away.minute // 60))
    assert rhythm.arrivals[-144:].sum() == pytest.approx(
        len(away) / trajectories.people.n_days.sum(), rel=0.1
    )


def test_the_priors_decide_where(example):
    def priors(explore, **interest):
        interest = dict.fromkeys(mt.CATEGORIES, 0) | interest
        return mt.Priors.constant(interest=interest, exploration=[explore] * 6)

    model = ClockedTIMA(example, priors=priors(1, food=1, arts=1 / 3), n_days=4, rng=1)
    for _ in range(2 * 144):
        model.step()
    before = outings(model)
    assert not before.duplicated(["resident", "poi_id"]).any()
    assert (before.intent == "food").mean() == pytest.approx(0.75, abs=0.07)
    model.set_priors(priors(0, health=1))
    after = outings(finished(model)).query("start > '2024-01-03 02:00'")
    knew_two = after[after.resident.map(before.resident.value_counts()) >= 2]
    assert len(knew_two) > 1000 and set(knew_two.intent) == {"food", "arts"}


def test_a_scenarios_closures_hold(example):
    priors = mt.Priors.load("routine")
    priors.table["closed"] = "food"
    stays = finished(ClockedTIMA(example, priors=priors, n_days=1)).stays
    assert set(stays.merge(example.pois, on="poi_id").category) == set(mt.CATEGORIES) - {"food"}


@pytest.mark.parametrize("city", [{"n_places": 1}, {"without": ["male_"]}])
def test_a_city_with_one_place_or_a_bare_census(city):
    model = finished(ClockedTIMA(toy_city(**city), n_days=2, rng=0))
    check_stays(model, 2)
    assert (model.stays.intent == "work").any()
