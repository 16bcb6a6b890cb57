"""One connection to the broker, from login to loss, driven by the thread that opened it.

A paho client is never used for a second connection, nor given a message while offline. Its own
queue and its resending, which reorder messages, therefore never come into play.
"""

import hashlib
import select
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from edged.base.bell import Bell
from edged.errors import EdgedError
from edged.outputs.mqtt.client import MAX_PACKET_BYTES, RecordingClient
from edged.outputs.mqtt.login import explain, read_login
from edged.outputs.mqtt.settings import MqttSettings

KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 10.0
PROTOCOL_MAX_BYTES = 1 << 28
PUBLISH_OVERHEAD_BYTES = 10
"""The most that a PUBLISH adds to its topic and payload: type, lengths, id and no properties."""

_WAKES_PER_KEEPALIVE = 3
_SUFFIX_LENGTH = 8


class BrokerError(EdgedError):
    """The broker is out of reach, refuses the login or has stopped answering."""


class HungUpError(BrokerError):
    """The broker was reached, and closed the connection."""

    refusal: str | None = None
    """Its reason for refusing the message that it hung up on, if it gave one."""


class NoAnswerError(BrokerError):
    """The broker was reached, and says nothing."""


class LoginRefusedError(BrokerError):
    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Message(NamedTuple):
    """`abridged`, given a number of bytes, makes a payload for a broker that takes no more.

    `will` is what the broker should put in its place if the device dies.
    """

    topic: str
    payload: bytes
    retain: bool = True
    qos: int = 1
    abridged: Callable[[int], bytes] | None = None
    will: bytes | None = None


class Interest(Enum):
    """Why a topic is subscribed to."""

    COMMANDS = auto()
    """Its messages keep their sender's retain flag."""
    NEEDED = auto()
    HELPFUL = auto()
    """A refusal is no problem."""


class Limits(NamedTuple):
    """What a broker says of itself. One without MQTT 5 says nothing."""

    mqtt_5: bool
    packet_bytes: int = PROTOCOL_MAX_BYTES
    qos: int = 2
    retain: bool = True
    keepalive_seconds: int | None = None
    several_connections: bool = False
    """Whether a second connection with the same login is known to leave the first alone."""

    def room(self, topic: str) -> int:
        """The largest payload that can be sent to `topic`."""
        return self.packet_bytes - len(topic.encode()) - PUBLISH_OVERHEAD_BYTES


class Connection:
    """Making one logs in, or raises `EdgedError`. With `limits` None it asks the broker for them.

    Leaving its `with` block says goodbye, unless an error ends it: the broker then sends the will.
    """

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        limits: Limits | None,
        will: Message | None = None,
    ) -> None:
        self.will_refused: str | None = None
        self._heard_at = 0.0
        self.limits = limits or Limits(mqtt_5=True)
        self._settings, self._address, self._client_id = settings, settings.address(), client_id
        self._keepalive = self.limits.keepalive_seconds or KEEPALIVE_SECONDS
        self._client = client = self._make_client(settings, will)
        self.received = client.received
        properties = None
        # A greeting is bare, so that a broker without MQTT 5 can read it far enough to refuse it.
        if limits and limits.mqtt_5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = MAX_PACKET_BYTES
        address = self._address
        try:
            client.connect(address.host, address.port, self._keepalive, properties=properties)
        except OSError as error:
            raise BrokerError(f"cannot reach the broker {address}: {explain(error)}") from error
        try:
            self._await(client.is_connected)
        except BrokerError:
            self.drop()
            raise
        if limits is None:
            self.limits = _announced_limits(client.announced)

    def _make_client(self, settings: MqttSettings, will: Message | None) -> RecordingClient:
        address, limits, login = self._address, self.limits, read_login(settings)
        client = RecordingClient(self._client_id, mqtt_5=limits.mqtt_5, websocket=address.websocket)
        if login.username:
            client.username_pw_set(login.username, login.password)  # type: ignore[arg-type]
        if login.tls:
            client.tls_set_context(login.tls)
        if address.websocket:
            client.ws_set_options(address.path or "/mqtt")
        if will:
            qos, retain = min(will.qos, limits.qos), will.retain and limits.retain
            client.will_set(will.topic, will.payload, qos, retain)
        return client

    def subscribe(self, topic: str, *, as_published: bool = False) -> str | None:
        """Returns the broker's reason if it refuses.

        A received message has `retain` if it was stored earlier and, `as_published`, also if it
        was just sent with that flag. Only MQTT 5 can tell the latter.
        """
        if self.limits.mqtt_5:
            options = SubscribeOptions(retainAsPublished=as_published)
            return self._answer(self._client.subscribe(topic, options=options)[1])
        return self._answer(self._client.subscribe(topic)[1])

    def unsubscribe(self, topic: str) -> None:
        self._client.unsubscribe(topic)

    def send(self, message: Message) -> str | None:
        """Send it within the broker's limits. Returns None once the broker has it, or why not."""
        limits, payload = self.limits, message.payload
        room = limits.room(message.topic)
        if len(payload) > room and message.abridged:
            payload = message.abridged(room)
        if len(payload) > room:
            return f"over its limit of {limits.packet_bytes} bytes"
        qos = min(message.qos, limits.qos)
        sent = self._client.publish(message.topic, payload, qos, message.retain and limits.retain)
        if sent.rc:
            raise self._lost()
        try:
            # At QoS 0, a ping shows that the broker has read it. After a refusal, a ping shows
            # whether the broker has hung up as well.
            if qos:
                self._await(lambda: sent.mid in self._client.answers)
            if not qos or self._client.answers[sent.mid]:
                self.sync()
        except HungUpError as error:
            error.refusal = self._client.answers.get(sent.mid)
            raise
        return self._client.answers.pop(sent.mid, None)

    def sync(self) -> None:
        """Return when the broker has dealt with all that was sent before."""
        self._client.ping()
        self._await(lambda: not self._client.unanswered_pings)

    def wait(self, seconds: float, wake: Bell | None = None) -> None:
        """Sleep until the broker or `wake` stirs, and do the reading, writing and pinging due."""
        client = self._client
        stream: Any = client.socket()
        if stream is None:
            raise self._lost()
        poller = select.poll()
        poller.register(stream, select.POLLIN | (select.POLLOUT if client.want_write() else 0))
        if wake:
            poller.register(wake, select.POLLIN)
        # TLS may hold decrypted bytes that the socket no longer shows.
        buffered = hasattr(stream, "pending") and stream.pending()
        seconds = max(0, min(seconds, self._keepalive / _WAKES_PER_KEEPALIVE))
        if buffered or stream.fileno() in dict(poller.poll(1000 * seconds)):
            self._heard_at = time.monotonic()
        if client.loop_read() or client.loop_write() or client.loop_misc():
            raise self._lost()

    def another(self, will: Message | None) -> "Connection":
        """A further connection with the same login, and a client id that depends on `will`."""
        suffix = hashlib.sha256(will.topic.encode() if will else b"").hexdigest()[:_SUFFIX_LENGTH]
        return Connection(self._settings, f"{self._client_id}_{suffix}", self.limits, will)

    def close(self) -> None:
        """Say goodbye, so that the broker discards the will."""
        self._client.disconnect()
        self.drop()

    def drop(self) -> None:
        if stream := self._client.socket():
            stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            self.drop()
        else:
            self.close()

    def _answer(self, packet_id: int | None) -> str | None:
        if packet_id is None:
            raise self._lost()
        self._await(lambda: packet_id in self._client.answers)
        return self._client.answers.pop(packet_id)

    def _await(self, done: Callable[[], bool]) -> None:
        """Only silence runs out the time: the answer may be behind a large message."""
        self._heard_at = time.monotonic()
        while not done():
            if (left := self._heard_at + ANSWER_SECONDS - time.monotonic()) <= 0:
                raise NoAnswerError(
                    f"the broker {self._address} gave no answer in {ANSWER_SECONDS:.0f} s. "
                    "Check that it is running and that the port is its MQTT port."
                )
            self.wait(left)

    def _lost(self) -> BrokerError:
        broker, client = f"the broker {self._address}", self._client
        if client.login is None:
            wants = "a client certificate (mqtt.cert_file)" if self._address.tls else "TLS"
            return HungUpError(
                f"{broker} hung up before the login. Check the port, whether it wants {wants}, "
                f'and whether it allows the client id "{self._client_id}" (mqtt.client_id).'
            )
        if client.login.is_failure:
            reason = str(client.login)
            message = f"{broker} refused the login ({reason}). {self._advice(reason)}"
            return LoginRefusedError(message, reason)
        if client.farewell is not None and str(client.farewell) != "Session taken over":
            return HungUpError(f"{broker} hung up ({client.farewell}).")
        return HungUpError(
            f"{broker} hung up or fell silent. If it keeps doing so, look for another device or "
            "input with the same name or client id, or with the same user name if the broker "
            "takes that for the client id."
        )

    def _advice(self, reason: str) -> str:
        client_id = f'whether it allows the client id "{self._client_id}" (mqtt.client_id)'
        return {
            "Bad user name or password": "Check mqtt.username and the password.",
            "Client identifier not valid": f"Check {client_id}.",
            "Not authorized": f"Check mqtt.username and the password, and {client_id}.",
        }.get(reason, "The broker's log may say more.")


def _announced_limits(properties: Any) -> Limits:
    return Limits(
        mqtt_5=True,
        packet_bytes=getattr(properties, "MaximumPacketSize", PROTOCOL_MAX_BYTES),
        qos=getattr(properties, "MaximumQoS", 2),
        retain=bool(getattr(properties, "RetainAvailable", True)),
        keepalive_seconds=getattr(properties, "ServerKeepAlive", None),
    )
