"""The windows of an audio file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.zeros import Splicer
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline, Window
from edged.inputs.audio import Audio, open_audio


def open_recording(
    path: Path, start: float = 0.0, end: float | None = None
) -> AbstractContextManager[Audio]:
    return open_audio(path, start=start, end=end)


def windows_of(audio: Audio, pipeline: Pipeline) -> Iterator[Window]:
    """Every window, as the audio is decoded. Audio too short for one is an error."""
    window = None
    for window in pipeline.run(audio.blocks):
        yield window
    if window is None:
        raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")


def unpadded(audio: Audio) -> Audio:
    """Without the runs of zeros that the pipeline would cut, for work that adds noise before it.

    Enough zeros stay at the end to fill a first step.
    """

    def blocks() -> Iterator[Array]:
        splicer, length, sent = Splicer(audio.rate), 0, 0
        for block in audio.blocks:
            sound = splicer.sound(block)
            length, sent = length + len(block), sent + len(sound)
            if len(sound):
                yield sound
        if (missing := min(length, STEP_SECONDS * audio.rate) - sent) > 0:
            yield np.zeros((missing, audio.channels), np.float32)

    return replace(audio, blocks=blocks())
