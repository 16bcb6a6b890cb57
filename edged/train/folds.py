"""The two ways to hold audio out, for evaluation and for a classifier's own inner splits."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from edged.dsp.arithmetic import Array

_ROUNDING_SECONDS = 1e-6


def group_folds(labels: Array, groups: Array, count: int, seed: int) -> Array:
    """A fold for each row. Each label's groups are shuffled, and dealt out to the folds in turn."""
    _, group_of = np.unique(groups, return_inverse=True)
    rng, folds = np.random.default_rng(seed), np.full(group_of.max() + 1, -1)
    for label in np.unique(labels):
        own = rng.permutation(np.unique(group_of[labels == label]))
        undealt = own[folds[own] < 0]
        folds[undealt] = (np.count_nonzero(folds >= 0) + np.arange(len(undealt))) % count
    return np.asarray(folds[group_of])


def time_folds(start: Array, end: Array, count: int, gap: float) -> Iterator[tuple[Array, Array]]:
    """(training, test) masks over the spans of one recording, cut into `count` even stretches.

    A span is tested if it lies within the stretch, and trains if it is `gap` seconds clear of it.
    """
    ends = np.unique(end)
    even = np.linspace(start.min(), ends[-1], count + 1)[1:, None]
    cuts = [start.min(), *np.unique(ends[abs(ends - even).argmin(axis=1)])]
    for first, last in pairwise(cuts):
        test = (start >= first - _ROUNDING_SECONDS) & (end <= last)
        yield (end <= first - gap) | (start >= last + gap - _ROUNDING_SECONDS), test
