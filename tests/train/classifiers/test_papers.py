"""The papers' recipes: their classifiers match the equations, export, and run in the daemon."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.feature_selection import f_classif
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from edged.analysers.scene.decision import judge_recording
from edged.demo.scenes import generate
from edged.errors import UsageError
from edged.features.pipeline import Pipeline
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.train.classifiers import gmm, svm
from edged.train.classifiers.heldout import sharpness
from edged.train.examples import Clip
from edged.train.fit import fit
from tests import literal

RECIPES = ("mspc-gmm", "mfcc-gmm", "lpc-gmm", "lpcc-gmm", "nogueira-svm")
SCENES = ("machine", "rain", "traffic")


def clip(recipe, label, group, pcm):
    pipeline = Pipeline(
        recipe.plugins, 48000, pcm.shape[1], window_seconds=recipe.window_seconds, keep_frames=True
    )
    return Clip(label, group, list(pipeline.run([pcm])))


@cache
def take(scene, seed, seconds=6):
    return generate(scene, seconds, seed=seed)


def verdict(model, pcm):
    return judge_recording(model, model.pipeline(48000, pcm.shape[1]).run([pcm]))


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_trains_and_runs_in_the_daemon(name, daemon, tmp_path):
    recipe, path = load_recipe(name), tmp_path / "paper.onnx"
    clips = [clip(recipe, s, f"{s}{seed}", take(s, seed)) for s in SCENES for seed in range(4)]
    path.write_bytes(fit(clips, recipe))
    model = Model.load(path)
    assert [verdict(model, take(scene, 100)).scene for scene in SCENES] == list(SCENES)
    if name == "nogueira-svm":
        assert sum(model.info.widths.values()) == 117
    running = daemon(model=path)
    running.play("rain")
    assert running.wait() == 0, running.stderr
    assert running.scenes() == ["rain"]
    assert "leaked" not in running.stderr


def test_the_svm_separates_scenes_that_differ_only_in_space():
    def heard_from(side, seed):
        near = take("traffic", seed)
        ears = [near, 0.7 * np.roll(near, 20)]
        return np.hstack(ears if side == "left" else ears[::-1])

    recipe, sides = load_recipe("nogueira-svm"), ("left", "right")
    clips = [clip(recipe, s, str(seed), heard_from(s, seed)) for s in sides for seed in range(4)]
    model = Model(fit(clips, recipe), "sides")
    assert sum(model.info.widths.values()) == 135
    assert [verdict(model, heard_from(side, 100)).best for side in sides] == list(sides)
    assert "needs true stereo" in verdict(model, take("traffic", 100)).reason


@pytest.mark.parametrize("name", ["mspc-gmm", "nogueira-svm"])
@pytest.mark.parametrize("seconds", [2, 24])
def test_one_recording_per_label_is_enough_but_proves_little(name, seconds):
    recipe = load_recipe(name)
    model = Model(fit([clip(recipe, s, s, take(s, 0, seconds)) for s in SCENES], recipe), "few")
    assert model.info.accuracy is None if seconds == 2 else model.info.accuracy.optimistic
    assert verdict(model, take("rain", 0, seconds)).best == "rain"


@pytest.mark.parametrize("name", ["mfcc-gmm", "nogueira-svm"])
def test_labels_that_sound_alike_get_low_confidence(name):
    recipe = load_recipe(name)
    clips = [clip(recipe, "abc"[seed % 3], str(seed), take("rain", seed)) for seed in range(18)]
    model = Model(fit(clips, recipe), "alike")
    assert np.mean([verdict(model, take("rain", seed)).confidence for seed in (100, 101)]) < 0.6


def test_the_basis_is_uncentred():
    x = np.random.default_rng(0).normal(5, np.geomspace(3, 0.01, 30), (500, 30))
    found = gmm.eigenbasis([x[:200], x[200:]], 12).transform(x)
    np.testing.assert_allclose(abs(found), abs(x @ literal.eigenbasis(x, 12)), atol=1e-7)
    with pytest.raises(UsageError, match="only 30 columns"):
        gmm.eigenbasis([x], 31)


def test_segment_scores_are_equation_9():
    rng, truth = np.random.default_rng(0), np.arange(8) % 2
    segments = [rng.normal(label, 1, (30 + i, 6)) for i, label in enumerate(truth)]
    front, mixtures = gmm.Gmm(mixtures=3, basis=4).train(segments, truth, 0)
    found = gmm.log_likelihoods(front, mixtures, segments)
    for frames, scores in zip(segments, found, strict=True):
        for mixture, score in zip(mixtures, scores, strict=True):
            parameters = mixture.weights_, mixture.means_, mixture.covariances_
            densities = [literal.mixture_density(z, *parameters) for z in front.transform(frames)]
            assert score * len(frames) == pytest.approx(np.log(densities).sum())
    assert (found.argmax(axis=1) == truth).all()


def test_fisher_scores_are_the_f_statistic_but_for_a_factor():
    truth = np.repeat([0, 1, 2], [10, 20, 30])
    x = np.random.default_rng(0).normal(size=(60, 8)) + truth[:, None] * np.arange(8) / 4
    np.testing.assert_allclose(svm.fisher_scores(x, truth) * 57 / 2, f_classif(x, truth)[0])


def test_the_search_over_c_skips_only_machines_that_are_the_same():
    rng = np.random.default_rng(0)
    x, member = rng.normal(size=(60, 4)), rng.random(60) < 0.3
    gram = rbf_kernel(x, gamma=0.2)
    for cost, found in zip(svm.COSTS, svm.margins_by_cost(gram, member, gram), strict=True):
        expected = SVC(C=cost, gamma=0.2).fit(x, member).decision_function(x)
        np.testing.assert_allclose(found, expected, atol=0.01)


def test_sharpness_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (4000, 4))
    truth = np.array([rng.choice(4, p=p) for p in softmax(logits, axis=1)])
    assert sharpness(170 * logits, truth) == pytest.approx(1 / 170, rel=0.1)
