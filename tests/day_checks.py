"""What holds of every day model's stays, checked without the package's own code."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon


def coordinates(run):
    """The latitude and longitude of each stay."""
    return run.stays[["latitude", "longitude"]].to_numpy(float).T


def straight_km(stays):
    """The distance from each stay to the next."""
    north, east = np.radians(stays[["latitude", "longitude"]].to_numpy(float).T)
    half_chord = np.sin(np.diff(north) / 2) ** 2
    half_chord += np.cos(north[1:]) * np.cos(north[:-1]) * np.sin(np.diff(east) / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(half_chord))


def stays_at(run, time):
    return run.stays[(run.stays.start <= time) & (run.stays.end > time)]


def gap_minutes(stays):
    return (stays.start.to_numpy()[1:] - stays.end.to_numpy()[:-1]) / np.timedelta64(1, "m")


def check_stays(run, n_days, start="2024-01-01", is_steered=False):
    stays, start = run.stays, pd.Timestamp(start)
    assert (stays.end > stays.start).all()
    assert stays.poi_id[stays.intent == "home"].isna().all()
    assert stays.resident.is_monotonic_increasing
    first = stays.groupby("resident").head(1)
    assert first.resident.tolist() == run.population.resident.tolist()
    assert (first.start == start).all()
    assert stays.end.max() == start + pd.Timedelta(days=n_days)

    listed = stays.merge(run.city.pois.astype({"poi_id": object}), on="poi_id", suffixes=("", "_listed"))
    assert np.allclose(
        listed[["latitude", "longitude"]], listed[["latitude_listed", "longitude_listed"]], 0, 1e-4
    )
    assert (listed.zone == listed.zone_listed).all() and stays.zone.notna().all()
    assert (stays.host.notna() == (stays.intent == "visit")).all()

    follows = np.diff(stays.resident) == 0
    km, minutes = straight_km(stays)[follows], gap_minutes(stays)[follows]
    if getattr(run, "label", None) == "TIMA with a clock":  # whose travel times are a survey's
        assert (minutes >= km / 2).all()
        return
    assert (stays.poi_id.isna() == (stays.intent == "home")).all()
    assert (minutes > 2 + 2 * km - 0.01).all()
    if not is_steered:
        assert (minutes < 2 + 2 * km + 1.01).all()
        assert (np.diff(stays.poi_id.cat.codes)[follows] != 0).all()


def hours_jsd(model, trajectories):
    stays, visits = model.stays.query("intent != 'home'"), trajectories.visits.query("intent != 'home'")
    hours = np.bincount(stays.start.dt.hour, stays.weight, 24), np.bincount(visits.minute // 60, minlength=24)
    return jensenshannon(*hours) ** 2
