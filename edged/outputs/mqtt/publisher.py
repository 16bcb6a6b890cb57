"""A device's topics. Any thread may publish, and only `flush` and `close` wait for the network."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt.client import MQTTMessage

from edged.base.labels import MAX_LENGTH, RESERVED
from edged.errors import EdgedError, UsageError
from edged.outputs.mqtt import discovery
from edged.outputs.mqtt.connection import Connection, Message
from edged.outputs.mqtt.link import Link
from edged.outputs.mqtt.outbox import Event, Outbox
from edged.outputs.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

OUTBOX_FILE = "outbox.sqlite3"
MAX_COMMAND_BYTES = 4096
READINGS_SECONDS = 60.0
DISCOVERY_PAUSE_SECONDS = 0.5
COMMANDS_WITH_LABEL = ("teach", "correct")

CommandHandler = Callable[[str, dict[str, Any]], object]


class Delivery(msgspec.Struct, frozen=True):
    """The publisher's own health. `reason` says why it is not connected."""

    broker: str
    connected: bool
    reason: str | None
    backlog: int
    dropped_events: int
    outbox_problem: str | None


class Publisher:
    """Starts connecting at once. Raises `UsageError` if the login's files cannot be used.

    `on_command(name, arguments)` runs in the network thread, and only with `remote_control`. Its
    result, or the text of its `EdgedError`, is published as the reply.
    """

    def __init__(
        self,
        settings: MqttSettings,
        name: str,
        state_dir: Path,
        on_command: CommandHandler | None = None,
    ) -> None:
        self._settings, self._name, self._on_command = settings, name, on_command
        self._base = f"{settings.prefix}/{name}/"
        self._device = discovery.device_id(settings.prefix, name)
        connect = partial(Connection, settings, self._device)
        connect().close()
        self._lock = threading.RLock()
        self._outbox = Outbox(state_dir / OUTBOX_FILE)
        self._labels: list[str] | None = None
        self._scene: str | None = None
        self._retained_scene: str | None = None
        self._config: Message | None = None
        self._known_options: set[str] = set()
        self._readings_scene, self._readings_at = None, -math.inf
        self._label = ""
        self._teaching: Mapping[str, object] = {}
        self._link = Link(
            connect,
            self._outbox,
            self._base,
            self._subscriptions(),
            self._on_message,
            self._on_sent,
        )
        if settings.remote_control:
            self.publish_teaching({"message": "Ready"})
            self._set_label("")
        self._link.start()

    def set_labels(self, labels: Iterable[str]) -> None:
        """Announce a model's labels. Call it before the first scene of each model."""
        with self._lock:
            self._labels = list(labels)
            self._announce()

    def record_change(
        self, time: str, scene: str, previous: str | None, previous_seconds: float | None
    ) -> Event:
        """Store an event durably, and set the retained scene. `time` is ISO 8601."""
        with self._lock:
            event = self._outbox.append(time, scene, previous, previous_seconds)
            self._scene = scene
            self._announce()
            self._link.put(Message(f"{self._base}scene", scene.encode()))
            return event

    def publish_state(self, state: object) -> None:
        """`state` is a dict, Struct or dataclass. Home Assistant gets a slower, rounded copy."""
        fields, now = msgspec.to_builtins(state), time.monotonic()
        self._link.put(self._json("state", fields, retain=False))
        due = fields["scene"] != self._readings_scene or now - self._readings_at >= READINGS_SECONDS
        if self._settings.home_assistant and due:
            self._readings_scene, self._readings_at = fields["scene"], now
            readings = {
                "confidence_percent": _whole(fields.get("confidence"), scale=100),
                "level_dbfs": _whole(fields.get("level_dbfs")),
            }
            self._link.put(self._json("readings", readings))

    def publish_health(self, health: object) -> None:
        """Home Assistant shows its `input.state` and `input.reason`."""
        self._link.put(self._json("health", health))

    def publish_teaching(self, status: Mapping[str, object]) -> None:
        """Home Assistant shows its `message`. Nothing is sent without `remote_control`."""
        if self._settings.remote_control:
            self._teaching = status
            self._link.put(self._json("teaching", status))

    def delivery(self) -> Delivery:
        link, outbox = self._link, self._outbox
        return Delivery(
            broker=str(self._settings.address()),
            connected=link.connected,
            reason=link.problem,
            backlog=outbox.backlog,
            dropped_events=outbox.dropped,
            outbox_problem=outbox.problem,
        )

    def flush(
        self, patience_seconds: float = 10.0, give_up: Callable[[], bool] = lambda: False
    ) -> bool:
        """Deliver what is pending, unless the broker stays away. True if no event is left."""
        self._link.flush(patience_seconds, give_up)
        return self._outbox.backlog == 0

    def close(self) -> None:
        """Say `offline` and stop, within about 3 s. Undelivered events stay in the outbox."""
        self._link.close()
        self._outbox.close()

    def _subscriptions(self) -> dict[str, bool]:
        topics = {f"{self._base}command/+": True} if self._settings.remote_control else {}
        if self._settings.home_assistant:
            topics |= {discovery.BIRTH_TOPIC: False, f"{self._base}scene": False}
            if not self._settings.remote_control:
                topics[f"{self._base}teaching"] = False
        return topics

    def _json(self, topic: str, content: object, *, retain: bool = True) -> Message:
        """What is not worth retaining goes at QoS 0, so it fills no absent subscriber's queue."""
        payload = msgspec.json.encode(_encodable(msgspec.to_builtins(content)))
        return Message(self._base + topic, payload, retain, qos=int(retain))

    def _describe(self) -> discovery.Config:
        # Home Assistant rejects a state that is not an option, so the last model's scene stays one
        # until the broker has its successor.
        scenes = [*(self._labels or ()), *RESERVED, self._scene, self._retained_scene]
        options = dict.fromkeys(filter(None, scenes))
        teaching = self._settings.remote_control
        return discovery.describe(self._device, self._name, self._base, options, teaching=teaching)

    def _config_message(self, config: discovery.Config) -> Message:
        return Message(discovery.config_topic(self._device), msgspec.json.encode(config))

    def _announce(self) -> None:
        if self._settings.home_assistant and self._labels is not None:
            config = self._config_message(self._describe())
            if config != self._config:
                self._config = config
                self._link.put(config)

    def _on_sent(self, message: Message) -> float:
        if message.topic == f"{self._base}scene":
            with self._lock:
                self._retained_scene = message.payload.decode()
                self._announce()
        elif message.topic == discovery.config_topic(self._device):
            # Home Assistant applies new options in a task, which a scene sent at once overtakes.
            options = set(msgspec.json.decode(message.payload)["components"]["scene"]["options"])
            added, self._known_options = options - self._known_options, options
            return DISCOVERY_PAUSE_SECONDS if added else 0
        return 0

    def _on_message(self, message: MQTTMessage) -> None:
        topic, payload = message.topic.removeprefix(self._base), bytes(message.payload)
        if topic.startswith("command/"):
            if not message.retain:
                self._obey(topic.removeprefix("command/"), payload)
        elif len(payload) > MAX_COMMAND_BYTES:
            return
        elif message.topic == discovery.BIRTH_TOPIC:
            if payload == b"online" and not message.retain:
                self._link.resend()
        elif topic == "scene" and message.retain:
            self._allow_for(payload.decode(errors="replace"))
        elif topic == "teaching" and payload:
            self._withdraw_controls()

    def _allow_for(self, retained_scene: str) -> None:
        """The broker tells of an earlier run's scene before any discovery is sent to it."""
        with self._lock:
            queued, self._retained_scene = self._config, retained_scene
            self._announce()
            if self._config != queued:
                self._link.resend()

    def _withdraw_controls(self) -> None:
        """Remove the entities of an earlier run that had `remote_control`."""
        with self._lock:
            config = self._describe()
            for key, control in discovery.controls(self._base).items():
                config["components"][key] = {"platform": control["platform"]}
            self._link.put_once(self._config_message(config))
            self._config = None
            self._announce()
        for topic in ("teaching", "label"):
            self._link.put(Message(self._base + topic, b""))

    def _obey(self, command: str, payload: bytes) -> None:
        try:
            if len(payload) > MAX_COMMAND_BYTES:
                raise UsageError(f"a command may hold {MAX_COMMAND_BYTES} bytes at most.")
            if command == "label":
                with suppress(UnicodeDecodeError):
                    self._set_label(payload.decode())
                return
            arguments = _arguments(payload)
            if command in COMMANDS_WITH_LABEL:
                arguments.setdefault("label", self._label)
            reply = {"result": self._on_command(command, arguments) if self._on_command else None}
        except EdgedError as error:
            reply = {"error": str(error)}
            self.publish_teaching({**self._teaching, "ok": False, "message": str(error)})
        except Exception:
            log.exception("the command %r failed", command)
            return
        self._link.put_once(self._json("reply", {"command": command, **reply}, retain=False))

    def _set_label(self, label: str) -> None:
        if len(label) <= MAX_LENGTH:
            self._label = label
            self._link.put(self._json("label", {"label": label}))


def _arguments(payload: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise UsageError(
            'a command is one JSON object, such as {"label": "cooking"}, or {} for no arguments.'
        ) from error


def _encodable(content: object) -> object:
    """Escapes the stray bytes of a file name that is not UTF-8, which JSON cannot hold."""
    match content:
        case str():
            return content.encode(errors="backslashreplace").decode()
        case dict():
            return {key: _encodable(value) for key, value in content.items()}
        case list() | tuple():
            return [_encodable(item) for item in content]
    return content


def _whole(value: float | None, scale: int = 1) -> int | None:
    return round(value * scale) if value is not None and math.isfinite(value) else None
