"""Text tables as people and spreadsheets save them, and the times in them."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edged.archive.files import is_audio
from edged.errors import EdgedError

MAX_BYTES = 256 << 20
_HEADER_ROWS = 20
_TIME = re.compile(r"(\d{1,6}:){0,2}(\d{1,9}([.,]\d*)?|\.\d+)([eE][-+]?0?\d)?")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[-=+@])")


@dataclass(frozen=True)
class Table:
    """Each row has a cell for every column, and goes by its line number."""

    path: Path
    header: list[str]
    rows: dict[int, list[str]]

    def find(self, *names: str) -> int | None:
        """The column that has the first of these plain names that any column has."""
        own = [plain_name(cell) for cell in self.header]
        return next((own.index(name) for name in names if name in own), None)

    def filled(self, column: int) -> list[str]:
        return [row[column] for row in self.rows.values() if row[column]]


def plain_name(title: str) -> str:
    """A column's title as lower-case words: "Begin Time (s)" and "beginTime_s" are begin_time_s."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", title)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise EdgedError(f"{path}: it is larger than a table's limit of {MAX_BYTES >> 20} MB.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgedError(
            f'{path}: it is not UTF-8 text. Save it as UTF-8, which Excel calls "CSV UTF-8".'
        ) from error


def read_table(
    path: Path,
    is_header: Callable[[list[str]], bool],
    implied_header: Callable[[list[str]], list[str] | None] = lambda first_row: None,
) -> Table | None:
    """The delimiter is the one that reveals a header. None if none does."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        try:
            for line, row in itertools.islice(rows, _HEADER_ROWS):
                if is_header([plain_name(cell) for cell in row]):
                    return _table(path, delimiter, row, [item for item in rows if item[1] != row])
                if line == 1 and (header := implied_header(row)):
                    return _table(path, delimiter, header, [(line, row), *rows])
        except csv.Error as error:
            raise EdgedError(f"{path}, line {reader.line_num}: {error}. Check it.") from None
    return None


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """A quoted note may have several lines, but no line that reads as a row of its own."""
    lines = (line.split(delimiter) for line in cell.split("\n")[1:])
    return any(len(c) >= width and (delimiter == "\t" or any(map(is_audio, c))) for c in lines)


def _table(
    path: Path, delimiter: str, header: list[str], rows: list[tuple[int, list[str]]]
) -> Table:
    kept, width = {}, len(header)
    for line, row in rows:
        filled = [cell for cell in row if cell]
        if not filled or (row[0].startswith("#") and len(filled) == 1):
            continue
        if any(_holds_rows(cell, delimiter, width) for cell in row):
            raise EdgedError(
                f"{path}, line {line}: a quotation mark is still open from an earlier line, so "
                "several rows would count as one. Close it, or remove it."
            )
        if any(row[width:]):
            raise EdgedError(
                f"{path}, line {line}: it has more than {width} cells. "
                "Give each column a header, and quote a cell that holds the delimiter."
            )
        cells = [_FORMULA_GUARD.sub("", cell) for cell in row[:width]]
        kept[line] = cells + [""] * (width - len(cells))
    return Table(path, header, kept)


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Make an error say where it is."""
    try:
        yield
    except EdgedError as error:
        raise type(error)(f"{path}, line {line}: {error}") from error


def locate(folder: Path, text: str) -> Path:
    """Windows writes backslashes, and macOS decomposes the accents in file names."""
    if re.search("[\0\n]", text):
        raise EdgedError("its path holds a line break or control character. Check its quotes.")
    path = folder / text.replace("\\", "/")
    forms = [path, *(Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))]
    return next((form for form in forms if os.path.exists(form)), path)  # noqa: PTH110


def is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def seconds(text: str) -> float:
    """Seconds with a decimal point or comma, or [hours:]minutes:seconds."""
    if not is_time(text):
        raise EdgedError(f'"{text}" is not a time. Write seconds, as in 90.5, or 1:30.5.')
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise EdgedError(
            f'"{text}" could be {text.replace(",", ".")} s or {text.replace(",", "")} s. '
            "Write it as one of those."
        )
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))
