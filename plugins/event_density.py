"""Event density, after MIRtoolbox (Nogueira et al., section 2.2)."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from edged.dsp.specs import framer
from edged.plugin import Arithmetic, Array, Column, Frames, Plugin, Stage, hookimpl

HOP_SECONDS = 0.01
HOPS_PER_FRAME = 10
STEADY_DB = 0.1
"""A level that moves less than this has no events, only rounding and ripple."""


def count_peaks(curve: Array, contrast: float) -> int:
    """Peaks that stand more than `contrast` above the troughs on both sides."""
    turns = np.flatnonzero(np.diff(np.diff(curve) > 0)) + 1
    peaks, rising, extreme = 0, False, float(curve[0])
    for value in curve[[*turns, -1]].tolist():
        retreat = extreme - value if rising else value - extreme
        if retreat > contrast:
            peaks += rising
            rising, extreme = not rising, value
        elif retreat < 0:
            extreme = value
    return peaks


class Events(Plugin, frozen=True):
    """Peaks per second in the power of 100 ms frames.

    A peak counts if it stands out by `contrast`, a share of the window's range of power.
    """

    contrast: Annotated[float, Meta(gt=0, lt=1)] = 0.1

    def input(self) -> Frames:
        return Frames(HOP_SECONDS, HOP_SECONDS)

    def frame_columns(self) -> list[Column]:
        return [Column("level")]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        # By Parseval's theorem, a spectrogram summed over its bins needs no transform.
        weights = np.hanning(HOPS_PER_FRAME * self.input().hop(rate) + 1)[:-1] ** 2
        weigh = ops.projection((weights / weights.sum()).reshape(HOPS_PER_FRAME, -1).T)
        cut = framer(HOPS_PER_FRAME, 1)
        return lambda hops: ops.decibels(np.einsum("fii->f", cut(weigh(hops * hops))))[:, None]

    def columns(self) -> list[Column]:
        return [Column("density")]

    def summarise(self, frames: Array) -> Array:
        levels = frames[:, 0]
        if np.ptp(levels) < STEADY_DB:
            return np.zeros(1)
        power = 10 ** (levels / 10)
        peaks = count_peaks(power, self.contrast * float(np.ptp(power)))
        return np.array([peaks / (len(levels) * HOP_SECONDS)])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"events": Events}
