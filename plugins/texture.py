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
ENVELOPE_SPREADS = ("dip", "step", "kurtosis", "slow_kurtosis")
ENVELOPE_SHAPES = ("rising", "skew")

_LEVELS = slice(0, LOOKS * BANDS)
_FINE = slice(_LEVELS.stop, _LEVELS.stop + BINS)
_HUM = slice(_FINE.stop, _FINE.stop + HUM_BINS)
_UNSTEADY = slice(1, 13)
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
_PEAKED = np.repeat([name != "wide" for name in RIPPLES], [len(r[2]) for r in RIPPLES.values()])
_MAINS = (MAINS_HZ / HUM_BIN_HZ).astype(int) - HUM_REGIONS[-1]  # counted from the end


def _log(x: Array) -> Array:
    """Spreads are skewed; their logarithms are near enough to Gaussian for a linear model."""
    result: Array = np.log(x + 1e-3)
    return result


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
    """Energy shaped (rate bands, groups), from centred (groups * cosines, looks)."""
    rows, looks = cosines.shape
    size = -(-looks // 500) * 500
    if looks < size:
        cosines = np.hstack([cosines, np.zeros((rows, size - looks), np.float32)])
    by_rate, by_cosine = _modulation_pooling(size)
    parts = np.fft.rfft(cosines, norm="ortho").view(np.float32)
    parts *= parts
    energy = (parts @ by_rate).reshape(-1, GROUP, by_rate.shape[1])
    return np.asarray(np.einsum("gcr,cr->rg", energy, by_cosine) * (size / looks))


def envelope(levels: Array) -> tuple[list[Array], list[Array]]:
    """From (groups, looks) in dB: `ENVELOPE_SPREADS`; then `ENVELOPE_SHAPES` and the agreements."""
    ranked, count = np.sort(levels), levels.shape[1]
    steps, strides = levels[:, 1:] - levels[:, :-1], levels[:, LOOKS:] - levels[:, :-LOOKS]
    spread = np.sqrt(np.vecdot(steps, steps) / count + 1e-4)
    unit = steps / spread[:, None]
    squares, slow_squares = unit * unit, strides * strides + 1e-4
    agreement = np.arctanh(unit @ unit.T * (0.97 / count))
    spreads = [
        ranked[:, count // 2] - ranked[:, count // 20],
        column_means(np.abs(steps).T),
        np.maximum(np.vecdot(squares, squares) / count - 0.9, 0.1),
        column_means(np.square(slow_squares).T) / column_means(slow_squares.T) ** 2 - 0.9,
    ]
    rising = column_means(np.tanh(3 * unit).T)
    skew = np.arcsinh(np.vecdot(squares, unit) * (2 / count))
    return spreads, [rising, skew, agreement.diagonal(1), agreement.diagonal(2)]


def steady_tones(mean: Array) -> tuple[list[Array], Array]:
    """What machines and rooms leave in a mean frame: roughness and peaks, then the mains lines."""
    bins, below, above = (
        np.concatenate(
            [mean[e[0] + side * gap : e[-1] + side * gap] for e, gap, _ in RIPPLES.values()]
        )
        for side in (0, -1, 1)
    )
    ripple = bins - (below + above) * 0.5
    roughness = np.add.reduceat(ripple * ripple, _RIPPLE_STARTS) / _RIPPLE_SIZES
    peaks = np.maximum(np.maximum.reduceat(ripple, _RIPPLE_STARTS)[_PEAKED], 0.1)
    return [roughness, peaks], np.arcsinh(ripple[_MAINS])


def _named(name: str, tops: Array) -> list[Column]:
    return [Column(f"{name}{top:.0f}", top) for top in tops.round().tolist()]


@cache
def _columns() -> list[Column]:
    ripples = [(name, tops) for name, (_, _, tops) in RIPPLES.items()]
    return [
        *_named("band", EDGES[2:]),
        *_named("bass", _BASS_HZ),
        *(Column(f"rumble{hz:g}", hz) for hz in _RUMBLE_HZ.tolist()),
        *(c for name, tops in ripples for c in _named(f"{name}_rough", tops)),
        *(c for name, tops in ripples if name != "wide" for c in _named(f"{name}_tone", tops)),
        *_named("unsteady", np.arange(BINS)[_UNSTEADY] * BIN_HZ),
        *(
            column
            for name, (_, edges) in MODULATIONS.items()
            for rate in edges[:-1]
            for column in _named(f"{name}{rate}hz.", GROUP_TOPS)
        ),
        *(c for name in ENVELOPE_SPREADS + ENVELOPE_SHAPES for c in _named(name, GROUP_TOPS)),
        *_named("near_agreement", GROUP_TOPS[1:]),
        *_named("far_agreement", GROUP_TOPS[2:]),
        *_named("mains", MAINS_HZ),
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
        return list(_columns())

    def summarise(self, frames: Array) -> Array:
        mean = column_means(frames)
        bands = column_means(mean[_LEVELS].reshape(LOOKS, BANDS))
        cosines = _COSINES @ frames[:, _LEVELS].reshape(-1, BANDS).T
        cosines -= (_COSINES @ bands)[:, None]
        tones, mains = steady_tones(mean)
        _, unsteadiness = moments(frames[:, _FINE][:, _UNSTEADY])
        spreads, shapes = envelope(cosines[::GROUP])
        skewed = np.concatenate([*tones, unsteadiness, modulation(cosines).ravel(), *spreads])
        return np.concatenate([bands, column_means(mean[_LOW_PAIRS]), _log(skewed), *shapes, mains])

    def colouring(self, response: Response) -> Array:
        levels = response(np.concatenate([EDGES[1:-1], _BASS_HZ, _RUMBLE_HZ]))
        return np.pad(levels, (0, len(_columns()) - len(levels)))


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"texture": Texture}
