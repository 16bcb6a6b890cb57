"""Manifests: tables of labelled files, from spreadsheets, `classify` and public data sets."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from edged.archive.files import is_audio
from edged.base.labels import RESERVED, clean_label
from edged.base.text import printable
from edged.errors import EdgedError
from edged.train import time_columns
from edged.train.tables import Table, at_line, locate, read_table

_PATHS = (
    *("path", "filename", "file", "file_name", "filepath", "file_path", "filename_audio"),
    "slice_file_name",
)
_LABELS = ("label", "scene_label", "scene", "class", "category")
_GROUPS = ("group", "identifier", "src_file", "fsid")
_CLASSIFY_COLUMNS = ("file", "time", "scene", "confidence")


@dataclass(frozen=True)
class Entry:
    """A labelled file, or its part from `start` to `end` seconds.

    Where there are several DATA, `source` names its own, and `is_device` says if that is a store.
    """

    path: Path
    label: str
    group: str | None = None
    fold: str | None = None
    start: float = 0.0
    end: float | None = None
    source: str | None = None
    is_device: bool = False

    def __str__(self) -> str:
        start = f" from {self.start:g} s" if self.start or self.end else ""
        return printable(self.path) + start + (f" to {self.end:g} s" if self.end else "")


def is_header(names: list[str]) -> bool:
    return bool(set(names).intersection(_PATHS) and set(names).intersection(_LABELS))


def read_manifest(path: Path) -> list[Entry]:
    table = read_table(path, is_header, _header_of_tut)
    if table is None:
        raise EdgedError(
            f"{path}: found no header row with the columns path and label. A manifest starts like "
            "this: path,label,group"
        )
    reader, entries = _Reader(table), {}
    for line, row in table.rows.items():
        with at_line(path, line):
            if entry := reader.entry(row):
                entries[line] = entry
    if not entries:
        what = "scene that can be learned" if table.rows else "files"
        raise EdgedError(f"{path}: it lists no {what}. Add a row for each recording.")
    no_fold = [line for line, entry in entries.items() if entry.fold is None]
    if 0 < len(no_fold) < len(entries):
        raise EdgedError(
            f"{path}, line {no_fold[0]}: it has no fold, though other rows have. "
            "Give every row a fold, or none."
        )
    return list(entries.values())


def _header_of_tut(first_row: list[str]) -> list[str] | None:
    """TUT's meta.txt has no header. Since 2017 its third column is the recording."""
    return ["path", "label", "group"] if len(first_row) > 1 and is_audio(first_row[0]) else None


class _Reader:
    """Turns the rows of one manifest into entries."""

    def __init__(self, table: Table) -> None:
        self._columns = {
            "path": table.find(*_PATHS),
            "label": table.find(*_LABELS),
            "group": table.find(*_GROUPS),
            "fold": table.find("fold"),
        }
        self._from_classify = all(table.find(name) is not None for name in _CLASSIFY_COLUMNS)
        self._is_urban_sound = table.find("slice_file_name") is not None
        self._folder = _audio_folder(table)
        # UrbanSound8K's times are those of the recordings from which its files were cut.
        self._times = (
            time_columns.TimeColumns()
            if self._is_urban_sound
            else time_columns.find(table, self._columns["path"] or 0, set(self._columns.values()))
        )

    def entry(self, row: list[str]) -> Entry | None:
        """None for a row in which `classify` gives a sound, or no scene."""
        cells = {name: "" if at is None else row[at] for name, at in self._columns.items()}
        if self._from_classify and cells["label"] in ("", *RESERVED):
            return None
        for column in ("path", "label"):
            if not cells[column]:
                raise EdgedError(f"it has no {column}. Fill it in, or remove the row.")
        fold = re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", cells["fold"])
        folder = self._folder / f"fold{fold}" if self._is_urban_sound else self._folder
        path = locate(folder, cells["path"])
        if self._from_classify and not path.exists():
            path = locate(Path(), cells["path"])  # it names files from where it was run
        start, end = self._times.span(row)
        label = clean_label(cells["label"])
        return Entry(path, label, cells["group"] or None, fold or None, start, end)


def _audio_folder(table: Table) -> Path:
    """Where paths count from: the manifest's folder, unless a public data set has its own rule."""
    folder = table.path.parent
    name, above = folder.absolute().name, Path(os.path.normpath(folder / ".."))
    if name == "evaluation_setup":
        return above
    if table.find("slice_file_name", "esc10") is not None:
        root = above if name in ("meta", "metadata") else folder
        return root / "audio" if (root / "audio").is_dir() else root
    return folder
