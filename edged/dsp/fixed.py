"""The integer `Arithmetic`. Every array is int64; Qn means that 1.0 is 2**n.

| Format   | Q   | Holds                                  | Largest size |
|----------|-----|----------------------------------------|--------------|
| samples  | Q27 | waveforms and spectra                  | 2**31        |
| powers   | Q54 | products of two samples                | 2**59        |
| features | Q16 | decibels, ratios and plugins' outputs  | 2**31        |
| factors  | Q24 | constants of `scale` and `projection`  | 2**31        |

Float PCM saturates to int16 on the way in, and `ratio` saturates to the range of features. The
rest cannot overflow: the DFT divides as it goes, and powers are bounded by Parseval's theorem.
Floats only build constant tables.
"""

import numpy as np
from numpy.typing import ArrayLike

from edged.dsp.arithmetic import POWER_FLOOR, Array, Stage, dense_blocks
from edged.dsp.fixed_fft import quantise, real_fft, round_shift

SAMPLE_Q = 27
POWER_Q = 2 * SAMPLE_Q
FEATURE_Q = 16
FACTOR_Q = 24

_LOW_BITS = (1 << FACTOR_Q) - 1
_POWERS_OF_TWO = np.int64(1) << np.arange(63)
_TABLE_BITS = 8
_OCTAVE_DB = quantise(10 * np.log10(2) * (np.arange(63) - POWER_Q), FEATURE_Q)
_MANTISSA_DB = quantise(10 * np.log10(np.linspace(1, 2, (1 << _TABLE_BITS) + 1)), FEATURE_Q)


def _bit_length(x: Array) -> Array:
    return np.searchsorted(_POWERS_OF_TWO, x, side="right")


class Fixed:
    """See `Arithmetic` for what each primitive does."""

    def samples(self, pcm: Array) -> Array:
        if pcm.dtype != np.int16:
            pcm = np.rint(pcm * 32768).clip(-32768, 32767)
        return pcm.astype(np.int64) << (SAMPLE_Q - 15)

    def downmix(self, pcm: Array) -> Array:
        samples = self.samples(pcm)
        mid: Array = (samples[:, 0] + samples[:, -1]) >> 1
        return mid

    def transform(self, window: Array, size: int) -> Stage:
        weights, fft = quantise(window, FACTOR_Q), real_fft(size)

        def run(frames: Array) -> Array:
            padded = np.zeros((size, len(frames)), np.int64)
            padded[: len(weights)] = round_shift(frames * weights, FACTOR_Q).T
            return np.ascontiguousarray(fft(padded).T)

        return run

    def power(self, spectrum: Array) -> Array:
        power: Array = spectrum[..., 0] ** 2 + spectrum[..., 1] ** 2
        return power

    def projection(self, matrix: Array) -> Stage:
        factors = quantise(matrix, FACTOR_Q)
        blocks = [(r, c, factors[r, c].copy("F")) for r, c in dense_blocks(factors, 50)]

        def run(x: Array) -> Array:
            # In two halves, as in `scale`.
            halves = np.stack([x >> FACTOR_Q, x & _LOW_BITS])
            sums = np.empty((2, len(x), matrix.shape[1]), np.int64)
            for rows, columns, block in blocks:
                sums[..., columns] = halves[..., rows] @ block
            result: Array = sums[0] + round_shift(sums[1], FACTOR_Q)
            return result

        return run

    def scale(self, x: Array, factor: float) -> Array:
        # A power has no room for 24 more bits, so its high and low halves are multiplied apart.
        whole = round(factor * (1 << FACTOR_Q))
        result: Array = (x >> FACTOR_Q) * whole + round_shift((x & _LOW_BITS) * whole, FACTOR_Q)
        return result

    def decibels(self, power: Array) -> Array:
        power = power + round(POWER_FLOOR * 2**POWER_Q)
        octave = _bit_length(power) - 1
        mantissa = (power << (62 - octave)) >> (62 - _TABLE_BITS - 16)
        index, between = (mantissa >> 16) - (1 << _TABLE_BITS), mantissa & 0xFFFF
        below, above = _MANTISSA_DB[index], _MANTISSA_DB[index + 1]
        levels: Array = _OCTAVE_DB[octave] + below + round_shift((above - below) * between, 16)
        return levels

    def sqrt(self, x: Array) -> Array:
        root: Array = np.int64(1) << ((_bit_length(x) + 1) >> 1)
        for _ in range(6):  # Newton's steps, from a start at most twice too large
            root = np.minimum(root, (root + x // np.maximum(root, 1)) >> 1)
        return root

    def ratio(self, top: Array, bottom: Array) -> Array:
        excess = np.maximum(_bit_length(bottom) - 31, 0)
        top, bottom = top >> excess, np.maximum(bottom >> excess, 1)
        limit = (bottom << (31 - FEATURE_Q)) - 1
        quotient: Array = (np.clip(top, -limit, limit) << FEATURE_Q) // bottom
        return quotient

    def constant(self, values: ArrayLike) -> Array:
        return quantise(values, FEATURE_Q)

    def real(self, features: Array) -> Array:
        return features.astype(np.float32) * np.float32(2.0**-FEATURE_Q)
