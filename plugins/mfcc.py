"""Mel-frequency cepstral coefficients, as rastamat computes them."""

from typing import Annotated, ClassVar, Literal, TypeAlias

import numpy as np
from msgspec import Meta

from edged.dsp.filterbank import MelScale, dct_matrix, mel_edges, triangles
from edged.dsp.specs import WindowName
from edged.dsp.statistics import moments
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

Statistic: TypeAlias = Literal[
    "mean", "deviation", "log_deviation", "ledtas", "modulation", "spread"
]

MODULATION_HZ = ((0, 2), (2, 5), (5, 10), (10, 20))


def modulation(frames: Array, hop_seconds: float) -> Array:
    """The RMS of each column's movement in each band of `MODULATION_HZ`, band after band."""
    spectrum = np.fft.rfft(frames - frames.mean(axis=0), axis=0, norm="forward")
    rates = np.fft.rfftfreq(len(frames), hop_seconds)
    member = np.array([(low <= rates) & (rates < high) for low, high in MODULATION_HZ])
    rms: Array = np.sqrt(2 * member @ np.abs(spectrum) ** 2).ravel()
    return rms


class Mfcc(Plugin, frozen=True):
    """The cepstrum of the natural log of power in area-normalised mel bands.

    `textbook` takes the power of an unscaled DFT of int16 samples, which moves only c0. `lifter`
    weighs coefficient i by i**lifter. `summary` lists the statistics of a window: `ledtas` are
    differences along the cepstrum, and `spread` is the deviation of all coefficients together.
    """

    fixed_point: ClassVar[bool] = True

    rate: Annotated[int, Meta(ge=4000, le=96000)] | None = None
    frame_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.04
    hop_seconds: Annotated[float, Meta(ge=0.002, le=1)] = 0.02
    preemphasis: Annotated[float, Meta(ge=0, le=1)] = 0.0
    window: WindowName = "hann"
    pad: bool = False
    remove_dc: bool = True
    textbook: bool = False
    bands: Annotated[int, Meta(ge=2, le=256)] = 32
    low_hz: Annotated[float, Meta(ge=0)] = 0.0
    high_hz: Annotated[float, Meta(gt=100, le=48000)] = 6800.0
    scale: MelScale = "htk"
    first: Literal[0, 1] = 0
    coefficients: Annotated[int, Meta(ge=1, le=256)] = 13
    lifter: Annotated[float, Meta(ge=0, le=1)] = 0.0
    summary: Annotated[tuple[Statistic, ...], Meta(min_length=1)] = ("mean", "deviation")

    def __post_init__(self) -> None:
        if self.low_hz >= self.high_hz:
            raise ValueError("low_hz must be under high_hz")
        if self.rate and self.high_hz > self.rate / 2:
            raise ValueError("high_hz must be at most half of rate")
        if self.first + self.coefficients > self.bands:
            raise ValueError("first + coefficients must be at most bands")
        if self.pad and self.remove_dc:
            raise ValueError("pad needs remove_dc = false")
        if len(set(self.summary)) < len(self.summary):
            raise ValueError("summary must name each statistic once")

    def input(self) -> Spectrum:
        frames = Frames(self.frame_seconds, self.hop_seconds, self.rate, self.preemphasis)
        return Spectrum(frames, self.window, self.pad, self.remove_dc)

    def _edges(self) -> Array:
        return mel_edges(self.low_hz, self.high_hz, self.bands, self.scale)

    def _cepstrum(self) -> Array:
        """From bands in dB to coefficients."""
        stop = self.first + self.coefficients
        lifter = np.arange(stop).clip(1) ** self.lifter
        matrix: Array = dct_matrix(self.bands, stop) * lifter * np.log(10) / 10
        return matrix[:, self.first :]

    def frame_columns(self) -> list[Column]:
        return [Column(f"c{self.first + i}", self.high_hz) for i in range(self.coefficients)]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        edges, spectrum = self._edges(), self.input()
        weights = triangles(spectrum.frequencies(rate), edges)
        # A band that only grazes a bin is lifted clear of the logarithm's floor, and lowered after.
        total = weights.sum(axis=0).clip(1e-3, 1)
        bands = ops.projection(weights / total)
        area_db = 10 * np.log10(2 * total / (edges[2:] - edges[:-2]))
        offset = ops.constant(area_db + self.textbook * spectrum.textbook_db(rate))
        cepstrum = ops.projection(self._cepstrum())
        return lambda power: cepstrum(ops.decibels(bands(power)) + offset)

    def columns(self) -> list[Column]:
        names = [column.name for column in self.frame_columns()]
        parts = {
            "mean": [f"{c}.mean" for c in names],
            "deviation": [f"{c}.deviation" for c in names],
            "log_deviation": [f"{c}.log_deviation" for c in names],
            "ledtas": [f"{c}.ledta.{kind}" for kind in ("mean", "deviation") for c in names[1:]],
            "modulation": [f"{c}.modulation{a}-{b}" for a, b in MODULATION_HZ for c in names],
            "spread": ["spread"],
        }
        return [Column(name, self.high_hz) for part in self.summary for name in parts[part]]

    def summarise(self, frames: Array) -> Array:
        both = moments(frames)
        return np.concatenate([self._statistic(part, frames, *both) for part in self.summary])

    def _statistic(self, part: Statistic, frames: Array, mean: Array, deviation: Array) -> Array:
        if part == "ledtas":
            return super().summarise(np.diff(frames))
        if part == "modulation":
            return modulation(frames, self.hop_seconds)
        if part == "log_deviation":
            return np.asarray(np.log(deviation + 1e-3))
        if part == "spread":
            return np.array([frames.std()])
        return mean if part == "mean" else deviation

    def colouring(self, response: Response) -> Array:
        # Every frame moves alike, so only means follow. `spread` moves too, in no fixed way.
        shift = response(self._edges()[1:-1]) @ self._cepstrum()
        means = [name.endswith(".mean") for name, _ in self.columns()]
        return np.where(means, self.summarise(shift[None]), 0)


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"mfcc": Mfcc}
