"""What the input is like, whatever the scene: its level, its bandwidth and its channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array, Float32
from edged.dsp.specs import Frames, Spectrum
from edged.dsp.statistics import column_means

Layout: TypeAlias = Literal["mono", "stereo", "duplicated", "dead channel"]

ZERO_DBFS = -200.0
"""The level given to audio that never changes, such as zeros."""

_SNIPPETS = 8
_SPECTRUM = Spectrum(Frames(0.02))
_BINS_PER_BAND = 5
_BAND_HZ = 250
_OCTAVES = 6
_LOPSIDED = 30
_CLIFF_BANDS = 4
_CLIFF_DB = 16.0
_STEEP_BANDS = 6  # under 2 kHz, an engine's spectrum falls as steeply as a filter's
_QUIET_HZ = 5000  # a spectrum that fades gently is quiet, not cut off, and keeps at least this
_SLOPES = np.outer([0, 10, 20], np.log10(np.arange(56) + 0.4))
_ROUNDING_POWER = 2.0**-30 / 12


@dataclass(frozen=True, slots=True)
class Signal:
    """`level_dbfs` is the RMS level less any DC offset, and NaN if a sample was not finite.

    `relief` is how far the spectrum departs from that of white, pink or brown noise. Such noise
    has about 1 by chance, and sound that has crossed a room to a microphone has several times more.
    """

    level_dbfs: float
    bandwidth_hz: float
    layout: Layout
    relief: float = 100.0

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
    channels: tuple[float, ...]
    """For two channels, the mean products left-left, right-right and left-right."""
    background: Array
    """Median levels in dB, in a few wide bands. A brief event leaves them as they were."""


class Probe:
    """Reads blocks of one stream. All but the level comes from a few snippets of each block."""

    def __init__(self, rate: int) -> None:
        self._ops = Float32()
        self._length = _SPECTRUM.size(rate)
        self._transform = _SPECTRUM.transform(rate, self._ops)
        bins = self._length // 2 + 1
        self._parts = 2 * (bins - bins % _BINS_PER_BAND)  # real and imaginary
        octave_of = np.ceil(np.log2(np.arange(bins // _BINS_PER_BAND) + 1))[:, None]
        self._octaves = (octave_of == np.arange(_OCTAVES)).astype(np.float32)
        self._floor_db = 10 * math.log10(_ROUNDING_POWER * _BINS_PER_BAND / self._length)

    def read(self, pcm: Array) -> Reading:
        """`pcm` is int16 or float32, shaped (samples, 1 or 2), and at least 0.2 s long."""
        ops, (count, width), spacing = self._ops, pcm.shape, len(pcm) // _SNIPPETS
        snippets = pcm[: spacing * _SNIPPETS].reshape(_SNIPPETS, spacing, width)[:, : self._length]
        samples = ops.samples(snippets).reshape(-1, width)
        spectrum = self._transform(ops.downmix(samples).reshape(_SNIPPETS, -1))
        spectrum[:, :2] = 0  # any DC offset
        parts = spectrum.reshape(_SNIPPETS, -1)[:, : self._parts]
        parts = parts.reshape(_SNIPPETS, -1, 2 * _BINS_PER_BAND)
        bands = np.einsum("sbp,sbp->sb", parts, parts)
        octaves = bands @ self._octaves
        octaves.sort(axis=0)
        background = ops.decibels(octaves[_SNIPPETS // 2 - 1])
        channels = _channel_products(samples.reshape(_SNIPPETS, -1)) if width == 2 else ()
        return Reading(count, _energy(pcm), column_means(bands), channels, background)

    def signal(self, readings: Sequence[Reading]) -> Signal:
        samples, energies, bands, channels, _ = zip(*readings, strict=True)
        level = 10 * math.log10(sum(energies) / sum(samples) + 10 ** (ZERO_DBFS / 10))
        count = len(readings)
        levels = 10 * np.log10(column_means(np.array(bands)) + 1e-30)
        bandwidth_hz = self._bandwidth(levels)
        relief = _relief(levels[: int(min(bandwidth_hz - 1000, 14000)) // _BAND_HZ]) * count**0.5
        products = [sum(values) / count for values in zip(*channels, strict=True)]
        return Signal(level, bandwidth_hz, _layout(*products) if products else "mono", relief)

    def _bandwidth(self, levels: Array) -> float:
        """Where the spectrum falls off a cliff for good, or fades into 16-bit rounding noise."""
        lowest_below = np.minimum.accumulate(levels[2:])
        highest_above = np.maximum.accumulate(levels[:1:-1])[::-1]
        drops = lowest_below[:-_CLIFF_BANDS] - highest_above[_CLIFF_BANDS:]
        # Audio with more than 16 bits passes that floor by, and has lost nothing there.
        rounded = 0
        if lowest_below[-1] > self._floor_db - 3:
            rounded = int(np.count_nonzero(highest_above < self._floor_db + 6.5))
            drops[max(len(drops) - rounded, 0) :] *= 2  # the floor hides how deep a cliff goes
        cliffs = (drops[_STEEP_BANDS:] > _CLIFF_DB).nonzero()[0].tolist()
        edge = cliffs[0] + _STEEP_BANDS + 1 + _CLIFF_BANDS if cliffs else len(levels)
        return float(min(edge * _BAND_HZ, max((len(levels) - rounded) * _BAND_HZ, _QUIET_HZ)))


def _relief(levels: Array) -> float:
    """The median distance from the nearest plain slope, over what chance gives in one block."""
    flattened = levels[2:] + _SLOPES[:, 2 : len(levels)]
    flattened.sort()
    middle = flattened.shape[1] // 2
    distances = abs(flattened - flattened[:, middle, None])
    distances.sort()
    return float(min(distances[:, middle].tolist())) / 0.55


def _energy(pcm: Array) -> float:
    """The sum of squares about the mean, averaged over the channels."""
    samples = pcm.astype(np.float32, copy=False)
    flat, offsets = samples.reshape(-1), column_means(samples[::97])
    energy = float(flat @ flat)
    if float(offsets @ offsets) * len(pcm) > energy / 50:  # a DC offset that would show
        energy = sum(float((channel - channel[0]).var()) for channel in samples.T) * len(pcm)
    return float(energy / pcm.shape[1] / (32768**2 if pcm.dtype == np.int16 else 1))


def _channel_products(snippets: Array) -> tuple[float, ...]:
    """Of first differences, which weigh the treble, where real channels differ.

    `snippets` are rows of interleaved samples. For channels of very unlike level, the cross product
    is that of the best lag. It tells a source on one side from a dead input's own noise.
    """
    slopes = (snippets[:, 2:] - snippets[:, :-2]).reshape(-1, 2).T.copy()
    (left, cross), (_, right) = np.vecdot(slopes[:, None], slopes).tolist()
    if min(left, right) * _LOPSIDED < max(left, right):
        spectra = np.fft.rfft(slopes)
        cross = float(np.abs(np.fft.irfft(spectra[0] * spectra[1].conj())).max())
    return tuple(product / slopes.shape[1] for product in (left, right, cross))


def _layout(left: float, right: float, cross: float) -> Layout:
    difference, total = left + right - 2 * cross, left + right
    if difference <= max(total / 200, min(total / 10, 16 * _ROUNDING_POWER)):  # or only dither
        return "duplicated"
    weak, strong = sorted([left, right])
    unrelated = cross * cross <= left * right / 100
    return "dead channel" if weak < strong / (_LOPSIDED if unrelated else 1000) else "stereo"
