"""A station's output to the broker. Only `flush` and `close` wait for the network."""

import threading
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Protocol

import msgspec

from edged.base import messages
from edged.journal.outbox import Outbox
from edged.outputs.mqtt import discovery, login, refusals
from edged.outputs.mqtt.client import Received
from edged.outputs.mqtt.commands import CommandHandler, RemoteControl
from edged.outputs.mqtt.connection import Interest, Limits, Message
from edged.outputs.mqtt.link import Link
from edged.outputs.mqtt.negotiation import connect
from edged.outputs.mqtt.replay import Replay
from edged.outputs.mqtt.settings import MqttSettings
from edged.outputs.mqtt.topics import SURVEYED, Topics

NO_RETAIN = (
    "the broker retains no messages, so a subscriber learns the scene only from the next `state` "
    "or change."
)
NO_RETAIN_FOR_FLEET = "the broker retains no messages, so it cannot hold the fleet's models."
NO_ACKNOWLEDGEMENT = (
    "the broker allows only QoS 0, so it cannot report an event that it refuses, or keep one for "
    "an absent subscriber."
)
NO_SECOND_CONNECTION = (
    "the broker gives this login no second connection, so a crash sends no OFF for a sound that "
    "is ON. Take `offline` for its end."
)


class Follower(Protocol):
    """Follows topics outside the device's own, on the network thread: a fleet's releases."""

    @property
    def problem(self) -> str | None: ...

    def topics(self) -> Collection[str]:
        """Those that it wants now. It is asked again after each message, and every few seconds."""

    def receive(self, topic: str, payload: bytes | None) -> None:
        """`payload` is None if the message was too large to take in."""

    def on_disconnect(self) -> None: ...


class Delivery(msgspec.Struct, frozen=True, kw_only=True):
    """The publisher's part of health. `notes` are limits of the broker that are not faults."""

    broker: str
    connected: bool
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    backlog: int
    dropped_events: int


class Publisher:
    """Starts connecting at once. Raises `UsageError` if the login's files cannot be used.

    Live values come from `take`, and events from `outbox`. `on_command(name, arguments)` runs in
    the network thread, and only with `remote_control`. Its result, or the text of its `EdgedError`,
    is published as the reply.
    """

    def __init__(
        self,
        settings: MqttSettings,
        name: str,
        outbox: Outbox,
        on_command: CommandHandler | None = None,
        follower: Follower | None = None,
    ) -> None:
        login.check_files(settings)
        self._settings, self._outbox, self._follower = settings, outbox, follower
        self._base = base = f"{settings.prefix}/{name}/"
        self._subscriptions = {base + topic: Interest.HELPFUL for topic in SURVEYED}
        if settings.home_assistant:
            self._subscriptions[discovery.birth_topic(settings)] = Interest.NEEDED
        if settings.remote_control:
            self._subscriptions[f"{base}command/+"] = Interest.COMMANDS
        log_in = partial(connect, settings, settings.client_id_of(name))
        self._link = link = Link(log_in, base, Replay(outbox, base), self)
        self._lock = threading.Lock()
        self._topics = Topics(settings, name, link)
        self._control = RemoteControl(base, link, on_command) if settings.remote_control else None
        outbox.on_ready = link.nudge
        link.start()

    def take(self, message: messages.Message) -> None:
        if not isinstance(message, messages.Teaching):
            with self._lock:
                self._topics.take(message)
        elif self._control:
            self._control.show(message)

    def delivery(self) -> Delivery:
        limits = self._topics.limits
        return Delivery(
            broker=str(self._settings.address()),
            connected=self._link.connected,
            problems=tuple(filter(None, self._problems(limits))),
            notes=tuple(self._notes(limits)) if limits else (),
            backlog=self._outbox.backlog,
            dropped_events=self._outbox.dropped,
        )

    def flush(
        self, patience_seconds: float = 10.0, give_up: Callable[[], bool] = lambda: False
    ) -> bool:
        """Deliver what is pending, unless the broker stays away. True if no event is left."""
        self._link.flush(patience_seconds, give_up)
        return self._outbox.backlog == 0

    def close(self) -> None:
        """End all sounds, say `offline` and stop, within about 3 s. Undelivered events stay."""
        with self._lock:
            self._topics.end_sounds()
        self._link.close()

    def _problems(self, limits: Limits | None) -> Iterator[str | None]:
        yield from self._link.refusals.problems
        yield self._link.problem
        if self._control and self._topics.reads_back is False and not self._link.refusals.problems:
            yield refusals.describe_deafness(self._base)
        if self._follower:
            yield NO_RETAIN_FOR_FLEET if limits and not limits.retain else self._follower.problem

    def _notes(self, limits: Limits) -> Iterator[str]:
        yield from limit_notes(limits)
        if self._topics.has_sounds and not self._link.wills.available:
            yield NO_SECOND_CONNECTION

    # The rest is the link's `Device`, and runs on the network thread.

    def subscriptions(self) -> dict[str, Interest]:
        followed = self._follower.topics() if self._follower else ()
        return self._subscriptions | dict.fromkeys(followed, Interest.NEEDED)

    def on_message(self, message: Received) -> None:
        topic, payload, retained = message
        own = topic.removeprefix(self._base)
        if topic == discovery.birth_topic(self._settings):
            if payload == b"online" and not retained:
                limits = self._topics.limits
                self._link.resend(with_status=limits is not None and not limits.retain)
        elif self._follower and topic in self._follower.topics():
            self._follower.receive(topic, payload)
        elif own.startswith("command/"):
            self._topics.reads_back = True
            if self._control and not retained:
                self._control.obey(own.removeprefix("command/"), payload)
        elif payload is not None and own != topic:
            with self._lock:
                self._topics.on_own_message(own, payload, retained=retained)

    def on_connect(self, limits: Limits) -> None:
        with self._lock:
            self._topics.on_connect(limits)

    def on_online(self) -> None:
        with self._lock:
            self._topics.on_online()

    def on_sent(self, message: Message) -> float:
        with self._lock:
            return self._topics.on_sent(message)

    def on_disconnect(self) -> None:
        with self._lock:
            self._topics.limits = None
        if self._follower:
            self._follower.on_disconnect()


def limit_notes(limits: Limits) -> Iterator[str]:
    if not limits.retain:
        yield NO_RETAIN
    if not limits.qos:
        yield NO_ACKNOWLEDGEMENT
