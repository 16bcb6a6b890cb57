"""First-order recursive averaging, with no loop over frames."""

import numpy as np

from edged.dsp.arithmetic import POWER_FLOOR, Arithmetic, Array, Stage


def smoother(alpha: float, ops: Arithmetic) -> Stage:
    """A stage for y(l) = alpha y(l - 1) + (1 - alpha) x(l) along the first axis, from y(0) = x(0).

    The recursion unrolls into a few passes over the whole block, since 1 / (1 - a) is
    (1 + a)(1 + a**2)(1 + a**4)... They stop where the past weighs less than `POWER_FLOOR`.
    """
    delays = [1 << k for k in range(32) if alpha ** (1 << k) > POWER_FLOOR]
    tails: dict[int, Array] = {}

    def run(x: Array) -> Array:
        if not len(x):
            return x
        y = ops.scale(x, 1 - alpha)
        for delay in delays:
            past = ops.scale(y, alpha**delay)
            tail = tails[delay] if delay in tails else past[:1].repeat(delay, axis=0)
            y[:delay] += tail[: len(y)]
            y[delay:] += past[:-delay]
            tails[delay] = np.concatenate([tail[len(y) :], past[-delay:]])
        return y

    return run
