"""A report as one HTML page, with its pictures inside it."""

import base64
import io
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from mesa_tima import viz
from mesa_tima.errors import TimaError
from mesa_tima.metrics.names import HEADLINE, LAWS
from mesa_tima.viz import changes, ranking
from mesa_tima.viz.activity import ALL, MOVES_DRAWN
from mesa_tima.viz.charts import laws_are_of_zones
from mesa_tima.viz.maps import visit_densities
from mesa_tima.viz.reports import Report, city_name
from mesa_tima.viz.style import CATEGORY_NAMES, line_styles

FORMAT_VERSION = 1
_N_BUSIEST = 10


def html_page(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    seeds = report.scores.index.unique("seed")
    return templates.get_template("report.html.jinja").render(
        report=report,
        city=report.city,
        city_name=city_name(report.city),
        kind=report.records.kind if report.records else None,
        seeds=list(seeds),
        has_spread=len(report.scores) > len(report.entries),
        picture=lambda name: _picture(getattr(viz, name), report),
        colours={label: style["color"] for label, style in line_styles(report.profiles).items()},
        headline=report.table(HEADLINE),
        laws=report.table(LAWS),
        descriptive=report.table(ranking.DESCRIPTIVE),
        best=ranking.best_models(report.scores),
        ranking=ranking,
        absent=_absent(report),
        laws_are_of_zones=laws_are_of_zones(report),
        density_level=lambda: visit_densities(report).index.name,
        change=report.pair and _change_table(report),
        busiest=_busiest(report),
        moves_drawn=MOVES_DRAWN,
        version=version("mesa-tima"),
        format_version=FORMAT_VERSION,
    )


def _picture(plot: Callable[[Report], Figure], report: Report) -> dict[str, str]:
    """A figure's `source` for an image tag, or the `reason` why the data gives none. Charts stay vectors."""
    try:
        figure = plot(report)
    except TimaError as error:
        return {"reason": str(error)}
    if any(axes.axison for axes in figure.axes):
        with matplotlib.rc_context({"svg.hashsalt": "the same report gives the same bytes"}):
            figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
        kind, content = "svg+xml", buffer.getvalue()
    else:
        kind, content = "png", small_png(figure)
    return {"source": f"data:image/{kind};base64,{base64.b64encode(content).decode()}"}


def small_png(figure: Figure, n_colours: int = 256) -> bytes:
    """A PNG with a palette, which is a third of the size."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.quantize(n_colours, Image.Quantize.FASTOCTREE).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def _absent(report: Report) -> dict[str, str]:
    """For each reason, the scores that it rules out."""
    wanted = ranking.TITLES if report.records else ranking.DESCRIPTIVE
    names: dict[str, list[str]] = {}
    for name in wanted:
        reasons = (entry.result.scores.attrs["absent"].get(name) for entry in report.entries)
        if reason := next(filter(None, reasons), None):
            names.setdefault(reason, []).append(name)
    return {reason: ranking.listed(metrics) for reason, metrics in names.items()}


def _change_table(report: Report) -> pd.DataFrame:
    before, after = changes.weeks(report)

    def cells(name: str) -> list[tuple[str, str]]:
        digits = 3 if name == "segregation" else 1
        pairs = zip(before[name], after[name], strict=True)
        return [
            (
                "undefined" if pd.isna(x + y) else f"{x:.{digits}f} → {y:.{digits}f}",
                changes.percent_change(x, y),
            )
            for x, y in pairs
        ]

    rows = {
        title: cells(name)
        for name, title in (CATEGORY_NAMES | changes.MEASURES | {"visits": "All visits"}).items()
    }
    columns = ["Everyone" if level == ALL else f"{level.capitalize()} income" for level in before.index]
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


def _busiest(report: Report) -> list[dict[str, Any]]:
    places = report.city.pois.assign(visits=report.entries[0].activity.by_place).query("visits > 0")
    top = places.nlargest(_N_BUSIEST, "visits")
    areas = report.city.zones.get("neighbourhood", report.city.zones["zone"]).fillna(
        report.city.zones["zone"]
    )
    area = areas.to_numpy()[top["zone"].cat.codes]
    return top.assign(area=area, category=top["category"].map(CATEGORY_NAMES)).to_dict("records")
