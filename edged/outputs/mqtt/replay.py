"""Which of the waiting events goes to the broker next, and how soon.

A broker acknowledges an event long before its subscribers do, and Mosquitto by default drops what
exceeds 1,000 queued for one of them. A backlog therefore goes at a pace that they can follow.
"""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from edged.journal.outbox import Outbox
from edged.outputs.mqtt.connection import Message

EVENTS_PER_SECOND = 100.0
BURST_EVENTS = 20


class Event(NamedTuple):
    message: Message
    acknowledge: Callable[[], None]


class Replay:
    """The topics take turns, so a long backlog of levels does not hold up the scenes."""

    def __init__(self, outbox: Outbox, base: str) -> None:
        self._outbox = outbox
        self._turns = deque(outbox.topics)
        self.topics = {topic: base + topic for topic in outbox.topics}
        self._allowance, self._counted_at = float(BURST_EVENTS), time.monotonic()
        self.wait_seconds = 0.0
        """If the pace held back the last `take`, for how long."""

    @property
    def finished(self) -> bool:
        return not (self._outbox.loading or self._outbox.backlog)

    def _delay(self) -> float:
        """Seconds until the pace allows another event."""
        now = time.monotonic()
        earned = (now - self._counted_at) * EVENTS_PER_SECOND
        self._allowance, self._counted_at = min(self._allowance + earned, BURST_EVENTS), now
        return max(1 - self._allowance, 0) / EVENTS_PER_SECOND

    def take(self, held: Callable[[str], bool]) -> Event | None:
        """The next event of a topic that is not `held`, if there is one and it may go now."""
        self.wait_seconds = self._delay()
        if self.wait_seconds:
            return None
        for _ in range(len(self._turns)):
            kind = self._turns[0]
            self._turns.rotate(-1)
            topic = self.topics[kind]
            if not held(topic) and (pending := self._outbox.oldest(kind)):
                self._allowance -= 1
                acknowledge = partial(self._outbox.acknowledge, kind, pending.position)
                return Event(Message(topic, pending.payload, retain=False), acknowledge)
        return None
