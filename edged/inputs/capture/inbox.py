"""What a source gives its reader, and the queue between their two threads."""

import queue
import threading
from collections import deque
from dataclasses import dataclass, replace
from typing import Literal

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError

_ITEMS_AHEAD = 2


@dataclass(frozen=True, slots=True)
class Chunk:
    """Int16 or float32 `pcm`, shaped (samples, channels), which `ended` at that monotonic time.

    With `gap` it does not follow on from the chunk before, and its format may differ.
    The first chunk has it too. `dropped_seconds` of audio were thrown away since the chunk before.
    """

    pcm: Array
    rate: int
    ended: float
    gap: bool
    dropped_seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Loss:
    """There is no input until the next chunk. It is told once for each new reason."""

    reason: str


@dataclass(frozen=True, slots=True)
class End:
    """A file or standard input is finished."""


class Inbox:
    """The reader sleeps on a `SimpleQueue`, the one kind that a signal handler may put to."""

    def __init__(self) -> None:
        self._items: deque[Chunk | Loss | End | EdgedError] = deque()
        self._changed = threading.Condition()
        self._wake_ups: queue.SimpleQueue[Literal["item", "wake"]] = queue.SimpleQueue()
        self._is_announced = self._is_closed = False

    def get(self, timeout: float | None) -> Chunk | Loss | End | EdgedError | None:
        """None after `timeout` or `wake`."""
        while True:
            with self._changed:
                if self._items:
                    self._changed.notify_all()
                    return self._items.popleft()
            try:
                cause = self._wake_ups.get(timeout=None if timeout is None else max(timeout, 0))
            except queue.Empty:
                return None
            if cause == "wake":
                return None
            self._is_announced = False

    def wake(self) -> None:
        self._wake_ups.put("wake")

    def put(self, item: Chunk | Loss | End | EdgedError) -> None:
        """A loss replaces one that is still unread."""
        with self._changed:
            if self._is_closed:
                return
            if isinstance(item, Loss) and self._items and isinstance(self._items[-1], Loss):
                self._items.pop()
            self._items.append(item)
        if not self._is_announced:  # one announcement serves all items that wait
            self._is_announced = True
            self._wake_ups.put("item")

    def put_when_wanted(self, chunk: Chunk) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) < _ITEMS_AHEAD or self._is_closed)
            self.put(chunk)

    def put_or_replace_backlog(self, chunk: Chunk, max_lag_seconds: float) -> None:
        """Drop the whole backlog if it has grown stale: one long gap spoils fewer windows."""
        with self._changed:
            backlog = [item for item in self._items if isinstance(item, Chunk)]
            if backlog and backlog[0].ended < chunk.ended - max_lag_seconds:
                dropped = sum(len(old.pcm) / old.rate + old.dropped_seconds for old in backlog)
                chunk = replace(chunk, gap=True, dropped_seconds=chunk.dropped_seconds + dropped)
                self._items.clear()
            self.put(chunk)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
