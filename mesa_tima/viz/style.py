"""One look for every figure: a journal's full width, in colours and dashes that survive grey print."""

import functools
import io
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from mesa_tima.metrics.names import OBSERVED

WIDTH_INCHES = 7.2
INK, MUTED, GRID = "#1c1f24", "#666b73", "#e4e6ea"
CATEGORY_NAMES = {
    "retail": "Retail, trade",
    "other": "Other",
    "education": "Education",
    "health": "Health care",
    "arts": "Arts, recreation",
    "food": "Food, lodging",
}
PURPOSE_NAMES = {"work": "Work", "school": "School", **CATEGORY_NAMES, "visit": "Others' homes"}
# In the order of `vocabulary.STAY_INTENTS`. Mid-tones, which read on a dark map and on a white page alike.
INTENT_COLOURS = {
    "home": "#8492a6",
    "work": "#14c2cc",
    "retail": "#3d9df2",
    "other": "#f97316",
    "education": "#1a9a62",
    "health": "#e8579e",
    "arts": "#e0b000",
    "food": "#9d7bf5",
    "school": "#9bd34a",
    "visit": "#b5764a",
}
RC: dict[Any, Any] = {
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a user's label is a dollar
    "text.usetex": False,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    **{f"{axis}tick.{size}.width": 0.5 for axis in "xy" for size in ("major", "minor")},
    **{f"{axis}tick.labelsize": 7.5 for axis in "xy"},
}
_LINES: dict[str, dict[str, Any]] = {
    OBSERVED: {"color": INK, "linestyle": "-", "linewidth": 2.2, "zorder": 2},
    "TIMA": {"color": "#0072b2", "linestyle": "-", "linewidth": 1.7, "zorder": 4},
    "TIMA (calibrated)": {"color": "#56b4e9", "linestyle": "-", "linewidth": 1.3, "zorder": 5},
    "d-EPR": {"color": "#d55e00", "linestyle": (0, (5, 1.5)), "zorder": 3},
    "EPR": {"color": "#009e73", "linestyle": (0, (4, 1.2, 1, 1.2)), "zorder": 3},
    "Social-EPR": {"color": "#cc79a7", "linestyle": (0, (2.5, 2.5)), "zorder": 3},
    "Gravity": {"color": "#e69f00", "linestyle": (0, (1, 1.2)), "zorder": 3},
    "GAMS": {"color": "#d55e00", "linestyle": "-", "linewidth": 1.7, "zorder": 5},
    "TIMA with a clock": {"color": "#0072b2", "linestyle": "-", "zorder": 4},
    "TimeGeo": {"color": "#009e73", "linestyle": (0, (4, 1.2, 1, 1.2)), "zorder": 3},
    "Nearest template": {"color": "#e69f00", "linestyle": (0, (5, 1.5)), "zorder": 3},
    "CoPB": {"color": "#cc79a7", "linestyle": (0, (2.5, 2.5)), "zorder": 3},
    "LLMob": {"color": "#7b52ab", "linestyle": (0, (1, 1.2)), "zorder": 3},
}
_OTHER_LINES = [
    {"color": colour, "linestyle": dashes, "zorder": 3}
    for colour, dashes in zip(
        ("#0072b2", "#d55e00", "#009e73", "#7b52ab", "#cc79a7", "#e69f00", "#8c564b", "#56b4e9", "#7f7f7f"),
        itertools.cycle(("-", "--", "-.", ":")),
    )
]


class Picture(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=120)
        return buffer.getvalue()


def percent_text(percent: float, decimals: int | None = None) -> str:
    """Write a change such as +12% or −0.4%, by default with a decimal below 10. An undefined one is empty."""
    if not math.isfinite(percent):
        return ""
    if decimals is None:
        decimals = 0 if abs(percent) >= 9.95 else 1
    if 0.005 <= abs(percent) < 0.1:
        decimals = 2
    return f"{percent:+.{decimals}f}%".replace("-", "−") if abs(percent) >= 0.005 else "0%"


def styled[ReportT](draw: Callable[[ReportT], Figure]) -> Callable[[ReportT], Figure]:
    """Decorate a function that draws a report, so that it has this look and marks a synthetic city."""

    @functools.wraps(draw)
    def drawn(report: Any) -> Figure:
        with matplotlib.rc_context(RC):
            figure = draw(report)
            if report.city.synthetic:
                figure.supxlabel(
                    "Synthetic city: not a real place", x=0.995, ha="right", size=6.5, color=MUTED
                )
        return figure

    return drawn


def new_figure(height_inches: float, width_inches: float = WIDTH_INCHES) -> Figure:
    """Make an empty figure that lays out its panels by itself."""
    figure = Picture((width_inches, height_inches), dpi=200, layout="constrained")
    figure.get_layout_engine().set(wspace=0.05, hspace=0.05)  # type: ignore[union-attr, call-arg]
    return figure


def line_styles(labels: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the arguments of a line for each label. A shipped model has the same line in every figure."""
    labels = list(labels)
    taken = {_LINES[label]["color"] for label in labels if label in _LINES}
    spare = itertools.cycle(line for line in _OTHER_LINES if line["color"] not in taken)
    return {label: _LINES.get(label) or next(spare) for label in labels}


def add_legend(figure: Figure, handles: Mapping[str, Artist], handlelength: float = 2.2) -> None:
    """Add one legend above all panels, in as few rows as fit."""
    for n_rows in range(1, len(handles) + 1):
        legend = figure.legend(
            handles.values(), handles, loc="outside upper center", ncols=math.ceil(len(handles) / n_rows),
            columnspacing=1.2, handletextpad=0.5, handlelength=handlelength, fontsize=7.5,
        )  # fmt: skip
        if n_rows == len(handles) or legend.get_window_extent().width <= figure.bbox.width:
            return
        legend.remove()


def add_line_legend(figure: Figure, styles: Mapping[str, dict[str, Any]]) -> None:
    """Add a legend of the lines that `line_styles` gave."""
    add_legend(figure, {label: Line2D([], [], **style) for label, style in styles.items()})


def title_panels(panels: Sequence[Axes], titles: Iterable[str]) -> None:
    """Title the panels, and letter them from a."""
    for letter, axes, title in zip("abcdefgh", panels, titles, strict=False):
        axes.set_title(f"{letter}  {title}", weight="bold")


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, such as 0.01 and 100."""
    axis.set(
        major_locator=LogLocator(numticks=12),
        major_formatter=lambda value, _: np.format_float_positional(value, 3, fractional=False, trim="-"),
        minor_formatter=NullFormatter(),
    )
