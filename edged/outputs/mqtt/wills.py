"""Further connections that do nothing but hold a will, so that a crash turns each sound OFF.

MQTT gives a connection one will, and the device's own is `offline`.
"""

import logging
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from edged.errors import EdgedError
from edged.outputs.mqtt.connection import Connection, Message

log = logging.getLogger(__name__)

LINGER_SECONDS = 300.0
"""A connection outlasts its sound by this long, so that a conversation costs one login."""
REST_SECONDS = 600.0
"""After a failure none is opened for this long, so that not every message waits for another."""


class _Held(NamedTuple):
    connection: Connection
    needless_since: float | None = None


class Wills:
    """Used on the network thread, for as long as the device's own connection lasts.

    `log_in` opens a connection with the will that it is given. It is None for a broker that allows
    no second one.
    """

    def __init__(self, log_in: Callable[[Message], Connection] | None) -> None:
        self._log_in = log_in
        self._held: dict[str, _Held] = {}
        self._failed_at = -math.inf

    @property
    def available(self) -> bool:
        return self._log_in is not None and time.monotonic() - self._failed_at > REST_SECONDS

    def cover(self, message: Message) -> None:
        """Call before `message` is sent, so that there is no moment without its will."""
        if message.will is None:
            return
        if held := self._held.get(message.topic):
            self._held[message.topic] = _Held(held.connection)
        elif self._log_in and self.available:
            try:
                connection = self._log_in(Message(message.topic, message.will))
            except EdgedError as error:
                self._rest(error)
            else:
                self._held[message.topic] = _Held(connection)

    def release(self, message: Message) -> None:
        """Call when the broker has `message`. One without a will ends the need for one."""
        if message.will is None and (held := self._held.get(message.topic)):
            self._held[message.topic] = _Held(held.connection, time.monotonic())

    def tend(self) -> list[str]:
        """Keep the connections alive. Gives the topics whose will the broker has sent too soon."""
        broken = []
        for topic, (connection, needless_since) in list(self._held.items()):
            if needless_since and time.monotonic() - needless_since > LINGER_SECONDS:
                self._held.pop(topic).connection.close()
                continue
            try:
                connection.wait(0)
            except EdgedError as error:
                self._held.pop(topic).connection.drop()
                self._rest(error)
                broken.append(topic)
        return broken

    def close(self) -> None:
        """The broker sends the wills that are still needed."""
        while self._held:
            connection, needless_since = self._held.popitem()[1]
            if needless_since:
                connection.close()
            else:
                connection.drop()

    def _rest(self, error: EdgedError) -> None:
        log.debug("no connection holds a will for a sound: %s", error)
        self._failed_at = time.monotonic()
