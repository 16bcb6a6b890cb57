"""Mel-frequency cepstral coefficients, as rastamat computes them."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from edged.dsp.filterbank import MelScale, dct_matrix, mel_edges, triangles
from edged.dsp.specs import WindowName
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


class Mfcc(Plugin, frozen=True):
    """The cepstrum of the natural log of power in area-normalised mel bands."""

    fixed_point: ClassVar[bool] = True

    rate: Annotated[int, Meta(ge=4000, le=96000)] | None = None
    frame_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.04
    hop_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.02
    window: WindowName = "hann"
    remove_dc: bool = True
    bands: Annotated[int, Meta(ge=2, le=256)] = 32
    low_hz: Annotated[float, Meta(ge=0)] = 0.0
    high_hz: Annotated[float, Meta(gt=100)] = 6800.0
    scale: MelScale = "htk"
    coefficients: Annotated[int, Meta(ge=1, le=256)] = 13

    def input(self) -> Spectrum:
        frames = Frames(self.frame_seconds, self.hop_seconds, self.rate)
        return Spectrum(frames, self.window, remove_dc=self.remove_dc)

    def _edges(self) -> Array:
        return mel_edges(self.low_hz, self.high_hz, self.bands, self.scale)

    def _cepstrum(self) -> Array:
        """From bands in dB to coefficients."""
        matrix: Array = dct_matrix(self.bands, self.coefficients) * np.log(10) / 10
        return matrix

    def frame_columns(self) -> list[Column]:
        return [Column(f"c{order}", self.high_hz) for order in range(self.coefficients)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        edges = self._edges()
        bands = ops.projection(triangles(self.input().frequencies(rate), edges))
        area = ops.constant(10 * np.log10(2 / (edges[2:] - edges[:-2])))
        cepstrum = ops.projection(self._cepstrum())
        return lambda power: cepstrum(ops.decibels(bands(power)) + area)

    def colouring(self, response: Response) -> Array:
        shift = response(self._edges()[1:-1]) @ self._cepstrum()
        return np.concatenate([shift, np.zeros_like(shift)])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"mfcc": Mfcc}
