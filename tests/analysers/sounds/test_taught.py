"""Learning a sound. Random weights tell little apart, so `test_accuracy.py` has the rest."""

import msgspec
import numpy as np
import pytest

from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.repeats import find_repeats
from edged.analysers.sounds.settings import SoundsSettings
from edged.analysers.sounds.taught import TaughtSound, learn
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline
from tests.analysers.sounds.playing import RATE, play, room, spans, tone, with_sound

CHIME = np.concatenate([tone(0.3, 900), np.zeros(RATE // 5), tone(0.4, 700)])


def steps_of(samples):
    return Pipeline({}, RATE, 1).steps(samples[:, None])


@pytest.mark.parametrize("level", [0.003, 0])
@pytest.mark.parametrize("period", [1.5, 3.7])
def test_each_repeat_is_cut_out_whole(level, period):
    samples = with_sound(room(22, level=level), CHIME, *(1 + period * np.arange(5)))
    samples = with_sound(samples, tone(0.05, 3000, level=0.004), 20)
    lengths = [sum(map(len, pieces)) / RATE for pieces in find_repeats(samples, RATE)]
    assert lengths == pytest.approx([1.1] * 5, abs=0.15)


def test_a_long_sound_is_cut_to_fit_a_step():
    repeats = find_repeats(with_sound(room(24), tone(5), 1, 8, 15), RATE)
    assert [len(pieces) for pieces in repeats] == [3, 3, 3]
    assert max(len(piece) for pieces in repeats for piece in pieces) <= 2 * RATE


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (room(1), "no sound stood out"),
        (room(20), "no sound stood out"),
        (room(20, level=0), "no sound stood out"),
        (with_sound(room(20), tone(0.5), 3, 9), "heard twice"),
    ],
)
def test_too_few_repeats(backbone, samples, message):
    with pytest.raises(EdgedError, match=message):
        learn("bell", steps_of(samples))


def test_what_is_learned_is_small_and_is_listened_for(backbone):
    taught = learn("gate", steps_of(with_sound(room(14), CHIME, 1, 5, 9)))
    stored = msgspec.msgpack.encode(taught)
    assert len(stored) < 5000
    assert msgspec.msgpack.decode(stored, type=TaughtSound) == taught
    assert taught.repeats == 3

    analyser = SoundsAnalyser(SoundsSettings(listen=("dog",)), [taught, taught])
    assert analyser.sounds == ("dog", "gate")
    assert spans(play(analyser, with_sound(room(10, seed=1), CHIME, 6.5)), "gate")
    assert SoundsAnalyser(SoundsSettings(), [taught], backbone=False).sounds == ("loud",)
    assert SoundsAnalyser(SoundsSettings(listen=()), [taught]).sounds == ()
