"""One look for all progress bars."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_inside_a_bar = ContextVar("inside_a_bar", default=False)


@contextmanager
def progress_bar(what: str, unit: str, total: int | None, done: int = 0) -> Iterator[tqdm]:
    """Show a bar once the work has taken a second, unless within another bar or in a worker."""
    is_hidden = _inside_a_bar.get() or multiprocessing.parent_process() is not None
    outside = _inside_a_bar.set(True)
    try:
        with tqdm(
            desc=what, unit=unit, total=total, initial=done, delay=1, leave=False, disable=is_hidden
        ) as bar:
            yield bar
    finally:
        _inside_a_bar.reset(outside)
