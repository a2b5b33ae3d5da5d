"""Maps of where the visits go, and of how that changes."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mesa_tima.arrays import Floats
from mesa_tima.city import City
from mesa_tima.city.areas import Level, area_of_zone
from mesa_tima.errors import TimaError
from mesa_tima.viz.basemap import BLANK, Basemap
from mesa_tima.viz.style import WIDTH_INCHES, add_legend, new_figure, percent_text, styled, title_panels

if TYPE_CHECKING:
    from mesa_tima.viz.reports import Report

DENSITY_CLASSES = {
    "Very low": "#fdf0bc",
    "Low": "#fdbf6f",
    "Medium": "#f0744b",
    "High": "#b52f67",
    "Very high": "#47106b",
}
CHANGE_COLOURS = ("#173f73", "#4b8cc2", "#b3d3e8", "#f7f3e8", "#fdc58a", "#e8743b", "#a32015")
_CHANGE_EDGES_PERCENT = (-75, -50, -15, 15, 50, 100)
# With fewer tracts than this, a map of tracts is too coarse to show anything.
_MIN_TRACTS = 300
# Fisher–Jenks takes quadratic time and memory. More values than this are thinned evenly, in order.
_MAX_CLASSIFIED = 1_500


def map_level(city: City) -> Level:
    """Choose whether a city is mapped by tract or by zone."""
    return "tract" if city.zones["tract"].nunique() >= _MIN_TRACTS else "zone"


def visit_densities(report: Report) -> pd.DataFrame:
    """Return visits per km² over the city's mean, with a column for each run and a row for each area."""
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
    """Fit up to four Fisher–Jenks breaks to the logarithms of all columns together, so that maps compare."""
    values = np.sort(densities.to_numpy().ravel())
    values = values[values > 0]
    values = values[np.linspace(0, len(values) - 1, min(len(values), _MAX_CLASSIFIED)).round().astype(int)]
    if len(distinct := np.unique(values)) <= len(DENSITY_CLASSES):
        return distinct[:-1]
    return values[np.array(_class_starts(np.log(values), len(DENSITY_CLASSES))) - 1]


def _class_starts(values: Floats, n_classes: int) -> list[int]:
    """Split sorted values with the least squared deviation. Return where each class but the first starts."""
    ends, sums = np.arange(len(values) + 1), np.append(0, values.cumsum())
    # The best split has the greatest total, over its classes, of (the class's sum)² / its size.
    sizes = ends[:, None] - ends
    gain = np.where(sizes > 0, (sums[:, None] - sums) ** 2 / sizes.clip(1), -np.inf)  # by [end, start]
    best, last_starts = gain[:, 0], []
    for _ in range(n_classes - 1):
        totals = best + gain
        last_starts.append(totals.argmax(axis=1))
        best = totals.max(axis=1)
    starts = [len(values)]
    for last_start in reversed(last_starts):
        starts.insert(0, int(last_start[starts[0]]))
    return starts[:-1]


@styled
def plot_density_maps(report: Report) -> Figure:
    """Map the visits per km² for each model, in five Fisher–Jenks classes that all the maps share."""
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


def draw_change_maps(city: City, percents: Mapping[str, Floats], label: str) -> Figure:
    """Map changes on one scale, from blue for a fall to red for a rise.

    Args:
        city: The city to draw.
        percents: Each zone's change in percent, under the title of its map. NaN is drawn grey.
        label: The text under the colour bar.
    """
    figure, panels, basemap = map_panels(city, len(percents))
    palette = to_rgba_array([*CHANGE_COLOURS, BLANK])
    for axes, percent in zip(panels, percents.values(), strict=True):
        classes = np.searchsorted(_CHANGE_EDGES_PERCENT, percent)
        basemap.fill(axes, palette[np.where(np.isnan(percent), -1, classes)])
    basemap.scale_bar(panels[0])
    title_panels(panels, percents)
    scale = ScalarMappable(Normalize(0, len(CHANGE_COLOURS)), ListedColormap(CHANGE_COLOURS))
    bar = figure.colorbar(scale, ax=panels, location="bottom", shrink=0.6, aspect=40, pad=0.02)
    bar.set_ticks(range(1, len(CHANGE_COLOURS)), labels=list(map(percent_text, _CHANGE_EDGES_PERCENT)))
    bar.set_label(label)
    bar.outline.set_visible(False)
    return figure


def map_panels(city: City, n_maps: int) -> tuple[Figure, Sequence[Any], Basemap]:
    """Make a figure with room for `n_maps` maps of a city. Return it, its panels and the city's outlines."""
    basemap = Basemap(city)
    n_columns = {1: 1, 2: 2, 4: 2, 7: 4, 8: 4}.get(n_maps, 3)
    n_rows = math.ceil(n_maps / n_columns)
    panel_inches = min(WIDTH_INCHES / n_columns * np.clip(basemap.tallness, 0.4, 1.7), 5)
    figure = new_figure(n_rows * (panel_inches + 0.2) + 0.65)
    figure.get_layout_engine().set(wspace=0, hspace=0, rect=(0, 0, 1, 0.98))  # type: ignore[union-attr, call-arg]
    return figure, [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_maps)], basemap
