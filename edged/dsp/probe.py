"""What the input is like, whatever the scene: its level, its bandwidth and its channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array, Float32
from edged.dsp.snippets import ROUNDING_POWER, Snippets, band_levels
from edged.dsp.statistics import column_means

Layout: TypeAlias = Literal["mono", "stereo", "duplicated", "dead channel"]

ZERO_DBFS = -200.0
"""The level given to audio that never changes, such as zeros."""
SHORTEST_BLOCK_SECONDS = 0.2

_SNIPPETS = 8
_OCTAVES = 6

_OFFSET_STRIDE = 97  # a prime, so that no tone looks like an offset
_NOTABLE_OFFSET = 10 ** (-17 / 10)  # of the energy: a smaller one moves the level by under 0.1 dB

# Channels are duplicates if their difference lies this far under their sum,
_SAME = 10 ** (-23 / 10)
# or, in very quiet audio, if it is no more than dither and still lies this far under.
_SAME_BUT_FOR_DITHER = 10 ** (-10 / 10)
_DITHER_POWER = 16 * ROUNDING_POWER


@dataclass(frozen=True, slots=True)
class Signal:
    """`level_dbfs` is the RMS level less any DC offset, and NaN if a sample was not finite."""

    level_dbfs: float
    bandwidth_hz: float
    layout: Layout

    @property
    def is_zeros(self) -> bool:
        return self.level_dbfs <= ZERO_DBFS + 1

    @property
    def has_sound(self) -> bool:
        return not (self.is_zeros or math.isnan(self.level_dbfs))


class Reading(NamedTuple):
    """One block's part in a `Signal`."""

    samples: int
    energy: float
    bands: Array
    channels: tuple[float, float] | None
    """For two channels, the treble's power in both together, and in their difference."""
    background: Array
    """Median levels in dB, in a few wide bands. A brief event leaves them as they were."""


class Probe:
    """Reads blocks of one stream. All but the level comes from a few snippets of each block."""

    def __init__(self, rate: int) -> None:
        self._ops, self._snippets = Float32(), Snippets(rate)
        octave_of_band = np.ceil(np.log2(np.arange(self._snippets.bands) + 1))[:, None]
        self._octaves = (octave_of_band == np.arange(_OCTAVES)).astype(np.float32)

    def read(self, pcm: Array) -> Reading:
        """`pcm` is int16 or float32, shaped (samples, 1 or 2), and at least 0.2 s long."""
        snippets = self._snippets.cut(pcm, _SNIPPETS)
        is_pair = len(snippets) == 2
        mono = (snippets[0] + snippets[1]) * 0.5 if is_pair else snippets[0]
        bands = self._snippets.band_powers(self._snippets.spectra(mono))
        octaves = bands @ self._octaves
        octaves.sort(axis=0)
        background = self._ops.decibels(octaves[_SNIPPETS // 2 - 1])
        channels = _total_and_difference(snippets) if is_pair else None
        return Reading(len(pcm), _energy(pcm), column_means(bands), channels, background)

    def signal(self, readings: Sequence[Reading]) -> Signal:
        levels = band_levels(column_means(np.array([reading.bands for reading in readings])))
        return Signal(level_dbfs(readings), self._snippets.bandwidth_hz(levels), _layout(readings))


def level_dbfs(readings: Sequence[Reading]) -> float:
    power = sum(r.energy for r in readings) / sum(r.samples for r in readings)
    return 10 * math.log10(power + 10 ** (ZERO_DBFS / 10))


def _energy(pcm: Array) -> float:
    """The sum of squares about the mean, averaged over the channels."""
    samples = pcm.astype(np.float32, copy=False)
    flat, offsets = samples.reshape(-1), column_means(samples[::_OFFSET_STRIDE])
    energy = float(flat @ flat)
    if float(offsets @ offsets) * len(pcm) > energy * _NOTABLE_OFFSET:
        energy = sum(float((channel - channel[0]).var()) for channel in samples.T) * len(pcm)
    return float(energy / pcm.shape[1] / (32768**2 if pcm.dtype == np.int16 else 1))


def _total_and_difference(snippets: Array) -> tuple[float, float]:
    """Powers of first differences, which weigh the treble, where real channels differ."""
    slopes = (snippets[..., 1:] - snippets[..., :-1]).reshape(2, -1)
    (left, cross), (_, right) = np.vecdot(slopes[:, None], slopes).tolist()
    return (left + right) / slopes.shape[1], (left + right - 2 * cross) / slopes.shape[1]


def _layout(readings: Sequence[Reading]) -> Layout:
    pairs = [reading.channels for reading in readings if reading.channels]
    if not pairs:
        return "mono"
    total, difference = (sum(powers) / len(pairs) for powers in zip(*pairs, strict=True))
    only_dither = difference <= min(_DITHER_POWER, total * _SAME_BUT_FOR_DITHER)
    return "duplicated" if difference <= total * _SAME or only_dither else "stereo"
