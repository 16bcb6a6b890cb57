"""Cut unbroken sound into stretches of about 10 s, so that the cuts fall where it changes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import numpy as np

from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.plugin import Plugin
from edged.teach.grouping import points

FEWEST_STEPS, MOST_STEPS = 3, 7
_COST_OF_A_CUT = 1.0
"""In scatter among the steps' points. Steady sound saves less than this by a cut."""
_STEPS_HELD = 6 * MOST_STEPS
_STRETCHES_IN_DOUBT = 2
"""The last cuts among the steps that are held may move once more sound has come."""
_QUICK_PLUGIN = "mfcc"
"""Its frames follow the sound closely enough to place a cut inside a step."""
_CLEAR_GAIN = 10.0
"""A cut leaves a step's border only for this much more log-likelihood."""


def stretches(steps: Iterable[Window], plugins: Mapping[str, Plugin]) -> Iterator[Window]:
    """Each of `steps` is a window of one step that has its frames, and follows the one before."""
    held: list[Window] = []
    for step in steps:
        held.append(step)
        if len(held) == _STEPS_HELD:
            parts = _cut(held)
            held = [step for part in parts[-_STRETCHES_IN_DOUBT:] for step in part]
            yield from _windows(parts, plugins)[:-_STRETCHES_IN_DOUBT]
    if held:
        yield from _windows(_cut(held), plugins)


def joined(steps: Sequence[Window], plugins: Mapping[str, Plugin]) -> Window:
    """Windows of one step each as one window, with the plugins whose frames they all have."""
    summaries = {
        name: plugin.summarise(np.concatenate([s.frames[name] for s in steps])).astype(np.float32)
        for name, plugin in plugins.items()
        if all(name in step.frames for step in steps)
    }
    level = 10 * math.log10(np.mean([10 ** (step.signal.level_dbfs / 10) for step in steps]))
    signal = replace(steps[-1].signal, level_dbfs=level)
    seconds = steps[-1].end - steps[0].end + steps[0].seconds
    return Window(steps[-1].end, seconds, signal, summaries)


def _best_cuts(rows: Array) -> list[int]:
    """From 0 to the number of rows: the cuts that leave the least scatter, with their own cost."""
    sums = np.cumsum(np.pad(rows, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
    products = sums @ sums.T
    squares = np.diag(products)
    squared_sums = (squares + squares[:, None] - 2 * products).tolist()
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}
    for end in range(FEWEST_STEPS, len(rows) + 1):
        # Scatter is the rows' squares, which no cut changes, less the squared sum over the count.
        cost, cuts = min(
            (best[start][0] - squared_sums[start][end] / (end - start), best[start][1])
            for start in range(end - MOST_STEPS, end - FEWEST_STEPS + 1)
            if start in best
        )
        best[end] = cost + _COST_OF_A_CUT, [*cuts, end]
    return best[len(rows)][1] if len(rows) >= FEWEST_STEPS else [0, len(rows)]


def _cut(steps: list[Window]) -> list[list[Window]]:
    names = steps[0].summaries
    rows = points({name: np.array([s.summaries[name] for s in steps]) for name in names})
    return [steps[start:end] for start, end in pairwise(_best_cuts(rows))]


def _windows(parts: list[list[Window]], plugins: Mapping[str, Plugin]) -> list[Window]:
    windows = []
    for part, following in zip_longest(parts, parts[1:]):
        window, shift = joined(part, plugins), _shift(part, following) if following else 0.0
        windows.append(replace(window, end=window.end + shift, seconds=window.seconds + shift))
    return windows


def _shift(before: list[Window], after: list[Window]) -> float:
    """How many seconds later than between these steps the sound changes.

    That is a step at most, and leaves each stretch at least a third of its length.
    """
    if _QUICK_PLUGIN not in before[-1].frames or after[-1].end - after[0].end < STEP_SECONDS:
        return 0.0
    old, new = (np.concatenate([s.frames[_QUICK_PLUGIN] for s in part]) for part in (before, after))
    per_step = len(before[-1].frames[_QUICK_PLUGIN])
    reach = min(per_step, len(old) // 3, len(new) // 3)
    near = np.concatenate([old[-reach:], new[:reach]])
    for_old = _log_likelihood(near, old[:-reach]) - _log_likelihood(near, new[reach:])
    gains = np.append(0, np.cumsum(for_old))
    if gains.max() - gains[reach] < _CLEAR_GAIN:
        return 0.0
    return round(float(gains.argmax() - reach) / per_step * STEP_SECONDS, 1)


def _log_likelihood(frames: Array, usual: Array) -> Array:
    """Under a Laplace distribution, whose long tails keep one odd frame from deciding."""
    centre = usual.mean(axis=0)
    spread = np.abs(usual - centre).mean(axis=0) + 1e-3
    return np.asarray(-(np.abs(frames - centre) / spread + np.log(spread)).sum(axis=1))
