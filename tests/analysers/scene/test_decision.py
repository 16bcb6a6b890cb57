from dataclasses import replace

import numpy as np
import pytest
import soxr
from scipy import signal

from edged.analysers.scene.decision import Tracker, judge, judge_recording
from edged.demo.scenes import SCENES, generate
from edged.model.file import Model

RATE = 48000
TIME = np.arange(10 * RATE, dtype=np.float32)[:, None] / RATE
HISS = np.random.default_rng(0).standard_normal(TIME.shape, np.float32)
NOT_SCENES = {
    "white noise": 0.05 * HISS,
    "loud white noise": 0.25 * HISS,
    "brown noise": signal.lfilter([0.003], [1, -0.998], HISS, axis=0).astype(np.float32),
    "tone": 0.2 * np.sin(2 * np.pi * 440 * TIME),
    "sweep": 0.2 * np.sin(2 * np.pi * 4000 * (TIME % 2) ** 2),
    "hum": sum(0.1 / k * np.sin(2 * np.pi * 50 * k * TIME) for k in range(1, 8)),
}


@pytest.fixture(scope="module")
def model(scene_model):
    return Model.load(scene_model)


def windows(model, pcm, rate=RATE):
    return model.pipeline(rate, 1).run([pcm])


def classify(model, pcm, rate=RATE):
    return judge_recording(model, windows(model, pcm, rate))


def published(model, pcm):
    tracker, changes = Tracker(model), [(0, None)]
    for window in windows(model, pcm):
        if (verdict := tracker.update(window)) and verdict.scene != changes[-1][1]:
            changes.append((window.end, verdict.scene))
    return changes[1:]


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("gain", [0.4, 1, 2.5])
def test_a_new_take_is_named_at_about_the_same_level(model, scene, gain):
    verdict = classify(model, gain * generate(scene, 10, seed=100))
    assert (verdict.scene, verdict.reason) == (scene, None)
    assert sum(verdict.scores.values()) == pytest.approx(1)


@pytest.mark.parametrize("scene", SCENES)
def test_a_16_khz_source_is_named_even_when_upsampled(model, scene):
    pcm = soxr.resample(generate(scene, 10, seed=100), RATE, 16000)
    assert classify(model, pcm, 16000).scene == scene
    assert classify(model, soxr.resample(pcm, 16000, RATE)).scene == scene


def test_telephone_audio_is_uncertain_and_says_why(model):
    verdict = classify(model, soxr.resample(generate("rain", 10, seed=100), RATE, 8000), 8000)
    assert verdict.scene == "uncertain"
    assert "too narrow" in verdict.reason


@pytest.mark.parametrize("sound", NOT_SCENES)
def test_sounds_that_are_no_scene_are_uncertain(model, sound):
    for candidate in (model, Model.load("starter")):
        assert classify(candidate, NOT_SCENES[sound]).scene == "uncertain"


def test_silence_and_zeros(model):
    faint = classify(model, 1e-3 * generate("rain", 10, seed=100))
    assert (faint.scene, faint.best) == ("silence", "rain")
    zeros = classify(model, 0 * TIME)
    assert (zeros.scene, zeros.best, zeros.scores) == ("no_input", None, {})


def test_padding_changes_no_verdict_and_a_moment_of_sound_is_not_named(model):
    rain = generate("rain", 6, seed=100)
    assert classify(model, np.vstack([rain, 0 * TIME])).scene == "rain"
    assert classify(model, np.vstack([rain[: RATE // 2], 0 * TIME])).scene == "uncertain"


def test_min_confidence_turns_a_label_into_uncertain(model):
    window = list(windows(model, generate("rain", 10, seed=100)))[-1]
    verdict = judge(model, window, min_confidence=1.1)
    assert (verdict.scene, verdict.best) == ("uncertain", "rain")


def test_each_true_change_is_published_once_within_a_window(model):
    changes = published(model, np.concatenate([generate(s, 24, seed=100) for s in SCENES]))
    assert [scene for _, scene in changes] == list(SCENES)
    assert all(0 < time - 24 * index <= 12 for index, (time, _) in enumerate(changes))


@pytest.mark.parametrize("at", [15.0, 15.9])
def test_a_door_slam_changes_nothing(model, at):
    pcm, start = generate("machine", 36, seed=100), round(at * RATE)
    pcm[start : start + RATE] += HISS[:RATE] * np.exp(-TIME[:RATE] / 0.08)
    assert [scene for _, scene in published(model, pcm)] == ["machine"]


def test_a_lasting_strange_sound_ends_the_scene(model):
    pcm = np.concatenate([generate("rain", 12, seed=100), *[NOT_SCENES["sweep"]] * 2])
    assert [scene for _, scene in published(model, pcm)] == ["rain", "uncertain"]


def test_bad_numbers_end_the_scene_at_once(model):
    pcm = generate("rain", 30, seed=100)
    pcm[11 * RATE] = np.inf
    assert published(model, pcm) == [(4, "rain"), (12, "no_input"), (16, "rain")]


def test_a_first_scene_from_short_windows_gives_way_to_longer_ones(model):
    scenes = ["birds", "birds", "rain", "rain", "rain"]
    takes = {scene: list(windows(model, generate(scene, 10, seed=100))) for scene in set(scenes)}
    tracker, steady = Tracker(model), np.zeros(6)
    found = [tracker.update(replace(takes[s][i], background=steady)) for i, s in enumerate(scenes)]
    assert [v and v.scene for v in found] == [None, "birds", "birds", "rain", "rain"]


def test_a_stream_too_short_to_settle_still_gets_a_verdict(model):
    tracker = Tracker(model)
    (window,) = windows(model, generate("birds", 2, seed=100))
    assert tracker.update(window) is None
    assert tracker.finish().best == "birds"
