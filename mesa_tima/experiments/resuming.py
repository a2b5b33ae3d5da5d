"""Carrying on from the finished parts of long work, but only with the same inputs."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mesa_tima.errors import TimaError
from mesa_tima.registry import own_classes


def unfinished_path(out: Path) -> Path:
    """Return the folder that keeps the finished parts of the work whose output is `out`."""
    return out.with_name(f"{out.name}.unfinished")


@contextmanager
def keeping_parts(folder: Path) -> Iterator[None]:
    """Clear the drafts that a kill left in `folder`, and explain a failure to write, as on a full disk."""
    for draft in list(folder.rglob(".*.draft")):
        shutil.rmtree(draft, ignore_errors=True)
    try:
        yield
    except OSError as error:
        raise TimaError(
            f"{error}. Finished parts are kept in {folder}; the same command carries on from them."
        ) from None


def fingerprint(value: Any) -> str:
    """Return a digest that changes with a value's content: that of files, tables and models' code too."""
    return hashlib.sha256(json.dumps(value, default=_content).encode()).hexdigest()


def _content(value: Any) -> Any:
    if isinstance(value, Path):
        if value.is_dir():
            return sorted(value.iterdir())
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(value, type):
        return [value.__qualname__, *map(_code, own_classes(value))]
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_csv()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "fingerprint"):
        return value.fingerprint
    if hasattr(value, "save"):
        with tempfile.TemporaryDirectory() as scratch:
            value.save(Path(scratch, "input"))
            return fingerprint(Path(scratch))
    return repr(value)


def _code(model: type) -> Any:
    """Stand for a class by its file. A notebook's has none, and counts until it is defined again."""
    file = getattr(sys.modules.get(model.__module__), "__file__", None)
    return Path(file) if file and Path(file).is_file() else [os.getpid(), id(model)]
