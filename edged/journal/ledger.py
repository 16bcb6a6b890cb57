"""One input's entries on their way to the file: numbering them, and holding them until written."""

from collections.abc import Iterator, Sequence
from itertools import chain

import msgspec

from edged.base.messages import Levels, SceneEvent, SoundEvent
from edged.journal.entries import (
    TOPICS,
    Cursor,
    Entry,
    InputRecord,
    Kind,
    Row,
    Span,
    Topic,
    as_payload,
    new_epoch,
    new_id,
    pack,
    without_history,
)
from edged.journal.format1 import OldOutbox
from edged.journal.outbox import Outbox
from edged.journal.recorder import TOPIC_OF, Note

MAX_UNWRITTEN_HISTORY = 10_000
KIND_OF = {
    SceneEvent: Kind.SCENE_EVENT,
    SoundEvent: Kind.SOUND,
    Levels: Kind.LEVELS,
    Span: Kind.SPAN,
}


class Batch(msgspec.Struct):
    """New events, numbered for one attempt to write them, and the record that goes with them."""

    record: InputRecord
    rows: dict[Topic, list[Row]]


def history_row(note: Note) -> Row:
    kind = KIND_OF[type(note.message)]
    return pack(Entry(note.key, kind, note.id, None, True, as_payload(note.message)))


class Ledger:
    """Used on the journal's thread alone."""

    def __init__(self, key: str, name: str, outbox: Outbox, stored: InputRecord | None) -> None:
        self.key, self.name, self.outbox = key, name, outbox
        self.unwritten_history: dict[tuple[int, int], Row] = {}
        self.unwritten_events: dict[Topic, dict[int, Row]] = {topic: {} for topic in TOPICS}
        """By position. These could not be written, and are delivered from memory."""
        self.inherited = stored.inherited if stored else ""
        self._new: list[tuple[Note, bool]] = []
        self._stored = stored
        self._epochs_on_disk: set[str] = set()
        for topic, cursor in stored.cursors.items() if stored else ():
            outbox.queues[topic].cursor = msgspec.structs.replace(cursor)
            self._epochs_on_disk.add(cursor.epoch)

    @property
    def is_written(self) -> bool:
        if self._new or self.unwritten_history or any(self.unwritten_events.values()):
            return False
        if self._stored is None:
            return not any(cursor.last for cursor in self._cursors().values())
        return (self._stored.name, self._stored.cursors) == (self.name, self._cursors())

    def add(self, note: Note, keep_history: bool) -> None:
        in_history = keep_history and not isinstance(note.message, SceneEvent)
        if note.deliver:
            self._new.append((note, in_history))
        elif in_history:
            self._hold_history(history_row(note))

    def inherit(self, old: OldOutbox, keep_history: bool) -> None:
        """Queue an old outbox's events as they are, and go on from its epoch and seq."""
        queue = self.outbox.queues["event"]
        for position, event in enumerate(old.events, queue.cursor.last + 1):
            entry = Entry(self.key, Kind.SCENE_EVENT, new_id(), position, False, as_payload(event))
            self.unwritten_events["event"][position] = pack(entry)
            queue.expect()
        queue.advance(old.cursor.epoch, old.cursor.seq, len(old.events))
        queue.cursor.dropped += old.cursor.dropped
        for span in old.spans() if keep_history else ():
            row = history_row(Note(self.key, new_id(), span))
            self.unwritten_history[row.start, row.id] = row
        self._epochs_on_disk.add(old.cursor.epoch)
        self.inherited = old.identity

    def number(self, *, in_memory: bool = False) -> Batch:
        """Number the new events. Nothing changes until `written` or `not_written`."""
        revision = self._stored.revision + 1 if self._stored else 0
        record = InputRecord(self.name, revision, self.inherited, self._cursors())
        rows: dict[Topic, list[Row]] = {topic: [] for topic in TOPICS}
        for note, in_history in self._new:
            topic = TOPIC_OF[type(note.message)]
            cursor = record.cursors[topic]
            if in_memory and cursor.epoch in self._epochs_on_disk:
                # After a crash the file would hand out this seq again.
                cursor.epoch, cursor.seq = new_epoch(), 0
            cursor.seq += 1
            cursor.last += 1
            event = msgspec.structs.replace(note.message, epoch=cursor.epoch, seq=cursor.seq)
            payload = as_payload(event)
            entry = Entry(self.key, TOPICS[topic], note.id, cursor.last, in_history, payload)
            rows[topic].append(pack(entry))
        return Batch(record, rows)

    def unwritten_rows(self) -> Iterator[Row]:
        yield from self.unwritten_history.values()
        for held in self.unwritten_events.values():
            yield from held.values()

    def rows(self, batch: Batch) -> Iterator[Row]:
        return chain(self.unwritten_rows(), *batch.rows.values())

    def written(self, batch: Batch) -> None:
        self._advance(batch)
        self._stored = batch.record
        self._epochs_on_disk = {cursor.epoch for cursor in batch.record.cursors.values()}
        self.unwritten_history = {}
        self.unwritten_events = {topic: {} for topic in TOPICS}

    def not_written(self) -> None:
        batch = self.number(in_memory=True)
        self._advance(batch)
        for topic, held in self.unwritten_events.items():
            held.update((row.position or 0, row) for row in batch.rows[topic])
            done = self.outbox.queues[topic].cursor.done
            while held and (first := next(iter(held))) <= done:
                if (row := held.pop(first)).in_history:
                    self._hold_history(row)

    def file_was_replaced(self, stored: InputRecord | None) -> None:
        """The cursors in memory are the true ones, so they are written again."""
        self._stored = stored and InputRecord(stored.name, stored.revision)

    def unwritten_after(self, topic: Topic, position: int, limit: int) -> Sequence[bytes]:
        held = self.unwritten_events[topic]
        first = max(position + 1, next(iter(held), 0))
        return [held[at].body for at in range(first, first + limit) if at in held]

    def forget_history(self) -> None:
        self.unwritten_history = {}
        for held in self.unwritten_events.values():
            held.update({at: without_history(row.body) for at, row in held.items()})

    def _cursors(self) -> dict[Topic, Cursor]:
        cursors = {}
        for topic, queue in self.outbox.queues.items():
            with queue.lock:
                cursors[topic] = msgspec.structs.replace(queue.cursor)
        return cursors

    def _advance(self, batch: Batch) -> None:
        self._new = []
        for topic, cursor in batch.record.cursors.items():
            self.outbox.queues[topic].advance(cursor.epoch, cursor.seq, len(batch.rows[topic]))

    def _hold_history(self, row: Row) -> None:
        held = self.unwritten_history
        held[row.start, row.id] = row
        if len(held) > MAX_UNWRITTEN_HISTORY:
            del held[next(iter(held))]
