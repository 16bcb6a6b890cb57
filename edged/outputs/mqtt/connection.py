"""One connection to the broker, from login to loss, driven by the thread that opened it.

A paho client is never used for a second connection, nor given a message while offline. Its own
queue and its resending, which reorder messages, therefore never come into play.
"""

import secrets
import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edged.errors import EdgedError, UsageError
from edged.outputs.mqtt.settings import MqttSettings

KEEPALIVE_SECONDS = 30
ANSWER_SECONDS = 10.0
MAX_PASSWORD_BYTES = 65535
MAX_PACKET_BYTES = 1 << 16
"""An MQTT 5 broker keeps larger messages to itself, so they cannot fill the device's memory."""
MQTT_5 = MQTTProtocolVersion.MQTTv5
_OLD_BROKER = "Unsupported protocol version"


class BrokerError(EdgedError):
    """The broker is out of reach, refuses the login or has stopped answering."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = True
    qos: int = 1


class Connection:
    """Making one reads the password and certificates. Nothing is sent until `open`.

    With `remote_control` it speaks MQTT 5 where the broker does, because 3.1.1 hides the retain
    flag of a command from those who are already subscribed.
    """

    def __init__(self, settings: MqttSettings, client_id: str, will: Message | None = None) -> None:
        self._settings, self._address = settings, settings.address()
        self._client_id, self._will = client_id, will
        self.received: list[MQTTMessage] = []
        self._prepare(MQTT_5 if settings.remote_control else MQTTProtocolVersion.MQTTv311)

    def _prepare(self, protocol: MQTTProtocolVersion) -> None:
        settings, address, will = self._settings, self._address, self._will
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            protocol=protocol,
            transport="websockets" if address.websocket else "tcp",
            reconnect_on_failure=False,
        )
        username = address.username or settings.username
        password = address.password or settings.password or _read_password(settings.password_file)
        if password and not username:
            raise UsageError("mqtt.username: a password needs a user name. Set one.")
        if username:
            client.username_pw_set(username, password or None)  # type: ignore[arg-type]
        if address.tls:
            client.tls_set_context(_tls_context(settings))
        if address.websocket:
            client.ws_set_options(address.path or "/mqtt")
        if will:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        self._login: ReasonCode | None = None
        client.on_connect = self._on_connect
        client.on_message = lambda _client, _data, message: self.received.append(message)

    @property
    def speaks_5(self) -> bool:
        return self._client.protocol == MQTT_5

    def open(self, *, spoke_5: bool = False) -> None:
        """Connect and log in, or raise `BrokerError`. `spoke_5` if this broker has done so."""
        address, limits = self._address, None
        if self.speaks_5:
            limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            limits.MaximumPacketSize = MAX_PACKET_BYTES
        try:
            self._client.connect(address.host, address.port, KEEPALIVE_SECONDS, properties=limits)
        except OSError as error:
            raise BrokerError(f"cannot reach the broker {address}: {_explain(error)}") from error
        try:
            self._await(self._client.is_connected)
        except BrokerError:
            # A broker without MQTT 5 should say so, but some hang up or say nothing.
            silent = self._login is None and not spoke_5
            if not (self.speaks_5 and (silent or str(self._login) == _OLD_BROKER)):
                raise
            self.close()
            self._prepare(MQTTProtocolVersion.MQTTv311)
            self.open()

    def subscribe(self, topic: str, *, as_published: bool) -> None:
        """`retain` marks a message stored earlier and, `as_published`, any sent with that flag."""
        if self.speaks_5:
            self._client.subscribe(topic, options=SubscribeOptions(retainAsPublished=as_published))
        else:
            self._client.subscribe(topic)

    def send(self, message: Message) -> None:
        """Return when the broker has acknowledged `message`, or at QoS 0 when it is written."""
        sent = self._client.publish(message.topic, message.payload, message.qos, message.retain)
        if sent.rc:
            raise self._lost()
        self._await(sent.is_published)

    def wait(self, seconds: float, wake: socket.socket | None = None) -> None:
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
        if not (hasattr(stream, "pending") and stream.pending()):
            poller.poll(1000 * max(0, min(seconds, KEEPALIVE_SECONDS / 3)))
        if client.loop_read() or client.loop_write() or client.loop_misc():
            raise self._lost()

    def disconnect(self) -> None:
        """Say goodbye, so that the broker discards the will."""
        self._client.disconnect()

    def close(self) -> None:
        if stream := self._client.socket():
            stream.close()
        # The callbacks make a cycle, which would keep the TLS context until a collection.
        self._client.on_connect = self._client.on_message = None

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, code: Any, _extra: Any) -> None:
        self._login = code

    def _await(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + ANSWER_SECONDS
        while not done():
            if (left := deadline - time.monotonic()) <= 0:
                raise BrokerError(
                    f"the broker {self._address} gave no answer in {ANSWER_SECONDS:.0f} s. "
                    "Check that it is running and that the port is its MQTT port."
                )
            self.wait(left)

    def _lost(self) -> BrokerError:
        if self._login is None:
            wants = "a client certificate (mqtt.cert_file)" if self._address.tls else "TLS"
            why = f"hung up before the login. Check the port, and whether it wants {wants}"
        elif self._login.is_failure:
            why = f"refused the login ({self._login}). Check mqtt.username and the password"
        else:
            why = "hung up or fell silent. If it keeps doing so, look for a device of the same name"
        return BrokerError(f"the broker {self._address} {why}.")


def check_login(settings: MqttSettings) -> str:
    """Log in and out, and return the broker's address. Raises `EdgedError` with the fix.

    It has a client id of its own and no will, and publishes nothing, so a daemon is not disturbed.
    """
    with closing(Connection(settings, f"edged-check-{secrets.token_hex(4)}")) as connection:
        connection.open()
        connection.disconnect()
    return str(settings.address())


def _read_password(path: str | None) -> bytes:
    if not path:
        return b""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_PASSWORD_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"mqtt.password_file: cannot read {path}: {error.strerror}. "
            "Check the path, and that the daemon's user may read it."
        ) from error
    password = content.removeprefix(b"\xef\xbb\xbf").strip(b"\r\n")
    if len(content) > MAX_PASSWORD_BYTES or b"\n" in password or b"\0" in password:
        raise UsageError(
            f"mqtt.password_file: {path} must hold only the password, as one line of UTF-8."
        )
    return password


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    files = f"mqtt.ca_file: cannot load {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        # Python 3.13's strict mode refuses the usual home-made CA, which names no key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.cert_file:
            key = settings.key_file or settings.cert_file
            files = f"mqtt.cert_file: cannot load {settings.cert_file} with the key in {key}"
            context.load_cert_chain(settings.cert_file, key, password="")
    except OSError as error:
        raise UsageError(
            f"{files}: {error.strerror}. Give readable PEM files, without a passphrase."
        ) from error
    return context


def _explain(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). Set mqtt.ca_file for a "
            "private CA, use the host name that is in the certificate, and check the clock."
        )
    if isinstance(error, ssl.SSLError):
        return (
            f"TLS failed ({error.reason or 'no handshake'}). Check that this is its TLS port, "
            "and whether it wants a client certificate (mqtt.cert_file)."
        )
    if isinstance(error, ConnectionResetError):
        return "it hung up. Check whether this port speaks TLS, WebSocket or plain MQTT."
    if isinstance(error, WebsocketConnectionError):
        return "it refused the WebSocket. Check the port and the path in mqtt.url."
    return (
        f"{error.strerror or error}. Check that it is running, and the host and port in mqtt.url."
    )
