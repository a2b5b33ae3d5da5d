import pickle

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, hours_jsd
from timed_files import toy_checkins

import mesa_tima as mt
from mesa_tima.days.timegeo.model import TimeGeo
from mesa_tima.days.timegeo.timing import OTHER, Timetables, leave_minutes, make_chain, next_intents
from mesa_tima.geometry import haversine_km
from mesa_tima.observed.timed.trajectories import Trajectories
from mesa_tima.vocabulary import HOME, WORK

WEEK = 7 * 1440
# Timetable 0 has no job, and 1 works on Mondays from 09:00 to 17:00.
TIMETABLES = Timetables(np.array([0, 0, 1]), np.array([[540, 1020]]))


@pytest.fixture(scope="module")
def toy(example):
    return Trajectories.read(toy_checkins(example), example)


def finished(city, trajectories, **settings):
    model = TimeGeo(city, trajectories, **{"rng": 1, "residents_per_zone": 3} | settings)
    model.run_model()
    return model


@pytest.fixture(scope="module")
def week(example, toy):
    return finished(example, toy, residents_per_zone=10)


def ask(rule, chain, timetable, intent, minute, luck, commute=20):
    luck = np.atleast_1d(luck).astype(float)
    timetable, minute, commute = (np.full(len(luck), value) for value in (timetable, minute, commute))
    return rule(chain, timetable, np.full(len(luck), intent, np.int8), minute, commute, luck)


@pytest.mark.parametrize(("intent", "factor"), [(HOME, 1), (OTHER, 6)])
def test_waiting_times_are_those_of_a_coin_in_every_slot(intent, factor):
    rate = np.random.default_rng(0).random(1008) ** 8 / 50
    first_slot, n = 1000, 100_000
    luck = (np.arange(n) + 0.5) / n
    minutes = ask(leave_minutes, make_chain(rate, 6, 1, TIMETABLES), 0, intent, 10 * first_slot, luck)
    chance = factor * np.tile(rate, 4)[first_slot:]
    still_there = 1 - np.bincount(minutes // 10 - first_slot, minlength=len(chance)).cumsum() / n
    np.testing.assert_allclose(still_there[: len(chance)], np.cumprod(1 - chance), atol=2 / n)


def test_a_mover_goes_on_by_beta_2_and_in_the_evening_by_the_rhythm_at_most():
    rate = np.full(1008, 0.01)
    rate[60] = 0.1
    chain, luck = make_chain(rate, 1, 50, TIMETABLES), (np.arange(1000) + 0.5) / 1000
    for minute, share in [(12 * 60, 0.5), (10 * 60, 1), (20 * 60, 0.1)]:
        assert (ask(next_intents, chain, 0, OTHER, minute, luck) == OTHER).mean() == share
    assert (ask(next_intents, chain, 0, HOME, 20 * 60, luck) == OTHER).all()


def test_work_overrides_the_rhythm_in_every_week():
    chain = make_chain(np.full(1008, 1e-6), 1, 1, TIMETABLES)
    assert ask(leave_minutes, chain, 1, HOME, 0, 0.5) == 520
    assert ask(next_intents, chain, 1, HOME, 520, 0.5) == WORK
    assert ask(next_intents, chain, 1, HOME, 519, 0.5) == OTHER
    assert ask(leave_minutes, chain, 1, WORK, 540, 0.5) == 1020
    assert ask(next_intents, chain, 1, WORK, 1020, 0.5) == HOME
    assert ask(leave_minutes, chain, 1, HOME, 1040, 0.5) == WEEK + 520
    # Whoever arrives after the shift's end does not wait there for the next.
    assert ask(leave_minutes, chain, 1, WORK, 1030, 0.5) == 1035


def test_stays_are_sound_and_follow_the_data(week, toy):
    check_stays(week, 7)
    assert hours_jsd(week, toy) < 0.02
    a_day = (week.stays.intent != "home").sum() / len(week.population) / 7
    assert a_day == pytest.approx((toy.visits.intent != "home").sum() / toy.people.n_days.sum(), rel=0.1)


def test_work_is_as_in_the_data(week, toy):
    work = week.stays.query("intent == 'work'")
    share = toy.people.n_days[toy.people.work >= 0].sum() / toy.people.n_days.sum()
    assert week.diagnostics["work_share"] == pytest.approx(share, abs=0.001)
    assert work.resident.nunique() / len(week.population) == pytest.approx(share, abs=0.05)
    assert (work.groupby("resident").poi_id.nunique() == 1).all()
    assert work.start.dt.day_of_week.max() == 4
    assert work.start.dt.hour.isin([8, 9]).mean() > 0.95
    # The toy's people check in for lunch three and a half hours later.
    assert (work.end - work.start).median() / pd.Timedelta(hours=1) == pytest.approx(3.5, abs=0.3)


def test_the_week_follows_the_calendar(example, toy):
    work = finished(example, toy, start_date="2024-01-06", n_days=3).stays.query("intent == 'work'")
    assert set(work.start.dt.day_name()) == {"Monday"}


def test_the_fit_recovers_a_chain_from_its_own_stays(example, toy):
    model = TimeGeo(example, toy, residents_per_zone=5, n_days=14, rng=2)
    rate = np.tile(np.where(np.arange(144) >= 42, 0.02, 0.002), 7)
    model._chain = make_chain(rate, 4, 21, Timetables(np.zeros(4001, int), np.zeros((0, 2), int)))
    model.begin()
    model.run_model()
    fitted = TimeGeo(example, Trajectories.read(model.stays, example)).diagnostics
    assert fitted["beta_1"] in (3, 4, 6) and fitted["beta_2"] in (11, 21, 36)
    assert fitted["n_w"] == pytest.approx(rate.sum(), rel=0.25)
    assert fitted["work_share"] == 0


def test_exploration_follows_the_law_of_ranks(example, toy):
    model = finished(example, toy, n_days=2)
    model.close(category="food")
    state, pois = model.diary.state, example.pois
    row = int(np.argmax(state.n_known * (model.place_rows < 0)))
    home = example.zones.iloc[model.population.home_zone.cat.codes[row]]
    order = np.argsort(
        haversine_km(home.latitude, home.longitude, pois.latitude, pois.longitude), stable=True
    )
    order = order[(pois.category != "food").to_numpy()[order] & ~np.isin(order, state.known[row])]
    counts = np.bincount(model.explore(np.full(100_000, row)), minlength=len(pois))
    assert counts[order].sum() == 100_000
    law = np.arange(1, len(order) + 1) ** -0.86
    np.testing.assert_allclose(counts[order].cumsum() / 100_000, law.cumsum() / law.sum(), atol=0.006)


def test_the_chance_to_explore_falls_with_the_places_known(week):
    expected = explored = 0
    for _, stays in week.stays.query("intent != 'home'").groupby("resident"):
        known = set()
        for place, intent in zip(stays.poi_id, stays.intent, strict=True):
            if intent != "work" and len(known) > 2:
                expected, explored = expected + 0.6 * len(known) ** -0.21, explored + (place not in known)
            known.add(place)
    assert explored == pytest.approx(expected, rel=0.04)


def test_a_part_of_the_city_and_a_pickled_run_move_as_the_whole(example, toy):
    whole = finished(example, toy, n_days=2)
    part = TimeGeo(
        example, toy, n_days=2, rng=1, residents_per_zone=3, homes=whole.population.home_zone[-9:].unique()
    )
    for _ in range(100):
        part.step()
    part = pickle.loads(pickle.dumps(part))
    part.run_model()
    same = whole.stays[whole.stays.resident.isin(part.population.resident)]
    pd.testing.assert_frame_equal(part.stays, same.reset_index(drop=True))


def test_closures_hold_and_a_night_release_is_no_stampede(example, toy):
    model = TimeGeo(example, toy, n_days=2, residents_per_zone=3, rng=1)
    model.close(category="food")
    model.keep_home()
    while model.running:
        model.step()
        if model.now == pd.Timestamp("2024-01-02 02:00"):
            model.release()
    away = model.stays.query("intent != 'home'")
    assert len(away) > len(model.population)
    assert (away.start < "2024-01-02 05:00").mean() < 0.02
    assert not away.poi_id.isin(example.pois.query("category == 'food'").poi_id).any()


def test_with_everything_closed_everyone_stays_home(example, toy):
    model = TimeGeo(example, toy, n_days=1, residents_per_zone=1, rng=1)
    model.close()
    model.run_model()
    assert set(model.stays.intent) == {"home"}


def test_one_day_of_one_person_is_enough_to_fit(example):
    one_day = Trajectories.read(toy_checkins(example, n_people=1, n_days=1), example, min_visits=1)
    check_stays(finished(example, one_day, n_days=2), 2)


def test_it_needs_trajectories(example):
    with pytest.raises(mt.TimaError, match="needs trajectories"):
        TimeGeo(example, None)


def test_new_yorks_start_hours_are_kept(data, nyc):
    templates, _ = Trajectories.read(data / "nyc" / "checkins.csv.gz", nyc).split(50)
    assert hours_jsd(finished(templates.venue_city, templates, people=templates.people), templates) < 0.002
