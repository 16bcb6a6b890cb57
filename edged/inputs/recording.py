"""The windows of an audio file."""

from collections.abc import Iterator

from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.features.pipeline import Pipeline, Window
from edged.inputs.audio import Audio


def windows_of(audio: Audio, pipeline: Pipeline) -> Iterator[Window]:
    """Every window, as the audio is decoded. Audio too short for one is an error."""
    window = None
    for window in pipeline.run(audio.blocks):
        yield window
    if window is None:
        raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")
