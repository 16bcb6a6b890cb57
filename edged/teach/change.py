"""Find where the newest scene began, in the last half minute."""

import numpy as np

from edged.dsp.arithmetic import Array

_MIN_STEPS = 2
"""A single odd step is a passing sound, not a scene."""
_WANDER_DB = 1.0
"""Even a steady background moves this much, so a smaller spread is not believed."""
_CHANGE = 3.0


def last_change(backgrounds: Array) -> int:
    """How many steps to leave out. `backgrounds` are levels in dB, shaped (steps, bands)."""
    start = 0
    while (cut := _clearest_cut(backgrounds[start:])) is not None:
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
    """Student's t of each band, as a root mean square over the bands."""
    deviations = np.concatenate([before - before.mean(axis=0), after - after.mean(axis=0)])
    variance = np.square(deviations).mean(axis=0) + _WANDER_DB**2
    chance = variance * (1 / len(before) + 1 / len(after))
    return float(np.sqrt(np.mean(np.square(before.mean(axis=0) - after.mean(axis=0)) / chance)))
