"""How the sound is spread over frequency, and how it moves in time.

A frame lasts 100 ms. It holds five looks, 20 ms apart, at the levels of 42 bands; the spectrum in
25 Hz bins; and its lowest 500 Hz in 2.5 Hz bins. All are in dB.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import ClassVar, NamedTuple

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

_LEVELS = slice(0, LOOKS * BANDS)
_FINE = slice(_LEVELS.stop, _LEVELS.stop + BINS)
_HUM = slice(_FINE.stop, _FINE.stop + HUM_BINS)
_UNSTEADY = slice(1, 13)  # the bins from 25 to 300 Hz
_MODULATION_LOOKS = 10 * LOOKS_PER_SECOND  # windows are padded to a multiple of this
_LOG_FLOOR = 1e-3
_SQUARE_FLOOR_DB2 = 1e-4  # keeps a level that never moves from dividing by zero
_LEAST_PEAK_DB = 0.1
_KURTOSIS_OFFSET = 0.9  # kurtosis is at least 1, and its logarithm should resolve that end
_AGREEMENT_LIMIT = 0.97  # keeps arctanh finite for groups that move as one
_BASS_EDGES = np.concatenate([np.arange(1, 21), np.arange(21, 62, 2)])
_BASS_HZ = (_BASS_EDGES[:-1] + _BASS_EDGES[1:] - 1) / 2 * BIN_HZ
_RUMBLE = np.arange(2, 12)
_RUMBLE_HZ = _RUMBLE * HUM_BIN_HZ
# The two bins of a frame that each bass or rumble column averages. Most take one bin twice.
_LOW_PAIRS = np.hstack(
    [_FINE.start + np.array([_BASS_EDGES[:-1], _BASS_EDGES[1:] - 1]), [_HUM.start + _RUMBLE] * 2]
)
_COSINES = np.kron(np.eye(BANDS // GROUP), dct_matrix(GROUP, GROUP).T / GROUP**0.5)
_COSINES = _COSINES.astype(np.float32)

# Ripple is a bin's height over two neighbours. Its three kinds lie end to end, region by region.
RIPPLES = {
    "narrow": (_FINE.start + REGIONS, 3, REGION_TOPS),
    "wide": (_FINE.start + REGIONS, 8, REGION_TOPS),
    "hum": (_HUM.start + HUM_REGIONS, 4, HUM_REGIONS[1:] * HUM_BIN_HZ),
}
_RIPPLE_SIZES = np.concatenate([np.diff(edges) for edges, _, _ in RIPPLES.values()])
_RIPPLE_STARTS = np.cumsum(_RIPPLE_SIZES) - _RIPPLE_SIZES
_RIPPLE_BINS = np.concatenate([np.arange(edges[0], edges[-1]) for edges, _, _ in RIPPLES.values()])
_RIPPLE_GAPS = np.concatenate([[gap] * np.ptp(edges) for edges, gap, _ in RIPPLES.values()])
_PEAKED_RIPPLES = ("narrow", "hum")
_PEAKED = np.array(
    [name in _PEAKED_RIPPLES for name, (_, _, tops) in RIPPLES.items() for _ in tops]
)
_MAINS = (MAINS_HZ / HUM_BIN_HZ).astype(int) - HUM_REGIONS[-1]  # counted from the end


class _Window(NamedTuple):
    """What the families of features are worked out from."""

    frames: Array
    mean: Array
    bands: Array
    cosines: Array
    """Across each group's bands, less their mean over time: (groups * cosines, looks)."""
    ripple: Array
    """Of the mean frame, in the order of `RIPPLES`."""

    @classmethod
    def of(cls, frames: Array) -> "_Window":
        mean = column_means(frames)
        bands = column_means(mean[_LEVELS].reshape(LOOKS, BANDS))
        cosines = _COSINES @ frames[:, _LEVELS].reshape(-1, BANDS).T
        cosines -= (_COSINES @ bands)[:, None]
        neighbours = mean[_RIPPLE_BINS - _RIPPLE_GAPS] + mean[_RIPPLE_BINS + _RIPPLE_GAPS]
        return cls(frames, mean, bands, cosines, mean[_RIPPLE_BINS] - neighbours * 0.5)


_Values = Callable[[_Window], Array]
_FAMILIES: list[tuple[list[Column], _Values]] = []
"""In the order of the summary, which is that of this file."""


def _family(*columns: list[Column]) -> Callable[[_Values], _Values]:
    """Names the values that the function below it gives."""

    def register(values: _Values) -> _Values:
        _FAMILIES.append(([column for part in columns for column in part], values))
        return values

    return register


def _named(name: str, tops: Array) -> list[Column]:
    return [Column(f"{name}{top:.0f}", top) for top in tops.round().tolist()]


def _log(x: Array) -> Array:
    """Spreads are skewed; their logarithms are near enough to Gaussian for a linear model."""
    result: Array = np.log(x.astype(np.float64) + _LOG_FLOOR)
    return result


@_family(
    _named("band", EDGES[2:]),
    _named("bass", _BASS_HZ),
    [Column(f"rumble{hz:g}", hz) for hz in _RUMBLE_HZ.tolist()],
)
def _spectrum(window: _Window) -> Array:
    return np.concatenate([window.bands, column_means(window.mean[_LOW_PAIRS])])


@_family(*(_named(f"{name}_rough", tops) for name, (_, _, tops) in RIPPLES.items()))
def _roughness(window: _Window) -> Array:
    """What machines and rooms leave in the mean spectrum: the mean square of its ripple."""
    return _log(np.add.reduceat(np.square(window.ripple), _RIPPLE_STARTS) / _RIPPLE_SIZES)


@_family(*(_named(f"{name}_tone", RIPPLES[name][2]) for name in _PEAKED_RIPPLES))
def _tones(window: _Window) -> Array:
    """The highest steady peak in each region."""
    peaks = np.maximum.reduceat(window.ripple, _RIPPLE_STARTS)[_PEAKED]
    return _log(np.maximum(peaks, _LEAST_PEAK_DB))


@_family(_named("unsteady", np.arange(BINS)[_UNSTEADY] * BIN_HZ))
def _unsteadiness(window: _Window) -> Array:
    _, deviations = moments(window.frames[:, _FINE][:, _UNSTEADY])
    return _log(deviations)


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


@_family(
    *(
        _named(f"{name}{rate}hz.", GROUP_TOPS)
        for name, (_, edges) in MODULATIONS.items()
        for rate in edges[:-1]
    )
)
def _modulation(window: _Window) -> Array:
    """The energy in each band of rates, for each group."""
    cosines = window.cosines
    rows, looks = cosines.shape
    size = math.ceil(looks / _MODULATION_LOOKS) * _MODULATION_LOOKS
    if looks < size:
        cosines = np.hstack([cosines, np.zeros((rows, size - looks), np.float32)])
    by_rate, by_cosine = _modulation_pooling(size)
    parts = np.fft.rfft(cosines, norm="ortho").view(np.float32)
    parts *= parts
    energy = (parts @ by_rate).reshape(-1, GROUP, by_rate.shape[1])
    return _log(np.einsum("gcr,cr->rg", energy, by_cosine).ravel() * (size / looks))


@_family(
    *(_named(name, GROUP_TOPS) for name in ("dip", "step", "kurtosis", "slow_kurtosis")),
    *(_named(name, GROUP_TOPS) for name in ("rising", "skew")),
    _named("near_agreement", GROUP_TOPS[1:]),
    _named("far_agreement", GROUP_TOPS[2:]),
)
def _envelope(window: _Window) -> Array:
    """How each group's level moves from look to look, and how far groups move together."""
    levels = window.cosines[::GROUP]
    ranked, count = np.sort(levels), levels.shape[1]
    steps, strides = levels[:, 1:] - levels[:, :-1], levels[:, LOOKS:] - levels[:, :-LOOKS]
    unit = steps / np.sqrt(np.vecdot(steps, steps) / count + _SQUARE_FLOOR_DB2)[:, None]
    squares, slow_squares = unit * unit, (strides * strides + _SQUARE_FLOOR_DB2).T
    dip = ranked[:, count // 2] - ranked[:, count // 20]  # the median over the 5th percentile
    step = column_means(np.abs(steps).T)
    kurtosis = np.maximum(np.vecdot(squares, squares) / count - _KURTOSIS_OFFSET, 0.1)
    slow_kurtosis = column_means(np.square(slow_squares)) / column_means(slow_squares) ** 2
    spreads = np.concatenate([dip, step, kurtosis, slow_kurtosis - _KURTOSIS_OFFSET])
    rising = column_means(np.tanh(3 * unit).T)  # a soft sign of each step
    skew = np.arcsinh(np.vecdot(squares, unit) * (2 / count))
    agreement = np.arctanh(unit @ unit.T * (_AGREEMENT_LIMIT / count))
    near_agreement, far_agreement = agreement.diagonal(1), agreement.diagonal(2)
    return np.concatenate([_log(spreads), rising, skew, near_agreement, far_agreement])


@_family(_named("mains", MAINS_HZ))
def _mains(window: _Window) -> Array:
    return np.asarray(np.arcsinh(window.ripple[_MAINS]))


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
        bins, to_bands = len(frequencies), ops.projection(triangles(frequencies, EDGES))
        gather = framer(LOOKS, LOOKS)
        gather_low = framer(4 * LOOKS * LowBand.HOP, LOOKS * LowBand.HOP)
        low_transform = HUM_SPECTRUM.transform(LowBand.RATE, ops)

        def run(block: Array) -> Array:
            hum = ops.power(low_transform(gather_low(block[:, -LowBand.HOP :].ravel())))
            # The hum spectrum needs 400 ms, so a stream's first three frames are left out.
            looks = gather(block)
            looks = looks[len(looks) - len(hum) :, :, :bins]
            power = np.zeros((len(hum), _HUM.stop), block.dtype)
            power[:, _LEVELS] = to_bands(looks.reshape(-1, bins)).reshape(-1, LOOKS * BANDS)
            np.einsum("flb->fb", looks, out=power[:, _FINE][:, :bins])
            power[:, _HUM] = hum[:, :HUM_BINS]
            return ops.decibels(power)

        return run

    def columns(self) -> list[Column]:
        return [column for columns, _ in _FAMILIES for column in columns]

    def summarise(self, frames: Array) -> Array:
        window = _Window.of(frames)
        return np.concatenate([values(window) for _, values in _FAMILIES])

    def colouring(self, response: Response) -> Array:
        levels = response(np.concatenate([EDGES[1:-1], _BASS_HZ, _RUMBLE_HZ]))
        return np.pad(levels, (0, len(self.columns()) - len(levels)))


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"texture": Texture}
