"""The rows that the papers' classifiers learn from, and what held-out scores say about them."""

from dataclasses import replace
from itertools import compress

import numpy as np

from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features.pipeline import Window
from edged.model.info import Accuracy
from edged.train.classifiers import Task
from edged.train.classifiers.calibration import fit_sharpness
from edged.train.classifiers.table import Table


def whole_rows(task: Task, most_per_label: int) -> tuple[Table, list[Window]]:
    """The whole windows that have every plugin. A label with too many is thinned evenly."""
    table = Table.of(replace(task, clips=[replace(clip, copies=()) for clip in task.clips]))
    usable, kept = table.whole & ~np.isnan(table.x).any(axis=1), np.zeros_like(table.whole)
    for index, label in enumerate(task.labels):
        rows = np.flatnonzero(usable & (table.truth == index))
        if not len(rows):
            raise EdgedError(f'the label "{label}" has no whole window in true stereo.')
        kept[rows[np.linspace(0, len(rows) - 1, most_per_label).round().astype(int)]] = True
    windows = (window for clip in task.clips for window in clip.windows)
    return table[kept], list(compress(windows, kept))


def inner_splits(table: Table, seed: int) -> list[tuple[Array, Array]]:
    """(training, test) masks. With too little audio to split, every row is on both sides."""
    return list(table.splits(seed)) or [(table.whole, table.whole)]


def accuracy(table: Table, scores: Array, truth: Array, *, tuned: bool = False) -> Accuracy | None:
    """Of `scores` on the inner splits, if there were any. If `tuned`, they also chose settings."""
    if not any(True for _ in table.splits(0)):
        return None
    lone = bool(table.lone_labels())
    method = f"of windows, on inner splits by {'time' if lone else 'recording'}"
    method += " that also chose its settings" * tuned
    return Accuracy(float(np.mean(scores.argmax(axis=1) == truth)), method, lone or tuned)


def sharpness(scores: Array, truth: Array) -> float:
    """The factor that makes the softmax of held-out `scores` (rows, labels) best fit `truth`."""
    usual_lead = np.median(np.diff(np.sort(scores)[:, -2:]))
    return float(fit_sharpness(scores[..., None], truth, np.array([1 / (usual_lead + 1e-9)]))[0])
