"""What a network that was trained on AudioSet makes of each 2 s step. See `docs/plugins.md`."""

from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.dsp.specs import Beside
from edged.dsp.statistics import column_means
from edged.errors import EdgedError
from edged.model.backbone import installed, layout
from edged.model.backbone.answers import Answer, describe
from edged.model.backbone.network import newest
from edged.model.backbone.steps import OUTLINE_WIDTH, WHOLE_STEPS, Outlines, RecentAnswers
from edged.plugin import Arithmetic, Array, Column, Plugin, Spec, Stage, hookimpl


class _Stream:
    """Runs the network on each step, unless a recent step sounded the same."""

    def __init__(self, rate: int, reuse_steps: int) -> None:
        self._rate, self._network = rate, installed.load()
        self._recent: RecentAnswers[Answer] = RecentAnswers(reuse_steps)
        self._last: Answer | None = None

    def __call__(self, steps: Array) -> Array:
        frames = np.empty((len(steps), layout.FRAME_WIDTH), np.float32)
        for frame, step in zip(frames, steps, strict=True):
            self._last = self._answer(step[:-OUTLINE_WIDTH], step[-OUTLINE_WIDTH:])
            frame[:] = self._last.frame()
        return frames

    def _answer(self, samples: Array, outline: Array) -> Answer:
        if recalled := self._recent.recall(outline):
            return recalled
        self._network = newest(self._network)  # a removed backbone serves until the stream ends
        answer = describe(self._network, samples, self._rate, self._last)
        self._recent.remember(outline, answer.alone())
        return answer


@cache
def _summary_columns() -> list[Column]:
    inner = [
        Column(f"inner.{number}.{channel}")
        for number, block in enumerate(layout.BLOCKS, start=1)
        for channel in range(block.channels)
    ]
    return [*inner, *(Column(f"logit.{name}") for name in layout.class_names())]


class AudioSet(Plugin, frozen=True):
    """A pretrained network's view of the sound. It needs `edged backbone install`.

    There is one frame per 2 s step, with the parts of an `Answer`. A frame also stands in for up
    to `reuse_steps` later steps that have the same spectrum, which spares the network in a steady
    room. The summary is the mean of the inner blocks and of the logits.
    """

    keeps_time: ClassVar[bool] = True

    reuse_steps: Annotated[int, Meta(ge=0, le=30)] = 7

    def unavailable(self) -> str | None:
        try:
            installed.load()
        except EdgedError as error:
            return str(error)
        return None

    def fingerprint(self) -> str:
        return installed.load().sha256

    def input(self) -> Spec:
        return Beside(WHOLE_STEPS, Outlines())

    def frame_columns(self) -> list[Column]:
        embedding = [Column(f"embedding.{index}") for index in range(layout.EMBEDDING)]
        peaks = [Column(f"peak.{name}") for name in layout.class_names()]
        return [*_summary_columns(), *embedding, *peaks]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        return _Stream(rate, self.reuse_steps)

    def columns(self) -> list[Column]:
        return list(_summary_columns())

    def summarise(self, frames: Array) -> Array:
        return column_means(frames[:, : layout.LOGITS.stop])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"audioset": AudioSet}
