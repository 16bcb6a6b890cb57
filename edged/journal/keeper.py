"""All that the journal does with its file, and what it does when the file fails it."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from edged.errors import EdgedError
from edged.journal import file, format1, retention, salvage
from edged.journal.entries import TOPICS, InputRecord, Row, Topic, unpack
from edged.journal.ledger import Ledger
from edged.journal.outbox import READ_AHEAD, Outbox, Pending
from edged.journal.recorder import Note
from edged.journal.settings import HistorySettings

log = logging.getLogger(__name__)

READ_ATTEMPTS = 30
T = TypeVar("T")


class Keeper:
    """Used on one thread. Only `erase` raises for a bad disk or file: see `problem`."""

    def __init__(self, state_dir: Path, settings: HistorySettings) -> None:
        self.settings = settings
        self.ledgers: dict[str, Ledger] = {}
        self._path = state_dir / file.FILE_NAME
        self._stored: dict[str, InputRecord] = {}
        self._old_outbox: format1.OldOutbox | None = None
        self._unreadable: Exception | None = None
        self._failed_reads = 0
        self._disk_problem: str | None = None
        self._damage: str | None = None

    @property
    def problem(self) -> str | None:
        return self._disk_problem or self._damage

    @property
    def is_written(self) -> bool:
        return all(ledger.is_written for ledger in self.ledgers.values())

    def open(self) -> None:
        try:
            salvage.finish_repair(self._path)
            self._stored = self._mending(self._load)
        except file.FAILURES as error:
            # A file that could not be read may hold events, so it must not be written over.
            self._unreadable = error
            self._failed(error)

    def attach(self, key: str, name: str, outbox: Outbox) -> None:
        if key in self.ledgers:
            self.ledgers[key].name = name
            return
        self.ledgers[key] = Ledger(key, name, outbox, self._stored.get(key))
        if not key:
            self._inherit(self.ledgers[key])

    def add(self, notes: Iterable[Note]) -> None:
        for note in notes:
            self.ledgers[note.key].add(note, self.settings.enabled)

    def unwritten(self) -> list[Row]:
        return [row for one in self.ledgers.values() for row in one.unwritten_rows()]

    def write(self) -> bool:
        """Write what the file lacks, if anything, in one transaction. False if that fails."""
        try:
            self._mending(self._write)
        except file.FAILURES as error:
            self._failed(error)
            for ledger in self.ledgers.values():
                ledger.not_written()
            return False
        self._disk_problem = None
        self._remove_old_outbox()
        return True

    def read_ahead(self) -> bool:
        """Give each outbox its next events. False if some could not be read."""
        results = [
            self._refill(ledger, topic)
            for ledger in self.ledgers.values()
            for topic, queue in ledger.outbox.queues.items()
            if queue.wants_more
        ]
        return all(results)

    def check(self) -> None:
        """Read the whole file, and repair it if it is damaged."""
        with suppress(*file.FAILURES):  # the next write reports a bad disk
            self._mending(self._load)

    def prune(self, now: float) -> None:
        with suppress(*file.FAILURES):  # the next write reports a bad disk
            self._mending(lambda: retention.prune(self._path, self.settings, now))

    def erase(self, name: str | None) -> int:
        """Erase one input's history, or all. Returns how many of its events wait for a broker."""
        self.write()
        try:
            return self._mending(lambda: self._erase(name))
        except file.FAILURES as error:
            cause = file.cause(error)
            raise EdgedError(f"cannot erase the history in {self._path}: {cause}.") from error

    def _mending(self, action: Callable[[], T]) -> T:
        """Do something with the file, and again after a repair if it is damaged."""
        if self._unreadable:
            raise self._unreadable.with_traceback(None)
        try:
            return action()
        except file.FAILURES as error:
            if not file.is_damage(error):
                raise
            aside = salvage.repair(self._path)
            self._note_damage("journal", file.cause(error), aside)
        self._stored = self._load()
        for key, ledger in self.ledgers.items():
            ledger.file_was_replaced(self._stored.get(key))
        return action()

    def _load(self) -> dict[str, InputRecord]:
        with file.reading(self._path) as db:
            file.check(db)
            return file.inputs(db)

    def _write(self) -> None:
        batches = [(one, one.number()) for one in self.ledgers.values() if not one.is_written]
        if not batches:
            return
        with file.writing(self._path) as db:
            for ledger, batch in batches:
                file.put(db, ledger.rows(batch))
                file.put_input(db, ledger.key, batch.record)
        for ledger, batch in batches:
            ledger.written(batch)

    def _refill(self, ledger: Ledger, topic: Topic) -> bool:
        queue = ledger.outbox.queues[topic]
        after = queue.read_through
        last_in_file = next(iter(ledger.unwritten_events[topic]), queue.cursor.last + 1) - 1
        events = []
        if after < last_in_file:
            try:
                events = self._mending(lambda: self._read(ledger.key, topic, after))
                self._failed_reads = 0
            except file.FAILURES as error:
                self._failed(error)
                self._failed_reads += 1
                if self._failed_reads < READ_ATTEMPTS:
                    return False
        events = events or _pending(ledger.unwritten_after(topic, after, READ_AHEAD))
        if events:
            queue.offer(events)
        elif not queue.ready:
            queue.drop_through(queue.cursor.last)
        ledger.outbox.on_ready()
        return True

    def _read(self, key: str, topic: Topic, after: int) -> list[Pending]:
        with file.reading(self._path) as db:
            events = _pending(file.waiting(db, key, TOPICS[topic], after, READ_AHEAD))
            if not events or events[-1].position != after + len(events):
                file.check(db)  # if damage hides the missing ones, a repair may find them
            return events

    def _erase(self, name: str | None) -> int:
        records = self._load()
        names = {key: record.name for key, record in records.items()}
        names |= {key: ledger.name for key, ledger in self.ledgers.items()}
        keys = [key for key in names if name in (None, names[key])]
        retention.erase(self._path, keys)
        waiting = 0
        for key in keys:
            if ledger := self.ledgers.get(key):
                ledger.forget_history()
                waiting += ledger.outbox.backlog
            else:
                waiting += sum(one.last - one.done for one in records[key].cursors.values())
        return waiting

    def _inherit(self, ledger: Ledger) -> None:
        path = self._path.with_name(format1.FILE_NAME)
        try:
            if not path.is_file():
                return
            self._old_outbox = old = format1.read(path)
        except file.FAILURES as error:
            self._damage = f"cannot read the outbox {path}: {error}. It is left as it is."
            log.warning("%s", self._damage)
            return
        if old.identity != ledger.inherited:
            ledger.inherit(old, self.settings.enabled)
        self.write()

    def _remove_old_outbox(self) -> None:
        """Only now that its events are in the journal."""
        old, self._old_outbox = self._old_outbox, None
        path = self._path.with_name(format1.FILE_NAME)
        with suppress(OSError):  # the next start sees that it was inherited, and tries again
            if old and old.damage:
                self._note_damage("outbox", old.damage, salvage.set_aside(path))
            elif old:
                salvage.remove(path)

    def _note_damage(self, what: str, cause: str, aside: Path) -> None:
        self._damage = (
            f"the {what} was damaged ({cause}). "
            f"What it still held was saved, and the file is set aside as {aside}."
        )
        log.warning("%s", self._damage)

    def _failed(self, error: Exception) -> None:
        problem = (
            f"cannot use the journal {self._path}: {file.cause(error)}. "
            "New events wait in memory, and a restart would lose them."
        )
        if problem != self._disk_problem:
            log.warning("%s", problem)
        self._disk_problem = problem


def _pending(bodies: Iterable[bytes]) -> list[Pending]:
    return [Pending(entry.position or 0, bytes(entry.payload)) for entry in map(unpack, bodies)]
