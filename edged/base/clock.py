"""The daemon's time: monotonic inside, so that durations survive a step of the wall clock."""

import math
import time
from datetime import UTC, datetime

STEP_SECONDS = 0.1


class Clock:
    """Audio that comes faster than real time takes this clock along, into the future."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._ahead = 0.0
        self._last = -math.inf

    def now(self) -> float:
        return time.monotonic() + self._ahead

    def follow(self, arrived: float, seconds: float) -> float:
        """When a block of a source that may outrun real time would have ended, if heard live."""
        due = self._last + seconds
        self._last = arrived if arrived > due - seconds / 2 else due
        self._ahead = max(self._last - time.monotonic(), 0)
        return self._last

    def iso(self, at: float) -> str:
        """`at` in UTC, by the wall clock as it is now set."""
        offset = time.time() - time.monotonic()
        if abs(offset - self._offset) > STEP_SECONDS:
            self._offset = offset
        moment = datetime.fromtimestamp(at + self._offset, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
