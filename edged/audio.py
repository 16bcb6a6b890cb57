"""The one decoder of files and streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError


@dataclass(frozen=True)
class Audio:
    """`blocks` are float32, shaped (samples, channels), with full scale at 1."""

    rate: int
    channels: int
    blocks: Iterator[Array]


def _blocks(container: av.container.InputContainer, block_seconds: float) -> Iterator[Array]:
    stream = container.streams.audio[0]
    converter = av.AudioResampler("flt", frame_size=round(stream.rate * block_seconds))
    for frame in container.decode(stream):
        for block in converter.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1)
    for block in converter.resample(None):
        yield block.to_ndarray().reshape(block.samples, -1)


@contextmanager
def open_audio(path: Path, *, block_seconds: float = 2.0) -> Iterator[Audio]:
    """Decode a file. Errors, also those met while reading blocks, name the file."""
    try:
        with av.open(f"file:{path}") as container:
            if not container.streams.audio:
                raise EdgedError(f"{path}: the file holds no audio.")
            stream = container.streams.audio[0]
            yield Audio(stream.rate, stream.channels, _blocks(container, block_seconds))
    except av.FFmpegError as error:
        raise EdgedError(f"{path}: cannot be read as audio: {error.strerror}") from error
