"""Reading the outbox of release 0.1.0, whose events and numbering the journal takes over."""

import re
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import msgspec

from edged.base.labels import NO_INPUT
from edged.base.messages import SceneEvent
from edged.journal import file, salvage
from edged.journal.entries import Cursor, DamageError, Span, unix

FILE_NAME = "outbox.sqlite3"
_EVENT = re.compile(rb'\{"epoch":"\w+","seq":\d+,"time":[^\0]{1,1000}?"previous_seconds":[\w.]+\}')


class OldOutbox(msgspec.Struct, frozen=True):
    """`damage` says what was wrong with the file, if `events` had to be salvaged from it."""

    cursor: Cursor
    events: list[SceneEvent]
    damage: str | None = None

    @property
    def identity(self) -> str:
        return f"{self.cursor.epoch}:{self.cursor.last}"

    def spans(self) -> list[Span]:
        """The scenes whose length a later event tells."""
        return [
            Span(event.time, event.scene, after.previous_seconds)
            for event, after in pairwise(self.events)
            if after.previous == event.scene != NO_INPUT and after.previous_seconds
        ]


def read(path: Path) -> OldOutbox:
    try:
        return _read_whole(path)
    except file.FAILURES as error:
        if not file.is_damage(error):
            raise
        return OldOutbox(Cursor(), _carve(path), damage=file.cause(error))


def _read_whole(path: Path) -> OldOutbox:
    with closing(file.connect(path)) as db:
        if (
            not file.format_of(db, known=1)
            and not db.execute("PRAGMA page_count").fetchone()[0] > 1
        ):
            return OldOutbox(Cursor(), [])
        file.check(db)
        try:
            (stored,) = db.execute("SELECT json FROM counters").fetchone()
            cursor = Cursor(**msgspec.json.decode(stored))
            query = "SELECT payload FROM events WHERE position > ? ORDER BY position"
            events = [_event(payload) for (payload,) in db.execute(query, [cursor.done])]
            return OldOutbox(msgspec.convert(msgspec.to_builtins(cursor), Cursor), events)
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            raise DamageError(str(error)) from error


def _carve(path: Path) -> list[SceneEvent]:
    events = set()
    with salvage.mapped(path) as content:
        for payload in _EVENT.findall(content):
            with suppress(msgspec.DecodeError, ValueError):
                events.add(_event(payload))
    return sorted(events, key=lambda event: (event.time, event.seq))


def _event(payload: bytes) -> SceneEvent:
    event = msgspec.json.decode(payload, type=SceneEvent)
    unix(event.time)  # raises if damage has left no time
    return event
