"""The default recipe's plugins, from int16 samples to frames, in integers."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.dsp.fixed import FEATURE_Q, Fixed
from edged.dsp.fixed_fft import real_fft
from edged.dsp.frontend import FrontEnd
from edged.errors import UsageError
from edged.features.pipeline import FIXED_RATES, Pipeline
from edged.features.recipes import load_recipe
from edged_plugins.lpc import Lpc

PLUGINS = load_recipe().plugins
KINDS = ("square", "impulses", "silence", "constant", "noise", "extremes", "bursts")


def extreme(kind, rate, seed):
    """0.6 s of stereo int16 at full scale."""
    rng, n = np.random.default_rng(seed), np.arange(rate * 6 // 10)[:, None]
    periods = np.exp(rng.uniform(0, 7, rng.integers(1, 3))).astype(int) * np.ones(2, int)
    noise = rng.integers(-32768, 32768, (len(n), 2))
    return {
        "square": np.where(n // periods % 2, 32767, -32768),
        "impulses": np.where(n % (40 * periods) == 39, -32768, 0),
        "silence": noise * 0,
        "constant": noise * 0 + rng.choice([-32768, 32767], 2),
        "noise": noise,
        "extremes": np.where(noise > 0, 32767, -32768),
        "bursts": noise * (n * 7 // rate % 2),
    }[kind].astype(np.int16)


def frames(blocks, rate, ops):
    front_end = FrontEnd([plugin.input() for plugin in PLUGINS.values()], rate, ops)
    stages = [plugin.start(rate, ops) for plugin in PLUGINS.values()]
    steps = [
        [stage(given) for stage, given in zip(stages, front_end.process(block), strict=True)]
        for block in blocks
    ]
    return dict(zip(PLUGINS, map(np.concatenate, zip(*steps, strict=True)), strict=True))


class Guarded(np.ndarray):
    """An integer array that repeats its arithmetic in float64, where nothing wraps.

    Whatever is computed from one is guarded too, and must also be integer.
    """

    GROWING = (np.add, np.subtract, np.multiply, np.matmul, np.square, np.power, np.vecdot)
    checked = 0

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        inputs, call = plain(inputs), getattr(ufunc, method)
        if ufunc is np.left_shift:
            fits(np.ldexp(np.asarray(inputs[0], float), inputs[1]))
        elif ufunc in self.GROWING and method == "__call__":
            fits(call(*[np.asarray(x, float) for x in inputs]))
        elif ufunc in self.GROWING and method in ("reduce", "accumulate"):
            fits(call(inputs[0].astype(float), axis=options.get("axis", 0)))
        result = call(*inputs, **options, **({"out": plain(out)} if out else {}))
        return out[0] if out else guard(result)

    def __array_function__(self, function, types, args, options):
        if function is np.einsum:
            fits(function(args[0], *[np.asarray(x, float) for x in args[1:]]))
        return guard(function(*plain(args), **{k: plain(v) for k, v in options.items()}))


def plain(value):
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    return value.view(np.ndarray) if isinstance(value, Guarded) else value


def guard(value):
    if not isinstance(value, np.ndarray | np.generic):
        return value
    assert value.dtype.kind in "iub", f"a {value.dtype} array on the integer path"
    return value.view(Guarded) if isinstance(value, np.ndarray) else value


def fits(values):
    Guarded.checked += 1
    assert np.abs(values).max(initial=0) < 2.0**63, "overflow"


def guarding(function):
    """`function` with guarded arrays in and out. A stage that it returns is guarded in turn."""

    def run(*args, **options):
        result = function(*map(guard, args), **options)
        return guarding(result) if callable(result) else guard(result)

    return run


class GuardedFixed(Fixed):
    def __init__(self):
        for name in ("samples", "downmix", "power", "scale", "decibels", "sqrt", "ratio"):
            setattr(self, name, guarding(getattr(self, name)))

    # These take tables of real numbers.
    def constant(self, values):
        return guard(super().constant(values))

    def projection(self, matrix):
        return guarding(super().projection(matrix))

    def transform(self, window, size):
        return guarding(super().transform(window, size))


def test_the_guard_sees_overflow_and_floats():
    big = np.array([1 << 40]).view(Guarded)
    for fault in (lambda: big * big, lambda: big << 23, lambda: np.einsum("i,i", big, big)):
        with pytest.raises(AssertionError, match="overflow"):
            fault()
    with pytest.raises(AssertionError, match="float64"):
        np.concatenate([big, big]) * 0.5


def check_in_range(kind, rate, seed):
    before, blocks = Guarded.checked, np.array_split(extreme(kind, rate, seed), 2)
    with patch("edged.dsp.fixed.real_fft", lambda size: guarding(real_fft(size))):
        results = frames(blocks, rate, GuardedFixed())
    for name, values in results.items():
        assert values.dtype == np.int64, name
        assert len(values), name
        assert np.abs(plain(values)).max() <= 1 << (FEATURE_Q + 15), name
    assert Guarded.checked > before + 100


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(rate=st.sampled_from([16000, 44100, 48000]), seed=st.integers(0, 10**6))
def test_nothing_overflows_and_nothing_is_float(kind, rate, seed):
    check_in_range(kind, rate, seed)


@pytest.mark.parametrize("rate", FIXED_RATES)
def test_nothing_overflows_at_any_listed_rate(rate):
    for kind in ("square", "extremes"):
        check_in_range(kind, rate, rate)


@settings(max_examples=12)
@given(
    st.sampled_from(KINDS),
    st.sampled_from([16000, 44100, 48000]),
    st.lists(st.floats(0, 1), min_size=1, max_size=12),
)
def test_bits_do_not_depend_on_block_sizes(kind, rate, cuts):
    pcm = extreme(kind, rate, len(cuts))
    whole = frames([pcm], rate, Fixed())
    parts = frames(np.split(pcm, sorted(int(cut * len(pcm)) for cut in cuts)), rate, Fixed())
    for name in PLUGINS:
        np.testing.assert_array_equal(parts[name], whole[name], name, strict=True)


def test_a_plugin_with_no_integer_form_is_refused():
    with pytest.raises(UsageError, match='"lpc" has no integer form'):
        Pipeline({**PLUGINS, "lpc": Lpc()}, 48000, 1, numerics="fixed")
