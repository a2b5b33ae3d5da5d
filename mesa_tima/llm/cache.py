"""Replies on disk, a file each. Files appear whole, so processes share the folder without locks."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import platformdirs

from mesa_tima.files.outputs import StrPath, replacing_file


class Cache:
    def __init__(self, folder: StrPath | None = None) -> None:
        root = folder or os.environ.get("MESA_TIMA_CACHE") or platformdirs.user_cache_path("mesa-tima")
        self.folder = Path(root) / "replies-v1"
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def get(self, key: Any) -> str | None:
        return self.read(self.name(key))

    def put(self, key: Any, text: str) -> None:
        self.write(self.name(key), text)

    @staticmethod
    def name(key: Any) -> str:
        return hashlib.sha256(json.dumps(key).encode()).hexdigest()

    def read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text("utf-8", errors="replace")
        except FileNotFoundError:
            return None

    def write(self, name: str, text: str) -> None:
        with replacing_file(self.folder / name) as draft:
            draft.write_text(text, "utf-8")
