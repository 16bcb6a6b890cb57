"""A `HeadBank` as an ONNX graph.

Only the chosen heads' weights are gathered, so the others cost no time. In the shapes below, n is
the number of chosen heads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edged.train.classifiers import OPSETS
from edged.train.classifiers.headbank import MOST_LIKENESS, NEAREST, HeadBank
from edged.train.classifiers.scatter import SOFTNESS
from edged.train.classifiers.spaces import Scaling


class _Builder:
    """Nodes and constants. Values are given by name, and anything else becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.chosen = self.op("Reshape", self.op("NonZero", "heads"), [-1])

    def constant(self, value: Any, dtype: type | None = None) -> str:
        array, name = np.asarray(value), f"constant{len(self.constants)}"
        array = array.astype(dtype or (np.float32 if array.dtype.kind == "f" else np.int64))
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def op(self, kind: str, *inputs: Any, out: str | None = None, **attributes: Any) -> str:
        out = out or f"{kind.lower()}{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [out], **attributes))
        return out

    def floats(self, value: str) -> str:
        return self.op("Cast", value, to=TensorProto.FLOAT)

    def of_heads(self, values: Sequence[Any], stored_as: type | None = None) -> str:
        gathered = self.op("Gather", self.constant(values, stored_as), self.chosen)
        return self.floats(gathered) if stored_as else gathered

    def reduce(self, kind: str, value: str, axis: int = -1) -> str:
        return self.op(kind, value, axes=[axis], keepdims=0)

    def columns(self, value: str, start: int, stop: int) -> str:
        return self.op("Slice", value, [start], [stop], [-1])

    def standardised(self, scaling: Scaling) -> str:
        z = self.op("Div", self.op("Sub", "features", scaling.mean), scaling.scale)
        return self.op("Clip", z, -scaling.limit, scaling.limit)


def to_onnx(bank: HeadBank, plugin_columns: Sequence[slice]) -> onnx.ModelProto:
    graph = _Builder()
    op, shares = graph.op, graph.op("Gather", "heads", graph.chosen)
    likeness = _likeness(graph, bank)
    by_label = graph.reduce("ReduceMax", op("Gather", likeness, bank.landmarks.members, axis=1))
    logits = _logits(graph, bank, _points(graph, bank, plugin_columns), by_label)
    fused = op("MatMul", op("Unsqueeze", shares, [0]), logits)
    op("Softmax", fused, out="probabilities")

    # The best label must be like enough, and more so than any decoy.
    best = op("Gather", by_label, op("ArgMax", fused, axis=1, keepdims=0), axis=1)
    decoy = graph.reduce("ReduceMax", op("Gather", likeness, bank.landmarks.decoys, axis=1))
    needed = op("Max", decoy, graph.of_heads([head.least_likeness for head in bank.heads]))
    allowed = op("Unsqueeze", op("Sub", MOST_LIKENESS, needed), [1])
    op("MatMul", shares, op("Div", op("Sub", MOST_LIKENESS, best), allowed), out="novelty")

    def values(**shapes: list[int]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(k, TensorProto.FLOAT, s) for k, s in shapes.items()]

    inputs = values(features=[1, len(bank.scaling.mean)], heads=[len(bank.heads)], level=[1])
    outputs = values(probabilities=[1, len(bank.landmarks.members)], novelty=[1])
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "scene", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSETS[""])],
    )


def _points(graph: _Builder, bank: HeadBank, plugin_columns: Sequence[slice]) -> str:
    """The features along the experts' axes and then the gate's, shaped (n, 1, axes).

    Axes are stored by plugin and each block only once, since many are zeros or are shared.
    """
    x = graph.standardised(bank.scaling)
    by_head = [[part.axes for part in (*head.experts, head.gate) if part] for head in bank.heads]
    points = []
    for axes in zip(*by_head, strict=True):
        products = []
        for own in plugin_columns:
            distinct = {matrix[own].tobytes(): matrix[own] for matrix in axes}
            numbers = graph.of_heads([[*distinct].index(matrix[own].tobytes()) for matrix in axes])
            block = graph.op("Gather", graph.constant([*distinct.values()], np.float16), numbers)
            features = graph.columns(x, own.start, own.stop)
            products.append(graph.op("MatMul", features, graph.floats(block)))
        points.append(graph.op("Sum", *products))
    return graph.op("Concat", *points, axis=-1)


def _likeness(graph: _Builder, bank: HeadBank) -> str:
    """`Landmarks.likeness` to each landmark, shaped (n, landmarks)."""
    op, landmarks = graph.op, bank.landmarks
    views = [head.views for head in bank.heads]
    columns = graph.of_heads([[[view.columns] for view in own] for own in views], np.uint8)
    cores = graph.of_heads([[view.core for view in own] for own in views])
    weights = graph.of_heads([[[view.weights] for view in own] for own in views])
    factors = graph.floats(graph.constant(landmarks.prior.factors, np.float16))
    points = graph.floats(graph.constant(landmarks.points.T, np.float16))

    # Shaped (n, views, 1, columns).
    z = op("Mul", op("Sub", graph.standardised(landmarks.prior.scaling), landmarks.origin), columns)
    usual = op("MatMul", op("MatMul", op("MatMul", z, factors), cores), op("Transpose", factors))
    solved = op("Mul", op("Sub", z, usual), columns)
    length = op("Sqrt", op("Max", op("ReduceSum", op("Mul", solved, z), [-1]), 1e-6))
    cosines = op("Div", op("Mul", op("MatMul", solved, points), weights), length)
    apart = op("Mul", op("Sub", "level", landmarks.levels), landmarks.level_weights)
    return op("Sub", op("ReduceMax", cosines, axes=[1, 2], keepdims=0), op("Mul", apart, apart))


def _logits(graph: _Builder, bank: HeadBank, points: str, likeness: str) -> str:
    """`HeadBank.evidence`, calibrated and weighed by the gate, shaped (n, labels)."""
    op, heads = graph.op, bank.heads
    experts, (_, count, axes) = len(heads[0].experts), heads[0].experts[0].prototypes.shape
    prototypes = graph.of_heads([[e.prototypes for e in h.experts] for h in heads], np.float16)
    own = op("Reshape", graph.columns(points, 0, experts * axes), [-1, experts, 1, 1, axes])
    squares = graph.reduce("ReduceSumSquare", op("Sub", own, prototypes))
    nearness = graph.reduce("ReduceLogSumExp", op("Mul", squares, -SOFTNESS))
    distances = op("Div", op("Sub", np.log(count), nearness), SOFTNESS)
    unlikeness = op("Unsqueeze", op("Sub", MOST_LIKENESS, likeness), [1])
    by_distance, by_likeness = (
        op("Mul", op("Log", value), graph.of_heads([-head.sharpness[:, [kind]] for head in heads]))
        for kind, value in enumerate([op("Add", distances, NEAREST), unlikeness])
    )
    logits = op("Add", by_distance, by_likeness)  # shaped (n, experts, labels)
    if thresholds := [[[head.gate.threshold]] for head in heads if head.gate]:
        along = graph.columns(points, experts * axes, experts * axes + 1)
        other = op("Sigmoid", op("Sub", along, graph.of_heads(thresholds)))
        logits = op("MatMul", op("Concat", op("Sub", 1.0, other), other, axis=-1), logits)
    return op("Squeeze", logits, [1])
