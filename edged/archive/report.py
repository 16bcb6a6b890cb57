"""One HTML page about an archive. It runs no script and loads nothing."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from edged import __version__
from edged.archive.hearing import Classify, backbone_problem
from edged.archive.records import Classification
from edged.archive.summary import Site, Totals, site_name
from edged.base.files import write_atomically
from edged.base.labels import NO_INPUT, SILENCE, UNCERTAIN
from edged.base.text import printable

_COLOURS = (
    *("#2a7fc1", "#e8912d", "#2f9e6e", "#c8508c", "#7b61c9", "#d1495b"),
    *("#62c0dd", "#d9c22e", "#8c5a3c", "#9ac45a", "#f0a6b8", "#20466e"),
)
_GREYS = {UNCERTAIN: "#b4bcc7", SILENCE: "#dde2e8", NO_INPUT: "#59626e"}
_GOLDEN_ANGLE = 137.5
_LONGEST_SHOWN_GAP_DAYS = 14
_LEVEL_RANGE_DB = 100


class Column(NamedTuple):
    """One hour of the day or one date in a chart. `tick` is its text on the axis, if any."""

    name: str
    tick: str
    totals: Totals


class Report:
    def __init__(self, job: Classify, recordings: Sequence[str]) -> None:
        self._job = job
        folders = {os.path.dirname(os.path.abspath(file)) for file in recordings}  # noqa: PTH100, PTH120
        self._root = Path(os.path.commonpath(list(folders)))
        self._unread = dict.fromkeys(recordings)
        self._sites: defaultdict[str, Site] = defaultdict(Site)

    def add(self, result: Classification) -> None:
        file = result.file or ""
        self._unread.pop(file, None)
        self._sites[site_name(file, self._root)].add(result, self._job.zone)

    def write(self, path: Path) -> None:
        import jinja2

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters.update(duration=_duration, printable=printable)
        template = files(__package__).joinpath("report.html").read_text("utf-8")
        is_calibrated = self._job.levels and self._job.levels.full_scale_db is not None
        page = environment.from_string(template).render(
            title=self._root.name or "Recordings",
            version=__version__,
            model=self._job.loaded_model().name,
            zone=self._job.zone,
            unit="dB SPL" if is_calibrated else "dBFS",
            only_loud=backbone_problem(self._job.numerics) is not None,
            sites=sorted(self._sites.items()),
            unread=list(self._unread),
            colours=self._colours(),
            hours=_hours,
            dates=_dates,
            level_axis=self._level_axis(),
        )
        write_atomically(path, page.encode(errors="backslashreplace"))

    def _colours(self) -> dict[str, str]:
        """For each scene that was heard, the commonest first, and the reserved values last."""
        seconds: Counter[str] = Counter()
        for site in self._sites.values():
            seconds.update(site.whole.scenes)
        labels = [scene for scene, _ in seconds.most_common() if scene not in _GREYS]
        more = [f"hsl({index * _GOLDEN_ANGLE:g} 45% 55%)" for index in range(len(labels))]
        greys = {scene: grey for scene, grey in _GREYS.items() if scene in seconds}
        return dict(zip(labels, [*_COLOURS, *more], strict=False)) | greys

    def _level_axis(self) -> tuple[int, int]:
        """The lowest and highest level of every chart, so that sites can be compared."""
        sites = self._sites.values()
        parts = [t for site in sites for t in (*site.by_hour.values(), *site.by_date.values())]
        highest = max((totals.highest for totals in parts if totals.energy), default=0)
        lowest = min((totals.laeq or highest for totals in parts), default=0)
        top = 10 * math.ceil(highest / 10)
        return max(10 * math.floor(lowest / 10 - 0.5), top - _LEVEL_RANGE_DB), top


def _hours(site: Site) -> list[Column]:
    return [
        Column(
            f"{hour:02}:00", "" if hour % 6 else f"{hour:02}:00", site.by_hour.get(hour, Totals())
        )
        for hour in range(24)
    ]


def _dates(site: Site) -> list[Column]:
    """A column for each date. A long gap, as after a clock was reset, shrinks to one column."""
    days: list[date | None] = []
    last = None
    for day in sorted(site.by_date):
        gap = (day - last).days - 1 if last else 0
        missed = [day - timedelta(back) for back in range(min(gap, _LONGEST_SHOWN_GAP_DAYS), 0, -1)]
        days += [None, day] if gap > _LONGEST_SHOWN_GAP_DAYS else [*missed, day]
        last = day
    spacing = math.ceil(len(days) / 4)
    columns = []
    for index, shown in enumerate(days):
        if shown is None:
            columns.append(Column("A long gap", "", Totals()))
            continue
        has_tick = index % spacing == 0 and index + spacing * 0.7 <= len(days)
        tick = f"{shown.day} {shown:%b}" if has_tick else ""
        columns.append(Column(shown.isoformat(), tick, site.by_date.get(shown, Totals())))
    return columns


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    if minutes < 10 and not hours:
        return f"{seconds / 60:.1f} min"
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"
