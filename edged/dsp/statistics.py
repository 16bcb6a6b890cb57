"""Statistics of a window's frames."""

from functools import lru_cache

import numpy as np

from edged.dsp.arithmetic import Array


@lru_cache(32)
def _equal_weights(count: int) -> Array:
    return np.full(count, 1 / count, np.float32)


def column_means(frames: Array) -> Array:
    """As a matrix product, which is several times faster than `mean(axis=0)` on narrow frames."""
    means: Array = _equal_weights(len(frames)) @ frames
    return means


def moments(frames: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of each column."""
    means = column_means(frames)
    return means, np.sqrt(column_means(np.square(frames - means)))
