"""Export a shared transform and one scorer per label as a single graph."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper
from scipy.special import softmax
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

from edged.dsp.arithmetic import Array
from edged.model.info import Accuracy
from edged.train.classifiers import OPSETS, Fitted


def convert(estimator: Any, columns: int, options: Mapping[str, bool]) -> onnx.ModelProto:
    """A scikit-learn estimator as a graph that takes rows of `features`."""
    inputs = [("features", FloatTensorType([None, columns]))]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it reads SVC.probA_
        model: onnx.ModelProto = to_onnx(estimator, None, "part", inputs, OPSETS, options)
    return model


def _part(estimator: Any, prefix: str, options: Mapping[str, bool]) -> onnx.GraphProto:
    model = convert(estimator, estimator.n_features_in_, options)
    return compose.add_prefix_graph(model.graph, prefix)


def export(
    front: Any,
    scorers: Sequence[Any],
    score: Callable[[Any, Array], Array],
    sharpness: float,
    accuracy: Accuracy | None,
    options: Mapping[str, bool],
    limit: float = np.inf,
) -> Fitted:
    """The softmax of `sharpness` times each label's mean score over the rows of the input.

    `score(scorer, rows)` must be the last column of that scorer's last output in skl2onnx. The
    scorers take the output of `front`, held within `limit` of zero.
    """
    first = _part(front, "front.", {})
    rest = [_part(scorer, f"label{i}.", options) for i, scorer in enumerate(scorers)]
    nodes = [
        helper.make_node("Identity", ["features"], [first.input[0].name]),
        *first.node,
        helper.make_node("Clip", [first.output[0].name, "low", "high"], ["rows"]),
    ]
    for i, part in enumerate(rest):
        nodes += [
            helper.make_node("Identity", ["rows"], [part.input[0].name]),
            *part.node,
            helper.make_node("Gather", [part.output[-1].name, "last"], [f"score{i}"], axis=1),
        ]
    nodes += [
        helper.make_node("Concat", [f"score{i}" for i in range(len(rest))], ["scores"], axis=1),
        helper.make_node("ReduceMean", ["scores"], ["means"], axes=[0]),
        helper.make_node("Mul", ["means", "sharpness"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    numbers = {"sharpness": sharpness, "low": -limit, "high": limit}
    constants = [
        numpy_helper.from_array(np.array([-1]), "last"),
        *(numpy_helper.from_array(np.array(v, np.float32), name) for name, v in numbers.items()),
        *(weights for part in (first, *rest) for weights in part.initializer),
    ]
    real = onnx.TensorProto.FLOAT
    takes = helper.make_tensor_value_info("features", real, [None, front.n_features_in_])
    gives = helper.make_tensor_value_info("probabilities", real, [1, len(rest)])
    graph = helper.make_model_gen_version(
        helper.make_graph(nodes, "scene", [takes], [gives], constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
    )

    def predict(inputs: Mapping[str, Array]) -> Array:
        rows = front.transform(inputs["features"].astype(np.float64)).clip(-limit, limit)
        return np.asarray(softmax([sharpness * score(s, rows).mean() for s in scorers]))

    return Fitted(graph, predict, accuracy=accuracy)
