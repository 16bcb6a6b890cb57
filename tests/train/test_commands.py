import json
import re
import shutil
import sys

import numpy as np
import pytest

from edged.demo.scenes import SCENES, generate, write_wav
from edged.features import registry
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.teach.store import Features, Store
from edged.train.cli import main

HOSTILE = "<img src=x> 駅/café"


@pytest.fixture
def train(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


def test_fit_is_repeatable_wherever_the_data_lies(train, scene_folder, tmp_path):
    shutil.copytree(scene_folder, "moved")
    assert train("fit", scene_folder, "--out", "a.onnx")[0] == 0
    assert train("fit", "moved", "--out", "new/b.onnx")[0] == 0
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "new/b.onnx").read_bytes()
    assert Model.load("a.onnx").info.labels == SCENES
    result = json.loads(train("evaluate", "moved", "--model", "a.onnx", "--json")[1])
    assert (result["accuracy"], result["optimistic"]) == (1, True)
    assert result["trained_on"] == result["clips"]


def test_a_failed_fit_keeps_the_old_model(train, scene_folder, tmp_path):
    shutil.copytree(scene_folder / "rain", "data/rain")
    (tmp_path / "old.onnx").write_text("good")
    status, _, error = train("fit", "data", "--out", "old.onnx")
    assert (status, (tmp_path / "old.onnx").read_text()) == (1, "good")
    assert "two labels" in error
    assert "cannot write" in train("fit", "missing", "--out", "old.onnx/a.onnx")[2]


def test_clips_that_cannot_be_scored_are_explained(train, scene_folder, tmp_path):
    for scene in SCENES[:2]:
        pair = [generate(scene, 4, seed=seed) for seed in (0, 1)]
        write_wav(tmp_path / "stereo" / scene / "take.wav", np.hstack(pair))
    assert train("fit", "stereo", "--features", "binaural", "--out", "a.onnx")[0] == 0
    assert "needs true stereo" in train("evaluate", scene_folder, "--model", "a.onnx")[1]


def test_a_plugin_with_no_integer_form_is_refused_once(train, scene_folder):
    assert train("fit", scene_folder, "--features", "events", "--out", "a.onnx")[0] == 0
    status, _, error = train("evaluate", scene_folder, "--model", "a.onnx", "--numerics", "fixed")
    assert (status, error.count("no integer form")) == (2, 1)


def test_one_long_recording_per_label(train, tmp_path):
    for scene in SCENES[:2]:
        write_wav(tmp_path / scene / "day.wav", generate(scene, 70, rate=32000), 32000)
    status, out, _ = train("evaluate", ".", "--features", "mfcc")
    assert status == 0
    assert all(words in out for words in ("100.0%", "split by time", "optimistic"))


def test_labels_are_never_learned_from_the_test_fold(train, scene_folder, tmp_path):
    """The two folds name the scenes the other way round, so an honest score is zero."""
    names = ["plain", HOSTILE]
    rows = [
        f"{scene_folder / scene}/{take}.wav,{names[(n + take) % 2]},{n}{take},{take % 2}"
        for n, scene in enumerate(SCENES[:2])
        for take in range(4)
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,group,fold", *rows]), "utf-8")
    result = json.loads(train("evaluate", ".", "--json", "--report", "report.html")[1])
    assert (result["accuracy"], result["optimistic"]) == (0, False)
    assert result["folds"] == {"0": 0, "1": 0}
    assert result["confusion"] == {HOSTILE: {"plain": 4}, "plain": {HOSTILE: 4}}
    assert result["interval"] == pytest.approx([0, 0.324], abs=1e-3)

    page = (tmp_path / "report.html").read_text("utf-8")
    assert "100% of plain is taken for &lt;img src=x&gt; 駅/café" in page
    assert all(text in page for text in ("mfcc", "birds/0.wav", "Calibration"))
    assert not re.search("<img|<script|<link|https?:", page)


def test_taught_examples_are_data(train, scene_clips, tmp_path):
    store, recipe = Store(tmp_path / "taught"), load_recipe()
    records = {name: registry.record(recipe.plugins[name]) for name in ("mspc", "mfcc")}
    for clip in scene_clips:
        store.add(clip.label, Features.of(clip.windows, records, 10))
    assert train("fit", "taught", "--out", "a.onnx")[0] == 0
    assert list(Model.load("a.onnx").plugins) == ["mspc", "mfcc"]
    result = json.loads(train("evaluate", "taught", "--json", "--report", "a.html")[1])
    assert (result["accuracy"], result["clips"]) == (1, len(scene_clips))


def test_compare(train, scene_folder, tmp_path):
    for name in ("mfcc", "texture"):
        (tmp_path / f"{name}.toml").write_text(f"[plugins.{name}]")
    _, out, _ = train("compare", scene_folder, "--recipe", "mfcc.toml", "--recipe", "texture.toml")
    assert {line.split()[0] for line in out.splitlines()[1:3]} == {"mfcc", "texture"}
    assert "possibly optimistic" in out


def test_a_missing_extra_gives_the_install_command(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    status, _, error = train("fit", "data", "--out", "a.onnx")
    assert status == 1
    assert "[train]" in error
