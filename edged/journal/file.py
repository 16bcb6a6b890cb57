"""The SQLite file. It is opened for each access, so a file that is removed or damaged is noticed.

One table holds every entry, in order of input, kind and time. The index of the entries that wait
for a broker includes their bytes, so each of those is stored twice, on different pages.
"""

import os
import sqlite3
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from edged.journal.entries import (
    TOPICS,
    DamageError,
    InputRecord,
    Kind,
    Row,
    input_row,
    unpack,
)

FILE_NAME = "journal.sqlite3"
FORMAT = 2
"""Format 1 was the outbox, which had a file of another name."""
LOCK_WAIT_SECONDS = 10.0
_SCHEMA = (
    """CREATE TABLE entries (
        key TEXT NOT NULL, kind INTEGER NOT NULL, start INTEGER NOT NULL, id INTEGER NOT NULL,
        position INTEGER, in_history INTEGER NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (key, kind, start, id)
    ) WITHOUT ROWID""",
    "CREATE INDEX waiting ON entries (kind, key, position, body) WHERE position IS NOT NULL",
    f"PRAGMA user_version = {FORMAT}",
)
_CAUSE_LENGTH = 100
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class NewerFormatError(Exception):
    def __init__(self, found: int, known: int) -> None:
        super().__init__(f"it has format {found}, and this release reads {known}. Upgrade edged")


FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError, DamageError, NewerFormatError)


def cause(error: Exception) -> str:
    """One of `FAILURES` in a few words. SQLite may quote a damaged schema at length."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return textwrap.shorten(text.removeprefix("*** in database main ***"), _CAUSE_LENGTH)


def is_damage(error: Exception) -> bool:
    """Whether one of `FAILURES` lies in the file's content, and not in the disk or a lock."""
    if isinstance(error, sqlite3.Error):
        # Python's own complaints, such as of text that is not UTF-8, have no code.
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGE_CODES
    return isinstance(error, DamageError | UnicodeDecodeError)


def connect(path: Path) -> sqlite3.Connection:
    """Makes no file. Where the user may not write, SQLite opens it for reading."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(address, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None)


def format_of(db: sqlite3.Connection, known: int = FORMAT) -> int:
    """0 for a file that is still empty."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > known:
        raise NewerFormatError(found, known)
    return found


def check(db: sqlite3.Connection) -> None:
    """Read every page, and raise `DamageError` unless they fit together."""
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise DamageError(verdict)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A file that is missing or empty reads as a journal with no entries."""
    if path.exists():
        with closing(connect(path)) as db:
            if format_of(db):
                yield db
                return
            if db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise DamageError("it names no format")
    with closing(sqlite3.connect(":memory:")) as db:
        _make_tables(db)
        yield db


@contextmanager
def writing(path: Path, *, crash_safe: bool = True) -> Iterator[sqlite3.Connection]:
    """A transaction that is on the disk when it ends. Only this user can read a new file.

    One that is not `crash_safe` needs no free space, unless it adds entries.
    """
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT, 0o600))
    with closing(connect(path)) as db, db:
        is_new = not format_of(db)
        if is_new:
            db.execute("PRAGMA auto_vacuum = FULL")
        db.execute(f"PRAGMA journal_mode = {'TRUNCATE' if crash_safe else 'OFF'}")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        if is_new:
            _make_tables(db)
        yield db


def put(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    values = map(msgspec.structs.astuple, rows)
    db.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", values)


def put_input(db: sqlite3.Connection, key: str, record: InputRecord) -> None:
    """Store an input's cursors, and let go of the entries that they have passed."""
    put(db, [input_row(key, record)])
    passed = "kind = ? AND key = ? AND position <= ?"
    for topic, cursor in record.cursors.items():
        values = (TOPICS[topic], key, cursor.done)
        db.execute(
            f"DELETE FROM entries INDEXED BY waiting WHERE {passed} AND NOT in_history", values
        )
        db.execute(f"UPDATE entries INDEXED BY waiting SET position = NULL WHERE {passed}", values)


def inputs(db: sqlite3.Connection) -> dict[str, InputRecord]:
    query = "SELECT body FROM entries INDEXED BY waiting WHERE kind = ? AND position IS NOT NULL"
    entries = [unpack(body) for (body,) in db.execute(query, [Kind.INPUT]).fetchall()]
    return {entry.key: msgspec.json.decode(entry.payload, type=InputRecord) for entry in entries}


def waiting(db: sqlite3.Connection, key: str, kind: Kind, after: int, limit: int) -> list[bytes]:
    """The bodies of the next entries to deliver."""
    query = """SELECT body FROM entries INDEXED BY waiting
        WHERE kind = ? AND key = ? AND position > ? ORDER BY position LIMIT ?"""
    return [body for (body,) in db.execute(query, (kind, key, after, limit))]


def _make_tables(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)
