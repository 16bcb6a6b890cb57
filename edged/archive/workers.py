"""Where the work on each file runs: in processes on this machine, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, Protocol

from edged.errors import EdgedError, require_extra

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_PARENT_CHECK_SECONDS = 0.5
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Workers(Protocol):
    death: type[BaseException]
    """What a future raises when its work, or work beside it, ended a worker's process."""

    @property
    def count(self) -> int: ...

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def close(self) -> None:
        """Stops at once, and drops the work that is under way."""


def core_count() -> int:
    """The cores that this process may use, within any container's quota."""
    import loky

    return int(loky.cpu_count())


class Processes:
    """Fresh processes. A fork of one that has decoded audio can hang on FFmpeg's threads."""

    death: type[BaseException] = BrokenExecutor

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        import loky

        return loky.ProcessPoolExecutor(
            self.count, initializer=_prepare_process, initargs=(os.getpid(),), env=_ONE_THREAD
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(function, *arguments)
        except BrokenExecutor:
            self.close()
            self._pool = self._new_pool()
            future = self._pool.submit(function, *arguments)
        return future

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _prepare_process(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    threading.Thread(target=end_with_parent, daemon=True).start()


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
