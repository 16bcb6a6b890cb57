"""History as flat records, for JSON and for spreadsheets."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

import msgspec

from edged.base.clock import iso
from edged.base.messages import Levels, SoundEvent
from edged.base.text import spreadsheet_safe
from edged.journal.days import Day
from edged.journal.history import Gap, Record, SceneSpan

OCTAVES_HZ = ("31.5", "63", "125", "250", "500", "1000", "2000", "4000", "8000", "16000")
RECORD_COLUMNS = (
    *("kind", "input", "time", "seconds", "scene", "sound", "confidence", "peak_dbfs", "unit"),
    *("laeq", "lceq", "lzeq", "lafmax", "lafmin", "lcpeak", "la10", "la50", "la90"),
    *("clipped", "narrow_band"),
    *(f"octave_{band}" for band in OCTAVES_HZ),
)
TOTAL_COLUMNS = (
    *("date", "input", "kind", "name", "seconds", "count", "energy_share", "heard", "unit"),
    *("laeq", "lafmax", "lday", "levening", "lnight", "lden"),
    *("heard_day", "heard_evening", "heard_night", "clipped", "narrow_band"),
)


def as_dict(record: Record) -> dict[str, Any]:
    content = record.content
    if isinstance(content, SceneSpan | Gap):
        kind = "scene" if isinstance(content, SceneSpan) else "gap"
        fields = {"time": iso(content.start)}
        fields |= {"scene": content.scene} if isinstance(content, SceneSpan) else {}
        seconds = round(content.end - content.start, 1)
        return {"kind": kind, "input": record.input, **fields, "seconds": seconds}
    kinds = {SoundEvent: "sound", Levels: "levels"}
    fields = msgspec.structs.asdict(content)
    del fields["epoch"], fields["seq"]
    return {"kind": kinds[type(content)], "input": record.input, **fields}


def record_rows(records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    for row in map(as_dict, records):
        yield row | {f"octave_{band}": level for band, level in row.get("octaves", {}).items()}


def total_rows(days: Iterable[Day]) -> Iterator[dict[str, Any]]:
    """For each day a row of the whole, one of its noise, and one for each scene and sound."""
    for day in days:
        common, noise = {"date": day.date, "input": day.input}, day.noise
        yield common | {"kind": "day", "seconds": day.heard_seconds, "heard": day.heard}
        if noise:
            yield common | {"kind": "levels"} | msgspec.structs.asdict(noise)
        for scene, seconds in day.scenes.items():
            share = noise.energy_by_scene.get(scene, 0.0) if noise else None
            yield dict(common, kind="scene", name=scene, seconds=seconds, energy_share=share)
        for sound, total in day.sounds.items():
            share = noise.energy_by_sound.get(sound, 0.0) if noise else None
            figures = msgspec.structs.asdict(total)
            yield dict(common, kind="sound", name=sound, energy_share=share, **figures)


def write_csv(out: TextIO, columns: tuple[str, ...], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        cells = map(row.get, columns)
        writer.writerow([spreadsheet_safe(c) if isinstance(c, str) else c for c in cells])
