"""Stays as trackintel and MovingPandas read them."""

import movingpandas
import numpy as np
import pandas as pd
import pytest
import trackintel
from toy_city import finished, toy_city

import mesa_tima as mt
from mesa_tima.days.clocked.model import ClockedTIMA
from mesa_tima.experiments.runs import DayRun

pytestmark = pytest.mark.filterwarnings("ignore:Missing optional dependencies")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """New York's clocks go forward on its second night."""
    folder = tmp_path_factory.mktemp("exports")
    finished(ClockedTIMA(toy_city(), n_days=3, start_date="2024-03-09", residents_per_zone=2, rng=1)).save(
        folder
    )
    return DayRun.load(folder)


def test_trackintel(run):
    staypoints = trackintel.Staypoints(mt.export.trackintel_staypoints(run, "America/New_York"))
    stays = run.stays
    assert staypoints.started_at[0] == pd.Timestamp("2024-03-09 05:00", tz="UTC")
    is_skipped = stays.start.between("2024-03-10 02:00", "2024-03-10 03:00")
    assert (staypoints.started_at.dt.tz_localize(None) == stays.start)[~is_skipped].all()
    assert staypoints.finished_at.max() == pd.Timestamp("2024-03-12 04:00", tz="UTC")
    np.testing.assert_allclose([staypoints.geom.y, staypoints.geom.x], [stays.latitude, stays.longitude])
    assert (
        trackintel.analysis.temporal_tracking_quality(staypoints)
        .quality.between(0, 1, inclusive="right")
        .all()
    )
    found, _ = staypoints.generate_locations(epsilon=0.01)
    assert (
        found.groupby("user_id")
        .location_id.nunique()
        .equals(staypoints.groupby("user_id").location_id.nunique())
    )
    with pytest.raises(mt.TimaError, match="not a time zone"):
        mt.export.trackintel_staypoints(run, "New York")


def test_movingpandas(run):
    collection = movingpandas.TrajectoryCollection(mt.export.movingpandas_points(run), "resident")
    stays = run.stays
    assert len(collection) == run.n_residents
    for stay in stays.iloc[::7].itertuples():
        point = collection.get_trajectory(stay.resident).get_position_at(
            stay.start + (stay.end - stay.start) / 2
        )
        assert point.coords[0] == pytest.approx((stay.longitude, stay.latitude), abs=1e-6)


def test_the_other_exports(run):
    stays = run.stays.merge(run.population[["resident", "home_zone"]]).query("intent != 'home'")
    flows = mt.export.od_table(run).set_index(["origin", "destination"]).flow
    assert dict(flows) == pytest.approx(
        dict(stays.groupby(["home_zone", "zone"], observed=True).weight.sum())
    )
    assert mt.export.skmob_table(run).datetime.equals(run.stays.start)


def test_the_authors_json_lines(run, tmp_path):
    mt.export.write_jsonl(run, tmp_path / "days.jsonl")
    lines, stays = pd.read_json(tmp_path / "days.jsonl", lines=True), run.stays.dropna(subset="poi_id")
    assert list(lines.poi_id) == list(stays.poi_id) and lines.time_step.between(1, 22).all()
    assert (lines.action == "explore").sum() == len(stays.drop_duplicates(["resident", "poi_id"]))


def test_steps_are_given_times(run):
    model = finished(mt.TIMA(run.city, n_steps=5, residents_per_zone=1, rng=1))
    staypoints = trackintel.Staypoints(mt.export.trackintel_staypoints(model, start="2020-03-23"))
    assert staypoints.finished_at[4] == pd.Timestamp("2020-03-23 16:48", tz="UTC")
    assert list(staypoints.purpose == "home") == list(model.visits.action == "home")
    collection = movingpandas.TrajectoryCollection(mt.export.movingpandas_points(model), "resident")
    assert [trajectory.size() for trajectory in collection] == [5] * 9
