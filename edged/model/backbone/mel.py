"""The backbone's front end: 2 s of samples to the mel spectrogram that it was trained on.

The authors resample to 32 kHz first. Here the same 25 ms frames are cut at the input's own rate,
and the mel weights make up for the difference. At 32 kHz the result is exactly theirs.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edged.dsp.arithmetic import Array, Float32
from edged.dsp.statistics import column_means
from edged.model.backbone.layout import MEL_BANDS, MEL_FRAMES

TRAINED_RATE = 32_000
TRAINED_FFT = 1024
WINDOW_SECONDS = 0.025
FRAMES_PER_SECOND = 100
PREEMPHASIS = 0.97
TOP_HZ = 15_000

_OPS = Float32()
_BATCH = 40  # frames, so that their spectra stay in the processor's cache
_ODD_FACTORS = (1, 3, 5, 9, 11, 15, 25, 27, 45, 75)

LOG_FLOOR, LOG_OFFSET, LOG_SCALE = 1e-5, 4.5, 5.0

LEVEL_FROM_HZ = 150
"""A step's level leaves out rumble and mains hum, which differ most between microphones."""


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(np.asarray(hertz) / 700))


def _emphasis(hertz: Array, coefficient: float, rate: int) -> Array:
    """The power gain of the filter x[n] - coefficient * x[n - 1]."""
    return np.asarray(1 + coefficient**2 - 2 * coefficient * np.cos(2 * np.pi * hertz / rate))


def _fft_size(rate: int) -> int:
    """A size whose bins lie about where the authors' do, and that has only small factors."""
    sizes: list[int] = [2**twos * odd for twos in range(2, 15) for odd in _ODD_FACTORS]
    return min(sizes, key=lambda size: abs(size - TRAINED_FFT * rate / TRAINED_RATE))


def _triangles(hertz: Array) -> Array:
    """Kaldi's mel triangles at these frequencies, shaped (frequencies, bands)."""
    position = _mel(hertz) / _mel(TOP_HZ) * (MEL_BANDS + 1)
    return np.asarray(np.maximum(1 - np.abs(position[:, None] - np.arange(1, MEL_BANDS + 1)), 0))


class MelFrontEnd:
    """Holds constants only, so all streams of one rate can share it."""

    def __init__(self, rate: int) -> None:
        size = _fft_size(rate)
        self._length = round(WINDOW_SECONDS * rate)
        self._transform = _OPS.transform(np.hanning(self._length), size)
        hop, remainder = divmod(rate, FRAMES_PER_SECOND)
        starts = np.arange(MEL_FRAMES) * rate // FRAMES_PER_SECOND
        self._starts = starts if remainder else slice(0, MEL_FRAMES * hop, hop)  # spares a copy
        self._coefficient = PREEMPHASIS ** (TRAINED_RATE / rate)

        hertz = np.fft.rfftfreq(size, 1 / rate)
        hertz = hertz[hertz < TOP_HZ]
        self._bins = len(hertz)
        trained_emphasis = _emphasis(hertz, PREEMPHASIS, TRAINED_RATE)
        gain = trained_emphasis / _emphasis(hertz, self._coefficient, rate)
        gain *= TRAINED_FFT * size * TRAINED_RATE / rate  # our FFT is divided by its size
        triangles = _triangles(hertz)
        self._project = _OPS.projection(gain[:, None] * triangles)

        # Parseval's theorem, with the pre-emphasis undone, turns band powers into a mean square.
        centres = triangles.argmax(axis=0)
        window_energy = np.sum(np.hanning(round(WINDOW_SECONDS * TRAINED_RATE)) ** 2)
        undone = (hertz[centres] >= LEVEL_FROM_HZ) / trained_emphasis[centres]
        self._level_weights = (2 * undone / (TRAINED_FFT * window_energy)).astype(np.float32)

    def power(self, samples: Array) -> Array:
        """Mel power, shaped (frames, bands), of 2 s of float32 samples."""
        emphasised = samples[:-1] * np.float32(-self._coefficient)
        emphasised += samples[1:]
        half = self._length // 2
        mirrored = np.concatenate(
            [emphasised[half:0:-1], emphasised, emphasised[-2 : -half - 2 : -1]]
        )
        frames = sliding_window_view(mirrored, self._length)[self._starts]
        spectra = (self._transform(frames[n : n + _BATCH]) for n in range(0, MEL_FRAMES, _BATCH))
        return self._project(np.concatenate([_OPS.power(s[:, : self._bins]) for s in spectra]))

    def mean_square(self, power: Array) -> float:
        """That of the samples behind `power`, from `LEVEL_FROM_HZ` up."""
        return float(column_means(power) @ self._level_weights)


@lru_cache(maxsize=8)
def front_end(rate: int) -> MelFrontEnd:
    return MelFrontEnd(rate)


def network_input(power: Array) -> Array:
    """Mel power as the network takes it: its scaled logarithm, shaped (1, 1, bands, frames)."""
    scaled = (np.log(power + LOG_FLOOR) + LOG_OFFSET) / LOG_SCALE
    return np.ascontiguousarray(scaled.T)[None, None]
