"""Lessons on a short sound of the user's own, such as a doorbell."""

import contextlib

import msgspec
import numpy as np

from edged.analysers.sounds.taught import TaughtSound, sound_plugins
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Step
from edged.teach.learner import learn_apart
from edged.teach.lesson import MUTED, Lesson, Taken
from edged.teach.moment import Moment, Syllabus
from edged.teach.store import Store

_WINDOW_SECONDS = 2
_EXPECTED_BYTES = 256 << 10


class SoundLesson(Lesson):
    """Holds its audio in memory until it ends. The pauses between repeats may be zeros."""

    kind = "sound"

    def __init__(self, label: str, seconds: float, numerics: Numerics) -> None:
        if any(registry.unavailable(plugin, numerics) for plugin in sound_plugins().values()):
            lack = "cannot run with fixed numerics" if numerics == "fixed" else "is not installed"
            raise EdgedError(f"teaching a sound needs the backbone, which {lack}.")
        super().__init__(label, seconds, Syllabus({}, _WINDOW_SECONDS, numerics))
        self._steps: list[Step] = []

    def expected_bytes(self) -> int:
        return _EXPECTED_BYTES

    def hear(self, moment: Moment) -> None:
        if self.over or moment.ended < self._began:
            return
        self.heard += moment.seconds
        pcm = moment.step.pcm
        mono = pcm.mean(axis=1, keepdims=True, dtype=np.float32)
        self._feed(mono / 2**15 if pcm.dtype == np.int16 else mono, moment.step.rate)

    def take(self) -> Taken:
        if not any(step.window.signal.has_sound for step in self._steps):
            raise EdgedError(self.fault or MUTED)
        rate = self._steps[-1].rate
        try:
            sound = learn_apart([step.pcm for step in self._steps if step.rate == rate], rate)
        except EdgedError as error:
            raise EdgedError(self.fault or str(error)) from error
        remark = f"The sound was heard {sound.repeats} times, and is listened for from now on."
        return Taken(self.label, self.kind, msgspec.msgpack.encode(sound), self.heard, remark)

    def _keep(self, step: Step) -> None:
        self._steps.append(step)


def taught_sounds(store: Store) -> tuple[TaughtSound, ...]:
    """Each under its example's present label."""
    sounds = []
    for example in store.index.active("sound"):
        with contextlib.suppress(EdgedError):
            sounds.append(
                msgspec.structs.replace(store.read(example, TaughtSound), name=example.label)
            )
    return tuple(sounds)
