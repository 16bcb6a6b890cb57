"""A mixed-radix FFT in int64, for sizes whose prime factors are at most 7.

Each pass divides by its radix, so no value outgrows the input. Twiddle factors are Q30, and an
input under 2**31 in size keeps every product inside 63 bits. Complex arrays hold the real and the
imaginary part on their first axis, and frames on their last.
"""

import numpy as np
from numpy.typing import ArrayLike

from edged.dsp.arithmetic import Array, Stage
from edged.errors import UsageError

TWIDDLE_Q = 30
RADICES = (4, 2, 3, 5, 7)


def quantise(values: ArrayLike, bits: int) -> Array:
    """Real numbers as the nearest integers with `bits` fractional bits."""
    return np.asarray(np.rint(np.multiply(values, 2.0**bits, dtype=np.float64)), np.int64)


def round_shift(x: Array, bits: int) -> Array:
    """`x / 2**bits`, with halves rounded up. Overwrites `x`."""
    x += 1 << (bits - 1)
    x >>= bits
    return x


def _multiply(z: Array, factors: Array) -> Array:
    product = z * factors[0]
    product[0] -= z[1] * factors[1]
    product[1] += z[0] * factors[1]
    return round_shift(product, TWIDDLE_Q)


def _twiddles(values: Array) -> Array:
    return quantise([values.real, values.imag], TWIDDLE_Q)[..., None]


def _complex_fft(size: int) -> Stage:
    """A stage on (2, size, columns), by decimation in frequency."""
    radix = next((radix for radix in RADICES if size % radix == 0), None)
    if radix is None:
        raise UsageError(f"the integer FFT has no radix for a factor of {size}.")
    rest, turns = size // radix, np.arange(radix)[:, None]
    dft = np.exp(-2j * np.pi * turns * turns.T / radix) / radix
    butterfly = quantise(np.block([[dft.real, -dft.imag], [dft.imag, dft.real]]), TWIDDLE_Q)
    twiddles = _twiddles(np.exp(-2j * np.pi * turns * np.arange(rest) / size))
    inner = _complex_fft(rest) if rest > 1 else None

    def run(z: Array) -> Array:
        columns = z.shape[-1]
        sums = np.einsum("ij,jk->ik", butterfly, z.reshape(2 * radix, rest * columns))
        z = round_shift(sums, TWIDDLE_Q).reshape(2, radix, rest, columns)
        if inner:
            z = inner(_multiply(z, twiddles).swapaxes(1, 2).reshape(2, rest, radix * columns))
        return z.reshape(2, size, columns)

    return run


def real_fft(size: int) -> Stage:
    """A stage from real (size, frames) to its DFT over `size`: (2, size // 2 + 1, frames)."""
    if size % 2:
        raise UsageError(f"the integer FFT needs an even size, not {size}.")
    half = size // 2
    fft, bins = _complex_fft(half), np.arange(half + 1)
    turn = 1j * np.exp(-2j * np.pi * bins / size)
    direct, mirrored = _twiddles((1 - turn) / 4), _twiddles((1 + turn) / 4)

    def run(x: Array) -> Array:
        # Even and odd samples ride as real and imaginary parts of a transform of half the size.
        z = fft(x.reshape(half, 2, x.shape[1]).swapaxes(0, 1))
        conjugate = z[:, -bins % half]
        conjugate[1] *= -1
        spectrum: Array = _multiply(z[:, bins % half], direct) + _multiply(conjugate, mirrored)
        return spectrum

    return run
