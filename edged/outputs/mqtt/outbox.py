"""Events that the broker has yet to acknowledge: a bounded queue in SQLite, numbered for good.

Events have consecutive positions. Those up to `done` were delivered or dropped, and the rest wait
in the file or, while it cannot be written, in memory. The file is opened for each access, so a
disk that recovers, or a file that is removed or damaged meanwhile, is noticed at once.
"""

import logging
import secrets
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

log = logging.getLogger(__name__)

FORMAT = 1
MAX_EVENTS = 100_000
REPLAY_BATCH = 100
READ_ATTEMPTS = 30
DAMAGED_FILES_KEPT = 3
SCHEMA = (
    "CREATE TABLE events (position INTEGER PRIMARY KEY, payload BLOB NOT NULL)",
    "CREATE TABLE counters (id INTEGER PRIMARY KEY, json BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Event(msgspec.Struct):
    epoch: str
    seq: int
    time: str
    scene: str
    previous: str | None
    previous_seconds: float | None


class _Counters(msgspec.Struct):
    epoch: str
    seq: int
    last: int
    done: int
    dropped: int


class _NewerFormatError(Exception):
    pass


_FAILURES = (sqlite3.Error, OSError, ValueError, TypeError, _NewerFormatError)


class Outbox:
    """Safe to share between threads. No method raises for a bad disk or file: see `problem`."""

    def __init__(self, path: Path, limit: int = MAX_EVENTS) -> None:
        self._path, self._limit = path, limit
        self._lock = threading.Lock()
        self._counters = _Counters(_new_epoch(), seq=0, last=0, done=0, dropped=0)
        self._unsaved: deque[bytes] = deque()
        self._epoch_on_disk = self._dirty = self._hands_off = False
        self._failed_reads = 0
        self._disk_problem: str | None = None
        self._damage: str | None = None
        try:
            self._load()
        except _FAILURES as error:
            # A file that could not be read may hold events, so it must not be written over.
            self._hands_off = not self._failed(error)

    @property
    def backlog(self) -> int:
        return self._counters.last - self._counters.done

    @property
    def dropped(self) -> int:
        return self._counters.dropped

    @property
    def problem(self) -> str | None:
        return self._disk_problem or self._damage

    def append(
        self, time: str, scene: str, previous: str | None, previous_seconds: float | None
    ) -> Event:
        """Number an event and store it. It is on disk on return, unless `problem` says why not."""
        with self._lock:
            counters = self._counters
            counters.seq += 1
            counters.last += 1
            event = Event(counters.epoch, counters.seq, time, scene, previous, previous_seconds)
            self._unsaved.append(msgspec.json.encode(event))
            self._drop_through(counters.last - self._limit)
            self._dirty = True
            self._save()
            if self._unsaved and self._epoch_on_disk:
                # After a crash the file would hand out this seq again, so memory is a new outbox.
                counters.epoch, counters.seq, self._epoch_on_disk = _new_epoch(), 1, False
                event.epoch, event.seq = counters.epoch, counters.seq
                self._unsaved[-1] = msgspec.json.encode(event)
            return event

    def oldest(self) -> tuple[int, bytes] | None:
        """The position and payload of the next event to send. None if there is none to be had."""
        with self._lock:
            if self.backlog > len(self._unsaved):
                try:
                    if found := self._read_oldest():
                        self._failed_reads = 0
                        return found
                except _FAILURES as error:
                    self._failed_reads += 1
                    if not self._failed(error) and self._failed_reads < READ_ATTEMPTS:
                        return None
                self._drop_saved()
            return (self._counters.done + 1, self._unsaved[0]) if self._unsaved else None

    def acknowledge(self, position: int) -> None:
        """Forget the events up to `position`. A long replay reaches the disk in batches."""
        with self._lock:
            self._finish_through(position)
            if self.backlog < REPLAY_BATCH or position % REPLAY_BATCH == 0:
                self._save()

    def sync(self) -> None:
        """Write whatever the file lacks. Touches nothing if it lacks nothing."""
        with self._lock:
            self._save()

    def close(self) -> None:
        with self._lock:
            self._save()
            self._hands_off = True

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """A transaction on a file of a known format."""
        with closing(sqlite3.connect(self._path, timeout=0.5, isolation_level=None)) as db, db:
            if (version := _format(db)) > FORMAT:
                raise _NewerFormatError(
                    f"it has format {version}, and this release reads {FORMAT}. Upgrade edged"
                )
            db.execute("PRAGMA journal_mode = TRUNCATE")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("BEGIN")
            yield db

    def _load(self) -> None:
        if not self._path.is_file():
            return
        with self._database() as db:
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise ValueError(verdict.splitlines()[-1])
            if _format(db):
                (stored,) = db.execute("SELECT json FROM counters").fetchone()
                self._counters = msgspec.json.decode(stored, type=_Counters)
                self._epoch_on_disk = True

    def _read_oldest(self) -> tuple[int, bytes] | None:
        query = "SELECT position, payload FROM events WHERE position > ? ORDER BY position LIMIT 1"
        with self._database() as db:
            row = db.execute(query, [self._counters.done]).fetchone()
        if row is None:
            return None
        position, payload = row
        msgspec.json.decode(payload, type=Event)
        self._drop_through(position - 1)
        return position, payload

    def _save(self) -> None:
        if self._hands_off or not self._dirty:
            return
        try:
            self._write()
        except _FAILURES as error:
            if self._failed(error):
                with suppress(*_FAILURES):
                    self._write()

    def _write(self) -> None:
        counters = self._counters
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._database() as db:
            for statement in () if _format(db) else SCHEMA:
                db.execute(statement)
            db.execute("DELETE FROM events WHERE position <= ?", [counters.done])
            rows = enumerate(self._unsaved, counters.last - len(self._unsaved) + 1)
            db.executemany("REPLACE INTO events VALUES (?, ?)", rows)
            db.execute("REPLACE INTO counters VALUES (1, ?)", [msgspec.json.encode(counters)])
        self._unsaved.clear()
        self._epoch_on_disk, self._dirty, self._disk_problem = True, False, None

    def _finish_through(self, position: int) -> None:
        self._counters.done = max(self._counters.done, position)
        while len(self._unsaved) > self.backlog:
            self._unsaved.popleft()
        self._dirty = True

    def _drop_through(self, position: int) -> None:
        if position > self._counters.done:
            self._counters.dropped += position - self._counters.done
            self._finish_through(position)

    def _drop_saved(self) -> None:
        self._drop_through(self._counters.last - len(self._unsaved))

    def _failed(self, error: Exception) -> bool:
        """Note a failure. True if it was damage, and the way is now clear for a new file."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in DAMAGE_CODES or isinstance(error, ValueError | TypeError):
            with suppress(OSError):
                self._set_aside(error)
                return True
        problem = (
            f"cannot use the outbox {self._path}: {error}. "
            "New events wait in memory, and a restart would lose them."
        )
        if problem != self._disk_problem:
            log.warning("%s", problem)
        self._disk_problem = problem
        return False

    def _set_aside(self, error: Exception) -> None:
        path = self._path
        older = sorted(path.parent.glob(f"{path.name}.damaged-*"), key=lambda p: p.stat().st_mtime)
        aside = path.rename(path.with_name(f"{path.name}.damaged-{secrets.token_hex(4)}"))
        for stale in [path.with_name(f"{path.name}-journal"), *older[: 1 - DAMAGED_FILES_KEPT]]:
            stale.unlink(missing_ok=True)
        self._drop_saved()
        self._damage = f"the outbox was damaged ({error}), and is set aside as {aside}."
        log.warning("%s", self._damage)


def _new_epoch() -> str:
    return secrets.token_hex(8)


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
