"""Whether a broker gives a device all that it needs, found out without disturbing anyone.

Rights to publish are tested with QoS 2 messages that are never released. An MQTT 5 broker says at
once whether it would take one, and Mosquitto passes it on only after the release. Other brokers
may pass it on at once, so the real topics are tried only after a trial on a spare one.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from edged.base.messages import Health, Vocabulary
from edged.errors import EdgedError
from edged.outputs.mqtt import discovery, entities, refusals
from edged.outputs.mqtt.connection import Connection, HungUpError, Limits, Message
from edged.outputs.mqtt.negotiation import connect
from edged.outputs.mqtt.publisher import NO_RETAIN_FOR_FLEET, limit_notes
from edged.outputs.mqtt.settings import MqttSettings

MIN_PACKET_BYTES = 1024
"""Events and health fit in this, and everything else can be cut down or split to fit."""

SPARE_TOPIC = "check"
ECHO_SECONDS = 3.0


class Check(NamedTuple):
    ok: bool
    text: str


def check_broker(
    settings: MqttSettings,
    name: str,
    running: Health | None = None,
    fleet_topics: Sequence[str] = (),
) -> list[Check]:
    """`running` is the health of the daemon that these settings belong to, if one runs."""
    address = str(settings.address())
    if running and running.broker and running.broker.url == address:
        # Some brokers allow one connection for each user name, so any login could end the daemon's.
        return _ask_the_daemon(address, running)
    client_id = settings.client_id_of(name)
    # A daemon that is not known here may hold the real client id, so another is tried first.
    trial = _Trial(settings, name, f"{client_id}-check", fleet_topics)
    checks = trial.run()
    if all(check.ok for check in checks) or trial.device_is_online:
        return checks
    return _Trial(settings, name, client_id, fleet_topics).run()


def _ask_the_daemon(address: str, health: Health) -> list[Check]:
    assert health.broker
    if problems := [problem for problem in health.problems if "the broker" in problem]:
        return [Check(False, f"the running daemon says: {problem}") for problem in problems]
    if not health.broker.connected:
        return [Check(False, f"the running daemon is not connected to {address}.")]
    return [Check(True, f"the running daemon is connected to {address}, which refuses it nothing")]


class _Trial:
    def __init__(
        self, settings: MqttSettings, name: str, client_id: str, fleet_topics: Sequence[str]
    ) -> None:
        self._settings, self._name, self._client_id = settings, name, client_id
        self._base, self._fleet_topics = f"{settings.prefix}/{name}/", fleet_topics
        self.device_is_online = False

    def run(self) -> list[Check]:
        try:
            return list(self._checks())
        except EdgedError as error:
            return [Check(False, str(error))]

    def _checks(self) -> Iterator[Check]:
        will = Message(f"{self._base}status", b"offline")
        with connect(self._settings, self._client_id, will) as connection:
            limits, will_refused = connection.limits, connection.will_refused
        self._open = partial(Connection, self._settings, self._client_id, limits)
        problems = [*self._read_problems(), *self._write_problems(limits)]
        if self._settings.remote_control and not problems and self._is_deaf():
            problems.append(refusals.describe_deafness(self._base))
        if will_refused:
            problems.append(refusals.describe_will(will_refused, will.topic))
        if limits.packet_bytes < MIN_PACKET_BYTES:
            problems.append(
                f"the broker takes packets of up to {limits.packet_bytes} bytes, and edged needs "
                f"{MIN_PACKET_BYTES}. Raise its limit (max_packet_size in Mosquitto)."
            )
        if self._fleet_topics and not limits.retain:
            problems.append(NO_RETAIN_FOR_FLEET)
        yield from (Check(False, problem) for problem in problems)
        if not problems:
            yield Check(True, f"{self._settings.address()} {self._what_was_shown(limits)}")
        yield from (Check(True, note) for note in limit_notes(limits))

    def _read_problems(self) -> Iterator[str]:
        topics = list(self._fleet_topics)
        if self._settings.home_assistant:
            topics.append(discovery.birth_topic(self._settings))
        if self._settings.remote_control:
            topics.append(f"{self._base}command/+")
        status = f"{self._base}status"
        with self._open() as connection:
            connection.subscribe(status)
            connection.sync()
            self.device_is_online = (status, b"online", True) in connection.received
            for topic in topics:
                try:
                    if reason := connection.subscribe(topic):
                        yield refusals.describe("subscribe", reason, [topic])
                except HungUpError:
                    yield refusals.describe("subscribe", refusals.HANGS_UP, [topic])
                    return

    def _write_problems(self, limits: Limits) -> Iterator[str]:
        refused = defaultdict(list)
        spare = self._base + SPARE_TOPIC
        size = min(self._largest_message(limits), limits.room(spare))
        can_ask = limits.mqtt_5 and limits.qos == 2
        holds_back = self._holds_back(spare) if can_ask else False
        if holds_back is False:
            # Empty and retained, it needs the daemon's rights, and leaves nothing behind.
            probes = [Message(spare, b""), Message(spare, b" " * size, retain=False)]
        else:
            topics = self._own_topics()
            if holds_back and self._settings.home_assistant:
                # If it did get through, an empty message there would remove the device.
                topics.append(self._discovery(limits)[0].topic)
            probes = [Message(topic, b"", retain=False, qos=2) for topic in topics]
            if holds_back:
                probes.append(Message(spare, b" " * size, retain=False, qos=2))
        for probe in probes:
            # A message that is never released takes up one of a connection's few places.
            try:
                with self._open() as connection:
                    reason = connection.send(probe)
            except HungUpError as error:
                reason = error.refusal or refusals.HANGS_UP
            if reason and not (probe.payload and reason in refused):
                size_note = f" of {size} bytes" if probe.payload else ""
                named = f"{self._base}#{size_note}" if probe.topic == spare else probe.topic
                refused[reason].append(named)
        for reason, topics in refused.items():
            yield refusals.describe("publish", reason, topics)

    def _is_deaf(self) -> bool:
        """Mosquitto's access list grants any subscription, and then passes nothing on."""
        spare, deadline = self._base + SPARE_TOPIC, time.monotonic() + ECHO_SECONDS
        with suppress(HungUpError), self._open() as connection:
            if connection.subscribe(spare) or connection.send(Message(spare, b"", retain=False)):
                return False
            connection.sync()
            while not connection.received and (left := deadline - time.monotonic()) > 0:
                connection.wait(left)
            return not connection.received
        return False

    def _holds_back(self, spare: str) -> bool | None:
        """Whether an unreleased message stays with the broker. None if that cannot be seen."""
        heard = []
        with suppress(HungUpError), self._open() as connection:
            connection.subscribe(spare)
            connection.send(Message(spare, b"unreleased", retain=False, qos=2))
            connection.send(Message(spare, b"released", retain=False, qos=0))
            connection.sync()
            heard = [message.payload for message in connection.received]
        return b"unreleased" not in heard if heard else None

    def _own_topics(self) -> list[str]:
        topics = ["event", "scene", "status", "state", "health", "sound_event", "levels"]
        topics.append(entities.sound_topic("loud"))
        if self._settings.home_assistant:
            topics += ["readings", *entities.METER_TOPICS.values()]
        if self._settings.remote_control:
            topics += ["reply", "teaching", "label"]
        return [self._base + topic for topic in topics]

    def _largest_message(self, limits: Limits) -> int:
        """A broker may have a limit that it does not announce."""
        discovered = self._discovery(limits) if self._settings.home_assistant else []
        return max([MIN_PACKET_BYTES, *(len(message.payload) for message in discovered)])

    def _discovery(self, limits: Limits) -> list[Message]:
        description = discovery.Description(self._settings, self._name)
        usual = Vocabulary(labels=(), sounds=tuple(entities.SOUND_ICONS), level_unit="dBFS")
        return list(description.messages(description.entities(usual), limits).values())

    def _what_was_shown(self, limits: Limits) -> str:
        if limits.mqtt_5 and limits.qos:
            return f"accepts the login, the will, the subscriptions and messages under {self._base}"
        return (
            "accepts the login, the will and the subscriptions. Without MQTT 5 and QoS 1 it cannot "
            "say whether its access list allows the messages"
        )
