"""Keep the log small when a fault repeats."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

BURST = 10
REFILL_SECONDS = 600


@dataclass
class _Allowance:
    lines: float
    at: float
    held_back: int = 0


class RateLimit(logging.Filter):
    """Each logging call in the source may write 10 lines at once, then one per 10 minutes."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock, self._lock = clock, threading.Lock()
        self._calls: dict[tuple[str, int], _Allowance] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        with self._lock:
            now = self._clock()
            call = self._calls.setdefault((record.pathname, record.lineno), _Allowance(BURST, now))
            call.lines, call.at = min(BURST, call.lines + (now - call.at) / REFILL_SECONDS), now
            if call.lines < 1:
                call.held_back += 1
                return False
            call.lines -= 1
            if call.held_back:
                record.msg = f"{record.getMessage()} (and {call.held_back} more like it)"
                record.args, call.held_back = (), 0
            return True


def limit_logs() -> None:
    """Apply the limit to every logger of this process, and to Python's warnings."""
    logging.captureWarnings(True)
    for handler in logging.getLogger().handlers:
        handler.addFilter(RateLimit())
