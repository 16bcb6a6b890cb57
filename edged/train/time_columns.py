"""Which columns of a manifest say what part of a file is meant, under the many names they have.

A span that is overlooked would put a whole file under one label. So a column that may hold times,
and cannot be read as such, stops the command.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from edged.errors import EdgedError
from edged.train.tables import Table, is_time, plain_name, seconds

_ROLES = {
    "start": {
        *("start", "starts", "beg", "begin", "begins", "beginning", "onset", "from", "since"),
        *("tmin", "xmin", "t0", "tstart"),
    },
    "end": {
        "end",
        "ends",
        "stop",
        "finish",
        "until",
        "till",
        "to",
        "tmax",
        "xmax",
        "tend",
        "tstop",
    },
    "duration": {"duration", "dur", "length", "len", "delta"},
    "offset": {"offset"},
}
_PAIRS = (
    *(("t0", "t1"), ("t1", "t2"), ("st", "et"), ("in", "out")),
    *(("time_in", "time_out"), ("in_time", "out_time"), ("in_point", "out_point")),
)
"""Titles that mean a start and an end only together."""
_MOMENTS = ("time", "t", "timestamp", "position", "time_s", "time_sec", "seconds")
"""Beside a duration, such a column may be the start."""
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "hh", "mm", "ss"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
}
_FILLERS = {"time", "t", "in", "at", "position", "segment", "seg", "clip", "event", "label"}
_LIKE_A_TIME = re.compile(r"[-+]?[.,]?\d[\d.,:\s]*([eE][-+]?\d+|[a-z][a-z\d\s]*)?")
"""Wider than what can be read, so that "90 s" or "1m30s" is refused and not passed over."""
_LIKE_A_RANGE = re.compile(r"\d[\d.,:]* ?s? ?(-|\u2013|to) ?\d[\d.,:]* ?s?")
_RANGE_WORDS = {"range", "span", "interval", "time", "times", "seconds"}
_NOT_OF_TIME = {"freq", "frequency", "hz", "khz", "date", "year", "utc", "dc", "distance"}


@dataclass(frozen=True)
class TimeColumn:
    index: int
    seconds_per_unit: float = 1.0

    def read(self, row: list[str]) -> float | None:
        if not (text := row[self.index]):
            return None
        return seconds(text) * (1.0 if ":" in text else self.seconds_per_unit)


@dataclass(frozen=True)
class TimeColumns:
    start: TimeColumn | None = None
    end: TimeColumn | None = None
    duration: TimeColumn | None = None

    def span(self, row: list[str]) -> tuple[float, float | None]:
        """The start, and the end unless it is the file's."""
        start = (self.start and self.start.read(row)) or 0.0
        end = self.end.read(row) if self.end else None
        if end is None and self.duration and (length := self.duration.read(row)) is not None:
            end = start + length
        if end is not None and end <= start:
            raise EdgedError(f"its end, {end:g} s, is not after its start, {start:g} s.")
        return start, end


def find(table: Table, path: int, taken: set[int | None]) -> TimeColumns:
    """`path` is the files' column. It and the others that are `taken` have another meaning."""
    known: dict[str, TimeColumn] = {}
    unclear: dict[str, int] = {}
    free = [index for index in range(len(table.header)) if index not in taken]
    for index in free:
        words = plain_name(table.header[index]).replace("time", "_").split("_")
        roles = [role for role, names in _ROLES.items() if names.intersection(words)]
        is_plain = words[:1] == roles and roles[0] in ("start", "end") and not any(words[1:])
        holds_times = any(map(_LIKE_A_TIME.fullmatch, table.filled(index)))
        if not roles or _NOT_OF_TIME.intersection(words) or not (holds_times or is_plain):
            continue
        units = [_SECONDS_PER_UNIT[word] for word in words if word in _SECONDS_PER_UNIT]
        if set(words) - {"", *_ROLES[roles[0]], *_SECONDS_PER_UNIT, *_FILLERS}:
            unclear.setdefault(roles[0], index)
        elif is_plain or roles[0] not in known:
            known[roles[0]] = TimeColumn(index, units[0] if units else 1.0)
    for titles in _PAIRS:
        first, second = map(table.find, titles)
        if first is None or second is None or "end" in known:
            continue
        if _are_like_times(table.filled(first)):
            known["start"], known["end"] = TimeColumn(first), TimeColumn(second)
    if offset := known.pop("offset", None):
        # Beside an onset it is the end. Beside a duration or an end it is the start.
        if known:
            known.setdefault("end" if "start" in known else "start", offset)
        else:
            unclear["offset"] = offset.index
    if "start" not in known and "duration" in known:
        del known["duration"]  # that of the whole file, unless a start is overlooked
        moment = table.find(*_MOMENTS)
        if moment is not None and _are_seconds(table.filled(moment)):
            unclear.setdefault("start", moment)
    if not ("start" in known and known.keys() & {"end", "duration"}):
        suspects = [i for role, i in unclear.items() if role not in known]
        suspects = [i for i in suspects if known or i != unclear.get("duration")]
        read = {column.index for column in known.values()}
        _refuse(table, suspects or _unnamed_span(table, free, read))
    if not known:
        _refuse(table, _ranges(table, free) or _parts_of_a_file(table, path, free))
    return TimeColumns(**known)


def _are_like_times(cells: list[str]) -> bool:
    return bool(cells) and all(map(_LIKE_A_TIME.fullmatch, cells))


def _are_seconds(cells: list[str]) -> bool:
    """A cell such as 14:30 may as well be the time of day."""
    return bool(cells) and all(is_time(cell) and ":" not in cell for cell in cells)


def _ranges(table: Table, free: list[int]) -> list[int]:
    """Columns with cells such as 0:10-0:20."""
    return [
        index
        for index in free
        if _RANGE_WORDS.intersection(words := plain_name(table.header[index]).split("_"))
        and not _NOT_OF_TIME.intersection(words)
        and any(map(_LIKE_A_RANGE.fullmatch, table.filled(index)))
    ]


def _parts_of_a_file(table: Table, path: int, free: list[int]) -> list[int]:
    """Where a file has several rows, the first column of numbers or times that tells them apart."""
    files = {row[path] for row in table.rows.values()}
    for index in free:
        cells = {(row[path], row[index]) for row in table.rows.values()}
        if len(cells) > len(files) and _are_like_times(table.filled(index)):
            return [index]
    return []


def _unnamed_span(table: Table, free: list[int], read: set[int]) -> list[int]:
    """Two neighbouring columns whose values behave as a start and an end do.

    They count from 0 upwards, or else one of them is `read` as a time already.
    """
    for first, second in pairwise(free):
        if read and not read & {first, second}:
            continue
        pairs = [(row[first], row[second]) for row in table.rows.values()]
        if second == first + 1 and all(is_time(a) and is_time(b) for a, b in pairs):
            spans = [(seconds(a.replace(",", ".")), seconds(b.replace(",", "."))) for a, b in pairs]
            if spans and all(a < b for a, b in spans) and (read or min(spans)[0] == 0):
                return [first, second]
    return []


def _refuse(table: Table, columns: list[int]) -> None:
    if columns:
        titles = " and ".join(f'"{table.header[index]}"' for index in columns)
        raise EdgedError(
            f"{table.path}: {titles} may say which part of each file is meant. If so, give the "
            "times in seconds, in columns named start and end. If not, remove them from the table."
        )
