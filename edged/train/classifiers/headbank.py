"""The default classifier's heads as one scikit-learn estimator, with its skl2onnx converter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from scipy.special import softmax
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from edged.dsp.arithmetic import Array
from edged.train.classifiers import OPSETS
from edged.train.classifiers.scatter import MAX_SURPRISE, NEAREST, SOFTNESS, Projection, Scatter


@dataclass(frozen=True)
class FittedHead:
    """Sound is unfamiliar past either limit. `sharpness` calibrates the probabilities."""

    scatter: Scatter
    columns: Array
    projection: Projection
    sharpness: float
    distance_limit: float
    surprise_limit: float


def closeness(distances: Array) -> Array:
    """Logits with Student's heavy tails: far from every label, none of them leads by much."""
    return np.asarray(-np.log(distances + NEAREST))


class HeadBank(BaseEstimator):  # type: ignore[misc]
    """`seconds` is the length of the windows on which the heads' limits were measured."""

    def __init__(self, scaler: StandardScaler, heads: Sequence[FittedHead], seconds: float) -> None:
        self.scaler, self.heads, self.seconds = scaler, heads, seconds

    def predict_proba(self, features: Array, weights: Array) -> Array:
        x = self.scaler.transform(features.astype(np.float64))
        logits = [
            weight * head.sharpness * closeness(head.projection.distances(x))
            for weight, head in zip(weights, self.heads, strict=True)
            if weight
        ]
        return np.asarray(softmax(sum(logits), axis=1))

    def to_onnx(self) -> onnx.ModelProto:
        shapes = {"features": [1, self.scaler.n_features_in_], "heads": [len(self.heads)]}
        inputs = [(k, FloatTensorType(shape)) for k, shape in (shapes | {"seconds": [1]}).items()]
        graph: onnx.ModelProto = convert_sklearn(self, "scene", inputs, target_opset=OPSETS)
        return graph


def _parse(scope: Any, bank: HeadBank, inputs: list[Any], custom_parsers: object = None) -> Any:
    operator = scope.declare_local_operator("EdgedHeadBank", bank)
    operator.inputs.extend(inputs)
    labels = len(bank.heads[0].projection.prototypes)
    for name, shape in (("probabilities", [1, labels]), ("novelty", [1])):
        operator.outputs.append(scope.declare_local_variable(name, FloatTensorType(shape)))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Only the chosen heads' weights are gathered, so the others cost no time."""
    bank: HeadBank = operator.raw_operator
    features, weights, seconds = operator.input_full_names

    def constant(value: Any) -> str:
        array, name = np.asarray(value), scope.get_unique_variable_name("constant")
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        container.initializers.append(onnx.numpy_helper.from_array(array, name))
        return str(name)

    def op(kind: str, *inputs: Any, out: str | None = None, **attributes: Any) -> str:
        out = out or scope.get_unique_variable_name(kind.lower())
        names = [value if isinstance(value, str) else constant(value) for value in inputs]
        container.add_node(kind, names, out, name=f"{out}_node", **attributes)
        return str(out)

    def of_heads(values: Sequence[Any]) -> str:
        return op("Gather", values, chosen)

    def last(kind: str, value: str) -> str:
        return op(kind, value, axes=[-1], keepdims=0)

    heads, scatters = bank.heads, list(dict.fromkeys(head.scatter for head in bank.heads))
    chosen = op("Reshape", op("NonZero", weights), [-1])
    shares = op("Gather", weights, chosen)
    x = op("Div", op("Sub", features, bank.scaler.mean_), bank.scaler.scale_)

    points = op("Unsqueeze", op("MatMul", x, of_heads([h.projection.axes for h in heads])), [1])
    offsets = op("Sub", points, of_heads([head.projection.prototypes for head in heads]))
    squares = last("ReduceSumSquare", offsets)
    nearness = last("ReduceLogSumExp", op("Mul", squares, -SOFTNESS))
    count = heads[0].projection.prototypes.shape[1]
    distances = op("Div", op("Sub", np.log(count), nearness), SOFTNESS)
    factors = op("Unsqueeze", op("Mul", shares, of_heads([-h.sharpness for h in heads])), [0])
    logits = op("MatMul", factors, op("Log", op("Add", distances, NEAREST)))
    op("Softmax", logits, out=operator.output_full_names[0])

    which = of_heads([scatters.index(head.scatter) for head in heads])
    errors = op("Sub", x, op("Gather", [scatter.means for scatter in scatters], which))
    precision = op("Gather", [scatter.precision[None] for scatter in scatters], which)
    z_squares = op("Min", op("Mul", op("Mul", errors, errors), precision), MAX_SURPRISE)
    averages = [h.scatter.surprise_weights(h.columns)[:, None] / h.surprise_limit for h in heads]
    surprise = op("ReduceMin", op("MatMul", z_squares, of_heads(averages)), axes=[1, 2], keepdims=0)
    far = op("Div", last("ReduceMin", distances), of_heads([h.distance_limit for h in heads]))
    # A short window's summary is noisier, so it may stray further.
    leeway = op("Sqrt", op("Min", op("Div", seconds, bank.seconds), 1.0))
    novelty = op("MatMul", op("Max", surprise, far), op("Unsqueeze", shares, [1]))
    op("Mul", novelty, leeway, out=operator.output_full_names[1])


update_registered_converter(HeadBank, "EdgedHeadBank", lambda _: None, _convert, parser=_parse)
