"""The power in each octave band, from a bank of filters that runs as matrix products.

The bank has tiers. Each measures the highest bands that are left, and hands the audio below them to
the next tier at an eighth of its own rate. A band's filter is complex, so the size of its output is
the band's envelope, which needs to be read only a few times in each block.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array
from edged.dsp.statistics import column_means

BAND_NAMES = ("31.5", "63", "125", "250", "500", "1000", "2000", "4000", "8000", "16000")
_RATIO = 10**0.3
_CENTRES = {name: 1000 * _RATIO ** (index - 5) for index, name in enumerate(BAND_NAMES)}
"""The exact centres in hertz (IEC 61260-1, base ten), by their nominal ones."""

_BLOCK = 64
_DECIMATION = 8
_HIGHEST_CENTRE = 0.19
"""As a share of a lower tier's rate. Such a band ends before the aliases begin."""
_CYCLES = (5.3, 8.0, 8.0, 8.0)
"""A filter's length in periods of its tier's lowest centre, by tier. Low tiers cost little."""
_EDGE_CYCLES, _NARROWEST_EDGE = 0.48, 0.03
"""The standard deviation of a band's soft edge: as small as the filter's length allows, in cycles
over that length, but no less than this share of the edge's frequency."""
_LOW_PASS_TAPS, _LOW_PASS_BETA = 72, 6.0
_READINGS = (1, 4, 8, 8)
"""Of each envelope per block, by tier. The first tier's blocks are so brief that one does."""
_FADE = 0.2
"""The share of a filter over which each of its ends fades to zero."""
_BLIND_TO_DEGREE = 4
_GRID = 1024


class _Design(NamedTuple):
    bands: int
    readings: int
    filters: Array
    """Shaped (blocks spanned, _BLOCK, outputs), newest first. The last feed the next tier."""


def band_names(rate: int) -> list[str]:
    """The bands whose centres the rate can hold, from the lowest."""
    return [name for name, centre in _CENTRES.items() if centre < 0.45 * rate]


class OctaveBank:
    """Follows one unbroken stream. It may go from one channel to two that were the same so far."""

    def __init__(self, rate: int) -> None:
        self._tiers = [_Tier(design) for design in _designs(rate)]

    def __call__(self, samples: Array) -> Array:
        """The mean square in each band of `band_names`, of float32 shaped (channels, samples)."""
        for tier in self._tiers:
            samples = tier(samples)
        return np.concatenate([tier.powers for tier in reversed(self._tiers)])


class _Tier:
    """`powers` are those of its bands in the newest samples that filled a block."""

    def __init__(self, design: _Design) -> None:
        self._design = design
        span, _, outputs = design.filters.shape
        self._unfinished = np.zeros((1, span - 1, outputs), np.float32)
        self._spare = np.zeros((1, 0), np.float32)
        self.powers = np.zeros(design.bands, np.float32)

    def __call__(self, samples: Array) -> Array:
        """The samples of the next tier."""
        channels = len(samples)
        if self._spare.size:
            spare = self._spare.repeat(channels // len(self._spare), axis=0)
            samples = np.concatenate([spare, samples], axis=1)
        count = samples.shape[1] // _BLOCK
        samples, self._spare = samples[:, : count * _BLOCK], samples[:, count * _BLOCK :].copy()
        if not count:
            return samples
        bands, readings, filters = self._design
        span, _, outputs = filters.shape
        blocks = samples.reshape(channels, count, _BLOCK)
        sums = np.zeros((channels, count + span - 1, outputs), np.float32)
        sums[:, : span - 1] = self._unfinished
        for delay, part in enumerate(filters):
            sums[:, delay : delay + count] += blocks @ part
        sums, self._unfinished = sums[:, :count], sums[:, count:].copy()
        powers = column_means(np.square(sums).reshape(-1, outputs))[: 2 * bands * readings]
        self.powers = powers.reshape(bands, -1).sum(axis=1) / readings
        return sums[..., 2 * bands * readings :].reshape(channels, -1)


@cache
def _designs(rate: int) -> list[_Design]:
    designs: list[_Design] = []
    centres = [_CENTRES[name] / rate for name in band_names(rate)]  # as shares of the tier's rate
    while centres:
        lower = [centre for centre in centres if centre * _DECIMATION <= _HIGHEST_CENTRE]
        designs.append(_design(centres[len(lower) :], tier=len(designs)))
        centres = [centre * _DECIMATION for centre in lower]
    return designs


def _design(centres: list[float], tier: int) -> _Design:
    readings = _READINGS[tier]
    stride = _BLOCK // readings
    shortest = _CYCLES[tier] / min(centres, default=1) + _BLOCK - stride
    length = _BLOCK * math.ceil(max(shortest, _LOW_PASS_TAPS + _BLOCK - _DECIMATION) / _BLOCK)
    rows = []
    for centre in centres:
        taps = _band_pass(centre, length - _BLOCK + stride)
        rows += _shifted(taps.real, stride, length) + _shifted(taps.imag, stride, length)
    rows += _shifted(_low_pass(), _DECIMATION, length)
    oldest_first = np.array(rows, np.float32).T.reshape(-1, _BLOCK, len(rows))
    return _Design(len(centres), readings, oldest_first[::-1].copy())


def _shifted(taps: Array, stride: int, length: int) -> list[Array]:
    """Rows of `length` that apply `taps` at every `stride`-th sample of a block."""
    return [np.pad(taps, (shift, length - len(taps) - shift)) for shift in range(0, _BLOCK, stride)]


def _band_pass(centre: float, length: int) -> Array:
    """Neighbours' power gains add up to about 1, so the bands add up to the whole."""
    frequencies = np.fft.fftfreq(_GRID)

    def above(edge: float) -> Array:
        deviations = (frequencies - edge) / max(_EDGE_CYCLES / length, _NARROWEST_EDGE * edge)
        return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in deviations])

    power = above(centre / _RATIO**0.5) - above(centre * _RATIO**0.5)
    times = np.arange(length) - (length - 1) / 2
    centred = np.sqrt(2 * power.clip(0)) * np.exp(2j * np.pi * frequencies * times[0])
    fade = np.sin(np.pi / 2 * np.minimum((0.5 - np.abs(times) / length) / _FADE, 1)) ** 2
    taps = np.fft.ifft(centred)[:length] * fade
    # Rumble is often 60 dB above a band. A filter that is blind to slow curves keeps it out.
    curves = np.vander(times / length, _BLIND_TO_DEGREE + 1)
    shapes = curves * np.hanning(length)[:, None]
    blind: Array = taps - shapes @ np.linalg.solve(curves.T @ shapes, curves.T @ taps)
    return blind


def _low_pass() -> Array:
    times = np.arange(_LOW_PASS_TAPS) - (_LOW_PASS_TAPS - 1) / 2
    taps: Array = np.sinc(times / _DECIMATION) * np.kaiser(_LOW_PASS_TAPS, _LOW_PASS_BETA)
    taps /= taps.sum()
    return taps
