"""`mesa-tima city`: build a city from files, fetch one by name, or look at one."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_tima.cli import Commands, add_output
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import atomic_output, check_output

if TYPE_CHECKING:
    from mesa_tima.city import City


def register(commands: Commands) -> None:
    city = commands.add_parser("city", help="build, fetch or show a city")
    actions = city.add_subparsers(title="commands", metavar="COMMAND", required=True)

    build = actions.add_parser("build", help="build a city from zones, census tables and places")
    build.add_argument("--zones", metavar="FILE", required=True, help="polygons with ids, in any map format")
    build.add_argument(
        "--census",
        metavar="FILE",
        required=True,
        nargs="+",
        action="extend",
        help="ACS tables, or a table of ids and populations; may be repeated",
    )
    build.add_argument("--pois", metavar="FILE", required=True, help="places, with coordinates and kinds")
    build.add_argument("--crs", help="coordinate system of files that state none, such as EPSG:2263")
    build.set_defaults(handler=_build)

    fetch = actions.add_parser("fetch", help="download a US city or county by name")
    fetch.add_argument(
        "place",
        metavar="PLACE",
        nargs="+",
        help='such as "Orlando, FL" or "Cook County, IL"; several make one city',
    )
    fetch.add_argument("--year", type=int, help="last year of the five-year ACS (default: 2024)")
    fetch.set_defaults(handler=_fetch)

    for parser in (build, fetch):
        parser.add_argument(
            "--categories", metavar="FILE", help="table of value,category that overrides ours"
        )
        add_output(parser, "CITY", "folder to save the city in")

    show = actions.add_parser("show", help="print a city's figures and draw its map")
    show.add_argument("city", metavar="CITY", help='a saved city, or "example"')
    show.add_argument("--out", metavar="FILE", help="the map, as PNG, SVG or PDF (default: CITY/map.png)")
    show.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    show.set_defaults(handler=_show)


def _build(arguments: argparse.Namespace) -> None:
    check_output(arguments.out, arguments.overwrite, "city.json")
    from mesa_tima.city import City

    city = City.from_files(
        arguments.zones,
        arguments.census,
        arguments.pois,
        crs=arguments.crs,
        categories=arguments.categories,
        name=Path(arguments.out).resolve().name,
    )
    _save(city, arguments)


def _fetch(arguments: argparse.Namespace) -> None:
    check_output(arguments.out, arguments.overwrite, "city.json")
    from mesa_tima.city.model import ACS_YEAR, City

    city = City.fetch(arguments.place, arguments.year or ACS_YEAR, categories=arguments.categories)
    _save(city, arguments)


def _save(city: "City", arguments: argparse.Namespace) -> None:
    city.save(arguments.out, arguments.overwrite)
    print(city.summary)
    print(f"Saved in {arguments.out}. See it with: mesa-tima city show {arguments.out}")


def _show(arguments: argparse.Namespace) -> None:
    from mesa_tima.city import as_city
    from mesa_tima.viz.city_map import plot_city

    city = as_city(arguments.city)
    # Inside the city's folder the map is ours to redraw; anywhere else it must not replace a file unasked.
    out = Path(arguments.out or (city.path / "map.png" if city.path else "example-map.png"))
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise TimaError(f"{out} must end in .png, .svg or .pdf.")
    overwrite = arguments.overwrite or (bool(city.path) and not arguments.out)
    check_output(out, overwrite)
    print(city.summary)
    for section, rows in city.describe().groupby("section", sort=False):
        print(f"\n{section.capitalize()}{'' if section == 'size' else ' (%)'}")
        for (_, row), value in rows.items():
            digits = 0 if row in ("population", "zones", "places") else 1
            print(f"  {row:<28}{'unknown' if math.isnan(value) else f'{value:,.{digits}f}':>12}")
    with atomic_output(out, overwrite) as draft:
        plot_city(city).savefig(draft)
    print(f"\nThe map is {out}")
