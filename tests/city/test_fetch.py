"""Fetching through the real requests and overturemaps, from a loopback server in the services' formats."""

import gzip
import io
import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import geopandas as gpd
import numpy as np
import overturemaps.core as overture
import pandas as pd
import platformdirs
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
import requests
import shapely
from city_files import IDS, SIDE, SOUTH, WEST, acs, places, town, zones

import mesa_tima as mt
from mesa_tima.cli import main
from mesa_tima.errors import TimaError

KEY = "0123secret"
RELEASE = "2026-10-21.0"
PLACES_FILE = f"overturemaps-us-west-2/release/{RELEASE}/theme=places/type=place/part-00000.parquet"
SUMMARY_FILES = "/programs-surveys/acs/summary_file/2024/table-based-SF/data/5YRData/acsdt5y2024-"
LODES = "/data/lodes/LODES8/{0}/wac/{0}_wac_S000_JT00_{1}.csv.gz"
BLOCK_GROUPS = "/geo/tiger/TIGER2024/BG/tl_2024_06_bg.zip"
HARTFORD = ["091105001001", "091105001002", "091105002001", "091105002002"]


def tables():
    """The ACS, with 100 households of each size from 1 to 3 in each zone."""
    sizes = dict.fromkeys([f"B11016_{n:03}E" for n in range(1, 17)], 0)
    sizes |= {"B11016_001E": 300, "B11016_002E": 160, "B11016_003E": 60, "B11016_004E": 100}
    sizes |= {"B11016_010E": 100, "B11016_011E": 40}
    return acs().assign(**sizes, B11002_001E=600, B11007_001E=300, B11007_003E=25)


def lodes(jobs_by_block):
    rows = pd.DataFrame({"w_geocode": list(jobs_by_block), "C000": list(jobs_by_block.values())})
    rows = rows.assign(CA01=1, **{f"CNS{n:02}": rows.C000 * (n == 7) for n in range(1, 21)})
    return gzip.compress(rows.to_csv(index=False).encode())


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    def zipped(layer):
        folder = tmp_path_factory.mktemp("tiger")
        layer.set_crs(4269, allow_override=True).to_file(folder / "shapes")
        shutil.make_archive(folder / "layer", "zip", folder / "shapes")
        return (folder / "layer.zip").read_bytes()

    centres = places()
    block_groups = zones().assign(
        COUNTYFP="037",
        ALAND=100_000,
        INTPTLAT=centres.latitude.map("{:+.7f}".format),
        INTPTLON=centres.longitude.map("{:+012.7f}".format),
    )
    towns = gpd.GeoDataFrame(
        {
            "GEOID": ["0600001", "0600002", "0600003"],
            "NAME": ["Westville", "Twin", "Twin"],
            "NAMELSAD": ["Westville city", "Twin city", "Twin CDP"],
        },
        geometry=[
            shapely.box(WEST + a * SIDE, SOUTH, WEST + b * SIDE, SOUTH + SIDE)
            for a, b in ((0, 2.2), (2.2, 3), (3, 3.1))
        ],
    )
    points = [*zip(centres.longitude, centres.latitude, strict=True), (2.35, 48.85)]
    kinds = ["food_and_drink", "shopping", "education", "lodging", "shopping"]
    rows = [
        {
            "id": f"gers-{n}",
            "geometry": shapely.Point(x, y).wkb,
            "bbox": {"xmin": x, "xmax": x, "ymin": y, "ymax": y},
            "names": {"primary": f"Place {n}"},
            "taxonomy": {"primary": kind, "hierarchy": [kind]},
            "operating_status": "open",
            "confidence": 0.9,
        }
        for n, ((x, y), kind) in enumerate(zip(points, kinds, strict=True))
    ]
    rows.append(rows[0] | {"id": "doubtful", "confidence": 0.1})
    rows.append(rows[0] | {"id": "of no kind", "taxonomy": None})
    index = {
        "collection": "place",
        "type": "Feature",
        "bbox": {"xmin": -180, "xmax": 180, "ymin": -90, "ymax": 90},
        "assets": {"aws": {"alternate": {"s3": {"href": f"s3://{PLACES_FILE}"}}}},
    }
    served = {
        BLOCK_GROUPS: zipped(block_groups),
        "/geo/tiger/TIGER2024/BG/tl_2024_09_bg.zip": zipped(
            block_groups.assign(GEOID=HARTFORD, COUNTYFP="110")
        ),
        LODES.format("ca", 2022): lodes({IDS[0] + "001": 5, IDS[0] + "002": 6, IDS[2] + "000": 70}),
        LODES.format("ct", 2023): lodes({"090035001002004": 8}),  # under Hartford County's old code
        "/geo/tiger/TIGER2024/PLACE/tl_2024_06_place.zip": zipped(towns),
        "/catalog.json": json.dumps({"latest": RELEASE, "links": []}).encode(),
        f"/{RELEASE}/collections.parquet": parquet([index]),
        f"/{PLACES_FILE}": parquet(rows),
    }
    for table in ("B01001", "B02001", "B15003", "B19013", "C24030", "B11002", "B11007", "B11016"):
        cells = tables().filter(like=table).rename(columns=lambda cell: f"{cell[:7]}E{cell[7:10]}")
        cells = pd.concat([cells, cells]).set_axis([f"1500000US{zone}" for zone in IDS + HARTFORD])
        cells.loc["0100000US"] = 330_000_000
        served[f"{SUMMARY_FILES}{table.lower()}.dat"] = cells.to_csv(sep="|", index_label="GEO_ID").encode()
    return served


class Services(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path, query = unquote(url.path), {name: values[0] for name, values in parse_qs(url.query).items()}
        self.server.asked.append(path)
        if path == "/data/2024/acs/acs5":
            self.census_api(query)
        elif path == "/data/invalid_key.html":
            self.answer(200, b"<html>Invalid Key</html>")
        elif path not in self.server.files:
            self.answer(404, b"")
        elif isinstance(status := self.server.files[path], int):
            self.answer(status, b"")
        elif span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body, (first, last) = self.server.files[path], map(int, span.groups())
            self.answer(206, body[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(body)}"})
        else:
            self.answer(200, self.server.files[path])

    def do_HEAD(self):
        self.do_GET()

    def census_api(self, query):
        cells = query["get"].split(",")
        if query.get("key") != KEY:
            self.answer(302, b"", {"Location": "/data/invalid_key.html"})
        elif len(cells) > 50 or (query["for"], query["in"]) != (
            "block group:*",
            "state:06 county:037 tract:*",
        ):
            self.answer(400, b"error: bad query")
        else:
            figures = tables().reindex(columns=cells).astype(str).to_numpy().tolist()
            rows = [[*row, "06", "037", zone[5:11], zone[11]] for row, zone in zip(figures, IDS, strict=True)]
            body = json.dumps([[*cells, "state", "county", "tract", "block group"], *rows]).encode()
            self.answer(200, body, {"Content-Length": len(body) + self.server.missing_bytes})

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(files, tmp_path, monkeypatch):
    """Send every request to the loopback server, and keep the caches in the test's folder."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Services)
    server.files, server.asked, server.missing_bytes = dict(files), [], 0
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    base = f"http://127.0.0.1:{server.server_port}"
    send = requests.adapters.HTTPAdapter.send

    def send_to_loopback(adapter, request, **options):
        request.url = base + request.path_url
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
    monkeypatch.setattr(overture, "STAC_CATALOG_URL", f"{base}/catalog.json")
    monkeypatch.setattr(overture, "STAC_INDEX_URL_TEMPLATE", base + "/{release}/collections.parquet")
    monkeypatch.setattr(overture, "_cached_stac_catalog", None)
    s3 = {"anonymous": True, "region": "us-west-2", "endpoint_override": base}
    monkeypatch.setattr(overture, "_s3_filesystem", lambda *timeouts: pyarrow.fs.S3FileSystem(**s3))
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: str(tmp_path / "cache" / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CENSUS_API_KEY", raising=False)
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("key", ["", KEY])
def test_a_city_is_fetched_once(server, tmp_path, monkeypatch, key):
    monkeypatch.setenv("CENSUS_API_KEY", key)
    assert main(["city", "fetch", "westville, ca", "--out", str(tmp_path / "town")]) == 0
    city = mt.City.load(tmp_path / "town")
    assert city.zones.zone.tolist() == IDS[:2]
    np.testing.assert_equal(tuple(city.margins), tuple(town(census=acs()[:2]).margins))
    assert city.zones.income_imputed.tolist() == [False, True]
    assert city.pois[["name", "category"]].to_numpy().tolist() == [["Place 0", "food"], ["Place 1", "retail"]]
    assert city.jobs.jobs.tolist() == city.jobs["retail trade"].tolist() == [11, 0]
    assert city.households.iloc[0, 1:].tolist() == [300, 600, 100, 100, 100, 0, 0, 0, 0, 160, 25]
    for credit in ("LODES 2022", "TIGER/Line 2024", "Survey 2020–2024", RELEASE, "CDLA Permissive 2.0"):
        assert credit in city.summary
    assert ("/data/2024/acs/acs5" in server.asked) == bool(key)
    assert not any(KEY.encode() in file.read_bytes() + bytes(file) for file in tmp_path.rglob("*.json"))

    server.asked.clear()
    assert mt.City.fetch("Westville, California").fingerprint == city.fingerprint
    assert not server.asked


def test_counties_and_several_places():
    assert mt.City.fetch("Los Angeles County, CA").zones.zone.tolist() == IDS
    assert mt.City.fetch(["Westville, CA", "Twin city, CA"]).zones.zone.tolist() == IDS[:3]


def test_a_planning_region_of_connecticut_gets_the_jobs_of_its_old_county():
    city = mt.City.fetch("Capitol Planning Region, CT")
    assert city.zones.zone.tolist() == HARTFORD and city.jobs.jobs.tolist() == [0, 8, 0, 0]


def test_a_state_without_lodes_is_fetched_without_jobs(server):
    del server.files[LODES.format("ca", 2022)]
    city = mt.City.fetch("Westville, CA")
    assert city.jobs is None and "LODES publishes no jobs for California" in city.summary


@pytest.mark.parametrize(
    ("answer", "message"),
    [(b"<html>Rejected</html>", "answered with a page"), (403, "refusing this computer")],
)
def test_a_refusal_is_named_and_not_retried(server, answer, message):
    server.files[BLOCK_GROUPS] = answer
    with pytest.raises(TimaError, match=message):
        mt.City.fetch("Los Angeles County, CA")
    assert server.asked == [BLOCK_GROUPS]


@pytest.mark.parametrize(
    ("place", "year", "message"),
    [
        ("Paris, France", 2024, "not a US place and its state"),
        ("Westvile, CA", 2024, "Did you mean Westville"),
        ("Twin, CA", 2024, r"could be Twin city \(0600002\), Twin CDP"),
        ("0600003, CA", 2024, "no block group of its own"),
        ("Hartford County, CT", 2024, "2024 has no Hartford County.*Capitol Planning Region"),
        ("Capitol Planning Region, CT", 2021, "2021 has no Capitol.*Hartford County"),
        ("Westville, CA", 2019, "set CENSUS_API_KEY"),
        ("Westville, CA", 2099, "Could not get the 2099 boundaries"),
    ],
)
def test_bad_requests(place, year, message):
    with pytest.raises(TimaError, match=message):
        mt.City.fetch(place, year)


def test_failures_are_named_and_never_cached(server, files, monkeypatch):
    def fails(message):
        with pytest.raises(TimaError, match=message) as caught:
            mt.City.fetch("Westville, CA")
        assert "secret" not in str(caught.value)

    server.files[f"{SUMMARY_FILES}b01001.dat"] = b"<html>Request Rejected</html>"
    fails("not a census table")
    monkeypatch.setenv("CENSUS_API_KEY", "wrong-secret")
    fails("does not accept CENSUS_API_KEY")
    monkeypatch.setenv("CENSUS_API_KEY", KEY)
    server.missing_bytes = 10
    fails("Could not get the 2024 five-year ACS")
    server.missing_bytes = 0
    del server.files["/catalog.json"]
    fails("Could not get Overture's places")
    server.files = files
    assert len(mt.City.fetch("Westville, CA").pois) == 2
