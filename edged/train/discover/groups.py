"""Group the stretches of many recordings, and say what each group is like."""

import heapq
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array
from edged.features.stored import decode, encode
from edged.teach import describe
from edged.teach.grouping import Grouping
from edged.train.discover.survey import Survey

TYPICAL_SPANS = 3
_LIKELY_SOUNDS = 3


class Visit(NamedTuple):
    """An unbroken span of one group. `offset` is the length of all the files before its own."""

    file: str
    start: float
    end: float
    offset: float
    file_started: datetime | None

    @property
    def time(self) -> datetime | None:
        """When it began, by the recorder's clock."""
        return self.file_started and self.file_started + timedelta(seconds=self.start)


@dataclass
class Group:
    label: str = ""
    visits: list[Visit] = field(default_factory=list)
    typical: list[Visit] = field(default_factory=list)
    """The stretches nearest to its centre, each from a visit of its own."""
    sounds_like: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(visit.end - visit.start for visit in self.visits)

    @property
    def files(self) -> int:
        return len({visit.file for visit in self.visits})


class Collection:
    """Surveys wait in a temporary file, so memory does not grow with the amount of audio."""

    def __init__(self) -> None:
        self._grouping = Grouping()
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[tuple[str, int]] = []

    def close(self) -> None:
        self._spool.close()

    def add(self, survey: Survey, file: str) -> None:
        self._grouping.add(survey.points, survey.follows())
        self._sizes.append((file, self._spool.write(encode(survey))))

    def groups(self) -> list[Group]:
        """The largest first."""
        numbers = self._grouping.groups_without_scraps()
        tallies = [_Tally() for _ in range(numbers.max(initial=-1) + 1)]
        for _, survey, number, rows in self._visits(numbers):
            tallies[number].add(survey, rows)
        groups = [Group(sounds_like=tally.sounds_like()) for tally in tallies]
        nearest: list[list[tuple[float, Visit]]] = [[] for _ in groups]
        for visit, survey, number, rows in self._visits(numbers):
            groups[number].visits.append(visit)
            distances = np.linalg.norm(_points(survey, rows) - tallies[number].centre, axis=1)
            start, end = survey.spans[rows][distances.argmin()].tolist()
            candidate = float(distances.min()), visit._replace(start=start, end=end)
            kept = [*nearest[number], candidate]
            nearest[number] = heapq.nsmallest(TYPICAL_SPANS, kept, key=lambda item: item[0])
        for group, own in zip(groups, nearest, strict=True):
            group.typical = [visit for _, visit in own]
        groups.sort(key=lambda group: -group.seconds)
        for number, group in enumerate(groups, 1):
            group.label = f"scene {number}"
        return groups

    def _visits(self, numbers: Array) -> Iterator[tuple[Visit, Survey, int, slice]]:
        """Each visit, its file's survey, its group's number, and its rows in the survey."""
        self._spool.seek(0)
        first, offset = 0, 0.0
        for file, size in self._sizes:
            survey = decode(self._spool.read(size), Survey)
            started = datetime.fromisoformat(survey.started) if survey.started else None
            own = numbers[first : first + len(survey.spans)].tolist()
            breaks, row = np.cumsum(~survey.follows()).tolist(), 0
            for (number, _), run in groupby(zip(own, breaks, strict=True)):
                rows = slice(row, row := row + len(list(run)))
                start, end = float(survey.spans[rows][0, 0]), float(survey.spans[rows][-1, 1])
                yield Visit(file, start, end, offset, started), survey, number, rows
            first, offset = first + len(own), offset + float(survey.spans[-1, 1])


class _Tally:
    """Sums over the stretches of one group."""

    def __init__(self) -> None:
        self._sum: Array = np.zeros(1, np.float32)
        self._class_scores: Array = np.zeros(1, np.float32)
        self._guesses: Counter[str | None] = Counter()
        self._count = 0

    @property
    def centre(self) -> Array:
        return self._sum / self._count

    def add(self, survey: Survey, rows: slice) -> None:
        self._count += rows.stop - rows.start
        self._sum = self._sum + _points(survey, rows).sum(axis=0)
        self._guesses.update(survey.guesses[rows])
        if survey.class_scores is not None:
            scores = survey.class_scores[rows].sum(axis=0, dtype=np.float32)
            self._class_scores = self._class_scores + scores

    def sounds_like(self) -> list[str]:
        """From the backbone, or else the starter's label if it mostly gave the same."""
        if names := describe.sounds_like(self._class_scores / self._count, _LIKELY_SOUNDS):
            return names
        [(guess, count)] = self._guesses.most_common(1)
        return [guess.replace("_", " ")] if guess and 2 * count > self._count else []


def _points(survey: Survey, rows: slice) -> Array:
    return survey.points[rows].astype(np.float32)
