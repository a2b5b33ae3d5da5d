"""One look for all progress bars."""

import multiprocessing

from tqdm import tqdm


def progress_bar(what: str, unit: str, total: int | None, done: int = 0) -> tqdm:
    """A bar that appears only once the work has taken a while, and never in a worker process."""
    in_worker = multiprocessing.parent_process() is not None
    return tqdm(desc=what, unit=unit, total=total, initial=done, delay=1, leave=False, disable=in_worker)
