"""Tell systemd how the daemon is doing, by the protocol of sd_notify(3)."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)


class Notifier:
    """Does nothing outside a `Type=notify` unit. Child processes do not inherit the socket."""

    def __init__(self) -> None:
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        watchdog = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6
        is_ours = int(os.environ.pop("WATCHDOG_PID", os.getpid())) == os.getpid()
        self.interval = watchdog / 4 if watchdog and is_ours else float("inf")
        """The processing loop calls `alive` at least this often, in seconds."""
        self._fed = time.monotonic()

    def send(self, *lines: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error.strerror)

    def alive(self) -> None:
        if time.monotonic() - self._fed >= self.interval:
            self._fed = time.monotonic()
            self.send("WATCHDOG=1")

    def reloading(self) -> None:
        self.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
