import gc

import numpy as np
import pytest

from edged.analysers.listener import Listener
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.findings import SoundSpan
from edged.analysers.sounds.settings import SoundsSettings
from edged.errors import EdgedError, UsageError
from edged.teach.sound import SoundLesson
from edged.teach.store import Store
from tests.rigs.lessons import RATE


def ringing(seconds, times, seed=0):
    pcm = np.random.default_rng(seed).normal(0, 0.003, (seconds * RATE, 1)).astype(np.float32)
    t = np.arange(RATE) / RATE
    bell = 0.3 * np.exp(-3 * t) * (np.sin(2 * np.pi * 880 * t) + np.sin(2 * np.pi * 2350 * t))
    for start in times:
        pcm[int(start * RATE) :][:RATE, 0] += bell
    return pcm


def names(pupil):
    pupil.settle()
    return [sound.name for sound in pupil.teacher.sounds]


def test_a_sound_is_taught_found_renamed_undone_and_forgotten(backbone, make_pupil):
    pupil = make_pupil()
    pupil.teach("rain", 4, label="bell")
    pupil("teach", label="bell", sound=True)
    pupil.feed(ringing(30, [3, 8.5, 14, 19.3, 25]))
    assert "heard 5 times" in pupil.settle()
    pupil = make_pupil()
    analyser = SoundsAnalyser(SoundsSettings(listen=("dog",)), pupil.teacher.sounds)
    heard = Listener([analyser]).feed(ringing(30, [20.4], seed=1), RATE)
    spans = [f for step in heard for f in step.findings if isinstance(f, SoundSpan)]
    assert [(span.sound, span.start < 21 < span.end) for span in spans] == [("bell", True)]
    assert [sound["label"] for sound in pupil("examples")["sounds"]] == ["bell"]
    with pytest.raises(UsageError, match="both a scene and a sound"):
        pupil("forget", label="bell")
    pupil("rename", label="bell", sound=True, to="door")
    assert (names(pupil), pupil.seconds()) == (["door"], {"bell": 4})
    pupil("undo")
    assert names(pupil) == ["bell"]
    pupil("forget", label="bell", sound=True)
    assert (names(pupil), pupil.seconds()) == ([], {"bell": 4})


def test_a_lesson_without_repeats_keeps_nothing(backbone, pupil):
    pupil("teach", label="bell", sound=True, seconds=10)
    pupil.feed(ringing(10, []))
    assert 'Nothing was kept of "bell": no sound stood out' in pupil.settle()
    assert names(pupil) == []
    gc.collect()
    assert not any(type(held) is SoundLesson for held in gc.get_objects()), "its audio is held"


def test_a_learner_that_dies_costs_only_the_lesson(backbone, pupil, monkeypatch):
    monkeypatch.setattr("sys.executable", "false")
    pupil("teach", label="bell", sound=True, seconds=10)
    pupil.feed(ringing(10, [1, 4, 7]))
    assert "the process that learns a sound failed" in pupil.settle()


def test_without_the_backbone_a_sound_is_refused_before_listening(pupil):
    with pytest.raises(EdgedError, match="needs the backbone, which is not installed"):
        pupil("teach", label="bell", sound=True)


def test_lessons_take_up_a_backbone_that_is_installed_later(pupil, request):
    pupil.teach("rain")
    request.getfixturevalue("backbone")
    pupil.teach("birds")
    store = Store(pupil.state_dir / "taught")
    plugins = [store.features(example).plugins for example in store.index.examples]
    assert ["audioset" in each for each in plugins] == [False, True]
    assert pupil.model.info.labels == ("birds", "rain")
