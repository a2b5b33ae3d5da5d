"""The one place where a path that a user gave becomes a path on disk."""

import os
from pathlib import Path

import platformdirs

from mesa_tima.errors import TimaError

StrPath = str | os.PathLike[str]


def resolve_path(path: StrPath, relative_to: Path | None = None) -> Path:
    """Make a path absolute, expanding `~` and following links.

    Args:
        path: A file or folder, which need not exist.
        relative_to: The folder from which a relative path starts. By default, the working folder.
    """
    if not isinstance(path, str | os.PathLike) or path == "":
        raise TimaError(f"A path is needed, not {path!r:.60}.")
    try:
        return Path(relative_to or "", Path(path).expanduser()).resolve()
    except (RuntimeError, ValueError) as error:
        raise TimaError(f"{path} cannot be used as a path: {error}") from None


def cache_folder(name: str) -> Path:
    """Make a folder that only the user can read, in MESA_TIMA_CACHE or else in the user's cache."""
    folder = (
        resolve_path(os.environ.get("MESA_TIMA_CACHE") or platformdirs.user_cache_path("mesa-tima")) / name
    )
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise TimaError(
            f"{folder} cannot be made: {error.strerror}. Set MESA_TIMA_CACHE to another."
        ) from None
    return folder
