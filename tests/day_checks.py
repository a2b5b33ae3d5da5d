"""What holds of every day model's stays, checked without the package's own code."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon


def coordinates(run):
    """The latitude and longitude of each stay."""
    stays, city = run.stays, run.city
    places = city.pois.set_index("poi_id")[["latitude", "longitude"]].reindex(stays.poi_id.astype(object))
    zones = run.population.set_index("resident").home_zone.astype(str)[stays.resident]
    homes = city.zones.set_index("zone")[["latitude", "longitude"]].loc[zones]
    return np.where(stays.poi_id.isna().to_numpy()[:, None], homes, places).T


def check_stays(run, n_days, start="2024-01-01", is_steered=False):
    stays, start = run.stays, pd.Timestamp(start)
    assert (stays.end > stays.start).all()
    assert (stays.poi_id.isna() == (stays.intent == "home")).all()
    assert stays.resident.is_monotonic_increasing
    first = stays.groupby("resident").head(1)
    assert first.resident.tolist() == run.population.resident.tolist()
    assert (first.start == start).all()
    assert stays.end.max() == start + pd.Timedelta(days=n_days)

    north, east = np.radians(coordinates(run))
    half_chord = np.sin(np.diff(north) / 2) ** 2
    half_chord += np.cos(north[1:]) * np.cos(north[:-1]) * np.sin(np.diff(east) / 2) ** 2
    follows = np.diff(stays.resident) == 0
    least_minutes = 2 + 2 * 2 * 6371 * np.arcsin(np.sqrt(half_chord))[follows]
    gap_minutes = ((stays.start.to_numpy()[1:] - stays.end.to_numpy()[:-1]) / np.timedelta64(1, "m"))[follows]
    assert (gap_minutes > least_minutes - 0.01).all()
    if not is_steered:
        assert (gap_minutes < least_minutes + 1.01).all()
        assert (np.diff(stays.poi_id.cat.codes)[follows] != 0).all()


def hours_jsd(model, trajectories):
    stays, visits = model.stays.query("intent != 'home'"), trajectories.visits.query("intent != 'home'")
    hours = np.bincount(stays.start.dt.hour, stays.weight, 24), np.bincount(visits.minute // 60, minlength=24)
    return jensenshannon(*hours) ** 2
