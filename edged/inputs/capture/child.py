"""Start the capture child, read its messages, and see to it that it never outlives its parent."""

import fcntl
import marshal
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from edged.inputs.capture import wire

_BUFFER_BYTES = 1 << 19


class Message(NamedTuple):
    kind: bytes
    body: bytearray
    rate: int = 0
    channels: int = 0
    ended: float = 0.0

    @property
    def text(self) -> str:
        return self.body.decode()


class Child:
    """The child and whatever it starts, as one process group. `share` are descriptors it needs."""

    def __init__(self, request: Mapping[str, object], share: tuple[int, ...] = ()) -> None:
        # Moving audio through a socket takes half the CPU that a pipe does.
        self._socket, output = socket.socketpair()
        output.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        child_end, self._lifeline = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "edged.inputs.capture"],
                stdin=child_end,
                stdout=output.fileno(),
                stderr=subprocess.DEVNULL,  # ALSA and JACK complain at every start
                pass_fds=share,
                start_new_session=True,
                env={**os.environ, "JACK_NO_START_SERVER": "1"},
            )
            os.write(self._lifeline, marshal.dumps(dict(request)))
            if sys.platform == "linux":
                # When the lifeline closes, as it does on `kill -9`, the kernel kills the group.
                fcntl.fcntl(child_end, fcntl.F_SETOWN, -self._process.pid)
                fcntl.fcntl(child_end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(child_end, fcntl.F_SETFL, os.O_ASYNC)
        except OSError:
            self._socket.close()
            os.close(self._lifeline)
            raise
        finally:
            output.close()
            os.close(child_end)
        self._socket.setblocking(False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._header: tuple[bytes, int, int, int, float] | None = None
        self._buffer, self._filled = bytearray(wire.HEADER.size), 0

    def receive(self, timeout: float) -> Message | None:
        """The next message, or None if it is not whole in time. A child that dies has FAILED."""
        deadline = time.monotonic() + timeout
        while True:
            while self._filled < len(self._buffer):
                try:
                    count = self._socket.recv_into(memoryview(self._buffer)[self._filled :])
                except BlockingIOError:
                    if self._selector.select(deadline - time.monotonic()):
                        continue
                    return None
                if not count:
                    return Message(wire.FAILED, bytearray(b"the capture process crashed."))
                self._filled += count
            part, header, self._filled = self._buffer, self._header, 0
            if header:
                self._header, self._buffer = None, bytearray(wire.HEADER.size)
                return Message(header[0], part, *header[2:])
            self._header = wire.HEADER.unpack(part)
            self._buffer = bytearray(self._header[1])

    def kill(self) -> None:
        """May be called from another thread, to end a `receive`, but not after `close`."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        """Waits for the child's end, so that one stuck in a driver is not joined by others."""
        self.kill()
        self._process.wait()
        self._socket.close()
        os.close(self._lifeline)
