"""Find where the newest scene began, in the last half minute."""

import numpy as np

from edged.dsp.arithmetic import Array

_MIN_STEPS = 2
"""A single odd step is a passing sound, not a scene."""
_LEAST_SCATTER = 0.05
"""Even the steadiest sound wanders this much, so a smaller scatter is not believed."""
_CHANGE = 1.0


def last_change(steps: Array) -> int:
    """How many steps to leave out. Each row is a step's point, from `grouping.points`."""
    start = 0
    while (cut := _clearest_cut(steps[start:])) is not None:
        start += cut
    return start


def _clearest_cut(steps: Array) -> int | None:
    """The step after the one that holds a change. That one is part old and part new."""
    contrasts = {
        cut: _contrast(steps[: cut - 1], steps[cut:])
        for cut in range(2, len(steps) - _MIN_STEPS + 1)
    }
    cut = max(contrasts, key=contrasts.__getitem__, default=None)
    return cut if cut is not None and contrasts[cut] > _CHANGE else None


def _contrast(before: Array, after: Array) -> float:
    """The scatter between two parts beyond chance, over the deviation within them."""
    count = len(before) + len(after)
    within = sum(float(np.square(part - part.mean(axis=0)).sum()) for part in (before, after))
    variance = (within + _LEAST_SCATTER) / (count - 1)
    distance = float(np.square(before.mean(axis=0) - after.mean(axis=0)).sum())
    between = distance * len(before) * len(after) / count
    return (between - variance) / float(np.sqrt(variance))
