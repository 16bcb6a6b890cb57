"""The network thread: stays connected, and delivers live values first and then the outbox.

One message is in flight at a time. That keeps the order across any break, and paces a long replay
so that the broker's queues for slow subscribers do not overflow.
"""

import logging
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from select import POLLIN, poll

from paho.mqtt.client import MQTTMessage

from edged.errors import EdgedError
from edged.outputs.mqtt.connection import KEEPALIVE_SECONDS, Connection, Message
from edged.outputs.mqtt.outbox import Outbox

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 20.0
STEADY_SECONDS = 10.0
CLOSE_SECONDS = 3.0
MAX_QUEUED = 1000


def retry_delay(failures: int) -> float:
    """Doubles with each failure in a row. The jitter spreads out a fleet that fell together."""
    longest = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 16), LONGEST_RETRY_SECONDS)
    return random.uniform(longest / 2, longest)


class Link:
    """Live values are sent as they come while connected. After a break, only the latest are.

    `subscriptions` says of each topic whether its messages keep their sender's retain flag.
    `on_message` and `on_sent` run in the network thread. `on_sent` returns the seconds to pause.
    """

    def __init__(
        self,
        connect: Callable[[Message], Connection],
        outbox: Outbox,
        base: str,
        subscriptions: Mapping[str, bool],
        on_message: Callable[[MQTTMessage], None],
        on_sent: Callable[[Message], float],
    ) -> None:
        self.connected = False
        self.problem: str | None = None
        self._connect, self._outbox, self._base = connect, outbox, base
        self._subscriptions, self._on_message, self._on_sent = subscriptions, on_message, on_sent
        self._latest: dict[str, Message] = {}
        self._queue: deque[Message] = deque()
        self._changed = threading.Condition()
        self._sent, self._sending = 0, False
        self._hurry = self._closing = self._abandoned = self._spoke_5 = False
        self._wake, self._waker = socket.socketpair()
        self._wake.setblocking(False)
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, message: Message) -> None:
        with self._changed:
            self._latest[message.topic] = message
            self.put_once(message)

    def put_once(self, message: Message) -> None:
        """Send it on this connection or never."""
        with self._changed:
            self._queue.append(message)
            if not self.connected or len(self._queue) > MAX_QUEUED:
                self.resend()
        if self.connected:
            self._nudge()

    def resend(self) -> None:
        """Queue just the latest value of each topic. Discovery, outside the base, goes first."""
        with self._changed:
            latest = self._latest.values()
            self._queue = deque(sorted(latest, key=lambda m: m.topic.startswith(self._base)))

    def flush(self, patience_seconds: float, give_up: Callable[[], bool]) -> None:
        """Wait until all is sent, nothing has been for `patience_seconds`, or `give_up` says so."""
        self._hurry = True
        self._nudge()
        with self._changed:
            sent, deadline = self._sent, time.monotonic() + patience_seconds
            while self._queue or self._sending or self._outbox.backlog:
                if sent != self._sent:
                    sent, deadline = self._sent, time.monotonic() + patience_seconds
                if time.monotonic() > deadline or give_up():
                    break
                self._changed.wait(0.1)
        self._hurry = False

    def close(self) -> None:
        """Send the last values, `offline` and a moment's worth of events, and stop."""
        self._closing = True
        self._nudge()
        self._thread.join(0.2)
        if self.connected:
            self._thread.join(CLOSE_SECONDS)
        # A thread that is stuck on a silent broker ends by itself, and sends no more values.
        self._abandoned = True

    def _nudge(self) -> None:
        with suppress(OSError):
            self._waker.send(b".")

    def _clear_nudges(self) -> None:
        with suppress(BlockingIOError):
            self._wake.recv(65536)

    def _run(self) -> None:
        failures = 0
        with self._wake, self._waker:
            while not self._closing:
                started = time.monotonic()
                try:
                    self._session()
                except Exception as error:  # Whatever went wrong, the next connection may work.
                    if self.connected and time.monotonic() - started > STEADY_SECONDS:
                        failures = 0
                    self._note(error)
                self.connected = False
                self._rest(retry_delay(failures))
                failures += 1

    def _note(self, error: Exception) -> None:
        expected = isinstance(error, EdgedError)
        problem = str(error) if expected else f"the connection failed ({type(error).__name__})."
        if problem != self.problem and not self._closing:
            log.warning("%s", problem, exc_info=not expected)
        self.problem = problem

    def _rest(self, seconds: float) -> None:
        self._outbox.sync()
        started, poller = time.monotonic(), poll()
        poller.register(self._wake, POLLIN)
        while not self._closing:
            limit = min(seconds, FIRST_RETRY_SECONDS) if self._hurry else seconds
            if (left := started + limit - time.monotonic()) <= 0:
                return
            poller.poll(1000 * left)
            self._clear_nudges()

    def _session(self) -> None:
        online, offline = (Message(f"{self._base}status", s) for s in (b"online", b"offline"))
        with closing(self._connect(offline)) as connection:
            connection.open(spoke_5=self._spoke_5)
            self._spoke_5 = connection.speaks_5
            if self._abandoned:
                return connection.disconnect()
            with self._changed:
                self.connected, self.problem = True, None
                self.resend()
            log.info("connected to the broker")
            for topic, as_published in self._subscriptions.items():
                connection.subscribe(topic, as_published=as_published)
            connection.send(online)
            while not self._closing:
                self._clear_nudges()
                while connection.received:
                    self._on_message(connection.received.pop(0))
                if not self._send_next(connection) and not self._closing:
                    self._outbox.sync()
                    connection.wait(KEEPALIVE_SECONDS, self._wake)
            deadline = time.monotonic() + CLOSE_SECONDS / 2
            while time.monotonic() < deadline and self._send_next(connection):
                pass
            connection.send(offline)
            return connection.disconnect()

    def _send_next(self, connection: Connection) -> bool:
        if self._abandoned:
            return False
        with self._changed:
            message = self._queue.popleft() if self._queue else None
            self._sending = message is not None
        if message:
            connection.send(message)
            if (pause := self._on_sent(message)) and not self._closing:
                time.sleep(pause)
        elif oldest := self._outbox.oldest():
            position, payload = oldest
            connection.send(Message(f"{self._base}event", payload, retain=False))
            self._outbox.acknowledge(position)
        else:
            return False
        with self._changed:
            self._sent, self._sending = self._sent + 1, False
            self._changed.notify_all()
        return True
