"""The one decoder of files and streams."""

import itertools
import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError

FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpegts,ogg,tta,w64,wav,wv"
)
"""FFmpeg's demuxers that read only their own input. Playlists, which open others, are left out."""

_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": FORMATS,
    "max_size": "65536",  # larger WAV packets mean fewer trips through Python
    "max_probe_packets": "1",  # else megabytes of a 16-bit WAV are searched for another codec
}
_CUT_OFF = "Copy it again, or keep what is there with: ffmpeg -i FILE whole.flac"
_SLACK_SECONDS = 0.25
_LONGEST_OGG_PAGE = 65_307


@dataclass(frozen=True)
class Audio:
    """`blocks` are float32, shaped (samples, channels), with full scale at 1."""

    rate: int
    channels: int
    blocks: Iterator[Array]
    codec: str


@contextmanager
def open_stream(
    source: str | BinaryIO, name: str, *, options: dict[str, str], block_seconds: float = 2.0
) -> Iterator[Audio]:
    """Decode a URL or pipe with FFmpeg's `options`. Errors show `name`: URLs hold passwords."""
    try:
        with av.open(
            source, "r", container_options=options, metadata_errors="replace"
        ) as container:
            stream = _stream(container)
            size = round(stream.rate * block_seconds)
            yield _audio(stream, _blocks(_frames(container, stream, math.inf), size))
    except av.FFmpegError as error:
        raise EdgedError(f"{name}: {error.strerror}") from None
    except EdgedError as error:
        raise type(error)(f"{name}: {error}") from None


@contextmanager
def open_audio(
    path: Path, *, block_seconds: float = 2.0, start: float = 0.0, end: float | None = None
) -> Iterator[Audio]:
    """Decode a file, from `start` to `end` seconds.

    Every `EdgedError` raised inside the `with` block gets the file's name put before it.
    """
    try:
        _check_file(path)
        with av.open(
            f"file:{path}", container_options=_FILE_OPTIONS, metadata_errors="replace"
        ) as container:
            stream = _stream(container)
            yield _audio(stream, _span(container, stream, block_seconds, start, end))
    except av.FFmpegError as error:
        raise EdgedError(
            f"{path}: it is not audio, or it is damaged or cut off ({error.strerror}). "
            "WAV, FLAC, MP3, M4A, Ogg and the like work; playlists do not."
        ) from error
    except EdgedError as error:
        raise type(error)(f"{path}: {error}") from error


def _stream(container: av.container.InputContainer) -> av.AudioStream:
    for stream in container.streams.audio:
        if stream.codec_context and stream.rate and stream.channels:
            return stream
    raise EdgedError("it holds no audio that can be decoded. Check that it plays.")


def _audio(stream: av.AudioStream, blocks: Iterator[Array]) -> Audio:
    return Audio(stream.rate, stream.channels, blocks, stream.codec_context.codec.canonical_name)


def _frames(
    container: av.container.InputContainer, stream: av.AudioStream, bad_packets: float
) -> Iterator[av.AudioFrame]:
    """Decode, passing over up to `bad_packets` packets that hold no valid audio."""
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            bad_packets -= 1
            if bad_packets < 0:
                raise


def _blocks(frames: Iterator[av.AudioFrame], size: int) -> Iterator[Array]:
    # Frames are small, and converting a block at once costs less than converting each.
    queue, converter = av.AudioFifo(), av.AudioResampler("flt")
    for frame in itertools.chain(frames, [None]):
        if frame is not None:
            frame.pts = None
            try:
                queue.write(frame)
            except ValueError as error:
                raise EdgedError(
                    "its rate or channels change part-way. Convert it: ffmpeg -i FILE even.flac"
                ) from error
        while gathered := queue.read(size, partial=frame is None):
            for block in converter.resample(gathered):
                yield block.to_ndarray().reshape(block.samples, -1)


def _span(
    container: av.container.InputContainer,
    stream: av.AudioStream,
    block_seconds: float,
    start: float,
    end: float | None,
) -> Iterator[Array]:
    """The blocks of a file, checked as they pass."""
    rate, origin = stream.rate, float((stream.start_time or 0) * (stream.time_base or 0))
    first, last = round(start * rate), math.inf if end is None else round(end * rate)
    stated = _stated_seconds(container, stream)
    if stated and start >= stated:
        raise EdgedError(f"it ends at {stated:g} s, before the start time of {start:g} s.")
    # Tags and padding between the frames of an MP3 arrive as bad packets.
    frames, position = _frames(container, stream, 10 if container.format.name == "mp3" else 0), 0
    if start > 1:  # a second early, so that a lossy decoder has settled
        container.seek(round((origin + start - 1) * av.time_base))
        if frame := next(frames, None):
            frames = itertools.chain([frame], frames)
            position = round(((frame.time or 0) - origin) * rate)
    may_hold_nan = stream.codec_context.name.startswith(("pcm_f", "wavpack"))
    for block in _blocks(frames, round(rate * block_seconds)):
        wanted = block[max(first - position, 0) : int(min(last - position, len(block)))]
        if may_hold_nan and not np.isfinite(wanted).all():
            raise EdgedError(
                f"it holds NaN or infinite samples, after {position / rate:.0f} s. "
                "Export it again from its source."
            )
        if len(wanted):
            yield wanted
        position += len(block)
        if position >= last:
            return
    if position / rate < stated - _SLACK_SECONDS:
        raise EdgedError(
            f"it is cut off or damaged: it holds {position / rate:.1f} s of {stated:.1f} s. "
            + _CUT_OFF
        )


def _stated_seconds(container: av.container.InputContainer, stream: av.AudioStream) -> float:
    """The length in the file's header, or 0 where FFmpeg only estimates one."""
    kind = container.format.name.split(",")[0]
    if kind == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    has_header = kind in ("au", "flac", "mov", "wv") or (kind == "mp3" and stream.start_time)
    return float((stream.duration or 0) * (stream.time_base or 0)) if has_header else 0.0


def _check_file(path: Path) -> None:
    """Refuse what FFmpeg would report vaguely, or read in part without a word."""
    try:
        if stat.S_ISFIFO(path.stat().st_mode):
            return
        with path.open("rb") as file:
            head, size = file.read(28), file.seek(0, os.SEEK_END)
            file.seek(max(size - _LONGEST_OGG_PAGE, 0))
            tail = file.read(_LONGEST_OGG_PAGE)
    except OSError as error:
        raise EdgedError(f"{error.strerror}. Check the path.") from error
    if not head:
        raise EdgedError("the file is empty. Record or copy it again.")
    if _missing_bytes(head, tail, size) > 8:  # some writers count the first 8 bytes as well
        raise EdgedError(f"it is cut off: it is shorter than its header says. {_CUT_OFF}")


def _missing_bytes(head: bytes, tail: bytes, size: int) -> int:
    if head.startswith(b"OggS") and b"OggS\0" in tail:
        page = tail[tail.rindex(b"OggS\0") :].ljust(27, b"\xff")
        return 27 + page[26] + sum(page[27 : 27 + page[26]]) - len(page)
    if head.startswith(b"RF64"):
        return int.from_bytes(head[20:28], "little", signed=True) + 8 - size
    if head.startswith((b"RIFF", b"FORM")):
        stated = int.from_bytes(head[4:8], "little" if head.startswith(b"RIFF") else "big")
        # A writer that cannot seek back, as into a pipe, leaves a size near 2 or 4 GB.
        if min(abs(stated - 2**31), abs(stated - 2**32)) > 2**24:
            return stated + 8 - size
    return 0
