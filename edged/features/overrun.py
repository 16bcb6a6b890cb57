"""Keep one slow or hanging plugin from holding up a live stream."""

import contextvars
import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec

from edged.base.step import STEP_SECONDS
from edged.plugin import Arithmetic, Array, Column, Plugin, Spec, Stage

HANG_SECONDS = 5.0
SLOW_STEPS = 2
REST_SECONDS = 60.0
LONGEST_REST_SECONDS = 3600.0
_RESTING = "it is slower than the audio, so it is left out for a while"


@dataclass(eq=False)
class _Meter:
    spent: float = 0.0
    slow_steps: int = 0
    next_rest: float = REST_SECONDS
    rest_until: float = 0.0
    worker: threading.Thread | None = None


class TimedPlugin(Plugin, frozen=True):
    """A plugin that fails, for a while, once it is slower than the audio.

    One that is not `dispensable` is only stopped when it hangs: the source drops audio instead.
    """

    plugin: Plugin
    dispensable: bool
    meter: _Meter = msgspec.field(default_factory=_Meter)

    @property
    def fixed_point(self) -> bool:  # type: ignore[override]
        return self.plugin.fixed_point

    @property
    def keeps_time(self) -> bool:  # type: ignore[override]
        return self.plugin.keeps_time

    def input(self) -> Spec:
        return self.plugin.input()

    def columns(self) -> list[Column]:
        return self.plugin.columns()

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        meter = self.meter
        if time.monotonic() < meter.rest_until or (meter.worker and meter.worker.is_alive()):
            raise TimeoutError(_RESTING)
        stage = self._timed(self.plugin.start, rate, ops)
        return lambda block: self._timed(stage, block)

    def summarise(self, frames: Array) -> Array:
        summary: Array = self._timed(self.plugin.summarise, frames)
        meter = self.meter
        meter.slow_steps = meter.slow_steps + 1 if meter.spent > STEP_SECONDS else 0
        meter.spent = 0.0
        if self.dispensable and meter.slow_steps >= SLOW_STEPS:
            self._rest()
        return summary

    def _timed(self, work: Callable[..., Any], *arguments: object) -> Any:
        """Built-in plugins do a bounded amount of work, so they are spared a thread."""
        began = time.monotonic()
        try:
            if type(self.plugin).__module__.startswith(("edged.", "edged_plugins.")):
                return work(*arguments)
            return self._in_worker(work, *arguments)
        finally:
            self.meter.spent += time.monotonic() - began

    def _in_worker(self, work: Callable[..., Any], *arguments: object) -> Any:
        """On a thread that can be left behind, and that does not delay the process's exit."""
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(work(*arguments))
            except BaseException as error:
                outcome.set_exception(error)

        context = contextvars.copy_context()  # NumPy's error state
        worker = threading.Thread(target=context.run, args=[run], name="plugin", daemon=True)
        worker.start()
        worker.join(HANG_SECONDS)
        if not outcome.done():
            self.meter.worker = worker
            _interrupt(worker)
            self._rest()
        if isinstance(outcome.exception(), SystemExit):
            raise RuntimeError("it tried to end the process")
        return outcome.result()

    def _rest(self) -> NoReturn:
        meter = self.meter
        meter.rest_until = time.monotonic() + meter.next_rest
        meter.next_rest = min(2 * meter.next_rest, LONGEST_REST_SECONDS)
        raise TimeoutError(_RESTING)


def _interrupt(thread: threading.Thread) -> None:
    """End `thread` at its next line of Python, so that an endless loop does not keep a core."""
    ident = ctypes.c_ulong(thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
