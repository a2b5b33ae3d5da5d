"""Replies on disk, a file each. Files appear whole, so processes share the folder without locks."""

import hashlib
import json
import os
from typing import Any

import platformdirs

from mesa_tima.files.outputs import StrPath, replacing_file, resolve_path


class Cache:
    """Keeps texts on disk, each under the hash of a key that JSON can hold."""

    def __init__(self, folder: StrPath | None = None) -> None:
        root = folder or os.environ.get("MESA_TIMA_CACHE") or platformdirs.user_cache_path("mesa-tima")
        self.folder = resolve_path(root) / "replies-v1"
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def get(self, key: Any) -> str | None:
        """Return the text stored for a key, or None."""
        return self.read(self.name(key))

    def put(self, key: Any, text: str) -> None:
        """Store a text for a key."""
        self.write(self.name(key), text)

    @staticmethod
    def name(key: Any) -> str:
        """Compute the name of a key's file."""
        return hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def read(self, name: str) -> str | None:
        """Return the text in the file of this `name`, or None."""
        try:
            return (self.folder / name).read_text("utf-8", errors="replace")
        except FileNotFoundError:
            return None

    def write(self, name: str, text: str) -> None:
        """Store a text in the file of this `name`."""
        with replacing_file(self.folder / name) as draft:
            draft.write_text(text, "utf-8")
