"""The network thread: stays connected, and delivers live values first and then the outbox.

One message is in flight at a time, which keeps their order across any break.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Protocol

from paho.mqtt.client import topic_matches_sub

from edged.base.bell import Bell
from edged.errors import EdgedError
from edged.outputs.mqtt import refusals
from edged.outputs.mqtt.client import OversizedFrameError, Received
from edged.outputs.mqtt.connection import Connection, HungUpError, Interest, Limits, Message
from edged.outputs.mqtt.pending import Pending
from edged.outputs.mqtt.refusals import Refusals, Request
from edged.outputs.mqtt.replay import Replay
from edged.outputs.mqtt.wills import Wills

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 20.0
STEADY_SECONDS = 10.0
CLOSE_SECONDS = 3.0
CONNECTING_CLOSE_SECONDS = 0.2
FLUSH_POLL_SECONDS = 0.05


class Device(Protocol):
    """What a link serves. It is called on the network thread."""

    def subscriptions(self) -> Mapping[str, Interest]:
        """The topics that are wanted now. It is asked again after each message."""

    def on_message(self, message: Received) -> None: ...

    def on_connect(self, limits: Limits) -> None:
        """The retained messages have been heard, and nothing has been sent yet."""

    def on_online(self) -> None:
        """The broker has dealt with `online`."""

    def on_sent(self, message: Message) -> float:
        """Returns the seconds to pause."""

    def on_disconnect(self) -> None: ...


class _RefusedError(Exception):
    """The broker hung up because of a request, and `Refusals` says which."""


def retry_delay(failures: int) -> float:
    """Doubles with each failure in a row. The jitter spreads out a fleet that fell together."""
    longest = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 16), LONGEST_RETRY_SECONDS)
    return random.uniform(longest / 2, longest)


class Link:
    """`connect` is given the will. `problem` says why there is no connection, or no will."""

    def __init__(
        self, connect: Callable[[Message], Connection], base: str, replay: Replay, device: Device
    ) -> None:
        self.connected = False
        self.problem: str | None = None
        self.refusals, self.wills = Refusals(), Wills(None)
        self._connect, self._replay, self._device = connect, replay, device
        self._status_topic = f"{base}status"
        self._pending = Pending(base)
        self._subscribed: set[str] = set()
        self._accepted = 0
        self._idle = self._owes_online = False
        self._hurry = self._abandoned = False
        self._closing = threading.Event()
        self._bell = Bell()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, message: Message) -> None:
        """The latest value of its topic, which each new connection sends again."""
        self._pending.put(message)
        self.nudge()

    def put_once(self, message: Message) -> None:
        """Send it on this connection or never."""
        self._pending.put_once(message)
        self.nudge()

    def clear(self, topic: str) -> None:
        """Have the broker forget the retained message of `topic`."""
        self._pending.forget(topic)
        self.put_once(Message(topic, b""))

    def resend(self, *, with_status: bool = False) -> None:
        self._pending.resend()
        self._owes_online |= with_status

    def nudge(self) -> None:
        self._bell.ring()

    def flush(self, patience_seconds: float, give_up: Callable[[], bool]) -> None:
        """Wait until all is sent, the broker fails for `patience_seconds`, or `give_up` says so."""
        self._hurry = True
        self.nudge()
        accepted, deadline = self._accepted, time.monotonic() + patience_seconds
        while self._pending or not self._idle or not self._replay.finished:
            waits_for_the_disk = self._idle and not self.refusals.problems
            if accepted != self._accepted or waits_for_the_disk:
                accepted, deadline = self._accepted, time.monotonic() + patience_seconds
            if time.monotonic() > deadline or give_up() or self._closing.is_set():
                break
            self._closing.wait(FLUSH_POLL_SECONDS)
        self._hurry = False

    def close(self) -> None:
        """Send the last values, `offline` and a moment's worth of events, and stop."""
        self._closing.set()
        self.nudge()
        self._thread.join(CONNECTING_CLOSE_SECONDS)
        if self.connected:
            self._thread.join(CLOSE_SECONDS)
        # A thread that is stuck on a silent broker ends by itself, and sends no more values.
        self._abandoned = True

    def _run(self) -> None:
        failures = 0
        with closing(self._bell):
            while not self._closing.is_set():
                started = time.monotonic()
                try:
                    with self._connect(Message(self._status_topic, b"offline")) as connection:
                        several = connection.limits.several_connections
                        self.wills = Wills(connection.another if several else None)
                        with closing(self.wills):
                            if not self._abandoned:
                                self._serve(connection)
                except Exception as error:  # Whatever went wrong, the next connection may work.
                    steady = self.connected and time.monotonic() - started > STEADY_SECONDS
                    if steady or isinstance(error, _RefusedError):
                        failures = 0
                    self._note(error)
                self.connected = self._idle = False
                self._device.on_disconnect()
                self._rest(retry_delay(failures))
                failures += 1

    def _note(self, error: Exception) -> None:
        if isinstance(error, OversizedFrameError):
            for topic in self._subscribed:
                if topic_matches_sub(topic, error.topic):
                    self.refusals.hung_up(Request("subscribe", topic), refusals.OVERSIZED)
            return
        if isinstance(error, _RefusedError):
            return
        if not isinstance(error, HungUpError):
            self.refusals.expire()
        expected = isinstance(error, EdgedError)
        problem = str(error) if expected else f"the connection failed ({type(error).__name__})."
        if problem != self.problem and not self._closing.is_set():
            log.warning("%s", problem, exc_info=not expected)
        self.problem = problem

    def _rest(self, seconds: float) -> None:
        started = time.monotonic()
        while not self._closing.is_set():
            limit = min(seconds, FIRST_RETRY_SECONDS) if self._hurry else seconds
            if (left := started + limit - time.monotonic()) <= 0:
                return
            self._bell.wait(left)

    def _serve(self, connection: Connection) -> None:
        self._begin(connection)
        while not self._closing.is_set():
            self._bell.clear()
            self._retry_refused()
            for topic in self.wills.tend():
                self._pending.retry(topic)
            self._listen(connection)
            if not (self._send_next(connection) or connection.received or self._closing.is_set()):
                self._idle = True
                connection.wait(self._replay.wait_seconds or refusals.RETRY_SECONDS, self._bell)
        deadline = time.monotonic() + CLOSE_SECONDS / 2
        while time.monotonic() < deadline and self._send_next(connection):
            pass
        self._send(connection, Message(self._status_topic, b"offline"))

    def _begin(self, connection: Connection) -> None:
        """`online` comes after the values, so that it never vouches for those of an earlier run."""
        self._pending.forget_once()
        self._subscribed = set()
        self.connected, self.problem = True, None
        log.info("Now connected to the broker.")
        if reason := connection.will_refused:
            self.problem = refusals.describe_will(reason, self._status_topic)
            log.warning("%s", self.problem)
        self._retry_refused()
        self._subscribe(connection)
        connection.sync()
        self._listen(connection)
        self._device.on_connect(connection.limits)
        self.resend(with_status=True)

    def _listen(self, connection: Connection) -> None:
        while connection.received:
            self._device.on_message(connection.received.popleft())
        self._subscribe(connection)

    def _subscribe(self, connection: Connection) -> None:
        wanted = self._device.subscriptions()
        for topic in self._subscribed - set(wanted):
            self._subscribed.remove(topic)
            connection.unsubscribe(topic)
        for topic, interest in wanted.items():
            request = Request("subscribe", topic)
            if topic in self._subscribed or self.refusals.holds(request):
                continue
            self._subscribed.add(topic)
            as_published = interest is Interest.COMMANDS
            ask = partial(connection.subscribe, topic, as_published=as_published)
            reason = self._blaming(request, ask)
            self.refusals.answered(request, None if interest is Interest.HELPFUL else reason)

    def _retry_refused(self) -> None:
        for request in self.refusals.take_due():
            action, topic = request
            if action == "subscribe":
                self._subscribed.discard(topic)
                wanted = topic in self._device.subscriptions()
            elif topic == self._status_topic:
                wanted = self._owes_online = True
            else:
                wanted = self._pending.retry(topic) or topic in self._replay.topics.values()
            if not wanted:
                self.refusals.answered(request, None)

    def _send_next(self, connection: Connection) -> bool:
        """False if there is nothing to send now."""
        if self._abandoned:
            return False
        self._idle = False
        if message := self._pending.take():
            self.wills.cover(message)
            if self._send(connection, message):
                self.wills.release(message)
                self._closing.wait(self._device.on_sent(message))
        elif self._owes_online:
            self._owes_online = False
            self._send(connection, Message(self._status_topic, b"online"))
            connection.sync()
            self._listen(connection)
            self._device.on_online()
        elif event := self._replay.take(lambda t: self.refusals.holds(Request("publish", t))):
            if self._send(connection, event.message):
                event.acknowledge()
        else:
            return False
        return True

    def _send(self, connection: Connection, message: Message) -> bool:
        """Whether the broker took it."""
        request = Request("publish", message.topic)
        if self.refusals.is_fatal(request):
            return False
        reason = self._blaming(request, partial(connection.send, message))
        self.refusals.answered(request, reason)
        self._accepted += reason is None
        return reason is None

    def _blaming(self, request: Request, ask: Callable[[], str | None]) -> str | None:
        try:
            return ask()
        except HungUpError as error:
            if self.refusals.hung_up(request, error.refusal):
                raise _RefusedError from error
            raise
