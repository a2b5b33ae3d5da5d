"""Downloading the Census Bureau's files into a cache, whole or not at all."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import requests
from tqdm import tqdm

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import replacing_file

KEY_ADVICE = "Get a free key at https://api.census.gov/data/key_signup.html and set CENSUS_API_KEY."
TIMEOUT_S = 120
# How each kind of file begins, without white space. The Bureau's firewall answers with a page and status 200.
_BEGINNINGS = {".zip": b"PK", ".gz": b"\x1f\x8b", ".dat": b"GEO_ID|", ".json": b"[["}


class NotPublishedError(TimaError):
    """The server has no such file."""


def cache_folder() -> Path:
    """Return the folder in which downloads are kept."""
    return Path(platformdirs.user_cache_dir("mesa-tima")) / "fetch"


@contextlib.contextmanager
def getting(what: str) -> Iterator[None]:
    """Announce a download, and turn any failure in the block into a `TimaError` that names it."""
    print(f"Getting {what}", file=sys.stderr)
    try:
        yield
    except NotPublishedError as error:
        raise TimaError(f"Could not get {what}: {error}") from None
    except TimaError:
        raise
    except Exception as error:  # overturemaps raises every kind, even bare Exception
        # A failed request's text holds its address, and so the key.
        reason = type(error).__name__ if isinstance(error, requests.RequestException) else str(error)
        raise TimaError(
            f"Could not get {what}: {reason}. What was downloaded is kept for the next try."
        ) from None


def download(url: str, path: Path | None = None, query: dict[str, str] | None = None) -> Path:
    """Save a file in the cache, unless it is there. It is asked for once, and kept only if it is whole.

    Args:
        url: The address, without a query.
        path: Where to keep it. By default, under its own name in the cache.
        query: The query, which is never saved or shown.

    Returns:
        The saved file.
    """
    path = path or cache_folder() / url.rpartition("/")[2]
    if path.exists():
        return path
    with requests.get(url, query, stream=True, timeout=TIMEOUT_S) as answer, replacing_file(path) as draft:
        _check_status(url, answer)
        size = int(answer.headers.get("Content-Length", 0))
        progress = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None, delay=1)
        with draft.open("wb") as file, progress:
            for chunk in answer.iter_content(1 << 20):
                progress.update(file.write(chunk))
        with draft.open("rb") as file:
            if not b"".join(file.read(64).split()).startswith(_BEGINNINGS[path.suffix]):
                raise TimaError(f"{url} answered with a page that is not a census table or map. Try later.")
    return path


def _check_status(url: str, answer: requests.Response) -> None:
    # The API answers a bad key by redirecting to a page, and an area that it does not know with 204.
    if answer.url.endswith("_key.html"):
        raise TimaError(f"The Census API does not accept CENSUS_API_KEY. {KEY_ADVICE} Or unset it.")
    status = f"{url} answered {answer.status_code} {answer.reason}"
    if answer.status_code in (204, 404):
        raise NotPublishedError(f"{status}. Is that year published?")
    if answer.status_code in (403, 429):
        raise TimaError(
            f"{status}. The Census Bureau's server is refusing this computer, as it may after many requests "
            "or through a VPN. Try later, or from another network."
        )
    if answer.status_code != 200:
        raise TimaError(f"{status}. Try later.")
