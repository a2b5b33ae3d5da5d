"""The choices and moves of a `Diary`, against brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from toy_city import toy_city

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.population import synthesise
from mesa_tima.simulation.behaviour import category_pools
from mesa_tima.simulation.diary import Diary, travel_minutes
from mesa_tima.vocabulary import FIRST_CATEGORY, WORK

N_DRAWS = 20_000


@pytest.fixture(scope="module")
def city():
    return toy_city(n_places=90, categories=mt.CATEGORIES[:5])


def diary_of(city, stops=(), **behaviour):
    """One resident, who has made these stops: places, or pairs of place and intent."""
    population = synthesise(city, people=pd.DataFrame({"home_zone": ["z0"]})).residents
    diary = Diary(city, population, np.array([7], np.uint64), 1)
    diary.follow(mt.Behaviour(pd.DataFrame({"alpha": [1.5]}), pools=category_pools, **behaviour))
    for hour, stop in enumerate(stops):
        diary.open_slot(60 * hour + 60)
        diary.leave_minute[0] = 60 * hour + 1
        diary.go([0], *np.atleast_1d(stop))
    return diary


def assert_follows(drawn, weights):
    counts = np.bincount(drawn, minlength=len(weights))
    assert not counts[weights == 0].any()
    assert chisquare(counts[weights > 0], len(drawn) * weights[weights > 0] / weights.sum()).pvalue > 0.001


@pytest.mark.parametrize("has_memory", [False, True])
def test_draws_follow_mass_and_distance_but_never_stay_put(city, has_memory):
    pois = city.pois
    known, here, closed = np.flatnonzero(pois.category == "retail")[:3]
    mass = 1 + np.arange(len(pois)) % 3
    diary = diary_of(city, [known, here], has_memory=has_memory, mass=mass)
    diary.set_closed([closed], 1, True)
    km = haversine_km(pois.latitude[here], pois.longitude[here], pois.latitude, pois.longitude)
    weights = np.array(mass * np.maximum(km, 0.01) ** -1.5 * (pois.category == "retail"))
    weights[[here, closed] + [known] * has_memory] = 0
    assert_follows(diary.draw(np.zeros(N_DRAWS, int), 0), weights)
    assert diary.state.position[0] == here and diary.state.n_known[0] == 2


def test_a_pool_with_nothing_to_offer_gives_no_place(city):
    here, *others = np.flatnonzero(city.pois.category == "retail")
    diary = diary_of(city, [here], has_memory=False)
    diary.set_closed(others, 1, True)
    drawn = diary.draw([0, 0, 0], [0, 5, 1])
    assert drawn[:2].tolist() == [-1, -1] and city.pois.category[drawn[2]] == "other"


def test_revisits_follow_visit_counts_without_work_home_or_the_place_underfoot(city):
    (a, b, office, closed), (c, here) = (
        np.flatnonzero(city.pois.category == name)[:n] for name, n in [("retail", 4), ("arts", 2)]
    )
    diary = diary_of(city, [a, b, a, -1, (office, WORK), a, c, closed, here, c, here])
    diary.set_closed([closed], 1, True)
    rows, weights = np.zeros(N_DRAWS, int), np.zeros(len(city.pois))
    weights[[a, b, c]] = 3, 1, 2
    assert_follows(diary.revisit(rows), weights)
    weights[c] = 0
    assert_follows(diary.revisit(rows, 0), weights)
    assert diary.revisit([0, 0], [4, 3]).tolist() == [c, -1]


def test_going(city):
    diary = diary_of(city, [3, 3, (4, WORK)])
    diary.set_closed([5], 1, True)
    diary.open_slot(200)
    diary.leave_minute[0] = 190
    diary.go([0], 5)
    diary.open_slot(300)
    stays, home = diary.stays_of(0), len(city.pois)
    category = FIRST_CATEGORY + city.pois.category.cat.codes[3]
    assert stays[:, [0, 2, 3]].tolist() == [[home, 1, 0], [3, 121, category], [4, 190, WORK], [home, 300, 0]]
    assert travel_minutes([0, 0.1, 15]).tolist() == [2, 3, 32]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda diary: diary.go([0], 3), "leave_minute has come"),
        (lambda diary: diary.go([0], 90), "places must be from -1 to 89"),
        (lambda diary: diary.go([0], 3, 0), "intents must be from 1 to 7"),
        (lambda diary: diary.draw([0], 6), "pools must be from 0 to 5"),
        (lambda diary: diary.uniform([1]), "rows must be from 0 to 0"),
        (lambda diary: diary.distance_km(-1, 0), "points must be from 0"),
    ],
)
def test_a_mistaken_model_gets_an_error(city, misuse, message):
    with pytest.raises(mt.TimaError, match=message):
        misuse(diary_of(city))
