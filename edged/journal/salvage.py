"""Making a sound journal from what a damaged one still holds."""

import mmap
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from edged.journal import file
from edged.journal.entries import TOPICS, Cursor, InputRecord, Kind, Span, carve, unpack

DAMAGED_FILES_KEPT = 3
UNKNOWN_NAME = "unknown"


def repair(path: Path) -> Path:
    """Put a sound journal in the place of a damaged one. Returns where the damaged one now is."""
    fresh = _fresh_path(path)
    try:
        copy_entries(path, fresh)
        if os.geteuid() == 0:  # such as `sudo edged history --erase`
            os.chown(fresh, path.stat().st_uid, path.stat().st_gid)
        aside = set_aside(path)
    except BaseException:
        remove(fresh)
        raise
    finish_repair(path)
    return aside


def finish_repair(path: Path) -> None:
    """The last step of `repair`, which a crash may have left undone."""
    fresh = _fresh_path(path)
    if fresh.exists() and not path.exists():
        fresh.rename(path)
    if fresh.exists() or _rollback_path(fresh).exists():
        remove(fresh)


def copy_entries(damaged: Path, target: Path) -> None:
    """Write a new journal with every entry whose own bytes are whole."""
    remove(target)
    records: dict[str, InputRecord] = {}
    last: dict[tuple[str, Kind], int] = {}
    with mapped(damaged) as content, file.writing(target) as db:
        spans: dict[tuple[str, int, int], float] = {}
        for row in carve(content):
            known = records.setdefault(row.key, InputRecord(row.key or UNKNOWN_NAME, revision=-1))
            # SQLite may leave an older version of a row in the unused part of a page.
            if row.kind is Kind.INPUT:
                record = msgspec.json.decode(unpack(row.body).payload, type=InputRecord)
                records[row.key] = max(known, record, key=lambda one: one.revision)
                continue
            if row.kind is Kind.SPAN:
                seconds = msgspec.json.decode(unpack(row.body).payload, type=Span).seconds
                if seconds < spans.get((row.key, row.start, row.id), 0):
                    continue
                spans[row.key, row.start, row.id] = seconds
            last[row.key, row.kind] = max(last.get((row.key, row.kind), 0), row.position or 0)
            file.put(db, [row])
        for key, record in records.items():
            for topic, kind in TOPICS.items():
                # The newest numbers may be lost. A new epoch makes sure that none is used again.
                old = record.cursors.get(topic, Cursor())
                newest = max(old.last, last.get((key, kind), 0))
                record.cursors[topic] = Cursor(last=newest, done=old.done, dropped=old.dropped)
            record.revision += 1
            file.put_input(db, key, record)


def set_aside(path: Path) -> Path:
    """Rename a damaged file. Only the last few are kept."""
    older = sorted(damaged_copies(path), key=lambda copy: copy.stat().st_mtime)
    aside = path.rename(path.with_name(f"{path.name}.damaged-{secrets.token_hex(4)}"))
    for stale in [_rollback_path(path), *older[: 1 - DAMAGED_FILES_KEPT]]:
        stale.unlink(missing_ok=True)
    return aside


def damaged_copies(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{path.name}.damaged-*"))


@contextmanager
def mapped(path: Path) -> Iterator[bytes | mmap.mmap]:
    """The bytes of a file, without holding them all in memory."""
    if not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as source, mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ) as content:
        yield content


def _fresh_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.salvaged")


def _rollback_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _rollback_path(path).unlink(missing_ok=True)
