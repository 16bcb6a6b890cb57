"""In the child: decode a file, standard input, a stream or a command's output."""

import re
import ssl
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.inputs.audio import FORMATS, Audio, open_audio, open_stream
from edged.inputs.capture import wire

_BURST_SECONDS = 10.0
"""How much audio a live source may give at once, as servers do at the start and after a delay."""
_DRIFT = 1.001
_LATE_SECONDS = 1.5
_OPTIONS = {
    "ignore_length": "1",  # recorders put a made-up length in the WAV header
    "analyzeduration": "500000",
    "format_whitelist": f"{FORMATS},rtsp,hls",
}


def play(sender: wire.Sender, kind: str, source: Any, paced: bool) -> None:
    """Send all blocks, if `paced` no faster than they would be heard."""
    live = kind in ("stream", "command")
    with _open(kind, source) as audio:
        due = time.monotonic() - (_BURST_SECONDS if live else 0)
        last = None
        for block in audio.blocks:
            seconds, now = len(block) / audio.rate, time.monotonic()
            if live and last and now - last > seconds + _LATE_SECONDS:
                sender.text(wire.GAP, seconds)  # the source paused somewhere in this block
            else:
                if paced:
                    due = max(due, now - _BURST_SECONDS) + seconds / (_DRIFT if live else 1)
                    time.sleep(max(due - now, 0))
                pcm = block.data.cast("B")
                sender.audio(wire.FLOAT32, pcm, audio.rate, audio.channels, time.monotonic())
            last = time.monotonic()


def _open(kind: str, source: Any) -> AbstractContextManager[Audio]:
    if kind == "file":
        return open_audio(Path(source), block_seconds=STEP_SECONDS)
    if kind == "command":
        return _open_command(source)
    return _open_pipe(source) if kind == "stdin" else _open_stream(source)


@contextmanager
def _decoding(url: str, options: dict[str, str], fix: str) -> Iterator[Audio]:
    try:
        with open_stream(
            url, "cannot be read", options=_OPTIONS | options, block_seconds=STEP_SECONDS
        ) as audio:
            yield audio
    except EdgedError as error:
        raise EdgedError(f"{str(error).rstrip('.')}. {fix}") from error


def _open_pipe(descriptor: int) -> AbstractContextManager[Audio]:
    fix = "It must give WAV, header first, as `arecord -f S16_LE -r 48000` does."
    return _decoding(f"pipe:{descriptor}", {"protocol_whitelist": "pipe"}, fix)


def _open_stream(url: str) -> AbstractContextManager[Audio]:
    options = {
        "protocol_whitelist": "http,https,httpproxy,rtp,tcp,udp,tls,crypto",
        "rtsp_flags": "prefer_tcp",
        "allowed_media_types": "audio",
        "tls_verify": "1",
    }
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    scheme, _, rest = url.partition(":")
    fix = "Check its address, login and any certificate, and that it sends audio."
    return _decoding(f"{scheme.lower()}:{rest}", options, fix)


@contextmanager
def _open_command(command: Sequence[str]) -> Iterator[Audio]:
    """If the command fails, the reason is its last complaint."""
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
        with _open_pipe(output.fileno()) as audio:
            yield audio
    finally:
        listener.join(timeout=0.5)
        try:
            status = process.wait(timeout=0.5)
        except subprocess.TimeoutExpired:
            status = 0
        if status:
            complaint = b"".join(said).decode(errors="replace").strip().rpartition("\r")[2]
            complaint = re.sub(r"\w+://\S+", "(an address)", complaint)[:200]
            raise EdgedError(f"it ended with status {status}. {complaint}".strip())
