"""Each use of a private name of Mesa or Mesa-Geo, checked by what it is for."""

import gc
import weakref

import mesa
import mesa_geo
import pytest
import shapely
from toy_city import finished, toy_city

import mesa_tima as mt


@pytest.fixture(scope="module")
def town():
    return toy_city(n_places=20)


def test_a_model_with_agents_is_freed(town):
    model = mt.EPR(town, residents_per_zone=1)
    assert len(model.agents) == 29
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_agents_have_the_spaces_crs_and_show_none_of_mesas_bookkeeping(town):
    model = mt.EPR(town, residents_per_zone=1)
    place = next(iter(model.pois))
    assert place.crs == model.space.crs
    assert set(place.attributes()) == {"poi_id", "name", "category", "zone", "is_open", "unique_id"}


@pytest.mark.filterwarnings("ignore:Converting")
def test_an_added_agent_is_moved_into_the_spaces_crs(town):
    model = mt.EPR(town, residents_per_zone=1)
    guest = mesa_geo.GeoAgent(model, shapely.Point(-74, 40.7), "EPSG:4326")
    model.space.add_agents(guest)
    assert guest.crs == model.space.crs and guest.geometry.y == pytest.approx(4_505_900, abs=100)


def test_thinned_rows_of_batch_run_keep_the_last_step(town):
    rows = mesa.batch_run(
        mt.EPR, {"city": town, "n_steps": 6}, data_collection_period=4, display_progress=False
    )
    assert rows[-1]["step"] == 6 and rows[-1]["cut_short"] is False


def test_a_run_that_batch_run_stops_early_says_so(town):
    (row,) = mesa.batch_run(mt.EPR, {"city": town, "n_steps": 9}, max_steps=3, display_progress=False)
    assert row["cut_short"] is True


def test_reporters_are_registered_and_agent_reporters_see_only_residents(town):
    reporters = {"model_reporters": {"twice": lambda m: 2 * m.steps}, "agent_reporters": {"did": "action"}}
    collector = finished(mt.EPR(town, residents_per_zone=1, n_steps=2, **reporters)).datacollector
    assert collector.get_model_vars_dataframe().twice.tolist() == [2, 4]
    assert len(collector.get_agent_vars_dataframe()) == 2 * 9
