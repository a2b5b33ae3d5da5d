import json

import numpy as np
import pandas as pd
import pytest
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.experiments import launch


@pytest.fixture(scope="module")
def model():
    return finished(mt.TIMA(toy_city(), n_steps=8, rng=1))


def test_points_are_the_places_and_homes(model):
    frame, table = mt.export.geodataframe(model), mt.export.skmob_table(model, start="2020-03-23")
    places, zones = model.city.pois.set_index("poi_id"), model.city.zones.set_index("zone")
    for visit, point in zip(frame.itertuples(), table.itertuples(), strict=True):
        where = zones.loc[visit.home_zone] if visit.action == "home" else places.loc[visit.poi_id]
        assert visit.geometry.coords[0] == (point.lng, point.lat) == (where.longitude, where.latitude)
    assert frame.crs == 4326 and list(table) == ["uid", "lat", "lng", "datetime"]
    assert table.datetime[5] == pd.Timestamp("2020-03-23 16:48")


def test_od_table(model):
    expected = model.visits.dropna().groupby(["home_zone", "zone"], observed=True).weight.sum()
    found = mt.export.od_table(model).set_index(["origin", "destination"]).flow
    assert dict(found) == pytest.approx(dict(expected))


@pytest.mark.parametrize(("by", "step"), [("age", None), ("income", 3)])
def test_contacts_match_a_count_of_pairs_and_are_reciprocal(model, by, step):
    visits = model.visits.merge(model.population[["resident", by]])
    visits = visits[visits.step == step] if step else visits
    pairs = visits.dropna().merge(visits.dropna(), on=["poi_id", "step"]).query("resident_x != resident_y")
    met = (
        (pairs.weight_x * pairs.weight_y).groupby([pairs[f"{by}_x"], pairs[f"{by}_y"]], observed=False).sum()
    )
    totals = mt.export.contact_matrix(model, by, step).mul(visits.groupby(by).weight.sum().to_numpy(), axis=0)
    np.testing.assert_allclose(totals, met.unstack(), atol=1e-6)
    np.testing.assert_allclose(totals, totals.T)
    assert totals.to_numpy().sum() > 0


def test_contacts_when_nobody_is_out_and_at_a_step_that_never_came(model):
    at_home = mt.TIMA(model.city, n_steps=2)
    at_home.keep_home()
    assert (mt.export.contact_matrix(finished(at_home)) == 0).all(axis=None)
    with pytest.raises(mt.TimaError, match="no step 99"):
        mt.export.contact_matrix(model, step=99)


def test_contacts_agree_at_10_and_100_residents_a_zone(example):
    def mean_matrix(n, seeds):
        runs = [finished(mt.TIMA(example, residents_per_zone=n, rng=seed)) for seed in seeds]
        return np.mean([mt.export.contact_matrix(run) for run in runs], axis=0)

    np.testing.assert_allclose(mean_matrix(10, range(40)), mean_matrix(100, range(2)), rtol=0.15)


def test_a_split_run_exports_as_the_whole(model, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "MOVES_PER_PART", 200)
    run = mt.simulate(model.city, out=tmp_path / "run", n_steps=8, rng=1)
    for export in (mt.export.contact_matrix, mt.export.od_table):
        pd.testing.assert_frame_equal(export(run), export(model))


def test_the_authors_json_lines(model, tmp_path):
    mt.export.write_jsonl(model, tmp_path / "trajectories.jsonl")
    records = [json.loads(line) for line in (tmp_path / "trajectories.jsonl").read_text().splitlines()]
    visits = model.visits.dropna().reset_index()
    food = visits[visits.category == "food"].iloc[0]
    assert len(records) == len(visits)
    assert records[food.name] == {
        "agent_id": str(food.resident - 1),
        "home_cbg": food.home_zone,
        "time_step": food.step,
        "poi_id": food.poi_id,
        "poi_cbg": food.zone,
        "category": "Accommodation and Food Services",
        "action": food.action,
        "dist_km": round(float(food.distance_km), 4),
    }
