"""Cut unbroken sound into stretches of about 10 s, so that the cuts fall where it changes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.plugin import Plugin
from edged.teach.grouping import points

FEWEST_STEPS, MOST_STEPS = 2, 7
_COST_OF_A_CUT = 1.0
"""In scatter among the steps' points. Steady sound saves less than this by a cut."""
_STEPS_HELD = 6 * MOST_STEPS
_STRETCHES_IN_DOUBT = 2
"""The last cuts among the steps that are held may move once more sound has come."""


def stretches(steps: Iterable[Window], plugins: Mapping[str, Plugin]) -> Iterator[Window]:
    """Each of `steps` is a window of one step that has its frames, and follows the one before."""
    held: list[Window] = []
    for step in steps:
        held.append(step)
        if len(held) == _STEPS_HELD:
            for part in _cut(held)[:-_STRETCHES_IN_DOUBT]:
                held = held[len(part) :]
                yield joined(part, plugins)
    if held:
        yield from (joined(part, plugins) for part in _cut(held))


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
