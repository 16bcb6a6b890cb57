"""The integer primitives against exact arithmetic, up to the limits that their formats allow.

NumPy wraps silently, so an overflow shows only as a wrong value.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.dsp.arithmetic import POWER_FLOOR, Float32
from edged.dsp.fixed import FACTOR_Q, FEATURE_Q, POWER_Q, SAMPLE_Q, Fixed
from edged.dsp.fixed_fft import real_fft
from edged.dsp.smoothing import smoother
from edged.errors import UsageError

OPS = Fixed()
POWER_BITS = 59


def sized(bits, signed=False):
    """Integers of every size up to 2**bits, and its edges."""
    any_size = st.integers(0, bits).flatmap(lambda n: st.integers((1 << n) >> 1, 1 << n))
    edges = [0, 1, (1 << bits) - 1, 1 << bits]
    sign = st.sampled_from([1, -1] if signed else [1])
    return st.tuples(st.lists(any_size, min_size=12, max_size=12), sign).map(
        lambda drawn: [drawn[1] * value for value in drawn[0] + edges]
    )


def exact(factor):
    return Fraction(round(factor * 2**FACTOR_Q), 2**FACTOR_Q)


def test_float_pcm_saturates():
    pcm = np.array([[2, -2], [1, -1], [0.5, 2**-15]], np.float32)
    assert (OPS.samples(pcm) >> (SAMPLE_Q - 15)).tolist() == [[32767, -32768]] * 2 + [[16384, 1]]
    assert OPS.downmix(np.full((1, 2), -32768, np.int16)).tolist() == [-(1 << SAMPLE_Q)]


@given(sized(POWER_BITS, signed=True), st.floats(-8, 8))
def test_scale_rounds_the_exact_product(values, factor):
    found = OPS.scale(np.array(values), factor).tolist()
    assert all(abs(a - x * exact(factor)) <= 0.5 for a, x in zip(found, values, strict=True))


@given(sized(POWER_BITS, signed=True), st.integers(0, 99))
def test_projection_rounds_the_exact_sum(values, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(-0.9, 0.9, (len(values), 9)) * (rng.random((len(values), 9)) < 0.4)
    (found,) = OPS.projection(matrix)(np.array([values])).tolist()
    for result, column in zip(found, matrix.T.tolist(), strict=True):
        assert abs(result - sum(x * exact(f) for x, f in zip(values, column, strict=True))) <= 0.5


@given(sized(POWER_BITS))
def test_decibels_are_within_a_thousandth(values):
    expected = 10 * np.log10(np.array(values) / 2.0**POWER_Q + POWER_FLOOR)
    # The floor is 180 units, which is as coarse as any power gets.
    allowed = np.where(np.array(values) < 1000, 0.005, 0.001)
    assert (np.abs(OPS.decibels(np.array(values)) / 2**FEATURE_Q - expected) < allowed).all()


@given(sized(62))
def test_sqrt_is_the_integer_root(values):
    assert OPS.sqrt(np.array(values)).tolist() == [math.isqrt(value) for value in values]


@given(sized(POWER_BITS, signed=True), sized(POWER_BITS), st.randoms())
def test_ratio_is_close_or_saturates(tops, bottoms, random):
    random.shuffle(bottoms)
    found = OPS.ratio(np.array(tops), np.array(bottoms)).tolist()
    for result, top, bottom in zip(found, tops, bottoms, strict=True):
        expected = np.clip((top << FEATURE_Q) / max(bottom, 1), -(2**31), 2**31)
        assert abs(result) <= 2**31
        assert result == pytest.approx(expected, rel=2**-15, abs=1.01)


@given(
    st.sampled_from([4, 256, 320, 640, 882, 960, 1024, 1280, 1764, 1920, 3528, 3840]),
    st.integers(0, 99),
)
def test_fft_matches_float64_at_the_largest_input(size, seed):
    rng, n = np.random.default_rng(seed), np.arange(size)
    tone = np.cos(2 * np.pi * rng.integers(size) * n / size + rng.uniform(0, 7))
    shapes = [np.ones(size), (-1) ** n, np.sign(tone), n == seed % size, rng.choice([-1, 1], size)]
    x = (np.array(shapes).T * (2**31 - 1)).astype(np.int64)
    real, imaginary = real_fft(size)(x)
    assert np.abs(real + 1j * imaginary - np.fft.rfft(x, axis=0) / size).max() < 32


@pytest.mark.parametrize("size", [441, 22])
def test_fft_refuses_a_size_that_it_cannot_factor(size):
    with pytest.raises(UsageError, match="integer FFT"):
        real_fft(size)


@pytest.mark.parametrize("alpha", [0, 0.3, 0.7, 0.97])
def test_smoother_is_the_recursion(alpha):
    x = np.random.default_rng(0).integers(0, 1 << POWER_Q, (300, 3))
    expected = x.astype(float)
    for row in range(1, len(x)):
        expected[row] = alpha * expected[row - 1] + (1 - alpha) * x[row]
    for ops, values in ((OPS, x), (Float32(), x.astype(np.float32))):
        stage = smoother(alpha, ops)
        found = np.vstack([stage(block) for block in np.split(values, [0, 1, 4, 4, 150])])
        np.testing.assert_allclose(found, expected, rtol=1e-5)
