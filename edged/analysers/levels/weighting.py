"""The A and C frequency weightings of IEC 61672-1, run as matrix products.

NumPy has no recursive filter. But a block of a filter's output is a linear function of that block
of input and of the state before it, and so is the state after it. So only the states, one per
block, need a recursion.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array

BLOCK = 32
"""Samples in a block."""

_F1, _F2, _F3, _F4 = 20.599, 107.653, 737.862, 12194.217
"""The poles in hertz (annex E). C has f1 and f4 twice each, and A adds f2 and f3."""
_REFERENCE_HZ = 1000
_NEGLIGIBLE = 1e-9


class _Section(NamedTuple):
    """The filter (b0 + b1 / z) / (1 - pole / z)."""

    b0: float
    b1: float
    pole: float

    def gain(self, hertz: float, rate: int) -> float:
        delay = np.exp(-2j * np.pi * hertz / rate)
        return float(abs((self.b0 + self.b1 * delay) / (1 - self.pole * delay)))


class _Matrices(NamedTuple):
    to_state: Array
    """From a block to what it adds to the state after it."""
    to_output: Array
    """From a block and the state before it to the A-weighted, then the C-weighted, block."""
    carries: list[Array]
    """From a state to what is left of it 1, 2, 4... blocks later, until nothing is."""


class Weighting:
    """Filters one channel of one unbroken stream."""

    def __init__(self, rate: int) -> None:
        self._matrices = _matrices(rate)
        self._state = np.zeros(len(self._matrices.to_state), np.float32)

    def __call__(self, blocks: Array) -> tuple[Array, Array]:
        """The A- and the C-weighted audio. All three are float32, shaped (BLOCK, blocks)."""
        to_state, to_output, carries = self._matrices
        states = np.empty((len(self._state), blocks.shape[1] + 1), np.float32)
        states[:, 0] = self._state
        np.matmul(to_state, blocks, out=states[:, 1:])
        for doubling, carry in enumerate(carries):
            lag = 1 << doubling
            states[:, lag:] += carry @ states[:, :-lag]
        self._state = states[:, -1].copy()
        weighted = to_output @ np.concatenate([blocks, states[:, :-1]])
        return weighted[:BLOCK], weighted[BLOCK:]


def _high_pass(hertz: float, rate: int) -> _Section:
    """By the bilinear transform."""
    warped = math.pi * hertz / rate
    return _Section(1 / (1 + warped), -1 / (1 + warped), (1 - warped) / (1 + warped))


def _low_pass(hertz: float, rate: int) -> _Section:
    """Has the analogue gain at 0 Hz and at two high frequencies.

    The bilinear transform would be 1.5 dB low at 10 kHz. A section's power gain is
    (1 + p s) / (1 + q s), where s is the squared sine of half the angle per sample.
    """
    matched = rate * np.array([0.2, 0.38])
    s, power = np.sin(np.pi * matched / rate) ** 2, 1 / (1 + (matched / hertz) ** 2)
    p_and_q = np.linalg.solve(np.stack([s, -s * power], axis=1), power - 1)
    at_nyquist = np.sqrt(1 + p_and_q)
    zero, pole = ((at_nyquist - 1) / (at_nyquist + 1)).tolist()
    gain = (1 - pole) / (1 - zero)
    return _Section(gain, -gain * zero, pole)


@cache
def _matrices(rate: int) -> _Matrices:
    """Runs the sections over one block, on a unit value of each sample and of each state."""
    c_sections = [_high_pass(_F1, rate)] * 2 + [_low_pass(_F4, rate)] * 2
    a_sections = [*c_sections, _high_pass(_F2, rate), _high_pass(_F3, rate)]
    units = np.eye(BLOCK + len(a_sections))
    signal, states = units[:BLOCK], units[BLOCK:].copy()
    outputs, gain = [], 1.0
    for section, state in zip(a_sections, states, strict=True):
        filtered = np.empty_like(signal)
        for index, sample in enumerate(signal):
            filtered[index] = section.b0 * sample + state
            state[:] = section.b1 * sample + section.pole * filtered[index]
        signal = filtered
        gain *= section.gain(_REFERENCE_HZ, rate)
        outputs.append(signal / gain)
    to_output = np.concatenate([outputs[-1], outputs[len(c_sections) - 1]])
    carry, carries = states[:, BLOCK:], []
    while np.abs(carry).max() > _NEGLIGIBLE:
        carries.append(_single(carry))
        carry = carry @ carry
    return _Matrices(_single(states[:, :BLOCK]), _single(to_output), carries)


def _single(matrix: Array) -> Array:
    """In float32, without the tiny values whose products would be slow subnormal numbers."""
    return np.where(np.abs(matrix) > _NEGLIGIBLE, matrix, 0).astype(np.float32)
