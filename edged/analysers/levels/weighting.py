"""The A and C frequency weightings of IEC 61672-1, run as matrix products.

NumPy has no recursive filter. But a block of a filter's output is a linear function of that block
of input and of the state before it, and so is the state after it. So only the states, one per
block, need a recursion.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array

BLOCK = 32
"""Samples in a block."""

_F1, _F2, _F3, _F4 = 20.599, 107.653, 737.862, 12194.217
"""The poles in hertz (annex E). C has f1 and f4 twice each, and A adds f2 and f3."""
_REFERENCE_HZ = 1000
_NEGLIGIBLE = 1e-12
_GROUP = 8


class _Section(NamedTuple):
    """The filter (b0 + b1 / z) / (1 - pole / z)."""

    b0: float
    b1: float
    pole: float

    def gain(self, hertz: float, rate: int) -> float:
        delay = np.exp(-2j * np.pi * hertz / rate)
        return float(abs((self.b0 + self.b1 * delay) / (1 - self.pole * delay)))


class _Level(NamedTuple):
    """For a group of blocks, or of groups. Each member adds something to the state."""

    to_total: Array
    """From what each member adds to what the whole group adds."""
    to_states: Array
    """From what each member adds, and the state before the group, to the state before each."""


class _Matrices(NamedTuple):
    to_state: Array
    """From a block to what it adds to the state."""
    to_outputs: Array
    """From a block and the state before it to the A-weighted and the C-weighted block."""
    levels: list[_Level]
    """Up to groups so long that nothing is left of the state before them."""


class Weighting:
    """Filters one unbroken stream. It may go from one channel to two that were the same so far."""

    def __init__(self, rate: int) -> None:
        self._matrices = _matrices(rate)
        self._state = np.zeros((1, self._matrices.to_state.shape[1]), np.float32)

    def __call__(self, samples: Array) -> Iterator[Array]:
        """For each channel in turn, its A-weighted and its C-weighted audio as two rows.

        `samples` are whole blocks of float32, shaped (channels, samples).
        """
        to_state, to_outputs, levels = self._matrices
        blocks = samples.reshape(len(samples), -1, BLOCK)
        states = _states(blocks @ to_state, self._state, levels)
        self._state = states[:, -1].copy()
        return (
            (np.concatenate(inputs, axis=1) @ to_outputs).reshape(2, -1)
            for inputs in zip(blocks, states[:, :-1], strict=True)
        )


def _states(added: Array, first: Array, levels: list[_Level]) -> Array:
    """The state before each block and after the last, from what each block adds to it."""
    channels, count, size = added.shape
    if not levels or not count:
        states = np.empty((channels, count + 1, size), np.float32)
        states[:, 0], states[:, 1:] = first, added
        return states
    groups = np.zeros((channels, count // _GROUP + 1, _GROUP * size), np.float32)
    groups.reshape(channels, -1, size)[:, :count] = added
    before = _states(groups[:, :-1] @ levels[0].to_total, first, levels[1:])
    by_group: Array = np.concatenate([groups, before], axis=2) @ levels[0].to_states
    return by_group.reshape(channels, -1, size)[:, : count + 1]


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
    to_outputs = np.stack([outputs[-1].T, outputs[len(c_sections) - 1].T])
    return _Matrices(_single(states.T[:BLOCK]), _single(to_outputs), _levels(states.T[BLOCK:]))


def _levels(carry: Array) -> list[_Level]:
    """`carry` goes from a state to what is left of it one member later."""
    if np.abs(carry).max() < _NEGLIGIBLE:
        return []
    *added, state = np.split(np.eye((_GROUP + 1) * len(carry)), _GROUP + 1, axis=1)
    states = []
    for member in added:
        states.append(state)
        state = state @ carry + member
    total, group_carry = np.split(state, [_GROUP * len(carry)])
    return [_Level(_single(total), _single(np.hstack(states))), *_levels(group_carry)]


def _single(matrix: Array) -> Array:
    """In float32, without the tiny values whose products would be slow subnormal numbers."""
    return np.where(np.abs(matrix) > _NEGLIGIBLE, matrix, 0).astype(np.float32, order="C")
