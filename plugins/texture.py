"""How the sound is spread over frequency, and how it moves in time.

A frame lasts 100 ms. It holds five looks, 20 ms apart, at the levels of 42 bands; the spectrum in
25 Hz bins; and its lowest 500 Hz in 2.5 Hz bins. All are in dB.
"""

from functools import cache
from itertools import pairwise
from typing import ClassVar

import numpy as np

from edged.dsp.filterbank import dct_matrix, mel_edges, triangles
from edged.dsp.specs import Beside, Frames, LowBand, framer
from edged.dsp.statistics import column_means, moments
from edged.plugin import Arithmetic, Array, Column, Plugin, Response, Spectrum, Stage, hookimpl

LOOKS = 5
LOOKS_PER_SECOND = 50
# Every layout has an edge at 7 kHz, so that a 16 kHz source loses only the columns above it.
EDGES = np.concatenate([mel_edges(0, 7000, 36), np.geomspace(7000, 14500, 7)[1:]])
BANDS, GROUP = 42, 6
GROUP_TOPS = EDGES[2:][GROUP - 1 :: GROUP]
BIN_HZ, BINS = 25, 580
REGIONS = np.array([9, 16, 28, 48, 96, 180, 272, 400, 570])  # 8 bins clear of 0, which is empty
REGION_TOPS = (REGIONS[1:] + 8) * BIN_HZ
HUM_BIN_HZ, HUM_BINS = 2.5, 208
HUM_REGIONS = np.array([8, 16, 28, 52, 100, 200])
HUM_SPECTRUM = Spectrum(Frames(0.4, 0.1))
MAINS_HZ = np.array([50, 60, 100, 120, 150, 180, 200, 240, 300])

# Modulation energy: which cosines across a group's bands it takes, and its rate edges in hertz.
MODULATIONS = {
    "swell": ([0], [0.1, 0.4, 1, 2, 4, 8, 16, 26]),
    "tilt": ([1], [0.1, 0.8, 3, 10, 26]),
    "shimmer": ([2, 3, 4, 5], [0.1, 0.5, 2, 6, 26]),
}
ENVELOPE = ("dip", "step", "rising", "skew", "kurtosis", "slow_kurtosis")

_LEVELS = slice(0, LOOKS * BANDS)
_FINE = slice(_LEVELS.stop, _LEVELS.stop + BINS)
_HUM = slice(_FINE.stop, _FINE.stop + HUM_BINS)
_UNSTEADY = slice(1, 13)


def averaging(edges: Array, size: int) -> Array:
    """A matrix shaped (size, ranges) that averages over each range between `edges`."""
    index = np.arange(size)[:, None]
    member = (index >= edges[:-1]) & (index < edges[1:])
    matrix: Array = (member / member.sum(axis=0)).astype(np.float32)
    return matrix


_BY_REGION, _BY_HUM_REGION = averaging(REGIONS, BINS), averaging(HUM_REGIONS, HUM_BINS)
_BASS_EDGES = np.concatenate([np.arange(1, 21), np.arange(21, 62, 2)])
_BASS = averaging(_BASS_EDGES, BINS)
_BASS_HZ = np.arange(BINS) * BIN_HZ @ _BASS
_RUMBLE = slice(2, 12)
_RUMBLE_HZ = np.arange(HUM_BINS)[_RUMBLE] * HUM_BIN_HZ
_COSINES = np.kron(np.eye(BANDS // GROUP), dct_matrix(GROUP, GROUP).T / GROUP**0.5).astype(
    np.float32
)


def _log(x: Array) -> Array:
    """Spreads are skewed; their logarithms are near enough to Gaussian for a linear model."""
    result: Array = np.log(x + np.float32(1e-3))
    return result


def _above_neighbours(levels: Array, distance: int) -> Array:
    """Twice the height of each bin over the mean of the two bins `distance` away."""
    flat, height = levels.reshape(-1), np.zeros(levels.size, levels.dtype)
    middle = flat[distance:-distance]
    height[distance:-distance] = (middle - flat[: -2 * distance]) + (middle - flat[2 * distance :])
    return height.reshape(levels.shape)


@cache
def _modulation_pooling(size: int) -> tuple[Array, Array]:
    """For the columns of `MODULATIONS`, weights over (rate, real or imaginary) and over cosines."""
    rates = np.fft.rfftfreq(size, 1 / LOOKS_PER_SECOND).repeat(2) + 1e-6
    columns = [
        (cosines, band) for cosines, edges in MODULATIONS.values() for band in pairwise(edges)
    ]
    by_rate = np.array([(low <= rates) & (rates < high) for _, (low, high) in columns]).T
    by_cosine = np.array([np.isin(range(GROUP), cosines) for cosines, _ in columns]).T
    by_cosine = by_cosine / by_cosine.sum(axis=0) / by_rate.sum(axis=0)
    return by_rate.astype(np.float32, "C"), by_cosine.astype(np.float32)


def modulation(cosines: Array) -> Array:
    """Log energy shaped (rate bands, groups), from centred (groups, cosines, looks)."""
    groups, _, looks = cosines.shape
    padded = np.zeros((groups * GROUP, -(-looks // 500) * 500), np.float32)
    padded[:, :looks] = cosines.reshape(-1, looks)
    by_rate, by_cosine = _modulation_pooling(padded.shape[1])
    energy = np.square(np.fft.rfft(padded, norm="ortho").view(np.float32)) @ by_rate
    pooled = np.einsum("gcr,cr->rg", energy.reshape(groups, GROUP, -1), by_cosine)
    return _log(pooled * (padded.shape[1] / looks))


def envelope(levels: Array) -> list[Array]:
    """The `ENVELOPE` statistics, then how steps agree across groups, from (groups, looks) in dB."""
    ranked, count = np.sort(levels), levels.shape[1]
    steps, strides = levels[:, 1:] - levels[:, :-1], levels[:, LOOKS:] - levels[:, :-LOOKS]
    products = steps @ steps.T / count + np.float32(1e-4) * np.eye(len(levels), dtype=np.float32)
    spread = np.sqrt(products.diagonal())
    unit = steps / spread[:, None]
    squares, slow_squares = unit * unit, strides * strides + np.float32(1e-4)
    agreement = np.arctanh(0.97 * products / np.outer(spread, spread))
    return [
        _log(ranked[:, count // 2] - ranked[:, count // 20]),
        _log(column_means(np.abs(steps).T)),
        column_means(np.tanh(3 * unit).T),
        np.arcsinh(2 * np.vecdot(squares, unit) / count),
        np.log(np.maximum(np.vecdot(squares, squares) / count - 0.9, 0.1)),
        np.log(np.vecdot(slow_squares, slow_squares) * count / slow_squares.sum(axis=1) ** 2 - 0.9),
        agreement.diagonal(1),
        agreement.diagonal(2),
    ]


def steady_tones(fine: Array, hum: Array) -> list[Array]:
    """Peaks and roughness of the mean spectra, which machines, mains and rooms leave there."""
    narrow, wide = _above_neighbours(fine, 3) / 2, _above_neighbours(fine, 8) / 2
    lines = _above_neighbours(hum, 4) / 2
    return [
        _log(np.square(narrow) @ _BY_REGION),
        _log(np.square(wide) @ _BY_REGION),
        np.log(np.maximum.reduceat(narrow[: REGIONS[-1]], REGIONS[:-1]).clip(0.1)),
        _log(np.square(lines) @ _BY_HUM_REGION),
        np.log(np.maximum.reduceat(lines[: HUM_REGIONS[-1]], HUM_REGIONS[:-1]).clip(0.1)),
        np.arcsinh(lines[(MAINS_HZ / HUM_BIN_HZ).astype(int)]),
    ]


def _named(name: str, tops: Array) -> list[Column]:
    return [Column(f"{name}{top:.0f}", top) for top in tops.round().tolist()]


@cache
def _columns() -> list[Column]:
    hum_tops = HUM_REGIONS[1:] * HUM_BIN_HZ
    return [
        *_named("band", EDGES[2:]),
        *_named("bass", _BASS_HZ),
        *(Column(f"rumble{hz:g}", hz) for hz in _RUMBLE_HZ.tolist()),
        *(c for name in ("rough", "lumpy", "tone") for c in _named(name, REGION_TOPS)),
        *(c for name in ("hum_rough", "hum_tone") for c in _named(name, hum_tops)),
        *_named("mains", MAINS_HZ),
        *_named("unsteady", np.arange(BINS)[_UNSTEADY] * BIN_HZ),
        *(
            column
            for name, (_, edges) in MODULATIONS.items()
            for rate in edges[:-1]
            for column in _named(f"{name}{rate}hz.", GROUP_TOPS)
        ),
        *(c for name in ENVELOPE for c in _named(name, GROUP_TOPS)),
        *_named("near_agreement", GROUP_TOPS[1:]),
        *_named("far_agreement", GROUP_TOPS[2:]),
    ]


class Texture(Plugin, frozen=True):
    """The mean spectrum down to 5 Hz, steady tones, modulation, and the shape of events."""

    fixed_point: ClassVar[bool] = True

    def input(self) -> Beside:
        return Beside(Spectrum(), LowBand())

    def frame_columns(self) -> list[Column]:
        return [
            *(c for look in range(LOOKS) for c in _named(f"look{look}.band", EDGES[2:])),
            *_named("bin", np.arange(BINS) * BIN_HZ),
            *(Column(f"hum{hz:g}", hz) for hz in (np.arange(HUM_BINS) * HUM_BIN_HZ).tolist()),
        ]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        frequencies = Spectrum().frequencies(rate)[:BINS]
        to_bands = ops.projection(triangles(frequencies, EDGES))
        gather_levels, gather_bins = framer(LOOKS, LOOKS), framer(LOOKS, LOOKS)
        gather_low = framer(4 * LOOKS * LowBand.HOP, LOOKS * LowBand.HOP)
        low_transform = HUM_SPECTRUM.transform(LowBand.RATE, ops)

        def run(block: Array) -> Array:
            power, low = block[:, : len(frequencies)], block[:, -LowBand.HOP :]
            fine = ops.decibels(gather_bins(power).sum(axis=1))
            hum = ops.decibels(ops.power(low_transform(gather_low(low.ravel()))[:, :HUM_BINS]))
            parts = [
                gather_levels(ops.decibels(to_bands(power))).reshape(-1, LOOKS * BANDS),
                fine,
                np.zeros((len(fine), BINS - len(frequencies)), fine.dtype),
                hum,
            ]
            # The hum spectrum needs 400 ms, so a stream's first three frames are left out.
            return np.concatenate([part[len(part) - len(hum) :] for part in parts], axis=1)

        return run

    def columns(self) -> list[Column]:
        return list(_columns())

    def summarise(self, frames: Array) -> Array:
        mean = column_means(frames)
        bands = column_means(mean[_LEVELS].reshape(LOOKS, BANDS))
        centred = (frames[:, _LEVELS] - np.tile(bands, LOOKS)).reshape(-1, BANDS)
        cosines = (_COSINES @ centred.T).reshape(-1, GROUP, len(centred))
        _, unsteadiness = moments(frames[:, _FINE][:, _UNSTEADY])
        return np.concatenate(
            [
                bands,
                mean[_FINE] @ _BASS,
                mean[_HUM][_RUMBLE],
                *steady_tones(mean[_FINE], mean[_HUM]),
                _log(unsteadiness),
                modulation(cosines).ravel(),
                *envelope(cosines[:, 0]),
            ]
        )

    def colouring(self, response: Response) -> Array:
        levels = response(np.concatenate([EDGES[1:-1], _BASS_HZ, _RUMBLE_HZ]))
        return np.pad(levels, (0, len(_columns()) - len(levels)))


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"texture": Texture}
