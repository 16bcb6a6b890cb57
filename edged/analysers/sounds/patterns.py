"""Find taught sounds, by how alike the backbone's inner blocks respond to them and to a step.

Likeness is a cosine, in a space where everyday sound varies about equally in every direction.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from edged.analysers.sounds.scores import MEMORY_STEPS
from edged.dsp.arithmetic import Array
from edged.model.backbone import layout

BACKGROUND_SHARE = 0.5
"""About this much of the background's response is left in the response to a sound over it."""


class Space(NamedTuple):
    """Standardises responses, then shrinks them along the `directions` in which they vary most.

    `threshold` is the likeness at which a taught sound's confidence is one half.
    """

    mean: Array
    deviation: Array
    directions: Array
    shrinkage: Array
    threshold: Array

    def unit(self, contrast: Array) -> Array:
        """Unit vectors, from what `contrast_of` gives."""
        x = (contrast - (1 - BACKGROUND_SHARE) * self.mean) / self.deviation
        x -= (x @ self.directions.T * self.shrinkage) @ self.directions
        return np.asarray(x / np.linalg.norm(x, axis=-1, keepdims=True))


@cache
def shipped_space() -> Space:
    """`benchmarks/sound_calibration.py` writes it."""
    with (files(__package__) / "space.npz").open("rb") as file, np.load(file) as arrays:
        return Space(*(arrays[name].astype(np.float32) for name in Space._fields))


def contrast_of(inner: Array, background: Array) -> Array:
    """The inner blocks' response to a sound over a background, less the background's part."""
    return np.asarray(inner - BACKGROUND_SHARE * background)


class PatternScores:
    """Follows some taught patterns in one input."""

    def __init__(self, patterns: Sequence[Sequence[float]], space: Space) -> None:
        self._space = space
        self._patterns = self._space.unit(np.array(patterns, np.float32))
        self._background = self._space.mean.copy()
        self._steps = 0

    def likeness(self, frame: Array) -> Array:
        """From a frame of the `audioset` plugin."""
        heard = self._space.unit(contrast_of(frame[layout.INNER], self._background))
        return np.asarray(self._patterns @ heard)

    def settle(self, frame: Array) -> None:
        """Count the frame as background."""
        self._steps += 1
        change = frame[layout.INNER] - self._background
        self._background += change / min(self._steps, MEMORY_STEPS)
