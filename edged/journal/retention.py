"""Removing history: what is too old, what is too much, and what the user erases."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from edged.journal import file, format1, salvage
from edged.journal.entries import Kind, without_history
from edged.journal.settings import HistorySettings

DAY_MS = 86_400_000
YEAR_MS = 365 * DAY_MS
_SLICE_MS = DAY_MS // 4
_MEGABYTE = 1_000_000
_HISTORY_KINDS = f"kind IN ({Kind.SOUND:d}, {Kind.LEVELS:d}, {Kind.SPAN:d})"


def prune(path: Path, settings: HistorySettings, now: float) -> None:
    """Remove the oldest history until the rest is within the limits. Waiting events stay."""
    now_ms = round(now * 1000)
    cutoff = now_ms - settings.keep_days * DAY_MS
    with file.reading(path) as db:
        keys = list(file.inputs(db))
        # A clock that is wrong by years would make everything too old at once. So after such a
        # leap, age counts only when the clock has kept to its new date for a day.
        since_leap = _oldest(db, keys, since=cutoff - YEAR_MS)
        clock_is_trusted = since_leap is not None and since_leap < now_ms - DAY_MS
    while True:
        with file.reading(path) as db:
            oldest = _oldest(db, keys)
        if oldest is None:
            break
        if path.stat().st_size > settings.max_mb * _MEGABYTE * len(keys):
            before = oldest + _SLICE_MS
        elif clock_is_trusted and oldest < cutoff:
            before = min(oldest + DAY_MS, cutoff)
        else:
            break
        with file.writing(path) as db:
            old = f"key = ? AND {_HISTORY_KINDS} AND start < ? AND position IS NULL"
            db.executemany(f"DELETE FROM entries WHERE {old}", [(key, before) for key in keys])
    for copy in salvage.damaged_copies(path):
        if clock_is_trusted and copy.stat().st_mtime * 1000 < cutoff:
            copy.unlink()


def erase(path: Path, keys: list[str]) -> None:
    """Overwrite the history of some inputs, also on a full disk. Waiting events are still sent.

    The damaged files that were set aside go too, since they hold history.
    """
    for name in (file.FILE_NAME, format1.FILE_NAME):
        for copy in salvage.damaged_copies(path.with_name(name)):
            copy.unlink()
    if not path.exists():
        return
    try:
        _erase(path, keys, crash_safe=True)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        _erase(path, keys, crash_safe=False)
    # Rewriting the file clears the scraps of rows that SQLite moved between pages.
    with suppress(sqlite3.OperationalError), closing(file.connect(path)) as db:
        db.execute("VACUUM")


def _erase(path: Path, keys: list[str], *, crash_safe: bool) -> None:
    with file.writing(path, crash_safe=crash_safe) as db:
        for key in keys:
            db.execute("DELETE FROM entries WHERE key = ? AND position IS NULL", [key])
            query = "SELECT body FROM entries WHERE key = ? AND in_history"
            waiting = db.execute(query, [key]).fetchall()
            file.put(db, (without_history(body) for (body,) in waiting))


def _oldest(db: sqlite3.Connection, keys: list[str], since: int = -(2**62)) -> int | None:
    """The start of the oldest history that waits for no broker."""
    query = """SELECT start FROM entries WHERE key = ? AND kind = ? AND start >= ?
        AND position IS NULL ORDER BY start LIMIT 1"""
    starts = [
        start
        for key in keys
        for kind in (Kind.SOUND, Kind.LEVELS, Kind.SPAN)
        for (start,) in db.execute(query, (key, kind, since))
    ]
    return min(starts, default=None)
