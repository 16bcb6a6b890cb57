"""What a network that was trained on AudioSet makes of each 2 s step. See `docs/backbone.md`."""

from contextlib import suppress
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.dsp.specs import Beside
from edged.errors import EdgedError
from edged.model.backbone import installed, layout, mel
from edged.model.backbone.steps import OUTLINE_WIDTH, Outlines, RecentAnswers
from edged.plugin import Arithmetic, Array, Column, Frames, Plugin, Spec, Stage, hookimpl

LEVEL_DBFS = -30.0
"""Each step is brought to this level, so that the microphone's gain does not matter."""
QUIETEST_DBFS = -100.0
"""Anything fainter is silence, and is not raised all the way."""


class _Stream:
    """Runs the network on each step, unless a recent step sounded the same."""

    def __init__(self, rate: int, reuse_steps: int) -> None:
        self._front_end, self._network = mel.front_end(rate), installed.load()
        self._recent = RecentAnswers(reuse_steps)

    def __call__(self, steps: Array) -> Array:
        frames = np.empty((len(steps), layout.FRAME_WIDTH), np.float32)
        for frame, step in zip(frames, steps, strict=True):
            samples, outline = step[:-OUTLINE_WIDTH], step[-OUTLINE_WIDTH:]
            answer = self._recent.recall(outline)
            if answer is None:
                answer = self._describe(samples)
                self._recent.remember(outline, answer)
            frame[:] = answer
        return frames

    def _describe(self, samples: Array) -> Array:
        with suppress(EdgedError):  # a removed backbone serves until the stream ends
            self._network = installed.load()
        power = self._front_end.power(samples)
        mean_square = max(self._front_end.mean_square(power), 10 ** (QUIETEST_DBFS / 10))
        power *= 10 ** (LEVEL_DBFS / 10) / mean_square
        return np.concatenate(self._network.run(mel.network_input(power)), axis=None)


class AudioSet(Plugin, frozen=True):
    """A pretrained network's view of the sound. It needs `edged backbone install`.

    There is one frame per 2 s step: the mean of each inner block's channels, a logit for each of
    AudioSet's classes, and the embedding. A frame also stands in for up to `reuse_steps` later
    steps that have the same spectrum, which spares the network in a steady room. The summary is the
    mean of the frames, without the embedding.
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
        return Beside(Frames(2, 2), Outlines())

    def frame_columns(self) -> list[Column]:
        inner = [
            f"inner.{number}.{channel}"
            for number, block in enumerate(layout.BLOCKS, start=1)
            for channel in range(block.channels)
        ]
        logits = [f"logit.{name}" for name in layout.class_names()]
        embedding = [f"embedding.{index}" for index in range(layout.EMBEDDING)]
        return [Column(name) for name in (*inner, *logits, *embedding)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        return _Stream(rate, self.reuse_steps)

    def columns(self) -> list[Column]:
        return self.frame_columns()[: layout.LOGITS.stop]

    def summarise(self, frames: Array) -> Array:
        return np.asarray(frames[:, : layout.LOGITS.stop].mean(axis=0))


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"audioset": AudioSet}
