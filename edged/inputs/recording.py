"""The windows of an audio file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline, Window
from edged.inputs.audio import Audio, open_audio

_PADDING_SECONDS = 0.1
_PAUSE_SECONDS = 10


@contextmanager
def open_recording(path: Path, start: float = 0.0, end: float | None = None) -> Iterator[Audio]:
    """`open_audio`, narrowed to the one or two channels that the pipeline hears."""
    with open_audio(path, start=start, end=end) as audio:
        wide = audio.channels > 2
        yield replace(audio, channels=2, blocks=map(_pair, audio.blocks)) if wide else audio


def _pair(block: Array) -> Array:
    """The first two channels, or if those are mute the loudest, such as the centre of 5.1."""
    return block[:, :2] if block[:, :2].any() else block[:, [block.var(axis=0).argmax()] * 2]


def windows_of(audio: Audio, pipeline: Pipeline) -> Iterator[Window]:
    """Every window, as the audio is decoded. Audio too short for one is an error."""
    window = None
    for window in pipeline.run(audio.blocks):
        yield window
    if window is None:
        raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")


def unpadded(audio: Audio) -> Audio:
    """Without the runs of zeros that an editor or a muted recorder leaves.

    They say nothing of the scene, yet outweigh it in any summary of levels in decibels. A short
    run between sounds stays, as part of the sound. So do enough zeros to fill a first step.
    """

    def blocks() -> Iterator[Array]:
        held = sent = length = 0
        for block in audio.blocks:
            first, last = _sounding(block)
            held, length = held + first, length + len(block)
            if first < last:
                if held >= audio.rate * (_PAUSE_SECONDS if sent else _PADDING_SECONDS):
                    held = 0
                yield from zeros(held)
                yield block[first:last]
                sent, held = sent + held + last - first, len(block) - last
        if held >= audio.rate * _PADDING_SECONDS:
            held = 0
        yield from zeros(max(held, min(length, STEP_SECONDS * audio.rate) - sent))

    def zeros(count: int) -> list[Array]:
        return [np.zeros((count, audio.channels), np.float32)] if count else []

    return replace(audio, blocks=blocks())


def _sounding(block: Array) -> tuple[int, int]:
    """The slice of a block between its leading and trailing zeros."""
    if block[0].any() and block[-1].any():
        return 0, len(block)
    sounds = (block != 0).reshape(-1)
    if not sounds.any():
        return len(block), len(block)
    before, after = (int(part.argmax()) // block.shape[1] for part in (sounds, sounds[::-1]))
    return before, len(block) - after
