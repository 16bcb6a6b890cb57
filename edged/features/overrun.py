"""Keep one slow or hanging plugin from holding up a live stream."""

import signal
import time
from collections.abc import Callable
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


class _Hung(Exception):
    pass


def _interrupt(*_: object) -> None:
    raise _Hung


@dataclass(eq=False)
class _Meter:
    spent: float = 0.0
    slow_steps: int = 0
    next_rest: float = REST_SECONDS
    rest_until: float = 0.0


class TimedPlugin(Plugin, frozen=True):
    """A plugin that fails, for a while, once it is slower than the audio. Main thread only.

    One that the model cannot do without is only stopped when it hangs: the source drops audio.
    """

    plugin: Plugin
    dispensable: bool
    meter: _Meter = msgspec.field(default_factory=_Meter)

    def __post_init__(self) -> None:
        signal.signal(signal.SIGALRM, _interrupt)

    @property
    def fixed_point(self) -> bool:  # type: ignore[override]
        return self.plugin.fixed_point

    def input(self) -> Spec:
        return self.plugin.input()

    def columns(self) -> list[Column]:
        return self.plugin.columns()

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        if time.monotonic() < self.meter.rest_until:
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
        began = time.monotonic()
        # It repeats, because a signal that another thread takes does not wake this one.
        signal.setitimer(signal.ITIMER_REAL, HANG_SECONDS, STEP_SECONDS)
        try:
            return work(*arguments)
        except _Hung:
            self._rest()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.meter.spent += time.monotonic() - began

    def _rest(self) -> NoReturn:
        meter = self.meter
        meter.rest_until = time.monotonic() + meter.next_rest
        meter.next_rest = min(2 * meter.next_rest, LONGEST_REST_SECONDS)
        raise TimeoutError(_RESTING)
