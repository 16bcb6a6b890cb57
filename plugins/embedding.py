"""A user's own ONNX embedding model, such as BirdNET, as features. See `docs/plugins.md`."""

import math
import os
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import force_setattr

from edged.errors import EdgedError
from edged.model.backbone import installed, network
from edged.model.backbone.network import Network
from edged.model.backbone.steps import WHOLE_STEPS
from edged.plugin import Arithmetic, Array, Column, Plugin, Spec, Stage, hookimpl

MAX_WIDTH = 16_384


class Embedding(Plugin, frozen=True, kw_only=True):
    """The output of your own ONNX model, which takes `seconds` of mono samples at `rate`.

    There is one frame per 2 s step, and the summary is their mean. `width` and `sha256` are read
    from the file, so that what is trained on it is never run with another.
    """

    keeps_time: ClassVar[bool] = True

    model: str
    rate: Annotated[int, Meta(ge=1_000, le=384_000)]
    seconds: Annotated[float, Meta(ge=0.1, le=30)] = 2.0
    output: str | None = None
    width: Annotated[int, Meta(ge=0, le=MAX_WIDTH)] = 0
    sha256: str = ""

    def __post_init__(self) -> None:
        if self.width and self.sha256:
            return
        force_setattr(self, "model", str(Path(os.path.expanduser(self.model)).absolute()))  # noqa: PTH111
        try:
            loaded = self._load()
            force_setattr(self, "sha256", loaded.sha256)
            force_setattr(self, "width", self._try_out(loaded))
        except EdgedError as error:
            raise ValueError(str(error)) from error

    def unavailable(self) -> str | None:
        try:
            self._load()
        except EdgedError as error:
            return str(error)
        return None

    def fingerprint(self) -> str:
        return self.sha256

    def input(self) -> Spec:
        return WHOLE_STEPS

    def frame_columns(self) -> list[Column]:
        return [Column(f"embedding.{index}") for index in range(self.width)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        import soxr

        loaded, length = self._load(), math.ceil(self.seconds * rate)
        step_length = WHOLE_STEPS.length(rate)
        kept = max(length, step_length)
        starts = np.linspace(0, kept - length, math.ceil(step_length / length)).astype(int)
        recent = np.zeros(0, np.float32)

        def run(steps: Array) -> Array:
            nonlocal recent
            frames = np.empty((len(steps), self.width), np.float32)
            for frame, step in zip(frames, steps, strict=True):
                recent = np.concatenate([recent, step])[-kept:]
                audio = np.resize(recent, kept)  # looped, until there is enough
                cuts = (soxr.resample(audio[i : i + length], rate, self.rate) for i in starts)
                frame[:] = np.mean([self._embed(loaded, cut) for cut in cuts], axis=0)
            return frames

        return run

    def columns(self) -> list[Column]:
        return self.frame_columns()

    def summarise(self, frames: Array) -> Array:
        return np.asarray(frames.mean(axis=0))

    def _load(self) -> Network:
        """On another device, the file may instead lie where the backbone is kept."""
        named = Path(self.model)
        beside = (p.parent / named.name for p in (installed.user_path(), installed.program_path()))
        path = next(filter(os.path.exists, (named, *beside)), named)
        loaded = network.shared(path)
        if self.sha256 not in ("", loaded.sha256):
            raise EdgedError(f"{path} is not the file that was trained with: its SHA-256 differs.")
        return loaded

    def _embed(self, loaded: Network, samples: Array) -> Array:
        """The output, averaged over all its axes but the last."""
        ((name, shape),) = loaded.inputs.items()
        samples = np.resize(samples, (*[1] * (len(shape) - 1), round(self.seconds * self.rate)))
        (values,) = loaded.run({name: samples}, [self.output or loaded.outputs[0]])
        return np.asarray(values.reshape(-1, values.shape[-1]).mean(axis=0))

    def _try_out(self, loaded: Network) -> int:
        """The width of the output."""
        if len(loaded.inputs) != 1:
            raise EdgedError(f"{self.model} has {len(loaded.inputs)} inputs, not just the samples.")
        if (self.output or len(loaded.outputs) > 1) and self.output not in loaded.outputs:
            raise EdgedError(f"set output to one of {self.model}'s: {', '.join(loaded.outputs)}.")
        (shape,), count = loaded.inputs.values(), round(self.seconds * self.rate)
        try:
            width = len(self._embed(loaded, np.zeros(count, np.float32)))
        except Exception as error:  # onnxruntime's errors share no other base
            raise EdgedError(
                f"{self.model} does not take {count} float32 samples ({self.seconds:g} s at "
                f"{self.rate} Hz). Its input is shaped {shape}. Check rate and seconds, and export "
                "the model with its own front end."
            ) from error
        if not 0 < width <= MAX_WIDTH:
            raise EdgedError(f"{self.model} gives {width} values; the limit is {MAX_WIDTH}.")
        return width


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"embedding": Embedding}
