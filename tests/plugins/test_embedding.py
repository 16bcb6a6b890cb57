"""A user's own ONNX model as a plugin."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edged.errors import UsageError
from edged.features import registry
from edged.features.recipes import load_recipe
from edged.model.backbone import installed
from edged.testing import check_plugin, stream


def write_model(path, samples, gain=1.0):
    """Its output `power` is the mean square of each quarter of its input."""
    nodes = [
        helper.make_node("Mul", ["audio", "gain"], ["scaled"]),
        helper.make_node("Mul", ["scaled", "scaled"], ["squares"]),
        helper.make_node("Reshape", ["squares", "shape"], ["quarters"]),
        helper.make_node("ReduceMean", ["quarters"], ["power"], axes=[2], keepdims=0),
    ]
    constants = {"gain": np.float32([gain]), "shape": np.int64([1, 4, -1])}
    graph = helper.make_graph(
        nodes,
        "quarters",
        [helper.make_tensor_value_info("audio", TensorProto.FLOAT, ["batch", samples])],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in ("squares", "power")],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    path.write_bytes(model.SerializeToString())
    return {"model": str(path), "rate": 8000, "seconds": samples / 8000, "output": "power"}


@pytest.fixture
def parameters(tmp_path):
    return write_model(tmp_path / "own.onnx", 24000)


@pytest.mark.parametrize("samples", [7800, 24000])
def test_conformance(tmp_path, samples):
    plugin = registry.create("embedding", write_model(tmp_path / "own.onnx", samples))
    check_plugin(plugin, rates=(22050,))


def test_the_model_hears_the_last_seconds_at_its_own_rate(parameters):
    time = np.arange(4 * 48000) / 48000
    pcm = (np.sin(2 * np.pi * 440 * time) * (time >= 2.5)).astype(np.float32)[:, None]
    frames = stream(registry.create("embedding", parameters), 48000)(pcm)
    np.testing.assert_allclose(frames, [[0, 0, 0, 0], [0, 0, 0.5, 0.5]], atol=0.01)


def test_a_recipe_names_it(parameters, tmp_path):
    table = "\n".join(f"{key} = {value!r}" for key, value in parameters.items())
    (tmp_path / "own.toml").write_text(f'[plugins.birds]\nplugin = "embedding"\n{table}\n')
    assert len(load_recipe(str(tmp_path / "own.toml")).plugins["birds"].columns()) == 4


def test_what_was_trained_runs_with_that_file_only(parameters, tmp_path):
    stored = registry.record(registry.create("embedding", parameters))
    moved = installed.user_path().with_name("own.onnx")
    moved.parent.mkdir(parents=True)
    (tmp_path / "own.onnx").rename(moved)
    assert registry.restore(stored).unavailable() is None
    moved.unlink()
    assert "No such file" in registry.restore(stored).unavailable()
    write_model(tmp_path / "own.onnx", 24000, gain=2)
    assert "SHA-256 differs" in registry.restore(stored).unavailable()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seconds": 2}, "does not take 16000 float32 samples"),
        ({"output": None}, "squares, power"),
        ({"output": "squares"}, "gives 24000 values"),
        ({"model": "absent.onnx"}, "No such file"),
        ({"model": __file__}, "not an ONNX file"),
    ],
)
def test_wrong_parameters_are_explained(parameters, change, cause):
    with pytest.raises(UsageError, match=cause):
        registry.create("embedding", parameters | change)
