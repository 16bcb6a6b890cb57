"""What a recipe's `[classifier]` table can name. Each kind is the module of that name."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from edged.dsp.arithmetic import Array
from edged.errors import UsageError, did_you_mean
from edged.model.info import Accuracy, Head
from edged.plugin import Plugin
from edged.train.examples import Clip

if TYPE_CHECKING:
    import onnx

KINDS = ("discriminant", "gmm", "svm")
OPSETS = {"": 17, "ai.onnx.ml": 3}


@dataclass(frozen=True)
class Task:
    """What to learn. `labels` is sorted, and gives the order of the probabilities.

    Every window has every plugin, except that a stereo or optional one may be missing from some.
    """

    clips: Sequence[Clip]
    labels: tuple[str, ...]
    plugins: dict[str, Plugin]
    window_seconds: int
    seed: int


@dataclass(frozen=True)
class Fitted:
    """A graph as `edged.model.info` describes it, and the classifier's answer to the same inputs.

    With no `heads`, the graph has one: for all plugins, and the bandwidth of the training audio.
    """

    graph: "onnx.ModelProto"
    predict: Callable[[Mapping[str, Array]], Array]
    heads: tuple[Head, ...] = ()
    min_confidence: float = 0.5
    accuracy: Accuracy | None = None


class Classifier(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields are the keys of the `[classifier]` table."""

    per_frame: ClassVar[bool] = False
    """Whether it takes one plugin's frames, not summaries."""

    def fit(self, task: Task) -> Fitted:
        raise NotImplementedError


def create(table: Mapping[str, Any]) -> Classifier:
    """The classifier of a recipe's table. The class is named after the kind: `gmm.Gmm`."""
    params = dict(table)
    kind = str(params.pop("kind", KINDS[0]))
    if kind not in KINDS:
        hint = did_you_mean(kind, KINDS)
        raise UsageError(f'classifier: "{kind}" is not one of {", ".join(KINDS)}.{hint}')
    cls: type[Classifier] = getattr(importlib.import_module(f"{__name__}.{kind}"), kind.title())
    try:
        return msgspec.convert(params, cls)
    except msgspec.ValidationError as error:
        raise UsageError(f"classifier: {error}") from error
