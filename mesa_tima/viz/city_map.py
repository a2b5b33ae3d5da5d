"""A city at a glance: maps on which a wrong join shows as holes or noise."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from mesa_tima.city import City, as_city
from mesa_tima.city.description import in_three_groups
from mesa_tima.files.outputs import StrPath
from mesa_tima.viz.basemap import BLANK, Basemap
from mesa_tima.viz.style import INTENT_COLOURS
from mesa_tima.vocabulary import CATEGORIES

INCOME_COLOURS = ("#d9f0a3", "#5db96b", "#00562f")
RACE_COLOURS = ("#56b4e9", "#e69f00", "#9467bd")
CATEGORY_COLOURS = tuple(INTENT_COLOURS[category] for category in CATEGORIES)
PANEL_INCHES = 5.5
MAX_DOTS = 150_000


def plot_city(city: City | StrPath) -> Figure:
    """Map a city's density, income level, largest racial group and places, and what it has of the rest.

    Args:
        city: A City, or the folder of a saved one.

    Returns:
        A figure with those four maps. It has another for jobs and schools, and one for the size of
        households or else the share of children, if the city has these.
    """
    city = as_city(city)
    zones = city.zones
    basemap = Basemap(city)
    at_home = _home_figure(city)
    has_workplaces = city.jobs is not None or city.schools is not None
    n_panels = 4 + has_workplaces + (at_home is not None)
    n_columns = math.ceil(n_panels / 2)
    tallness = np.clip(basemap.tallness, 0.45, 1.3)
    inches = (n_columns * PANEL_INCHES, 2 * PANEL_INCHES * tallness + 1.6)
    figure = Figure(inches, dpi=140, layout=ConstrainedLayoutEngine(rect=(0, 0.015, 1, 0.985)))
    figure.suptitle(textwrap.fill(city.summary.splitlines()[0], 120), parse_math=False)
    people, income, race, places, *others = (figure.add_subplot(2, n_columns, i + 1) for i in range(n_panels))

    def fill(axes: Axes, title: str, colours: Any) -> None:
        basemap.fill(axes, colours)
        axes.set_title(title)

    def fill_classes(axes: Axes, title: str, classes: pd.Series, colours: Sequence[str]) -> None:
        fill(axes, title, to_rgba_array([*colours, BLANK])[classes.cat.codes])
        entries = dict(zip(classes.cat.categories, colours, strict=True)) if classes.notna().any() else {}
        _legend(axes, entries | ({"uninhabited or unknown": BLANK} if classes.isna().any() else {}))

    def fill_figures(axes: Axes, title: str, figures: pd.Series, colours: str, is_log: bool = False) -> None:
        low, high = figures.fillna(figures.median()).fillna(1).quantile([0.02, 0.98])
        norm = (LogNorm if is_log else Normalize)(low / 1.1, high * 1.1)
        scale = ScalarMappable(norm, colormaps[colours].with_extremes(bad=BLANK))
        fill(axes, title, scale.to_rgba(figures.to_numpy()))
        bar = figure.colorbar(scale, axes.inset_axes((0.15, -0.05, 0.7, 0.025)), orientation="horizontal")
        bar.ax.tick_params(labelsize="small")
        if is_log:
            bar.ax.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)),
                major_formatter=StrMethodFormatter("{x:,g}"),
                minor_formatter=NullFormatter(),
            )

    def per_km2(counts: pd.Series) -> pd.Series:
        return (counts / zones.land_km2.where(zones.land_km2 > 0)).where(counts > 0)

    fill_figures(people, "Residents per km²", per_km2(zones.population), "magma_r", is_log=True)
    basemap.scale_bar(people)
    fill_classes(income, "Income level", zones.income, INCOME_COLOURS)
    fill_classes(race, "Largest racial group", zones.race, RACE_COLOURS)

    # Shuffled, or the category that comes last in the file would hide the others.
    dots = city.pois.sample(min(len(city.pois), MAX_DOTS), random_state=0)
    title = "Places" if len(dots) == len(city.pois) else f"Places (a sample of {MAX_DOTS:,})"
    fill(places, title, to_rgba_array([BLANK] * len(zones)))
    size = np.clip(20_000 / len(dots), 0.8, 30)
    colours = to_rgba_array(CATEGORY_COLOURS)[dots.category.cat.codes]
    places.scatter(
        basemap.unwrapped(dots.longitude), dots.latitude, size, colours, linewidths=0, rasterized=True
    )
    _legend(places, dict(zip(dots.category.cat.categories, CATEGORY_COLOURS, strict=True)))

    if has_workplaces:
        if city.jobs is None:
            fill(others[0], "Schools", to_rgba_array([BLANK] * len(zones)))
        else:
            title = "Jobs per km²" if city.schools is None else "Jobs per km², and schools as dots"
            fill_figures(others[0], title, per_km2(city.jobs["jobs"]), "YlOrRd", is_log=True)
        if (schools := city.schools) is not None:
            size = np.clip(3_000 / max(len(schools), 1), 1, 12)
            others[0].scatter(
                basemap.unwrapped(schools.longitude), schools.latitude, size, "navy", linewidths=0
            )
    if at_home is not None:
        fill_figures(others[-1], str(at_home.name), at_home, "viridis_r")
    return figure


def _home_figure(city: City) -> pd.Series | None:
    """Return each zone's people per household, or else its percentage of children, named for a title."""
    if city.households is not None and "households" in city.households:
        people = city.households.get("household_population", city.zones.population)
        n_households = city.households["households"]
        return (people / n_households.where(n_households > 0)).rename("People per household")
    if city.ages is None:
        return None
    by_age = pd.DataFrame(in_three_groups(city.ages).sum(axis=1))
    return (100 * by_age[0] / by_age.sum(axis=1)).rename("Residents under 18 (%)")


def _legend(axes: Axes, colours: dict[str, str]) -> None:
    handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
    axes.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6, frameon=False,
        fontsize="small", handlelength=1, handletextpad=0.4, columnspacing=1,
    )  # fmt: skip
