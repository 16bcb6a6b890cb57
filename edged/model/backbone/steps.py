"""The backbone's input: whole steps of audio, and a cheap outline of each that shows a change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Arithmetic, Array, Stage
from edged.dsp.specs import Frames, Spec, Spectrum

T = TypeVar("T")

WHOLE_STEPS = Frames(STEP_SECONDS, STEP_SECONDS)

BAND_EDGES_HZ = np.round(np.geomspace(550, 15_450, 21) - 450)
"""Twenty bands from 100 Hz to 15 kHz. The narrowest is 100 Hz wide."""
BANDS = len(BAND_EDGES_HZ) - 1
OUTLINE_WIDTH = 2 * BANDS
PEAK_FRAMES = 4
"""A band's peak is that of its power over this many frames of the shared spectrum: 100 ms."""

MEAN_CHANGE_DB = 3.0
PEAK_CHANGE_DB = 5.0
"""Steady noise moves a band's mean by about 0.5 dB from step to step, and its peak by 1 dB."""
_ALLOWED_CHANGE = np.repeat([MEAN_CHANGE_DB, PEAK_CHANGE_DB], BANDS).astype(np.float32)

REMEMBERED_STEPS = 16
"""A room moves between a few states, such as with and without the clock's tick."""


class RecentAnswers(Generic[T]):
    """The network's last few answers. Each serves up to `reuses` later steps like its own."""

    def __init__(self, reuses: int) -> None:
        self._reuses = reuses
        self._outlines = np.zeros((REMEMBERED_STEPS, OUTLINE_WIDTH), np.float32)
        self._reuses_left = np.zeros(REMEMBERED_STEPS, int)
        self._answers: dict[int, T] = {}
        self._oldest = 0

    def recall(self, outline: Array) -> T | None:
        """The answer to the most similar step, if there is one that is close in every band."""
        change = (np.abs(self._outlines - outline) / _ALLOWED_CHANGE).max(axis=1)
        change[self._reuses_left == 0] = np.inf
        nearest = int(change.argmin())
        if not change[nearest] < 1:
            return None
        self._reuses_left[nearest] -= 1
        return self._answers[nearest] if self._reuses_left[nearest] else self._answers.pop(nearest)

    def remember(self, outline: Array, answer: T) -> None:
        slot, self._oldest = self._oldest, (self._oldest + 1) % REMEMBERED_STEPS
        self._outlines[slot], self._answers[slot] = outline, answer
        self._reuses_left[slot] = self._reuses


@dataclass(frozen=True)
class BandPowers(Spec):
    """The power in each band, every 20 ms, from the spectrum that the default plugins share."""

    def sources(self) -> tuple[Spec, ...]:
        return (Spectrum(),)

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        band_of_bin = np.digitize(Spectrum().frequencies(rate), BAND_EDGES_HZ) - 1
        return ops.projection((band_of_bin[:, None] == np.arange(BANDS)).astype(float))


@dataclass(frozen=True)
class Outlines(Spec):
    """For each whole step, the mean and then the peak level of each band, in dB."""

    def sources(self) -> tuple[Spec, ...]:
        return (WHOLE_STEPS, BandPowers())

    def start(self, rate: int, ops: Arithmetic) -> Callable[[Array, Array], Array]:
        length, hop = Spectrum().frames.length(rate), Spectrum().frames.hop(rate)
        waiting = np.zeros((0, BANDS), np.float32)
        unframed_samples = 0

        def run(steps: Array, powers: Array) -> Array:
            nonlocal waiting, unframed_samples
            waiting = np.concatenate([waiting, powers])
            outlines = np.empty((len(steps), OUTLINE_WIDTH), np.float32)
            for outline in outlines:
                # A step owns the frames that end within it.
                unframed_samples += steps.shape[1]
                count = (unframed_samples - length) // hop + 1
                unframed_samples -= count * hop
                power, waiting = waiting[:count], waiting[count:]
                total = np.cumsum(power, axis=0, dtype=np.float64)
                outline[:BANDS] = total[-1] / count
                outline[BANDS:] = (total[PEAK_FRAMES:] - total[:-PEAK_FRAMES]).max(
                    axis=0
                ) / PEAK_FRAMES
            return ops.decibels(outlines)

        return run
