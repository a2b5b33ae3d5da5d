"""A town small enough to work out by hand: four square block groups in a row, in two tracts."""

import geopandas as gpd
import pandas as pd
import shapely

import mesa_tima as mt

IDS = ["060371011101", "060371011102", "060371011201", "060371011202"]
WEST, SOUTH, SIDE = -118.30, 34.0, 0.01


def zones(ids=IDS, west=WEST, south=SOUTH):
    squares = [
        shapely.box(west + i * SIDE, south, west + (i + 1) * SIDE, south + SIDE) for i in range(len(ids))
    ]
    return gpd.GeoDataFrame({"GEOID": ids}, geometry=squares, crs=4326)


def census(**columns):
    return pd.DataFrame({"id": IDS, "population": [1200, 2400, 300, 0], **columns})


def acs():
    """Whole ACS tables in which a cell holds its own number, times 1 to 4 from zone to zone."""
    sizes = {"B01001": 49, "B02001": 10, "B15003": 25, "C24030": 55}
    cells = {f"{table}_{n:03}E": n for table, size in sizes.items() for n in range(1, size + 1)}
    cells |= {"B01001_001E": 1200, "B02001_001E": 1200}
    figures = pd.DataFrame([{cell: n * times for cell, n in cells.items()} for times in (1, 2, 3, 4)])
    return figures.assign(B15003_001E=900, B19013_001E=[250_001, -666_666_666, 2_499, 60_000], GEOID=IDS)


def places(count=4, west=WEST, south=SOUTH, **columns):
    """Places at the centres of the zones, in turn."""
    longitude = [round(west + (i % 4 + 0.5) * SIDE, 5) for i in range(count)]
    columns = columns or {"naics_code": ["722511", "445110", "611110", "541110"]}
    return pd.DataFrame({"latitude": south + 0.005, "longitude": longitude, **columns})


def town(**changes):
    return mt.City.from_files(**{"zones": zones(), "census": census(), "pois": places(), **changes})
