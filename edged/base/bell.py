"""Wake a thread that sleeps, alone or in a poll beside its sockets."""

import select
import socket
from contextlib import suppress

_READ_BYTES = 1 << 16


class Bell:
    """A ring lasts until it is cleared, so none is lost. `ring` is safe on any thread."""

    def __init__(self) -> None:
        self._reader, self.writer = socket.socketpair()
        self._reader.setblocking(False)
        self.writer.setblocking(False)

    def fileno(self) -> int:
        return self._reader.fileno()

    def ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or closed
            self.writer.send(b".")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            self._reader.recv(_READ_BYTES)

    def wait(self, seconds: float) -> None:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        poller.poll(1000 * seconds)
        self.clear()

    def close(self) -> None:
        self._reader.close()
        self.writer.close()
