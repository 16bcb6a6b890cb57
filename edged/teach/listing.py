"""The replies that only look: `examples` and `export`."""

import base64
import hashlib
from typing import Any

import msgspec

from edged.errors import UsageError
from edged.model.store import ModelStore
from edged.teach import commands, store
from edged.teach.coach import Coach, describe_accuracy, fair_accuracy
from edged.teach.example import Example, Kind, file_name
from edged.teach.lesson import Lesson
from edged.teach.notices import Notices
from edged.teach.store import READY_SECONDS, Store


def list_examples(taught: Store, coach: Coach) -> dict[str, Any]:
    index, used = taught.index, set(coach.used)

    def entry(example: Example) -> dict[str, Any]:
        listening = example.kind == "sound" and example.state == "active"
        return msgspec.structs.asdict(example) | {"used": listening or example.id in used}

    def entries(label: str, kind: Kind) -> list[dict[str, Any]]:
        return [entry(example) for example in index.active(kind) if example.label == label]

    return {
        "labels": [
            {
                "label": label,
                "seconds": seconds,
                "missing_seconds": max(READY_SECONDS - seconds, 0),
                "examples": entries(label, "scene"),
            }
            for label, seconds in index.seconds().items()
        ],
        "sounds": [
            {"label": label, "examples": entries(label, "sound")}
            for label in index.seconds("sound")
        ],
        "set_aside": [entry(example) for example in index.examples if example.state != "active"],
        "used_bytes": taught.used_bytes(),
        "max_bytes": store.MAX_BYTES,
        "training": coach.training,
        "untrained": coach.behind and bool(index.ready()),
    }


def describe_lesson(lesson: Lesson | None) -> dict[str, Any] | None:
    if lesson is None:
        return None
    return {
        "label": lesson.label,
        "seconds": lesson.seconds,
        "heard": min(lesson.heard, lesson.seconds),
        "sound": lesson.kind == "sound",
    }


def describe_undo(notices: Notices) -> dict[str, Any] | None:
    action = notices.action
    if action is None:
        return None
    return {
        "action": notices.action_number,
        "text": f"{'Redo' if action.undone else 'Undo'} {action.what}",
    }


def describe_model(models: ModelStore) -> dict[str, Any] | None:
    model = models.taught.model
    if model is None:
        return None
    return {
        "name": model.name,
        "labels": model.info.labels,
        "in_use": models.current.origin == "taught",
        "accuracy": fair_accuracy(model),
        "summary": describe_accuracy(model),
    }


def export(taught: Store, request: commands.Export) -> dict[str, Any]:
    """The files of the scenes' examples. In one folder, they are a store to train on."""
    examples = {file_name(example.id): example for example in taught.index.active()}
    if request.name is None:
        return {"files": [_describe_file(taught, example) for example in examples.values()]}
    if request.name not in examples:
        raise UsageError(f'there is no example file "{request.name[:100]}".')
    data = taught.packed(examples[request.name])
    part = data[request.offset : request.offset + request.length]
    return {"data": base64.b64encode(part).decode(), "bytes": len(data)}


def _describe_file(taught: Store, example: Example) -> dict[str, Any]:
    data = taught.packed(example)
    return {
        "name": file_name(example.id),
        "bytes": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "label": example.label,
    }
