"""The last half minute, for corrections. It is never written or sent."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edged.analysers.sounds.taught import BACKBONE
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.probe import Signal
from edged.features.pipeline import Window, check_plugin_errors
from edged.model.world import priors
from edged.teach.change import last_change
from edged.teach.grouping import points
from edged.teach.moment import Moment, Syllabus
from edged.teach.stretches import joined

SECONDS = 30
_MAX_AUDIO_BYTES = 6 << 20
_LEVEL_DB = 30.0
"""If only levels can be compared, a difference of this much counts as a distance of 1."""


@dataclass(frozen=True, slots=True)
class _Audio:
    """int16 times a power of two: exact for 16-bit audio, and fine enough for quiet 24-bit."""

    packed: Array
    unit: np.float32
    rate: int

    @classmethod
    def of(cls, pcm: Array, rate: int) -> "_Audio":
        if pcm.dtype == np.int16:
            return cls(pcm.copy(), np.float32(2**-15), rate)
        peak = max(float(pcm.max()), -float(pcm.min()) * (1 - 2**-16))
        unit = np.float32(2.0 ** (max(math.frexp(peak)[1], -24) - 15))
        packed = np.multiply(pcm, 1 / unit, out=np.empty_like(pcm, np.int16), casting="unsafe")
        return cls(packed, unit, rate)


@dataclass(frozen=True, slots=True)
class _Kept:
    level_dbfs: float
    signal: Signal
    frames: dict[str, Array]
    audio: _Audio | None

    @property
    def form(self) -> object:
        return self.audio and (self.audio.rate, self.audio.packed.shape)

    def window(self, count: int, signal: Signal) -> Window:
        """This step alone, as the last of `count`, with its own level in `signal`."""
        end, signal = float(count * STEP_SECONDS), replace(signal, level_dbfs=self.level_dbfs)
        return Window(end, float(STEP_SECONDS), signal, {}, frames=self.frames)


class Recent:
    """Unbroken steps, as the frames that the station has computed anyway.

    Only if the station runs too few of the syllabus's plugins is the audio held instead.
    """

    def __init__(self, syllabus: Syllabus) -> None:
        self.syllabus = syllabus
        self._needed = {name for name, p in syllabus.plugins.items() if not p.input().needs_stereo}
        self.needs_audio = True
        self._steps: deque[_Kept] = deque(maxlen=SECONDS // STEP_SECONDS)

    def add(self, moment: Moment) -> None:
        step, keys = moment.step, self.syllabus.shared_with(moment)
        if not moment.is_sound or moment.seconds < STEP_SECONDS:
            self.clear()
            return
        self.needs_audio = not keys.keys() >= self._needed
        if self.needs_audio and not moment.has_audio:
            self.clear()
            return
        channels = 2 if step.window.signal.layout == "stereo" else 1
        audio = _Audio.of(step.pcm[:, :channels], step.rate) if self.needs_audio else None
        frames = {} if audio else {name: step.frames[key] for name, key in keys.items()}
        kept = _Kept(step.level_dbfs, step.window.signal, frames, audio)
        if self._steps and self._steps[-1].form != kept.form:
            self.clear()
        self._steps.append(kept)
        while audio and len(self._steps) * audio.packed.nbytes > _MAX_AUDIO_BYTES:
            self._steps.popleft()

    def clear(self) -> None:
        self._steps.clear()

    @property
    def seconds(self) -> int:
        return len(self._steps) * STEP_SECONDS

    def since_the_change(self) -> list[Window]:
        """The windows of the newest scene. None of them reaches back before it."""
        steps = self._with_frames()
        steps = steps[last_change(self._points(steps)) :]
        signal, reach = steps[-1].signal, self.syllabus.window_seconds // STEP_SECONDS
        singles = [step.window(count, signal) for count, step in enumerate(steps, 1)]
        return [
            joined(singles[:count][-reach:], self.syllabus.plugins)
            for count in range(1, len(steps) + 1)
        ]

    def _with_frames(self) -> list[_Kept]:
        held = [(kept, kept.audio) for kept in self._steps if kept.audio]
        if not held:
            return list(self._steps)
        pipeline = self.syllabus.pipeline(held[0][1].rate, held[0][1].packed.shape[1])
        steps = []
        for kept, audio in held:
            [step] = pipeline.steps(audio.packed * audio.unit)
            check_plugin_errors([step.window])
            steps.append(replace(kept, frames=step.frames))
        return steps

    def _points(self, steps: Sequence[_Kept]) -> Array:
        """Without the backbone, which follows passing sounds more than the scene."""
        known, records = priors(), self.syllabus.records
        summaries = {
            name: np.array([plugin.summarise(step.frames[name]) for step in steps])
            for name, plugin in self.syllabus.plugins.items()
            if name != BACKBONE and name in known and known[name].record == records[name]
        }
        levels = np.array([[step.level_dbfs / _LEVEL_DB] for step in steps])
        return points(summaries) if summaries else levels
