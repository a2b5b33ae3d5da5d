"""The block groups of a US city or county, from its name."""

import difflib
from typing import NamedTuple

import geopandas as gpd
import pygris.helpers

from mesa_tima.city.downloads import download
from mesa_tima.errors import TimaError

# Not through pygris, which asks again without limit when the server answers with a page.
TIGER_FILE = "https://www2.census.gov/geo/tiger/TIGER{year}/{folder}/tl_{year}_{state}_{layer}.zip"
CONNECTICUT = "09"
FIRST_PLANNING_REGION_YEAR = 2022
# These took the place of Connecticut's counties, and pygris does not list them.
PLANNING_REGIONS = {
    "Capitol Planning Region": "110",
    "Greater Bridgeport Planning Region": "120",
    "Lower Connecticut River Valley Planning Region": "130",
    "Naugatuck Valley Planning Region": "140",
    "Northeastern Connecticut Planning Region": "150",
    "Northwest Hills Planning Region": "160",
    "South Central Connecticut Planning Region": "170",
    "Southeastern Connecticut Planning Region": "180",
    "Western Connecticut Planning Region": "190",
}


class Area(NamedTuple):
    """A place as a user named it, and its state: by name, two-letter abbreviation and two-digit code."""

    name: str
    state_name: str
    state_abbreviation: str
    state_code: str


def parse_area(place: str) -> Area:
    """Split a text such as "Orlando, FL" into a place and its state."""
    name, _, state = (part.strip() for part in place.rpartition(","))
    codes = pygris.helpers.fips_codes()
    found = codes[(codes.state == state.upper()) | (codes.state_name.str.lower() == state.lower())]
    if not name or found.empty:
        raise TimaError(
            f'{place!r} is not a US place and its state, in quotes, such as "Orlando, FL". '
            "Elsewhere, use `mesa-tima city build`."
        )
    return Area(name, *found[["state_name", "state", "state_code"]].iloc[0])


def block_groups(area: Area, year: int) -> gpd.GeoDataFrame:
    """Download a county's block groups, or those whose internal point lies in a city or town."""
    counties = _counties(area, year)
    if codes := [code for name, code in counties if name.lower() == area.name.lower()]:
        zones = _tiger_layer("bg", area, year)
        zones = zones[zones.COUNTYFP.isin(codes)]
    else:
        outline = _town(area, year, [name for name, _ in counties])
        zones = _tiger_layer("bg", area, year)
        points = gpd.points_from_xy(zones.INTPTLON.astype(float), zones.INTPTLAT.astype(float))
        zones = zones[points.intersects(outline)]
    if zones.empty:
        raise TimaError(
            f"{area.name} has no block group of its own in {year}. Name a larger place around it."
        )
    return zones


def _counties(area: Area, year: int) -> list[tuple[str, str]]:
    """List the name and code of each county of the area's state in that year."""
    listed = pygris.helpers.fips_codes()
    listed = listed[listed.state_code == area.state_code]
    counties = list(zip(listed.county, listed.county_code, strict=True))
    if area.state_code != CONNECTICUT:
        return counties
    regions = list(PLANNING_REGIONS.items())
    current, other = (regions, counties) if year >= FIRST_PLANNING_REGION_YEAR else (counties, regions)
    if any(name.lower() == area.name.lower() for name, _ in other):
        raise TimaError(
            f"Planning regions took the place of Connecticut's counties in {FIRST_PLANNING_REGION_YEAR}, so "
            f"{year} has no {area.name}. Choose another year, or one of: "
            f"{', '.join(name for name, _ in current)}."
        )
    return current


def _town(area: Area, year: int, county_names: list[str]) -> object:
    towns = _tiger_layer("place", area, year)
    town = towns[towns[["NAME", "NAMELSAD", "GEOID"]].map(str.lower).eq(area.name.lower()).any(axis=1)]
    if len(town) > 1:
        options = ", ".join(town.NAMELSAD + " (" + town.GEOID + ")")
        raise TimaError(f"{area.name!r} could be {options}. Give the full name or the number in its place.")
    if town.empty:
        names = [*towns.NAME, *county_names]
        near = [known for known in names if area.name.lower() in known.lower()]
        near = near[:5] or difflib.get_close_matches(area.name.title(), names)
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise TimaError(f"{area.state_name} has no city or county named {area.name!r}.{hint}")
    return town.geometry.iloc[0]


def _tiger_layer(layer: str, area: Area, year: int) -> gpd.GeoDataFrame:
    url = TIGER_FILE.format(year=year, folder=layer.upper(), state=area.state_code, layer=layer)
    return gpd.read_file(download(url))
