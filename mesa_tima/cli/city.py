"""`mesa-tima city`: build a city from files, fetch one by name, or look at one."""

import itertools
import math
from pathlib import Path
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

# Each format's field for the program that made the file, by which a map is known as ours.
_MAKER_FIELDS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
_MAKER = "mesa-tima city show"


@city_commands.command
def build(
    *,
    zones: str,
    census: Annotated[list[str], SEVERAL],
    pois: str,
    households: Annotated[list[str] | None, SEVERAL] = None,
    jobs: File = None,
    schools: File = None,
    crs: str | None = None,
    categories: File = None,
    output: Output,
) -> None:
    """Build a city from zones, census tables and places.

    Args:
        zones: Polygons with ids, in any map format.
        census: ACS tables, or a table of ids and populations. It may be repeated.
        pois: Places, with coordinates and kinds.
        households: Households by zone or tract, in plain columns or as ACS tables. It may be repeated.
        jobs: Jobs by zone, tract or block, in plain columns or from LODES.
        schools: Schools, with coordinates and enrolment by grade.
        crs: The coordinate system of files that state none, such as EPSG:2263.
        categories: A table of value and category that overrides ours.
        output: The folder to save the city in.
    """
    inputs = [zones, *census, pois, *(households or ()), jobs, schools, categories]
    with output.claim("city.json", inputs=inputs) as folder:
        from mesa_tima.city import City

        city = City.from_files(
            zones,
            census,
            pois,
            households=households,
            jobs=jobs,
            schools=schools,
            crs=crs,
            categories=categories,
            name=folder.name,
        )
        _save(city, output)


@city_commands.command
def fetch(
    place: list[str], /, *, year: int = defaults.ACS_YEAR, categories: File = None, output: Output
) -> None:
    """Download a US city or county by name.

    Args:
        place: Such as "Orlando, FL" or "Cook County, IL". Several make one city.
        year: The last year of the five-year ACS. To score against SafeGraph's visits, which
            are in the block groups of 2010, ask for 2019.
        categories: A table of value and category that overrides ours.
        output: The folder to save the city in.
    """
    with output.claim("city.json", inputs=[categories]):
        from mesa_tima.city import City

        _save(City.fetch(place, year, categories=categories), output)


def _save(city: City, output: Output) -> None:
    city.save(output.out, output.overwrite)
    _print_summary(city)
    print(f"Saved in {output.out}. See it with: mesa-tima city show {output.out}")


def _print_summary(city: City) -> None:
    from mesa_tima.population import population_notes

    print(city.summary)
    print("\n  ".join(["Residents of day models", *population_notes(city)]))


@city_commands.command
def show(city: CityName, /, *, out: File = None, overwrite: bool = False) -> None:
    """Print a city's figures and draw its map.

    Args:
        city: A saved city, or "example".
        out: The map, as PNG, SVG or PDF. By default, map.png in the city's folder.
        overwrite: Replace an earlier map there.
    """
    from mesa_tima.city import as_city
    from mesa_tima.viz.city_map import plot_city

    shown = as_city(city)
    if out is None:
        out, overwrite = _default_map(shown.path / "map" if shown.path else Path("example-map")), True
    if (suffix := resolve_path(out).suffix.lower()) not in _MAKER_FIELDS:
        raise TimaError(f"{out} must end in .png, .svg or .pdf.")
    with atomic_output(out, overwrite, is_ours=_is_our_map) as draft:
        _print_summary(shown)
        for section, rows in shown.describe().groupby("section", sort=False):
            print(f"\n{section.capitalize()}{'' if section == 'size' else ' (%)'}")
            for (_, row), value in rows.items():
                digits = 0 if row in ("population", "zones", "places") else 1
                print(f"  {row:<28}{'unknown' if math.isnan(value) else f'{value:,.{digits}f}':>12}")
        plot_city(shown).savefig(draft, metadata={_MAKER_FIELDS[suffix]: _MAKER})
    print(f"\nThe map is {out}")


def _is_our_map(path: Path) -> bool:
    return path.is_file() and _MAKER.encode() in path.read_bytes()


def _default_map(stem: Path) -> str:
    """Name the map `stem`.png, or `stem`-2.png and so on while that is someone else's file."""
    numbered = (Path(f"{stem}-{number}.png") for number in itertools.count(2))
    paths = itertools.chain([Path(f"{stem}.png")], numbered)
    return str(next(path for path in paths if not path.exists() or _is_our_map(path)))
