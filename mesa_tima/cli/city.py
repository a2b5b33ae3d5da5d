"""`mesa-tima city`: build a city from files, fetch one by name, or look at one."""

import math
from typing import TYPE_CHECKING, Annotated

from cyclopts import App

from mesa_tima import defaults
from mesa_tima.cli.options import SEVERAL, CityName, File, Output
from mesa_tima.cli.root import commands
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import atomic_output, resolve_path

if TYPE_CHECKING:
    from mesa_tima.city import City

city_commands = App(name="city", help="Build, fetch or show a city.")
commands.command(city_commands)


@city_commands.command
def build(
    *,
    zones: str,
    census: Annotated[list[str], SEVERAL],
    pois: str,
    crs: str | None = None,
    categories: File = None,
    output: Output,
) -> None:
    """Build a city from zones, census tables and places.

    Args:
        zones: Polygons with ids, in any map format.
        census: ACS tables, or a table of ids and populations. It may be repeated.
        pois: Places, with coordinates and kinds.
        crs: The coordinate system of files that state none, such as EPSG:2263.
        categories: A table of value and category that overrides ours.
        output: The folder to save the city in.
    """
    with output.claim("city.json", inputs=[zones, census, pois, categories]) as folder:
        from mesa_tima.city import City

        _save(City.from_files(zones, census, pois, crs=crs, categories=categories, name=folder.name), output)


@city_commands.command
def fetch(
    place: list[str], /, *, year: int = defaults.ACS_YEAR, categories: File = None, output: Output
) -> None:
    """Download a US city or county by name.

    Args:
        place: Such as "Orlando, FL" or "Cook County, IL". Several make one city.
        year: The last year of the five-year ACS.
        categories: A table of value and category that overrides ours.
        output: The folder to save the city in.
    """
    with output.claim("city.json", inputs=[categories]):
        from mesa_tima.city import City

        _save(City.fetch(place, year, categories=categories), output)


def _save(city: "City", output: Output) -> None:
    city.save(output.out, output.overwrite)
    print(city.summary)
    print(f"Saved in {output.out}. See it with: mesa-tima city show {output.out}")


@city_commands.command
def show(city: CityName, /, *, out: File = None, overwrite: bool = False) -> None:
    """Print a city's figures and draw its map.

    Args:
        city: A saved city, or "example".
        out: The map, as PNG, SVG or PDF. By default, map.png in the city's folder.
        overwrite: Replace that file if it exists.
    """
    from mesa_tima.city import as_city
    from mesa_tima.viz.city_map import plot_city

    shown = as_city(city)
    # Inside the city's folder the map is ours to redraw; anywhere else it must not replace a file unasked.
    overwrite = overwrite or (bool(shown.path) and not out)
    out = out or str(shown.path / "map.png" if shown.path else "example-map.png")
    if resolve_path(out).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise TimaError(f"{out} must end in .png, .svg or .pdf.")
    with atomic_output(out, overwrite) as draft:
        print(shown.summary)
        for section, rows in shown.describe().groupby("section", sort=False):
            print(f"\n{section.capitalize()}{'' if section == 'size' else ' (%)'}")
            for (_, row), value in rows.items():
                digits = 0 if row in ("population", "zones", "places") else 1
                print(f"  {row:<28}{'unknown' if math.isnan(value) else f'{value:,.{digits}f}':>12}")
        plot_city(shown).savefig(draft)
    print(f"\nThe map is {out}")
