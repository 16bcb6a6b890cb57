"""Divide clips into training and test sets so that no audio is on both sides."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.train.extract import Recording
from edged.train.folds import group_folds, time_folds

log = logging.getLogger(__name__)

FOLDS = 5
_MAX_GAP_STEPS = 15
_GAP_SHARE = 0.05
_Sides = tuple[list[Recording], list[Recording]]
"""What trains, and what is tested."""


@dataclass(frozen=True)
class Split:
    name: str
    train: list[Recording] = field(default_factory=list)
    test: list[Recording] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """`method` is a phrase for the user. Each of `doubts` says why the score may be too high."""

    splits: list[Split]
    method: str
    doubts: list[str]
    untested: list[str] = field(default_factory=list)


def plan_splits(clips: Sequence[Recording], window_seconds: int, seed: int = 0) -> Plan:
    """The manifest's folds; else folds by recording, and by time for a label with only one."""
    if all(clip.entry.fold for clip in clips):
        return _given(clips)
    by_label: dict[str, list[Recording]] = {}
    for clip in clips:
        by_label.setdefault(clip.label, []).append(clip)
    lone = {label: own for label, own in by_label.items() if len({c.group for c in own}) == 1}
    shared = [clip for clip in clips if clip.label not in lone]
    splits = _by_group(shared, seed) if shared else [Split(str(n + 1)) for n in range(FOLDS)]
    for own in lone.values():
        _by_time(own, splits, window_seconds // STEP_SECONDS)
    splits = [split for split in splits if split.test]
    if not splits:
        raise EdgedError(
            "there is too little audio to test on. Give each label two recordings or more, "
            f"or one of at least {2 * window_seconds + 4 * STEP_SECONDS} s."
        )
    tested = {clip.label for split in splits for clip in split.test}
    doubts = _ungrouped(shared)
    if timed := sorted(tested & lone.keys()):
        doubts.append(
            f"There is only one recording of {', '.join(timed)}, so it is split by time, with a "
            "gap. The score is optimistic: another day will sound different."
        )
    how = " and ".join(["recording"] * bool(shared) + ["time"] * bool(timed))
    method = f"{len(splits)}-fold cross-validation, split by {how}"
    return Plan(splits, method, doubts, sorted(lone.keys() - tested))


def _ungrouped(clips: Sequence[Recording]) -> list[str]:
    if all(clip.entry.group for clip in clips):
        return []
    return [
        "DATA gives no groups, so each file counts as a recording of its own. The score is "
        "possibly optimistic: if files share a recording, say so in a manifest's group column."
    ]


def _given(clips: Sequence[Recording]) -> Plan:
    names = sorted({str(clip.entry.fold) for clip in clips}, key=lambda name: (len(name), name))
    if len(names) < 2:
        raise EdgedError("every file is in the same fold. Give two or more, or drop the column.")
    splits = []
    for name in names:
        test = [clip for clip in clips if clip.entry.fold == name]
        groups = {clip.group for clip in test if clip.entry.group}
        digests = {clip.digest for clip in test if clip.digest}
        rest = [clip for clip in clips if clip.entry.fold != name]
        train = [clip for clip in rest if clip.group not in groups and clip.digest not in digests]
        if len(train) < len(rest):
            log.warning(
                "Fold %s shares a group or audio with %d clips in other folds, so its model is "
                "trained without them.",
                name,
                len(rest) - len(train),
            )
        splits.append(Split(name, train, test))
    return Plan(splits, f"cross-validation on the {len(names)} folds of DATA", _ungrouped(clips))


def _by_group(clips: Sequence[Recording], seed: int) -> list[Split]:
    labels, groups = np.array([(clip.label, clip.group) for clip in clips]).T
    folds = group_folds(labels, groups, FOLDS, seed)
    return [
        Split(str(n + 1), [*compress(clips, folds != n)], [*compress(clips, folds == n)])
        for n in np.unique(folds)
    ]


def _by_time(clips: Sequence[Recording], splits: Sequence[Split], steps: int) -> None:
    """Add the clips of one recording to `splits`, with a stretch of it to test in each."""
    if len(clips) > 1:
        parts = _stretches_of_clips(clips, len(splits))
    else:
        parts = _stretches_of_windows(clips[0], len(splits), steps)
    for number, split in enumerate(splits):
        train, test = parts[number] if len(parts) > max(number, 1) else (clips, [])
        split.train.extend(train)
        split.test.extend(test)


def _stretches_of_clips(clips: Sequence[Recording], most: int) -> list[_Sides]:
    """If there are enough clips, one is left out on either side of those that are tested."""
    ordered = sorted(clips, key=lambda clip: (clip.entry.path, clip.entry.start))
    places = np.arange(len(ordered))
    folds = time_folds(places, places + 1, most, gap=int(len(ordered) >= FOLDS))
    return [([*compress(ordered, train)], [*compress(ordered, test)]) for train, test in folds]


def _stretches_of_windows(clip: Recording, most: int, steps: int) -> list[_Sides]:
    size = len(clip.windows)
    ends = np.arange(1, size + 1)  # in steps
    gap = min(max(int(size * _GAP_SHARE), 1), _MAX_GAP_STEPS)
    count = max(min(most, size // (steps + 2)), 1)
    sides = []
    for train, test in time_folds((ends - steps).clip(0), ends, count, gap):
        tested = clip.part(np.flatnonzero(test & (ends >= min(steps, size))).tolist())
        first, last, offset = tested.windows[0], tested.windows[-1], clip.entry.start
        span = replace(clip.entry, start=offset + first.end - first.seconds, end=offset + last.end)
        sides.append(([clip.part(np.flatnonzero(train).tolist())], [replace(tested, entry=span)]))
    return sides
