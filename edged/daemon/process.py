"""What the daemon's process costs. Its children are not counted."""

import time
from typing import NamedTuple

import psutil

_MARK_SECONDS = 55
"""A little under the minute between health reports, so that each of them sets a mark."""


class Figures(NamedTuple):
    cpu_percent: float
    memory_mb: float
    uptime_seconds: int


class Process:
    """Safe on any thread."""

    def __init__(self) -> None:
        self._process, self._started = psutil.Process(), time.monotonic()
        self._older = self._newer = self._started, time.process_time()

    def figures(self) -> Figures:
        """The CPU is a share of one core, since a mark that is a minute or two old."""
        now, used = time.monotonic(), time.process_time()
        if now - self._newer[0] >= _MARK_SECONDS:
            self._older, self._newer = self._newer, (now, used)
        then, used_then = self._older
        return Figures(
            cpu_percent=round(100 * (used - used_then) / (now - then), 2),
            memory_mb=round(self._process.memory_info().rss / 1e6, 1),
            uptime_seconds=round(now - self._started),
        )
