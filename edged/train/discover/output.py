"""The manifest and the page that `discover` writes."""

import csv
import io
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from edged.base.files import write_atomically
from edged.base.text import clock, printable, spreadsheet_safe
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.train.discover.groups import Group, Visit
from edged.train.manifest import read_manifest
from edged.train.pages import write_page

SLOTS = 240
_FAINTEST = 0.15
"""The least height of a slot's bar, so that a short visit can be seen in a long timeline."""


class Bar(NamedTuple):
    slot: int
    height: float


def holds_users_work(manifest: Path) -> bool:
    """Whether a file is anything but a manifest as `discover` writes it."""
    if not manifest.is_file() or not manifest.stat().st_size:
        return False
    with suppress(EdgedError):
        return not all(re.fullmatch(r"scene \d+", e.label) for e in read_manifest(manifest))
    return True


def write_manifest(path: Path, groups: Sequence[Group]) -> None:
    """In the order of the recordings."""
    rows = [(visit, group.label) for group in groups for visit in group.visits]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["path", "start", "end", "label"])
    for visit, label in sorted(rows, key=lambda row: row[0].offset + row[0].start):
        file = spreadsheet_safe(_relative(visit.file, path))
        writer.writerow([file, round(visit.start, 2), round(visit.end, 2), label])
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def write_overview(
    path: Path, paths: Sequence[str], manifest: Path, groups: Sequence[Group]
) -> None:
    visits = [visit for group in groups for visit in group.visits]
    by_clock = all(visit.time for visit in visits)
    spans = [np.array([_place(visit, by_clock) for visit in group.visits]) for group in groups]
    first, last = min(own[:, 0].min() for own in spans), max(own[:, 1].max() for own in spans)
    seconds = np.array([_seconds_by_slot(own, first, last) for own in spans])
    shares = seconds / np.maximum(seconds.sum(axis=0), 1e-9)
    write_page(
        path,
        "discover.html",
        data=[printable(name) for name in paths],
        manifest=printable(manifest),
        groups=groups,
        total=sum(group.seconds for group in groups),
        files=len({visit.file for visit in visits}),
        by_clock=by_clock,
        slots=SLOTS,
        bars=[
            [Bar(n, max(s, _FAINTEST)) for n, s in enumerate(own.round(2)) if s] for own in shares
        ],
        axis=[_axis_label(at, by_clock) for at in (first, last)],
        link=lambda visit: quote(os.fsencode(_relative(visit.file, path))),
        printable=printable,
    )


def _relative(file: str, beside: Path) -> str:
    """As the system will find it from the folder of `beside`, which may lie behind a link."""
    folder, name = os.path.split(file)
    return os.path.relpath(Path(folder).resolve() / name, beside.parent.resolve())


def _place(visit: Visit, by_clock: bool) -> tuple[float, float]:
    """On the recorders' clocks, or else with the files end to end."""
    if by_clock and visit.time:
        start = (visit.time.replace(tzinfo=None) - datetime.min).total_seconds()
    else:
        start = visit.offset + visit.start
    return start, start + visit.end - visit.start


def _seconds_by_slot(spans: Array, first: float, last: float) -> list[float]:
    width, seconds = (last - first) / SLOTS, [0.0] * SLOTS
    for start, end in spans:
        low, high = (start - first) / width, (end - first) / width
        for slot in range(int(low), min(math.ceil(high), SLOTS)):
            seconds[slot] += (min(high, slot + 1) - max(low, slot)) * width
    return seconds


def _axis_label(at: float, by_clock: bool) -> str:
    return f"{datetime.min + timedelta(seconds=at):%Y-%m-%d %H:%M}" if by_clock else clock(at)
