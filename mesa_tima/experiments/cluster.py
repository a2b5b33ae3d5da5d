"""Doing independent tasks on Dask. Results come back here, so workers need no shared disk."""

import logging
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from mesa_tima.engine.threads import thread_count
from mesa_tima.errors import TimaError

_CONNECT_TIMEOUT_S = 10
_FIRST_WORKER_TIMEOUT_S = 60
# Nobody reads the profile, and each task needs again the memory that the last one freed.
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """A client of `scheduler`, or of a new cluster on loopback with a process per core."""
    if workers is not None and (scheduler or workers < 1):
        raise TimaError("--workers is the size of a local cluster: give a count from 1, and no --scheduler.")
    try:
        import dask
        import distributed
    except ImportError:
        raise TimaError('This needs Dask. Install the extra: pip install ".[dask]"') from None
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            address = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=workers or thread_count(),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            ).scheduler_address
        else:
            address = scheduler
        try:
            client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TimaError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_TIMEOUT_S)
        except TimeoutError:
            raise TimaError(f"The Dask scheduler at {address} has no workers. Start some first.") from None
        yield client


def results(
    client: Any, function: Callable[[Any], Any], tasks: Mapping[Any, Any]
) -> Iterator[tuple[Any, Any]]:
    """Yield each task's key with `function(task)`, or with the exception that it raised, as it ends."""
    import distributed

    with warnings.catch_warnings():
        # The function holds the city. As a task's result it is sent once, and survives a worker's death.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(operator.itemgetter(0), [_Opaque(function)], pure=False)
        key_of = {client.submit(_call, shared, _Opaque(task), pure=False): key for key, task in tasks.items()}
    for future in distributed.as_completed(key_of, loop=client.loop):
        if future.cancelled():
            raise TimaError("The Dask scheduler was lost. Finished work is kept: run the command again.")
        yield key_of.pop(future), future.exception() or future.result()
        future.release()


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: _Opaque, task: _Opaque) -> Any:
    return function.value(task.value)
