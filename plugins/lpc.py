"""Linear prediction coefficients and their cepstrum: two of Deng et al.'s baselines."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from edged.plugin import Arithmetic, Array, Column, Frames, Plugin, Stage, hookimpl


def autocorrelate(frames: Array, order: int) -> Array:
    """Lags 0 to `order` of each frame, shaped (order + 1, frames), in float64."""
    x, length = frames.astype(np.float64), frames.shape[1]
    return np.array([np.vecdot(x[:, lag:], x[:, : length - lag]) for lag in range(order + 1)])


def levinson(r: Array) -> Array:
    """The `a`, shaped (order, frames), that best predicts x(n) as the sum of a[k - 1] x(n - k)."""
    a = np.zeros_like(r[1:])
    error = r[0] * (1 + 1e-9) + 1e-20  # faint white noise keeps tones and silence solvable
    for i in range(len(a)):
        reflection = (r[i + 1] - (a[:i] * r[i:0:-1]).sum(axis=0)) / error
        a[:i] -= reflection * a[:i][::-1]
        a[i] = reflection
        error *= 1 - reflection**2
    return a


def to_cepstrum(a: Array) -> Array:
    """Coefficients 1 to `order` of the all-pole filter's cepstrum, shaped like `a`."""
    c = a.copy()
    for n in range(1, len(a)):
        c[n] += np.arange(1, n + 1) / (n + 1) @ (c[:n] * a[:n][::-1])
    return c


class Lpc(Plugin, frozen=True):
    """Linear prediction by the autocorrelation method: LPC, or with `cepstrum` LPCC.

    Frames are rectangular and do not overlap. The coefficients depend on the rate, so it is fixed.
    """

    rate: Annotated[int, Meta(ge=4000, le=96000)] = 22050
    frame_samples: Annotated[int, Meta(ge=128, le=4000)] = 256
    order: Annotated[int, Meta(ge=1, le=64)] = 10
    cepstrum: bool = False

    def input(self) -> Frames:
        seconds = self.frame_samples / self.rate
        return Frames(seconds, seconds, self.rate)

    def frame_columns(self) -> list[Column]:
        letter = "c" if self.cepstrum else "a"
        return [Column(f"{letter}{k + 1}", self.rate / 2) for k in range(self.order)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        def run(frames: Array) -> Array:
            a = levinson(autocorrelate(frames, self.order))
            return (to_cepstrum(a) if self.cepstrum else a).T.astype(np.float32)

        return run


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"lpc": Lpc}
