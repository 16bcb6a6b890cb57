"""Raven selection tables and Audacity labels, which mark spans of the audio beside them."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from edged.archive.files import is_audio
from edged.archive.formats import SOUND_PREFIX
from edged.base.labels import HOME_ASSISTANT_STATES, RESERVED, clean_label, label_key
from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.train import manifest
from edged.train.manifest import Entry
from edged.train.tables import Table, at_line, locate, plain_name, read_table, read_text, seconds

log = logging.getLogger(__name__)

_SUFFIXES = (".txt", ".tsv", ".csv")
_SNIFFED_BYTES = 8192
_AUDACITY_LINE = re.compile(r'^ *"?-?\d[\d.,eE+-]*"? *\t *"?-?\d[\d.,eE+-]*"? *(\t|$)', re.M)
_RAVEN_LABELS = (
    *("annotation", "label", "scene", "class", "category", "species", "common_name"),
    *("species_code", "call_type", "sound_type", "tag", "tags", "type"),
)
_RAVEN_OWN = re.compile(r"selection|view|channel|kind|confidence|notes?|(begin|end)_.*")
_MEASUREMENT = re.compile(r"[\W\d_]*([eE][-+]?\d+|Inf(inity)?|NaN)?")
_NOT_SCENES = {label_key(state) for state in (*RESERVED, *HOME_ASSISTANT_STATES)}
_SAME_SECONDS = 0.01


class Mark(NamedTuple):
    """A row of a label file. `audio` is the file that the row names, if it names one."""

    line: int
    audio: str
    start: float
    end: float
    text: str
    is_sound: bool = False


def kind_of(path: Path) -> str | None:
    """Gives "raven" or "audacity", or None for any other file."""
    if path.suffix.lower() not in _SUFFIXES or not path.is_file():
        return None
    with path.open("rb") as file:
        # Enough to know the file by, in any encoding. One that is not UTF-8 is refused later.
        start = file.read(_SNIFFED_BYTES).decode("ascii", "ignore").replace("\0", "")
    lines = start.splitlines()
    for line in lines:
        names = [plain_name(cell) for cell in re.split(r"[,;\t|]", line)]
        if manifest.is_header(names):
            return None
        if _is_raven_header(names):
            return "raven"
    is_audacity = path.suffix.lower() == ".txt" and _AUDACITY_LINE.search("\n".join(lines))
    return "audacity" if is_audacity else None


def read_folder(files: Sequence[Path]) -> list[Entry]:
    """The spans that the label files among `files` mark."""
    audio = _AudioFiles([path for path in files if is_audio(path)])
    kinds = {path: kind for path in files if (kind := kind_of(path))}
    # Any table of numbers looks like Audacity's labels, so these count only under an audio's name.
    for path in [p for p, kind in kinds.items() if kind == "audacity" and not audio.beside(p)]:
        log.warning("%s is passed over: no audio file beside it has its name.", path)
        del kinds[path]
    entries = _read(kinds, audio)
    if kinds and not entries:
        raise _nothing_marked(next(iter(kinds)))
    return entries


def read_file(path: Path, kind: str) -> list[Entry]:
    audio = _AudioFiles([child for child in sorted(path.parent.iterdir()) if is_audio(child)])
    if entries := _read({path: kind}, audio):
        return entries
    raise _nothing_marked(path)


class _AudioFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._by_name: dict[str, list[Path]] = {}
        self._by_stem: dict[tuple[Path, str], list[Path]] = {}
        for path in paths:
            self._by_name.setdefault(path.name.casefold(), []).append(path)
            for stem in (path.stem, path.name):
                self._by_stem.setdefault((path.parent, stem.casefold()), []).append(path)

    def beside(self, labels: Path) -> Path | None:
        """take.wav, for take.txt, take.wav.txt, take_labels.txt or take.Table.1.selections.txt."""
        name = labels.name.casefold()
        for cut in reversed([m.start() for m in re.finditer(r"\.|[ _-]labels?\b", name)]):
            if found := self._by_stem.get((labels.parent, name[:cut])):
                if len(found) > 1:
                    raise EdgedError(
                        f"{labels}: it could belong to {found[0].name} or {found[1].name}. "
                        f"Rename it to {found[0].name}{labels.name[cut:]}, or move one of them."
                    )
                return found[0]
        return None

    def named(self, labels: Path, text: str) -> Path | None:
        """A table may hold the path that the audio had on another machine."""
        name = PureWindowsPath(text).name
        for path in (locate(labels.parent, text), locate(labels.parent, name)):
            if path.is_file():
                return path
        found = self._by_name.get(name.casefold(), [])
        return found[0] if len(found) == 1 else None


def _read(kinds: dict[Path, str], audio: _AudioFiles) -> list[Entry]:
    by_audio: dict[Path, dict[Entry, Path]] = {}
    left_out: Counter[str] = Counter()
    for path, kind in kinds.items():
        marks = list(_raven(path) if kind == "raven" else _audacity(path))
        names = {mark.audio for mark in marks}
        files = {name: _audio_of(path, name, audio, alone=len(names) == 1) for name in names}
        for mark in marks:
            if reason := _why_unusable(mark):
                left_out[reason] += 1
                continue
            with at_line(path, mark.line):
                if mark.end < mark.start:
                    raise EdgedError(f"its end is before its start, {mark.start:g} s.")
                label, file = clean_label(mark.text), files[mark.audio]
            entry = Entry(file, label, start=round(mark.start, 3), end=round(mark.end, 3))
            by_audio.setdefault(file.resolve(), {}).setdefault(entry, path)
    if left_out:
        log.info("Marks left out: %s.", ", ".join(f"{n} {why}" for why, n in left_out.items()))
    for own in by_audio.values():
        _check_agreement(own)
    return [entry for own in by_audio.values() for entry in own]


def _audio_of(labels: Path, name: str, audio: _AudioFiles, *, alone: bool) -> Path:
    found = audio.named(labels, name) if name else None
    found = found or (audio.beside(labels) if alone else None)
    if not found and not name:
        raise EdgedError(
            f"{labels}: no audio file beside it has its name. "
            f"For take.wav, name it take.txt or take.Table.1.selections.txt."
        )
    return found or locate(labels.parent, name)  # a missing file is reported with the bad ones


def _why_unusable(mark: Mark) -> str | None:
    if mark.is_sound:
        return "of sounds"
    if 0 <= round(mark.end - mark.start, 3) < STEP_SECONDS:
        return f"shorter than {STEP_SECONDS} s"
    if not mark.text:
        return "with no label"
    return f'called "{mark.text}"' if label_key(mark.text) in _NOT_SCENES else None


def _check_agreement(marked: dict[Entry, Path]) -> None:
    """Two label files of one recording may be an old one and its correction."""
    if len(set(marked.values())) < 2:
        return
    running: list[Entry] = []
    for entry in sorted(marked, key=lambda entry: entry.start):
        running = [other for other in running if (other.end or 0) > entry.start + _SAME_SECONDS]
        for other in running:
            if other.label != entry.label and marked[other] != marked[entry]:
                raise EdgedError(
                    f'{entry.path} at {entry.start:g} s is "{other.label}" in {marked[other]}, but '
                    f'"{entry.label}" in {marked[entry]}. Remove the one that is out of date.'
                )
        running.append(entry)


def _audacity(path: Path) -> Iterator[Mark]:
    """Start, end and text, with tabs. A line that starts with a backslash holds frequencies."""
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip() or text.lstrip().startswith("\\"):
            continue
        cells = [cell.strip().strip('"') for cell in text.split("\t")]
        with at_line(path, line):
            if len(cells) < 2:
                raise EdgedError("it needs a start, an end and a label, with tabs between them.")
            # A label can be dragged to before the start of the audio.
            start, end = (0.0 if re.match(r"-\d", cell) else seconds(cell) for cell in cells[:2])
        label = cells[2] if len(cells) > 2 else ""
        yield Mark(line, "", start, end, label, label.startswith(SOUND_PREFIX))


def _is_raven_header(names: list[str]) -> bool:
    return {"begin_time_s", "end_time_s"} <= set(names)


def _raven(path: Path) -> Iterator[Mark]:
    """Over several files, Begin Time runs on through all, and File Offset is the time in each."""
    table = read_table(path, _is_raven_header)
    if table is None:
        raise EdgedError(f"{path}: its header must be among its first lines.")
    if not table.rows:
        return
    label, file = _label_column(table), table.find("begin_path", "begin_file")
    offset, kind = table.find("file_offset_s"), table.find("kind")
    times = table.find("begin_time_s"), table.find("end_time_s")
    names = set() if file is None else set(table.filled(file))
    # In the table that `classify` writes beside a recording, only Begin Time need be corrected.
    counts_from_file = kind is not None and len(names) < 2 and table.find("begin_path") is None
    for line, row in table.rows.items():
        name, in_file, what = ("" if at is None else row[at] for at in (file, offset, kind))
        with at_line(path, line):
            begin, end = (seconds(row[at or 0]) for at in times)
            if len(names) > 1 and not (name and in_file):
                raise EdgedError(
                    "a table of several recordings needs Begin File and File Offset (s) in each "
                    "row. Add them in Raven, under Choose Measurements."
                )
            start = seconds(in_file) if in_file and not counts_from_file else begin
        name = name or min(names, default="")
        yield Mark(line, name, start, start + (end - begin), row[label], what == "sound")


def _label_column(table: Table) -> int:
    """Raven's users name it as they like, so it may be the one column of text that is theirs."""
    for name in _RAVEN_LABELS:
        if (at := table.find(name)) is not None and table.filled(at):
            return at
    own = [
        at
        for at, title in enumerate(table.header)
        if not _RAVEN_OWN.fullmatch(plain_name(title))
        and not all(map(_MEASUREMENT.fullmatch, table.filled(at)))
    ]
    if len(own) == 1:
        return own[0]
    if not own and (empty := table.find(*_RAVEN_LABELS)) is not None:
        return empty
    choices = " or ".join(f'"{table.header[at]}"' for at in own)
    raise EdgedError(
        f"{table.path}: cannot tell which column holds the labels. "
        + (f"Rename {choices} to Annotation." if own else "Add one that is named Annotation.")
    )


def _nothing_marked(path: Path) -> EdgedError:
    return EdgedError(
        f"{path}: it marks no span of {STEP_SECONDS} s or more with a scene. Label some."
    )
