from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import soxr

from edged.analysers.scene.decision import judge_recording
from edged.demo.scenes import SCENES, generate
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.train.classifiers import Task
from edged.train.classifiers.discriminant import Discriminant
from edged.train.classifiers.table import Table
from edged.train.examples import Clip
from edged.train.fit import fit

RECIPE = load_recipe()
RATE = 16000
DELAYS = {"left": 6, "right": -6}


def clip(label, group, pcm, rate=RATE):
    return Clip(label, str(group), list(Pipeline(RECIPE.plugins, rate, pcm.shape[1]).run([pcm])))


def train(clips):
    return Model(fit(clips, RECIPE), "test")


def classify(model, pcm, features=None, rate=RATE):
    return judge_recording(model, model.pipeline(rate, pcm.shape[1], features).run([pcm]))


def placed(scene, side, seed):
    """The two sides are mirror images, so their mono mixes are the same."""
    pcm = generate(scene, 10, seed=seed, rate=RATE)
    return np.hstack([pcm, np.roll(pcm, abs(DELAYS[side]))])[:, :: np.sign(DELAYS[side])]


@pytest.fixture(scope="module")
def stereo_model():
    return train([clip(s, (s, k), placed(s, "left", k)) for s in SCENES for k in range(4)])


def test_scenes_that_differ_only_in_space_need_binaural():
    takes = [(side, 2 * k + (side == "left")) for side in DELAYS for k in range(5)]
    model = train([clip(side, seed, placed("rain", side, seed)) for side, seed in takes])
    tests = [(side, placed("rain", side, seed)) for side in DELAYS for seed in range(100, 104)]
    for features, share in ((None, 1), (["binaural"], 1), (["mspc", "mfcc", "texture"], 0.5)):
        assert np.mean([classify(model, pcm, features).best == s for s, pcm in tests]) == share


def test_every_subset_works_without_retraining(stereo_model):
    subsets = [names for size in range(1, 5) for names in combinations(RECIPE.plugins, size)]
    pcm = placed("birds", "left", 100)
    for names in subsets:
        verdict = classify(stereo_model, pcm, names)
        assert verdict.best == "birds" or (names == ("binaural",) and verdict.best), names


@pytest.mark.parametrize("gains", [[1], [1, 1], [1, 0]], ids=["mono", "dual mono", "dead channel"])
def test_a_stereo_model_works_without_stereo(stereo_model, gains):
    pcm = placed("birds", "left", 100).mean(axis=1, keepdims=True) * np.float32(gains)
    assert classify(stereo_model, pcm).scene == "birds"
    alone = classify(stereo_model, pcm, ["binaural"])
    assert (alone.scene, alone.best) == ("uncertain", None)
    assert "needs true stereo" in alone.reason


def test_binaural_is_left_out_unless_every_label_is_stereo():
    birds = clip("birds", 0, placed("birds", "left", 0))
    rain = clip("rain", 1, generate("rain", 10, rate=RATE).repeat(2, axis=1))
    assert list(train([birds, rain]).plugins) == ["mspc", "mfcc", "texture"]


def test_a_model_trained_on_a_hum_and_a_fan_recognises_them():
    def sound(label, seed):
        rng, time = np.random.default_rng(seed), np.arange(20 * RATE)[:, None] / RATE
        hum = sum(np.sin(2 * np.pi * 50 * k * time + rng.uniform(0, 6)) / k for k in range(1, 6))
        hiss = rng.standard_normal(time.shape)
        return (0.05 * (hum + 0.01 * hiss if label == "hum" else hiss)).astype(np.float32)

    model = train([clip(label, label, sound(label, 0)) for label in ("fan", "hum")])
    assert [classify(model, sound(label, 1)).scene for label in ("fan", "hum")] == ["fan", "hum"]
    assert classify(model, generate("birds", 10, rate=RATE)).scene == "uncertain"
    assert model.info.accuracy.optimistic


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 10), (RATE, 2)])
def test_a_model_takes_what_it_was_trained_on(rate, seconds):
    takes = [(s, k) for s in ("birds", "machine") for k in range(6)]
    model = train(
        [clip(s, (s, k), generate(s, seconds, seed=k, rate=rate), rate) for s, k in takes]
    )
    assert model.info.window_seconds == seconds
    assert classify(model, generate("birds", 10, seed=100, rate=rate), rate=rate).scene == "birds"


def test_mixed_rates_train_together():
    takes = [("rain", 48000), ("rain", 16000), ("birds", 44100)]
    model = train([clip(s, rate, generate(s, 20, seed=rate, rate=rate), rate) for s, rate in takes])
    for scene, rate in [*takes, ("birds", 16000)]:
        assert classify(model, generate(scene, 10, seed=100, rate=rate), rate=rate).best == scene


def test_a_label_recorded_at_8_khz_is_not_told_by_its_rate():
    rates = {"birds": 44100, "traffic": 44100, "machine": 8000}
    takes = [(s, k, rate) for s, rate in rates.items() for k in range(4)]
    model = train([clip(s, (s, k), generate(s, 10, seed=k, rate=r), r) for s, k, r in takes])
    pcm = generate("machine", 10, seed=100, rate=44100)
    wide = classify(model, pcm, rate=44100)
    narrow = classify(model, soxr.resample(pcm, 44100, 8000), rate=8000)
    assert wide.scores == pytest.approx(narrow.scores, abs=0.01)
    assert wide.scene == narrow.scene == "machine"


def test_inner_splits_share_no_recording_and_no_audio(scene_clips):
    lone = clip("lone", "lone", generate("rain", 24, rate=RATE))
    plugins = {"mfcc": RECIPE.plugins["mfcc"]}
    table = Table.of(Task([*scene_clips, lone], (*SCENES, "lone"), plugins, 10, 0))
    is_lone, tested = table.truth == len(SCENES), np.zeros(len(table.truth), int)
    for training, test in table.splits(seed=0):
        assert set(table.truth[training]) == set(table.truth)
        assert not set(table.group[training & ~is_lone]) & set(table.group[test])
        for row in np.flatnonzero(test & is_lone):
            overlap = (table.start < table.end[row]) & (table.end > table.start[row])
            assert not (overlap & training & is_lone).any()
        tested += test
    assert (tested[table.whole & ~is_lone] == 1).all()
    assert tested[is_lone].any()


def test_the_same_data_gives_the_same_bytes(scene_clips, scene_model):
    assert fit(scene_clips, RECIPE) == scene_model.read_bytes()


def test_an_export_that_differs_from_scikit_learn_is_not_written(scene_clips):
    class Skewed(Discriminant, frozen=True):
        def fit(self, task):
            fitted = super().fit(task)
            return replace(fitted, predict=lambda inputs: fitted.predict(inputs) * 0.99)

    with pytest.raises(EdgedError, match="differs from the classifier"):
        fit(scene_clips, RECIPE, classifier=Skewed())
