import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.demo.scenes import generate
from edged.dsp.arithmetic import Float32
from edged.dsp.specs import Beside
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.plugin import Column, Frames, Plugin, Spectrum

PLUGINS = load_recipe().plugins
RATE = 16000
STEREO = np.hstack([generate("birds", 4.7, seed=seed, rate=RATE) for seed in (1, 2)])


def run(blocks, rate=RATE, plugins=PLUGINS, **settings):
    return list(Pipeline(plugins, rate, blocks[0].shape[1], **settings).run(blocks))


class Power(Plugin, frozen=True):
    """Fails on loud audio."""

    def frame_columns(self):
        return [Column("power")]

    def start(self, rate, ops):
        def stage(power):
            if power.max() > 0.1:
                raise RuntimeError("too loud")
            return power.sum(axis=1, keepdims=True)

        return stage


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(STEREO)), max_size=12), st.sampled_from(["float32", "fixed"]))
def test_features_do_not_depend_on_block_sizes(cuts, numerics):
    whole = run([STEREO], numerics=numerics)
    split = run(np.split(STEREO, sorted(cuts)), numerics=numerics)
    assert [window.end for window in split] == [2, 4, 4.7]
    for a, b in zip(whole, split, strict=True):
        assert a.signal == b.signal
        assert a.summaries.keys() == b.summaries.keys() == PLUGINS.keys()
        for name in PLUGINS:
            np.testing.assert_array_equal(a.summaries[name], b.summaries[name])


def test_a_window_holds_the_last_ten_seconds():
    pcm = generate("machine", 15, rate=RATE)
    pcm[: 5 * RATE] *= 3
    windows = run([pcm], plugins={"power": Power()}, keep_frames=True)
    assert [w.seconds for w in windows] == [2, 4, 6, 8, 10, 10, 10, 10]
    last = windows[-1].frames["power"]
    assert len(last) == 500
    assert last[1:].max() < windows[0].frames["power"].min()


def test_the_default_plugins_share_one_fft_and_unused_ones_cost_nothing(monkeypatch):
    sizes, transform = [], Float32.transform
    monkeypatch.setattr(
        Float32, "transform", lambda ops, w, size: sizes.append(size) or transform(ops, w, size)
    )
    Pipeline(PLUGINS, 48000, 1)
    assert sizes.count(1920) == 1
    Pipeline(PLUGINS, 48000, 2)
    assert sizes.count(1920) == 3  # once more, and the left channel for `binaural`
    Pipeline({"mfcc": PLUGINS["mfcc"]}, 48000, 2)
    assert sizes.count(1920) == 4


@pytest.mark.parametrize("rate", [32000, 44100, 96000])
def test_features_mean_the_same_at_every_rate(rate):
    pcm = generate("birds", 6)
    expected, found = run([pcm], 48000)[-1], run([soxr.resample(pcm, 48000, rate)], rate)[-1]
    for name, summary in expected.summaries.items():
        np.testing.assert_allclose(found.summaries[name], summary, atol=0.02)


def test_a_dc_offset_changes_nothing():
    expected, found = run([STEREO])[-1], run([STEREO + np.float32([0.2, -0.1])])[-1]
    assert found.signal.level_dbfs == pytest.approx(expected.signal.level_dbfs, abs=0.1)
    for name in PLUGINS:
        np.testing.assert_allclose(found.summaries[name], expected.summaries[name], atol=0.02)


@pytest.mark.parametrize("name", PLUGINS)
def test_colouring_predicts_what_gain_does(name):
    plugin = PLUGINS[name]
    pcm = np.hstack([generate("rain", 4, seed=seed) for seed in (1, 2)])
    loud, quiet = (run([pcm * gain], 48000, {name: plugin})[-1] for gain in (1, 0.1))
    moved = quiet.summaries[name] - loud.summaries[name]
    np.testing.assert_allclose(moved, plugin.colouring(lambda hz: 0 * hz - 20), atol=0.02)


def test_a_failing_plugin_spares_the_others_and_comes_back():
    pcm = generate("rain", 8, rate=RATE)
    pcm[2 * RATE + 2000 : 3 * RATE] += np.sin(np.arange(RATE - 2000) * np.pi / 8)[:, None]
    windows = run([pcm], plugins={"power": Power(), "mfcc": PLUGINS["mfcc"]})
    assert [w.errors for w in windows] == [{}, {"power": "RuntimeError: too loud"}, {}, {}]
    assert ["power" in w.summaries for w in windows] == [True, False, True, True]
    assert all("mfcc" in w.summaries for w in windows)


def test_a_nan_spoils_only_its_own_step():
    pcm = generate("rain", 14, rate=RATE)
    pcm[3 * RATE] = np.nan
    windows = run([pcm])
    assert [np.isnan(w.signal.level_dbfs) for w in windows] == [False, True, *[False] * 5]
    assert windows[-1].summaries.keys() == PLUGINS.keys() - {"binaural"}


def test_an_absurd_rate_is_refused():
    with pytest.raises(EdgedError, match="100 Hz is outside"):
        Pipeline(PLUGINS, 100, 1)


class Mismatched(Power, frozen=True):
    def input(self):
        return Beside(Spectrum(), Frames(0.1, 0.05))


class Undecided(Power, frozen=True):
    def input(self):
        raise KeyError("which")


class Unframed(Power, frozen=True):
    def input(self):
        return Spectrum(window="triangle")


@pytest.mark.parametrize("plugin", [Mismatched(), Undecided(), Unframed()])
def test_a_plugin_whose_input_raises_fails_alone(plugin):
    found = run([STEREO], plugins={"bad": plugin, **PLUGINS})
    for window, expected in zip(found, run([STEREO]), strict=True):
        assert list(window.errors) == ["bad"]
        np.testing.assert_equal(window.summaries, expected.summaries)
