"""What the input is like, whatever the scene: its level, its bandwidth and its channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array, Float32
from edged.dsp.specs import Frames, Spectrum

Layout: TypeAlias = Literal["mono", "stereo", "duplicated", "dead channel"]

ZERO_DBFS = -200.0
"""The level given to audio that never changes, such as zeros."""

_SNIPPETS = 8
_SPECTRUM = Spectrum(Frames(0.02))
_BINS_PER_BAND = 5
_BAND_HZ = 250
_CLIFF_BANDS = 4
_CLIFF_DB = 16.0
_QUIET_HZ = 5000  # a spectrum that fades gently is quiet, not cut off, and keeps at least this
_ROUNDING_POWER = 2.0**-30 / 12


@dataclass(frozen=True, slots=True)
class Signal:
    """`level_dbfs` is the RMS level less any DC offset, and NaN if a sample was not finite."""

    level_dbfs: float
    bandwidth_hz: float
    layout: Layout


class Reading(NamedTuple):
    """One block's part in a `Signal`."""

    samples: int
    energy: float
    bands: Array
    channels: Array


class Probe:
    """Reads blocks of one stream. All but the level comes from a few snippets of each block."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._ops = Float32()
        self._length = _SPECTRUM.size(rate)
        self._transform = _SPECTRUM.transform(rate, self._ops)
        self._power = _SPECTRUM.start(rate, self._ops)
        self._floor_db = 10 * np.log10(_ROUNDING_POWER * _BINS_PER_BAND / self._length)

    def read(self, pcm: Array) -> Reading:
        """`pcm` is int16 or float32, shaped (samples, 1 or 2), and at least 0.2 s long."""
        ops, spacing = self._ops, len(pcm) // _SNIPPETS
        samples = ops.samples(pcm)
        ones = np.ones(len(pcm), np.float32)
        flat = samples.reshape(-1)
        total, offset = float(flat @ flat), ones @ samples
        energy = total - float(offset @ offset) / len(pcm)
        if energy < 1e-2 * total:  # mostly DC: float32 has lost the difference
            energy = float(samples.var(axis=0, dtype=np.float64).sum()) * len(pcm)
        snippets = samples[: spacing * _SNIPPETS].reshape(_SNIPPETS, spacing, -1)[:, : self._length]
        mid = ops.downmix(snippets.reshape(-1, pcm.shape[1])).reshape(_SNIPPETS, -1)
        power = self._power(self._transform(mid)).sum(axis=0)
        whole = len(power) // _BINS_PER_BAND * _BINS_PER_BAND
        bands = power[:whole].reshape(-1, _BINS_PER_BAND).sum(axis=1) / _SNIPPETS
        # First differences weigh the treble, where real channels differ and rumble is absent.
        slopes = (snippets[:, 1:] - snippets[:, :-1]).reshape(-1, pcm.shape[1])
        channels = slopes.T @ slopes / len(slopes) if pcm.shape[1] == 2 else np.zeros((1, 1))
        return Reading(len(pcm), energy / pcm.shape[1], bands, channels)

    def signal(self, readings: Sequence[Reading]) -> Signal:
        totals: list[Any] = [sum(part) for part in zip(*readings, strict=True)]
        samples, energy, bands, channels = totals
        level = float(10 * np.log10(energy / samples + 10 ** (ZERO_DBFS / 10)))
        count = len(readings)
        return Signal(level, self._bandwidth(bands / count), _layout(channels / count))

    def _bandwidth(self, bands: Array) -> float:
        """Where the spectrum falls off a cliff for good, or fades into 16-bit rounding noise."""
        levels = 10 * np.log10(bands + 1e-30)
        lowest_below = np.minimum.accumulate(levels[2:])
        highest_above = np.maximum.accumulate(levels[:1:-1])[::-1]
        drops = lowest_below[:-_CLIFF_BANDS] - highest_above[_CLIFF_BANDS:]
        # Audio with more than 16 bits passes that floor by, and has lost nothing there.
        rounded = (highest_above < self._floor_db + 6.5) & (lowest_below[-1] > self._floor_db - 3)
        cliffs = drops > np.where(rounded[_CLIFF_BANDS:], _CLIFF_DB / 2, _CLIFF_DB)
        edge = cliffs.argmax() + 1 + _CLIFF_BANDS if cliffs.any() else len(bands)
        faded_hz = max((len(bands) - np.count_nonzero(rounded)) * _BAND_HZ, _QUIET_HZ)
        return float(min(edge * _BAND_HZ, faded_hz))


def _layout(channels: Array) -> Layout:
    if len(channels) == 1:
        return "mono"
    (left, cross), (_, right) = channels.tolist()
    if left + right - 2 * cross <= max((left + right) / 200, 16 * _ROUNDING_POWER):
        return "duplicated"
    weak, strong = sorted([left, right])
    unrelated = cross**2 <= left * right / 100
    return "dead channel" if weak < strong / (30 if unrelated else 1000) else "stereo"
