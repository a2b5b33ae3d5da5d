"""The figures of a what-if study that have a map. Each takes the `WhatIf` that `mt.what_if` returns."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import AsinhNorm, LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mesa_tima.errors import TimaError
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.viz.basemap import BLANK, Basemap
from mesa_tima.viz.maps import CHANGE_COLOURS, map_panels
from mesa_tima.viz.style import INK, MUTED, RC, add_legend, new_figure, percent_text, styled, title_panels
from mesa_tima.viz.what_if_charts import BASELINE, GAIN, LOSS, SCENARIO, purpose_bars
from mesa_tima.viz.wording import amount, is_clear

if TYPE_CHECKING:
    from mesa_tima.viz.what_if import WhatIf

_DIVERGING = LinearSegmentedColormap.from_list("change", CHANGE_COLOURS)
_MAX_DOTS = 3000


@styled
def plot_overview(report: WhatIf) -> Figure:
    """Show a timed study in one picture: who is out by hour, the visits by purpose, and a map of noon."""
    if report.frame.first_date is None:
        raise TimaError("A step model has no hours. Use plot_effect_maps and plot_effects_by_purpose.")
    figure = new_figure(4.3)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, 1.05))[0]
    hours, purposes = (part.subplots() for part in left.subfigures(2, height_ratios=(1, 1.35)))
    _draw_hours(hours, report)

    effects = report.rows("purpose", "visits").sort_values("baseline", ascending=False)
    purpose_bars(purposes, effects)
    longer = effects[["baseline", "scenario"]].max(axis=1)
    for row, (end, percent, clear) in enumerate(
        zip(longer, effects["percent"], is_clear(effects), strict=True)
    ):
        purposes.annotate(
            percent_text(percent), (end, row), (3, 0), textcoords="offset points", va="center", size=7.5,
            color=SCENARIO if clear else MUTED, weight="bold" if clear else "normal",
        )  # fmt: skip
    purposes.set_xlim(0, 1.22 * longer.max())

    basemap, noon = Basemap(report.city), right.subplots()
    _draw_noon(noon, basemap, report)
    basemap.scale_bar(noon)
    title_panels((hours, purposes), ("Away from home", "Visits a person and day"))
    # A title on the map's own axes would be pushed into the legend by a tall city.
    right.suptitle("c  Where people are at noon", x=0.02, ha="left", size=RC["axes.titlesize"], weight="bold")
    add_legend(figure, {"Without the scenario": Patch(color=BASELINE), "With it": Patch(color=SCENARIO)})
    return figure


@styled
def plot_effect_maps(report: WhatIf) -> Figure:
    """Map the change in residents' trips by home area, and in the visits that each area receives."""
    area = report.frame.areas.name
    titles = {"trips": f"Trips, by home {area}", "visits_received": f"Visits received, by {area}"}
    figure, panels, basemap = map_panels(report.city, len(titles))
    for axes, measure in zip(panels, titles, strict=True):
        _draw_areas(axes, basemap, report, measure)
    basemap.scale_bar(panels[0])
    title_panels(panels, titles.values())
    return figure


@styled
def plot_place_effects(report: WhatIf) -> Figure:
    """Map the places that gain or lose visits, around those that the scenario opens or closes."""
    if not report.frame.sites or (places := report.other_places).empty:
        raise TimaError("No other place gains or loses a visit.")
    basemap, figure = Basemap(report.city), new_figure(4.6)
    axes = figure.subplots()
    basemap.fill(axes, to_rgba_array(["#e4e6ea"] * len(report.city.zones)))
    axes.collections[0].set(linewidth=0.6 if report.is_local else 0, antialiased=report.is_local)
    keys: dict[str, Any] = {}
    if report.is_local:
        sites = report.frame.all_sites
        moved = places["change"].abs()
        reach_km = max(np.quantile(places["km"], 0.6, weights=moved, method="inverted_cdf"), 0.5)
        _zoom(axes, basemap, sites, reach_km)
        star = axes.scatter(
            basemap.unwrapped(sites["longitude"]),
            sites["latitude"],
            110,
            INK,
            marker="*",
            zorder=4,
            edgecolors="white",
            linewidths=0.5,
        )
        keys["Opened or closed"] = star
    shown = places.loc[places["change"].abs().nlargest(_MAX_DOTS).index]
    largest = shown["change"].abs().max()
    area_of_largest = 150 if report.is_local else 40
    colours = to_rgba_array(np.where(shown["change"] < 0, LOSS, GAIN), np.where(is_clear(shown), 0.9, 0.25))
    sizes = area_of_largest * shown["change"].abs() / largest
    axes.scatter(
        basemap.unwrapped(shown["longitude"]), shown["latitude"], sizes, colours, linewidths=0, zorder=3
    )
    basemap.scale_bar(axes)
    dots = {
        "Gains" if gains else "Loses": GAIN if gains else LOSS for gains in (shown["change"] > 0).unique()
    }
    for label, colour in (dots | {f"{amount(largest)} visits a day": MUTED}).items():
        size = math.sqrt(area_of_largest) if colour == MUTED else 6
        keys[label] = Line2D([], [], linestyle="", marker="o", color=colour, markersize=size, mew=0)
    add_legend(figure, keys)
    return figure


def _draw_hours(axes: Axes, report: WhatIf) -> None:
    """Draw the share of the residents who are out in each hour of the run."""
    effects = report.rows("hour")
    days = (np.arange(len(effects)) + 0.5) / 24
    axes.fill_between(days, effects["baseline"], color=BASELINE, linewidth=0)
    axes.plot(days, effects["scenario"], color=SCENARIO)
    midnights = pd.to_datetime(effects.index[::24])
    if len(midnights) == 1:
        axes.set_xticks(np.arange(5) / 4, [f"{hour}:00" for hour in range(0, 25, 6)])
    else:
        every = math.ceil(len(midnights) / 7)
        names = midnights.strftime("%a" if every == 1 else "%d %b")
        axes.set_xticks(np.arange(0.5, len(midnights), every), names[::every])
    axes.set(xlim=(0, len(midnights)), ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:.0f}%")
    axes.grid(axis="y")


def _draw_areas(axes: Axes, basemap: Basemap, report: WhatIf, measure: str) -> None:
    """Colour each area by its change in a measure, where that is clear, and add the scale below."""
    effects = report.rows("area", measure)
    percents = effects["percent"].where(is_clear(effects))
    scale = _change_scale(percents.dropna())
    if bar := _fill(axes, basemap, percents.reindex(report.frame.areas), scale):
        bar.ax.xaxis.set_major_formatter(lambda x, _: f"{x:+.3g}%".replace("-", "−") if x else "0")
        bar.ax.locator_params(nbins=5)


def _draw_noon(axes: Axes, basemap: Basemap, report: WhatIf) -> None:
    """Colour each area by the people that it gains or loses at noon, for each km² of its land."""
    areas, effects = report.frame.areas, report.rows("area", "present_at_noon")
    land_km2 = report.city.zones["land_km2"].groupby(areas.to_numpy()).sum()
    density = effects["change"].where(is_clear(effects)) / land_km2.where(land_km2 > 0)
    # An office district loses ten times what a suburb gains, so the scale is logarithmic away from 0.
    reach = max(np.nan_to_num(density.abs().quantile(0.99)), 1.0)
    scale = ScalarMappable(AsinhNorm(reach / 20, -reach, reach), _DIVERGING.with_extremes(bad=BLANK))
    if bar := _fill(axes, basemap, density.reindex(areas), scale):
        end = float(f"{reach / 1.5:.1g}")
        ticks = [-end, -end / 10, 0, end / 10, end]
        bar.set_ticks(ticks, labels=[f"{tick:+,g}".replace("-", "−") if tick else "0" for tick in ticks])
        bar.minorticks_off()
        bar.set_label(f"Change in people per km², by {areas.name}")


def _fill(axes: Axes, basemap: Basemap, by_zone: pd.Series, scale: ScalarMappable) -> Colorbar | None:
    """Colour the zones. Return the colour bar under them, or None if no zone has a value."""
    basemap.fill(axes, scale.to_rgba(by_zone.to_numpy()), edge="white")
    if by_zone.isna().all():
        axes.text(0.5, -0.02, "No clear change anywhere", transform=axes.transAxes, ha="center", va="top")
        return None
    bar = axes.figure.colorbar(scale, ax=axes, location="bottom", shrink=0.8, aspect=30, pad=0.02)
    bar.outline.set_visible(False)
    return bar


def _change_scale(percents: pd.Series) -> ScalarMappable:
    """Spread colours over all but the most extreme changes: blue for a fall and red for a rise."""
    low, high = percents.quantile([0.02, 0.98]) if len(percents) else (0, 0)
    reach = max(-low, high, 0.01)
    span, part = (-reach, reach), (0.0, 1.0)
    # Where all areas move the same way, one hue tells them apart. Too narrow a scale would only show noise.
    if high < 0 or low > 0:
        middle = (low + high) / 2
        half = max(high - middle, abs(middle) / 8)
        span, part = (middle - half, middle + half), (0.0, 0.38) if high < 0 else (0.62, 1.0)
    colours = LinearSegmentedColormap.from_list("part", _DIVERGING(np.linspace(*part, 64)))
    return ScalarMappable(Normalize(*span), colours.with_extremes(bad=BLANK))


def _zoom(axes: Axes, basemap: Basemap, sites: pd.DataFrame, reach_km: float) -> None:
    margin = math.degrees(reach_km / EARTH_RADIUS_KM)
    longitude, latitude = basemap.unwrapped(sites["longitude"]), sites["latitude"]
    across = 1.6 * margin * basemap.stretch
    axes.set_xlim(max(longitude.min() - across, basemap.west), min(longitude.max() + across, basemap.east))
    axes.set_ylim(max(latitude.min() - margin, basemap.south), min(latitude.max() + margin, basemap.north))
