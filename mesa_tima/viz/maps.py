"""Where the visits go."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.metrics.areas import Level, area_of_zone
from mesa_tima.viz.basemap import BLANK, Basemap
from mesa_tima.viz.reports import Report
from mesa_tima.viz.style import WIDTH_INCHES, add_legend, new_figure, plot

DENSITY_CLASSES = {
    "Very low": "#fdf0bc",
    "Low": "#fdbf6f",
    "Medium": "#f0744b",
    "High": "#b52f67",
    "Very high": "#47106b",
}
# With fewer tracts than this, a map of tracts is too coarse to show anything.
_MIN_TRACTS = 300
# Fisher–Jenks takes quadratic time. More values than this are thinned evenly, in order.
_MAX_CLASSIFIED = 15_000


def map_level(city: City) -> Level:
    return "tract" if city.zones["tract"].nunique() >= _MIN_TRACTS else "zone"


def visit_densities(report: Report) -> pd.DataFrame:
    """Visits per km² over the city's mean: a column for each side, and a row for each tract or zone."""
    by_tract = map_level(report.city) == "tract" or report.entries[0].profile.arrivals.index.name == "tract"
    sides = {
        label: side.tract_arrivals if by_tract else side.arrivals for label, side in report.profiles.items()
    }
    visits = pd.DataFrame({label: table["all"] for label, table in sides.items() if table["all"].any()})
    if visits.empty:
        raise TimaError("There are no visits to map.")
    land_km2 = np.bincount(area_of_zone(report.city, visits.index.name), report.city.zones["land_km2"])
    land_share = np.where(land_km2 > 0, land_km2 / land_km2.sum(), np.nan)
    return (visits / visits.sum()).div(land_share, axis=0)


def density_breaks(densities: pd.DataFrame) -> np.ndarray:
    """Up to four inner Fisher–Jenks breaks of the logarithms, one set for all sides so that they compare."""
    values = np.sort(densities.to_numpy().ravel())
    values = values[values > 0]
    values = values[np.linspace(0, len(values) - 1, min(len(values), _MAX_CLASSIFIED)).round().astype(int)]
    if len(distinct := np.unique(values)) <= len(DENSITY_CLASSES):
        return distinct[:-1]
    from mapclassify import FisherJenks

    classes = FisherJenks(np.log(values), len(DENSITY_CLASSES)).yb
    return values[np.flatnonzero(np.diff(classes))]


@plot
def plot_density_maps(report: Report) -> Figure:
    """A map of visits per km² for each model, in five Fisher–Jenks classes that all the maps share."""
    densities = visit_densities(report)
    breaks = density_breaks(densities)
    figure, panels, basemap = map_panels(report.city, len(densities.columns))
    palette = to_rgba_array([*DENSITY_CLASSES.values(), BLANK])
    area = area_of_zone(report.city, densities.index.name)
    for axes, (label, density) in zip(panels, densities.items(), strict=True):
        basemap.fill(axes, palette[np.where(density > 0, breaks.searchsorted(density), -1)[area]])
        axes.set_title(label, loc="center", weight="bold")
    basemap.scale_bar(panels[0])
    limits = [np.format_float_positional(limit, 2, fractional=False, trim="-") for limit in breaks]
    ranges = [f"≤ {limit}×" for limit in limits] + [f"> {limit}×" for limit in limits[-1:]]
    keys = {
        f"{name}, {span}": colour
        for (name, colour), span in zip(DENSITY_CLASSES.items(), ranges, strict=False)
    }
    keys |= {} if (densities > 0).all(axis=None) else {"None": BLANK}
    add_legend(figure, {label: Patch(color=colour) for label, colour in keys.items()}, handlelength=0.9)
    return figure


def map_panels(city: City, n_maps: int) -> tuple[Figure, Sequence[Any], Basemap]:
    basemap = Basemap(city)
    n_columns = {1: 1, 2: 2, 4: 2, 7: 4, 8: 4}.get(n_maps, 3)
    n_rows = math.ceil(n_maps / n_columns)
    panel_inches = min(WIDTH_INCHES / n_columns * np.clip(basemap.tallness, 0.4, 1.7), 5)
    figure = new_figure(n_rows * (panel_inches + 0.2) + 0.45)
    figure.get_layout_engine().set(wspace=0, hspace=0)  # type: ignore[union-attr, call-arg]
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_maps)], basemap
