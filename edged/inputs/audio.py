"""The audio of a file, as arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Float32
from edged.errors import EdgedError
from edged.inputs.decoding import Track, open_file, pcm_bytes


@dataclass(frozen=True)
class Audio:
    """`blocks` are float32, shaped (samples, channels), with full scale at 1."""

    rate: int
    channels: int
    blocks: Iterator[Array]
    codec: str


@contextmanager
def open_audio(
    path: Path, *, block_seconds: float = STEP_SECONDS, start: float = 0.0, end: float | None = None
) -> Iterator[Audio]:
    """Decode a file, from `start` to `end` seconds.

    Every `EdgedError` raised inside the `with` block gets the file's name put before it.
    """
    with open_file(path) as track:
        blocks = _span(track, block_seconds, start, end)
        yield Audio(track.rate, track.channels, blocks, track.codec)


def _span(track: Track, block_seconds: float, start: float, end: float | None) -> Iterator[Array]:
    first, last = round(start * track.rate), math.inf if end is None else round(end * track.rate)
    may_hold_nan = track.codec.startswith(("pcm_f", "wavpack"))
    track.skip_towards(start)
    for frame in track.blocks(block_seconds):
        pcm = np.frombuffer(pcm_bytes(frame), np.int16 if frame.format.bits == 16 else np.float32)
        block = Float32().samples(pcm).reshape(frame.samples, -1)
        position = track.position - len(block)
        wanted = block[max(first - position, 0) : int(min(last - position, len(block)))]
        if may_hold_nan and not np.isfinite(wanted).all():
            raise EdgedError(
                f"it holds NaN or infinite samples, after {position / track.rate:.0f} s. "
                "Export it again from its source."
            )
        if len(wanted):
            yield wanted
        if track.position >= last:
            return
    if first and track.position <= first:
        raise EdgedError(f"it ends before the start time of {start:g} s.")
