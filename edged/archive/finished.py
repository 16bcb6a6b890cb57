"""The results of a run so far. They outlive an interrupted run, so that the next can go on."""

import hashlib
import logging
import os
import sqlite3
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edged import __version__
from edged.base.folders import cache_folder
from edged.errors import EdgedError

log = logging.getLogger(__name__)

_KEEP_SECONDS = 30 * 86400


class Finished:
    """Results by file. `run` says what is being done; without it, nothing outlives the process."""

    def __init__(self, run: Sequence[object] | None) -> None:
        self._path: Path | None = None
        if run is not None:
            digest = hashlib.sha256(ascii([__version__, *run]).encode()).hexdigest()
            try:
                self._open_kept(cache_folder() / "unfinished" / f"{digest[:24]}.sqlite")
                return
            except (OSError, sqlite3.Error) as error:
                log.warning("If this run is interrupted, it cannot be resumed: %s", error)
        self._database = _connect("")

    def _open_kept(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in path.parent.iterdir():
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    old.unlink()
        try:
            self._database = _connect(path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:  # damaged, which costs only time
            _remove(path)
            self._database = _connect(path)
        self._path = path

    def has(self, key: bytes) -> bool:
        return bool(self._execute("SELECT 1 FROM results WHERE key = ?", key))

    def get(self, key: bytes) -> bytes:
        [(result,)] = self._execute("SELECT result FROM results WHERE key = ?", key)
        return result

    def put(self, key: bytes, result: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO results VALUES (?, ?)", key, result)

    def close(self, *, complete: bool) -> None:
        with suppress(sqlite3.Error):
            self._database.close()
        if complete and self._path:
            _remove(self._path)

    def _execute(self, query: str, *values: bytes) -> list[tuple[bytes]]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise EdgedError(
                f"{self._path or 'the temporary folder'}: cannot keep results there: {error}. "
                "Free some space and run the command again."
            ) from error


def file_key(file: str, index: int) -> bytes:
    """Changes when the file does. What is no regular file, such as a pipe, never matches again."""
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116
        if stat.S_ISREG(status.st_mode):
            return os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return f"{index} {time.time_ns()}".encode()


def _connect(path: str | Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, result BLOB)"
    )
    if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
        database.close()
        raise sqlite3.DatabaseError("damaged")
    return database


def _remove(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
