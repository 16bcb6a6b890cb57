"""The integrator's connection to the broker, for the `edged fleet` commands."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edged.errors import EdgedError
from edged.outputs.mqtt import refusals
from edged.outputs.mqtt.client import Received
from edged.outputs.mqtt.connection import Connection, HungUpError, Message
from edged.outputs.mqtt.negotiation import connect
from edged.outputs.mqtt.settings import MqttSettings

QUIET_SECONDS = 0.3
"""MQTT does not say when the retained messages are over. A pause this long is taken for that."""


class Desk:
    def __init__(self, settings: MqttSettings, connection: Connection) -> None:
        self.prefix, self.address = settings.prefix, str(settings.address())
        self.limits, self._connection = connection.limits, connection

    def send(self, message: Message) -> None:
        try:
            reason = self._connection.send(message)
        except HungUpError as error:
            reason = error.refusal or "it hung up"
        if reason:
            raise EdgedError(refusals.describe("publish", reason, [message.topic]))

    def subscribe(self, topic: str) -> None:
        if reason := self._connection.subscribe(topic):
            raise EdgedError(refusals.describe("subscribe", reason, [topic]))
        self._connection.sync()

    def hear(self, seconds: float, wanted: Callable[[Received], bool]) -> Iterator[Received]:
        """The wanted messages, until none has come for `seconds`. Others are dropped."""
        connection, deadline = self._connection, time.monotonic() + seconds
        while connection.received or (left := deadline - time.monotonic()) > 0:
            if not connection.received:
                connection.wait(left)
            elif wanted(message := connection.received.popleft()):
                yield message
                deadline = time.monotonic() + seconds

    def retained(self, topic: str) -> bytes | None:
        self.subscribe(topic)
        found = next(self.hear(QUIET_SECONDS, lambda message: message.topic == topic), None)
        self._connection.unsubscribe(topic)
        return found.payload if found else None

    def listen(self, seconds: float) -> list[Received]:
        """All that comes within `seconds`, and for as long as retained messages keep coming."""
        connection, heard = self._connection, []
        deadline = time.monotonic() + max(seconds, QUIET_SECONDS)
        while connection.received or (left := deadline - time.monotonic()) > 0:
            if not connection.received:
                connection.wait(left)
                continue
            heard.append(connection.received.popleft())
            if heard[-1].retain:
                deadline = max(deadline, time.monotonic() + QUIET_SECONDS)
        return heard


@contextmanager
def open_desk(settings: MqttSettings) -> Iterator[Desk]:
    """Its client id is its own, so it ends no device's connection."""
    client_id = f"{settings.client_id or 'edged_fleet'}-{secrets.token_hex(4)}"
    with connect(settings, client_id) as connection:
        yield Desk(settings, connection)
