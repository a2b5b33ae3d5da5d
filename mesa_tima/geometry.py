"""Distances on the sphere."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_KM = 6371.0
_AXES = ["latitude", "longitude"]


def haversine_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> NDArray[np.float64]:
    """Great-circle distance between points given in degrees (TIMA Eq. 1). The arguments broadcast."""
    phi1, lambda1, phi2, lambda2 = (np.radians(np.asarray(x, np.float64)) for x in (lat1, lon1, lat2, lon2))
    h = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * np.sin((lambda2 - lambda1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(h, 1.0)))


def cartesian_km(points: pd.DataFrame) -> NDArray[np.float64]:
    """Return the x, y and z from the Earth's centre, in km, of each `latitude` and `longitude`."""
    phi, lam = np.radians(points[_AXES].to_numpy(np.float64).T)
    return EARTH_RADIUS_KM * np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], 1)


def km_to_nearest(points: pd.DataFrame, others: pd.DataFrame) -> NDArray[np.float64]:
    """Measure from each of some points to the nearest of others. Both have `latitude` and `longitude`."""
    from scipy.spatial import KDTree  # slow to import

    nearest = others.iloc[KDTree(cartesian_km(others)).query(cartesian_km(points))[1]]
    return haversine_km(*(table[axis].to_numpy() for table in (points, nearest) for axis in _AXES))
