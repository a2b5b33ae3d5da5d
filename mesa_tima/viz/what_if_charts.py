"""The figures of a what-if study. Each takes the `WhatIf` that `mt.what_if` returns."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mesa_tima.errors import TimaError
from mesa_tima.geometry import EARTH_RADIUS_KM
from mesa_tima.metrics.effects import MEASURES
from mesa_tima.viz.basemap import BLANK, Basemap
from mesa_tima.viz.maps import CHANGE_COLOURS, map_panels
from mesa_tima.viz.style import (
    INK,
    INTENT_COLOURS,
    MUTED,
    add_legend,
    new_figure,
    percent_text,
    styled,
    title_panels,
)
from mesa_tima.viz.wording import MEASURE_NAMES, amount, capitalised, group_name, is_clear, visited_side

if TYPE_CHECKING:
    from mesa_tima.viz.what_if import WhatIf

BASELINE, SCENARIO, LOSS, GAIN = "#a9b4c2", "#7b3294", CHANGE_COLOURS[1], CHANGE_COLOURS[-2]
_DIVERGING = LinearSegmentedColormap.from_list("change", CHANGE_COLOURS)
_MAX_DOTS = 3000


@styled
def plot_effects_by_purpose(report: WhatIf) -> Figure:
    """Plot the daily visits for each purpose without and with the scenario, and their change."""
    effects = report.rows("purpose", "visits")
    figure, rows = new_figure(0.9 + 0.24 * len(effects)), np.arange(len(effects))
    amounts, changes = figure.subplots(1, 2, sharey=True)
    amounts.barh(rows - 0.19, effects["baseline"], 0.36, color=BASELINE)
    amounts.barh(rows + 0.19, effects["scenario"], 0.36, color=SCENARIO)
    amounts.set_yticks(rows, [group_name("purpose", group) for group in effects.index])
    amounts.tick_params(axis="y", length=0)
    amounts.grid(axis="x")
    _percent_bars(changes, rows, effects, [INTENT_COLOURS[group] for group in effects.index])
    amounts.invert_yaxis()
    title_panels((amounts, changes), ("Visits a person and day", "Change"))
    add_legend(figure, {"Without the scenario": Patch(color=BASELINE), "With it": Patch(color=SCENARIO)})
    return figure


@styled
def plot_effects_by_group(report: WhatIf) -> Figure:
    """Plot the change in trips, time at home, distance and visits, by age and by income."""
    groups = [(by, group) for by in ("age", "income") for group in report.rows(by, "trips").index]
    if not groups:
        raise TimaError("The city's census gives neither ages nor incomes.")
    rows = np.arange(len(groups)) + [0.5 * (by != groups[0][0]) for by, _ in groups]
    figure = new_figure(0.7 + 0.26 * len(groups))
    panels = figure.subplots(1, len(MEASURES), sharey=True)
    for axes, measure in zip(panels, MEASURES, strict=True):
        effects = pd.concat(report.rows(by, measure) for by in ("age", "income"))
        _percent_bars(axes, rows, effects, np.where(effects["change"] < 0, LOSS, GAIN))
    panels[0].set_yticks(rows, [group_name(by, group) for by, group in groups])
    panels[0].invert_yaxis()
    title_panels(panels, map(MEASURE_NAMES.get, MEASURES))
    return figure


@styled
def plot_effects_by_day(report: WhatIf) -> Figure:
    """Plot each day's trips and time at home, without and with the scenario."""
    figure = new_figure(2.3)
    panels = figure.subplots(1, 2)
    for axes, measure in zip(panels, ("trips", "time_at_home"), strict=True):
        effects = report.rows("day", measure)
        days = np.arange(len(effects))
        for side, colour in {"baseline": BASELINE, "scenario": SCENARIO}.items():
            axes.plot(days, effects[side], "o-", color=colour, markersize=3, clip_on=False)
        names = (
            effects.index
            if report.frame.first_date is None
            else pd.to_datetime(effects.index).strftime("%a\n%d %b")
        )
        every = math.ceil(len(days) / 7)
        axes.set_xticks(days[::every], names[::every])
        axes.set_ylabel(capitalised(effects["unit"].iloc[0]) if measure != "trips" else "Trips a person")
        axes.set_ylim(0, 1.08 * effects[["baseline", "scenario"]].max(axis=None) or 1)
        axes.grid(axis="y")
    title_panels(panels, ("Trips", "Time at home"))
    keys = {"Without the scenario": BASELINE, "With it": SCENARIO}
    add_legend(figure, {label: Line2D([], [], color=colour) for label, colour in keys.items()})
    return figure


@styled
def plot_effect_maps(report: WhatIf) -> Figure:
    """Map the change in residents' trips by home area, and in the visits that each area receives."""
    areas = report.frame.areas
    titles = {"trips": f"Trips, by home {areas.name}", "visits_received": f"Visits received, by {areas.name}"}
    figure, panels, basemap = map_panels(report.city, len(titles))
    for axes, measure in zip(panels, titles, strict=True):
        effects = report.rows("area", measure)
        percents = effects["percent"].where(is_clear(effects))
        scale = _change_scale(percents.dropna())
        basemap.fill(axes, scale.to_rgba(percents.reindex(areas).to_numpy()), edge="white")
        bar = figure.colorbar(scale, ax=axes, location="bottom", shrink=0.8, aspect=30, pad=0.02)
        if percents.isna().all():
            bar.solids.set_visible(False)  # type: ignore[union-attr]
            bar.set_ticks([0], labels=["No clear change anywhere"])
        else:
            bar.ax.xaxis.set_major_formatter(lambda x, _: f"{x:+.3g}%".replace("-", "−") if x else "0")
            bar.ax.locator_params(nbins=5)
        bar.outline.set_visible(False)
    basemap.scale_bar(panels[0])
    title_panels(panels, titles.values())
    return figure


@styled
def plot_visitors(report: WhatIf) -> Figure:
    """Plot who visits each new or closed place: by hour, age, income and distance from home."""
    sites = [
        site
        for site in report.frame.sites
        if report.rows("site", name=site)[visited_side(report, site)].any()
    ]
    if not sites:
        raise TimaError("No simulated resident visits a place that the scenario opens or closes.")
    figure = new_figure(2.2 * len(sites))
    for part, site in zip(figure.subfigures(len(sites), squeeze=False).flat, sites, strict=True):
        side = visited_side(report, site)
        tables = {
            by: report.rows(f"site and {by}", name=site)[side]
            for by in ("hour", "age", "income", "distance from home")
        }
        tables = {by: visits for by, visits in tables.items() if visits.any()}
        widths = [2.2 if by == "hour" else 1 for by in tables]
        panels = part.subplots(1, len(tables), width_ratios=widths, squeeze=False)[0]
        part.suptitle(
            capitalised(site) + (", while open" if side == "baseline" else ""), x=0, ha="left", weight="bold"
        )
        for axes, (by, visits) in zip(panels, tables.items(), strict=True):
            if by == "hour":
                axes.bar(np.arange(24) + 0.5, visits, 0.85, color=SCENARIO)
                effects = report.rows("site and hour", name=site)
                margin = effects["change_high"] - effects["change"]
                axes.vlines(
                    np.arange(24) + 0.5, (visits - margin).clip(0), visits + margin, INK, linewidth=0.6
                )
                axes.set(xlim=(0, 24), xticks=range(0, 25, 6), xlabel="Hour of arrival", ylabel="Visits")
                axes.grid(axis="y")
                continue
            bars = axes.barh(list(map(capitalised, visits.index)), visits, 0.6, color=SCENARIO)
            axes.bar_label(bars, [f"{share:.0%}" for share in visits / visits.sum()], padding=2, size=7)
            axes.set(
                xticks=[], xlabel=capitalised(by.removeprefix("distance ")), xlim=(0, 1.5 * visits.max())
            )
            axes.invert_yaxis()
            axes.tick_params(axis="y", length=0, labelsize=7)
            axes.spines["bottom"].set_visible(False)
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


def _percent_bars(axes: Axes, rows: np.ndarray, effects: pd.DataFrame, colours: Any) -> None:
    """Draw changes as bars with their intervals, and write each at its end."""
    percent, low, high = (effects[name].to_numpy() for name in ("percent", "percent_low", "percent_high"))
    axes.barh(rows, np.nan_to_num(percent), 0.62, color=colours)
    axes.hlines(rows, low, high, INK, linewidth=0.9)
    axes.axvline(0, color=MUTED, linewidth=0.6)
    for row, value, end in zip(rows, percent, np.where(percent < 0, low, high), strict=True):
        side = -1 if value < 0 else 1
        axes.annotate(
            percent_text(value) or "none before", (np.nan_to_num(end), row), (3 * side, 0),
            textcoords="offset points", ha="right" if side < 0 else "left", va="center", size=7,
        )  # fmt: skip
    least, most = np.nanmin([*low, 0]), np.nanmax([*high, 0])
    room = 0.5 * (most - least or 1)
    axes.set(xlim=(least - room * (percent < 0).any(), most + room * (~(percent < 0)).any()), xticks=[])
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "bottom"]].set_visible(False)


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
