"""Messages as JSON, and how they are cut down for a broker that takes only small packets."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from edged.outputs.mqtt.connection import Message

ABRIDGEMENTS = ((20, 400), (5, 200), (3, 120), (1, 160), (1, 60), (1, 20))
"""Ever smaller numbers of items in a list, and of characters in a sentence."""

_SENTENCES = ("problems", "notes", "plugin_errors", "message", "reason", "source", "error")
_LISTS = ("problems", "notes", "plugin_errors", "labels", "scores")


def json_message(topic: str, content: object, *, retain: bool = True) -> Message:
    """What is not worth retaining goes at QoS 0, so it fills no absent subscriber's queue."""
    fields = _encodable(msgspec.to_builtins(content))
    payload = msgspec.json.encode(fields)
    return Message(topic, payload, retain, qos=int(retain), abridged=partial(_abridge, fields))


def whole(value: float | None, scale: int = 1) -> int | None:
    return round(value * scale) if value is not None and math.isfinite(value) else None


def topic_level(name: str) -> str:
    """`name` as one level of a topic. What MQTT reserves or forbids is percent-encoded."""
    return "".join(
        letter
        if letter.isprintable() and letter not in "/+#%"
        else "".join(f"%{byte:02X}" for byte in letter.encode(errors="backslashreplace"))
        for letter in name
    )


def _encodable(content: Any) -> Any:
    """Escapes the stray bytes of a file name that is not UTF-8, which JSON cannot hold."""
    match content:
        case str():
            return content.encode(errors="backslashreplace").decode()
        case dict():
            return {key: _encodable(value) for key, value in content.items()}
        case list() | tuple():
            return [_encodable(item) for item in content]
    return content


def _abridge(fields: Mapping[str, Any], room: int) -> bytes:
    """Every key stays. Lists lose their last items, `scores` its lowest, and texts their end."""
    for items, characters in ABRIDGEMENTS:
        payload = msgspec.json.encode(_cut_fields(fields, items, characters))
        if len(payload) <= room:
            break
    return payload


def _cut_fields(fields: Mapping[str, Any], items: int, characters: int) -> dict[str, Any]:
    cut = {}
    for key, value in fields.items():
        if key == "scores":
            value = dict(sorted(value.items(), key=lambda score: -score[1]))
        if key in _LISTS:
            value = dict(list(value.items())[:items]) if isinstance(value, dict) else value[:items]
        if key in _SENTENCES:
            value = _cut_text(value, characters)
        elif key in ("input", "teaching"):
            value = _cut_fields(value, items, characters)
        cut[key] = value
    return cut


def _cut_text(value: Any, characters: int) -> Any:
    match value:
        case str() if len(value) > characters:
            return f"{value[:characters]}..."
        case list():
            return [_cut_text(item, characters) for item in value]
        case dict():
            return {key: _cut_text(item, characters) for key, item in value.items()}
    return value
