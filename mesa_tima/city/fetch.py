"""A US city from its name: TIGER/Line boundaries, the ACS of the same year, and Overture's places."""

import contextlib
import difflib
import hashlib
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
from tqdm import tqdm

from mesa_tima.city.build import MAX_PLACES, build_city
from mesa_tima.city.categorise import read_mapping
from mesa_tima.city.census import ACS_CELLS
from mesa_tima.city.places import COLUMNS
from mesa_tima.city.shapes import WGS84
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import atomic_output
from mesa_tima.files.tables import Source

try:
    import overturemaps.core
    import platformdirs
    import pygris.helpers
    import requests
except ImportError as error:
    raise TimaError(f"Fetching a city needs {error.name}: pip install '.[fetch]'") from None

ACS_API = "https://api.census.gov/data/{year}/acs/acs5"
ACS_SUMMARY_FILE = (
    "https://www2.census.gov/programs-surveys/acs/summary_file/{year}/table-based-SF/data/5YRData/"
    "acsdt5y{year}-{table}.dat"
)
KEY_ADVICE = "Get a free key at https://api.census.gov/data/key_signup.html and set CENSUS_API_KEY."
FIRST_API_YEAR = 2013  # with block groups
FIRST_SUMMARY_FILE_YEAR = 2021  # with one file for each table
TIMEOUT_S = 120
# B01001 has the population too. Each table fits the API's limit of 50 variables a request.
TABLES = ("B01001", "B02001", "B15003", "B19013", "C24030")


def fetch_fields(places: Sequence[str], year: int, categories: Source | None) -> dict[str, Any]:
    """Download US places, and return the fields of a City. See `City.fetch`."""
    key = os.environ.get("CENSUS_API_KEY", "").strip()
    if year < FIRST_API_YEAR:
        raise TimaError(f"The ACS has block groups from {FIRST_API_YEAR} on, not for {year}.")
    if not key and year < FIRST_SUMMARY_FILE_YEAR:
        raise TimaError(f"Years before {FIRST_SUMMARY_FILE_YEAR} come from the Census API. {KEY_ADVICE}")
    if categories is not None:
        read_mapping(categories)  # a mistake in it should not wait for the downloads
    areas = [_name_and_state(place) for place in places]
    cache = Path(platformdirs.user_cache_dir("mesa-tima")) / "fetch"

    with _step(f"the {year} boundaries"), contextlib.redirect_stdout(io.StringIO()):
        zones = pd.concat([_block_groups(name, state, year) for name, state in areas])
        zones = zones.drop_duplicates("GEOID").to_crs(WGS84)
    with _step(f"the {year} five-year ACS"):
        if key:
            requested = [(table, county) for county in sorted(set(zones.GEOID.str[:5])) for table in TABLES]
            census = [
                _api_table(table, county, year, key, cache) for table, county in tqdm(requested, disable=None)
            ]
        else:
            census = [_summary_file(table, year, cache) for table in TABLES]
    with _step("Overture's places"):
        pois, release = _overture_places(tuple(map(float, zones.total_bounds.round(6))), cache)

    fields = build_city(zones, census, pois, categories=categories)
    bureau = "U.S. Census Bureau"
    sources = [
        ("Zones", f"{bureau}, TIGER/Line {year}", "public domain"),
        ("Census", f"{bureau}, American Community Survey {year - 4}–{year}", "public domain"),
        (
            "Places",
            f"Overture Maps Foundation, release {release}",
            "CDLA Permissive 2.0; in part Apache 2.0, © Foursquare, and CC0",
        ),
    ]
    # The downloads cover whole counties or the nation, so the rows left out of them are no news.
    notes = [note for note in fields["notes"] if not note.startswith("Read ") and "match no zone" not in note]
    credits = [dict(zip(("content", "source", "licence"), source, strict=True)) for source in sources]
    return fields | {"name": " + ".join(places), "notes": notes, "sources": credits}


@contextlib.contextmanager
def _step(what: str) -> Iterator[None]:
    print(f"Getting {what}", file=sys.stderr)
    try:
        yield
    except TimaError:
        raise
    except Exception as error:  # pygris and overturemaps raise every kind, even bare Exception
        # A failed request's text holds its address, and so the key.
        reason = type(error).__name__ if isinstance(error, requests.RequestException) else str(error)
        raise TimaError(
            f"Could not get {what}: {reason}. What was downloaded is kept for the next try."
        ) from None


def _name_and_state(place: str) -> tuple[str, str]:
    name, _, state = (part.strip() for part in place.rpartition(","))
    codes = pygris.helpers.fips_codes()
    found = codes[(codes.state == state.upper()) | (codes.state_name.str.lower() == state.lower())]
    if not name or found.empty:
        raise TimaError(
            f'{place!r} is not a US place and its state, in quotes, such as "Orlando, FL". '
            "Elsewhere, use `mesa-tima city build`."
        )
    return name, found.state_code.iloc[0]


def _block_groups(name: str, state: str, year: int) -> gpd.GeoDataFrame:
    """A county's block groups, or those whose internal point lies in a city or town."""
    counties = pygris.helpers.fips_codes().query("state_code == @state")
    county = counties[counties.county.str.lower() == name.lower()]
    if not county.empty:
        zones = pygris.block_groups(state, year=year, cache=True)
        zones = zones[zones.COUNTYFP.isin(county.county_code)]
    else:
        towns = pygris.places(state, year=year, cache=True)
        town = towns[towns[["NAME", "NAMELSAD", "GEOID"]].map(str.lower).eq(name.lower()).any(axis=1)]
        if len(town) > 1:
            options = ", ".join(town.NAMELSAD + " (" + town.GEOID + ")")
            raise TimaError(f"{name!r} could be {options}. Give the full name or the number in its place.")
        if town.empty:
            names = [*towns.NAME, *counties.county]
            near = [known for known in names if name.lower() in known.lower()]
            near = near[:5] or difflib.get_close_matches(name.title(), names)
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise TimaError(f"{counties.state_name.iloc[0]} has no city or county named {name!r}.{hint}")
        zones = pygris.block_groups(state, year=year, cache=True)
        points = gpd.points_from_xy(zones.INTPTLON.astype(float), zones.INTPTLAT.astype(float))
        zones = zones[points.intersects(town.geometry.iloc[0])]
    if zones.empty:
        raise TimaError(f"{name} has no block group of its own in {year}. Name a larger place around it.")
    return zones


def _api_table(table: str, county: str, year: int, key: str, cache: Path) -> Path:
    query = {
        "get": ",".join(cell for cell in ACS_CELLS if cell.startswith(table)),
        "for": "block group:*",
        "in": f"state:{county[:2]} county:{county[2:]} tract:*",
        "key": key,
    }
    return _download(ACS_API.format(year=year), query, cache / f"acs{year}-{table}-{county}.json", b"[[")


def _summary_file(table: str, year: int, cache: Path) -> Path:
    url = ACS_SUMMARY_FILE.format(year=year, table=table.lower())
    return _download(url, {}, cache / url.rpartition("/")[2], b"GEO_ID|")


def _download(url: str, query: dict[str, str], path: Path, beginning: bytes) -> Path:
    """Save an answer in the cache, but only a whole one that begins as it should."""
    if path.exists():
        return path
    with (
        requests.get(url, query, stream=True, timeout=TIMEOUT_S) as answer,
        atomic_output(path, True) as draft,
    ):
        # The API answers a bad key by redirecting to a page, and an area it does not know with 204.
        if answer.url.endswith("_key.html"):
            raise TimaError(f"The Census API does not accept CENSUS_API_KEY. {KEY_ADVICE} Or unset it.")
        if answer.status_code != 200:
            raise TimaError(f"{url} answered {answer.status_code} {answer.reason}. Is that year published?")
        size = int(answer.headers.get("Content-Length", 0))
        progress = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None, delay=1)
        with draft.open("wb") as file, progress:
            for chunk in answer.iter_content(1 << 20):
                progress.update(file.write(chunk))
        with draft.open("rb") as file:
            if not b"".join(file.read(64).split()).startswith(beginning):
                raise TimaError(f"{url} answered with something that is not a census table. Try again later.")
    return path


def _overture_places(bounds: tuple[float, ...], cache: Path) -> tuple[Path, str]:
    """The places in a box, and their release. Overture deletes old releases, so one in the cache is kept."""
    folder = cache / f"overture-{hashlib.sha256(repr(bounds).encode()).hexdigest()[:16]}"
    if saved := sorted(folder.glob("*.parquet")):
        return saved[-1], saved[-1].stem
    release = overturemaps.core.get_latest_release()
    reader = overturemaps.core.record_batch_reader("place", bounds, release, TIMEOUT_S, TIMEOUT_S)
    if reader is None:
        raise TimaError(f"Overture's release {release} could not be read. Try again later.")
    kept = [name for name in reader.schema.names if name in COLUMNS]
    path = folder / f"{Path(release).name}.parquet"
    count = 0
    with (
        atomic_output(path, True) as draft,
        pq.ParquetWriter(draft, reader.schema.empty_table().select(kept).schema.remove_metadata()) as writer,
        tqdm(unit=" places", disable=None) as progress,
    ):
        for batch in reader:
            writer.write_batch(batch.select(kept))
            progress.update(len(batch))
            if (count := count + len(batch)) > MAX_PLACES:
                raise TimaError(f"The area has more than {MAX_PLACES:,} places, which is the limit.")
    return path, release
