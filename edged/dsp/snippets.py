"""Cheap spectra of a block, from a few short snippets that are spread over it."""

import math

import numpy as np

from edged.dsp.arithmetic import Array, Float32
from edged.dsp.specs import Frames, Spectrum

SNIPPET_SECONDS = 0.02
BIN_HZ = 50
BAND_HZ = 250
ROUNDING_POWER = 2.0**-30 / 12
"""The noise of rounding to 16 bits."""

_SPECTRUM = Spectrum(Frames(SNIPPET_SECONDS))
_BINS_PER_BAND = BAND_HZ // BIN_HZ
_BASS_BANDS = 2  # rooms and wind shape these as they like

_CLIFF_BANDS = 4
_CLIFF_DB = 16.0
_STEEP_BANDS = 6  # under 2 kHz, an engine's spectrum falls as steeply as a filter's
_QUIET_HZ = 5000  # a spectrum that fades gently is quiet, not cut off, and keeps at least this
_UNDER_FLOOR_DB = 3.0  # only audio with more than 16 bits gets this far under their noise
_NEAR_FLOOR_DB = 6.5  # dither and chance lift rounding noise by up to this

_RELIEF_TOP_HZ = 14_000
_ROLL_OFF_HZ = 1000  # a filter begins to bite this far below the end of the band
_BAND_CENTRES = np.arange(_RELIEF_TOP_HZ // BAND_HZ) + 0.4
_FLATTENING_DB = np.outer([0, 10, 20], np.log10(_BAND_CENTRES))
"""What makes white, pink and brown noise flat."""


class Snippets:
    """Cuts and transforms the snippets of blocks at one rate."""

    def __init__(self, rate: int) -> None:
        self._ops = Float32()
        self._length = _SPECTRUM.size(rate)
        self._transform = _SPECTRUM.transform(rate, self._ops)
        self.bands = (self._length // 2 + 1) // _BINS_PER_BAND
        self._floor_db = 10 * math.log10(ROUNDING_POWER * _BINS_PER_BAND / self._length)

    def cut(self, pcm: Array, count: int) -> Array:
        """Up to `count` snippets as float32, shaped (channels, snippets, samples)."""
        count = min(count, len(pcm) // self._length)
        spacing = len(pcm) // count
        snippets = pcm[: spacing * count].reshape(count, spacing, -1)[:, : self._length]
        return self._ops.samples(np.ascontiguousarray(snippets.transpose(2, 0, 1)))

    def spectra(self, snippets: Array) -> Array:
        """From (snippets, samples) to (snippets, bins, 2), without any DC offset."""
        spectra = self._transform(snippets)
        spectra[:, :2] = 0
        return spectra

    def band_powers(self, spectra: Array) -> Array:
        """Shaped (snippets, bands)."""
        parts = spectra[:, : self.bands * _BINS_PER_BAND].reshape(len(spectra), self.bands, -1)
        return np.asarray(np.einsum("sbp,sbp->sb", parts, parts))

    def bandwidth_hz(self, levels: Array) -> float:
        """Where band levels in dB fall off a cliff for good, or fade into 16-bit rounding noise."""
        lowest_below = np.minimum.accumulate(levels[_BASS_BANDS:])
        highest_above = np.maximum.accumulate(levels[_BASS_BANDS:][::-1])[::-1]
        drops = lowest_below[:-_CLIFF_BANDS] - highest_above[_CLIFF_BANDS:]
        lost_in_rounding = 0
        if lowest_below[-1] > self._floor_db - _UNDER_FLOOR_DB:
            near_floor = highest_above < self._floor_db + _NEAR_FLOOR_DB
            lost_in_rounding = int(np.count_nonzero(near_floor))
            drops[max(len(drops) - lost_in_rounding, 0) :] *= 2  # the floor hides a cliff's depth
        cliffs = (drops[_STEEP_BANDS:] > _CLIFF_DB).nonzero()[0].tolist()
        edge = cliffs[0] + _STEEP_BANDS + 1 + _CLIFF_BANDS if cliffs else len(levels)
        faded_hz = max((len(levels) - lost_in_rounding) * BAND_HZ, _QUIET_HZ)
        return float(min(edge * BAND_HZ, faded_hz))


def band_levels(powers: Array) -> Array:
    return np.asarray(10 * np.log10(powers + 1e-30))


def relief_db(levels: Array, bandwidth_hz: float) -> float:
    """How far band levels lie from those of white, pink or brown noise, whichever is nearest."""
    top = int(min(bandwidth_hz - _ROLL_OFF_HZ, _RELIEF_TOP_HZ)) // BAND_HZ
    flattened = levels[_BASS_BANDS:top] + _FLATTENING_DB[:, _BASS_BANDS:top]
    return float(flattened.std(axis=1).min())
