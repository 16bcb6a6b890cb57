"""Where the work on each file runs: in processes on this machine, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from typing import Any, Protocol

from edged.errors import EdgedError, require_extra

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10


class Workers(Protocol):
    death: type[BaseException]
    """What a future raises when its work, or work beside it, ended a worker's process."""

    @property
    def count(self) -> int: ...

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def close(self) -> None:
        """Stops at once, and drops the work that is under way."""


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Processes:
    """Forked, so they start at once, and know the plugins that a notebook has defined."""

    death: type[BaseException] = BrokenExecutor

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        return ProcessPoolExecutor(self.count, context, _prepare_process)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            return self._pool.submit(function, *arguments)
        except BrokenExecutor:
            self.close()
            self._pool = self._new_pool()
            return self._pool.submit(function, *arguments)

    def close(self) -> None:
        for process in list(self._pool._processes.values()):  # kill_workers(), from Python 3.14
            process.kill()
        self._pool.shutdown(cancel_futures=True)


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent, "this runs in a worker"
    parent.join()
    os._exit(1)


class Cluster:
    """The workers of a Dask scheduler, which itself hands on the work of one that dies."""

    def __init__(self, address: str) -> None:
        require_extra("dask", "--scheduler", "distributed")
        distributed: Any = __import__("distributed")
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise EdgedError(
                f"cannot reach the Dask scheduler: {error}. Check its address, such as "
                "tcp://10.0.0.5:8786, and that it is running."
            ) from error
        self.death: type[BaseException] = distributed.KilledWorker
        self._executor: Executor = self._client.get_executor(pure=False)
        self._client.forward_logging("edged", logging.WARNING)
        if not self._client.nthreads():
            log.warning("The scheduler has no workers yet. Waiting for one.")

    @property
    def count(self) -> int:
        """As it is now, since a cluster may grow."""
        return max(self._client.scheduler_info().get("total_threads", 0), 1)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments)

    def close(self) -> None:
        self._client.close()
