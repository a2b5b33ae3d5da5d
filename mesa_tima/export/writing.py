"""Streaming an export into a file: whole or not at all, and only if the disk has room."""

import errno
import gzip
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import Recogniser, StrPath, atomic_output
from mesa_tima.progress import progress_bar

# The first bytes of a file are mostly its header, and say little about its size.
_MIN_BYTES_TO_JUDGE = 10_000


@dataclass(frozen=True)
class Written:
    """What an export wrote. Print it for a summary.

    Attributes:
        path: The file.
        n_rows: Its number of rows, or of persons in a MATSim population.
        unit: "rows" or "persons".
        notes: What whoever uses the file should know.
    """

    path: Path
    n_rows: int
    unit: str = "rows"
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n  ".join([f"Wrote {self.n_rows:,} {self.unit} to {self.path}", *self.notes])


class Stream(NamedTuple):
    """A file that is being written.

    Attributes:
        file: Takes bytes.
        folder: Where a temporary file may go. It is on the same disk.
        report: Takes the share of the export that is written, and refuses if the rest will not fit.
    """

    file: Any
    folder: Path
    report: Callable[[float], None]


@contextmanager
def streaming(path: StrPath, overwrite: bool, is_ours: Recogniser) -> Iterator[Stream]:
    """Open an output as `atomic_output` does, gzipped if its name ends in .gz, and show its progress."""
    advice = "Free some space or choose another disk, export fewer days, or write a compressed format."
    try:
        with (
            atomic_output(path, overwrite, is_ours=is_ours) as draft,
            draft.open("wb") as raw,
            gzip.GzipFile(None, "wb", 1, raw, mtime=0) if _is_gzipped(draft) else nullcontext(raw) as file,
            progress_bar(draft.name, "%", 100) as bar,
        ):

            def report(share_done: float) -> None:
                bar.update(int(100 * share_done) - bar.n)
                if share_done <= 0 or raw.tell() < _MIN_BYTES_TO_JUDGE:
                    return
                total_bytes, room_bytes = raw.tell() / share_done, raw.tell() + shutil.disk_usage(draft).free
                if total_bytes > room_bytes:
                    raise TimaError(
                        f"{path} would not fit on its disk: it needs about {total_bytes / 1e6:,.0f} MB, and "
                        f"{room_bytes / 1e6:,.0f} MB is free. {advice}"
                    )

            yield Stream(file, draft.parent, report)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise TimaError(f"{path} does not fit on its disk: {error.strerror}. {advice}") from None


def ending_of(path: StrPath, endings: tuple[str, ...]) -> str:
    """Return which of these endings a file's name has, in any letter case. Refuse any other."""
    for ending in endings:
        if str(path).lower().endswith(ending):
            return ending
    raise TimaError(f"The name {path} must end in {' or '.join(endings)}, which chooses the format.")


def opening_of(path: Path) -> bytes:
    """Return the first kilobyte of a file, unzipped if its name ends in .gz, or nothing if that fails."""
    try:
        with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
            return file.read(1024)
    except OSError, EOFError, zlib.error:
        return b""


def joined(*parts: Any) -> pa.Array:
    """Join texts row by row. A part is one text for all rows, or an array of texts or of numbers."""
    texts = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*texts, "")


def as_bytes(texts: pa.Array) -> pa.Buffer:
    """Return the UTF-8 of all the texts that `joined` made, one after another, without a copy."""
    _, offsets, data = texts.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(texts)]]


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
