"""A paho client that keeps the broker's answers, and does three things that paho has no API for.

It skips an oversized message without holding it, pings on request, and never completes a QoS 2
publish. All use of paho's private members is in this file.
"""

from collections import deque
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

MAX_PACKET_BYTES = 1 << 18
"""The most that is taken in. An MQTT 5 broker is told so, and keeps larger messages to itself."""

FIRST_FAILURE_CODE = 0x80
_LENGTH_BYTES = _PACKET_ID_BYTES = 2


class Received(NamedTuple):
    """`payload` is None if the message was too large to take in."""

    topic: str
    payload: bytes | None
    retain: bool


class OversizedFrameError(Exception):
    """paho holds a whole WebSocket frame in memory, so only hanging up avoids a large one."""

    def __init__(self, topic: str) -> None:
        self.topic = topic


class RecordingClient(Client):
    """`answers` holds, by packet id, None for success or the broker's reason for a refusal."""

    def __init__(self, client_id: str, *, mqtt_5: bool, websocket: bool) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5 if mqtt_5 else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if websocket else "tcp",
            reconnect_on_failure=False,
        )
        self.login: ReasonCode | None = None
        self.announced: Any = None
        self.farewell: ReasonCode | None = None
        self.answers: dict[int, str | None] = {}
        self.received: deque[Received] = deque()
        self.unanswered_pings = 0
        self._skipped_topic: str | None = None
        # The callbacks are given the client, so they need not keep it alive in a cycle.
        self.on_connect, self.on_disconnect = _on_connect, _on_disconnect
        self.on_subscribe, self.on_message = _on_subscribe, _on_message

    def ping(self) -> None:
        self._send_pingreq()

    def _send_pingreq(self) -> MQTTErrorCode:
        self.unanswered_pings += 1
        return super()._send_pingreq()

    def _handle_pingresp(self) -> MQTTErrorCode:
        self.unanswered_pings = max(self.unanswered_pings - 1, 0)
        return super()._handle_pingresp()

    def _handle_pubackcomp(self, cmd: Any) -> MQTTErrorCode:
        self._record_answer()
        # Mosquitto answers with codes that paho does not allow here, so paho gets only the id.
        self._in_packet["packet"] = self._in_packet["packet"][:_PACKET_ID_BYTES]
        self._in_packet["remaining_length"] = _PACKET_ID_BYTES
        return super()._handle_pubackcomp(cmd)

    def _handle_pubrec(self) -> MQTTErrorCode:
        """No PUBREL follows: QoS 2 serves only to ask whether a publish would be allowed."""
        self._record_answer()
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _record_answer(self) -> None:
        packet = self._in_packet["packet"]
        code = packet[_PACKET_ID_BYTES] if len(packet) > _PACKET_ID_BYTES else 0
        refusal = _reason(code) if code >= FIRST_FAILURE_CODE else None
        self.answers[int.from_bytes(packet[:_PACKET_ID_BYTES])] = refusal

    def _sock_recv(self, bufsize: int) -> bytes:
        packet = self._in_packet["packet"]
        if len(packet) > MAX_PACKET_BYTES:
            if self._skipped_topic is None:
                end = _LENGTH_BYTES + int.from_bytes(packet[:_LENGTH_BYTES])
                self._skipped_topic = packet[_LENGTH_BYTES:end].decode(errors="replace")
            if self.transport == "websockets":
                raise OversizedFrameError(self._skipped_topic)
            packet.clear()
        return super()._sock_recv(min(bufsize, MAX_PACKET_BYTES))

    def _handle_publish(self) -> MQTTErrorCode:
        if self._skipped_topic is None:
            return super()._handle_publish()
        # Subscriptions are at QoS 0, so the broker expects no acknowledgement.
        retain = bool(self._in_packet["command"] & 1)
        self.received.append(Received(self._skipped_topic, None, retain))
        self._skipped_topic = None
        return MQTTErrorCode.MQTT_ERR_SUCCESS


def _reason(code: int) -> str:
    for packet_type in (PacketTypes.PUBACK, PacketTypes.DISCONNECT):
        try:
            return str(ReasonCode(packet_type, identifier=code))
        except (KeyError, ValueError):
            continue
    return f"code {code}"


def _on_connect(client: Any, _data: Any, _flags: Any, code: ReasonCode, properties: Any) -> None:
    client.login, client.announced = code, properties


def _on_disconnect(client: Any, _data: Any, flags: Any, code: ReasonCode, _properties: Any) -> None:
    if flags.is_disconnect_packet_from_server and code.is_failure:
        client.farewell = code


def _on_subscribe(client: Any, _data: Any, packet_id: int, codes: Any, _properties: Any) -> None:
    client.answers[packet_id] = str(codes[0]) if codes[0].is_failure else None


def _on_message(client: Any, _data: Any, message: MQTTMessage) -> None:
    client.received.append(Received(message.topic, bytes(message.payload), bool(message.retain)))
