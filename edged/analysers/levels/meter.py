"""A sound level meter's detectors. Every figure is a mean square, with full scale at 1."""

import copy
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
        self._channels = [_Channel(rate)]
        """One stands for both, for as long as they have been the same."""
        self._fast = 0.0
        self._unsettled_blocks = round(_SETTLING_SECONDS * rate / BLOCK)

    def measure(self, pcm: Array) -> Measurement:
        """`pcm` is int16 or float32, shaped (samples, channels), from a block to 10 s long."""
        if len(self._channels) < self.channels and not np.array_equal(*pcm.T):
            self._channels.append(copy.deepcopy(self._channels[0]))
        parts = [channel.measure(pcm[:, index]) for index, channel in enumerate(self._channels)]
        a_powers = np.array([part.a_powers for part in parts], np.float64).mean(axis=0)
        fast = self._follow_fast(a_powers)
        settled = fast[self._unsettled_blocks :]
        self._unsettled_blocks = max(self._unsettled_blocks - len(fast), 0)
        octaves = np.array([part.octaves for part in parts]).mean(axis=0)
        return Measurement(
            seconds=len(pcm) / self.rate,
            a_powers=a_powers,
            c_power=sum(part.c_power for part in parts) / len(parts),
            z_power=sum(part.z_power for part in parts) / len(parts),
            c_peak=max(part.c_peak for part in parts),
            octaves=dict(zip(band_names(self.rate), octaves.tolist(), strict=True)),
            fast_highest=float(fast.max()),
            fast=settled,
            clipped=_is_clipped(pcm),
        )

    def _follow_fast(self, powers: Array) -> Array:
        """The exponential average y[n] = y[n - 1] * decay + x[n] * (1 - decay), in closed form."""
        decay = math.exp(-BLOCK / self.rate / _FAST_SECONDS)
        decays = _powers_of(decay, len(powers))
        fast: Array = decays * (self._fast + (1 - decay) * np.cumsum(powers / decays))
        self._fast = float(fast[-1])
        return fast


class _ChannelPart(NamedTuple):
    a_powers: Array
    c_power: float
    z_power: float
    c_peak: float
    octaves: Array


class _Channel:
    def __init__(self, rate: int) -> None:
        self._weighting, self._octaves = Weighting(rate), OctaveBank(rate)
        self._lead_in = round(_LEAD_IN_SECONDS * rate)
        self._offset: np.float32 | None = None
        self._spare = np.zeros(0, np.float32)

    def measure(self, pcm: Array) -> _ChannelPart:
        samples = np.empty(len(self._spare) + len(pcm), np.float32)
        new = samples[len(self._spare) :]
        samples[: len(self._spare)], new[:] = self._spare, pcm
        if pcm.dtype == np.int16:
            new *= 1 / _INT16_SCALE
        if self._offset is None:
            self._offset = np.float32(new.mean(dtype=np.float64))
            self._warm_up(new[: self._lead_in] - self._offset)
        new -= self._offset
        whole = len(samples) - len(samples) % BLOCK
        self._spare = samples[whole:].copy()
        a_weighted, c_weighted = self._weighting(samples[:whole])
        a_blocks = a_weighted.reshape(-1, BLOCK)
        mean = float(np.einsum("i->", new)) / len(new)
        return _ChannelPart(
            a_powers=np.vecdot(a_blocks, a_blocks) / BLOCK,
            c_power=float(c_weighted @ c_weighted) / whole,
            z_power=max(float(new @ new) / len(new) - mean**2, 0),
            c_peak=float(max(c_weighted.max(), -c_weighted.min())) ** 2,
            octaves=self._octaves(samples[:whole]),
        )

    def _warm_up(self, samples: Array) -> None:
        """Filters at rest would hear the stream begin as a click, so they first get its start.

        That lead-in ends where the audio is most like its first samples, so the seam is smooth.
        """
        earliest, start = len(samples) // 2, samples[:_SEAM_SAMPLES]
        later = samples[earliest:]
        squares = np.correlate(later**2, np.ones_like(start))
        seam = earliest + int(np.argmin(squares - 2 * np.correlate(later, start)))
        lead_in = samples[seam % BLOCK : seam]
        self._weighting(lead_in)
        self._octaves(lead_in)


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
