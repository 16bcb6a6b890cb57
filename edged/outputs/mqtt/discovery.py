"""What Home Assistant is told about a device: one retained message that lists its entities.

If the broker takes no packet that large, each entity gets a message of its own. The retained topic
`discovery` then says so, which lets a later run clear those messages.
"""

from collections.abc import Collection, Iterable

import msgspec

from edged import __version__
from edged.base.labels import RESERVED
from edged.base.messages import Vocabulary
from edged.outputs.mqtt import entities
from edged.outputs.mqtt.connection import Limits, Message
from edged.outputs.mqtt.entities import Entities
from edged.outputs.mqtt.link import Link
from edged.outputs.mqtt.settings import MqttSettings

SETTLE_SECONDS = 0.5
"""Home Assistant applies new options and removals in tasks, which the next message can overtake."""

SPLIT_TOPIC = "discovery"


def birth_topic(settings: MqttSettings) -> str:
    return f"{settings.discovery_prefix}/status"


class Description:
    """Makes the discovery messages of one device."""

    def __init__(self, settings: MqttSettings, name: str) -> None:
        self._name, self._device = name, settings.device_id(name)
        self._remote_control = settings.remote_control
        self.base = f"{settings.prefix}/{name}/"
        self._root = f"{settings.discovery_prefix}/device/{self._device}"

    def topic(self, key: str | None = None) -> str:
        """That of the whole device, or of one entity."""
        return f"{self._root}/{key}/config" if key else f"{self._root}/config"

    def entities(self, vocabulary: Vocabulary, more_scenes: Iterable[str | None] = ()) -> Entities:
        scenes = dict.fromkeys(filter(None, [*vocabulary.labels, *RESERVED, *more_scenes]))
        found = entities.scene_sensors(self.base, scenes)
        found |= entities.sound_sensors(self.base, vocabulary.sounds)
        if vocabulary.level_unit:
            found |= entities.level_sensors(self.base, vocabulary.level_unit)
        if self._remote_control:
            found |= entities.controls(self.base)
        return {key: {**found[key], "unique_id": f"{self._device}_{key}"} for key in found}

    def messages(self, components: Entities, limits: Limits) -> dict[str, Message]:
        """By topic: the one message or, if it is too large, one for each entity."""
        whole = self.message(components)
        if len(whole.payload) <= limits.room(whole.topic):
            return {whole.topic: whole}
        parts = (self._part(key, components, limits) for key in components)
        return {part.topic: part for part in parts}

    def message(self, components: Entities, key: str | None = None) -> Message:
        config = {
            "device": {
                "identifiers": [self._device],
                "name": self._name,
                "model": "edged",
                "sw_version": __version__,
            },
            "origin": {"name": "edged", "sw_version": __version__},
            "availability_topic": f"{self.base}status",
            "components": components,
        }
        return Message(self.topic(key), msgspec.json.encode(config))

    def _part(self, key: str, components: Entities, limits: Limits) -> Message:
        entity = components[key]
        part = self.message({key: entity}, key)
        if len(part.payload) > limits.room(part.topic) and "options" in entity:
            # As plain text, the scene needs no list of labels.
            plain = {k: v for k, v in entity.items() if k not in ("options", "device_class")}
            return self.message({key: plain}, key)
        return part


class Announcer:
    """Keeps the broker's discovery messages current. The caller holds one lock around its calls."""

    def __init__(self, settings: MqttSettings, name: str, link: Link) -> None:
        self._description, self._link = Description(settings, name), link
        self._split_topic = self._description.base + SPLIT_TOPIC
        self._announced: dict[str, Message] = {}
        self._known_options: set[str] = set()
        self._last_retired: str | None = None
        self._split = False

    def announce(
        self,
        vocabulary: Vocabulary,
        scenes: Iterable[str | None],
        limits: Limits,
        found: Collection[str],
        stale: Collection[str],
    ) -> None:
        """`scenes` must stay options beside the labels.

        `found` are the device's topics that the broker retains. Of those, `stale` are no longer
        in use, so their entities are removed.
        """
        description = self._description
        components = description.entities(vocabulary, scenes)
        wanted = description.messages(components, limits)
        gone = entities.withdrawals(stale)
        was_split = self._split if self._announced else SPLIT_TOPIC in found
        self._split = description.topic() not in wanted
        if was_split:
            for key in gone:
                self._link.clear(description.topic(key))
            if not self._split:
                self._retire(map(description.topic, components))
                self._link.clear(self._split_topic)
        elif self._split:
            if self._announced or "status" in found:
                self._retire([description.topic()])
        elif gone:
            self._link.put_once(description.message(components | gone))
            self._announced = {}
        for topic, message in wanted.items():
            if self._announced.get(topic) != message:
                self._link.put(message)
        if self._split and not (was_split and self._announced):
            self._link.put(Message(self._split_topic, b"split"))
        self._announced = wanted

    def _retire(self, topics: Iterable[str]) -> None:
        """Remove the entities that are about to be announced on other topics.

        A broker's limit changes with a restart, so Home Assistant may not be back yet. These
        therefore stay among the latest values, which go again when it is.
        """
        for topic in topics:
            self._link.put(Message(topic, b""))
            self._last_retired = topic

    def pause_after(self, message: Message) -> float:
        """How long Home Assistant needs, after `message`, before it can take the next."""
        if not message.payload:
            return SETTLE_SECONDS if message.topic == self._last_retired else 0
        topics = (self._description.topic(), self._description.topic("scene"))
        if message.topic not in topics:
            return 0
        options = set(
            msgspec.json.decode(message.payload)["components"]["scene"].get("options", ())
        )
        added, self._known_options = options - self._known_options, options
        return SETTLE_SECONDS if added else 0
