"""Turn the checkpoint's weights into an ONNX graph.

Batch norms are folded into their convolutions. The gates are pooling and 1x1 convolutions, not
matrix products, so that onnxruntime keeps its fast blocked layout from the first layer to the last.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.model.backbone import layout
from edged.model.backbone.layout import Block

BATCH_NORM_EPSILON = 0.001
_OPSET, _IR_VERSION = 17, 8


class _Builder:
    """Adds nodes to a graph. Each method returns the name of its result."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def weight(self, name: str, *shape: int) -> Array:
        found = self._weights.get(name)
        if found is None or found.shape != shape:
            fault = "is missing" if found is None else f"is shaped {found.shape}, not {shape}"
            raise EdgedError(f"it is not a checkpoint of mn04_as: {name} {fault}.")
        return found.astype(np.float64)

    def node(self, kind: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        name = name or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _constant(self, values: Array) -> str:
        values = values.astype(np.float32)
        if not np.isfinite(values).all():
            raise EdgedError("it is damaged: some of its weights are not finite.")
        self.constants.append(numpy_helper.from_array(values, f"w{len(self.constants)}"))
        return str(self.constants[-1].name)

    def convolution(
        self, x: str, key: str, shape: tuple[int, int, int], stride: int = 1, groups: int = 1
    ) -> str:
        """A convolution and its batch norm. `shape` is (outputs, inputs per group, kernel)."""
        outputs, inputs, kernel = shape
        taps = self.weight(f"{key}.0.weight", outputs, inputs, kernel, kernel)
        gain, bias, mean, variance = (
            self.weight(f"{key}.1.{part}", outputs)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        return self.node(
            "Conv",
            x,
            taps * scale[:, None, None, None],
            bias - mean * scale,
            strides=[stride] * 2,
            pads=[kernel // 2] * 4,
            group=groups,
        )

    def activation(self, x: str, hard_swish: bool) -> str:
        if not hard_swish:
            return self.node("Relu", x)
        return self.node("Mul", x, self.node("HardSigmoid", x, alpha=1 / 6, beta=0.5))

    def dense(self, x: str, key: str, outputs: int, inputs: int) -> str:
        """A linear layer, as a 1x1 convolution."""
        taps = self.weight(f"{key}.weight", outputs, inputs)[:, :, None, None]
        return self.node("Conv", x, taps, self.weight(f"{key}.bias", outputs))

    def gate(self, x: str, key: str, block: Block) -> str:
        """Squeeze and excitation: each channel is scaled by a function of all channels' means."""
        means = self.node("GlobalAveragePool", x)
        squeezed = self.node("Relu", self.dense(means, f"{key}.fc1", block.gate, block.expanded))
        excited = self.dense(squeezed, f"{key}.fc2", block.expanded, block.gate)
        return self.node("Mul", x, self.node("Sigmoid", excited))

    def block(self, x: str, key: str, inputs: int, block: Block) -> str:
        keys = (f"{key}.block.{index}" for index in range(4))
        y = x
        if block.expanded != inputs:
            y = self.convolution(y, next(keys), (block.expanded, inputs, 1))
            y = self.activation(y, block.hard_swish)
        depthwise = (block.expanded, 1, block.kernel)
        y = self.convolution(y, next(keys), depthwise, block.stride, groups=block.expanded)
        y = self.activation(y, block.hard_swish)
        if block.gate:
            y = self.gate(y, f"{next(keys)}.conc_se_layers.0", block)
        y = self.convolution(y, next(keys), (block.channels, block.expanded, 1))
        return self.node("Add", y, x) if block.stride == 1 and block.channels == inputs else y


def _body(graph: _Builder) -> str:
    """From `mel` to `columns`, the last layer's mean over frequency, with `inner` on the way."""
    channels = layout.STEM_CHANNELS
    x = graph.activation(graph.convolution("mel", "features.0", (channels, 1, 3), 2), True)
    means = []
    for number, block in enumerate(layout.BLOCKS, start=1):
        x, channels = graph.block(x, f"features.{number}", channels, block), block.channels
        means.append(graph.node("GlobalAveragePool", x))
    graph.node("Concat", *means, axis=1, name="inner")
    last = f"features.{len(layout.BLOCKS) + 1}"
    x = graph.activation(graph.convolution(x, last, (layout.EMBEDDING, channels, 1)), True)
    return graph.node("AveragePool", x, kernel_shape=[layout.ROWS, 1], name="columns")


def _classifier(graph: _Builder, columns: str) -> None:
    """The logits of each 2 s that ends with one of the columns. The last are the step's own."""
    both = graph.node("Concat", "earlier_columns", columns, axis=3)
    x = graph.node("AveragePool", both, kernel_shape=[1, layout.COLUMNS])
    x = graph.activation(graph.dense(x, "classifier.2", layout.HIDDEN, layout.EMBEDDING), True)
    graph.node(
        "Identity", graph.dense(x, "classifier.5", layout.CLASSES, layout.HIDDEN), name="logits"
    )


@np.errstate(all="ignore")
def to_onnx(weights: Mapping[str, Array]) -> bytes:
    """A graph from `mel` and `earlier_columns` to `inner`, `columns` and `logits`."""
    graph = _Builder(weights)
    _classifier(graph, _body(graph))
    shapes = {
        "mel": [1, 1, layout.MEL_BANDS, layout.MEL_FRAMES],
        "earlier_columns": [1, layout.EMBEDDING, 1, layout.COLUMNS - 1],
    }
    inputs = [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in shapes.items()]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("inner", "columns", "logits")
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "mn04_as", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return bytes(model.SerializeToString())
