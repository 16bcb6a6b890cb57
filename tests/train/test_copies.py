import numpy as np
import pytest
from scipy import signal

from edged.analysers.scene.decision import judge_recording
from edged.demo.scenes import SCENES, generate
from edged.features.recipes import load_recipe
from edged.inputs.audio import Audio
from edged.model.file import Model
from edged.train.copies import CONDITIONS
from edged.train.examples import Clip
from edged.train.extract import Extractor
from edged.train.fit import fit
from edged.train.microphones import Alterer

RATE = 24000


def features(pcm, blocks=1):
    audio = Audio(RATE, pcm.shape[1], iter(np.array_split(pcm, blocks)), "test")
    return Extractor.for_recipe(load_recipe()).features_of(audio)


def clip(scene, seed, seconds=10):
    found = features(generate(scene, seconds, seed=seed, rate=RATE))
    return Clip(scene, f"{scene}{seed}", found.windows, copies=found.copies)


@pytest.fixture(scope="module")
def model():
    return Model(fit([clip(s, seed) for s in SCENES for seed in range(6)], load_recipe()), "test")


@pytest.mark.parametrize("condition", sorted(set(CONDITIONS)))
@pytest.mark.parametrize(("rate", "channels"), [(4000, 1), (8000, 1), (11025, 2), (48000, 2)])
def test_a_copy_lasts_as_long_and_is_other_audio(condition, rate, channels):
    pcm = 0.05 * np.random.default_rng(0).standard_normal((rate * 5 // 2, channels), np.float32)
    for seed in range(8):
        copy, new_rate = Alterer(pcm, rate, np.random.default_rng(seed)).copy(condition)
        assert len(copy) / new_rate == pytest.approx(2.5, abs=0.05)
        assert new_rate <= rate
        assert np.isfinite(copy).all()
        assert copy.std() > 0
        assert not np.array_equal(copy, pcm)


def test_copies_depend_on_the_audio_alone():
    pcm = generate("rain", 6, rate=RATE)
    whole, in_blocks = features(pcm).copies, features(pcm, blocks=7).copies
    assert [copy.condition for copy in whole] == list(CONDITIONS)
    for one, other in zip(whole, in_blocks, strict=True):
        assert np.array_equal(
            one.windows[-1].summaries["mfcc"], other.windows[-1].summaries["mfcc"]
        )


def test_padding_is_not_filled_with_noise():
    pcm = np.vstack([generate("rain", 4, rate=RATE), np.zeros((6 * RATE, 1), np.float32)])
    assert all(copy.windows[-1].seconds < 4.1 for copy in features(pcm).copies)


def test_a_part_of_a_clip_keeps_only_the_copies_of_that_part():
    part = clip("rain", 0, seconds=40).part(range(10))
    assert len(part.copies) == len(CONDITIONS)
    assert max(window.end for copy in part.copies for window in copy.windows) <= 20


def test_one_short_recording_of_each_label_is_enough():
    model = Model(fit([clip(s, 0, seconds=20) for s in ("rain", "birds")], load_recipe()), "lone")
    windows = model.pipeline(RATE, 1).run([generate("rain", 10, seed=100, rate=RATE)])
    assert judge_recording(model, windows).scene == "rain"


def cheap(pcm):
    filtered = signal.sosfilt(signal.butter(2, 150, "high", fs=RATE, output="sos"), pcm, axis=0)
    return filtered + 3e-4 * np.random.default_rng(0).standard_normal(pcm.shape), RATE


def humming(pcm):
    time = np.arange(len(pcm))[:, None] / RATE
    return pcm + 0.3 * pcm.std() * sum(np.sin(100 * np.pi * k * time) / k for k in (1, 2, 3)), RATE


@pytest.mark.parametrize(
    "alter",
    [
        lambda pcm: (0.1 * pcm, RATE),
        lambda pcm: (4 * pcm, RATE),
        lambda pcm: (signal.resample_poly(pcm, 1, 3), 8000),
        cheap,
        humming,
    ],
    ids=["quiet", "loud", "telephone", "cheap", "hum"],
)
def test_recordings_train_a_model_for_other_microphones(model, alter):
    for scene in SCENES:
        pcm, rate = alter(generate(scene, 10, seed=100, rate=RATE))
        windows = model.pipeline(rate, 1).run([pcm.astype(np.float32)])
        assert judge_recording(model, windows).scene == scene
