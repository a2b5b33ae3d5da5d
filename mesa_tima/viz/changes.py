"""Two runs side by side, such as a routine week and a pandemic: by category, income group and map."""

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mesa_tima.errors import TimaError
from mesa_tima.metrics.areas import area_of_zone
from mesa_tima.viz.activity import ALL, week
from mesa_tima.viz.basemap import BLANK
from mesa_tima.viz.maps import map_level, map_panels
from mesa_tima.viz.reports import Entry, Report
from mesa_tima.viz.style import CATEGORY_NAMES, add_legend, new_figure, plot, title_panels

MEASURES = {"visits": "Visits", "explored": "New places", "km": "Distance (km)", "segregation": "Segregation"}
_COLOURS = ("#a9b4c2", "#7b3294")
_CHANGE_EDGES = (-0.75, -0.5, -0.15, 0.15, 0.5, 1.0)
_CHANGE_COLOURS = ("#173f73", "#4b8cc2", "#b3d3e8", "#f7f3e8", "#fdc58a", "#e8743b", "#a32015")


def weeks(report: Report) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each of the two runs, a resident's week and experienced segregation by income level."""

    def of(entry: Entry) -> pd.DataFrame:
        table = entry.activity.by_income
        names = [f"experienced_segregation_{level}".removesuffix(f"_{ALL}") for level in table.index]
        return table.assign(segregation=entry.result.scores[names].to_numpy())

    first, second = _pair(report)
    return of(first), of(second)


def percent_change(before: float, after: float) -> str:
    if not (before > 0 and after >= 0):
        return ""
    percent = round(100 * (after / before - 1))
    return f"{percent:+}%".replace("-", "−") if percent else "0%"


@plot
def plot_change_by_category(report: Report) -> Figure:
    """A resident's weekly visits to each category in two runs, and the change."""
    before, after = (table.loc[ALL, list(CATEGORY_NAMES)] for table in weeks(report))
    figure = _paired_bars(report, {"": (before.rename(CATEGORY_NAMES), after)})
    figure.axes[0].set_ylabel("Visits per resident and week")
    return figure


@plot
def plot_change_by_income(report: Report) -> Figure:
    """Weekly visits, new places, distance and segregation in two runs, by the home's income level."""
    before, after = (
        table.rename(index=lambda level: level.capitalize().replace("Medium", "Mid"))
        for table in weeks(report)
    )
    panels = {
        title: (before[name], after[name]) for name, title in MEASURES.items() if before[name].notna().any()
    }
    figure = _paired_bars(report, panels)
    title_panels(figure.axes, panels)
    for axes in figure.axes:
        axes.tick_params(axis="x", labelsize=7)
        axes.set_xlabel("Income of home zone")
    figure.axes[0].set_ylabel("Per resident and week")
    return figure


@plot
def plot_change_maps(report: Report) -> Figure:
    """From the first run to the second: the change in visits received, and in distance travelled by home."""
    city, level = report.city, map_level(report.city)
    area = area_of_zone(city, level)
    activities = [entry.activity for entry in _pair(report)]
    place_area = area[city.pois["zone"].cat.codes]
    maps = {
        f"Visits received, by {level}": [
            np.bincount(place_area, each.by_place, area.max() + 1) for each in activities
        ],
        f"Distance travelled, by home {level}": [
            week(each.by_home.groupby(area).sum())["km"].to_numpy() for each in activities
        ],
    }
    figure, panels, basemap = map_panels(city, len(maps))
    palette = to_rgba_array([*_CHANGE_COLOURS, BLANK])
    for axes, (before, after) in zip(panels, maps.values(), strict=True):
        with np.errstate(all="ignore"):
            change = after / before - 1
        basemap.fill(
            axes, palette[np.where(np.isnan(change), -1, np.searchsorted(_CHANGE_EDGES, change))[area]]
        )
    basemap.scale_bar(panels[0])
    title_panels(panels, maps)
    scale = ScalarMappable(Normalize(0, len(_CHANGE_COLOURS)), ListedColormap(_CHANGE_COLOURS))
    bar = figure.colorbar(scale, ax=panels, location="bottom", shrink=0.6, aspect=40, pad=0.02)
    bar.set_ticks(range(1, len(_CHANGE_COLOURS)), labels=[percent_change(1, 1 + x) for x in _CHANGE_EDGES])
    bar.set_label("Change from {} to {}".format(*(entry.label for entry in _pair(report))))
    bar.outline.set_visible(False)
    return figure


def _pair(report: Report) -> tuple[Entry, Entry]:
    if report.pair is None:
        raise TimaError("This figure needs exactly two runs: give it [run, other], or report(run, other).")
    return report.pair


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
                ha="center", size=7.5 if len(panels) == 1 else 6.5, color=_COLOURS[1], weight="bold",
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
