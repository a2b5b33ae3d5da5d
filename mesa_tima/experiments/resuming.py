"""The folder in which long work keeps its finished parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mesa_tima.errors import TimaError
from mesa_tima.files.outputs import StrPath, replacing_file


def unfinished_path(out: StrPath) -> Path:
    out = Path(out).resolve()
    return out.with_name(f"{out.name}.unfinished")


def keep(path: Path, content: bytes) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(content)


@contextmanager
def parts_kept(folder: Path) -> Iterator[None]:
    """Explain a failure to write, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise TimaError(
            f"{error}. Finished parts are kept in {folder}; the same command carries on from them."
        ) from None
