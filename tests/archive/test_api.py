import dataclasses
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import edged
from edged.cli import main
from edged.demo.scenes import generate, write_wav
from edged.features import registry
from edged.model.file import Model
from edged.plugin import Column, Plugin

RATE = 48_000


@pytest.fixture(scope="module")
def whole():
    return np.rint(generate("rain", 5, seed=100) * 32768).astype(np.int16)


def test_importing_loads_nothing_heavy():
    code = "import edged, sys; assert 'classify' in dir(edged); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_attributes_are_the_keys_of_the_command(cards, scene_model, capsys):
    file = str(next(cards.rglob("a.WAV")))
    assert main(["classify", file, "--model", str(scene_model), "--json"]) == 0
    line, result = json.loads(capsys.readouterr().out), edged.classify(file, model=scene_model)
    assert {key: getattr(result, key) for key in line} == line


@pytest.mark.parametrize(
    "convert",
    [
        lambda pcm: pcm,
        lambda pcm: pcm[:, 0] / 32768,
        lambda pcm: pcm.T.astype(np.float32) / 32768,
        lambda pcm: pcm.astype(np.int32) << 16,
    ],
)
def test_an_array_gives_what_its_file_gives(whole, scene_model, tmp_path, convert):
    write_wav(tmp_path / "a.wav", whole / 32768)
    expected = edged.classify(tmp_path / "a.wav", model=scene_model)
    found = edged.classify(convert(whole), float(RATE), scene_model)
    assert (found.file, found.scene) == (None, "rain")
    assert found.scores == pytest.approx(expected.scores, abs=1e-5)
    [of_file], [of_array] = edged.levels(tmp_path / "a.wav"), edged.levels(convert(whole), RATE)
    assert dataclasses.replace(of_file, file=None) == of_array


def test_records_of_a_folder_go_into_pandas(cards, scene_model, caplog):
    scenes = pd.DataFrame(edged.timeline(cards, model=scene_model, jobs=1))
    assert list(scenes) == ["file", "start", "end", "time", "scene", "confidence"]
    assert (scenes.end - scenes.start).groupby(scenes.file).sum().tolist() == [6, 4, 48, 20]
    assert "b.wav: it is not audio" in caplog.text
    assert pd.DataFrame(edged.sounds(cards / "forest", listen=["loud"])).sound.tolist() == ["loud"]
    assert len(edged.classify_all(cards.glob("*/[ac].*"), scene_model, jobs=1)) == 2


def test_sounds_are_those_of_classify_and_need_no_model(cards, monkeypatch):
    file = next(cards.rglob("OAK_20240603*"))
    [bang] = edged.classify(file, sounds=True).sounds
    monkeypatch.delattr(Model, "load")
    assert edged.sounds(file) == [bang]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pcm: edged.classify(pcm), "needs its sample rate"),
        (lambda pcm: edged.classify(path_or_array=pcm), "needs its sample rate"),
        (lambda pcm: edged.classify(pcm, RATE, numerics=pcm), "numerics must be"),
        (lambda pcm: edged.classify("a\0.wav"), "must be a path"),
        (lambda pcm: edged.timeline([]), "list of paths is empty"),
        (lambda pcm: edged.classify(pcm, "48k"), "rate must be a number"),
        (lambda pcm: edged.classify(pcm, 48), "from 4000 to 384000"),
        (lambda pcm: edged.classify(pcm[:100], RATE), "too short"),
        (lambda pcm: edged.classify(pcm[:0], RATE), "must be shaped"),
        (lambda pcm: edged.classify(pcm[None], RATE), "must be shaped"),
        (lambda pcm: edged.classify(pcm.astype(float), RATE), "full scale at 1"),
        (lambda pcm: edged.classify(pcm.astype(int), RATE), "not int64"),
        (lambda pcm: edged.classify(pcm * np.nan, RATE), "NaN"),
        (lambda pcm: edged.classify(pcm.tolist(), RATE), "a path or a NumPy array"),
        (lambda pcm: edged.classify(pcm, RATE, model=3), "model must be a path"),
        (lambda pcm: edged.classify(pcm, RATE, time_line=True), 'Did you mean "timeline"'),
        (lambda pcm: edged.classify(pcm, RATE, features=[1]), "list of names"),
        (lambda pcm: edged.classify(pcm, RATE, numerics="int"), "numerics must be"),
        (lambda pcm: edged.classify(pcm, RATE, min_confidence=80), "from 0 to 1"),
        (lambda pcm: edged.classify("a.wav", "mine.onnx"), "rate is only for arrays"),
        (lambda pcm: edged.classify("gone.wav"), "gone.wav: No such file"),
        (lambda pcm: edged.classify("."), "classify_all"),
        (lambda pcm: edged.levels(None), "a list of paths"),
        (lambda pcm: edged.levels(pcm, RATE, interval="1min"), "must be a number"),
        (lambda pcm: edged.extract(pcm, Loudness, RATE), "an instance of Plugin"),
        (lambda pcm: edged.extract(pcm, ["mfc"], RATE), 'Did you mean "mfcc"'),
    ],
)
def test_wrong_arguments_are_explained(whole, call, message):
    with pytest.raises(edged.EdgedError, match=message):
        call(whole)


class Loudness(Plugin, frozen=True):
    offset: float = 0

    def frame_columns(self):
        return [Column("level")]

    def start(self, rate, ops):
        return lambda power: ops.decibels(power.sum(axis=1, keepdims=True)) + self.offset


def test_features_of_a_plugin_that_was_never_packaged(whole, request):
    request.addfinalizer(registry.installed.cache_clear)
    arrays = edged.extract(whole, {"plain": Loudness(), "raised": Loudness(offset=6)}, RATE)
    assert arrays["raised.frames"] - arrays["plain.frames"] == pytest.approx(6, abs=1e-3)
    with pytest.raises(edged.EdgedError, match="two plugins are called"):
        edged.extract(whole, [Loudness(), Loudness(offset=6)], RATE)
