"""Sharing a kernel's rows among cores.

Plain threads over kernels that release the GIL are safe after a fork and under Solara or Dask, where
Numba's own threading layers are not.
"""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from mesa_tima.errors import TimaError

_MIN_ROWS_PER_THREAD = 2048


def thread_count() -> int:
    """Choose the number of threads: MESA_TIMA_THREADS, else one in a worker process, else every core."""
    if setting := os.environ.get("MESA_TIMA_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise TimaError(f"MESA_TIMA_THREADS must be a count from 1, not {setting!r}.")
        return int(setting)
    if multiprocessing.parent_process():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(n_threads: int, process_id: int) -> ThreadPoolExecutor:
    """Make the threads of one process. They do not survive a fork, hence the id."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix="mesa-tima")


def over_rows(work: Callable[[int, int], None], n_rows: int) -> None:
    """Call `work(start, end)` on ranges that together make up `n_rows`."""
    n_threads = thread_count()
    n_ranges = max(1, min(n_threads, n_rows // _MIN_ROWS_PER_THREAD))
    own, *others = pairwise(n_rows * i // n_ranges for i in range(n_ranges + 1))
    pending = [_pool(n_threads - 1, os.getpid()).submit(work, *rows) for rows in others]
    try:
        work(*own)
    finally:
        for future in pending:
            future.result()
