"""A US city from its name: TIGER/Line boundaries, the ACS of that year, LODES jobs and Overture's places."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import overturemaps.core
import pandas as pd
import pyarrow.parquet as pq
from tqdm import tqdm

from mesa_tima.city import census, households
from mesa_tima.city.build import MAX_PLACES, build_city
from mesa_tima.city.categorise import read_mapping
from mesa_tima.city.downloads import KEY_ADVICE, TIMEOUT_S, NotPublishedError, cache_folder, download, getting
from mesa_tima.city.ids import BLOCK_GROUP_DIGITS
from mesa_tima.city.places import COLUMNS
from mesa_tima.city.shapes import WGS84
from mesa_tima.city.us_areas import CONNECTICUT, Area, block_groups, parse_area
from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import replacing_file
from mesa_tima.files.tables import Source

ACS_API = "https://api.census.gov/data/{year}/acs/acs5"
ACS_SUMMARY_FILE = (
    "https://www2.census.gov/programs-surveys/acs/summary_file/{year}/table-based-SF/data/5YRData/"
    "acsdt5y{year}-{table}.dat"
)
LODES_FILE = (
    "https://lehd.ces.census.gov/data/lodes/LODES{version}/{state}/wac/{state}_wac_S000_JT00_{year}.csv.gz"
)
FIRST_API_YEAR = 2013  # with block groups
FIRST_SUMMARY_FILE_YEAR = 2021  # with one file for each table
FIRST_YEAR_OF_2020_BLOCKS = 2020  # LODES 8 counts jobs in those blocks, and LODES 7 in the blocks of 2010
FIRST_LODES_YEAR = 2011  # Massachusetts joined then
# B01001 has the population too. Each table fits the API's limit of 50 variables a request.
TABLES = ("B01001", "B02001", "B15003", "B19013", "C24030", "B11002", "B11007", "B11016")
_BUREAU = "U.S. Census Bureau"


def fetch_fields(places: Sequence[str], year: int, categories: Source | None) -> dict[str, Any]:
    """Download US places, and return the fields of a City. See `City.fetch`."""
    key = os.environ.get("CENSUS_API_KEY", "").strip()
    if not places:
        raise TimaError('Name a US place and its state, such as "Orlando, FL".')
    if year < FIRST_API_YEAR:
        raise TimaError(f"The ACS has block groups from {FIRST_API_YEAR} on, not for {year}.")
    if not key and year < FIRST_SUMMARY_FILE_YEAR:
        raise TimaError(f"Years before {FIRST_SUMMARY_FILE_YEAR} come from the Census API. {KEY_ADVICE}")
    if categories is not None:
        read_mapping(categories)  # a mistake in it should not wait for the downloads
    areas = [parse_area(place) for place in places]

    with getting(f"the {year} boundaries"):
        zones = pd.concat([block_groups(area, year) for area in areas]).drop_duplicates("GEOID").to_crs(WGS84)
    with getting(f"the {year} five-year ACS"):
        tables = _acs_tables(zones.GEOID, year, key)
    with getting("LODES's jobs"):
        states = {area.state_code: area for area in areas}.values()
        job_files = {area.state_name: _lodes_file(area, year) for area in states}
    with getting("Overture's places"):
        pois, release = _overture_places(tuple(map(float, zones.total_bounds.round(6))))

    published = [file for file in job_files.values() if file]
    # Jobs in only some of a city's states would draw every commuter there.
    jobs = _jobs_in_zones(published, zones.GEOID) if len(published) == len(job_files) else None
    fields = build_city(zones, tables, pois, jobs=jobs, categories=categories)
    # The downloads cover whole counties or the nation, so the rows left out of them are no news.
    notes = [note for note in fields["notes"] if not note.startswith("Read ") and "match no zone" not in note]
    notes += [f"LODES publishes no jobs for {state}." for state, file in job_files.items() if not file]
    sources = [
        ("Zones", f"{_BUREAU}, TIGER/Line {year}", "public domain"),
        ("Census", f"{_BUREAU}, American Community Survey {year - 4}–{year}", "public domain"),
        (
            "Places",
            f"Overture Maps Foundation, release {release}",
            "CDLA Permissive 2.0; in part Apache 2.0, © Foursquare, and CC0",
        ),
    ]
    if jobs is not None:
        years = sorted({file.name.removesuffix(".csv.gz")[-4:] for file in published})
        sources.append(("Jobs", f"{_BUREAU}, LODES {' and '.join(years)}", "public domain"))
    credits = [dict(zip(("content", "source", "licence"), source, strict=True)) for source in sources]
    return fields | {"name": " + ".join(places), "notes": notes, "sources": credits}


def _acs_tables(zone_ids: pd.Series, year: int, key: str) -> list[Path]:
    if not key:
        return [download(ACS_SUMMARY_FILE.format(year=year, table=table.lower())) for table in TABLES]
    requested = [(table, county) for county in sorted(set(zone_ids.str[:5])) for table in TABLES]
    return [_api_table(table, county, year, key) for table, county in tqdm(requested, disable=None)]


def _api_table(table: str, county: str, year: int, key: str) -> Path:
    query = {
        "get": ",".join(
            cell for cell in (*census.ACS_CELLS, *households.ACS_CELLS) if cell.startswith(table)
        ),
        "for": "block group:*",
        "in": f"state:{county[:2]} county:{county[2:]} tract:*",
        "key": key,
    }
    return download(ACS_API.format(year=year), cache_folder() / f"acs{year}-{table}-{county}.json", query)


def _lodes_file(area: Area, year: int) -> Path | None:
    """Download the state's jobs by block, of that year or the latest before it. None if it has none."""
    state = area.state_abbreviation.lower()
    folder = cache_folder() / f"lodes-{state}-{year}"
    if saved := sorted(folder.glob("*.csv.gz")):
        return saved[-1]
    version = 8 if year >= FIRST_YEAR_OF_2020_BLOCKS else 7
    for jobs_year in range(year, FIRST_LODES_YEAR - 1, -1):
        url = LODES_FILE.format(version=version, state=state, year=jobs_year)
        with contextlib.suppress(NotPublishedError):
            return download(url, folder / url.rpartition("/")[2])
    return None


def _jobs_in_zones(files: list[Path], zone_ids: pd.Series) -> pd.DataFrame | None:
    """Sum blocks into the zones. LODES keeps Connecticut's old counties, so there the county is ignored."""

    def join_key(ids: pd.Series) -> pd.Series:
        return ids.mask(ids.str.startswith(CONNECTICUT), CONNECTICUT + ids.str[5:])

    def is_read(column: str) -> bool:
        return column in ("w_geocode", "C000") or column.startswith("CNS")

    blocks = pd.concat([pd.read_csv(file, usecols=is_read, dtype={"w_geocode": str}) for file in files])
    keys = join_key(blocks.pop("w_geocode").str[:BLOCK_GROUP_DIGITS])
    zones = zone_ids.set_axis(join_key(zone_ids))
    zones = zones[~zones.index.duplicated()]
    jobs = blocks.groupby(keys.to_numpy()).sum().reindex(zones.index, fill_value=0)
    return jobs.set_axis(pd.Index(zones, name="GEOID")) if jobs.C000.any() else None


def _overture_places(bounds: tuple[float, ...]) -> tuple[Path, str]:
    """Download the places in a box, and name their release. Overture deletes old ones, so we keep ours."""
    request = repr((bounds, sorted(COLUMNS)))  # a copy made when fewer columns were read would lack some
    folder = cache_folder() / f"overture-{hashlib.sha256(request.encode()).hexdigest()[:16]}"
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
        replacing_file(path) as draft,
        pq.ParquetWriter(draft, reader.schema.empty_table().select(kept).schema.remove_metadata()) as writer,
        tqdm(unit=" places", disable=None) as progress,
    ):
        for batch in reader:
            writer.write_batch(batch.select(kept))
            progress.update(len(batch))
            if (count := count + len(batch)) > MAX_PLACES:
                raise TimaError(f"The area has more than {MAX_PLACES:,} places, which is the limit.")
    return path, release
