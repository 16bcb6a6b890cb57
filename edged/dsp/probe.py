"""What the input is like, whatever the scene: its level, its bandwidth and its channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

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


class Reading(NamedTuple):
    """One block's part in a `Signal`."""

    samples: int
    energy: float
    bands: Array
    channels: Array
    background: Array
    """Median levels in dB, in a few wide bands. A brief event leaves them as they were."""


class Probe:
    """Reads blocks of one stream. All but the level comes from a few snippets of each block."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._ops = Float32()
        self._length = _SPECTRUM.size(rate)
        self._transform = _SPECTRUM.transform(rate, self._ops)
        self._power = _SPECTRUM.start(rate, self._ops)
        count = (self._length // 2 + 1) // _BINS_PER_BAND
        band_of = np.arange(self._length // 2 + 1)[:, None] // _BINS_PER_BAND
        self._bands = (band_of == np.arange(count)).astype(np.float32)
        octave_of = np.ceil(np.log2(np.arange(count) + 1))[:, None]
        self._octaves = (octave_of == np.arange(_OCTAVES)).astype(np.float32)
        self._floor_db = 10 * np.log10(_ROUNDING_POWER * _BINS_PER_BAND / self._length)

    def read(self, pcm: Array) -> Reading:
        """`pcm` is int16 or float32, shaped (samples, 1 or 2), and at least 0.2 s long."""
        ops, (count, width), spacing = self._ops, pcm.shape, len(pcm) // _SNIPPETS
        snippets = pcm[: spacing * _SNIPPETS].reshape(_SNIPPETS, spacing, width)[:, : self._length]
        snippets = ops.samples(snippets)
        mid = ops.downmix(snippets.reshape(-1, width)).reshape(_SNIPPETS, -1)
        bands = self._power(self._transform(mid)) @ self._bands
        background = ops.decibels(np.sort(bands @ self._octaves, axis=0)[_SNIPPETS // 2 - 1])
        channels = _channel_products(snippets) if width == 2 else np.zeros((1, 1))
        return Reading(count, _energy(pcm), bands.sum(axis=0) / _SNIPPETS, channels, background)

    def signal(self, readings: Sequence[Reading]) -> Signal:
        totals: list[Any] = [sum(part) for part in zip(*readings, strict=True)]
        samples, energy, bands, channels, _ = totals
        level = float(10 * np.log10(energy / samples + 10 ** (ZERO_DBFS / 10)))
        count = len(readings)
        levels = 10 * np.log10(bands / count + 1e-30)
        bandwidth_hz = self._bandwidth(levels)
        relief = _relief(levels[: int(min(bandwidth_hz - 1000, 14000)) // _BAND_HZ]) * count**0.5
        return Signal(level, bandwidth_hz, _layout(channels / count), relief)

    def _bandwidth(self, levels: Array) -> float:
        """Where the spectrum falls off a cliff for good, or fades into 16-bit rounding noise."""
        lowest_below = np.minimum.accumulate(levels[2:])
        highest_above = np.maximum.accumulate(levels[:1:-1])[::-1]
        drops = lowest_below[:-_CLIFF_BANDS] - highest_above[_CLIFF_BANDS:]
        # Audio with more than 16 bits passes that floor by, and has lost nothing there.
        rounded = (highest_above < self._floor_db + 6.5) & (lowest_below[-1] > self._floor_db - 3)
        cliffs = drops > np.where(rounded[_CLIFF_BANDS:], _CLIFF_DB / 2, _CLIFF_DB)
        cliffs[:_STEEP_BANDS] = False
        edge = int(cliffs.argmax()) + 1 + _CLIFF_BANDS if cliffs.any() else len(levels)
        faded_hz = max((len(levels) - int(rounded.sum())) * _BAND_HZ, _QUIET_HZ)
        return float(min(edge * _BAND_HZ, faded_hz))


def _relief(levels: Array) -> float:
    """The median distance from the nearest plain slope, over what chance gives in one block."""
    flattened = np.sort(levels[2:] + _SLOPES[:, 2 : len(levels)])
    middle = flattened.shape[1] // 2
    return float(np.sort(abs(flattened - flattened[:, middle, None]))[:, middle].min() / 0.55)


def _energy(pcm: Array) -> float:
    """The sum of squares about the mean, averaged over the channels."""
    samples = pcm.astype(np.float32, copy=False)
    flat, offsets = samples.reshape(-1), column_means(samples[::97])
    energy = float(flat @ flat)
    if float(offsets @ offsets) * len(pcm) > energy / 50:  # a DC offset that would show
        energy = sum(float((channel - channel[0]).var()) for channel in samples.T) * len(pcm)
    return float(energy / pcm.shape[1] / (32768**2 if pcm.dtype == np.int16 else 1))


def _channel_products(snippets: Array) -> Array:
    """Mean products of first differences, which weigh the treble, where real channels differ.

    For channels of very unlike level, the cross product is that of the best lag. It tells a source
    on one side from a dead input's own noise.
    """
    slopes = (snippets[:, 1:] - snippets[:, :-1]).reshape(-1, 2).T.copy()
    products: Array = np.vecdot(slopes[:, None], slopes)
    weak, strong = sorted(products.diagonal())
    if weak * _LOPSIDED < strong:
        left, right = np.fft.rfft(slopes)
        products[0, 1] = np.abs(np.fft.irfft(left * right.conj())).max()
    return products / len(slopes.T)


def _layout(channels: Array) -> Layout:
    if len(channels) == 1:
        return "mono"
    (left, cross), (_, right) = channels.tolist()
    if left + right - 2 * cross <= max((left + right) / 200, 16 * _ROUNDING_POWER):
        return "duplicated"
    weak, strong = sorted([left, right])
    unrelated = cross**2 <= left * right / 100
    return "dead channel" if weak < strong / (_LOPSIDED if unrelated else 1000) else "stereo"
