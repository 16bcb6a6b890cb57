"""Manifests: tables of labelled files, as spreadsheets and the DCASE data sets write them."""

import csv
import io
import itertools
import os
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from edged.base.labels import clean_label
from edged.base.text import printable
from edged.errors import EdgedError

MAX_BYTES = 256 << 20
_COLUMNS = {
    "path": ("path", "filename", "file", "file_name", "filepath", "file_path", "filename_audio"),
    "label": ("label", "scene_label", "scene"),
    "group": ("group", "identifier"),
    "fold": ("fold",),
    "start": ("start", "start_time", "start_s", "start_seconds", "onset"),
    "end": ("end", "end_time", "end_s", "end_seconds", "offset"),
}
_SUFFIXES = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|ape|au|bwf|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]|opus|rf64"
    r"|w64|wave?|webm|wma|wv)",
    re.IGNORECASE,
)
_HEADER_ROWS = 20
_TUT_NAME = re.compile(r"([ab]\d{3})_\d+_\d+")


@dataclass(frozen=True)
class Entry:
    """A labelled file, or its part from `start` to `end` seconds."""

    path: Path
    label: str
    group: str | None = None
    fold: str | None = None
    start: float = 0.0
    end: float | None = None

    def __str__(self) -> str:
        start = f" from {self.start:g} s" if self.start or self.end else ""
        return printable(self.path) + start + (f" to {self.end:g} s" if self.end else "")


def is_audio(path: Path) -> bool:
    return bool(_SUFFIXES.fullmatch(path.suffix))


def read_manifest(path: Path) -> list[Entry]:
    """Paths are relative to the manifest's folder, or for a DCASE fold's list to its data set."""
    folder = path.parent
    if path.absolute().parent.name == "evaluation_setup":
        folder = Path(os.path.normpath(folder / ".."))
    entries: dict[int, Entry] = {}
    for line, row in _rows(path):
        try:
            entries[line] = _entry(folder, row)
        except EdgedError as error:
            raise type(error)(f"{path}, line {line}: {error}") from error
    if not entries:
        raise EdgedError(f"{path}: it lists no files. Add a row for each recording.")
    no_fold = [line for line, entry in entries.items() if entry.fold is None]
    if 0 < len(no_fold) < len(entries):
        raise EdgedError(
            f"{path}, line {no_fold[0]}: it has no fold, though other rows have. "
            "Give every row a fold, or none."
        )
    return _with_dcase_folds(path.parent, list(entries.values()))


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise EdgedError(f"{path}: it is larger than a manifest's limit of {MAX_BYTES >> 20} MB.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgedError(f'{path}: it is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """(line number, cells by column). The delimiter is the one that reveals a header."""
    text = _text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, row) for row in reader)
        try:
            for line, row in itertools.islice(rows, _HEADER_ROWS):
                if columns := _columns(row):
                    return _by_column([r for r in rows if r[1] != row], columns, len(row), path)
                if line == 1 and len(row) > 1 and is_audio(Path(row[0].strip())):
                    return _without_header([(line, row), *rows], path)
        except csv.Error as error:
            raise EdgedError(f"{path}, line {reader.line_num}: {error}. Check it.") from None
    raise EdgedError(
        f"{path}: found no header row with the columns path and label. A manifest starts like "
        "this: path,label,group"
    )


def _without_header(
    rows: list[tuple[int, list[str]]], path: Path
) -> list[tuple[int, dict[str, str]]]:
    """TUT's meta.txt: path, label and, since 2017, the recording, which the name also tells."""
    table = _by_column(rows, {"path": 0, "label": 1, "group": 2}, 3, path)
    for _, row in table:
        if not row.get("group") and (name := _TUT_NAME.fullmatch(Path(row["path"]).stem)):
            row["group"] = name[1]
    return table


def _columns(header: list[str]) -> dict[str, int]:
    """Where each known column is. Empty unless path and label are there."""
    names = [re.sub(r"\W+", "_", cell.casefold()).strip("_") for cell in header]
    columns = {
        column: names.index(alias)
        for column, aliases in _COLUMNS.items()
        for alias in reversed(aliases)
        if alias in names
    }
    if "end" in columns and names[columns["end"]] == "offset" and "onset" not in names:
        del columns["end"]
    return columns if {"path", "label"} <= columns.keys() else {}


def _by_column(
    rows: list[tuple[int, list[str]]], columns: dict[str, int], width: int, path: Path
) -> list[tuple[int, dict[str, str]]]:
    table = []
    for line, row in rows:
        filled = [cell for cell in row if cell.strip()]
        if not filled or (row[0].startswith("#") and len(filled) == 1):
            continue
        if any(cell.strip() for cell in row[width:]):
            raise EdgedError(
                f"{path}, line {line}: it has more than {width} cells. "
                "Give each column a header, and quote a cell that holds the delimiter."
            )
        table.append((line, {name: row[i].strip() for name, i in columns.items() if i < len(row)}))
    return table


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    for column in ("path", "label"):
        if not row.get(column):
            raise EdgedError(f"it has no {column}. Fill it in, or remove the row.")
    if re.search("[\0\n]", row["path"]):
        raise EdgedError("its path holds a line break or control character. Check its quotes.")
    path = _locate(folder, row["path"])
    start, end = (_seconds(row[key]) if row.get(key) else None for key in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise EdgedError(f"its end, {end:g} s, is not after its start, {start or 0:g} s.")
    group = row.get("group") or None
    fold = re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", row.get("fold", ""))
    return Entry(
        path, clean_label(row["label"].replace("\xa0", " ")), group, fold or None, start or 0.0, end
    )


def _locate(folder: Path, text: str) -> Path:
    """Windows writes backslashes, and macOS decomposes the accents in file names."""
    path = folder / text.replace("\\", "/")
    forms = [path, *(Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))]
    return next((form for form in forms if os.path.exists(form)), path)  # noqa: PTH110


def _seconds(text: str) -> float:
    """Seconds with a decimal point or comma, or [hours:]minutes:seconds."""
    if not re.fullmatch(r"(\d{1,6}:){0,2}(\d{1,9}([.,]\d*)?|\.\d+)([eE][-+]?0?\d)?", text):
        raise EdgedError(f'"{text}" is not a time. Write seconds, as in 90.5, or 1:30.5.')
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise EdgedError(
            f'"{text}" could be {text.replace(",", ".")} s or {text.replace(",", "")} s. '
            "Write it as one of those."
        )
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _with_dcase_folds(folder: Path, entries: list[Entry]) -> list[Entry]:
    """Take the folds of a DCASE set's evaluation_setup, if they share out all its files."""
    lists = sorted(folder.glob("evaluation_setup/fold*_evaluate.*"))
    folds = {
        folder / line.split("\t")[0]: file.stem.removeprefix("fold").removesuffix("_evaluate")
        for file in lists
        for line in _text(file).splitlines()
    }
    if len(lists) < 2 or entries[0].fold or any(entry.path not in folds for entry in entries):
        return entries
    return [replace(entry, fold=folds[entry.path]) for entry in entries]
