"""Writing results safely: whole or not at all, one writer at a time, and never over a user's own file.

An output is a file, or a folder that is known by its manifest, whose name is the `marker`.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mesa_tima.errors import TimaError
from mesa_tima.files.locks import locked, remove_if_empty
from mesa_tima.files.manifests import (
    check_version,
    manifest_kind,
    manifest_text,
    own_files,
    read_manifest,
    write_manifest,
)
from mesa_tima.files.paths import StrPath, resolve_path

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "StrPath",
    "atomic_output",
    "check_output",
    "check_version",
    "claim_output",
    "csv_text",
    "has_text",
    "inert",
    "move_folder",
    "read_manifest",
    "refuse_users_files",
    "remove_output",
    "replacing_file",
    "resolve_path",
    "write_csv",
    "write_manifest",
]

Recogniser = Callable[[Path], bool]


@contextmanager
def claim_output(
    path: StrPath,
    overwrite: bool = False,
    marker: str | None = None,
    *,
    inputs: Iterable[Any] = (),
    is_ours: Recogniser | None = None,
) -> Iterator[Path]:
    """Check that an output can be written, and keep other writers from it. Put long work inside this block.

    Args:
        path: The file or folder.
        overwrite: Whether an earlier output of the same kind may be replaced.
        marker: For a folder, the name of its manifest.
        inputs: What the work reads, which it must not replace. Any that is no path is ignored.
        is_ours: For a file, tells whether an existing one is of the kind about to be written.

    Yields:
        The resolved path.
    """
    target = resolve_path(path)
    with locked(target):
        _refuse_taken(path, target, overwrite, marker, is_ours)
        _refuse_inputs(target, own_files(target / marker) if marker else [target], inputs)
        try:
            tempfile.TemporaryFile(dir=target if target.is_dir() else target.parent).close()
        except OSError as error:
            raise TimaError(f"{path} cannot be written: {error.strerror}.") from None
        yield target


def check_output(path: StrPath, overwrite: bool = False, marker: str | None = None, **checks: Any) -> None:
    """Make the checks of `claim_output`, without keeping the lock."""
    with claim_output(path, overwrite, marker, **checks):
        pass


@contextmanager
def atomic_output(
    path: StrPath, overwrite: bool = False, marker: str | None = None, *, is_ours: Recogniser | None = None
) -> Iterator[Path]:
    """Yield a draft that becomes `path` if the block succeeds. The arguments are those of `claim_output`.

    A folder's draft exists already, and the block must write the manifest in it. Its files are then listed
    in that manifest, so that a later overwrite replaces these and leaves all others where they are.
    """
    with claim_output(path, overwrite, marker, is_ours=is_ours) as target:
        workspace = target.parent / f".{target.name}.draft"
        shutil.rmtree(workspace, ignore_errors=True)  # left by a kill
        draft = workspace / target.name
        (draft if marker else workspace).mkdir(parents=True)
        try:
            yield draft
            _refuse_taken(path, target, overwrite, marker, is_ours)
            if marker:
                move_folder(draft, target, marker, [file for file in draft.rglob("*") if file.is_file()])
            else:
                draft.replace(target)
        finally:
            shutil.rmtree(workspace)


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft that replaces the file `path`, with no check or lock: for caches and for kept parts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", suffix=".draft", dir=path.parent) as workspace:
        draft = Path(workspace, path.name)
        yield draft
        draft.replace(path)


def move_folder(source: Path, target: Path, marker: str, files: Collection[Path]) -> None:
    """Move `files` from the folder `source` into the claimed `target`, in place of its own earlier files."""
    names = sorted(file.relative_to(source).as_posix() for file in files if file != source / marker)
    manifest = json.loads((source / marker).read_bytes())
    manifest["files"] = sorted({*names, *manifest.get("files", [])})  # it may list some that are yet to come
    _write_json(source / marker, manifest)
    if not target.exists() and len(files) == sum(file.is_file() for file in source.rglob("*")):
        source.rename(target)
        return
    refuse_users_files(target, marker, names)
    earlier = [file for file in own_files(target / marker) if file != target / marker]
    # If this is killed halfway, the folder refuses to load, and its manifest still knows every file.
    both = [*manifest["files"], *(file.relative_to(target).as_posix() for file in earlier)]
    _write_json(target / marker, manifest | {"files": both, "is_being_replaced": True})
    _remove(earlier, target)
    for name in (*names, marker):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
    _remove(files, source)


def refuse_users_files(folder: Path, marker: str, names: Iterable[str]) -> None:
    """Refuse to write the files `names` into a folder where a file that we did not write is in their way."""
    ours = set(own_files(folder / marker))
    for name in names:
        path = folder / name
        in_the_way = [path, *(path.rglob("*") if path.is_dir() else ())]
        in_the_way += [parent for parent in path.parents if folder in parent.parents]
        for other in in_the_way:
            if other.is_symlink() or (other.is_file() and other not in ours):
                raise TimaError(f"{other} was not written by mesa-tima, so it will not be replaced. Move it.")


def remove_output(folder: Path, marker: str) -> None:
    """Delete the files that we wrote in a folder, and the folder if nothing else is in it."""
    _remove(own_files(folder / marker), folder)


def has_text(*texts: str) -> Recogniser:
    """Make an `is_ours` that knows a file by all of these `texts` being in its first 64 KB."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            opening = file.read(2**16)
        return all(text.encode() in opening for text in texts)

    return is_ours


def inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Return all else unchanged."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV in which no text can run as a spreadsheet formula."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.copy()
    for column in texts:
        safe[column] = table[column].astype(object).map(inert)
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def write_csv(table: pd.DataFrame, path: StrPath, overwrite: bool = False) -> None:
    """Write `csv_text(table)` to a file, as `atomic_output` does."""
    with atomic_output(path, overwrite) as draft:
        draft.write_text(csv_text(table), "utf-8")


def _refuse_taken(
    path: StrPath, target: Path, overwrite: bool, marker: str | None, is_ours: Recogniser | None
) -> None:
    if not target.exists() or (marker and target.is_dir() and not any(target.iterdir())):
        return
    if not overwrite:
        raise TimaError(f"{path} already exists. Choose another path, or replace it with --overwrite.")
    if target.is_dir():
        if not (marker and manifest_kind(target / marker)):
            raise TimaError(f"{path} is a folder that holds something else, so it will not be replaced.")
    elif marker:
        raise TimaError(f"{path} is a file, and this writes a folder, so it will not be replaced.")
    elif not target.is_file() or (is_ours and target.stat().st_size and not is_ours(target)):
        raise TimaError(f"{path} is not an earlier result of this kind, so it will not be replaced.")


def _refuse_inputs(target: Path, replaced: list[Path], inputs: Iterable[Any]) -> None:
    for source in inputs:
        if isinstance(source, list | tuple):
            _refuse_inputs(target, replaced, source)
        elif isinstance(source, str | os.PathLike) and os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
            path = resolve_path(source)
            is_inside = target in path.parents
            for file in filter(Path.exists, replaced):
                if file.samefile(path) or (is_inside and path in file.parents):
                    raise TimaError(f"{source} is an input, and would be replaced. Choose another output.")


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing_file(path) as draft:
        draft.write_text(manifest_text(content), "utf-8")


def _remove(files: Iterable[Path], top: Path) -> None:
    for file in files:
        file.unlink(missing_ok=True)
        for folder in file.parents:
            if folder.is_relative_to(top):
                remove_if_empty(folder)
