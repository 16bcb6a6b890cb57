import time

import numpy as np
import pytest

from edged.demo.scenes import generate
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.teach.lesson import Lesson

RATE = 16000


def lesson_of(seconds):
    return Lesson("x", seconds, load_recipe().plugins, 10, "float32")


@pytest.mark.parametrize("block", [777, 2 * RATE, 30 * RATE])
def test_an_example_is_the_windows_of_just_its_span(block):
    pcm = np.hstack([generate("rain", 25, seed=seed, rate=RATE) for seed in (0, 1)])
    lesson = lesson_of(21)
    for start in range(0, len(pcm), block):
        lesson.feed(pcm[start : start + block], RATE)
    kept = lesson.features().windows()
    expected = Pipeline(load_recipe().plugins, RATE, 2).feed(pcm[: 20 * RATE])
    assert lesson.over
    assert [w.end for w in kept] == list(range(2, 21, 2))
    for ours, theirs in zip(kept, expected, strict=True):
        assert (ours.seconds, ours.signal) == (theirs.seconds, theirs.signal)
        assert list(ours.summaries) == list(load_recipe().plugins)
        for name, values in theirs.summaries.items():
            np.testing.assert_array_equal(ours.summaries[name], values)


def test_audio_from_before_the_command_is_left_out(monkeypatch):
    quiet = generate("rain", 6, rate=RATE)
    pcm = np.concatenate([np.resize([[0.9], [-0.9]], (3 * RATE, 1)).astype("f4"), quiet])
    monkeypatch.setattr(time, "monotonic", lambda: 103.0)
    lesson = lesson_of(4)
    for index in range(4):
        lesson.feed(pcm[index * 2 * RATE :][: 2 * RATE], RATE, ended=102.0 + 2 * index)
    expected = Pipeline({}, RATE, 1).feed(quiet[: 4 * RATE])
    assert [w.signal for w in lesson.features().windows()] == [w.signal for w in expected]


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_no_window_with_zeros_or_nan_is_kept(value):
    pcm = generate("rain", 40, rate=RATE)
    pcm[20 * RATE :] = value
    lesson = lesson_of(40)
    lesson.feed(pcm, RATE)
    assert "muted" in lesson.fault
    assert 12 <= lesson.features().windows()[-1].end <= 20
