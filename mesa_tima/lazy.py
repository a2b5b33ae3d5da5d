"""Loads a package's public names on first use, since importing Mesa-Geo takes seconds."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any


def attach_stub(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Serve the names that a package's `__init__.pyi` imports.

    Unlike `lazy_loader`'s, this stub may name things from anywhere in mesa-tima.

    Args:
        package: The package's `__name__`.
        file: Its `__file__`.

    Returns:
        Its `__getattr__`, `__dir__` and `__all__`.
    """
    stub = ast.parse(Path(file).with_suffix(".pyi").read_bytes())
    module_of = {
        alias.name: "." * statement.level + (statement.module or "")
        for statement in stub.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if module_of[name] == ".":
            return importlib.import_module(f".{name}", package)
        return getattr(importlib.import_module(module_of[name], package), name)

    return load, lambda: sorted(module_of), sorted(module_of)
