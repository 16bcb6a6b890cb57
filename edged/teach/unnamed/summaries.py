"""The last days' summaries on the disk, within a size and an age. They hold no audio."""

import contextlib
import logging
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edged.base.files import write_atomically
from edged.features.registry import PluginRecord
from edged.teach.example import UNREADABLE, Row

log = logging.getLogger(__name__)

FORMAT = 1
MAX_BYTES = 64 << 20
BATCH_SECONDS = 900
"""Summaries wait this long in memory, so that an SD card gets few writes."""
_BATCH_SUMMARIES = 60
_SPARE_DISK_BYTES = 50 << 20
"""Summaries never take the last room from examples and the history."""


class Summary(msgspec.Struct, array_like=True):
    """A window that began at `start`, and stands for the sound until `end`, in Unix time."""

    start: float
    end: float
    named: bool
    """Whether one of the user's labels fitted."""
    guess: str | None
    """The starter's broad label."""
    row: Row

    @property
    def key(self) -> int:
        return int(self.start)


class Batch(msgspec.Struct):
    plugins: dict[str, PluginRecord]
    window_seconds: int
    summaries: list[Summary]


class _File(msgspec.Struct):
    format: int
    batch: bytes
    crc32: int


class Summaries:
    """Each file is a batch, and is named by the Unix time of its first summary."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.unnamed_added = folder, 0
        self._open: Batch | None = None
        for partial in folder.glob(".*.partial"):
            with contextlib.suppress(OSError):
                partial.unlink()

    def add(self, summary: Summary, plugins: dict[str, PluginRecord], window_seconds: int) -> None:
        """The newest summary stays in memory, so its `end` may still be moved."""
        batch = self._open
        if batch and (
            (batch.plugins, batch.window_seconds) != (plugins, window_seconds)
            or len(batch.summaries) >= _BATCH_SUMMARIES
            or abs(summary.start - batch.summaries[0].start) >= BATCH_SECONDS
        ):
            self.flush()
        self._open = self._open or Batch(plugins, window_seconds, [])
        self._open.summaries.append(summary)
        self.unnamed_added += not summary.named

    @property
    def is_fresh_batch(self) -> bool:
        return self._open is not None and len(self._open.summaries) == 1

    def flush(self) -> None:
        batch, self._open = self._open, None
        if batch is None:
            return
        content = msgspec.msgpack.encode(batch)
        file = msgspec.msgpack.encode(_File(FORMAT, content, zlib.crc32(content)))
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free < _SPARE_DISK_BYTES:
                log.warning("The disk is nearly full, so no summaries are kept for unnamed scenes.")
                return
            write_atomically(self.folder / f"{batch.summaries[0].key}.msgpack", file)
        except OSError as error:
            log.warning("Summaries for unnamed scenes were not kept: %s.", error.strerror)

    def batches(self, start: float = 0, end: float = float("inf")) -> Iterator[Batch]:
        """Oldest first: at least those that reach into this span. Damaged ones are passed over."""
        for began, path in self._files():
            if not start - 2 * BATCH_SECONDS <= began <= end:
                continue
            with contextlib.suppress(*UNREADABLE):
                file = msgspec.msgpack.decode(path.read_bytes(), type=_File)
                if file.format == FORMAT and file.crc32 == zlib.crc32(file.batch):
                    yield msgspec.msgpack.decode(file.batch, type=Batch)
        if self._open:
            yield self._open

    def oldest(self) -> float | None:
        starts = [float(began) for began, _ in self._files()[:1]]
        return min(starts + ([self._open.summaries[0].start] if self._open else []), default=None)

    def used_bytes(self) -> int:
        return sum(path.stat().st_size for _, path in self._files())

    def prune(self, before: float) -> None:
        """Delete what is older than that, or over the size."""
        with contextlib.suppress(OSError):
            used = self.used_bytes()
            for began, path in self._files():
                if began >= before and used <= MAX_BYTES:
                    break
                used -= path.stat().st_size
                path.unlink()

    def erase(self) -> None:
        self._open = None
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def _files(self) -> list[tuple[int, Path]]:
        paths = self.folder.glob("*.msgpack")
        return sorted((int(path.stem), path) for path in paths if path.stem.isdecimal())
