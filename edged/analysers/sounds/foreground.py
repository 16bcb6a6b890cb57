"""Tell what stands out of a place's background, from band levels alone."""

import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.statistics import column_means
from edged.model.backbone.steps import BAND_EDGES_HZ, BANDS, BandPowers
from edged.plugin import Arithmetic, Array, Column, Plugin, Spec, Stage

FRAME_SECONDS = 0.02
SMOOTHING_FRAMES = 5
"""Levels are taken over 100 ms, about as the ear does."""

FLOOR_SHARE = 0.2
"""A band's floor is the level that it is under for this share of the time."""
RISE_DB = 10.0
"""A band this far over its floor holds a sound. Steady noise strays by up to about 8 dB."""
EXTENT_DB = 15.0
"""A sound lasts while it is within this of its highest rise."""

TONE_DB = 12.0
"""A rise in one band is as prominent as a rise of the whole level that is this much smaller."""

ADDED_DB, ADDED_BANDS = 5.0, 5
"""A noise has been added if the means of this many bands have risen by this much."""

BACKGROUND_STEPS = 120 // STEP_SECONDS
"""A sound that has been steady for this long has become the background."""
OPENING_STEPS = 20 // STEP_SECONDS
"""Nothing is known of the time before the audio began. For this long, all of it may be a sound."""

USUAL_STEPS = 120 // STEP_SECONDS
QUIETEST_USUAL_DBFS = -65.0
"""In a hushed room, a rustle is far over the usual level, and still not loud."""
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
    """How one step differs from the background.

    `first` and `last` are when something stands out, in seconds before the step's end. The step's
    highest level is `prominence_db` over the floor, and `jump_db` over that of a usual step.
    """

    stands_out: bool
    adds_noise: bool
    first: float
    last: float
    prominence_db: float
    jump_db: float


def power_ratio(decibels: float) -> float:
    return math.pow(10, decibels / 10)


def _decibels(power: float) -> float:
    return 10 * math.log10(power)


def smoothed(power: Array) -> Array:
    """The mean of `SMOOTHING_FRAMES` frames from each frame on, for as far as there are so many."""
    count = len(power) - SMOOTHING_FRAMES + 1
    total = power[:count].copy()
    for offset in range(1, SMOOTHING_FRAMES):
        total += power[offset : offset + count]
    return total / SMOOTHING_FRAMES


def floor_of(power: Array) -> Array:
    """Each band's floor, from power shaped (frames, bands)."""
    return np.asarray(np.sort(power, axis=0)[int(FLOOR_SHARE * len(power))])


class Background:
    """The recent past of one input.

    A pulsing sound, such as an alarm, never becomes the background, as its pauses set the floor.
    """

    def __init__(self) -> None:
        self._floors = np.full((BACKGROUND_STEPS, BANDS), np.inf, np.float32)
        self._means = self._floors.copy()
        self._step_levels: deque[float] = deque(maxlen=USUAL_STEPS)
        self._steps, self._rose = 0, False

    def hear(self, band_levels: Array) -> Foreground | None:
        """Take a step's frames of `BandLevels`. None if there is no signal in them."""
        if len(band_levels) < SMOOTHING_FRAMES:
            return None
        power = smoothed(np.exp(band_levels * np.float32(math.log(10) / 10)))
        level = _decibels(BANDS * column_means(power.T).max())
        if level < SILENCE_DBFS:
            return None
        usual = max(statistics.median_low(self._step_levels or [level]), QUIETEST_USUAL_DBFS)
        self._step_levels.append(level)
        slot, self._steps = self._steps % BACKGROUND_STEPS, self._steps + 1
        self._floors[slot], self._means[slot] = floor_of(power), column_means(power)

        is_opening = self._steps <= OPENING_STEPS
        added = self._means[slot] >= self._means.min(axis=0) * power_ratio(ADDED_DB)
        is_added = bool(added.sum() >= ADDED_BANDS)
        adds_noise = is_opening or is_added
        floor = self._floors.min(axis=0)
        rise = (power / floor).T.copy().max(axis=0)  # NumPy is slow along short rows
        highest, seconds = float(rise.max()), len(band_levels) * FRAME_SECONDS
        prominence = max(level - _decibels(floor.sum()), _decibels(highest) - TONE_DB)
        rose_before, self._rose = self._rose, highest >= power_ratio(RISE_DB)
        if not self._rose:
            # The calm after an event is background, even at the opening.
            stands_out = is_added or (is_opening and not rose_before)
            return Foreground(stands_out, adds_noise, seconds, 0.0, prominence, level - usual)
        frames = np.flatnonzero(rise >= max(power_ratio(RISE_DB), highest / power_ratio(EXTENT_DB)))
        first = seconds - int(frames[0]) * FRAME_SECONDS
        last = (len(rise) - 1 - int(frames[-1])) * FRAME_SECONDS
        return Foreground(True, adds_noise, first, last, prominence, level - usual)
