"""Time difference, level difference and coherence between two channels, from the shared spectrum.

These are Nogueira et al.'s eqs. 1 and 6 to 8, with one frame as the estimation window and the
cross-correlation taken as the inverse transform of a band of the cross-spectrum.
"""

from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.plugin import Arithmetic, Array, Column, Plugin, Stage, StereoSpectrum, hookimpl

LAGS_MS = np.linspace(-1, 1, 81)


class Binaural(Plugin, frozen=True):
    """Per band: `itd` in ms and `ild` in dB, positive when the right is later or louder.

    Cues change slowly, so only each `every`-th frame is read.
    """

    fixed_point: ClassVar[bool] = True

    edges_hz: Annotated[tuple[float, ...], Meta(min_length=2)] = (100.0, 500.0, 1500.0, 4000.0)
    every: Annotated[int, Meta(ge=1, le=25)] = 20

    def __post_init__(self) -> None:
        if any(high - low < 50 for low, high in pairwise(self.edges_hz)):
            raise ValueError("edges_hz must rise by 50 Hz or more")

    def input(self) -> StereoSpectrum:
        return StereoSpectrum(self.every, self.edges_hz[-1])

    def frame_columns(self) -> list[Column]:
        return [
            Column(f"{cue}{low:.0f}-{high:.0f}", high)
            for cue in ("itd", "ild", "coherence")
            for low, high in pairwise(self.edges_hz)
        ]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        frequencies, edges = self.input().frequencies(rate), np.array(self.edges_hz)
        member = (frequencies[:, None] >= edges[:-1]) & (frequencies[:, None] < edges[1:])
        band_of, bands = member.argmax(axis=1), member.shape[1]
        phases = 2e-3 * np.pi * frequencies[:, None] * LAGS_MS
        steering = np.stack([np.cos(phases), np.sin(phases)], axis=1)
        steering = member[:, None, :, None] * steering[:, :, None]  # (bins, 2, bands, lags)
        sum_bands = ops.projection(member.astype(float))
        correlate = ops.projection(steering.reshape(2 * len(frequencies), -1))
        lags = ops.constant(LAGS_MS)

        def run(spectra: Array) -> Array:
            count, _, bins, _ = spectra.shape
            powers = sum_bands(ops.power(spectra).reshape(-1, bins)).reshape(count, 2, bands)
            (left_re, left_im), (right_re, right_im) = spectra.transpose(1, 3, 0, 2)
            cross = np.empty((count, bins, 2), spectra.dtype)
            cross[..., 0] = left_re * right_re + left_im * right_im
            cross[..., 1] = left_im * right_re - left_re * right_im
            roots, levels = ops.sqrt(powers), ops.decibels(powers)
            cross = ops.ratio(cross, (roots[:, 0] * roots[:, 1])[:, band_of, None])
            gamma = correlate(cross.reshape(count, 2 * bins)).reshape(count, bands, len(lags))
            return np.concatenate(
                [lags[gamma.argmax(2)], levels[:, 1] - levels[:, 0], gamma.max(2)], 1
            )

        return run


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"binaural": Binaural}
