"""Zeros and faulty channels change neither a window's features nor the time grid."""

from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.demo.scenes import generate
from edged.dsp.arithmetic import Float32
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.plugin import Column, Frames, Plugin

RATE = 16000
PLUGINS = {name: load_recipe().plugins[name] for name in ("mspc", "mfcc", "texture", "binaural")}
SOUND = generate("machine", 10, rate=RATE) + generate("birds", 10, rate=RATE)
TIME = np.arange(len(SOUND), dtype=np.float32)[:, None] / RATE
HISS = np.random.default_rng(0).standard_normal(SOUND.shape, np.float32)
BUZZ = sum(np.sin(2 * np.pi * 50 * k * TIME) / k for k in range(1, 20))


class Meter(Plugin, frozen=True):
    """The level of each 20 ms."""

    keeps_time: ClassVar[bool] = True

    def frame_columns(self):
        return [Column("level")]

    def start(self, rate, ops):
        return lambda power: ops.decibels(power.sum(axis=1, keepdims=True))


def steps(pcm, plugins=PLUGINS, **settings):
    pipeline = Pipeline(plugins, RATE, pcm.shape[1], **settings)
    return pipeline.steps(pcm) + pipeline.last_steps()


def zeros(seconds):
    return np.zeros((round(seconds * RATE), 1), np.float32)


def features(pcm):
    """Of the last window with sound."""
    window = [step.window for step in steps(pcm) if step.window.signal.has_sound][-1]
    return np.concatenate([window.summaries[name] for name in ("mspc", "mfcc", "texture")])


CLEAN = features(SOUND)


@pytest.mark.parametrize(
    ("before", "after"), [(0.05, 0.3), (3, 0), (3.95, 4), (0, 30), (21.3, 1.1)]
)
def test_padding_leaves_the_features_and_the_grid(before, after):
    padded = np.vstack([zeros(before), SOUND, zeros(after)])
    np.testing.assert_allclose(features(padded), CLEAN, atol=1e-3)
    found = steps(padded)
    assert [step.window.end for step in found[:-1]] == list(range(2, 2 * len(found), 2))
    assert max(step.window.seconds for step in found) == 10
    heard = np.vstack([step.pcm for step in found])
    assert np.array_equal(heard, padded[: len(heard)])


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
@pytest.mark.parametrize("seconds", [0.02, 0.2, 1.0])
@pytest.mark.parametrize("held", [0, 0.01])
def test_dropouts_leave_the_features(seconds, dtype, held):
    gap = zeros(seconds) + held
    pcm = np.vstack([SOUND[:31000], gap, SOUND[31000:99000], gap, SOUND[99000:]])
    pcm = np.rint(pcm * 32768).astype(dtype) if dtype == np.int16 else pcm
    below_nyquist = CLEAN > -90
    assert np.abs(features(pcm) - CLEAN)[below_nyquist].mean() < 0.03
    assert sum(step.zero_seconds for step in steps(pcm)) == pytest.approx(2 * seconds, abs=0.002)


@pytest.mark.parametrize("before", [0.05, 2, 2.001, 3.95, 21.3])
@pytest.mark.parametrize("blocks", [1, 37])
def test_steps_that_skip_the_padding_are_those_of_the_clean_sound(before, blocks):
    plugins, sound = PLUGINS | {"meter": Meter()}, np.vstack([SOUND, SOUND[:70_000]])
    pipeline = Pipeline(plugins, RATE, 1, skip_padding=True)
    windows = pipeline.run(np.array_split(np.vstack([zeros(before), sound]), blocks))
    found = [window for window in windows if window.signal.has_sound]
    for window, clean in zip(found, steps(sound, plugins), strict=True):
        assert window.end == pytest.approx(clean.window.end + before)
        np.testing.assert_equal(window.summaries, clean.window.summaries)


class StepMeter(Meter, frozen=True):
    """One frame for each whole step, as the backbone gives."""

    def input(self):
        return Frames(2, 2)

    def start(self, rate, ops):
        return lambda frames: np.square(frames).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seconds", [5.8, 9.3])
def test_sound_that_ends_in_zeros_has_the_windows_of_a_file_that_ends_there(seconds):
    plugins, sound = PLUGINS | {"meter": StepMeter()}, SOUND[: round(seconds * RATE)]
    clean, padded = steps(sound, plugins), steps(np.vstack([sound, zeros(3)]), plugins)
    found, expected = (run[len(clean) - 1].window.summaries["meter"] for run in (padded, clean))
    np.testing.assert_array_equal(found, expected)


def test_padding_stays_if_the_sound_after_it_fills_no_step():
    found = steps(np.vstack([zeros(1.5), SOUND[: 3 * RATE // 2]]), skip_padding=True)
    assert [(step.window.end, step.window.seconds) for step in found] == [(2, 0.5), (3, 1.5)]


def test_a_step_of_zeros_is_no_sound_and_a_long_pause_starts_a_new_window():
    pcm = np.vstack([SOUND[: 4 * RATE], zeros(2), SOUND[: 2 * RATE], zeros(10), SOUND[: 2 * RATE]])
    windows = [step.window for step in steps(pcm)]
    assert [w.seconds if w.signal.has_sound else 0 for w in windows] == [2, 4, 0, 6, *[0] * 5, 2]


def test_a_brief_sound_in_silence_has_features_and_keeps_its_time():
    pcm = np.vstack([zeros(2.5), SOUND[: RATE // 10], zeros(3.4)])
    found = steps(pcm, {**PLUGINS, "meter": Meter()})
    assert [step.window.errors for step in found] == [{}] * 3
    assert found[1].window.seconds == pytest.approx(0.1)
    own_dbfs = 20 * np.log10(SOUND[: RATE // 10].std())
    assert [step.level_dbfs for step in found] == pytest.approx([-200, own_dbfs, -200], abs=0.5)
    levels = np.concatenate([step.frames["meter"][:, 0] for step in found])
    assert np.flatnonzero(levels > -100).tolist() == list(range(124, 130))
    mean, deviation = found[1].window.summaries["meter"]
    assert mean > -40
    assert deviation < 3


def test_after_a_dropout_the_plugins_share_one_transform_again(monkeypatch):
    frames, power = [], Float32.power
    monkeypatch.setattr(Float32, "power", lambda ops, x: frames.append(x.shape) or power(ops, x))
    pipeline = Pipeline({"mfcc": PLUGINS["mfcc"], "meter": Meter()}, RATE, 1)
    pipeline.feed(np.vstack([SOUND[:RATE], zeros(1), SOUND, SOUND]))
    frames.clear()
    pipeline.feed(SOUND[: 2 * RATE])
    assert frames.count((100, 321, 2)) == 1


def test_without_mending_zeros_reach_the_plugins():
    pcm = np.vstack([SOUND[:RATE], zeros(1)])
    assert len(steps(pcm, mend=False)[0].frames["mfcc"]) == 99


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (0 * HISS, "dead"),
        (0 * HISS + 0.2, "dead"),
        (1e-4 * HISS, "dead"),
        (SOUND / 300, "dead"),
        (0.02 * HISS, "static"),
        (0.3 * HISS, "static"),
        (SOUND + 0.2 * HISS, "static"),
        (0.3 * BUZZ, "hum"),
        ((SOUND * 60).clip(-1, 1), "clipping"),
    ],
)
def test_a_faulty_channel_is_named_and_left_out(bad, fault, side):
    pcm = np.hstack([SOUND, bad] if side else [bad, SOUND])
    np.testing.assert_allclose(features(pcm), CLEAN, atol=1e-3)
    for step in steps(pcm):
        assert step.route == ((1 - side,), fault, side)
        assert step.window.signal.layout == "dead channel"


def test_an_inverted_channel_is_turned_back():
    np.testing.assert_allclose(features(np.hstack([SOUND, -SOUND])), CLEAN, atol=1e-3)
    right = np.roll(SOUND, 3) + generate("rain", 10, rate=RATE) / 2
    expected = features(np.hstack([SOUND, right]))
    np.testing.assert_allclose(features(np.hstack([SOUND, -right])), expected, atol=1e-3)


@pytest.mark.parametrize(
    "right",
    [
        generate("birds", 10, seed=5, rate=RATE),
        np.roll(SOUND, 10),
        SOUND / 4,
        np.roll(SOUND, 3) / 10,
    ],
)
def test_true_stereo_is_left_alone(right):
    pcm = np.hstack([SOUND, right])
    assert np.array_equal(np.vstack([step.pcm for step in steps(pcm)]), pcm)


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_humming_machine_beside_each_microphone_is_stereo(seed):
    pcm = np.hstack([generate("machine", 4, seed=take, rate=RATE) for take in (0, seed)])
    assert [step.window.signal.layout for step in steps(pcm)] == ["stereo"] * 2


def test_a_channel_that_fails_is_dropped_at_once_and_taken_back_later():
    left, right = np.tile(SOUND, (2, 1)), np.tile(np.roll(SOUND, 3), (2, 1))
    right[4 * RATE : 8 * RATE] = 0.3 * HISS[: 4 * RATE]
    faults = [step.route.fault for step in steps(np.hstack([left, right]))]
    assert faults == [None] * 2 + ["static"] * 4 + [None] * 4


@pytest.mark.parametrize("dither", [0, 2e-5])
def test_surround_sound_with_only_a_centre(dither):
    pcm = np.random.default_rng(1).standard_normal((len(SOUND), 6), np.float32) * dither
    pcm[:, 2:3] = SOUND
    np.testing.assert_allclose(features(pcm), CLEAN, atol=1e-3)


@given(
    st.lists(st.tuples(st.integers(0, 5 * RATE), st.integers(1, 5 * RATE)), min_size=1, max_size=6),
    st.sampled_from([1, 2, 3]),
    st.sampled_from(["float32", "fixed"]),
)
def test_any_pattern_of_zeros_and_sound_gives_features_on_time(runs, channels, numerics):
    source = np.hstack([SOUND, np.roll(SOUND, 3), HISS / 100])[:, :channels]
    parts = [part for gap, sound in runs for part in (0 * source[:gap], source[:sound])]
    pcm = np.rint(np.vstack(parts) * 32768).astype(np.int16)
    plugins = PLUGINS if numerics == "fixed" else {**PLUGINS, "meter": Meter()}
    for number, step in enumerate(steps(pcm, plugins, numerics=numerics), start=1):
        assert step.window.end == min(2 * number, len(pcm) / RATE)
        assert step.window.errors == {}
        assert ("texture" in step.window.summaries) == step.window.signal.has_sound
        assert step.route.fault is None
