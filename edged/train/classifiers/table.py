"""Clips as one table of windows, and its inner splits."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.train.classifiers import Task

FOLDS = 4


@dataclass(frozen=True)
class Table:
    """A row per window, in order of time within a clip.

    `x` holds the summaries side by side, with NaN for a missing plugin. `whole` is false for the
    short windows that start a clip. `start` and `end` lay a label's clips end to end, in seconds.
    `jitter` is the move from the window before, scaled to that of a single 2 s step; it is NaN in
    a clip's first row.
    """

    x: Array
    jitter: Array
    truth: Array
    group: Array
    whole: Array
    start: Array
    end: Array
    bandwidth_hz: Array

    @classmethod
    def of(cls, task: Task) -> "Table":
        gaps = {name: np.full(len(p.columns()), np.nan) for name, p in task.plugins.items()}
        groups: dict[str, int] = {}
        elapsed = dict.fromkeys(task.labels, 0.0)
        parts = []
        for clip in task.clips:
            x = np.array(
                [
                    np.concatenate([window.summaries.get(name, gap) for name, gap in gaps.items()])
                    for window in clip.windows
                ],
                np.float32,
            )
            seconds, end, bandwidth = np.array(
                [(w.seconds, w.end, w.signal.bandwidth_hz) for w in clip.windows]
            ).T
            # A growing window gains a step. A sliding one gains a step and loses another.
            steps = seconds / STEP_SECONDS
            growing = np.diff(seconds, prepend=0) > 0
            factor = np.where(growing, np.sqrt(steps * (steps - 1)), steps / np.sqrt(2))
            jitter = np.diff(x, axis=0, prepend=np.float32("nan")) * factor[:, None].astype(x.dtype)
            end += elapsed[clip.label] - (end[0] - seconds[0])
            elapsed[clip.label] = end[-1]
            truth = np.full(len(x), task.labels.index(clip.label))
            group = np.full(len(x), groups.setdefault(clip.group, len(groups)))
            whole = seconds == seconds.max()
            parts.append((x, jitter, truth, group, whole, end - seconds, end, bandwidth))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __getitem__(self, rows: Array) -> "Table":
        return Table(*(getattr(self, column.name)[rows] for column in fields(self)))

    def weights(self) -> Array:
        """Of each row: a recording counts by the root of its length, since it repeats itself."""
        _, index, counts = np.unique(self.group, return_inverse=True, return_counts=True)
        return np.asarray(counts[index] ** -0.5)

    def lone_labels(self) -> list[int]:
        """Those with only one recording."""
        return [c for c in np.unique(self.truth) if np.ptp(self.group[self.truth == c]) == 0]

    def splits(self, seed: int) -> Iterator[tuple[Array, Array]]:
        """(training, test) masks by recording, in which every label trains.

        A lone recording is cut in two halves that share no audio, if each holds a whole window.
        """
        rng, folds = np.random.default_rng(seed), np.full(self.group.max() + 1, -1)
        for label in np.unique(self.truth):
            groups = rng.permutation(np.unique(self.group[self.truth == label]))
            groups = groups[folds[groups] < 0]
            folds[groups] = (np.count_nonzero(folds >= 0) + np.arange(len(groups))) % FOLDS
        lone = self.lone_labels()
        for fold in range(FOLDS):
            test = (folds[self.group] == fold) & ~np.isin(self.truth, lone)
            test &= np.isin(self.truth, self.truth[~test])
            train = ~test
            for label in lone if fold < 2 else ():
                rows = self.truth == label
                ends = self.end[rows & self.whole]
                middle = ends[np.abs(ends - ends.max() / 2).argmin()]
                halves = rows & (self.end <= middle), rows & (self.start >= middle - 1e-6)
                if all((half & self.whole).any() for half in halves):
                    train[rows], test[rows] = halves[fold][rows], halves[1 - fold][rows]
            if test.any():
                yield train, test & self.whole
