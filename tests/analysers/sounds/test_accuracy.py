"""Lower bounds with the trained backbone, on parts of what `benchmarks/sounds.py` measures."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from benchmarks import sound_material as material
from benchmarks.sound_synthesis import MAKERS, RATE, read, smoke_alarm
from benchmarks.sounds import delays, switched_on
from benchmarks.taught_sounds import loudest_part, teach
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.settings import SoundsSettings
from edged.demo.scenes import generate
from tests.analysers.sounds.playing import play, spans
from tests.rigs.backbone import SHARED

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("trained_backbone")]


def clips(corpus, label, count):
    return [
        r.samples for r in islice(material.recordings(SHARED / "data" / corpus, [label]), count)
    ]


@pytest.fixture(scope="module")
def scenes():
    return [read(path) for path in sorted((SHARED / "data/tut2017/audio").iterdir())[::8]]


@pytest.fixture(scope="module")
def rooms():
    return [room for label in material.QUIET_ROOMS for room in clips("tut2017", label, 4)]


def recall(name, sounds, backgrounds, over_db=10, taught=()):
    rng = np.random.default_rng(0)
    pairs = zip(sounds, backgrounds, strict=False)
    trials = [material.mixed(sound, background, over_db, rng) for sound, background in pairs]
    return np.mean([bool(delays(name, t, switched_on(t.samples, taught))) for t in trials])


@pytest.mark.parametrize(
    ("name", "corpus", "label", "bound"),
    [
        ("dog", "sounds", "dog", 0.65),
        ("baby_cry", "sounds", "baby_cry", 0.8),
        ("running_water", "kitchen20", "water-flowing", 0.75),
        ("frying", "kitchen20", "frying-pan", 0.55),
    ],
)
def test_recorded_sounds_in_quiet_rooms(rooms, name, corpus, label, bound):
    assert recall(name, clips(corpus, label, 12), rooms) >= bound


@pytest.mark.parametrize("name", ["alarm", "doorbell", "siren"])
def test_generated_sounds_in_quiet_rooms(rooms, name):
    assert recall(name, map(MAKERS[name], range(12)), rooms) >= 0.8


def test_a_smoke_alarm_is_heard_over_cooking():
    cooking = clips("kitchen20", "frying-pan", 12)
    assert recall("alarm", map(smoke_alarm, range(12)), cooking, over_db=5) >= 0.8


def test_false_alarms_are_rare(scenes):
    alarms = Counter(name for scene in scenes for name, _ in switched_on(scene))
    assert alarms.total() <= 6, alarms


@pytest.mark.parametrize("scene", ["machine", "rain", "traffic"])
def test_a_steady_background_holds_nothing_on(scene):
    found = play(SoundsAnalyser(SoundsSettings()), generate(scene, 60)[:, 0], RATE)
    assert max((span.end for span in spans(found)), default=0) <= 20


def test_a_taught_sound_is_found_over_other_scenes(rooms, scenes):
    sounds = {k: loudest_part(*clips("kitchen20", k, 1)) for k in ("blender", "plates", "drawer")}
    taught = [teach(name, [sound] * 5, rooms[0]) for name, sound in sounds.items()]
    found = [
        recall(name, [sound] * 10, scenes[::5], taught=taught) for name, sound in sounds.items()
    ]
    assert np.mean(found) >= 0.75
    assert sum(name in sounds for scene in scenes for name, _ in switched_on(scene, taught)) <= 3
