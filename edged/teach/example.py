"""An example's file, which says all that there is to know about it: no index is needed."""

import re
import zlib
from datetime import datetime
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from edged.dsp.probe import Signal
from edged.features.pipeline import Window
from edged.features.registry import PluginRecord

FORMAT = 2
EXAMPLE_NAME = re.compile(r"example-([1-9]\d{0,8})\.msgpack")
UNREADABLE = OSError, msgspec.DecodeError, UnicodeError, RecursionError

Kind: TypeAlias = Literal["scene", "sound"]
ExampleState: TypeAlias = Literal["active", "undone", "unlabelled", "damaged"]


class Example(msgspec.Struct, frozen=True):
    """One teaching occasion. Only an active one is trained on."""

    id: int
    label: str
    time: datetime
    seconds: float
    bytes: int
    kind: Kind = "scene"
    state: ExampleState = "active"
    revision: int = 0
    """Counts its changes, to tell whether its file or the index is the newer."""


def file_name(number: int) -> str:
    return f"example-{number}.msgpack"


class Row(msgspec.Struct, frozen=True, array_like=True):
    """A window as it is stored. Each summary is little-endian float32."""

    end: float
    seconds: float
    signal: Signal
    summaries: dict[str, bytes]

    @classmethod
    def of(cls, window: Window) -> "Row":
        packed = {name: v.astype("<f4").tobytes() for name, v in window.summaries.items()}
        return cls(window.end, window.seconds, window.signal, packed)

    def window(self) -> Window:
        summaries = {name: np.frombuffer(v, "<f4") for name, v in self.summaries.items()}
        return Window(self.end, self.seconds, self.signal, summaries)


class Features(msgspec.Struct, frozen=True):
    """The content of a scene's example. In format 1 this was the whole file."""

    plugins: dict[str, PluginRecord]
    window_seconds: int
    rows: list[Row]

    def windows(self) -> list[Window]:
        return [row.window() for row in self.rows]


class _File(msgspec.Struct):
    format: int = 1
    example: Example | None = None
    content: bytes = b""
    crc32: int = 0


def pack(example: Example, content: bytes) -> bytes:
    return msgspec.msgpack.encode(_File(FORMAT, example, content, _checksum(example, content)))


def unpack(data: bytes) -> tuple[Example | None, bytes]:
    """The example, which format 1 lacks, and its content. Raises one of `UNREADABLE`."""
    file = msgspec.msgpack.decode(data, type=_File)
    if file.format == 1:
        rows = msgspec.msgpack.decode(data, type=Features).rows
        if not rows:
            raise msgspec.DecodeError("it holds no window")
        return None, data
    if file.format != FORMAT or not file.example:
        raise msgspec.DecodeError(f"it has format {file.format}")
    if file.crc32 != _checksum(file.example, file.content):
        raise msgspec.DecodeError("its checksum does not match")
    return file.example, file.content


def _checksum(example: Example, content: bytes) -> int:
    facts = example.id, example.label, example.seconds, example.kind, example.state
    return zlib.crc32(content, zlib.crc32(msgspec.json.encode([*facts, example.revision])))
