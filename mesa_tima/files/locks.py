"""Keeping two commands from writing the same output at once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from mesa_tima.errors import TimaError

_held: ContextVar[frozenset[Path]] = ContextVar("held_locks", default=frozenset())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the right to write a file or folder, or refuse at once if someone else has it.

    The lock is the operating system's, on a hidden file next to `path`, so a killed process frees it. Blocks
    for one path may be nested. Missing parent folders are made, and removed again if they stay empty.
    """
    if path in _held.get():
        yield
        return
    import filelock  # slow, and --help does without it

    lock_file = path.parent / f".{path.name}.lock"
    with ExitStack() as stack:
        try:
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    stack.callback(remove_if_empty, folder)
            stack.enter_context(filelock.FileLock(lock_file, timeout=0))
        except filelock.Timeout:
            raise TimaError(
                f"Another command is writing {path}. Wait until it ends, or choose another path."
            ) from None
        except OSError as error:
            raise TimaError(f"{path} cannot be written: {error.strerror}.") from None
        stack.callback(_held.reset, _held.set(_held.get() | {path}))
        try:
            yield
        finally:
            # Removed while it is held, so that it is never someone else's. On Windows, filelock removes it.
            with suppress(OSError):
                lock_file.unlink()


def remove_if_empty(folder: Path) -> None:
    """Remove a folder, unless it holds anything."""
    with suppress(OSError):
        folder.rmdir()
