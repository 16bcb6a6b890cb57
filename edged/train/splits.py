"""Divide clips into training and test sets so that no audio is on both sides."""

import itertools
import logging
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from edged.base.step import STEP_SECONDS
from edged.errors import EdgedError
from edged.train.extract import Recording

log = logging.getLogger(__name__)

FOLDS = 5
_MAX_GAP_STEPS = 15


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
    labels, groups = [clip.label for clip in clips], [clip.group for clip in clips]
    count = min(FOLDS, len(set(groups)), max(Counter(labels).values()))
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare labels
        return [
            Split(str(n + 1), [clips[i] for i in train], [clips[i] for i in test])
            for n, (train, test) in enumerate(folds.split(labels, labels, groups))
        ]


def _by_time(clips: Sequence[Recording], splits: Sequence[Split], steps: int) -> None:
    """Add the clips of one recording to `splits`, with a stretch of it to test in each."""
    if len(clips) > 1:
        ordered = sorted(clips, key=lambda clip: (clip.entry.path, clip.entry.start))
        size, shortest, overlap, gap = len(ordered), 1, 0, int(len(ordered) >= FOLDS)
    else:
        size, shortest, overlap = len(clips[0].windows), steps + 2, steps - 1
        gap = min(max(size // 20, 1), _MAX_GAP_STEPS)
    count = min(len(splits), size // shortest)
    stretches = np.array_split(np.arange(size), count) if count > 1 else []
    for split, stretch in itertools.zip_longest(splits, stretches):
        if stretch is None:
            split.train.extend(clips)
            continue
        # Window n hears the steps from n - overlap to n.
        first, last = int(stretch[0]), int(stretch[-1])
        train = [n for n in range(size) if n < first - gap or n - overlap > last + gap]
        if len(clips) > 1:
            split.train.extend(ordered[n] for n in train)
            split.test.extend(ordered[first : last + 1])
        else:
            clip = clips[0]
            split.train.append(replace(clip, windows=[clip.windows[n] for n in train]))
            start = clip.entry.start
            part = replace(
                clip.entry, start=start + first * STEP_SECONDS, end=start + clip.windows[last].end
            )
            windows = clip.windows[first + overlap : last + 1]
            split.test.append(replace(clip, windows=windows, entry=part))
