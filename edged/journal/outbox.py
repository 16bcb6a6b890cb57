"""The events of one input that the broker has yet to acknowledge, as the publisher sees them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from edged.journal.entries import TOPICS, Cursor, Topic

MAX_EVENTS = 100_000
READ_AHEAD = 200


class Pending(NamedTuple):
    position: int
    payload: bytes


class Queue:
    """One topic's cursor, and the next few events after it. It never touches the disk."""

    def __init__(self, limit: int) -> None:
        self.lock = threading.RLock()
        self.cursor = Cursor()
        self.ready: deque[Pending] = deque()
        self.unnumbered = 0
        """Events that were taken, and that the writer has not come to yet."""
        self._limit = limit

    @property
    def backlog(self) -> int:
        with self.lock:
            return self.cursor.last - self.cursor.done + self.unnumbered

    @property
    def read_through(self) -> int:
        with self.lock:
            return self.ready[-1].position if self.ready else self.cursor.done

    @property
    def wants_more(self) -> bool:
        with self.lock:
            return len(self.ready) <= READ_AHEAD // 2 and self.read_through < self.cursor.last

    def expect(self) -> None:
        with self.lock:
            self.unnumbered += 1

    def advance(self, epoch: str, seq: int, count: int) -> None:
        """`count` of the expected events are now numbered, and the last of them has `seq`."""
        with self.lock:
            self.cursor.epoch, self.cursor.seq = epoch, seq
            self.cursor.last += count
            self.unnumbered -= count
            self.drop_through(self.cursor.last - self._limit)

    def offer(self, events: Iterable[Pending]) -> None:
        """Add the next events. Missing positions are counted as dropped when their turn comes."""
        with self.lock:
            self.ready.extend(event for event in events if event.position > self.cursor.done)
            self._skip_missing()

    def finish_through(self, position: int) -> None:
        with self.lock:
            self.cursor.done = max(self.cursor.done, position)
            while self.ready and self.ready[0].position <= position:
                self.ready.popleft()
            self._skip_missing()

    def drop_through(self, position: int) -> None:
        with self.lock:
            if position > self.cursor.done:
                self.cursor.dropped += position - self.cursor.done
                self.finish_through(position)

    def _skip_missing(self) -> None:
        if self.ready:
            self.drop_through(self.ready[0].position - 1)


class Outbox:
    """Safe from any thread. No method waits for the disk, or raises because of it.

    Each topic has a cursor of its own, so one that the broker refuses holds up no other. An event
    is offered only once it is on the disk, or once the journal's `problem` says why it is not.
    """

    topics: tuple[Topic, ...] = tuple(TOPICS)

    def __init__(self, on_progress: Callable[[], None], limit: int = MAX_EVENTS) -> None:
        self.on_ready: Callable[[], object] = lambda: None
        """Called on the journal's thread when `oldest` may have something new. Must not block."""
        self.queues = {topic: Queue(limit) for topic in TOPICS}
        self.loading = True
        """Until the journal has read the cursors, `backlog` lacks what an earlier run left."""
        self._on_progress = on_progress

    @property
    def backlog(self) -> int:
        """How many events wait, including those that `oldest` does not offer yet."""
        return sum(queue.backlog for queue in self.queues.values())

    @property
    def dropped(self) -> int:
        return sum(queue.cursor.dropped for queue in self.queues.values())

    def waiting(self, topic: Topic) -> int:
        return self.queues[topic].backlog

    def oldest(self, topic: Topic) -> Pending | None:
        """The next event to send. None if there is none, or if it is still being read."""
        queue = self.queues[topic]
        with queue.lock:
            return queue.ready[0] if queue.ready else None

    def acknowledge(self, topic: Topic, position: int) -> None:
        """The broker has the events up to `position`."""
        self.queues[topic].finish_through(position)
        self._on_progress()
