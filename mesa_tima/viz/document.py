"""What all reports share: one HTML page with its pictures inside it, and saving it with its tables."""

import base64
import io
import mimetypes
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import jinja2
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from mesa_tima.city import City
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, atomic_output
from mesa_tima.viz.files import claim_report

FORMAT_VERSION = 1
_JPEG = {"quality": 85, "subsampling": 0}


class BaseReport:
    """Saves a report of a city as a page and some files. A subclass says what is in them.

    Attributes:
        template: The file in this package that lays out the page.
        figures: The functions that the template may draw, by name, with the format of each picture.
        file_names: The files that may stand next to the page.
    """

    city: City
    template: ClassVar[str]
    figures: ClassVar[Mapping[Callable[[Any], Figure], str]]
    file_names: ClassVar[tuple[str, ...]]

    @property
    def city_name(self) -> str:
        """The city's name, marked if it is synthetic."""
        name = self.city.name
        return f"{name} (synthetic)" if self.city.synthetic and "synthetic" not in name.lower() else name

    def page_values(self) -> dict[str, Any]:
        """Return what the template needs besides the report itself."""
        raise NotImplementedError

    def file_contents(self) -> dict[str, bytes]:
        """Return the content of those `file_names` that this report has."""
        raise NotImplementedError

    def to_html(self) -> str:
        """Return the page, which opens offline and runs no script."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template(self.template).render(
            report=self,
            city=self.city,
            picture=self._picture,
            count=jinja2.utils.Namespace(figures=0, tables=0),
            version=version("mesa-tima"),
            format_version=FORMAT_VERSION,
            **self.page_values(),
        )

    def save(self, path: StrPath, overwrite: bool = False) -> Path:
        """Write report.html and the report's other files. Nothing else in the folder is touched.

        Args:
            path: A folder, or a name that ends in .html for the page alone.
            overwrite: Whether to replace an earlier report.

        Returns:
            The page's path.
        """
        with claim_report(path, overwrite, self.file_names) as (page, *others):
            contents = {page.name: self.to_html().encode()} | (self.file_contents() if others else {})
            # In reverse, so that a page never stands without its tables.
            for file in reversed([page, *others]):
                if file.name in contents:
                    with atomic_output(file, overwrite) as draft:
                        draft.write_bytes(contents[file.name])
                else:
                    file.unlink(missing_ok=True)  # an earlier report's, as the claim has checked
        return page

    def _picture(self, name: str) -> dict[str, str]:
        """Return a figure's `source` for an image tag, or the `reason` why the data gives none."""
        ((draw, kind),) = (item for item in self.figures.items() if item[0].__name__ == name)
        try:
            figure = draw(self)
        except TimaError as error:
            return {"reason": str(error)}
        content = base64.b64encode(small_png(figure) if kind == "png" else _saved(figure, kind))
        return {"source": f"data:{mimetypes.types_map[f'.{kind}']};base64,{content.decode()}"}


def small_png(figure: Figure, n_colours: int = 256, **quantizer: Any) -> bytes:
    """Return a figure as a PNG with a palette, which is a third of the usual size."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.quantize(n_colours, **quantizer).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def _saved(figure: Figure, kind: str) -> bytes:
    options: dict[str, Any] = {"metadata": {"Date": None}} if kind == "svg" else {"pil_kwargs": _JPEG}
    with matplotlib.rc_context({"svg.hashsalt": "the same report gives the same bytes"}):
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi="figure", **options)
    return buffer.getvalue()
