"""Copying the taught examples of devices with `remote_control`, each into a folder of its own."""

import hashlib
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from edged.base.files import write_atomically
from edged.errors import EdgedError
from edged.fleet.desk import Desk
from edged.outputs.mqtt.connection import Message

ANSWER_SECONDS = 10.0
MAX_PIECE_BYTES = 64_000
MAX_DEVICE_BYTES = 1 << 30
REPLY_OVERHEAD_BYTES = 200
REPLACED_FOLDER = ".replaced"

_EXAMPLE_NAME = re.compile(r"example-[0-9]{1,12}\.msgpack")
_NO_ANSWER = "it gave no answer. It must be online, with remote_control = true in [mqtt]."

T = TypeVar("T")


class Collected(NamedTuple):
    """`set_aside` counts earlier copies that the device no longer has in that form."""

    device: str
    examples: int = 0
    fetched: int = 0
    set_aside: int = 0
    error: str | None = None


class _File(msgspec.Struct):
    name: str
    bytes: int
    sha256: str


class _Listing(msgspec.Struct):
    files: list[_File]


class _Piece(msgspec.Struct):
    data: bytes


class _Reply(msgspec.Struct):
    request_id: Any = None
    result: Any = None
    error: str | None = None


def collect(desk: Desk, devices: Sequence[str], folder: Path) -> Iterator[Collected]:
    """One device's failure does not stop the others. What is there already is not fetched."""
    desk.subscribe(f"{desk.prefix}/+/reply")
    listings = _ask(desk, devices, {})
    for device in devices:
        try:
            files = _result(listings.get(device), _Listing).files
            yield _copy_store(desk, device, files, folder)
        except EdgedError as error:
            yield Collected(device, error=str(error))


def _copy_store(desk: Desk, device: str, files: Sequence[_File], folder: Path) -> Collected:
    if device.startswith(".") or not device.isprintable() or not device:
        raise EdgedError("its name cannot be that of a folder.")
    if not all(_EXAMPLE_NAME.fullmatch(file.name) for file in files):
        raise EdgedError("it offers files that are not examples.")
    if sum(abs(file.bytes) for file in files) > MAX_DEVICE_BYTES:
        raise EdgedError(f"it offers more than the limit of {MAX_DEVICE_BYTES >> 20} MB.")
    store = folder / device
    held = {path.name: _sha256(path.read_bytes()) for path in store.glob("example-*.msgpack")}
    offered = {file.name: file.sha256 for file in files}
    outdated = [name for name, sha256 in held.items() if offered.get(name) != sha256]
    for name in outdated:
        # The device may have lost its card, and then this is the only copy.
        aside = folder / REPLACED_FOLDER / device / f"{name}.{held[name][:8]}"
        aside.parent.mkdir(parents=True, exist_ok=True)
        (store / name).replace(aside)
    missing = [file for file in files if held.get(file.name) != file.sha256]
    for file in missing:
        content = _fetch(desk, device, file)
        store.mkdir(parents=True, exist_ok=True)
        write_atomically(store / file.name, content)
    return Collected(device, len(files), len(missing), len(outdated))


def _fetch(desk: Desk, device: str, file: _File) -> bytes:
    room = desk.limits.room(f"{desk.prefix}/{device}/reply") - REPLY_OVERHEAD_BYTES
    length = min(room * 3 // 4, MAX_PIECE_BYTES)  # Base64 takes four bytes for three.
    content = bytearray()
    while len(content) < file.bytes:
        arguments = {"name": file.name, "offset": len(content), "length": length}
        piece = _result(_ask(desk, [device], arguments).get(device), _Piece).data
        if not piece:
            break
        content += piece
    if _sha256(content) != file.sha256:
        raise EdgedError(f"{file.name} changed while it was being copied. Collect again.")
    return bytes(content)


def _ask(desk: Desk, devices: Sequence[str], arguments: Mapping[str, Any]) -> dict[str, _Reply]:
    """The replies to `export` of those that answer."""
    request_id, replies = secrets.token_hex(8), {}
    payload = msgspec.json.encode({**arguments, "request_id": request_id})
    waiting = {f"{desk.prefix}/{device}/reply": device for device in devices}
    for device in devices:
        desk.send(Message(f"{desk.prefix}/{device}/command/export", payload, retain=False))
    for message in desk.hear(ANSWER_SECONDS, lambda heard: heard.topic in waiting):
        try:
            reply = msgspec.json.decode(message.payload or b"", type=_Reply)
        except (msgspec.DecodeError, ValueError, RecursionError):
            continue
        if reply.request_id == request_id:
            replies[waiting.pop(message.topic)] = reply
        if not waiting:
            break
    return replies


def _result(reply: _Reply | None, kind: type[T]) -> T:
    if reply is None or reply.error is not None:
        raise EdgedError(reply.error if reply else _NO_ANSWER)
    try:
        return msgspec.convert(reply.result, kind)
    except msgspec.ValidationError as error:
        raise EdgedError(f"its answer cannot be read ({error}).") from error


def _sha256(content: bytes | bytearray) -> str:
    return hashlib.sha256(content).hexdigest()
