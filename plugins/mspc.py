"""Minimum statistics of the background (Deng et al., eqs. 2 to 6).

The eigenbasis of eqs. 7 and 8 is learned, so it lives in the model.
"""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.dsp.filterbank import mel_edges, triangles
from edged.dsp.smoothing import smoother
from edged.dsp.specs import WindowName, framer
from edged.plugin import (
    Arithmetic,
    Array,
    Column,
    Frames,
    Plugin,
    Response,
    Spectrum,
    Stage,
    hookimpl,
)

Fraction = Annotated[float, Meta(ge=0, lt=1)]


def smooth_in_frequency(bins: int) -> Array:
    """Eq. 2 with b = 1/4, 1/2, 1/4, as a matrix. The spectrum mirrors at both ends."""
    matrix: Array = np.eye(bins) / 2 + np.eye(bins, k=1) / 4 + np.eye(bins, k=-1) / 4
    matrix[1, 0] = matrix[-2, -1] = 0.5
    return matrix


def track_minimum(beta: float, gamma: float, ops: Arithmetic) -> Stage:
    """Eq. 4 on smoothed powers shaped (frames, bins), starting at X = P.

    The result lies between `power * (1 - gamma) / (1 - beta)` and `power`.
    """
    state: tuple[Array, Array] | None = None

    def run(power: Array) -> Array:
        nonlocal state
        if not len(power):
            return power
        floor, last_power = state or (power[0], power[0])
        before = np.concatenate([last_power[None], power[:-1]])
        rises = ops.scale(power - ops.scale(before, beta), (1 - gamma) / (1 - beta))
        floors = power.copy()
        for row, rise in zip(floors, rises, strict=True):
            rise += ops.scale(floor, gamma)
            np.putmask(row, floor < row, rise)
            floor = row
        state = floor.copy(), power[-1].copy()
        return floors

    return run


class Mspc(Plugin, frozen=True):
    """The background level in each band, in dB, under whatever happens in the foreground.

    With `bands = 0` every bin is tracked, as in the paper; that needs a fixed `rate`.
    """

    fixed_point: ClassVar[bool] = True

    rate: Annotated[int, Meta(ge=4000, le=96000)] | None = None
    frame_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.04
    hop_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.02
    window: WindowName = "hann"
    remove_dc: bool = True
    bands: Annotated[int, Meta(ge=0, le=256)] = 24
    high_hz: Annotated[float, Meta(gt=100)] = 14500.0
    pool: Annotated[int, Meta(ge=1, le=50)] = 10
    alpha: Annotated[float, Meta(ge=0, le=0.99)] = 0.0
    beta: Fraction = 0.8
    gamma: Fraction = 0.96
    normalise: bool = False

    def __post_init__(self) -> None:
        if not self.bands and not self.rate:
            raise ValueError("bands = 0 needs a rate")
        if self.gamma < self.beta:
            raise ValueError("gamma must be at least beta")

    def input(self) -> Spectrum:
        frames = Frames(self.frame_seconds, self.hop_seconds, self.rate)
        return Spectrum(frames, self.window, remove_dc=self.remove_dc)

    def _edges(self) -> Array:
        return mel_edges(0, self.high_hz, self.bands)

    def _centres(self) -> Array:
        return self._edges()[1:-1] if self.bands else self.input().frequencies(0)

    def frame_columns(self) -> list[Column]:
        tops = self._edges()[2:] if self.bands else self._centres()
        return [
            Column(f"floor{centre:.0f}", top)
            for centre, top in zip(self._centres(), tops.tolist(), strict=True)
        ]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        frequencies = self.input().frequencies(rate)
        if self.bands:
            weights = triangles(frequencies, self._edges())
        else:
            weights = smooth_in_frequency(len(frequencies))
        pool, project = framer(self.pool, self.pool), ops.projection(weights / self.pool)
        smooth, track = smoother(self.alpha, ops), track_minimum(self.beta, self.gamma, ops)
        reference = ops.constant(self.input().textbook_db(rate))

        def run(power: Array) -> Array:
            bands = np.einsum("fpb->fb", pool(project(power)))
            levels = ops.decibels(track(smooth(bands) if self.alpha else bands))  # eq. 5
            if not self.normalise:
                return levels
            levels += reference
            norms = ops.sqrt((levels * levels).sum(axis=1, keepdims=True))
            return ops.ratio(levels, norms)  # eq. 6

        return run

    def colouring(self, response: Response) -> Array:
        shift = response(self._centres()) * (not self.normalise)
        return np.concatenate([shift, np.zeros_like(shift)])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"mspc": Mspc}
