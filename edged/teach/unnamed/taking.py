"""Make examples from stored summaries."""

from bisect import bisect_right
from itertools import pairwise
from typing import TypeVar

import msgspec

from edged.errors import EdgedError
from edged.teach.example import Features
from edged.teach.lesson import Taken
from edged.teach.unnamed.finder import Found
from edged.teach.unnamed.summaries import Batch, Summaries, Summary

MAX_EXAMPLES, MAX_WINDOWS = 4, 48
"""For one naming. More of the same would only outweigh the other labels."""
_APART_SECONDS = 600
"""Visits that are closer than this count as one occasion."""
_SLACK_SECONDS = 1.0

T = TypeVar("T")
_Stored = tuple[Batch, Summary]


def take_visits(stored: Summaries, found: Found, label: str) -> list[Taken]:
    """An example for each of a few separate occasions, so that accuracy can be judged fairly."""
    keys = _spread(sorted(found.keys), MAX_WINDOWS)
    spans = sorted(found.spans)
    starts = [int(b[0]) for a, b in pairwise(spans) if b[0] - a[1] > _APART_SECONDS]
    borders = _spread(starts, MAX_EXAMPLES - 1)
    occasions: dict[int, list[_Stored]] = {}
    for batch in stored.batches(keys[0], keys[-1]):
        for summary in batch.summaries:
            if summary.key in keys:
                number = bisect_right(borders, summary.key)
                occasions.setdefault(number, []).append((_heading(batch), summary))
    if not occasions:
        raise EdgedError("the summaries of this scene are no longer kept.")
    return [_example(chosen, label) for chosen in occasions.values()]


def take_span(stored: Summaries, start: float, end: float, label: str) -> Taken:
    """The windows that lie wholly in the span, or else the one that stands for all of it."""
    start, end = start - _SLACK_SECONDS, end + _SLACK_SECONDS
    inside: list[_Stored] = []
    around: list[_Stored] = []
    stride = count = 1
    for batch in stored.batches(start, end):
        for summary in batch.summaries:
            if start <= summary.start and summary.start + summary.row.seconds <= end:
                if count % stride == 0:
                    inside.append((_heading(batch), summary))
                count += 1
            elif min(end, summary.end) - max(start, summary.start) > (end - start) / 2:
                around.append((_heading(batch), summary))
        if len(inside) > 2 * MAX_WINDOWS:
            inside, stride = inside[::2], stride * 2
    if not (inside or around):
        raise EdgedError(
            "no summary is kept of that span. It is too short or too long ago, or nothing was "
            "heard then."
        )
    return _example(_spread(inside or around, MAX_WINDOWS), label)


def _heading(batch: Batch) -> Batch:
    return msgspec.structs.replace(batch, summaries=[])


def _spread(items: list[T], count: int) -> list[T]:
    """At most `count`, evenly spaced."""
    if len(items) <= count:
        return items
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _example(chosen: list[_Stored], label: str) -> Taken:
    """With the plugins of the newest window. Its windows are laid end to end."""
    newest = chosen[-1][0]
    rows = [summary.row for heading, summary in chosen if heading == newest]
    names = set.intersection(*(set(row.summaries) for row in rows))
    rows = [
        msgspec.structs.replace(
            row,
            end=count * row.seconds,
            summaries={name: values for name, values in row.summaries.items() if name in names},
        )
        for count, row in enumerate(rows, 1)
    ]
    plugins = {name: record for name, record in newest.plugins.items() if name in names}
    content = msgspec.msgpack.encode(Features(plugins, newest.window_seconds, rows))
    return Taken(label, "scene", content, rows[-1].end)
