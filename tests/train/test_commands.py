import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edged.demo.scenes import SCENES, generate, write_wav
from edged.features import registry
from edged.features.recipes import load_recipe
from edged.model.file import Model
from edged.teach.example import Features, Row
from edged.teach.store import Store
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
    for scene in ("birds", "rain"):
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


def only(summaries, plugins):
    return {name: values for name, values in summaries.items() if name in plugins}


def teach(folder, clips, plugins=("mspc", "mfcc")):
    store, recipe = Store(Path(folder)), load_recipe()
    records = {name: registry.record(recipe.plugins[name]) for name in plugins}
    for clip in clips:
        rows = [
            Row.of(replace(window, summaries=only(window.summaries, plugins)))
            for window in clip.windows
        ]
        store.add(clip.label, msgspec.msgpack.encode(Features(records, 10, rows)), 12)


def test_taught_examples_are_data(train, scene_clips):
    teach("taught", scene_clips)
    assert train("fit", "taught", "--out", "a.onnx")[0] == 0
    assert list(Model.load("a.onnx").plugins) == ["mspc", "mfcc"]
    result = json.loads(train("evaluate", "taught", "--json", "--report", "a.html")[1])
    assert (result["accuracy"], result["clips"]) == (1, len(scene_clips))
    result = json.loads(train("evaluate", "taught", "--model", "a.onnx", "--json")[1])
    assert (result["accuracy"], result["clips"], result["optimistic"]) == (
        1,
        len(scene_clips),
        True,
    )


def test_each_device_is_tested_on_a_model_that_never_heard_it(train, scene_clips, tmp_path):
    """One device names two scenes the other way round, so an honest score for it is zero."""
    first, second, third = SCENES[:3]
    for take, device in enumerate(["hall", "porch", "shed", "attic"]):
        names = (
            {first: second, second: first} if device == "attic" else {first: first, second: second}
        )
        names |= {third: third} if device == "hall" else {}
        own = [clip for clip in scene_clips if clip.group in (f"{name}{take}" for name in names)]
        teach(f"fleet/{device}", [replace(clip, label=names[clip.label]) for clip in own] * 2)
    result = json.loads(train("evaluate", "fleet", "--json", "--report", "a.html")[1])
    scores = {name: score["accuracy"] for name, score in result["devices"].items()}
    assert scores.pop("attic") == 0
    assert list(scores) == ["hall", "porch", "shed"]
    assert min(scores.values()) > 0
    assert (result["untested"], result["optimistic"]) == ([third], False)
    assert "split by device" in result["method"]
    page = (tmp_path / "a.html").read_text("utf-8")
    assert all(text in page for text in ("worse than the rest: attic", f"not be tested: {third}"))
    named = train("evaluate", "fleet/hall", "fleet/porch", "fleet/hall")[1]
    assert re.search(r"^porch +4 +100%", named, re.M)


def test_recordings_and_stores_old_and_new_train_together(train, scene_folder, scene_clips):
    old = shutil.copytree(Path(__file__).parents[1] / "released/taught-format-1", "old/taught")
    before = {path: path.read_bytes() for path in Path(old).iterdir()}
    teach("new", [replace(scene_clips[0], label="porch")], load_recipe().plugins)
    shutil.copytree(scene_folder / "machine", "data/machine")
    shutil.copytree(scene_folder / "birds", "data/birds")
    status, out, _ = train("fit", "old", "new", "data", "--out", "a.onnx", "--report", "a.html")
    assert status == 0
    assert {"Wäsche", "porch", "machine"} <= set(Model.load("a.onnx").info.labels)
    assert "Wrote a.html" in out
    assert "Scores per device" in Path("a.html").read_text("utf-8")
    assert before == {path: path.read_bytes() for path in Path(old).iterdir()}
    teach("twin", [replace(scene_clips[0], label="Machine")], load_recipe().plugins)
    assert "nearly the same" in train("fit", "data", "twin", "--out", "b.onnx")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate taught --model starter --seed 1", "--seed has no use"),
        ("evaluate taught --numerics fixed", "needs --model"),
        ("evaluate taught --model starter --features mfcc --numerics fixed", "needs audio"),
        ("fit taught --out a.onnx --features mfcc,texture", "hold no audio"),
        ("fit taught --out a.html --report a.html", "the same file"),
    ],
)
def test_a_flag_that_cannot_be_obeyed_is_refused(train, scene_clips, words, message):
    teach("taught", scene_clips)
    status, _, error = train(*words.split())
    assert status != 0
    assert message in error


def test_compare_names_each_row_for_what_was_scored(train, scene_clips):
    teach("taught", scene_clips)
    _, out, _ = train("compare", "taught", "--features", "mspc", "--features", "mfcc", "--json")
    rows = {row["recipe"]: row["features"] for row in map(json.loads, out.splitlines())}
    assert rows == {"default with mspc": ["mspc"], "default with mfcc": ["mfcc"]}


def test_compare(train, scene_folder, tmp_path):
    for name in ("mfcc", "texture"):
        (tmp_path / f"{name}.toml").write_text(f"[plugins.{name}]")
    for scene in SCENES[:2]:
        shutil.copytree(scene_folder / scene, f"data/{scene}")
    _, out, _ = train("compare", "data", "--recipe", "mfcc.toml", "--recipe", "texture.toml")
    assert {line.split()[0] for line in out.splitlines()[1:3]} == {"mfcc", "texture"}
    assert "possibly optimistic" in out


def test_a_missing_extra_gives_the_install_command(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    status, _, error = train("fit", "data", "--out", "a.onnx")
    assert status == 1
    assert "[train]" in error
