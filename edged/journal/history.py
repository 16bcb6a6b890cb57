"""Reading the journal, from any thread or process. Times are Unix seconds.

Each query reads a few rows at a time, so that it holds neither much memory nor the writer up.
"""

import heapq
import math
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from edged.base.messages import Levels, LevelUnit, SoundEvent
from edged.errors import EdgedError
from edged.journal import file, salvage
from edged.journal.days import Day, bounds, decibels, local, power, total
from edged.journal.entries import DamageError, Kind, Row, Span, unpack
from edged.journal.recorder import MAX_PAUSE_SECONDS, MAX_SPAN_SECONDS

_PAGE_ROWS = 2000
_FAR_MS = 2**62
_TOUCHING_SECONDS = 0.1
_DECODERS: dict[Kind, Callable[[msgspec.Raw], Any]] = {
    Kind.SPAN: msgspec.json.Decoder(Span).decode,
    Kind.SOUND: msgspec.json.Decoder(SoundEvent).decode,
    Kind.LEVELS: msgspec.json.Decoder(Levels).decode,
}
T = TypeVar("T")


class SceneSpan(msgspec.Struct, frozen=True):
    start: float
    end: float
    scene: str


class Gap(msgspec.Struct, frozen=True):
    """Time between two scenes that was not heard."""

    start: float
    end: float


class LevelPoint(msgspec.Struct, frozen=True):
    """Some minutes together. `seconds` is how much of them was heard."""

    start: float
    end: float
    seconds: float
    unit: LevelUnit
    laeq: float
    lafmax: float
    lafmin: float


class Record(NamedTuple):
    start: float
    input: str
    content: SceneSpan | Gap | SoundEvent | Levels


class History:
    """A query raises `EdgedError` if the file cannot be read. A damaged one gives what it holds."""

    def __init__(
        self,
        state_dir: Path,
        unwritten: Callable[[], Iterable[Row]] = tuple,
        repair: Callable[[], None] | None = None,
    ) -> None:
        """A running journal gives its `unwritten` rows, and a way to `repair` the file."""
        self.names: Mapping[str, str] = {}
        """The names of a running daemon's inputs, by key."""
        self.enabled = True
        """Whether a running daemon adds to the history."""
        self.damage: str | None = None
        """What was found wrong with the file, if anything."""
        self._path, self._unwritten = state_dir / file.FILE_NAME, unwritten
        self._repair = repair
        self._salvaged: tuple[int, tempfile.TemporaryDirectory[str]] | None = None

    def inputs(self) -> list[str]:
        return sorted(set(self._names().values()))

    def spans(self, name: str, since: float, until: float) -> Iterator[SceneSpan]:
        """The scenes that were heard, oldest first, and cut to fit between the two times."""
        look_back = MAX_SPAN_SECONDS + MAX_PAUSE_SECONDS
        for span in _joined(self._stored(name, Kind.SPAN, since - look_back, until)):
            if span.end > since or span.start >= since:
                yield SceneSpan(max(span.start, since), min(span.end, until), span.scene)

    def sounds(self, name: str, since: float, until: float) -> Iterator[tuple[float, SoundEvent]]:
        """The sounds that began between the two times, each with its start."""
        return self._stored(name, Kind.SOUND, since, until)

    def levels(self, name: str, since: float, until: float) -> Iterator[tuple[float, Levels]]:
        """The minutes that began between the two times, each with its start."""
        return self._stored(name, Kind.LEVELS, since, until)

    def level_points(
        self, name: str, since: float, until: float, seconds: float = 60
    ) -> Iterator[LevelPoint]:
        """Levels for a chart, with a point for each `seconds` in which something was heard."""
        heard = (item for item in self.levels(name, since, until) if item[1].seconds > 0)
        for _, group in groupby(heard, lambda item: (item[0] // seconds, item[1].unit)):
            starts, minutes = zip(*group, strict=True)
            length = sum(minute.seconds for minute in minutes)
            energy = sum(power(minute.laeq) * minute.seconds for minute in minutes)
            yield LevelPoint(
                start=starts[0],
                end=starts[-1] + minutes[-1].seconds,
                seconds=round(length, 1),
                unit=minutes[0].unit,
                laeq=decibels(energy / length),
                lafmax=max(minute.lafmax for minute in minutes),
                lafmin=min(minute.lafmin for minute in minutes),
            )

    def records(self, names: Iterable[str], since: float, until: float) -> Iterator[Record]:
        """Every scene, gap, sound and minute of levels of some inputs, oldest first."""
        streams = [
            _as_records(name, stream)
            for name in names
            for stream in (
                _with_gaps(self.spans(name, since, until)),
                self.sounds(name, since, until),
                self.levels(name, since, until),
            )
        ]
        return heapq.merge(*streams, key=lambda record: record.start)

    def day(self, name: str, day: date, since: float = -math.inf, until: float = math.inf) -> Day:
        """The totals of a local day, or of its part between the two times."""
        start, end = bounds(day)
        between = max(start, since), min(end, until)
        scenes = ((span.scene, span.end - span.start) for span in self.spans(name, *between))
        sounds = (event for _, event in self.sounds(name, *between))
        return total(name, day, scenes, sounds, list(self.levels(name, *between)))

    def days(self, name: str, since: float, until: float) -> Iterator[Day]:
        """The totals of each local day on which something was heard, oldest first."""
        while first := next(self.records([name], since, until), None):
            day = date.fromtimestamp(first.start)
            yield self.day(name, day, since, until)
            since = local(day + timedelta(days=1))
            if since >= until:
                break

    def _names(self) -> dict[str, str]:
        stored = {key: record.name for key, record in self._read(file.inputs).items()}
        return {**stored, **self.names}

    def _stored(
        self, name: str, kind: Kind, since: float, until: float
    ) -> Iterator[tuple[float, Any]]:
        keys = [key for key, known in self._names().items() if known == name]
        streams = [self._bodies(key, kind, _ms(since), _ms(until)) for key in keys]
        for start, _, body in heapq.merge(*streams):
            try:
                message = _DECODERS[kind](unpack(body).payload)
            except (DamageError, msgspec.DecodeError) as error:
                self.damage = str(error)
                continue
            yield start / 1000, message

    def _bodies(
        self, key: str, kind: Kind, since: int, until: int
    ) -> Iterator[tuple[int, int, bytes]]:
        """Start, id and body. A row that is not written yet replaces its version in the file."""
        unwritten = {
            (row.start, row.id): row.body
            for row in self._unwritten()
            if (row.key, row.kind) == (key, kind) and row.in_history and since <= row.start < until
        }
        written = (
            row for row in self._written(key, kind, since, until) if row[:2] not in unwritten
        )
        return heapq.merge(written, sorted((*at, body) for at, body in unwritten.items()))

    def _written(
        self, key: str, kind: Kind, since: int, until: int
    ) -> Iterator[tuple[int, int, bytes]]:
        query = f"""SELECT start, id, body FROM entries
            WHERE key = ? AND kind = ? AND (start, id) > (?, ?) AND start < ? AND in_history
            ORDER BY start, id LIMIT {_PAGE_ROWS}"""
        after = (since, -1)

        def next_page(db: sqlite3.Connection) -> list[tuple[int, int, bytes]]:
            return db.execute(query, (key, kind, *after, until)).fetchall()

        while True:
            page = self._read(next_page)
            yield from page
            if len(page) < _PAGE_ROWS:
                return
            after = page[-1][:2]

    def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                with file.reading(self._current_path()) as db:
                    return query(db)
            except file.FAILURES as error:
                if not file.is_damage(error):
                    raise
                self.damage = file.cause(error)
            if self._repair:
                self._repair()
            with file.reading(self._path if self._repair else self._salvage()) as db:
                return query(db)
        except file.FAILURES as error:
            cause = file.cause(error)
            raise EdgedError(f"cannot read the history in {self._path}: {cause}.") from error

    def _current_path(self) -> Path:
        """The salvaged copy stands in for a damaged file until that changes."""
        with suppress(FileNotFoundError):
            if self._salvaged and self._salvaged[0] == self._path.stat().st_mtime_ns:
                return Path(self._salvaged[1].name, file.FILE_NAME)
        self._salvaged = None
        return self._path

    def _salvage(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="edged-history-")
        changed = self._path.stat().st_mtime_ns
        salvage.copy_entries(self._path, copy := Path(folder.name, file.FILE_NAME))
        self._salvaged = changed, folder
        return copy


def _ms(seconds: float) -> int:
    return round(min(max(seconds * 1000, -_FAR_MS), _FAR_MS))


def _joined(parts: Iterable[tuple[float, Span]]) -> Iterator[SceneSpan]:
    """Put together the parts in which a long scene is stored."""
    span = None
    for start, part in parts:
        end = round(start + part.seconds, 3)
        if span and span.scene == part.scene and abs(start - span.end) < _TOUCHING_SECONDS:
            span = SceneSpan(span.start, end, span.scene)
            continue
        if span:
            yield span
        span = SceneSpan(start, end, part.scene)
    if span:
        yield span


def _with_gaps(spans: Iterable[SceneSpan]) -> Iterator[tuple[float, SceneSpan | Gap]]:
    heard_until = None
    for span in spans:
        if heard_until is not None and span.start - heard_until >= _TOUCHING_SECONDS:
            yield heard_until, Gap(heard_until, span.start)
        yield span.start, span
        heard_until = span.end if heard_until is None else max(heard_until, span.end)


def _as_records(name: str, stream: Iterable[tuple[float, Any]]) -> Iterator[Record]:
    return (Record(start, name, content) for start, content in stream)
