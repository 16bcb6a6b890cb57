"""Frequency scales, and matrices that go from bins to bands and from bands to cepstra."""

from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array

MelScale: TypeAlias = Literal["htk", "slaney"]


def mel_edges(low_hz: float, high_hz: float, bands: int, scale: MelScale = "htk") -> Array:
    """The `bands + 2` corners, in hertz, of triangles evenly spaced on a mel scale."""
    return _mel_edges(low_hz, high_hz, bands, scale).copy()


@lru_cache(32)
def _mel_edges(low_hz: float, high_hz: float, bands: int, scale: MelScale) -> Array:
    if scale == "htk":
        return np.geomspace(low_hz + 700, high_hz + 700, bands + 2) - 700
    # Slaney's scale is linear up to 1 kHz, which is 15 mel, then has 27 mel per factor of 6.4.
    step = np.log(6.4) / 27
    low, high = (f * 0.015 if f < 1000 else 15 + np.log(f / 1000) / step for f in (low_hz, high_hz))
    mels = np.linspace(low, high, bands + 2)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * step))


def triangles(frequencies: Array, edges: Array) -> Array:
    """Weights shaped (bins, bands). Band b rises from `edges[b]` to 1 at `edges[b + 1]`."""
    f, low, centre, high = frequencies[:, None], edges[:-2], edges[1:-1], edges[2:]
    weights: Array = np.minimum((f - low) / (centre - low), (high - f) / (high - centre)).clip(0)
    return weights


def dct_matrix(bands: int, coefficients: int) -> Array:
    """The orthonormal DCT-II, shaped (bands, coefficients)."""
    order = np.arange(coefficients)
    basis = np.cos(np.pi * (np.arange(bands)[:, None] + 0.5) * order / bands)
    matrix: Array = basis * np.sqrt(np.where(order == 0, 1, 2) / bands)
    return matrix
