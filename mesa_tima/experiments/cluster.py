"""Doing independent tasks on Dask. Results come back here, so workers need no shared disk."""

import logging
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from mesa_tima.engine.threads import thread_count
from mesa_tima.errors import TimaError
from mesa_tima.registry import own_classes

_CONNECT_TIMEOUT_S = 10
_FIRST_WORKER_TIMEOUT_S = 60
# Nobody reads the profile, and each task needs again the memory that the last one freed.
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int | None, models: Iterable[type] = ()) -> Iterator[Any]:
    """Yield a Dask client.

    Args:
        scheduler: The address of a running scheduler. By default, a new cluster starts on loopback.
        workers: That cluster's processes. By default, one for each core.
        models: The classes that will run. The code of the user's own is sent to a scheduler's workers.
    """
    if workers is not None and (scheduler or workers < 1):
        raise TimaError("--workers is the size of a local cluster: give a count from 1, and no --scheduler.")
    try:
        import cloudpickle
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
            for module in {sys.modules[own.__module__] for model in models for own in own_classes(model)}:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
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
    """Yield each task's key with `function(task)`, as it ends.

    On Dask, a task that fails gives its exception. Without a `client`, they run here, and it is raised.
    """
    if client is None:
        yield from ((key, function(task)) for key, task in tasks.items())
        return
    import cloudpickle
    import distributed

    try:
        pickled = cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError) as error:
        raise TimaError(f"The model or its settings cannot be sent to Dask's workers: {error}") from None
    with warnings.catch_warnings():
        # The function holds the city. As a task's result it is sent once, and survives a worker's death.
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_Function, pickled, pure=False)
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


class _Function:
    """A pickled function, which each worker unpickles once."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        return pickle.loads(self.pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Function, (self.pickled,)


def _call(shared: _Function, task: _Opaque) -> Any:
    return shared.function(task.value)
