"""The one decoder of files and streams. The capture child runs it too, so it uses no NumPy."""

import io
import itertools
import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av

from edged.base.text import printable
from edged.errors import EdgedError
from edged.inputs.headers import Lengths, audio_lengths, corrected_aiff

log = logging.getLogger(__name__)

FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpegts,ogg,tta,w64,wav,wv"
)
"""FFmpeg's demuxers that read only their own input. Playlists, which open others, are left out."""
LIVE_OPTIONS = {
    "ignore_length": "1",  # recorders put a made-up length in the WAV header
    "analyzeduration": "500000",
    "max_probe_packets": "1",
    "format_whitelist": FORMATS,
}

_FILE_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": FORMATS,
    "max_probe_packets": "1",  # else megabytes of a 16-bit WAV are searched for another codec
}
_SHORT_FILE_BYTES, _SHORT_PACKET_BYTES, _PACKET_BYTES = 4 << 20, 16 << 10, 128 << 10
"""Large WAV packets mean fewer trips through Python, but FFmpeg searches all of the first one."""
_BIG_ENDIAN_WAV = b"RIFX"
_AIFF = b"FORM"
_PIPE_READ_BYTES = 1 << 16
_FULL_BAND_RATE = 32_000
_SLACK_SECONDS = 0.25
_SETTLING_SECONDS = 1  # a lossy decoder needs this much audio before the part that is wanted
_MP3_BAD_PACKETS = 10  # tags and padding between its frames arrive as bad packets


class Track:
    """A container's first full-band audio track, or else its widest.

    Up to `bad_packets` that hold no valid audio are passed over, and so is a cut-off last one.
    `position` is the number of the sample that comes next.
    """

    def __init__(
        self,
        container: av.container.InputContainer,
        *,
        bad_packets: float = math.inf,
        is_big_endian: bool = False,
    ) -> None:
        usable = [s for s in container.streams.audio if s.codec_context and s.rate and s.channels]
        if not usable:
            raise EdgedError("it holds no audio that can be decoded. Check that it plays.")
        self._container, self._bad_packets = container, bad_packets
        self._stream = max(usable, key=lambda stream: min(stream.rate, _FULL_BAND_RATE))
        self._decoder = self._stream.codec_context
        self.rate, self.channels = self._stream.rate, self._stream.channels
        self.codec: str = self._decoder.codec.canonical_name
        if is_big_endian and self.codec.endswith("le"):  # FFmpeg swaps only the header's bytes
            self._decoder = av.AudioCodecContext.create(f"{self.codec[:-2]}be", "r")  # type: ignore[assignment]
            self._decoder.sample_rate, self._decoder.layout = self.rate, self._stream.layout
        self._frames = self._decode()
        self.position, self.is_finished = 0, False

    @property
    def stated_seconds(self) -> float:
        """The length in the file's header, or 0 where FFmpeg only estimates one."""
        container, stream = self._container, self._stream
        kind = container.format.name.split(",")[0]
        if kind == "matroska" and len(container.streams) == 1:
            return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
        has_header = kind in ("au", "flac", "mov", "wv") or (kind == "mp3" and stream.start_time)
        return float((stream.duration or 0) * (stream.time_base or 0)) if has_header else 0.0

    def skip_towards(self, seconds: float) -> None:
        """Move `position` to shortly before that time, if that spares any decoding."""
        if not _SETTLING_SECONDS < seconds < (self.stated_seconds or math.inf):
            return
        origin = float((self._stream.start_time or 0) * (self._stream.time_base or 0))
        self._container.seek(round((origin + seconds - _SETTLING_SECONDS) * av.time_base))
        if frame := next(self._frames, None):
            self._frames = itertools.chain([frame], self._frames)
            self.position = round(((frame.time or 0) - origin) * self.rate)

    def blocks(self, seconds: float) -> Iterator[av.AudioFrame]:
        """Interleaved int16 where that holds all the bits, and else float32."""
        converter = None
        # Frames are small, and converting a block at once costs less than converting each.
        for block in self._gathered(round(self.rate * seconds)):
            converter = converter or av.AudioResampler("s16" if block.format.bits <= 16 else "flt")
            for converted in converter.resample(block):
                self.position += converted.samples
                yield converted
        self.is_finished = True

    def _gathered(self, size: int) -> Iterator[av.AudioFrame]:
        queue = av.AudioFifo()
        for frame in self._frames:
            frame.pts = None
            try:
                queue.write(frame)
            except ValueError as error:
                raise EdgedError(
                    "its rate or channels change part-way. Convert it: ffmpeg -i FILE even.flac"
                ) from error
            while block := queue.read(size):
                yield block
        if rest := queue.read():
            yield rest

    def _decode(self) -> Iterator[av.AudioFrame]:
        damage = None
        for packet in self._container.demux(self._stream):
            if damage and packet.size:
                raise damage
            try:
                yield from self._decoder.decode(packet)
            except av.InvalidDataError as error:
                self._bad_packets -= 1
                damage = error if self._bad_packets < 0 else None


def pcm_bytes(block: av.AudioFrame) -> memoryview:
    """The samples of one of `Track.blocks`, without the padding after them."""
    size = block.samples * block.layout.nb_channels * block.format.bytes
    return memoryview(block.planes[0])[:size]


@contextmanager
def open_pipe(pipe: io.BufferedReader) -> Iterator[Track]:
    """All the audio that comes, whatever length its header states."""
    is_big_endian = pipe.peek().startswith(_BIG_ENDIAN_WAV)
    with av.open(
        SimpleNamespace(read=pipe.read1),  # gives what has come, without waiting for more
        "r",
        container_options=LIVE_OPTIONS | {"protocol_whitelist": "none"},
        metadata_errors="replace",
        buffer_size=_PIPE_READ_BYTES,
    ) as container:
        yield Track(container, is_big_endian=is_big_endian)


@contextmanager
def open_file(path: Path) -> Iterator[Track]:
    """All the audio in a file. If its header states another length, that is logged.

    Every `EdgedError` raised inside the `with` block gets the file's name put before it.
    """
    try:
        with _opened(path) as file:
            if not file.peek():
                raise EdgedError("the file is empty. Record or copy it again.")
            with _open_seekable(file, path) if file.seekable() else open_pipe(file) as track:
                yield track
    except av.FFmpegError as error:
        raise EdgedError(
            f"{path}: it is not audio, or it is damaged or cut off ({error.strerror}). "
            "WAV, FLAC, MP3, M4A, Ogg and the like work; playlists do not."
        ) from error
    except EdgedError as error:
        raise type(error)(f"{path}: {error}") from error


def _opened(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise EdgedError(f"{error.strerror}. Check the path.") from error


@contextmanager
def _open_seekable(file: io.BufferedReader, path: Path) -> Iterator[Track]:
    kind, lengths = file.peek()[:4], audio_lengths(file)
    is_short = os.fstat(file.fileno()).st_size < _SHORT_FILE_BYTES
    options = _FILE_OPTIONS | {"max_size": str(_SHORT_PACKET_BYTES if is_short else _PACKET_BYTES)}
    source: Any = f"file:{path}"
    if lengths and lengths.is_understated:
        options["ignore_length"] = "1"
        if kind == _AIFF:  # only FFmpeg's WAV reader knows that option
            source = corrected_aiff(file, lengths)
    with av.open(source, "r", container_options=options, metadata_errors="replace") as container:
        bad_packets = _MP3_BAD_PACKETS if container.format.name == "mp3" else 0
        track = Track(container, bad_packets=bad_packets, is_big_endian=kind == _BIG_ENDIAN_WAV)
        yield track
        if track.is_finished:
            _report_length(path, track, lengths)


def _report_length(path: Path, track: Track, lengths: Lengths | None) -> None:
    seconds, stated = track.position / track.rate, track.stated_seconds
    if lengths and lengths.stated:
        stated = seconds * lengths.stated / max(lengths.present, 1)
    if stated and abs(stated - seconds) > _SLACK_SECONDS:
        log.warning(
            "%s: it holds %.1f s of audio, though its header says %.1f s. All of it was read.",
            *(printable(path), seconds, stated),
        )
