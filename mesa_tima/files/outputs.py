"""Writing results safely: whole or not at all, never over something unasked, and with a format version."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_tima.errors import TimaError

if TYPE_CHECKING:
    import pandas as pd

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, overwrite: bool = False, marker: str | None = None) -> None:
    """Refuse a path that is taken. Commands call this before long work.

    `marker` is the file by which a folder of the same kind is known: no other folder is ever replaced.
    """
    path = Path(path)
    if not path.exists() or (marker and path.is_dir() and not any(path.iterdir())):
        return
    if not overwrite:
        raise TimaError(f"{path} already exists. Choose another path, or replace it with --overwrite.")
    if path.is_dir() and not (marker and (path / marker).is_file()):
        raise TimaError(f"{path} is a folder that holds something else, so it will not be replaced.")


@contextmanager
def atomic_output(path: StrPath, overwrite: bool = False, marker: str | None = None) -> Iterator[Path]:
    """Yield a draft path that becomes `path` if the block succeeds. With a `marker`, it is a folder."""
    check_output(path, overwrite, marker)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    workspace = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".draft", dir=path.parent))
    try:
        draft = workspace / path.name
        if marker:
            draft.mkdir()
        yield draft
        check_output(path, overwrite, marker)
        if marker and path.exists():
            path.rename(workspace / f"old-{path.name}")
        draft.replace(path)
    finally:
        shutil.rmtree(workspace)


def write_manifest(path: Path, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Write JSON that states which format it is, and which version of it."""
    manifest = {"format": f"mesa-tima {kind}", "version": version, **content}
    path.write_text(json.dumps(manifest, indent=2, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def read_manifest(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_manifest` wrote, refusing other formats and versions after `version`."""
    try:
        manifest = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise TimaError(f"{path} cannot be read as a saved {kind}: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != f"mesa-tima {kind}":
        raise TimaError(f"{path} is not a saved {kind}.")
    check_version(path, manifest.get("version"), version)
    return manifest


def check_version(path: StrPath, found: Any, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise TimaError(
            f"{path} has format version {found}, and this mesa-tima reads up to {newest}. Upgrade mesa-tima."
        )


def csv_text(table: "pd.DataFrame") -> str:
    """The table as CSV in which no text can run as a spreadsheet formula."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.copy()
    for column in texts:
        safe[column] = table[column].astype(object).map(inert)
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: StrPath, overwrite: bool = False) -> None:
    with atomic_output(path, overwrite) as draft:
        draft.write_text(csv_text(table), "utf-8")
