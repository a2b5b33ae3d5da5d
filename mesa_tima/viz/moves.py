"""A long exposure of a run: every move leaves a faint trail of light."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter

from mesa_tima.city.points import point_coordinates
from mesa_tima.metrics.activity import Activity
from mesa_tima.viz.basemap import Basemap
from mesa_tima.viz.style import WIDTH_INCHES, new_figure, styled

if TYPE_CHECKING:
    from mesa_tima.viz.reports import Report

NIGHT, LAND, STARLIGHT = "#080c16", "#151d30", "#c3cad8"
# By the home's income level, then for homes without one.
INCOME_LIGHTS = {"Low": "#ff4f8b", "Medium": "#ffb340", "High": "#2fb8ff", "Unknown": "#ffc27a"}
_BEND = 0.18
_MAX_DOTS = 60  # a longer trail is so faint that its gaps do not show


@styled
def plot_moves(report: Report) -> Figure:
    """Draw a sample of the first run's moves, as trails coloured by the income level of the mover's home."""
    basemap, entry = Basemap(report.city), report.entries[0]
    height_inches = float(np.clip(WIDTH_INCHES * basemap.tallness, 3, 5.4))
    figure = new_figure(height_inches)
    figure.set_facecolor(NIGHT)
    axes = figure.subplots()
    n_rows = round(min(height_inches, WIDTH_INCHES * basemap.tallness) * figure.dpi)
    draw_moves(axes, basemap, entry.activity, n_rows)
    basemap.scale_bar(axes, STARLIGHT, 0.98, 0.02)
    is_present = np.bincount(_income(entry.activity), minlength=4) > 0
    keys = {
        f"{name} income": Line2D([], [], color=light)
        for name, light in np.array([*INCOME_LIGHTS.items()])[is_present]
    }
    legend = figure.legend(
        keys.values(), keys, loc="upper left", labelcolor=STARLIGHT, alignment="left", borderaxespad=1.2,
        title=f"Simulated moves: {entry.label}", title_fontproperties={"weight": "bold"},
    )  # fmt: skip
    legend.get_title().set_color("white")
    return figure


def draw_moves(axes: Axes, basemap: Basemap, activity: Activity, n_rows: int) -> None:
    """Draw the land and the trails over it, as an image that is `n_rows` pixels high."""
    basemap.fill(axes, to_rgba_array([LAND] * len(activity.city.zones)), edge=NIGHT)
    light = _exposure(activity, basemap, n_rows, max(1, round(n_rows / basemap.tallness)))
    light += 0.25 * gaussian_filter(light, (3, 3, 0))
    brightness = light.max(axis=2, keepdims=True)
    full = np.quantile(brightness[brightness > 0], 0.95) if brightness.any() else 1
    # Like film: faint trails keep their colour, and the busiest streets burn out to white.
    glow = -np.expm1(-1.7 * (brightness / full) ** 0.85)
    hue = (light / np.maximum(brightness, 1e-30)) ** 1.4
    colour = hue + (1 - hue) * -np.expm1(-brightness / (12 * full))
    extent = (basemap.west, basemap.east, basemap.south, basemap.north)
    axes.imshow(
        np.dstack([colour, glow]).clip(0, 1), extent=extent, origin="lower", aspect=basemap.stretch, zorder=2
    )


def _income(activity: Activity) -> np.ndarray:
    return activity.city.zones["income"].array.codes[activity.moves["home"]] % 4


def _exposure(activity: Activity, basemap: Basemap, n_rows: int, n_columns: int) -> np.ndarray:
    """Sum each pixel's red, green and blue light. A move bends to its right, and a long one is fainter."""
    city, moves = activity.city, activity.moves
    latitude, longitude = point_coordinates(city)
    points = n_columns * (basemap.unwrapped(longitude) - basemap.west) / (basemap.east - basemap.west)
    points = (points + 1j * n_rows * (latitude - basemap.south) / (basemap.north - basemap.south)).astype(
        np.complex64
    )
    start, span = points[moves["start"]], points[moves["end"]] - points[moves["start"]]
    length = np.abs(span)
    n_dots = np.ceil(length).astype(np.intp).clip(max=_MAX_DOTS)
    strength = (
        moves["weight"].to_numpy() * np.maximum(length / _MAX_DOTS, 1) / (length + n_rows / 100) ** 1.75
    )
    layer, rng = _income(activity).astype(np.intp) * n_rows, np.random.default_rng(0)
    light = np.zeros(4 * n_rows * n_columns)
    for rows in np.array_split(np.arange(len(moves)), 1 + n_dots.sum() // 2_000_000):
        move = np.repeat(rows, n_dots[rows])
        dot = np.arange(len(move)) - np.repeat(n_dots[rows].cumsum() - n_dots[rows], n_dots[rows])
        along = ((dot + rng.random(len(move))) / n_dots[move]).astype(np.float32)
        at = start[move] + span[move] * (along - 2j * _BEND * along * (1 - along))
        is_inside = (at.real >= 0) & (at.real < n_columns) & (at.imag >= 0) & (at.imag < n_rows)
        at, move = at[is_inside], move[is_inside]
        pixel = (layer[move] + at.imag.astype(np.intp)) * n_columns + at.real.astype(np.intp)
        light += np.bincount(pixel, strength[move], len(light))
    colours = to_rgba_array(list(INCOME_LIGHTS.values()))[:, :3]
    return gaussian_filter(
        (light.reshape(4, -1).T @ colours).reshape(n_rows, n_columns, 3).astype(np.float32), (0.45, 0.45, 0)
    )
