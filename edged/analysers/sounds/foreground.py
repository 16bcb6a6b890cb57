"""Tell what stands out of a place's background, from band levels alone."""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.model.backbone.steps import BAND_EDGES_HZ, BANDS, BandPowers
from edged.plugin import Arithmetic, Array, Column, Plugin, Spec, Stage

FRAME_SECONDS = 0.02
SMOOTHING_FRAMES = 5
"""Levels are taken over 100 ms, about as the ear does."""

RISE_DB = 7.0
"""A band this far over its background holds a sound. Steady noise strays by up to about 5 dB."""

BACKGROUND_STEPS = 120 // STEP_SECONDS
"""A sound that has been steady for this long has become the background."""
OPENING_STEPS = 20 // STEP_SECONDS
"""Nothing is known of the time before the audio began. For this long, all of it may be a sound."""

USUAL_STEPS = 120 // STEP_SECONDS
SILENCE_DBFS = -100.0
"""Below this there is no signal, only zeros."""


class BandLevels(Plugin, frozen=True):
    """The level of twenty bands every 20 ms, in dBFS. Only the sounds analyser uses it."""

    fixed_point: ClassVar[bool] = True
    keeps_time: ClassVar[bool] = True

    def input(self) -> Spec:
        return BandPowers()

    def frame_columns(self) -> list[Column]:
        return [Column(f"{top:.0f}", top) for top in BAND_EDGES_HZ[1:].tolist()]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        return ops.decibels

    def columns(self) -> list[Column]:
        return []

    def summarise(self, frames: Array) -> Array:
        return np.zeros(0, np.float32)


@dataclass(frozen=True, slots=True)
class Foreground:
    """What stands out in one step.

    `first` and `last` are when it does, in seconds before the step's end. `jump_db` is how far the
    step's highest level, `level_dbfs`, is over the usual highest level of a step.
    """

    stands_out: bool
    first: float
    last: float
    level_dbfs: float
    jump_db: float


def smoothed_power(band_levels: Array) -> Array:
    """Power over `SMOOTHING_FRAMES` frames, from each frame on, shaped (frames - 4, bands)."""
    power = np.exp(band_levels * np.float32(np.log(10) / 10))
    count = len(power) - SMOOTHING_FRAMES + 1
    return np.sum([power[i : i + count] for i in range(SMOOTHING_FRAMES)], 0) / SMOOTHING_FRAMES


class Background:
    """The recent past of one input."""

    def __init__(self) -> None:
        self._band_means = np.full((BACKGROUND_STEPS, BANDS), np.inf, np.float32)
        self._step_levels: deque[float] = deque(maxlen=USUAL_STEPS)
        self._steps = 0

    def hear(self, band_levels: Array) -> Foreground | None:
        """Take a step's frames of `BandLevels`. None if there is no signal in them."""
        if len(band_levels) < SMOOTHING_FRAMES:
            return None
        power = smoothed_power(band_levels)
        level = 10 * math.log10(power.sum(axis=1).max())
        if level < SILENCE_DBFS:
            return None
        usual = statistics.median_low(self._step_levels) if self._step_levels else level
        self._step_levels.append(level)
        self._band_means[self._steps % BACKGROUND_STEPS] = power.mean(axis=0)
        self._steps += 1

        rise = (power / self._band_means.min(axis=0)).max(axis=1)
        seconds = len(band_levels) * FRAME_SECONDS
        if rise.max() < 10 ** (RISE_DB / 10):
            return Foreground(self._steps <= OPENING_STEPS, seconds, 0.0, level, level - usual)
        frames = np.flatnonzero(rise >= rise.max() / 10 ** (RISE_DB / 10))
        first, last = (
            seconds - frames[0] * FRAME_SECONDS,
            (len(rise) - 1 - frames[-1]) * FRAME_SECONDS,
        )
        return Foreground(True, float(first), float(last), level, level - usual)
