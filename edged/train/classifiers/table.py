"""Clips as one table of windows, and its inner splits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.train.classifiers import Task
from edged.train.folds import group_folds, time_folds

FOLDS = 4
CLEAN, TONES, OTHER_MICROPHONE = range(3)
_CONDITIONS = {"tones": TONES, "microphone": OTHER_MICROPHONE, "camera": OTHER_MICROPHONE}


@dataclass(frozen=True)
class Table:
    """A row per window, in order of time within a clip.

    `x` holds the summaries side by side, with NaN for a missing plugin. `whole` is false for the
    short windows that start a clip. `start` and `end` lay a label's clips end to end, in seconds.
    `jitter` is the move from the window before, scaled to that of a single 2 s step. It is NaN
    where that is not known. `condition` tells the recorded audio from its altered copies.
    """

    x: Array
    jitter: Array
    truth: Array
    group: Array
    condition: Array
    whole: Array
    start: Array
    end: Array
    bandwidth_hz: Array
    level_dbfs: Array

    @classmethod
    def of(cls, task: Task) -> "Table":
        """The rows of the clips come first, in their order, and then those of the copies."""
        gaps = {name: np.full(len(p.columns()), np.nan) for name, p in task.plugins.items()}
        groups: dict[str, int] = {}
        elapsed = dict.fromkeys(task.labels, 0.0)
        clean, altered = [], []
        for clip in task.clips:
            first, truth = clip.windows[0], task.labels.index(clip.label)
            group = groups.setdefault(clip.group, len(groups))
            offset = elapsed[clip.label] - (first.end - first.seconds)
            elapsed[clip.label] = clip.windows[-1].end + offset
            clean.append(_rows(clip.windows, gaps, offset, truth, group, CLEAN))
            altered += [
                _rows(copy.windows, gaps, offset, truth, group, _CONDITIONS[copy.condition])
                for copy in clip.copies
            ]
        return cls(*map(np.concatenate, zip(*clean, *altered, strict=True)))

    def __getitem__(self, rows: Array) -> "Table":
        return Table(*(getattr(self, column.name)[rows] for column in fields(self)))

    def weights(self) -> Array:
        """Of each row: a recording counts by the root of its length, since it repeats itself."""
        versions = self.group * len(_CONDITIONS) + self.condition
        _, index, counts = np.unique(versions, return_inverse=True, return_counts=True)
        return np.asarray(counts[index] ** -0.5)

    def recordings(self) -> Array:
        """How many each label has."""
        return np.bincount(np.unique([self.truth, self.group], axis=1)[0])

    def lone_labels(self) -> list[int]:
        """Those with only one recording."""
        return list(np.flatnonzero(self.recordings() == 1))

    def splits(self, seed: int) -> Iterator[tuple[Array, Array]]:
        """(training, test) masks by recording, in which every label trains.

        A lone recording is cut in two halves that share no audio, if each holds a whole window.
        """
        lone = self.lone_labels()
        folds = group_folds(self.truth, self.group, FOLDS, seed)
        halves = [self._halves(self.truth == label) for label in lone]
        for fold in range(FOLDS):
            test = (folds == fold) & ~np.isin(self.truth, lone)
            test &= np.isin(self.truth, self.truth[~test])
            train = ~test
            for label, own in zip(lone, halves, strict=True):
                if fold < len(own):
                    train[self.truth == label], test[self.truth == label] = own[fold]
            if test.any():
                yield train, test & self.whole

    def _halves(self, rows: Array) -> list[tuple[Array, Array]]:
        halves = list(time_folds(self.start[rows], self.end[rows], 2, gap=0))
        recorded = self.whole[rows] & (self.condition[rows] == CLEAN)
        enough = all((part & recorded).any() for half in halves for part in half)
        return halves if enough else []


def _rows(
    windows: Sequence[Window],
    gaps: Mapping[str, Array],
    offset: float,
    truth: int,
    group: int,
    condition: int,
) -> tuple[Array, ...]:
    """The columns of a `Table`."""
    x = np.array(
        [
            np.concatenate([w.summaries.get(name, gap) for name, gap in gaps.items()])
            for w in windows
        ],
        np.float32,
    )
    seconds, end, bandwidth_hz, level_dbfs = np.array(
        [(w.seconds, w.end + offset, w.signal.bandwidth_hz, w.signal.level_dbfs) for w in windows]
    ).T
    jitter = np.full_like(x, np.nan)
    if condition == CLEAN and len(x) > 1:
        jitter[1:] = np.diff(x, axis=0) * _jitter_factors(seconds, end)[:, None]
    whole = seconds > seconds.max() - STEP_SECONDS / 2
    same = (np.full(len(x), value) for value in (truth, group, condition))
    return x, jitter, *same, whole, end - seconds, end, bandwidth_hz, level_dbfs


def _jitter_factors(seconds: Array, end: Array) -> Array:
    """What scales each move between neighbouring windows to the variance of a single step.

    The means of a and of b independent steps, of which they share s, differ by a variance of
    1/a + 1/b - 2s/ab steps. Windows further apart also hold slow drift, so only a clip's closest
    pairs count. Nor does a pair that gains only a moment of sound.
    """
    a, b, shift = (
        seconds[:-1] / STEP_SECONDS,
        seconds[1:] / STEP_SECONDS,
        np.diff(end) / STEP_SECONDS,
    )
    gained = np.where(b > a, b - a, shift)
    shared = (b - gained).clip(0, a)
    counted = (gained >= 0.5) & (shift < max(shift.min(), 1) + 0.5)
    return np.where(counted, (1 / a + 1 / b - 2 * shared / (a * b)).clip(1e-6) ** -0.5, np.nan)
