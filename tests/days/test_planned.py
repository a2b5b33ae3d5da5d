"""What the models that follow plans share: the map lookup, the placing of anchors, and the control."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from day_checks import check_stays, hours_jsd
from timed_files import toy_checkins
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.city.addresses import addresses
from mesa_tima.days import NearestTemplate, Trajectories
from mesa_tima.days.planning.map_lookup import fit_lookup, fit_masses
from mesa_tima.days.planning.placement import Placement, Regions
from mesa_tima.days.planning.plans import PlanBook, outings
from mesa_tima.geometry import haversine_km
from mesa_tima.vocabulary import CATEGORIES, WORK


@pytest.fixture(scope="module")
def town():
    return toy_city()


@pytest.fixture(scope="module")
def toy(town):
    return Trajectories.read(toy_checkins(town), town)


def km_from(city, row):
    pois = city.pois
    return np.asarray(haversine_km(pois.latitude[row], pois.longitude[row], pois.latitude, pois.longitude))


def test_the_control_lives_its_templates_days(town, toy):
    one = toy.take([0])
    model = finished(NearestTemplate(town, one, people=toy.people.iloc[[0] * 30], align_hours=False, rng=0))
    check_stays(model, 7)
    away, real = model.stays.query("intent != 'home'"), one.visits.query("intent != 'home'")
    days = away.groupby(["resident", away.start.dt.date]).intent.apply(tuple)
    assert set(days) == set(real.groupby("date").intent.apply(tuple))


def test_the_control_copies_all_who_share_the_nearest_profile_and_a_fortnight_of_each(town):
    checkins = toy_checkins(town, n_people=3, n_days=42)
    profiles = pd.DataFrame({"user": checkins.user.unique(), "sex": ["male", "male", "female"], "age": 30})
    data = Trajectories.read(checkins, town, profiles=profiles.assign(home_zone=town.zones.zone[0]))
    model = NearestTemplate(town, data, people=data.people[:1], n_days=1)
    person_of_plan = outings(data).groupby("plan").person.first()
    copied = person_of_plan[model.planning.stops.plan.unique()].value_counts()
    assert copied.to_dict() == {0: 14, 1: 14}


def test_start_hours_follow_new_yorks_check_ins(nyc, data):
    trajectories = Trajectories.read(data / "nyc" / "checkins.csv.gz", nyc)
    model = finished(NearestTemplate(nyc, trajectories, residents_per_zone=1, rng=1))
    check_stays(model, 7)
    assert hours_jsd(model, trajectories) < 0.003


def test_data_without_a_weekend_cannot_be_copied(town):
    with pytest.raises(mt.TimaError, match="no usable weekend day"):
        NearestTemplate(town, toy_checkins(town, n_days=4))


def test_closures_hold_and_a_night_release_is_no_stampede(town, toy):
    model = NearestTemplate(town, toy, n_days=3, rng=0)
    model.close(category="food")
    model.keep_home(model.residents)
    while model.now < pd.Timestamp("2024-01-02 03:00"):
        model.step()
    model.release(model.residents)
    check_stays(finished(model), 3, is_steered=True)
    away = model.stays.query("intent != 'home'")
    assert away.start.min() > pd.Timestamp("2024-01-02 06:00") and "food" not in set(away.intent)


def test_aligning_hours_keeps_the_order_of_stops():
    stops = pd.DataFrame({"profile": 0, "is_weekend": [False, False, True], "plan": 0, "intent": WORK})
    rhythm = np.tile(np.isin(np.arange(144) // 6, [10, 20]), 7) / 84
    book = PlanBook(stops.assign(minute=[7 * 60, 13 * 60, 9 * 60]), np.ones(1), rhythm)
    earliness, weekday = np.linspace(0.02, 0.98, 20), np.zeros(20, bool)
    first, second = (book.arrival_minute(np.full(20, stop), weekday, earliness) for stop in (0, 1))
    assert set(first // 60) == {10} and set(second // 60) == {20} and (np.diff(first) > 0).all()


def test_places_are_drawn_by_popularity_and_distance(town, toy):
    model, n = NearestTemplate(town, toy, people=toy.people.iloc[[0] * 20_000], n_days=1, rng=0), 20_000
    model.planning = model.planning._replace(habit_share=0.0)
    home, lookup = town.zones.iloc[model.population.home_zone.cat.codes[0]], fit_lookup(town, toy)
    km = haversine_km(home.latitude, home.longitude, town.pois.latitude, town.pois.longitude)
    weight = (town.pois.category == "food").to_numpy() * lookup.mass * np.maximum(km, 0.01) ** -lookup.alpha
    food = np.full(n, CATEGORIES.index("food"))
    chosen = model.choose(np.arange(n), food)
    assert np.abs(np.bincount(chosen, minlength=len(km)) / n - weight / weight.sum()).sum() < 0.06
    model.planning = model.planning._replace(habit_share=1.0)
    assert (model.choose(np.arange(n), food) == chosen).all()


@pytest.mark.parametrize("alpha", [0.8, 2.0])
def test_the_fit_recovers_the_decay_of_its_own_law(alpha):
    rng = np.random.default_rng(0)
    city = toy_city(rng.uniform(0.001, 0.059, (3000, 2)) + np.array([-74.0, 40.7]), categories=["food"])
    rows = []
    for person in range(100):
        at = rng.integers(len(city.pois))
        for hour in range(9, 15):
            rows.append((person, f"2024-03-04 {hour}:00", city.pois.poi_id[at]))
            weight = km_from(city, at).clip(0.01) ** -alpha * (city.pois.index != at)
            at = rng.choice(len(weight), p=weight / weight.sum())
    trajectories = Trajectories.read(pd.DataFrame(rows, columns=["user", "time", "poi_id"]), city)
    assert fit_lookup(city, trajectories).alpha == pytest.approx(alpha, abs=0.3)


def test_popularity_worked_by_hand(town):
    a, b, c = town.pois.poi_id[town.pois.category == "food"][:3]
    visits = [("ann", day, a) for day in range(1, 5)] + [("bob", 1, a), ("bob", 2, b)]
    table = pd.DataFrame(visits, columns=["user", "time", "poi_id"])
    table["time"] = [f"2024-03-0{day} 19:00" for day in table.time]
    lookup = fit_lookup(town, Trajectories.read(table, town, min_visits=1))
    mass, share = pd.Series(lookup.mass, town.pois.poi_id), lookup.haunt_share[CATEGORIES.index("food")]
    n_places = (town.pois.category == "food").sum()
    # The roots of the visits sum to 2 + 1, 1 and 0. One visitor's part, 1.5 and 1, goes to all places alike.
    popularity = (np.array([1.5, 0, 0]) + 2.5 / n_places) / 4 * n_places
    assert mass[[a, b, c]].tolist() == pytest.approx(share + (1 - share) * popularity)
    assert lookup.habit_share == 3 / 4


def test_the_share_of_haunts_best_predicts_each_person_from_the_others():
    rng, n_places = np.random.default_rng(0), 300
    chance = 0.6 / n_places + 0.4 * (np.arange(n_places) < 5) / 5
    weight = np.sqrt(counts := rng.multinomial(6, chance, 40))
    others = weight.sum(axis=0) - weight
    others /= others.sum(axis=1, keepdims=True)
    shares = np.linspace(0.01, 0.99, 99)
    fits = [(weight * np.log(h / n_places + (1 - h) * others)).sum() + np.log(h * (1 - h)) for h in shares]
    person, place = (index.repeat(counts[counts > 0]) for index in np.nonzero(counts))
    assert fit_masses(person, place, n_places)[1] == pytest.approx(shares[np.argmax(fits)], abs=0.01)


def test_people_who_share_no_place_make_none_popular():
    mass, share = fit_masses(np.arange(200).repeat(9), np.arange(200).repeat(9), 400)
    assert share > 0.99 and mass == pytest.approx(1, abs=0.01)
    mass, share = fit_masses(np.arange(200), np.zeros(200, int), 400)
    assert share < 0.01 and mass[0] > 390


@pytest.mark.parametrize("seed", range(5))
def test_picks_are_honoured_as_far_as_there_is_room(town, seed):
    rng, n = np.random.default_rng(seed), 200_000
    zones = town.zones.assign(borough=list("aaaabbbccc"), neighbourhood=list("ppqqrsstuu"))
    weight = rng.uniform(1, 3, 10)
    regions = Regions(addresses(replace(town, zones=zones)), len(town.pois) + np.arange(10), weight)
    wishes, people = rng.integers(10, size=6), rng.dirichlet(np.ones(6))
    picks = np.column_stack([region[wishes] for region in regions.region])
    profile, keys = rng.choice(6, n, p=people), rng.integers(2**63, size=n).astype(np.uint64)
    assert (Placement(regions, picks).draw(profile, keys) - len(town.pois) == wishes[profile]).all()
    drawn = Placement(regions, picks, people).draw(profile, keys) - len(town.pois)
    np.testing.assert_allclose(np.bincount(drawn) / n, weight / weight.sum(), atol=0.004)
    room = np.minimum(*(np.bincount(regions.region[0][x], minlength=3) / n for x in (drawn, wishes[profile])))
    is_honoured = regions.region[0][drawn] == picks[profile, 0]
    assert is_honoured.mean() == pytest.approx(room.sum(), abs=0.005)
