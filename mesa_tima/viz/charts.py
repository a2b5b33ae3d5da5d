"""The charts of the TIMA paper: trip distances, category mix, the mobility laws and segregation."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, LogLocator, PercentFormatter

from mesa_tima.city.areas import area_table
from mesa_tima.errors import TimaError
from mesa_tima.metrics.laws import RADIUS_EDGES_KM, Laws
from mesa_tima.metrics.segregation import segregation_by_group
from mesa_tima.viz.style import (
    CATEGORY_NAMES,
    GRID,
    MUTED,
    add_legend,
    add_line_legend,
    line_styles,
    new_figure,
    plain_log_ticks,
    styled,
    title_panels,
)

if TYPE_CHECKING:
    from mesa_tima.viz.reports import Report

_INCOME_MARKERS = {"low": "v", "medium": "s", "high": "^"}


@styled
def plot_trip_distances(report: Report) -> Figure:
    """Plot how far from home the visits are: the density, and the share within each distance."""
    curves = {label: side.distances for label, side in report.profiles.items() if side.distances.any()}
    styles, figure = line_styles(curves), new_figure(2.9)
    density, within = figure.subplots(1, 2, sharex=True)
    for label, weight in curves.items():
        edges_km, share = weight.index.to_numpy(), weight.to_numpy()[:-1] / weight.sum()
        per_km = np.where(share > 0, share / np.diff(edges_km), np.nan)
        density.plot((edges_km[1:] + edges_km[:-1]) / 2, per_km, **styles[label])
        within.plot(edges_km, np.append(0, share.cumsum()), **styles[label])
        density.set_xlim(0, edges_km[-1])
    density.set(yscale="log", ylabel="Probability density (per km)")
    plain_log_ticks(density.yaxis)
    within.set(ylim=(0, 1.01), ylabel="Share of visits")
    within.yaxis.set_major_formatter(PercentFormatter(1))
    is_between_tracts = report.records and report.records.kind == "flows"
    for axes in (density, within):
        axes.set_xlabel("Distance between tracts (km)" if is_between_tracts else "Distance from home (km)")
        axes.grid(axis="y")
    title_panels((density, within), ("Trip distances", "Visits within a distance"))
    add_line_legend(figure, styles)
    return figure


@styled
def plot_category_mix(report: Report) -> Figure:
    """Plot each category's share of all visits, against its share of the city's places."""
    mixes = {label: side.category_mix for label, side in report.profiles.items()}
    shares = {label: mix / mix.sum() for label, mix in mixes.items() if mix is not None and mix.any()}
    styles, figure = line_styles(shares), new_figure(2.6)
    axes, centres, width = figure.subplots(), np.arange(len(CATEGORY_NAMES)), 0.8 / max(len(shares), 2)
    for i, (label, share) in enumerate(shares.items()):
        axes.bar(
            centres + (i - (len(shares) - 1) / 2) * width, share, 0.88 * width, color=styles[label]["color"]
        )
    supply = report.city.pois["category"].value_counts(normalize=True, sort=False)
    axes.hlines(supply, centres - 0.43, centres + 0.43, MUTED, ":", linewidth=1)
    axes.set_xticks(centres, CATEGORY_NAMES.values())
    axes.tick_params(axis="x", length=0)
    axes.set_ylabel("Share of visits")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    places = Line2D([], [], color=MUTED, linestyle=":", linewidth=1)
    add_legend(
        figure,
        {label: Patch(color=style["color"]) for label, style in styles.items()} | {"Share of places": places},
    )
    return figure


@styled
def plot_category_shares(report: Report) -> Figure:
    """Plot how each category's share of a zone's visits varies between home zones."""
    tables = {
        label: table
        for label, side in report.profiles.items()
        if (table := side.category_share_density) is not None and table.notna().any(axis=None)
    }
    if not tables:
        raise TimaError("No category's share of visits differs between two home zones.")
    styles, figure = line_styles(tables), new_figure(3.9)
    panels = figure.subplots(2, 3)
    for axes, category in zip(panels.flat, CATEGORY_NAMES, strict=True):
        reach = 0.05
        for label, table in tables.items():
            mass = table[category].dropna()
            axes.plot(mass * len(mass), **styles[label])
            reach = max([reach, *mass.index[mass.cumsum() > 0.985][:1]])
        axes.set(xlim=(0, min(1.1 * reach, 1)), ylim=(0, None))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params(nbins=5)
    panels[1, 1].set_xlabel("Share of a home zone's visits")
    for axes in panels[:, 0]:
        axes.set_ylabel("Probability density")
    title_panels(panels.flat, CATEGORY_NAMES.values())
    add_line_legend(figure, styles)
    return figure


@styled
def plot_mobility_laws(report: Report) -> Figure:
    """Plot visits by rank of place, returners against explorers, and the radius of gyration."""
    name = "zone_laws" if report.laws_are_of_zones else "resident_laws"
    laws: dict[str, Laws] = {
        label: getattr(side, name) for label, side in report.profiles.items() if getattr(side, name)
    }
    styles, figure = line_styles(laws), new_figure(2.7)
    rank, returners, radius = figure.subplots(1, 3)
    middles_km = np.sqrt(RADIUS_EDGES_KM[1:] * RADIUS_EDGES_KM[:-1])
    for label, law in laws.items():
        rank.plot(law.rank_frequency.where(law.rank_frequency > 0), **styles[label])
        returners.plot(law.returner_share, **styles[label])
        people = law.radius_histogram.where(law.radius_histogram > 0)
        radius.plot(middles_km, people / people.sum() / np.diff(RADIUS_EDGES_KM), **styles[label])
    rank.set(xlabel="Rank of place, k", ylabel="Share of visits", xlim=(1, 50))
    returners.set(xlabel="Top places, k", ylabel="Share of k-returners", xlim=(1, 50), ylim=(0, 1.02))
    returners.axhline(0.5, color=GRID, linewidth=0.8, zorder=1)
    returners.yaxis.set_major_formatter(PercentFormatter(1))
    radius.set(xlabel="Radius of gyration (km)", ylabel="Probability density (per km)", xlim=(0.1, 100))
    for axes in (rank, returners, radius):
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
    for axes in (rank, returners):
        axes.xaxis.set_major_locator(FixedLocator((1, 2, 5, 10, 20, 50)))
    for axes in (rank, radius):
        if any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)
    radius.set_ylim(bottom=max(radius.get_ylim()[0], 1e-4))
    if rank.get_yscale() == "log" and np.divide(*rank.get_ylim()) > 0.005:
        rank.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    title_panels((rank, returners, radius), ("Rank and frequency", "Returners", "Radius of gyration"))
    add_line_legend(figure, styles)
    return figure


@styled
def plot_segregation(report: Report) -> Figure:
    """Plot experienced income segregation: overall, by income level, and along the income ranks of homes."""
    sides = {
        label: side
        for label, side in report.profiles.items()
        if side.segregation is not None and len(side.segregation)
    }
    if not sides:
        raise TimaError("Experienced segregation needs visits from two or more zones with a median income.")
    styles, figure = line_styles(sides), new_figure(max(2.8, 1 + 0.22 * len(sides)))
    levels, ranks = figure.subplots(1, 2)
    income = area_table(report.city)["median_income"]
    tenth, everyone = np.ceil(10 * income.rank(pct=True)), pd.Series("all", income.index)
    for row, (label, side) in enumerate(sides.items()):
        colour = styles[label]["color"]
        for level, value in side.segregation_by_income.items():  # type: ignore[union-attr]
            levels.plot(
                value, row, _INCOME_MARKERS[level], color=colour, fillstyle="none", markersize=4.5, mew=0.8
            )
        overall = segregation_by_group(side.segregation, everyone).item()
        levels.plot(overall, row, "o", color=colour, markersize=5.5)
        levels.annotate(
            f"{overall:.3f}", (1, row), (4, 0), ("axes fraction", "data"), "offset points", va="center"
        )
        by_tenth = segregation_by_group(side.segregation, tenth)
        ranks.plot(10 * by_tenth.index - 5, by_tenth, **styles[label])
    levels.set_yticks(range(len(sides)), sides)
    levels.set(ylim=(len(sides) - 0.4, -0.6), xlabel="Experienced segregation")
    levels.tick_params(axis="y", length=0)
    levels.spines["left"].set_visible(False)
    ranks.set(xlim=(0, 100), xlabel="Income percentile of the home zone", ylabel="Experienced segregation")
    for axes in (levels, ranks):
        axes.grid(axis="y")
    keys = {"All homes": Line2D([], [], linestyle="", marker="o", color=MUTED)} | {
        f"{level.capitalize()} income": Line2D(
            [], [], linestyle="", marker=marker, color=MUTED, fillstyle="none"
        )
        for level, marker in _INCOME_MARKERS.items()
    }
    title_panels((levels, ranks), ("By income level", "By income rank"))
    add_legend(figure, keys)
    return figure
