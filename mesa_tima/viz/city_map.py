"""A city at a glance: four maps on which a wrong join shows as holes or noise."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from mesa_tima.city import City, as_city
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
    """Map the population density, income level, largest racial group and places."""
    city = as_city(city)
    zones = city.zones
    basemap = Basemap(city)
    tallness = np.clip(basemap.tallness, 0.45, 1.3)
    figure = Figure((2 * PANEL_INCHES, 2 * PANEL_INCHES * tallness + 1.6), dpi=140, layout="constrained")
    figure.suptitle(textwrap.fill(city.summary.splitlines()[0], 120), parse_math=False)
    people, income, race, places = figure.subplots(2, 2).flat

    def fill(axes: Axes, title: str, colours: Any) -> None:
        basemap.fill(axes, colours)
        axes.set_title(title)

    def fill_classes(axes: Axes, title: str, classes: pd.Series, colours: Sequence[str]) -> None:
        fill(axes, title, to_rgba_array([*colours, BLANK])[classes.cat.codes])
        entries = dict(zip(classes.cat.categories, colours, strict=True)) if classes.notna().any() else {}
        _legend(axes, entries | ({"uninhabited or unknown": BLANK} if classes.isna().any() else {}))

    density = (zones.population / zones.land_km2.where(zones.land_km2 > 0)).where(zones.population > 0)
    low, high = density.fillna(density.median()).fillna(1).quantile([0.02, 0.98])
    scale = ScalarMappable(LogNorm(low / 1.1, high * 1.1), colormaps["magma_r"].with_extremes(bad=BLANK))
    fill(people, "Residents per km²", scale.to_rgba(density.to_numpy()))
    bar = figure.colorbar(scale, people.inset_axes((0.15, -0.05, 0.7, 0.025)), orientation="horizontal")
    bar.ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)),
        major_formatter=StrMethodFormatter("{x:,g}"),
        minor_formatter=NullFormatter(),
    )
    bar.ax.tick_params(labelsize="small")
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
    return figure


def _legend(axes: Axes, colours: dict[str, str]) -> None:
    handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
    axes.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=6, frameon=False,
        fontsize="small", handlelength=1, handletextpad=0.4, columnspacing=1,
    )  # fmt: skip
