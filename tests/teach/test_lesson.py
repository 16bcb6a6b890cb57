import copy
import math
import pickle
import time

import msgspec
import numpy as np
import pytest

from edged.demo.scenes import generate
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.teach.lesson import Lesson
from edged.teach.moment import Moment, Syllabus
from edged.teach.recent import Recent
from edged.teach.store import Features

RATE = 16000


@pytest.fixture
def syllabus():
    return Syllabus(load_recipe().plugins, 10, "float32")


def moments(pcm, plugins=None, rate=RATE, start=math.inf):
    steps = Pipeline(plugins or {}, rate, pcm.shape[1]).steps(pcm)
    return [Moment.of(step, plugins or {}, None, 0, start + step.window.end) for step in steps]


def taken(lesson, heard):
    for moment in heard:
        lesson.hear(moment)
    example = lesson.take()
    return example, msgspec.msgpack.decode(example.content, type=Features).windows()


def assert_same(ours, theirs, rtol=0.0):
    for one, other in zip(ours, theirs, strict=True):
        assert (one.end, one.seconds) == (other.end, other.seconds)
        assert one.signal.level_dbfs == pytest.approx(other.signal.level_dbfs, abs=0.5)
        assert one.summaries.keys() == other.summaries.keys()
        for name, values in other.summaries.items():
            np.testing.assert_allclose(one.summaries[name], values, rtol, rtol)


def stereo(seconds, rate=RATE):
    return np.hstack([generate("rain", seconds, seed=seed, rate=rate) for seed in (0, 1)])


def test_an_example_is_the_windows_of_just_its_span(syllabus, monkeypatch):
    pcm = stereo(26)
    monkeypatch.setattr(time, "monotonic", lambda: 103.0)
    _, kept = taken(Lesson("x", 21, syllabus), moments(pcm, start=100.0))
    assert_same(kept, Pipeline(syllabus.plugins, RATE, 2).feed(pcm[4 * RATE : 24 * RATE]))
    assert list(kept[0].summaries) == list(syllabus.plugins)


@pytest.mark.parametrize("value", [0.0, np.nan])
@pytest.mark.parametrize(
    ("start", "end", "kept", "words"),
    [(12, 20, 12, "muted"), (18, 20, 18, "2 s held zeros"), (6.5, 8.5, 18, "held zeros")],
)
def test_zeros_are_never_kept_or_passed_over_in_silence(syllabus, value, start, end, kept, words):
    pcm = generate("rain", 20, rate=RATE)
    pcm[int(start * RATE) : int(end * RATE) if value == 0 else int(end) * RATE] = value
    lesson = Lesson("x", 20, syllabus)
    example, windows = taken(lesson, moments(pcm))
    assert words in (lesson.fault or example.remark)
    assert example.seconds == kept
    assert np.ptp([window.signal.level_dbfs for window in windows]) < 3


@pytest.mark.parametrize("shared", [True, False])
def test_a_correction_has_the_windows_that_a_lesson_would(syllabus, shared):
    pcm, recent = (stereo(20) * 32768).astype(np.int16), Recent(syllabus)
    for moment in moments(pcm, syllabus.plugins if shared else None):
        recent.add(moment)
    assert_same(recent.since_the_change(), Pipeline(syllabus.plugins, RATE, 2).feed(pcm), 1e-3)


@pytest.mark.parametrize(("shared", "megabytes"), [(True, 1.5), (False, 6.5)])
def test_the_last_half_minute_takes_little_memory(syllabus, shared, megabytes):
    recent = Recent(syllabus)
    for moment in moments(stereo(2, 48000), syllabus.plugins if shared else None, 48000) * 20:
        recent.add(copy.deepcopy(moment))
    assert recent.seconds == 30
    assert len(pickle.dumps(recent)) < megabytes * 2**20
