"""Keep one slow or hanging plugin from holding up a live stream."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec

from edged.pipeline import STEP_SECONDS
from edged.plugin import Arithmetic, Array, Plugin, Spec, Stage

HANG_SECONDS = 5.0
SLOW_STEPS = 2
REST_SECONDS = 60.0
LONGEST_REST_SECONDS = 3600.0


@dataclass
class _Meter:
    spent: float = 0.0
    slow_steps: int = 0
    rests: int = 0
    rest_until: float = 0.0


class TimedPlugin(Plugin, frozen=True):
    """A plugin that fails, for a while, once it is slower than the audio. Main thread only.

    One that the model cannot do without is only stopped when it hangs: the source drops audio.
    """

    plugin: Plugin
    dispensable: bool
    meter: _Meter = msgspec.field(default_factory=_Meter)

    @property
    def fixed_point(self) -> bool:  # type: ignore[override]
        return self.plugin.fixed_point

    def input(self) -> Spec:
        return self.plugin.input()

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        if time.monotonic() < self.meter.rest_until:
            raise TimeoutError("it is slower than the audio, so it is left out for a while")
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
        began = time.monotonic()
        signal.signal(signal.SIGALRM, self._rest)
        signal.setitimer(signal.ITIMER_REAL, HANG_SECONDS)
        try:
            return work(*arguments)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.meter.spent += time.monotonic() - began

    def _rest(self, *_: object) -> NoReturn:
        """Each rest is twice as long as the one before."""
        meter = self.meter
        rest = min(REST_SECONDS * 2**meter.rests, LONGEST_REST_SECONDS)
        meter.rest_until, meter.rests = time.monotonic() + rest, meter.rests + 1
        raise TimeoutError("it is slower than the audio, so it is left out for a while")
