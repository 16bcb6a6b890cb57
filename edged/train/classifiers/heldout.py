"""Inner splits by recording, and what scores on them say about confidence and accuracy."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.model_selection import StratifiedGroupKFold

from edged.decision import whole_windows
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.modelinfo import Accuracy
from edged.pipeline import Window
from edged.train.classifiers import Task

FOLDS = 3


@dataclass(frozen=True)
class Rows:
    """The whole windows that have every plugin, each with its label's index and its recording."""

    windows: Sequence[Window]
    truth: Array
    groups: Array

    @classmethod
    def of(cls, task: Task, most_per_label: int) -> "Rows":
        """A label with more windows is thinned evenly."""
        rows = []
        for index, label in enumerate(task.labels):
            found = [
                (window, index, clip.group)
                for clip in task.clips
                if clip.label == label
                for window in whole_windows(clip.windows, task.window_seconds)
                if window.summaries.keys() >= task.plugins.keys()
            ]
            if not found:
                raise EdgedError(f'the label "{label}" has no whole window in true stereo.')
            chosen = np.linspace(0, len(found) - 1, min(len(found), most_per_label))
            rows += [found[i] for i in chosen.round().astype(int)]
        windows, truth, groups = zip(*rows, strict=True)
        return cls(windows, np.array(truth), np.array(groups))

    def _lone(self) -> list[Array]:
        """The rows of each label that has only one recording."""
        labels = [np.flatnonzero(self.truth == label) for label in np.unique(self.truth)]
        return [rows for rows in labels if len(set(self.groups[rows])) == 1]

    def splits(self, seed: int) -> list[tuple[Array, Array]]:
        """(training, test) masks. Every label trains; one with a lone recording splits in time."""
        groups = np.unique(self.groups, return_inverse=True)[1]
        for rows in self._lone():
            groups[rows] = groups.max() + 1 + np.arange(len(rows)) * FOLDS // len(rows)
        count = min(FOLDS, len(set(groups)), np.bincount(self.truth).max())
        everything = np.ones(len(groups), bool)
        if count < 2:
            return [(everything, everything)]
        folds = StratifiedGroupKFold(int(count), shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small labels
            trains = [train for train, _ in folds.split(groups, self.truth, groups)]
        tests = [np.isin(self.truth, self.truth[t]) & ~np.isin(groups, groups[t]) for t in trains]
        return [(~test, test) for test in tests if test.any()] or [(everything, everything)]

    def accuracy(self, scores: Array, truth: Array, *, tuned: bool = False) -> Accuracy:
        """Of held-out `scores`. If `tuned`, they also chose the classifier's settings."""
        lone = bool(self._lone())
        method = f"of windows, on inner splits by {'time' if lone else 'recording'}"
        method += " that also chose its settings" * tuned
        return Accuracy(float(np.mean(scores.argmax(axis=1) == truth)), method, lone or tuned)


def sharpness(scores: Array, truth: Array) -> float:
    """The factor that makes the softmax of held-out `scores` (rows, labels) best fit `truth`."""
    unit = 1 / (np.median(np.diff(np.sort(scores)[:, -2:])) + 1e-9)

    def loss(exponent: float) -> float:
        logs = log_softmax(scores * unit * np.exp(exponent), axis=1)[np.arange(len(truth)), truth]
        return -float(np.logaddexp(logs, np.log(1e-3)).mean())  # a wild row costs only so much

    # Without a single error the best factor is infinite, so the median lead is held to e**2.
    return float(unit * np.exp(minimize_scalar(loss, bounds=(-6, 2)).x))
