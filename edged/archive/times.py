"""When a recording began, by its metadata or its name."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from edged.errors import UsageError

_OFFSET = r"(?P<sign>[+-])(?P<hours>\d\d?)(?:: ?)?(?P<minutes>\d\d)?"
_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
# Song Meters depart from the GUANO specification, with stamps such as 2020-10-17 13:05:00+1:00.
_GUANO = re.compile(
    rf"^\s*Timestamp\s*:\s*(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d)[T ]{_CLOCK}"
    rf" ?(?:(?P<utc>Z)|{_OFFSET})?",
    re.MULTILINE,
)
_AUDIOMOTH_COMMENT = re.compile(
    rf"Recorded at {_CLOCK} (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}}) "
    rf"\((?P<utc>UTC)(?:{_OFFSET})?\)"
)
# A Song Meter puts $ between date and time when GPS has set its clock.
NAME_STAMP = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)[_$T-]"
    r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)(?P<utc>Z(?![A-Za-z]))?"
)
# Early AudioMoths named a file by its Unix time in hexadecimal. These run from 2016 to 2029.
_HEX_NAME = re.compile(r"(5[7-9A-F]|6[0-9A-F])[0-9A-F]{6}")
_DATE_AND_TIME = ("year", "month", "day", "hour", "minute", "second")

_MOST_CHUNKS, _LONGEST_CHUNK = 64, 1 << 20
_SIZE_IS_ELSEWHERE = 0xFFFFFFFF


def parse_zone(text: str) -> tzinfo:
    """A zone by its name, such as Europe/Helsinki, or by an offset, such as UTC-3 or +05:30."""
    with suppress(ValueError, KeyError, OSError):
        if offset := re.fullmatch(f"(?:UTC|GMT)?{_OFFSET}", text.upper()):
            return _fixed_zone(offset.groupdict())
        return UTC if text.upper() in ("UTC", "Z") else ZoneInfo(text)
    raise UsageError(
        f'"{text}" is not a time zone. Give a name such as Europe/Helsinki, or an offset such as '
        "UTC-3 or UTC+5:30."
    )


def start_time(path: Path, zone: tzinfo | None = None) -> datetime | None:
    """In `zone` if that is given. Otherwise as the recorder wrote it, with or without an offset."""
    chunks = _wav_texts(path)
    started = (
        _moment(_GUANO.search(chunks.get(b"guan", "")))
        or _moment(_AUDIOMOTH_COMMENT.search(chunks.get(b"LIST", "")))
        or _moment(NAME_STAMP.search(path.stem))
        or _hexadecimal_moment(path)
    )
    if started is None or zone is None:
        return started
    return started.astimezone(zone) if started.tzinfo else started.replace(tzinfo=zone)


def clock_time(started: datetime | None, seconds: float) -> str | None:
    """`seconds` into a recording, in ISO 8601. The zone's clocks may have changed meanwhile."""
    if started is None:
        return None
    later = timedelta(seconds=round(seconds, 3))
    zone = started.tzinfo
    moment = (started.astimezone(UTC) + later).astimezone(zone) if zone else started + later
    return moment.isoformat(timespec="milliseconds")


def _moment(match: re.Match[str] | None) -> datetime | None:
    if match is None:
        return None
    parts = match.groupdict()
    year, month, day, hour, minute, second = (int(parts[key] or 0) for key in _DATE_AND_TIME)
    try:
        zone = _fixed_zone(parts) if parts.get("sign") else UTC if parts["utc"] else None
        moment = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None
    fraction = timedelta(seconds=float(parts.get("fraction") or 0))
    return moment + fraction if 1900 <= year < 2200 else None


def _fixed_zone(parts: dict[str, str]) -> tzinfo:
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return timezone(-offset if parts["sign"] == "-" else offset)


def _hexadecimal_moment(path: Path) -> datetime | None:
    is_plain_number = path.stem.isdigit() and path.suffix != ".WAV"
    if is_plain_number or not _HEX_NAME.fullmatch(path.stem):
        return None
    return datetime.fromtimestamp(int(path.stem, 16), UTC)


def _wav_texts(path: Path) -> dict[bytes, str]:
    """The chunks of a WAV file that may hold a time. FFmpeg passes over GUANO's."""
    texts: dict[bytes, str] = {}
    if not os.path.isfile(path):  # noqa: PTH113
        return texts  # a pipe can be read only once
    with suppress(OSError), path.open("rb") as file:
        if file.read(12)[8:] != b"WAVE":
            return texts
        long_size, end = 0, os.fstat(file.fileno()).st_size
        for _ in range(_MOST_CHUNKS):
            header = file.read(8)
            if len(header) < 8:
                break
            kind, size, start = header[:4], int.from_bytes(header[4:], "little"), file.tell()
            if kind == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little", signed=True)
            elif kind in (b"guan", b"LIST"):
                text = file.read(min(size, _LONGEST_CHUNK)).decode(errors="replace")
                texts[kind] = texts.get(kind, "") + text
            size = long_size if size == _SIZE_IS_ELSEWHERE else size
            file.seek(min(start + size + size % 2, end))
    return texts
