from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edged.analysers.scene.decision import judge_recording
from edged.demo.scenes import generate
from edged.dsp.probe import Signal
from edged.errors import UsageError
from edged.features import registry
from edged.features.pipeline import Pipeline, Window
from edged.features.recipes import load_recipe
from edged.model.backbone import installed
from edged.model.file import Model
from edged.teach.example import Features, Row
from edged.teach.store import Store
from edged.train import taught
from edged.train.classifiers import Task
from edged.train.classifiers.table import Table
from edged.train.fit import fit

RATE = 16000
RELEASED = Path(__file__).parents[1] / "released"


def store_windows(folder, label, windows, plugins):
    records = {name: registry.record(plugin) for name, plugin in plugins.items()}
    content = msgspec.msgpack.encode(Features(records, 10, [Row.of(w) for w in windows]))
    Store(folder).add(label, content, windows[-1].end)


def teach(folder, label, scene, plugins):
    windows = list(Pipeline(plugins, RATE, 1).run([generate(scene, 20, seed=1, rate=RATE)]))
    store_windows(folder, label, windows, plugins)


def trained(folder):
    return Model(fit(*taught.load(folder, load_recipe())), "taught")


def scene_of(model, scene, gain=1, numerics="float32"):
    pcm = gain * generate(scene, 10, seed=100, rate=RATE)
    return judge_recording(model, model.pipeline(RATE, 1, None, numerics).run([pcm])).scene


def test_two_taught_scenes_leave_the_rest_of_the_world_uncertain(tmp_path):
    for scene in ("rain", "birds"):
        teach(tmp_path, scene, scene, load_recipe().plugins)
    model = trained(tmp_path)
    found = [scene_of(model, scene) for scene in ("rain", "birds", "machine", "traffic")]
    assert found == ["rain", "birds", "uncertain", "uncertain"]
    assert scene_of(model, "birds", gain=0.5) == "birds"
    assert scene_of(model, "birds", gain=60) == "uncertain"
    assert not model.outdated
    assert Model.load(RELEASED / "taught-format-1/taught-2.onnx").outdated


def test_examples_from_before_the_backbone_train_beside_new_ones(tmp_path, backbone):
    plugins = load_recipe().plugins
    before = {name: plugin for name, plugin in plugins.items() if name != "audioset"}
    teach(tmp_path, "old", "rain", before)
    teach(tmp_path, "both", "traffic", before)
    teach(tmp_path, "both", "machine", plugins)
    teach(tmp_path, "new", "birds", plugins)
    model = trained(tmp_path)
    expected = {"rain": "old", "traffic": "both", "machine": "both", "birds": "new"}
    assert "audioset" in model.select()
    assert {scene: scene_of(model, scene) for scene in expected} == expected
    assert {scene: scene_of(model, scene, numerics="fixed") for scene in expected} == expected
    assert "integer form" in model.missing(numerics="fixed")["audioset"]

    installed.user_path().unlink()
    assert "edged backbone install" in model.missing()["audioset"]
    assert {scene: scene_of(model, scene) for scene in expected} == expected
    assert "audioset" in trained(tmp_path).plugins
    with pytest.raises(UsageError, match='needs the plugin "audioset"'):
        model.select(["audioset"])


def test_thinning_a_long_store_keeps_the_jitter(tmp_path):
    plugins, rng = {"mfcc": load_recipe().plugins["mfcc"]}, np.random.default_rng(0)
    for label in "ab":
        steps = rng.standard_normal((2404, 26)) + 0.3 * rng.standard_normal((2404, 26)).cumsum(0)
        means = np.lib.stride_tricks.sliding_window_view(steps, 5, axis=0).mean(axis=2)
        signal = Signal(-30.0, 8000.0, "mono")
        windows = [Window(10 + 2 * n, 10, signal, {"mfcc": row}) for n, row in enumerate(means)]
        store_windows(tmp_path, label, windows, plugins)
    thinned, _ = taught.load(tmp_path, replace(load_recipe(), plugins=plugins, absent={}))
    whole = taught.load_for(tmp_path, plugins)
    assert sum(len(clip.windows) for clip in thinned) <= taught.MAX_WINDOWS
    thin, full = (Table.of(Task(c, ("a", "b"), plugins, 10, 0)).jitter for c in (thinned, whole))
    assert np.nanvar(thin) == pytest.approx(np.nanvar(full), rel=0.05)
