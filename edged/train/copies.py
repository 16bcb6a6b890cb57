"""The features of a clip's altered copies, made piece by piece as the clip is decoded."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.zeros import Splicer, looped
from edged.features.pipeline import Pipeline, Step
from edged.train.examples import Condition, Copy
from edged.train.microphones import Alterer

CONDITIONS: tuple[Condition, ...] = ("tones", "microphone", "camera", "microphone")
PIECE_STEPS = 10
"""Each piece of a clip meets other microphones."""
FULLY_COPIED_PIECES = 6
"""Later pieces get one copy each, in turn, so that long recordings cost less."""
_KEPT_WINDOW_STRIDE = 2


class Copier:
    """Takes the steps of one clip. `new_pipeline` is given a copy's rate and channels."""

    def __init__(self, new_pipeline: Callable[[int, int], Pipeline]) -> None:
        self._new_pipeline = new_pipeline
        self._steps: list[Step] = []
        self._pieces = 0
        self._copies: list[Copy] = []

    def add(self, step: Step) -> None:
        if step.window.signal.has_sound:
            self._steps.append(step)
        if len(self._steps) == PIECE_STEPS:
            self._alter_piece()

    def finish(self) -> list[Copy]:
        """A short remainder is passed over, unless it is all that there is."""
        if self._steps and (not self._pieces or 2 * len(self._steps) >= PIECE_STEPS):
            self._alter_piece()
        return self._copies

    def _alter_piece(self) -> None:
        steps, self._steps, first = self._steps, [], self._steps[0]
        start = first.window.end - len(first.pcm) / first.rate
        # Noise must not fill the padding that the pipeline cuts out of the recording itself.
        splicer = Splicer(first.rate)
        sound = np.concatenate([splicer.sound(step.pcm) for step in steps])
        if not len(sound):
            return
        sound = looped(sound, STEP_SECONDS * first.rate, first.rate)
        alterer = Alterer(sound, first.rate, np.random.default_rng(zlib.crc32(sound.tobytes())))
        conditions = CONDITIONS
        if self._pieces >= FULLY_COPIED_PIECES:
            conditions = (CONDITIONS[self._pieces % len(CONDITIONS)],)
        self._pieces += 1
        for condition in conditions:
            self._describe(condition, *alterer.copy(condition), start)

    def _describe(self, condition: Condition, pcm: Array, rate: int, start: float) -> None:
        """Keeps only some of the longest windows, since neighbours are much alike."""
        windows = self._new_pipeline(rate, pcm.shape[1]).run([pcm])
        usable = [window for window in windows if window.summaries and not window.errors]
        longest = max((window.seconds for window in usable), default=0)
        whole = [window for window in usable if window.seconds == longest]
        kept = whole[::-_KEPT_WINDOW_STRIDE][::-1]
        if kept:
            moved = [replace(window, end=start + window.end) for window in kept]
            self._copies.append(Copy(condition, moved))
