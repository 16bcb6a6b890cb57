"""Results as text, JSON, CSV, Raven selection tables and Audacity labels.

Each function gives the text for one recording, so that output can be written as results come.
"""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edged.analysers.levels.octaves import BAND_NAMES
from edged.archive.records import Classification, Level, Scene, Sound, Span
from edged.base.labels import RESERVED
from edged.base.text import clock, printable, spreadsheet_safe, table

SOUND_PREFIX = "sound: "
"""Sets a sound apart from a scene in Audacity, whose labels have no columns."""

_LEVEL_NAMES = ("LAeq", "LCeq", "LZeq", "LAFmax", "LAFmin", "LCpeak", "LA10", "LA50", "LA90")


def as_text(result: Classification) -> str:
    if result.best is None:
        detail = result.reason
    elif result.reason:
        detail = f"{result.reason}; nearest is {result.best}, {result.confidence:.0%}"
    else:
        detail = f"{result.confidence:.0%}"
    parts = [f"{printable(result.file)}: {result.scene} ({detail})"]
    if result.timeline:
        rows = [
            (s.scene, "" if s.scene in RESERVED else f"{s.confidence:.0%}") for s in result.timeline
        ]
        parts.append(_span_table(result.timeline, ("scene", "confidence"), rows, "<>"))
    if result.sounds:
        rows = [(sound.sound, f"{sound.confidence:.0%}") for sound in result.sounds]
        parts.append(_span_table(result.sounds, ("sound", "confidence"), rows, "<>"))
    elif result.sounds is not None:
        parts.append("No sounds were heard.")
    if result.windows:
        labels = list(result.scores)
        scores = [
            (w.scene, *(f"{w.scores[label]:.0%}" if w.scores else "" for label in labels))
            for w in result.windows
        ]
        align = "<" + ">" * len(labels)
        parts.append(_span_table(result.windows, ("scene", *labels), scores, align))
    return "\n".join(parts) + "\n"


def _span_table(
    spans: Sequence[Span], titles: Sequence[str], rows: Sequence[Sequence[str]], align: str
) -> str:
    """With a column of clock times, if they are known."""
    lines = [["start", "end", *titles]]
    lines += [[clock(s.start), clock(s.end), *row] for s, row in zip(spans, rows, strict=True)]
    if spans[0].time:
        times = [f"{span.time[:10]} {span.time[11:19]}" for span in spans if span.time]
        lines = [[time, *line] for time, line in zip(["time", *times], lines, strict=True)]
    return table(lines, ("<>>" if spans[0].time else ">>") + align)


def as_json(result: Classification) -> str:
    """The lists are left out unless asked for, and their items have `time` only if it is known."""
    line = dict(vars(result))
    for key in ("timeline", "sounds", "windows", "levels"):
        if (spans := line.pop(key)) is not None:
            line[key] = [
                {name: value for name, value in vars(span).items() if value is not None}
                for span in spans
            ]
            for item in line[key]:
                item.pop("file", None)
    return json.dumps(line) + "\n"


def csv_columns(labels: Sequence[str], *, timeline: bool, sounds: bool, scores: bool) -> list[str]:
    return [
        *("file", "start", "end", "time", "scene", "confidence"),
        *(() if timeline or scores else ("best", "reason")),
        *(("sound",) if sounds else ()),
        *(f"score_{label}" for label in labels if scores),
    ]


def as_csv(result: Classification, columns: Sequence[str]) -> str:
    """A row for the whole recording, or for each of its spans. A sound's row has no scene."""
    whole = vars(result) | {"start": 0.0, "end": result.seconds}
    rows = [vars(scene) for scene in result.timeline or ()]
    for window in result.windows or ():
        rows.append(vars(window) | {f"score_{k}": score for k, score in window.scores.items()})
    rows = [*(rows or [whole]), *map(vars, result.sounds or ())]
    return csv_lines([row.get(column) for column in columns] for row in rows)


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return spreadsheet_safe(value)
        return round(value, 4) if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def _in_order(result: Classification) -> list[Scene | Sound]:
    spans: list[Scene | Sound] = [*(result.timeline or ()), *(result.sounds or ())]
    return sorted(spans, key=lambda span: span.start)


def as_audacity(result: Classification) -> str:
    return "".join(
        f"{span.start:.6f}\t{span.end:.6f}\t"
        f"{span.scene if isinstance(span, Scene) else SOUND_PREFIX + span.sound}\n"
        for span in _in_order(result)
    )


class RavenTable:
    """One table. As Raven does, it counts time through its recordings as if they were joined.

    Only a table of several recordings names them by their full paths, so that a table that lies
    beside its recording can be moved with it.
    """

    def __init__(self, *, several: bool) -> None:
        self._several, self._selections, self._earlier_seconds = several, 0, 0.0
        self.header = _tabbed(
            [
                *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
                *("Low Freq (Hz)", "High Freq (Hz)", "Begin Path" if several else "Begin File"),
                *("File Offset (s)", "Annotation", "Kind", "Confidence"),
            ]
        )

    def rows(self, result: Classification) -> str:
        path, lines = Path(result.file or ""), []
        for span in _in_order(result):
            self._selections += 1
            start, end = (f"{self._earlier_seconds + t:.3f}" for t in (span.start, span.end))
            name, kind = (span.scene, "scene") if isinstance(span, Scene) else (span.sound, "sound")
            selection = (self._selections, "Spectrogram 1", 1, start, end, 0.0, result.rate / 2)
            place = (path.absolute() if self._several else path.name, f"{span.start:.3f}")
            lines.append(_tabbed([*selection, *place, name, kind, f"{span.confidence:.4f}"]))
        self._earlier_seconds += result.seconds
        return "".join(lines)


def _tabbed(cells: Iterable[object]) -> str:
    return "\t".join(spreadsheet_safe(printable(cell)) for cell in cells) + "\n"


def levels_as_text(levels: Sequence[Level]) -> str:
    rows = [
        [
            *(f"{getattr(level, name.lower()):.1f}" for name in _LEVEL_NAMES),
            ", ".join(["clipped"] * level.clipped + ["narrow band"] * level.narrow_band),
        ]
        for level in levels
    ]
    figures = _span_table(levels, (*_LEVEL_NAMES, ""), rows, ">" * len(_LEVEL_NAMES) + "<")
    return f"{printable(levels[0].file)}, in {levels[0].unit}\n{figures}\n"


def levels_as_json(levels: Sequence[Level]) -> str:
    return "".join(json.dumps(asdict(level)) + "\n" for level in levels)


LEVEL_COLUMNS = (
    *("file", "start", "end", "time", "unit"),
    *(name.lower() for name in _LEVEL_NAMES),
    *("clipped", "narrow_band"),
    *(f"octave_{band}" for band in BAND_NAMES),
)


def levels_as_csv(levels: Sequence[Level]) -> str:
    def row(level: Level) -> Mapping[str, Any]:
        return vars(level) | {f"octave_{band}": value for band, value in level.octaves.items()}

    return csv_lines(map(row(level).get, LEVEL_COLUMNS) for level in levels)
