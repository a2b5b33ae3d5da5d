"""`measure_totals`, against loops over the stays and the steps."""

import numpy as np
import pandas as pd
import pytest
from toy_city import finished

import mesa_tima as mt
from mesa_tima.geometry import haversine_km
from mesa_tima.metrics.totals import measure_totals


@pytest.fixture(scope="module")
def town(example):
    return example.within("99001")


@pytest.fixture(scope="module")
def timed(town):
    return finished(mt.days.ClockedTIMA(town, n_days=3, residents_per_zone=4, rng=2))


def test_timed_totals_count_only_the_chosen_days(timed):
    stays = timed.stays.merge(timed.population[["resident", "income"]])
    first, last = timed.start + pd.Timedelta(days=1), timed.start + pd.Timedelta(days=2)
    stays["home_hours"] = [
        max((min(stay.end, last) - max(stay.start, first)).total_seconds(), 0)
        / 3600
        * (stay.intent == "home")
        for stay in stays.itertuples()
    ]
    stays["trips"] = stays["resident"].duplicated() & (stays["start"] >= first) & (stays["start"] < last)
    stays["visits"] = stays["trips"] & (stays["intent"] != "home")
    stays["visits_food"] = stays["trips"] & (stays["intent"] == "food")
    names = ["home_hours", "trips", "visits", "visits_food"]
    expected = stays[names].mul(stays["weight"], axis=0).groupby(stays["income"], observed=False).sum()
    people = timed.population.groupby("income", observed=False)["weight"].sum()

    shop = stays.loc[stays["visits"], "poi_id"].mode()[0]
    place = timed.city.pois.query("poi_id == @shop")
    site = pd.concat([place, place.assign(poi_id="not in the city")])
    totals = measure_totals(timed, days=[1], sites={"shop": site})
    np.testing.assert_allclose(totals.rates("income")[names], expected.div(people, axis=0))
    np.testing.assert_allclose(totals.rates("day").loc[1], totals.rates().loc["all"])
    there = stays[stays["visits"] & (stays["poi_id"] == shop)]
    assert totals.by_place[shop] == pytest.approx(there["weight"].sum())
    there = there[there["intent"] != "work"]
    by_hour = there.groupby(there["start"].dt.hour)["weight"].sum().reindex(range(24), fill_value=0)
    np.testing.assert_allclose(totals.visitors["shop", "hour"], by_hour)


def test_visitors_come_from_their_own_homes_and_not_from_their_zones_centres(timed):
    stays, places = timed.stays, timed.city.pois[::20]
    homes = stays.query("intent == 'home'").groupby("resident").first()
    expected = np.zeros(5)
    for stay in stays[stays["poi_id"].isin(places["poi_id"]) & (stays["intent"] != "work")].itertuples():
        home = homes.loc[stay.resident]
        km = haversine_km(home.latitude, home.longitude, places.latitude, places.longitude).min()
        expected[sum(km >= edge for edge in (0.5, 1, 2, 5))] += stay.weight
    assert expected[:2].all()
    found = measure_totals(timed, sites={"some": places}).visitors["some", "distance from home"]
    np.testing.assert_allclose(found, expected)


def test_who_is_at_home_by_hour_and_where_all_are_at_noon(timed):
    stays, totals = timed.stays, measure_totals(timed, days=[0, 2])
    at_home = stays[stays["intent"] == "home"]
    for hour in (0, 8, 41, 71):
        first, last = (timed.start + pd.Timedelta(hours=each) for each in (hour, hour + 1))
        overlap = at_home["end"].clip(first, last) - at_home["start"].clip(first, last)
        assert totals.home_by_hour[hour] == pytest.approx(overlap.dt.seconds / 3600 @ at_home["weight"])
    latest = pd.concat(
        stays[stays["start"] <= timed.start + pd.Timedelta(hours=hour)].groupby("resident").tail(1)
        for hour in (12, 60)
    )
    np.testing.assert_allclose(totals.at_noon, latest.groupby("zone", observed=False)["weight"].sum())


def test_fifty_steps_are_seven_days(town):
    model = finished(mt.TIMA(town, n_steps=20, return_home=True, residents_per_zone=4, rng=3))
    visits, rates = model.visits, measure_totals(model).rates().loc["all"]

    def mean(values):
        return np.average(values, weights=visits["weight"])

    assert rates["home_hours"] == pytest.approx(24 * mean(visits["action"] == "home"))
    assert rates["km"] == pytest.approx(50 / 7 * mean(visits["distance_km"]))
    assert rates["trips"] == pytest.approx(50 / 7 * mean(visits["distance_km"] > 0))
    assert rates["visits_arts"] == pytest.approx(50 / 7 * mean(visits["category"] == "arts"))


def test_small_pieces_give_the_same_totals(timed, monkeypatch):
    whole = measure_totals(timed, days=[1])
    monkeypatch.setattr("mesa_tima.metrics.moves._ROWS_AT_ONCE", 1000)
    pieces = measure_totals(timed, days=[1])
    assert len(timed.stays) > 2000
    np.testing.assert_allclose(pieces.at_noon, whole.at_noon)
    for by, sums in whole.sums.items():
        pd.testing.assert_frame_equal(pieces.sums[by], sums)


def test_the_totals_of_other_homes_add_up_to_the_whole(timed, town):
    zones, settings = town.zones["zone"], {"n_days": 3, "residents_per_zone": 4, "rng": 2}
    first, second = (
        measure_totals(finished(mt.days.ClockedTIMA(town, homes=homes, **settings)))
        for homes in (zones[:20], zones[20:])
    )
    for by, sums in measure_totals(timed).sums.items():
        pd.testing.assert_frame_equal((first + second).sums[by], sums)
