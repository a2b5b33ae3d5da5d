"""Two runs side by side, such as a routine week and a pandemic: by purpose, income group and map."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mesa_tima.city.areas import area_of_zone
from mesa_tima.errors import TimaError
from mesa_tima.metrics.activity import week
from mesa_tima.metrics.totals import ALL
from mesa_tima.viz.maps import draw_change_maps, map_level
from mesa_tima.viz.style import (
    CATEGORY_NAMES,
    PURPOSE_NAMES,
    add_legend,
    new_figure,
    percent_text,
    styled,
    title_panels,
)

if TYPE_CHECKING:
    from mesa_tima.viz.reports import Entry, Report

MEASURES = {
    "visits": "Visits",
    "home_percent": "Time at home (%)",
    "km": "Distance (km)",
    "explored": "New places",
    "segregation": "Segregation",
}
_DRAWN_BY_INCOME = ("visits", "explored", "km", "segregation")
_COLOURS = ("#a9b4c2", "#7b3294")


def weeks(report: Report) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a resident's week and experienced segregation by income level, for each of the two runs."""

    def of(entry: Entry) -> pd.DataFrame:
        table = entry.activity.by_income
        names = [f"experienced_segregation_{level}".removesuffix(f"_{ALL}") for level in table.index]
        return table.assign(segregation=entry.result.scores[names].to_numpy())

    first, second = _pair(report)
    return of(first), of(second)


def percent_change(before: float, after: float) -> str:
    """Write the change between two amounts as a percentage. It is empty if there was nothing before."""
    return percent_text(100 * (after / before - 1)) if before > 0 else ""


def change_table(report: Report) -> pd.DataFrame:
    """List each measure of a resident's week in the two runs, with its change, for each income level."""
    (first, second), (before, after) = _pair(report), weeks(report)
    names = [*MEASURES, *_purposes(before, after)]
    table = pd.DataFrame({"before": before[names].stack(future_stack=True)})
    table["after"] = after[names].stack(future_stack=True)
    table["change"] = table["after"] - table["before"]
    table["percent_change"] = 100 * table["change"] / table["before"].where(table["before"] > 0)
    table = table.rename(index={name: f"visits_{name}" for name in PURPOSE_NAMES}, level=1)
    table = table.rename_axis(["income", "measure"]).reset_index()
    table.insert(0, "from_run", first.label)
    table.insert(1, "to_run", second.label)
    return table


def change_cells(report: Report) -> pd.DataFrame:
    """Write the page's table: "before → after" and the change, by measure and income level."""
    before, after = weeks(report)

    def cells(name: str) -> list[tuple[str, str]]:
        digits = 3 if name == "segregation" else 1
        return [
            ("undefined" if pd.isna(x + y) else f"{x:.{digits}f} → {y:.{digits}f}", percent_change(x, y))
            for x, y in zip(before[name], after[name], strict=True)
        ]

    titles = MEASURES | {name: f"Visits: {title}" for name, title in _purposes(before, after).items()}
    columns = ["Everyone" if level == ALL else f"{level.capitalize()} income" for level in before.index]
    table = pd.DataFrame.from_dict({titles[name]: cells(name) for name in titles}, "index", columns=columns)
    return table[["Everyone", *columns[:-1]]]


def summary(report: Report) -> str:
    """Say in one sentence how a resident's week differs between the two runs."""
    (first, second), (before, after) = _pair(report), (table.loc[ALL] for table in weeks(report))

    def change(name: str) -> str:
        percent = percent_change(before[name], after[name])
        return f"from {before[name]:.1f} to {after[name]:.1f}" + (f" ({percent})" if percent else "")

    return (
        f"From {first.label} to {second.label}, a resident's visits in a week go {change('visits')}, their "
        f"kilometres {change('km')}, and their time at home from {before['home_percent']:.0f}% to "
        f"{after['home_percent']:.0f}%."
    )


@styled
def plot_change_by_category(report: Report) -> Figure:
    """Plot a resident's weekly visits for each purpose in two runs, and the change."""
    names = _purposes(*weeks(report))
    before, after = (table.loc[ALL, list(names)] for table in weeks(report))
    figure = _paired_bars(report, {"": (before.rename(lambda name: names[name].replace(", ", ",\n")), after)})
    figure.axes[0].set_ylabel("Visits per resident and week")
    return figure


@styled
def plot_change_by_income(report: Report) -> Figure:
    """Plot weekly visits, new places, distance and segregation in two runs, by the home's income level."""
    before, after = (
        table.rename(index=lambda level: level.capitalize().replace("Medium", "Mid"))
        for table in weeks(report)
    )
    panels = {
        MEASURES[name]: (before[name], after[name]) for name in _DRAWN_BY_INCOME if before[name].notna().any()
    }
    figure = _paired_bars(report, panels)
    title_panels(figure.axes, panels)
    for axes in figure.axes:
        axes.tick_params(axis="x", labelsize=7)
        axes.set_xlabel("Income of home zone")
    figure.axes[0].set_ylabel("Per resident and week")
    return figure


@styled
def plot_change_maps(report: Report) -> Figure:
    """Map the change from the first run to the second: in visits received, and in distance by home."""
    level, runs = map_level(report.city), _pair(report)
    area = area_of_zone(report.city, level)
    amounts = {
        f"Visits received, by {level}": [np.bincount(area, run.activity.by_zone) for run in runs],
        f"Distance travelled, by home {level}": [
            week(run.activity.by_home.groupby(area).sum())["km"].to_numpy() for run in runs
        ],
    }
    with np.errstate(all="ignore"):
        percents = {title: 100 * (after / before - 1)[area] for title, (before, after) in amounts.items()}
    return draw_change_maps(report.city, percents, f"Change from {runs[0].label} to {runs[1].label}")


def _pair(report: Report) -> tuple[Entry, Entry]:
    if report.pair is None:
        raise TimaError("A change needs exactly two runs: give [run, other], or report(run, other).")
    return report.pair


def _purposes(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, str]:
    """Return the titles of the six categories, and of the other purposes that either run has."""
    return {
        name: title
        for name, title in PURPOSE_NAMES.items()
        if name in CATEGORY_NAMES or before[name].any() or after[name].any()
    }


def _paired_bars(report: Report, panels: dict[str, tuple[pd.Series, pd.Series]]) -> Figure:
    figure = new_figure(2.5)
    for axes, (before, after) in zip(
        figure.subplots(1, len(panels), squeeze=False).flat, panels.values(), strict=True
    ):
        centres = np.arange(len(before))
        for offset, values, colour in zip((-0.19, 0.19), (before, after), _COLOURS, strict=True):
            axes.bar(centres + offset, values, 0.36, color=colour)
        for centre, values in enumerate(zip(before, after, strict=True)):
            axes.annotate(
                percent_change(*values), (centre, max(values)), (0, 2), textcoords="offset points",
                ha="center", size=7.5 if len(panels) == 1 else 6, color=_COLOURS[1], weight="bold",
            )  # fmt: skip
        axes.set_xticks(centres, before.index)
        axes.tick_params(axis="x", length=0)
        axes.margins(y=0.12)
        axes.grid(axis="y")
    add_legend(
        figure,
        {entry.label: Patch(color=colour) for entry, colour in zip(_pair(report), _COLOURS, strict=True)},
    )
    return figure
