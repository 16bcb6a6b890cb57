"""In the child: decode a file, standard input, a stream or a command's output."""

import logging
import os
import re
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av

from edged.base.argv import without_secrets
from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.inputs.capture import wire
from edged.inputs.capture.pacing import BURST_SECONDS, Pace, Shortfall
from edged.inputs.decoding import Track, open_file, open_pipe, pcm_bytes

_PIPE_FIX = "It must give WAV, header first, as `arecord -f S16_LE -r 48000` does."
_STREAM_FIX = "Check its address, login and any certificate, and that it sends audio."


class _Forward(logging.Handler):
    def __init__(self, sender: wire.Sender) -> None:
        super().__init__()
        self._sender = sender

    def emit(self, record: logging.LogRecord) -> None:
        self._sender.text(wire.WARNING, record.getMessage())


def play(sender: wire.Sender, kind: str, source: Any, paced: bool) -> None:
    """Send all blocks, if `paced` no faster than they would be heard."""
    logging.getLogger("edged").addHandler(_Forward(sender))
    if kind == "stream":
        _play_stream(sender, source, paced)
    elif kind == "command":
        with _open_command(source) as track:
            _send(sender, track, _live_pace(BURST_SECONDS) if paced else None, Shortfall())
    else:
        with open_file(Path(source)) if kind == "file" else _open_pipe(source) as track:
            _send(sender, track, Pace(time.monotonic(), 0, is_live=False) if paced else None)


def _play_stream(sender: wire.Sender, address: str, paced: bool) -> None:
    from edged.inputs.capture.streams import open_stream

    with _explained(_STREAM_FIX):
        container, segment_seconds = open_stream(address)
        if segment_seconds:  # As in a player, the first segments bridge the waits for later ones.
            sender.text(wire.SEGMENTS, segment_seconds)
            pace, shortfall = _live_pace(STEP_SECONDS), None
        else:
            pace, shortfall = _live_pace(BURST_SECONDS), Shortfall()
        _send(sender, Track(container), pace if paced else None, shortfall)


def _live_pace(head_start_seconds: float) -> Pace:
    return Pace(time.monotonic(), head_start_seconds, is_live=True)


def _send(
    sender: wire.Sender, track: Track, pace: Pace | None, shortfall: Shortfall | None = None
) -> None:
    asked = time.monotonic()
    for block in track.blocks(STEP_SECONDS):
        seconds, now = block.samples / track.rate, time.monotonic()
        if shortfall and (lost := shortfall.lost_seconds(now, now - asked, seconds)):
            sender.text(wire.GAP, lost)
        if pace:
            time.sleep(pace.wait_seconds(now, seconds))
        kind = wire.INT16 if block.format.name == "s16" else wire.FLOAT32
        sender.audio(kind, pcm_bytes(block), track.rate, block.layout.nb_channels, time.monotonic())
        asked = time.monotonic()


@contextmanager
def _explained(fix: str) -> Iterator[None]:
    """FFmpeg's own message would quote the address, and so its password."""
    try:
        yield
    except (av.FFmpegError, EdgedError) as error:
        why = error.strerror if isinstance(error, av.FFmpegError) else error
        raise EdgedError(f"cannot be read: {str(why).rstrip('.')}. {fix}") from None


@contextmanager
def _open_pipe(descriptor: int) -> Iterator[Track]:
    pipe = os.fdopen(descriptor, "rb", closefd=False)
    with _explained(_PIPE_FIX), open_pipe(pipe) as track:
        yield track


@contextmanager
def _open_command(command: Sequence[str]) -> Iterator[Track]:
    """If the command fails, the reason is its last complaint."""
    import subprocess
    import threading

    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
    except OSError as error:
        raise EdgedError(
            f"cannot be started: {error.strerror}. input.command lists the program, "
            "then each argument."
        ) from error
    output, errors = process.stdout, process.stderr
    assert output
    assert errors
    said: deque[bytes] = deque(maxlen=1)
    lines = filter(bytes.strip, iter(lambda: errors.readline(4096), b""))
    listener = threading.Thread(target=said.extend, args=[lines], daemon=True)
    listener.start()
    try:
        with _open_pipe(output.fileno()) as track:
            yield track
    finally:
        listener.join(timeout=0.5)
        try:
            status = process.wait(timeout=0.5)
        except subprocess.TimeoutExpired:
            status = 0
        if status:
            complaint = b"".join(said).decode(errors="replace").strip().rpartition("\r")[2]
            complaint = re.sub(r"\w+://\S+", "(an address)", without_secrets(complaint, command))
            raise EdgedError(f"it ended with status {status}. {complaint[:200]}".strip())
