"""Statistics of a window's frames."""

import numpy as np

from edged.dsp.arithmetic import Array


def column_means(frames: Array) -> Array:
    """As a matrix product, which is several times faster than `mean(axis=0)` on narrow frames."""
    return np.asarray(np.full(len(frames), 1 / len(frames), np.float32) @ frames)


def moments(frames: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of each column."""
    means = column_means(frames)
    return means, np.sqrt(column_means(np.square(frames - means)))
