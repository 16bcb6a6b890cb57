"""Commands that come through the broker, with `remote_control`, and the state of teaching."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from edged.base.labels import MAX_LENGTH
from edged.base.messages import Status, Teaching
from edged.errors import EdgedError, UsageError
from edged.outputs.mqtt.link import Link
from edged.outputs.mqtt.payloads import json_message

log = logging.getLogger(__name__)

MAX_COMMAND_BYTES = 4096
COMMANDS_WITH_LABEL = ("teach", "correct")

CommandHandler = Callable[[str, dict[str, Any]], object]


class RemoteControl:
    def __init__(self, base: str, link: Link, on_command: CommandHandler | None) -> None:
        self._base, self._link, self._on_command = base, link, on_command
        self._label = ""
        self.show(Teaching())
        self._set_label("")

    def show(self, teaching: Teaching) -> None:
        """Home Assistant shows its `message`."""
        self._teaching = msgspec.structs.replace(teaching, message=teaching.message or "Ready")
        self._link.put(json_message(f"{self._base}teaching", self._teaching))

    def obey(self, command: str, payload: bytes | None) -> None:
        """Run a command, and publish its result or its error as the reply."""
        heading: dict[str, Any] = {"command": command}
        try:
            if payload is None or len(payload) > MAX_COMMAND_BYTES:
                raise UsageError(f"a command may hold {MAX_COMMAND_BYTES} bytes at most.")
            if command == "label":
                with suppress(UnicodeDecodeError):
                    self._set_label(payload.decode())
                return
            arguments = _arguments(payload)
            if "request_id" in arguments:
                heading["request_id"] = arguments.pop("request_id")
            self._reply(heading, {"result": self._run(command, arguments)})
        except EdgedError as error:
            self._reply(heading, {"error": str(error)})
            if "request_id" not in heading:  # A program that asks reads the reply itself.
                self.show(msgspec.structs.replace(self._teaching, ok=False, message=str(error)))
        except Exception:
            log.exception("the command %r failed", command)

    def _run(self, command: str, arguments: dict[str, Any]) -> object:
        if command in COMMANDS_WITH_LABEL:
            arguments.setdefault("label", self._label)
        result = self._on_command(command, arguments) if self._on_command else None
        if isinstance(result, Status):  # The page's link may hold its token.
            return msgspec.structs.replace(result, page=None)
        return result

    def _reply(self, heading: dict[str, Any], outcome: dict[str, object]) -> None:
        topic = f"{self._base}reply"
        reply = json_message(topic, heading | outcome, retain=False)
        if "result" in outcome:
            error = {"error": "it was done, but its result is larger than the broker takes."}
            reply = reply._replace(abridged=lambda _: json_message(topic, heading | error).payload)
        self._link.put_once(reply)

    def _set_label(self, label: str) -> None:
        if len(label) <= MAX_LENGTH:
            self._label = label
            self._link.put(json_message(f"{self._base}label", {"label": label}))


def _arguments(payload: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UsageError(
            'a command is one JSON object, such as {"label": "cooking"}, or {} for no arguments.'
        ) from error
