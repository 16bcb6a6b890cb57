"""A station's time. It is steady, so that durations survive a step of the wall clock."""

import math
import time
from datetime import UTC, datetime

WALL_STEP_SECONDS = 0.1
"""The wall clock has been set if it has moved this far against the steady one."""
_CATCH_UP = 0.9
"""After a burst from a live source, blocks count as this much of their length until it is over."""


def iso(unix_time: float) -> str:
    moment = datetime.fromtimestamp(round(unix_time, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Clock:
    """Seconds that equal Unix time at the start, and never jump after that.

    Audio that comes faster than real time takes this clock along, into the future, where it
    waits for more audio or for real time.
    """

    def __init__(self) -> None:
        self._origin = self._wall_offset = time.time() - time.monotonic()
        self._last = -math.inf

    def now(self) -> float:
        return self._origin + max(time.monotonic(), self._last)

    def follow(self, arrived: float, seconds: float, *, live: bool = False) -> float:
        """When a block that `arrived` at that monotonic time would have ended, if heard evenly.

        A `live` source may come in bursts, but keeps to real time in the long run.
        """
        due = self._last + seconds
        if live:
            self._last = max(arrived, self._last + _CATCH_UP * seconds)
        else:
            self._last = arrived if arrived > due - seconds / 2 else due
        return self._origin + self._last

    def unix(self, at: float) -> float:
        """`at` by the wall clock as it is now set."""
        offset = time.time() - time.monotonic()
        if abs(offset - self._wall_offset) > WALL_STEP_SECONDS:
            self._wall_offset = offset
        return at + (self._wall_offset - self._origin)

    def iso(self, at: float) -> str:
        return iso(self.unix(at))
