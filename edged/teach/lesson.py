"""Turn a span of live audio into an example's content."""

import time
from dataclasses import dataclass, replace

import msgspec

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline, Step, Window
from edged.teach.example import Kind
from edged.teach.moment import Moment, Syllabus

MUTED = "the input gave only zeros or invalid samples (is the microphone muted?)"
_MUTED_STEPS = 2


@dataclass(frozen=True)
class Taken:
    """An example that is ready for the store. `remark` is a sentence about it, or empty."""

    label: str
    kind: Kind
    content: bytes
    seconds: float
    remark: str = ""


class Lesson:
    """A pipeline of its own hears just the taught span, so no window reaches outside it.

    `fault` says why the lesson ended early, if it did.
    """

    kind: Kind = "scene"

    def __init__(self, label: str, seconds: float, syllabus: Syllabus) -> None:
        self.label, self.seconds = label, int(seconds // STEP_SECONDS) * STEP_SECONDS
        self.heard = 0.0
        self.fault: str | None = None
        self._syllabus, self._began = syllabus, time.monotonic()
        self._pipeline: Pipeline | None = None
        self._format = 0, 0
        self._windows: list[Window] = []
        self._zero_steps = self._muted_steps = 0

    @property
    def over(self) -> bool:
        return self.fault is not None or self.heard >= self.seconds

    def expected_bytes(self) -> int:
        return self._syllabus.expected_bytes(self.seconds // STEP_SECONDS)

    def hear(self, moment: Moment) -> None:
        """A step that began before the lesson did is left out, and so is one of zeros."""
        if self.over or (not self.heard and moment.ended - moment.seconds < self._began):
            return
        self.heard += moment.seconds
        if moment.is_sound:
            self._muted_steps = 0
            self._feed(moment.step.pcm, moment.step.rate)
            return
        self._zero_steps += 1
        self._muted_steps += not moment.step.window.signal.has_sound
        if self._muted_steps >= _MUTED_STEPS:
            self.fault = MUTED

    def skip(self, seconds: float) -> None:
        """Go on after `seconds` were dropped. They count toward the lesson, which ends on time."""
        self.heard += seconds
        self._pipeline = None

    def take(self) -> Taken:
        """Raises, with the reason as a clause, if there is nothing to keep."""
        if not self._windows:
            dropped = "all its audio was dropped, as the device could not keep up"
            raise EdgedError(self.fault or (MUTED if self._zero_steps else dropped))
        content = msgspec.msgpack.encode(self._syllabus.features(self._windows))
        zeros = f"Another {self._zero_steps * STEP_SECONDS} s held zeros, and were left out."
        remark = zeros if self._zero_steps and not self.fault else ""
        return Taken(self.label, self.kind, content, self._windows[-1].end, remark)

    def _feed(self, pcm: Array, rate: int) -> None:
        if self._pipeline is None or self._format != (rate, pcm.shape[1]):
            self._format = rate, pcm.shape[1]
            self._pipeline = self._syllabus.pipeline(*self._format)
        for step in self._pipeline.steps(pcm):
            for name, error in step.window.errors.items():
                self.fault = f'the plugin "{name}" failed ({error})'
                return
            self._keep(step)

    def _keep(self, step: Step) -> None:
        end = float((len(self._windows) + 1) * STEP_SECONDS)
        self._windows.append(replace(step.window, end=end))
