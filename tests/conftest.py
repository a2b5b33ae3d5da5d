import os
from pathlib import Path

import pytest

import mesa_tima as mt

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def unavailable():
    """Call with a reason to skip a test that lacks something. CI has everything, so there it fails."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data(unavailable):
    if not SHARED_DATA.is_dir():
        unavailable("the New York data is not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def ollama_host(unavailable):
    return os.environ.get("MESA_TIMA_TEST_OLLAMA") or unavailable("no Ollama server: source .ci/ollama.sh")


@pytest.fixture(scope="session")
def nyc(data):
    folder = data / "nyc"
    return mt.City.from_files(
        zones=folder / "zones.parquet", census=folder / "census.csv", pois=folder / "pois.csv"
    )


@pytest.fixture(scope="session")
def example():
    return mt.City.example()
