"""A report as one HTML page, with its pictures inside it."""

import base64
import io
import mimetypes
from collections import ChainMap, defaultdict
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from mesa_tima import viz
from mesa_tima.errors import TimaError
from mesa_tima.metrics.names import HEADLINE, LAWS
from mesa_tima.viz import changes, ranking
from mesa_tima.viz.activity import ALL, MOVES_DRAWN
from mesa_tima.viz.maps import visit_densities
from mesa_tima.viz.reports import OBSERVED, Report, city_name
from mesa_tima.viz.style import CATEGORY_NAMES, line_styles

if TYPE_CHECKING:
    from mesa_tima.viz.day_reports import DayReport

FORMAT_VERSION = 1
_N_BUSIEST = 8
_RASTERS = {"plot_moves": "jpeg", "plot_density_maps": "png", "plot_change_maps": "png"}
_JPEG = {"quality": 85, "subsampling": 0}


def _rendered(template: str, report: "Report | DayReport", **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(
        report=report,
        city=report.city,
        city_name=city_name(report.city),
        picture=lambda name: _picture(name, report),
        count=jinja2.utils.Namespace(figures=0, tables=0),
        version=version("mesa-tima"),
        format_version=FORMAT_VERSION,
        **values,
    )


def day_page(report: "DayReport") -> str:
    from mesa_tima.metrics import trial

    styles = line_styles([OBSERVED, *report.models])
    colours = {label: style["color"] for label, style in styles.items()}
    return _rendered("days.html.jinja", report, colours=colours, method=trial)


def html_page(report: Report) -> str:
    seeds = report.scores.index.unique("seed")
    return _rendered(
        "report.html.jinja",
        report,
        kind=report.records.kind if report.records else None,
        seeds=list(seeds),
        has_spread=len(report.scores) > len(report.entries),
        colours={label: style["color"] for label, style in line_styles(report.profiles).items()},
        headline=report.table(HEADLINE),
        laws=report.table(LAWS),
        descriptive=report.table(report.descriptive),
        best=ranking.best_models(report.scores),
        ranking=ranking,
        absent=_absent(report),
        density_level=lambda: visit_densities(report).index.name,
        change=report.pair and _change_table(report),
        busiest=_busiest(report),
        moves_drawn=MOVES_DRAWN,
    )


def _picture(name: str, report: "Report | DayReport") -> dict[str, str]:
    """A figure's `source` for an image tag, or the `reason` why the data gives none. Charts stay vectors."""
    try:
        figure = getattr(viz, name)(report)
    except TimaError as error:
        return {"reason": str(error)}
    kind = _RASTERS.get(name, "svg")
    content = small_png(figure) if kind == "png" else _saved(figure, kind)
    return {"source": f"data:{mimetypes.types_map[f'.{kind}']};base64,{base64.b64encode(content).decode()}"}


def _saved(figure: Figure, kind: str) -> bytes:
    options: dict[str, Any] = {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": _JPEG}
    with matplotlib.rc_context({"svg.hashsalt": "the same report gives the same bytes"}):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi="figure", **options)
    return buffer.getvalue()


def small_png(figure: Figure, n_colours: int = 256, **quantizer: Any) -> bytes:
    """A PNG with a palette, which is a third of the size."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.quantize(n_colours, **quantizer).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def _absent(report: Report) -> list[tuple[str, str]]:
    """The scores that the tables lack, grouped by the reason."""
    reasons = ChainMap(*(entry.result.scores.attrs["absent"] for entry in report.entries))
    sides = (
        {"": [*ranking.FIT, *report.descriptive], "observed_": report.descriptive}
        if report.records
        else {"": report.descriptive}
    )
    groups = defaultdict(list)
    for prefix, names in sides.items():
        for name in names:
            if prefix + name in reasons:
                groups[prefix, reasons[prefix + name]].append(name)
    return [
        ("the observed " * bool(prefix) + ranking.listed(names), why)
        for (prefix, why), names in groups.items()
    ]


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
