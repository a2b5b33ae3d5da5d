"""The one cache of loaded files, so that many models in one process read their inputs once."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any


def load_once[T](key: Hashable, paths: Iterable[Path], load: Callable[[], T]) -> T:
    """Return `load()`, calling it again only when a file has changed. The latest eight results are kept.

    Args:
        key: What is loaded, and all else that the result depends on: `("trajectories", city.fingerprint)`.
        paths: The files that `load` reads, as `resolve_path` gives them. A folder stands for all its files.
        load: Reads them. Callers share its result, so none may change it.
    """
    lock, results = _slot(key, tuple(map(file_version, paths)))
    with lock:
        if not results:
            results.append(load())
    return results[0]


def file_version(path: Path) -> Hashable:
    """Return a value that changes whenever a file, or any file in a folder, does."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    statuses = ((file, file.stat()) for file in files if file.is_file())
    return path, *((file, status.st_ino, status.st_mtime_ns, status.st_size) for file, status in statuses)


@functools.lru_cache(maxsize=8)
def _slot(key: Hashable, versions: Hashable) -> tuple[threading.Lock, list[Any]]:
    return threading.Lock(), []
