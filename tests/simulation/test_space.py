import copy
import json
import pickle

import mesa
import mesa_geo
import pyproj
import pytest
import shapely
from toy_city import toy_city

import mesa_tima as mt


@pytest.fixture
def model():
    return mt.TIMA(toy_city(), rng=1)


def assert_queries_are_right(model):
    everyone = model.space.agents
    for agent in [*model.residents][::9]:
        near = list(model.space.get_neighbors_within_distance(agent, 700))
        assert len(near) == len(set(near))
        assert set(near) == {other for other in everyone if agent.geometry.distance(other.geometry) <= 700}
        here = {other for other in everyone if other.geometry.intersects(agent.geometry)}
        assert set(model.space.agents_at(agent.geometry.coords[0])) == here
        assert set(model.space.get_intersecting_agents(agent)) == here - {agent}


def test_distances_are_metres(model):
    a, b = model.city.pois.iloc[0], model.city.pois.iloc[1]
    _, _, metres = pyproj.Geod(ellps="WGS84").inv(a.longitude, a.latitude, b.longitude, b.latitude)
    assert model.space.distance(model.pois[0], model.pois[1]) == pytest.approx(metres, rel=1e-3)


def test_queries_follow_steps_and_removals(model):
    assert set(model.space.agents) == set(model.agents)
    for _ in range(3):
        assert_queries_are_right(model)
        model.step()
        assert_queries_are_right(model)
        model.residents[0].step()
        leaver, place = model.residents[1], model.pois[0]
        leaver.remove()
        model.space.remove_agent(place)
        assert not {leaver, place} & {*model.space.agents, *model.agents}


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_queries_survive_a_copy(model, clone):
    model.step()
    assert_queries_are_right(model)
    twin = clone(model)
    assert_queries_are_right(twin)
    twin.step()
    assert_queries_are_right(twin)
    assert all(agent.model is twin for agent in twin.space.agents)


def test_agents_of_another_model_can_join_move_and_leave(model):
    host = mesa.Model()
    guests = [
        mesa_geo.GeoAgent(host, place.geometry.buffer(300), model.space.crs) for place in model.pois[:3]
    ]
    model.space.add_agents(guest for guest in guests)
    model.space.add_agents(guests)
    assert len(model.space.agents) == len(model.agents) + 3
    guests[0].geometry = model.residents[0].geometry.buffer(5)
    assert model.residents[0] in model.space.get_relation(guests[0], "contains")
    assert_queries_are_right(model)
    guests[0].remove()
    assert guests[0] not in model.space.agents


def test_geographic_exports(model):
    model.step()
    place, row = model.pois[3], model.city.pois.iloc[3]
    frame = model.space.get_agents_as_GeoDataFrame(mt.Resident)
    assert list(frame.geometry) == model.residents.get("geometry") and frame.crs == model.space.crs
    assert list(frame.age) == list(model.population.age)
    degrees = pytest.approx((row.longitude, row.latitude))
    assert place.to_crs(4326).geometry.coords[0] == degrees
    assert place.to_crs(4326).poi_id == row.poi_id and place.crs == model.space.crs
    features = json.loads(json.dumps(model.space.__geo_interface__))["features"]
    assert tuple(features[90 + 3]["geometry"]["coordinates"]) == degrees
    assert len(model.space.to_crs(4326).agents) == len(model.agents)
    assert shapely.box(*model.space.total_bounds).covers(frame.union_all())
