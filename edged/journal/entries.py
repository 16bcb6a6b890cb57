"""What the journal stores, and the bytes that it is stored as.

An entry's bytes are one zlib stream, which holds all that is known of the entry. Such a stream has
a fixed start, marks its own end and carries a checksum. So a flipped bit is noticed, and entries
can be found in a file that SQLite can no longer read.
"""

import enum
import itertools
import mmap
import secrets
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeAlias

import msgspec

Topic: TypeAlias = Literal["event", "sound_event", "levels"]

# Part of the format: the text that entries have in common, which zlib then need not store.
_COMMON_TEXT = (
    b'{"name":"","revision":,"inherited":"","cursors":{"event":{"epoch":"","seq":0,"last":0,'
    b'"done":0,"dropped":0},"sound_event":{"levels":{"scene":"uncertain","previous":"silence",'
    b'"previous_seconds":null}],"sound":"speech","seconds":2.0,"confidence":0.,"peak_dbfs":-'
    b'["",3,null,true,{"epoch":"","seq":0,"time":"2027-01-01T00:00:00.000Z","seconds":60.0,'
    b'"unit":"dB SPL","unit":"dBFS","laeq":-,"lceq":-,"lzeq":-,"lafmax":-,"lafmin":-,"lcpeak":-,'
    b'"la10":-,"la50":-,"la90":-,"octaves":{"31.5":-,"63":-,"125":-,"250":-,"500":-,"1000":-,'
    b'"2000":-,"4000":-,"8000":-,"16000":-},"clipped":false,"narrow_band":false,'
    b'"energy_by_scene":{"":1.0},"energy_by_sound":{}}]'
)
_WINDOW_BITS = 11
_MEMORY_LEVEL = 4
_MAX_ENTRY_BYTES = 16_384
_ID_LIMIT = 1 << 23
"""SQLite stores a smaller number in three bytes."""
_ids = itertools.count(secrets.randbelow(_ID_LIMIT))


class Kind(enum.IntEnum):
    INPUT = 0
    SCENE_EVENT = 1
    SOUND = 2
    LEVELS = 3
    SPAN = 4


TOPICS: dict[Topic, Kind] = {
    "event": Kind.SCENE_EVENT,
    "sound_event": Kind.SOUND,
    "levels": Kind.LEVELS,
}


class Entry(msgspec.Struct, frozen=True, array_like=True):
    """`position` is its place in the delivery of its kind, or None if it is not for a broker.

    An entry that is not `in_history` is deleted once it is delivered.
    """

    key: str
    kind: Kind
    id: int
    position: int | None
    in_history: bool
    payload: msgspec.Raw


class Span(msgspec.Struct, frozen=True):
    """A scene that was heard without a break, from `time` on."""

    time: str
    scene: str
    seconds: float


class Cursor(msgspec.Struct):
    """Positions up to `last` are taken, and those up to `done` were delivered or dropped."""

    epoch: str = msgspec.field(default_factory=lambda: new_epoch())
    seq: int = 0
    last: int = 0
    done: int = 0
    dropped: int = 0


class InputRecord(msgspec.Struct):
    """`revision` counts its writes. `inherited` names the format 1 outbox that it took over."""

    name: str
    revision: int = 0
    inherited: str = ""
    cursors: dict[Topic, Cursor] = {}


class Row(msgspec.Struct, frozen=True, gc=False):
    """An entry as the file holds it. `start` is in Unix milliseconds."""

    key: str
    kind: Kind
    start: int
    id: int
    position: int | None
    in_history: bool
    body: bytes


class DamageError(Exception):
    """Stored bytes are not what was written."""


class _Timed(msgspec.Struct):
    time: str


_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_time = msgspec.json.Decoder(_Timed).decode


def new_epoch() -> str:
    return secrets.token_hex(8)


def new_id() -> int:
    """Tells apart entries of one millisecond. Each run starts at a random number."""
    return next(_ids) % _ID_LIMIT


def unix(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def as_payload(message: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(message))


def input_row(key: str, record: InputRecord) -> Row:
    """Position 0 puts it among the rows that are stored twice."""
    return pack(Entry(key, Kind.INPUT, 0, 0, False, as_payload(record)))


def pack(entry: Entry) -> Row:
    return _row(entry, _compress(msgspec.json.encode(entry)))


def unpack(body: bytes) -> Entry:
    return _unpack_start(body)[0]


def without_history(body: bytes) -> Row:
    return pack(msgspec.structs.replace(unpack(body), in_history=False))


def carve(content: bytes | mmap.mmap) -> Iterator[Row]:
    """Every whole entry among the bytes of a file, in no order, and some more than once."""
    at = -1
    while (at := content.find(_STREAM_START, at + 1)) >= 0:
        with suppress(DamageError):
            entry, body = _unpack_start(content[at : at + _MAX_ENTRY_BYTES])
            yield _row(entry, body)


def _row(entry: Entry, body: bytes) -> Row:
    start = 0 if entry.kind is Kind.INPUT else round(unix(_decode_time(entry.payload).time) * 1000)
    return Row(entry.key, entry.kind, start, entry.id, entry.position, entry.in_history, body)


def _compress(text: bytes) -> bytes:
    packer = zlib.compressobj(wbits=_WINDOW_BITS, memLevel=_MEMORY_LEVEL, zdict=_COMMON_TEXT)
    return packer.compress(text) + packer.flush()


def _unpack_start(content: bytes) -> tuple[Entry, bytes]:
    """The entry that `content` starts with, and its bytes."""
    unpacker = zlib.decompressobj(_WINDOW_BITS, _COMMON_TEXT)
    try:
        entry = _decode_entry(unpacker.decompress(content))
    except (zlib.error, msgspec.DecodeError, ValueError, TypeError) as error:
        raise DamageError("an entry fails its checksum") from error
    if not unpacker.eof:
        raise DamageError("an entry is cut short")
    return entry, content[: len(content) - len(unpacker.unused_data)]


# Two bytes of header, and the checksum of the common text (RFC 1950, section 2.2).
_STREAM_START = _compress(b"")[:6]
