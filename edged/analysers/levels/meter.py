"""A sound level meter's detectors. Every figure is a mean square, with full scale at 1."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edged.analysers.levels.octaves import OctaveBank, band_names
from edged.analysers.levels.weighting import Weighting
from edged.dsp.arithmetic import Array

BLOCK = 64
"""Samples from one Fast reading to the next."""

_FAST_SECONDS = 0.125
_SETTLING_SECONDS = 5 * _FAST_SECONDS
_LEAD_IN_SECONDS = 0.6
_SEAM_SAMPLES = 11
_INT16_SCALE = 32768
_RAIL = 32766 / _INT16_SCALE


class Measurement(NamedTuple):
    """Of a piece of audio. Powers are averaged over the channels, and the peak is the highest."""

    seconds: float
    a_powers: Array
    """For each block."""
    c_power: float
    z_power: float
    c_peak: float
    octaves: dict[str, float]
    fast_highest: float
    fast: Array
    """The A-weighted Fast reading after each block, once it has risen from rest."""
    clipped: bool


class Meter:
    """Follows one unbroken stream."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self._distinct_channels = 1
        """One stands for both, for as long as they have been the same."""
        self._weighting, self._octaves = Weighting(rate), OctaveBank(rate)
        self._offsets: Array | None = None
        self._spare = np.zeros((1, 0), np.float32)
        self._fast = 0.0
        self._unsettled_blocks = round(_SETTLING_SECONDS * rate / BLOCK)

    def measure(self, pcm: Array) -> Measurement:
        """`pcm` is int16 or float32, shaped (samples, channels), from a block to 10 s long."""
        if self._distinct_channels < self.channels and not np.array_equal(*pcm.T):
            self._distinct_channels = self.channels
        samples, new = self._take(pcm)
        a_sums, c_sum, c_peak = np.zeros(samples.shape[1] // BLOCK), 0.0, 0.0
        for a_weighted, c_weighted in self._weighting(samples):
            a_blocks = a_weighted.reshape(-1, BLOCK)
            a_sums += np.vecdot(a_blocks, a_blocks)
            c_sum += float(c_weighted @ c_weighted)
            c_peak = max(c_peak, float(c_weighted.max()), -float(c_weighted.min()))
        a_powers = a_sums / (BLOCK * len(samples))
        fast = self._follow_fast(a_powers)
        settled = fast[self._unsettled_blocks :]
        self._unsettled_blocks = max(self._unsettled_blocks - len(fast), 0)
        return Measurement(
            seconds=len(pcm) / self.rate,
            a_powers=a_powers,
            c_power=c_sum / samples.size,
            z_power=sum(map(_variance, new)) / len(new),
            c_peak=c_peak**2,
            octaves=dict(zip(band_names(self.rate), self._octaves(samples).tolist(), strict=True)),
            fast_highest=float(fast.max()),
            fast=settled,
            clipped=_is_clipped(pcm),
        )

    def _take(self, pcm: Array) -> tuple[Array, Array]:
        """The blocks that `pcm` completes, and `pcm` itself, as rows without their DC offset."""
        spare = self._spare.shape[1]
        samples = np.empty((self._distinct_channels, spare + len(pcm)), np.float32)
        new = samples[:, spare:]
        samples[:, :spare], new[:] = self._spare, pcm.T[: len(new)]
        if pcm.dtype == np.int16:
            new *= 1 / _INT16_SCALE
        if self._offsets is None:
            self._offsets = new.mean(axis=1, dtype=np.float64, keepdims=True).astype(np.float32)
            self._warm_up(new[:, : round(_LEAD_IN_SECONDS * self.rate)] - self._offsets)
        new -= self._offsets
        whole = samples.shape[1] // BLOCK * BLOCK
        self._spare = samples[:, whole:].copy()
        return samples[:, :whole], new

    def _warm_up(self, samples: Array) -> None:
        """Filters at rest would hear the stream begin as a click, so they first get its start.

        That lead-in ends where the audio is most like its first samples, so the seam is smooth.
        """
        length = samples.shape[1]
        lead_in = np.zeros((len(samples), length // BLOCK * BLOCK), np.float32)
        for channel, row in zip(samples, lead_in, strict=True):
            start, later = channel[:_SEAM_SAMPLES], channel[length // 2 :]
            squares = np.correlate(later**2, np.ones_like(start))
            seam = length // 2 + int(np.argmin(squares - 2 * np.correlate(later, start)))
            row[len(row) - seam // BLOCK * BLOCK :] = channel[seam % BLOCK : seam]
        self._weighting(lead_in)
        self._octaves(lead_in)

    def _follow_fast(self, powers: Array) -> Array:
        """The exponential average y[n] = y[n - 1] * decay + x[n] * (1 - decay), in closed form."""
        decay = math.exp(-BLOCK / self.rate / _FAST_SECONDS)
        decays = _powers_of(decay, len(powers))
        fast: Array = decays * (self._fast + (1 - decay) * np.cumsum(powers / decays))
        self._fast = float(fast[-1])
        return fast


def _variance(samples: Array) -> float:
    mean = float(np.einsum("i->", samples)) / len(samples)
    return max(float(samples @ samples) / len(samples) - mean**2, 0)


@lru_cache(maxsize=8)
def _powers_of(base: float, count: int) -> Array:
    return base ** np.arange(1, count + 1)


def _is_clipped(pcm: Array) -> bool:
    """Whether a channel stays at full scale for two samples running."""
    rail = _RAIL * _INT16_SCALE if pcm.dtype == np.int16 else _RAIL
    if -rail < pcm.min() and pcm.max() < rail:
        return False
    at_rail = (pcm >= rail) | (pcm <= -rail)
    return bool((at_rail[1:] & at_rail[:-1]).any())
