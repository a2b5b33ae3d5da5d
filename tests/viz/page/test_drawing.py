"""What the server sends, against the visits table and the agents."""

import numpy as np
import pandas as pd
import pytest

import mesa_tima as mt
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.geometry import haversine_km
from mesa_tima.population import day_points
from mesa_tima.viz.page import Colouring, by_category, by_density, by_income, drawing
from mesa_tima.viz.page.colours import people_per_km2
from mesa_tima.viz.page.resident import profile


@pytest.fixture(scope="module")
def model(example):
    model = mt.TIMA(example, n_steps=12, rng=1)
    model.run_model()
    return model


@pytest.fixture(scope="module")
def now(model):
    return model.visits.query("step == 12").reset_index(drop=True)


def pixels(city, table):
    return drawing.canvas_of(city).project(table.longitude, table.latitude)


def points(sent):
    return np.frombuffer(sent, "<u2").astype(float).view(complex)


def test_the_map_keeps_distances_and_has_north_at_the_top(example):
    canvas, latitude, longitude = drawing.canvas_of(example), example.pois.latitude, example.pois.longitude
    true_km = haversine_km(latitude[0], longitude[0], latitude.to_numpy(), longitude.to_numpy())
    places = pixels(example, example.pois)
    assert abs(places - places[0]) / canvas.pixels_per_km == pytest.approx(true_km, rel=0.005)
    assert places.imag.argmin() == latitude.argmax()
    assert places.real.argmax() == longitude.argmax()


def test_each_dot_is_at_its_residents_place_or_home_and_in_its_colour(model, now):
    canvas, colouring = drawing.canvas_of(model.city), by_category(model)
    sent, shown = drawing.dots(model, colouring), now.iloc[drawing.scatter(len(now))[0]]
    is_home, poi, zone = (shown.action == "home").to_numpy(), shown.poi_id.cat.codes, shown.zone.cat.codes
    homes, places = pixels(model.city, model.city.zones), pixels(model.city, model.city.pois)
    off_km = abs(points(sent["points"]) - np.where(is_home, homes[zone], places[poi]))
    off_km /= canvas.pixels_per_km
    assert 0 < is_home.mean() < 1
    assert off_km[~is_home].max() < 0.05
    assert (off_km < np.sqrt(model.city.zones.land_km2.to_numpy()[zone] / np.pi))[is_home].all()
    expected = shown.category.astype(object).fillna("at home").tolist()
    assert [colouring.labels[code] for code in sent["codes"]] == expected


def test_density_counts_the_people_whom_residents_stand_for(model, now):
    people = now.groupby("zone", observed=True).weight.transform("sum")
    land_km2 = model.city.zones.set_index("zone").land_km2[now.zone].to_numpy()
    assert people_per_km2(model) == pytest.approx(people / land_km2)
    assert by_density(model).labels == by_density(mt.Gravity(model.city, rng=2)).labels


def test_income_colours_are_the_residents_own(model):
    colouring = by_income(model)
    assert [colouring.labels[code] for code in colouring.codes] == model.population.income.tolist()


def test_a_log_scale_clips_at_its_ends():
    colouring = Colouring.log_scale("", [0, 1, 10.01, 100, 1e9], 1, 100)
    assert colouring.codes.tolist() == [0, 0, 16, 31, 31]


def test_removed_residents_are_hidden_and_not_counted(example):
    model = mt.EPR(example, rng=1)
    before = people_per_km2(model)[9]
    model.remove_residents([1, 2, 3, 4, 5])
    assert drawing.dots(model, by_density(model))["codes"].count(drawing.HIDDEN) == 5
    assert people_per_km2(model)[9] == pytest.approx(before / 2)


def test_the_trail_and_the_card_tell_the_residents_own_story(model):
    places = pixels(model.city, model.city.pois)
    for resident in list(model.residents)[::97]:
        home, *trail = points(drawing.trail(model, resident.row))
        expected = [places[place.row] if place else home for place in resident.history]
        assert trail == pytest.approx(expected, abs=1)
        card = profile(model, resident.row)
        assert dict(card["persona"]) == resident.persona
        assert dict(dict(card["groups"])["Interest"])["food"] == f"{resident.parameters['interest_food']:.2f}"
        stops = pd.DataFrame(card["stops"][::-1])
        visits = model.visits[model.visits.resident == resident.unique_id]
        assert stops.name.tolist() == [place.name if place else "Home" for place in resident.history]
        for detail, visit in zip(stops.detail, visits.itertuples(), strict=True):
            what = "" if visit.action == "home" else f"{visit.category}, {visit.action}, "
            assert detail == f"{what}{visit.distance_km:.1f} km"


def test_a_traveller_is_drawn_as_far_along_as_the_time_gone(example):
    model = ClockedTIMA(example, residents_per_zone=40, n_days=1, rng=1)
    for _ in range(48):
        model.step()
    places, colouring, now = pixels(example, example.pois), by_category(model), model.now
    drawn = np.empty(len(model.population), complex)
    drawn[drawing.scatter(len(drawn))[0]] = points(drawing.dots(model, colouring)["points"])
    trail_ends = np.array([points(drawing.trail(model, row))[-1] for row in range(len(drawn))])
    model.run_model()
    stays = model.stays
    trips = stays.join(stays.shift(-1).add_suffix("_next")).dropna(subset=["poi_id", "poi_id_next"])
    trips = trips[(trips.end < now) & (now <= trips.start_next)]
    start, end = places[trips.poi_id.cat.codes], places[trips.poi_id_next.cat.codes]
    expected = start + (end - start) * ((now - trips.end) / (trips.start_next - trips.end)).to_numpy()
    rows = trips.resident.to_numpy() - 1
    assert len(rows) > 3 and abs(drawn[rows] - expected).max() < 1 and (trail_ends == drawn)[rows].all()
    assert {colouring.labels[code] for code in colouring.codes[rows]} == {"travel"}


def test_homes_workplaces_and_schools_that_are_no_places_are_drawn_where_they_are(example):
    model, table = ClockedTIMA(example, n_days=1, rng=1), day_points(example)
    sites = table[table.role.isin(["home", "work", "school"])].groupby("role", observed=True).head(5)
    assert sites.role.nunique() == 3
    model.diary.state.position[: len(sites)] = sites.index
    drawn = np.empty(len(model.population), complex)
    drawn[drawing.scatter(len(drawn))[0]] = points(drawing.dots(model, by_density(model))["points"])
    off_km = abs(drawn[: len(sites)] - pixels(example, sites)) / drawing.canvas_of(example).pixels_per_km
    assert off_km.max() < 0.05


def test_the_card_shows_age_household_school_and_workplace(example):
    model = ClockedTIMA(example, n_days=1, rng=1)
    people = model.population
    for column in ("school", "workplace"):
        row = int(people[column].notna().argmax())
        resident, shown = people.iloc[row], dict(profile(model, row)["persona"])
        assert shown[column] == resident[column] and shown["age"] == f"{resident.age_years} years"
        assert shown["household"].startswith(f"{resident.household} ({resident.household_size} pe")
