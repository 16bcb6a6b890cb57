"""What the daemon's process costs. Its children are not counted."""

import math
import threading
import time
from typing import NamedTuple

import psutil

_MARK_SECONDS = 55
"""A little under the minute between health reports, so that each of them sets a mark."""
_FRESH_SECONDS = 10
"""Reading the memory costs as much as a plugin does, and every step asks for it."""


class Figures(NamedTuple):
    cpu_percent: float
    memory_mb: float
    uptime_seconds: int


class Process:
    """Safe on any thread."""

    def __init__(self) -> None:
        self._process, self._started = psutil.Process(), time.monotonic()
        self._older = self._newer = self._started, time.process_time()
        self._memory_mb, self._memory_at = 0.0, -math.inf
        self._lock = threading.Lock()

    def figures(self) -> Figures:
        """The CPU is a share of one core, since a mark that is a minute or two old."""
        with self._lock:
            now, used = time.monotonic(), time.process_time()
            if now - self._newer[0] >= _MARK_SECONDS:
                self._older, self._newer = self._newer, (now, used)
            then, used_then = self._older
        if now - self._memory_at >= _FRESH_SECONDS:
            self._memory_mb, self._memory_at = round(self._process.memory_info().rss / 1e6, 1), now
        return Figures(
            cpu_percent=round(100 * (used - used_then) / (now - then), 2),
            memory_mb=self._memory_mb,
            uptime_seconds=round(now - self._started),
        )
