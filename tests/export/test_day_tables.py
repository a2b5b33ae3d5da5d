"""Stays as trackintel and MovingPandas read them."""

import movingpandas
import numpy as np
import pandas as pd
import pytest
import trackintel
from day_checks import coordinates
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
    assert (staypoints.finished_at - staypoints.started_at == stays.end - stays.start).all()
    np.testing.assert_array_equal([staypoints.geom.y, staypoints.geom.x], coordinates(run))
    quality = trackintel.analysis.temporal_tracking_quality(staypoints).set_index("user_id").quality
    time_spent = (stays.end - stays.start).groupby(stays.resident).sum()
    assert quality.tolist() == pytest.approx(
        (time_spent / (stays.groupby("resident").end.max() - run.start)).tolist()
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
    stays, (latitude, longitude) = run.stays, coordinates(run)
    assert len(collection) == 18
    for stay in stays.iloc[::7].itertuples():
        point = collection.get_trajectory(stay.resident).get_position_at(
            stay.start + (stay.end - stay.start) / 2
        )
        assert point.coords[0] == pytest.approx((longitude[stay.Index], latitude[stay.Index]), abs=1e-9)
    collection.add_speed(units=("km", "h"))
    assert 20 < collection.get_max("speed") < 30.2


def test_the_other_exports(run):
    stays = run.stays.merge(run.population[["resident", "home_zone"]]).dropna()
    flows = mt.export.od_table(run).set_index(["origin", "destination"]).flow
    assert dict(flows) == pytest.approx(
        dict(stays.groupby(["home_zone", "zone"], observed=True).weight.sum())
    )
    assert mt.export.skmob_table(run).datetime.equals(run.stays.start)
    with pytest.raises(mt.TimaError, match="is a day model"):
        mt.export.contact_matrix(run)
    with pytest.raises(mt.TimaError, match="has no clock"):
        mt.export.movingpandas_points(mt.TIMA(run.city))
