"""The last day's scenes, in memory only."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from itertools import groupby, pairwise
from typing import Any

DAY_SECONDS = 86_400
SLOTS = 720
_SHORTEST_VIEW_SECONDS = 600
_MAX_CHANGES = DAY_SECONDS // 2


class Timeline:
    """Runs on the monotonic clock, so a step of the wall clock does not bend it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._changes: deque[tuple[float, str]] = deque(maxlen=_MAX_CHANGES)

    def add(self, scene: str) -> None:
        now = self._clock()
        with self._lock:
            if not self._changes or self._changes[-1][1] != scene:
                self._changes.append((now, scene))
            while len(self._changes) > 1 and self._changes[1][0] <= now - DAY_SECONDS:
                self._changes.popleft()

    def view(self) -> dict[str, Any]:
        """The last `seconds`, up to a day, cut into `SLOTS` that each show their longest scene.

        `runs` holds (scene or None, slots), oldest first. `totals` holds (scene, seconds).
        """
        with self._lock:
            changes, now = list(self._changes), self._clock()
        age = now - changes[0][0] if changes else 0
        seconds = min(max(age, _SHORTEST_VIEW_SECONDS), DAY_SECONDS)
        start, width = now - seconds, seconds / SLOTS
        slots: list[dict[str, float]] = [{} for _ in range(SLOTS)]
        totals: dict[str, float] = {}
        for (since, scene), (until, _) in pairwise([*changes, (now, "")]):
            low, high = max(since - start, 0) / width, (until - start) / width
            if high > low:
                totals[scene] = totals.get(scene, 0) + (high - low) * width
            for slot in range(int(low), min(int(high) + 1, SLOTS)):
                if (share := min(high, slot + 1) - max(low, slot)) > 0:
                    slots[slot][scene] = slots[slot].get(scene, 0) + share
        longest = (max(slot, key=slot.__getitem__, default=None) for slot in slots)
        return {
            "seconds": seconds,
            "runs": [(scene, len(list(run))) for scene, run in groupby(longest)],
            "totals": [(scene, round(total)) for scene, total in Counter(totals).most_common()],
        }
