"""What Home Assistant is told about a device: one retained message that lists its entities."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from edged import __version__
from edged.base.labels import MAX_LENGTH

BIRTH_TOPIC = "homeassistant/status"

Config = dict[str, Any]


def device_id(prefix: str, name: str) -> str:
    """An id of the characters that discovery allows, which no other prefix and name share."""
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if prefix == "edged" and plain == name:
        return f"edged_{name}"
    digest = hashlib.sha256(f"{prefix}/{name}".encode()).hexdigest()[:8]
    return f"edged_{plain[:40]}_{digest}"


def config_topic(device: str) -> str:
    return f"homeassistant/device/{device}/config"


def describe(device: str, name: str, base: str, scenes: Iterable[str], *, teaching: bool) -> Config:
    """`base` is the start of the device's topics. `scenes` are all values that `scene` may have."""
    components = _sensors(base, scenes) | (controls(base) if teaching else {})
    return {
        "device": {
            "identifiers": [device],
            "name": name,
            "model": "edged",
            "sw_version": __version__,
        },
        "origin": {"name": "edged", "sw_version": __version__},
        "availability_topic": f"{base}status",
        "components": {
            key: {**config, "unique_id": f"{device}_{key}"} for key, config in components.items()
        },
    }


def _sensors(base: str, scenes: Iterable[str]) -> dict[str, Config]:
    reading = {"platform": "sensor", "state_topic": f"{base}readings", "state_class": "measurement"}
    return {
        "scene": {
            "platform": "sensor",
            "name": "Scene",
            "icon": "mdi:ear-hearing",
            "state_topic": f"{base}scene",
            "device_class": "enum",
            "options": list(scenes),
        },
        "confidence": {
            **reading,
            "name": "Confidence",
            "icon": "mdi:gauge",
            "value_template": "{{ value_json.confidence_percent }}",
            "unit_of_measurement": "%",
        },
        "level": {
            **reading,
            "name": "Level",
            "icon": "mdi:volume-high",
            "value_template": "{{ value_json.level_dbfs }}",
            "unit_of_measurement": "dBFS",
        },
        "input": {
            "platform": "sensor",
            "name": "Input",
            "icon": "mdi:microphone",
            "entity_category": "diagnostic",
            "state_topic": f"{base}health",
            "value_template": "{{ value_json.input.state }}",
            "json_attributes_topic": f"{base}health",
            "json_attributes_template": "{{ {'reason': value_json.input.reason} | tojson }}",
        },
    }


def controls(base: str) -> dict[str, Config]:
    """The teaching entities. A button's command takes its label from the text entity."""

    def button(command: str, name: str, icon: str) -> Config:
        return {
            "platform": "button",
            "name": name,
            "icon": icon,
            "command_topic": f"{base}command/{command}",
            "payload_press": "{}",
        }

    return {
        "label": {
            "platform": "text",
            "name": "Label to teach",
            "icon": "mdi:tag-text",
            "command_topic": f"{base}command/label",
            "state_topic": f"{base}label",
            "value_template": "{{ value_json.label }}",
            "max": MAX_LENGTH,
        },
        "teach": button("teach", "Teach", "mdi:school"),
        "correct": button("correct", "Correct the last half minute", "mdi:history"),
        "undo": button("undo", "Undo the last model", "mdi:undo"),
        "teaching": {
            "platform": "sensor",
            "name": "Teaching",
            "icon": "mdi:school-outline",
            "state_topic": f"{base}teaching",
            "value_template": "{{ value_json.message[:255] }}",
        },
    }
