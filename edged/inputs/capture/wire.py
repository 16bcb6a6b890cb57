"""What the capture child writes to its parent: messages of a `HEADER` and a body."""

import os
import struct

HEADER = struct.Struct("=cIIId")
"""The kind, the body's size, and for audio its rate, channels and end on the monotonic clock."""

FLOAT32, INT16 = b"f", b"h"
"""Interleaved audio. The kind is the type code of its samples."""
GAP = b"G"
"""Audio was lost. The body is the seconds, as text."""
SEGMENTS = b"S"
"""The audio arrives in segments. The body is their seconds, as text."""
WARNING = b"W"
"""A line for the log."""
OPENED = b"O"
"""The full name of the microphone."""
FAILED = b"F"
"""The reason. Nothing follows."""
END = b"E"


class Sender:
    """Takes over standard output, so that nothing a library prints can get among the messages."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def audio(
        self, kind: bytes, pcm: bytes | memoryview, rate: int, channels: int, ended: float
    ) -> None:
        self._send(HEADER.pack(kind, len(pcm), rate, channels, ended), pcm)

    def text(self, kind: bytes, text: object = "") -> None:
        body = str(text).encode(errors="replace")
        self._send(HEADER.pack(kind, len(body), 0, 0, 0), body)

    def _send(self, header: bytes, body: bytes | memoryview) -> None:
        self._output.write(header)
        self._output.write(body)
        self._output.flush()
