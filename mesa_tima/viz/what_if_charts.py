"""The charts of a what-if study. Each takes the `WhatIf` that `mt.what_if` returns."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mesa_tima.errors import TimaError
from mesa_tima.metrics.effects import MEASURES
from mesa_tima.viz.maps import CHANGE_COLOURS
from mesa_tima.viz.style import (
    INK,
    MUTED,
    add_legend,
    new_figure,
    percent_text,
    styled,
    title_panels,
)
from mesa_tima.viz.wording import MEASURE_NAMES, capitalised, group_name, visited_side

if TYPE_CHECKING:
    from mesa_tima.viz.what_if import WhatIf

BASELINE, SCENARIO, LOSS, GAIN = "#a9b4c2", "#7b3294", CHANGE_COLOURS[1], CHANGE_COLOURS[-2]


@styled
def plot_effects_by_purpose(report: WhatIf) -> Figure:
    """Plot the daily visits for each purpose without and with the scenario, and their change."""
    effects = report.rows("purpose", "visits")
    figure, rows = new_figure(0.9 + 0.24 * len(effects)), np.arange(len(effects))
    amounts, changes = figure.subplots(1, 2, sharey=True)
    purpose_bars(amounts, effects)
    percent_bars(changes, rows, effects, np.where(effects["change"] < 0, LOSS, GAIN))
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
        percent_bars(axes, rows, effects, np.where(effects["change"] < 0, LOSS, GAIN))
    panels[0].set_yticks(rows, [group_name(by, group) for by, group in groups])
    panels[0].invert_yaxis()
    title_panels(panels, [MEASURE_NAMES[measure] for measure in MEASURES])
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


def purpose_bars(axes: Axes, effects: pd.DataFrame) -> None:
    """Draw two bars for each of some `effects` by purpose: without the scenario, and with it."""
    rows = np.arange(len(effects))
    axes.barh(rows - 0.19, effects["baseline"], 0.36, color=BASELINE)
    axes.barh(rows + 0.19, effects["scenario"], 0.36, color=SCENARIO)
    axes.set_yticks(rows, [group_name("purpose", group) for group in effects.index])
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.invert_yaxis()


def percent_bars(axes: Axes, rows: np.ndarray, effects: pd.DataFrame, colours: Any) -> None:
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
