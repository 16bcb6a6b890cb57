"""Group the stored summaries that no label fitted. It reads them as a stream, in little memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from edged.analysers.sounds.taught import BACKBONE
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.model.world import priors
from edged.teach import describe
from edged.teach.grouping import Grouping, points
from edged.teach.unnamed.summaries import Batch, Summaries, Summary

_SAME_VISIT_SECONDS = 45
_WINDOWS_JUDGED = 9
_SHORTEST_SECONDS, _FEWEST_SUMMARIES = 40, 3
_PASSING_SECONDS, _PASSING_SHARE = 20, 0.25
"""A group with visits as brief as this, and under this share of the longest's time, is passing."""


@dataclass
class Found:
    """A group. `keys` are those of its summaries, and `spans` are its visits, oldest first."""

    keys: list[int] = field(default_factory=list)
    spans: list[tuple[float, float]] = field(default_factory=list)
    seconds: float = 0.0
    windows: list[Window] = field(default_factory=list)
    """A few, from all over."""
    _guesses: Counter[str | None] = field(default_factory=Counter)
    _scores: Array | None = None
    _scored: int = 0

    def add(self, summary: Summary, same_as_last: bool) -> None:
        """`same_as_last` says that no other group was heard since this one last was."""
        self.keys.append(summary.key)
        self.seconds += summary.end - summary.start
        if same_as_last and _follows(summary, self.spans[-1][1]):
            self.spans[-1] = self.spans[-1][0], summary.end
        else:
            self.spans.append((summary.start, summary.end))
        self._guesses[summary.guess] += 1
        window = summary.row.window()
        place = hash((summary.key,)) % len(self.keys)  # reservoir sampling
        if len(self.windows) < _WINDOWS_JUDGED:
            self.windows.append(window)
        elif place < _WINDOWS_JUDGED:
            self.windows[place] = window
        if BACKBONE in window.summaries:
            scores = describe.class_scores(window.summaries[BACKBONE])
            self._scores = scores if self._scores is None else self._scores + scores
            self._scored += 1

    def sounds_like(self) -> list[str]:
        """From the backbone, or else the starter's label if it mostly gave the same."""
        names = [] if self._scores is None else describe.sounds_like(self._scores / self._scored)
        [(guess, count)] = self._guesses.most_common(1)
        return names or ([guess.replace("_", " ")] if guess and 2 * count > len(self.keys) else [])


def find(stored: Summaries) -> list[Found]:
    """The longest first."""
    plugins = _plugins_to_compare(stored)
    grouping, heard_until = Grouping(), 0.0
    for summaries in _unnamed(stored, plugins):
        windows = [summary.row.window() for summary in summaries]
        columns = {name: np.array([w.summaries[name] for w in windows]) for name in plugins}
        ends = [heard_until, *(summary.end for summary in summaries)]
        follows = [_follows(s, end) for s, end in zip(summaries, ends, strict=False)]
        grouping.add(points(columns), follows)
        heard_until = ends[-1]
    found: dict[int, Found] = {}
    last = None
    again = chain.from_iterable(_unnamed(stored, plugins))
    for summary, number in zip(again, grouping.groups().tolist(), strict=False):
        found.setdefault(number, Found()).add(summary, same_as_last=number == last)
        last = number
    return sorted(found.values(), key=lambda group: -group.seconds)


def worth_naming(groups: list[Found]) -> list[Found]:
    """Without what is rare, or only passing, as the change from one scene to the next is."""
    longest = max((group.seconds for group in groups), default=0)

    def is_passing(group: Found) -> bool:
        is_brief = group.seconds / len(group.spans) < _PASSING_SECONDS
        return is_brief and group.seconds < _PASSING_SHARE * longest

    return [
        group
        for group in groups
        if group.seconds >= _SHORTEST_SECONDS
        and len(group.keys) >= _FEWEST_SUMMARIES
        and not is_passing(group)
    ]


def _follows(summary: Summary, heard_until: float) -> bool:
    return abs(summary.start - heard_until) < _SAME_VISIT_SECONDS


def _comparable(batch: Batch, summary: Summary) -> frozenset[str]:
    """The plugins of a summary that the world's prior knows."""
    known = (name for name in summary.row.summaries if name in priors())
    return frozenset(name for name in known if priors()[name].record == batch.plugins.get(name))


def _plugins_to_compare(stored: Summaries) -> frozenset[str]:
    """Those that all summaries have. If the config has changed too much, those of the newest."""
    common: frozenset[str] = frozenset()
    for batch in stored.batches():
        for summary in batch.summaries:
            if not summary.named and (own := _comparable(batch, summary)):
                common = common & own or own
    return common


def _unnamed(stored: Summaries, plugins: frozenset[str]) -> Iterator[list[Summary]]:
    for batch in stored.batches() if plugins else ():
        unnamed = (summary for summary in batch.summaries if not summary.named)
        if usable := [summary for summary in unnamed if _comparable(batch, summary) >= plugins]:
            yield usable
