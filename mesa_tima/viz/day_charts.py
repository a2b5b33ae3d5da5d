"""The charts of a comparison of day models. They show counts over many people, never anyone's day."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mesa_tima.metrics.epidemic import STATES
from mesa_tima.metrics.names import OBSERVED
from mesa_tima.viz.style import add_line_legend, line_styles, new_figure, styled, title_panels

if TYPE_CHECKING:
    from mesa_tima.viz.day_reports import DayReport

# Each histogram's title, axis label, and the divisor of its edges.
_HISTOGRAMS = {
    "sd": ("Step distance", "Kilometres", 1),
    "si": ("Step interval", "Hours between arrivals", 60),
    "radius": ("Radius of a day", "Kilometres", 1),
    "distance": ("Distance of a day", "Kilometres", 1),
}
_SHOWN_SHARE = 0.98


@styled
def plot_days(report: DayReport) -> Figure:
    """Plot real against generated days: hours, intents, steps' distances and intervals, and days' reach."""
    styles, figure = line_styles([OBSERVED, *report.models]), new_figure(4.7)
    hours, intents, *others = panels = figure.subplots(2, 3).ravel()

    def shares(name: str) -> pd.DataFrame:
        histograms = report.trial.histograms
        counts = pd.DataFrame({label: sum(each[name] for each in histograms[label]) for label in styles})
        return counts / counts.sum()

    for label, share in shares("hour").items():
        hours.plot(share.index + 0.5, share, **styles[label])
    hours.set(xlim=(0, 24), xticks=range(0, 25, 6), xlabel="Hour of arrival", ylabel="Share")

    by_intent, width = shares("intent").drop("home"), 0.84 / len(styles)
    for i, (label, share) in enumerate(by_intent.items()):
        intents.bar(
            np.arange(len(share)) + (i + 0.5) * width - 0.42, share, width, color=styles[label]["color"]
        )
    intents.set_xticks(
        range(len(by_intent)), by_intent.index, rotation=40, ha="right", rotation_mode="anchor"
    )

    for axes, (name, (_, unit, divisor)) in zip(others, _HISTOGRAMS.items(), strict=True):
        table = shares(name)
        n_needed = max((table.cumsum() < _SHOWN_SHARE).sum().max(), 4)
        bins_a_tick = math.ceil(n_needed / 6)
        last = min(bins_a_tick * math.ceil(n_needed / bins_a_tick), len(table) - 1)
        for label, share in table.groupby(np.arange(len(table)).clip(max=last)).sum(min_count=1).items():
            axes.plot(share, **styles[label])
        ticks = range(last % bins_a_tick, last + 1, bins_a_tick)
        edges = [f"{table.index[i] / divisor:g}" for i in ticks]
        axes.set_xticks(ticks, [*edges[:-1], f"{edges[-1]}+"])
        axes.set_xlabel(unit)
    others[1].set_ylabel("Share")
    for axes in panels:
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="y", steps=[1, 2, 5, 10], nbins=6)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="y")
    title_panels(panels, ["Start hours", "Intents", *(title for title, _, _ in _HISTOGRAMS.values())])
    add_line_legend(figure, styles)
    return figure


@styled
def plot_epidemic(report: DayReport) -> Figure:
    """Plot the same infection over the real days and over each model's."""
    styles, figure = line_styles([OBSERVED, *report.models]), new_figure(2.6)
    panels, n_seeds = figure.subplots(1, 3), report.setup["n_seeds"]
    for label, style in styles.items():
        course = pd.concat(report.trial.courses[label][:n_seeds]).groupby("day").mean()
        for axes, state in zip(panels, STATES, strict=True):
            axes.plot(course[state], **style)
    for axes in panels:
        axes.set(xlabel="Day", xlim=(0, report.trial.infection.n_days))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        axes.grid(axis="y")
    panels[0].set_ylabel("Share of people")
    title_panels(panels, map(str.capitalize, STATES))
    add_line_legend(figure, styles)
    return figure
