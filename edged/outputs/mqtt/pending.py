"""The live values that wait to be sent. While connected all go; after a break, only the latest."""

import threading
from collections import deque

from edged.outputs.mqtt.connection import Message

MAX_QUEUED = 1000


class Pending:
    """Safe from any thread. `base` is the start of the device's own topics."""

    def __init__(self, base: str) -> None:
        self._base = base
        self._lock = threading.RLock()
        self._latest: dict[str, Message] = {}
        self._once: deque[Message] = deque(maxlen=MAX_QUEUED)
        self._queue: deque[Message] = deque()

    def __bool__(self) -> bool:
        return bool(self._once or self._queue)

    def put(self, message: Message) -> None:
        with self._lock:
            self._latest.pop(message.topic, None)  # A resend keeps the order of the last changes.
            self._latest[message.topic] = message
            self._queue.append(message)
            if len(self._queue) > MAX_QUEUED:
                self.resend()

    def put_once(self, message: Message) -> None:
        """It goes before the values, and on this connection or never."""
        self._once.append(message)

    def forget(self, topic: str) -> None:
        with self._lock:
            self._latest.pop(topic, None)
            self._queue = deque(message for message in self._queue if message.topic != topic)

    def forget_once(self) -> None:
        with self._lock:
            self._once.clear()

    def resend(self) -> None:
        """Queue just the latest value of each topic. Discovery, outside the base, goes first."""
        with self._lock:
            latest = self._latest.values()
            self._queue = deque(sorted(latest, key=lambda m: m.topic.startswith(self._base)))

    def retry(self, topic: str) -> bool:
        """Queue the latest value of `topic` again. False if it has none."""
        with self._lock:
            if message := self._latest.get(topic):
                self._queue.append(message)
            return message is not None

    def take(self) -> Message | None:
        with self._lock:
            queue = self._once or self._queue
            return queue.popleft() if queue else None
