"""The backbone's input: whole steps of audio, and a cheap outline of each that shows a change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Arithmetic, Array
from edged.dsp.specs import Frames, Spec, Spectrum

BAND_EDGES_HZ = np.round(np.geomspace(550, 15_450, 21) - 450)
"""Twenty bands from 100 Hz to 15 kHz. The narrowest is 100 Hz wide."""
BANDS = len(BAND_EDGES_HZ) - 1
OUTLINE_WIDTH = 2 * BANDS
PEAK_FRAMES = 4
"""A band's peak is that of its power over this many frames of the shared spectrum: 100 ms."""

MEAN_CHANGE_DB = 2.5
PEAK_CHANGE_DB = 4.0
"""Steady noise moves a band's mean by about 0.5 dB from step to step, and its peak by 1 dB."""


def is_unchanged(outline: Array, earlier: Array) -> bool:
    change = np.abs(outline - earlier)
    return bool(change[:BANDS].max() < MEAN_CHANGE_DB and change[BANDS:].max() < PEAK_CHANGE_DB)


@dataclass(frozen=True)
class Outlines(Spec):
    """For each whole step, the mean and then the peak level of each band, in dB.

    They come from the spectrum that the default plugins share, so they cost almost nothing.
    """

    def sources(self) -> tuple[Spec, ...]:
        return (Frames(STEP_SECONDS, STEP_SECONDS), Spectrum())

    def start(self, rate: int, ops: Arithmetic) -> Callable[[Array, Array], Array]:
        band_of_bin = np.digitize(Spectrum().frequencies(rate), BAND_EDGES_HZ) - 1
        to_bands = ops.projection(band_of_bin[:, None] == np.arange(BANDS))
        length, hop = Spectrum().frames.length(rate), Spectrum().frames.hop(rate)
        waiting = np.zeros((0, BANDS), np.float32)
        unframed_samples = 0

        def run(steps: Array, spectrum: Array) -> Array:
            nonlocal waiting, unframed_samples
            waiting = np.concatenate([waiting, to_bands(spectrum)])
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
