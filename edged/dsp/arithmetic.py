"""The primitives that plugins are written over, and their float32 back end.

Plugins add, subtract, compare and index arrays directly. Whatever depends on the number format
goes through an `Arithmetic`. `edged.dsp.fixed` is the integer back end and lists its Q formats.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Stage: TypeAlias = Callable[[Array], Array]

POWER_FLOOR = 1e-14
"""Added before every logarithm: -140 dB, under the 16-bit rounding noise of one bin."""

_BATCH_SAMPLES = 1 << 16  # of frames in one FFT call, so that they stay in the processor's cache


class Arithmetic(Protocol):
    """Full scale is 1. *Samples*, *powers* and *features* each have one number format."""

    def samples(self, pcm: Array) -> Array:
        """Samples from int16 or float32 PCM, in the same shape."""

    def downmix(self, pcm: Array) -> Array:
        """Samples that average the one or two channels of `pcm`, shaped (samples, channels)."""

    def transform(self, window: Array, size: int) -> Stage:
        """A stage from (frames, len(window)) samples to their windowed DFT divided by `size`.

        The result is shaped (frames, size // 2 + 1, 2): real and imaginary parts.
        """

    def power(self, spectrum: Array) -> Array:
        """Powers from a transform's output, with the last axis gone."""

    def projection(self, matrix: Array) -> Stage:
        """A stage that gives `x @ matrix` in the format of `x`, skipping runs of zeros."""

    def scale(self, x: Array, factor: float) -> Array:
        """`x * factor` in the format of `x`, for a factor under 128 in size."""

    def decibels(self, power: Array) -> Array:
        """Features: `10 log10(power + POWER_FLOOR)`."""

    def sqrt(self, x: Array) -> Array:
        """The root of a power as samples, or of a product of two features as features."""

    def ratio(self, top: Array, bottom: Array) -> Array:
        """Features: `top / bottom` for arrays of one format, `bottom >= 0`. 0 / 0 gives 0."""

    def constant(self, values: ArrayLike) -> Array:
        """Real numbers as features."""

    def real(self, features: Array) -> Array:
        """Features as float32."""


def dense_blocks(matrix: Array, overhead: int) -> Iterator[tuple[slice, slice]]:
    """(rows, columns) of blocks that cover all non-zeros of `matrix`, from left to right.

    A block ends before it would take in more than `overhead` zeros above and below its columns.
    """
    used = matrix != 0
    tops, bottoms = used.argmax(axis=0).tolist(), (len(used) - used[::-1].argmax(axis=0)).tolist()
    start, top, bottom, needed = 0, len(used), 0, 0
    for column in np.flatnonzero(used.any(axis=0)).tolist():
        needed += bottoms[column] - tops[column]
        height = max(bottom, bottoms[column]) - min(top, tops[column])
        if bottom and height * (column + 1 - start) - needed > overhead:
            yield slice(top, bottom), slice(start, column)
            start, top, bottom, needed = column, len(used), 0, bottoms[column] - tops[column]
        top, bottom = min(top, tops[column]), max(bottom, bottoms[column])
    yield slice(top, bottom), slice(start, None)


class Float32:
    """The floating-point `Arithmetic`: every format is plain float32."""

    def samples(self, pcm: Array) -> Array:
        return pcm * np.float32(1 / 32768) if pcm.dtype == np.int16 else pcm

    def downmix(self, pcm: Array) -> Array:
        if pcm.shape[1] == 1:
            return self.samples(pcm[:, 0])
        both = pcm.astype(np.float32, copy=False)
        mid: Array = both[:, 0] + both[:, 1]
        mid *= 0.5 / 32768 if pcm.dtype == np.int16 else 0.5
        return mid

    def transform(self, window: Array, size: int) -> Stage:
        window = window.astype(np.float32)
        batch = max(_BATCH_SAMPLES // size // 4 * 4, 4)  # NumPy transforms four frames at once

        def run(frames: Array) -> Array:
            spectrum: Array = np.empty((len(frames), size // 2 + 1), np.complex64)
            padded = np.empty((min(len(frames), batch), size), np.float32)
            if size > len(window):  # rfft's own padding is slow
                padded[:, len(window) :] = 0
            for first in range(0, len(frames), batch):
                some = frames[first : first + batch]
                np.multiply(some, window, out=padded[: len(some), : len(window)])
                np.fft.rfft(padded[: len(some)], norm="forward", out=spectrum[first:][:batch])
            return spectrum.view(np.float32).reshape(len(frames), size // 2 + 1, 2)

        return run

    def power(self, spectrum: Array) -> Array:
        squares = np.square(spectrum)
        power: Array = squares[..., 0] + squares[..., 1]
        return power

    def projection(self, matrix: Array) -> Stage:
        blocks = [
            (rows, columns, np.ascontiguousarray(matrix[rows, columns], np.float32))
            for rows, columns in dense_blocks(matrix, 3000)
        ]
        width = matrix.shape[1]

        def run(x: Array) -> Array:
            if len(blocks) == 1:
                return np.asarray(x[:, blocks[0][0]] @ blocks[0][2])
            result = np.empty((len(x), width), np.float32)
            for rows, columns, block in blocks:
                np.matmul(x[:, rows], block, out=result[:, columns])
            return result

        return run

    def scale(self, x: Array, factor: float) -> Array:
        return x * float(factor)

    def decibels(self, power: Array) -> Array:
        levels: Array = power + POWER_FLOOR
        np.log(levels, out=levels)  # NumPy vectorises log on more processors than log10
        levels *= 10 / math.log(10)
        return levels

    def sqrt(self, x: Array) -> Array:
        root: Array = np.sqrt(x)
        return root

    def ratio(self, top: Array, bottom: Array) -> Array:
        quotient: Array = top / np.maximum(bottom, 1e-30)
        return quotient

    def constant(self, values: ArrayLike) -> Array:
        return np.asarray(values, np.float32)

    def real(self, features: Array) -> Array:
        return features.astype(np.float32, copy=False)
