import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from edged.analysers.scene.decision import judge_recording
from edged.demo.scenes import generate
from edged.errors import EdgedError, UsageError
from edged.model.file import Graph, Model
from edged.model.info import BLANK_CHECKSUM, CHECKSUM_KEY, FORMAT_KEY, INFO_KEY

RELEASED = Path(__file__).parents[1] / "released"


def with_metadata(path, **changes):
    """The model with other metadata, and a checksum to match."""
    graph = onnx.load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | changes | {CHECKSUM_KEY: BLANK_CHECKSUM})
    content = graph.SerializeToString()
    return content.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(content).hexdigest().encode())


def without_metadata(path):
    graph = onnx.load(path)
    del graph.metadata_props[:]
    return graph.SerializeToString()


def with_a_flipped_bit(path):
    content = bytearray(path.read_bytes())
    largest = max(onnx.load(path).graph.initializer, key=lambda tensor: len(tensor.raw_data))
    content[content.index(largest.raw_data) + len(largest.raw_data) - 4] ^= 1
    return content


def with_info(path, change):
    info = json.loads(Graph(path.read_bytes()).metadata[INFO_KEY])
    change(info)
    return with_metadata(path, **{INFO_KEY: json.dumps(info)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: b"", "damaged, or not an ONNX file"),
        (lambda path: path.read_bytes()[:5000], "damaged, or not an ONNX file"),
        (without_metadata, "with edged's metadata"),
        (lambda path: with_metadata(path, **{FORMAT_KEY: "99"}), "format 99.*Upgrade edged"),
        (lambda path: with_metadata(path, **{INFO_KEY: "{}"}), "metadata is damaged"),
        (with_a_flipped_bit, "checksum"),
        (lambda p: with_info(p, lambda i: i["self_test"]["probabilities"].reverse()), "self-test"),
        (lambda p: with_info(p, lambda i: i["widths"].update(mfcc=3)), '"mfcc" has other columns'),
    ],
)
def test_a_bad_model_is_refused_by_name(scene_model, tmp_path, spoil, message):
    path = tmp_path / "bad.onnx"
    path.write_bytes(spoil(scene_model))
    with pytest.raises(EdgedError, match=f"bad.onnx: .*{message}"):
        Model.load(path)


def test_a_misspelt_bundled_name_gets_a_hint():
    with pytest.raises(EdgedError, match='Did you mean "starter"'):
        Model.load("startr")


def test_loading_reads_no_other_file(scene_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(scene_model), "split.onnx", save_as_external_data=True, location="weights")
    assert (tmp_path / "weights").stat().st_size > 1000
    with pytest.raises(Exception, match="weights"):
        Graph((tmp_path / "split.onnx").read_bytes())


def test_a_damaged_file_never_reaches_onnxruntime(scene_model, monkeypatch):
    parsed = []
    monkeypatch.setattr("edged.model.file.Graph", parsed.append)
    with pytest.raises(EdgedError, match="checksum"):
        Model(bytes(with_a_flipped_bit(scene_model)), "flipped")
    assert not parsed


def test_the_same_bytes_are_loaded_once(scene_model, tmp_path):
    copy = tmp_path / scene_model.name
    copy.write_bytes(scene_model.read_bytes())
    first = Model.load(scene_model)
    assert Model.load(copy) is first
    copy.write_bytes((RELEASED / "model-format-1.onnx").read_bytes())
    assert Model.load(copy).digest != first.digest


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["mfcc", "lpc"], "edged-train fit DATA --out MODEL.onnx --features mspc,mfcc,texture,lpc"),
        (["mfc"], 'Did you mean "mfcc"'),
        ([], "at least one"),
    ],
)
def test_plugins_that_the_model_cannot_serve(scene_model, features, message):
    with pytest.raises(UsageError, match=message):
        Model.load(scene_model).select(features)


def test_a_model_of_format_1_gives_the_features_and_scores_that_it_gave_when_released():
    model = Model.load(RELEASED / "model-format-1.onnx")
    expected = json.loads((RELEASED / "model-format-1.json").read_text())
    birds, rain = (generate(scene, 10, seed=100, rate=44100) for scene in ("birds", "rain"))
    pcm = np.hstack([birds + rain, np.roll(birds, 9) + rain / 2])
    windows = model.pipeline(44100, 2).feed(pcm)
    assert judge_recording(model, windows).scores == pytest.approx(expected["scores"], abs=0.01)
    assert windows[-1].summaries.keys() == {"mspc", "mfcc", "texture", "binaural"}
    for name, summary in windows[-1].summaries.items():
        np.testing.assert_allclose(summary, expected["summaries"][name], atol=0.01)
