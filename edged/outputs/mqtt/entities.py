"""Home Assistant's entities for a device, each under the key that makes its unique id.

`base` is the start of the device's topics.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from edged.base.labels import MAX_LENGTH
from edged.base.messages import LevelUnit
from edged.outputs.mqtt.payloads import topic_level

Entities = dict[str, dict[str, Any]]

METER_TOPICS: dict[LevelUnit, str] = {"dBFS": "meter/dbfs", "dB SPL": "meter/spl"}
"""Each unit has its own topic and entities, so no old dBFS figure can show as sound pressure."""

LEVEL_NAMES = {
    "laeq": "LAeq",
    "lafmax": "LAFmax",
    "lafmin": "LAFmin",
    "la10": "LA10",
    "la50": "LA50",
    "la90": "LA90",
    "lceq": "LCeq",
    "lcpeak": "LCpeak",
    "lzeq": "LZeq",
}
COMMON_LEVELS = ("laeq", "lafmax")

SOUND_ICONS = {
    "speech": "account-voice",
    "music": "music",
    "dog": "dog",
    "cat": "cat",
    "baby_cry": "baby-face-outline",
    "alarm": "alarm-light",
    "doorbell": "doorbell",
    "knock": "door",
    "glass": "glass-fragile",
    "cough": "emoticon-sick-outline",
    "laughter": "emoticon-lol-outline",
    "running_water": "faucet",
    "frying": "stove",
    "vacuum": "vacuum",
    "siren": "car-emergency",
    "loud": "volume-high",
}
COMMON_SOUNDS = ("speech", "dog", "baby_cry", "alarm", "doorbell", "glass")
RUNNING_SOUNDS = ("running_water", "vacuum")
"""The others have the class `sound`. None has a safety class, such as `smoke` or `moisture`."""


def sound_topic(sound: str) -> str:
    return f"sound/{topic_level(sound)}"


def scene_sensors(base: str, scenes: Iterable[str]) -> Entities:
    """`scenes` are all values that `scene` may have."""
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


def sound_sensors(base: str, sounds: Sequence[str]) -> Entities:
    """A sound that the user chose or taught is enabled. Of the default list, only some are."""
    chosen = not set(SOUND_ICONS) <= set(sounds)
    return {
        _sound_key(sound_topic(sound)): {
            "platform": "binary_sensor",
            "name": sound.replace("_", " ").capitalize() if sound in SOUND_ICONS else sound,
            "icon": f"mdi:{SOUND_ICONS.get(sound, 'waveform')}",
            "state_topic": base + sound_topic(sound),
            "device_class": "running" if sound in RUNNING_SOUNDS else "sound",
            "enabled_by_default": chosen or sound in COMMON_SOUNDS or sound not in SOUND_ICONS,
        }
        for sound in sounds
    }


def _sound_key(topic: str) -> str:
    level = topic.removeprefix("sound/")
    if re.fullmatch(r"[a-zA-Z0-9_]{1,40}", level):
        return f"sound_{level}"
    return f"sound-{hashlib.sha256(level.encode()).hexdigest()[:12]}"


def level_sensors(base: str, unit: LevelUnit) -> Entities:
    sensors: Entities = {}
    for figure, name in LEVEL_NAMES.items():
        sensor = {
            "platform": "sensor",
            "state_topic": base + METER_TOPICS[unit],
            "value_template": f"{{{{ value_json.{figure} }}}}",
            "state_class": "measurement",
            "enabled_by_default": figure in COMMON_LEVELS,
        }
        if unit == "dBFS":
            scale = {"unit_of_measurement": "dBFS", "icon": "mdi:sine-wave"}
            sensors[f"{figure}_dbfs"] = {**sensor, **scale, "name": f"{name} dBFS"}
        else:
            weighted = "dBA" if figure.startswith("la") else "dB"
            scale = {"unit_of_measurement": weighted, "device_class": "sound_pressure"}
            sensors[figure] = {**sensor, **scale, "name": name}
    return sensors


def controls(base: str) -> Entities:
    """The teaching entities. A button's command takes its label from the text entity."""

    def button(command: str, name: str, icon: str) -> dict[str, Any]:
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


def withdrawals(topics: Iterable[str]) -> Entities:
    """What removes the entities that depended on these retained topics of a device."""
    found: Entities = {}
    for topic in topics:
        if topic.startswith("sound/"):
            found[_sound_key(topic)] = {"platform": "binary_sensor"}
        elif topic == "teaching":
            found |= controls("")
        for unit, meter in METER_TOPICS.items():
            if topic == meter:
                found |= level_sensors("", unit)
    return {key: {"platform": entity["platform"]} for key, entity in found.items()}
