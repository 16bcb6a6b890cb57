"""An archive added up for each site, by hour of day and by date."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone, tzinfo
from pathlib import Path

from edged.archive.records import Classification, Span
from edged.archive.times import NAME_STAMP

_NOT_A_SITE = re.compile(r"data(_[a-z]{2}|\d)?|\d{4}-?\d\d-?\d\d", re.IGNORECASE)
"""The folders that recorders make on a card."""
_CHANNEL_MARK = re.compile(r"(_+[01](\+1)?)?[_ -]*$")


@dataclass
class Totals:
    """`scenes` are seconds, and `sounds` count how often each began."""

    scenes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    sounds: Counter[str] = field(default_factory=Counter)
    highest: float = -math.inf
    energy: float = 0.0
    measured_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return sum(self.scenes.values())

    @property
    def laeq(self) -> float | None:
        return 10 * math.log10(self.energy / self.measured_seconds) if self.energy else None


@dataclass
class Site:
    """Recordings with no clock time are `undated`, and count only in `whole`."""

    whole: Totals = field(default_factory=Totals)
    by_hour: defaultdict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    by_date: defaultdict[date, Totals] = field(default_factory=lambda: defaultdict(Totals))
    zones: set[str] = field(default_factory=set)
    recordings: int = 0
    undated: int = 0
    clipped: int = 0
    narrow_band: int = 0

    def add(self, result: Classification, zone: tzinfo | None) -> None:
        levels = result.levels or []
        self.recordings += 1
        self.clipped += any(level.clipped for level in levels)
        self.narrow_band += all(level.narrow_band for level in levels)
        if result.time:
            self.zones.add(datetime.fromisoformat(result.time).tzname() or "")
        else:
            self.undated += 1
        for scene in result.timeline or ():
            for totals, seconds in self._parts(scene, zone):
                totals.scenes[scene.scene] += seconds
        for sound in result.sounds or ():
            for totals in self._totals_at(_begins(sound)):
                totals.sounds[sound.sound] += 1
        for level in levels:
            for totals, seconds in self._parts(level, zone):
                totals.energy += 10 ** (level.laeq / 10) * seconds
                totals.measured_seconds += seconds
                totals.highest = max(totals.highest, level.lafmax)

    def _totals_at(self, moment: datetime | None) -> list[Totals]:
        if moment is None:
            return [self.whole]
        return [self.whole, self.by_hour[moment.hour], self.by_date[moment.date()]]

    def _parts(self, span: Span, zone: tzinfo | None) -> Iterator[tuple[Totals, float]]:
        """Each of the totals that `span` falls in, with its seconds there, an hour at a time."""
        moment, left = _begins(span), span.end - span.start
        if moment is None:
            yield self.whole, left
            return
        while left > 0:
            into_hour = moment.minute * 60 + moment.second + moment.microsecond / 1e6
            seconds = min(left, 3600 - into_hour)
            yield from ((totals, seconds) for totals in self._totals_at(moment))
            moment, left = moment + timedelta(seconds=seconds), round(left - seconds, 3)
            if zone:  # its clocks may have changed
                local = moment.astimezone(zone)
                moment = local.replace(tzinfo=timezone(local.utcoffset() or timedelta()))


def _begins(span: Span) -> datetime | None:
    return datetime.fromisoformat(span.time) if span.time else None


def site_name(file: str, root: Path) -> str:
    """The recording's folders below `root`, then the recorder's name if that begins the file's."""
    path = Path(os.path.abspath(file))  # noqa: PTH100
    parts = [part for part in path.parent.relative_to(root).parts if _is_site(part)]
    stamp = NAME_STAMP.search(path.stem)
    recorder = _CHANNEL_MARK.sub("", path.stem[: stamp.start()]) if stamp else ""
    if recorder and recorder.casefold() not in map(str.casefold, parts):
        parts.append(recorder)
    return " / ".join(parts) or next(filter(_is_site, reversed(root.parts)), "")


def _is_site(folder: str) -> bool:
    return not _NOT_A_SITE.fullmatch(folder)
