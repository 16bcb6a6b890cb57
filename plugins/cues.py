"""Faller and Merimaa's binaural cues with cue selection (Nogueira et al., eqs. 1 to 10).

The paper steps every equation at each sample and lag of 44.1 kHz audio. The bands are low, so here
the sums run at 8 kHz, are read every 10 ms, and are interpolated between lags.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.lib.stride_tricks import sliding_window_view

from edged.dsp.smoothing import smoother
from edged.dsp.specs import framer
from edged.plugin import Arithmetic, Array, Column, Plugin, Stage, Waveform, hookimpl

RATE = 8000
HOP = 80
MAX_LAG = 8
LEAST_SELECTED = 0.05
_TAPS, _FFT_SIZE, _CHUNK = 440, 2048, 20 * HOP
_FINE_LAGS_MS = np.linspace(0, 1, 49)


def gammatone(centre_hz: float, time: Array) -> Array:
    """A fourth-order auditory filter's response, at times in seconds, with unit gain at centre."""
    width_hz = 1.019 * (24.7 + 0.108 * centre_hz)
    envelope = time**3 * np.exp(-2 * np.pi * width_hz * time)
    response: Array = 2 * envelope / envelope.sum() * np.cos(2 * np.pi * centre_hz * time)
    return response


def auditory_bands(centres_hz: tuple[float, ...]) -> Stage:
    """A stage from (samples, 2) to hops shaped (chunks, 2, bands, hops, MAX_LAG + HOP).

    Each hop comes with the `MAX_LAG` samples before it. The filters run by overlap-save.
    """
    taps = [gammatone(centre, np.arange(_TAPS) / RATE) for centre in centres_hz]
    gains = np.fft.rfft(taps, _FFT_SIZE).astype(np.complex64)
    cut = framer(_FFT_SIZE, _CHUNK)
    cut(np.zeros((_FFT_SIZE - _CHUNK, 2), np.float32))

    def run(samples: Array) -> Array:
        chunks = np.ascontiguousarray(cut(samples).swapaxes(1, 2))
        bands = np.fft.irfft(np.fft.rfft(chunks, norm="ortho")[:, :, None] * gains, norm="ortho")
        valid = bands[..., -_CHUNK - MAX_LAG :]
        return sliding_window_view(valid, MAX_LAG + HOP, axis=-1)[..., ::HOP, :]

    return run


def running_sums(alpha: float, ops: Arithmetic) -> Stage:
    """Eqs. 2 to 4, 9 and 10 at the end of each hop, shaped (frames, 2, 2, bands, MAX_LAG + 1).

    `[:, 0, ear, band, m]` is a12 with that ear delayed by m samples, and `[:, 1, ear, band, m]` is
    that ear's own power so delayed: a11 = L1 or a22 = L2.
    """
    decay = (1 - alpha) ** HOP
    weights = (alpha * (1 - alpha) ** np.arange(HOP)[::-1] / (1 - decay)).astype(np.float32)
    shifted = np.array([np.pad(weights, (MAX_LAG - m, m)) for m in range(MAX_LAG + 1)]).T
    smooth = smoother(decay, ops)

    def run(hops: Array) -> Array:
        delayed = sliding_window_view(hops, HOP, axis=-1)[..., ::-1, :]
        cross = np.einsum("...mn,...n->...m", delayed, hops[:, ::-1, ..., MAX_LAG:] * weights)
        sums = np.stack([cross, np.square(hops) @ shifted], axis=1)
        return smooth(np.moveaxis(sums, 4, 1).reshape(-1, 2, 2, hops.shape[2], MAX_LAG + 1))

    return run


def read_cues(ops: Arithmetic) -> Stage:
    """Eqs. 1 and 6 to 8: a stage from `running_sums` to each band's ITD, ILD and coherence."""
    # The sums are smooth on each side of lag 0, so a polynomial through each side fills it in.
    coarse, fine = (
        np.vander(lags, MAX_LAG + 1) for lags in (np.linspace(0, 1, MAX_LAG + 1), _FINE_LAGS_MS)
    )
    refine = np.kron(np.eye(2), fine @ np.linalg.inv(coarse)).astype(np.float32)
    lags_ms = ops.constant(np.concatenate([_FINE_LAGS_MS, -_FINE_LAGS_MS]))

    def run(sums: Array) -> Array:
        shape = len(sums), sums.shape[3], 2 * (MAX_LAG + 1)
        a12, delayed = sums[:, 0], sums[:, 1]
        undelayed = delayed[:, ::-1, :, :1]
        gamma = ops.ratio(a12, ops.sqrt(delayed) * ops.sqrt(undelayed))  # eq. 1
        gamma = gamma.swapaxes(1, 2).reshape(shape) @ refine.T
        best = gamma.argmax(axis=2)  # eq. 6
        coherence = np.take_along_axis(gamma, best[..., None], 2)[..., 0].clip(0, 1)  # eq. 7
        differences = ops.decibels(delayed) - ops.decibels(undelayed)
        differences[:, 0] *= -1
        ild = np.vecdot(differences.swapaxes(1, 2).reshape(shape), refine[best])  # eq. 8
        return np.hstack([lags_ms[best], ild, coherence])

    return run


class Cues(Plugin, frozen=True):
    """Per auditory band: `itd` in ms and `ild` in dB, positive when the right is later or louder.

    Their summaries take only the frames whose `coherence` reaches the band's threshold (c0), which
    drops if need be to keep `LEAST_SELECTED` of them. `decay_seconds` is T of eq. 5.
    """

    centres_hz: Annotated[
        tuple[Annotated[float, Meta(ge=200, le=1200)], ...], Meta(min_length=1, max_length=32)
    ] = (250.0, 500.0, 1000.0)
    thresholds: tuple[Annotated[float, Meta(ge=0, le=1)], ...] = (0.9, 0.86, 0.78)
    decay_seconds: Annotated[float, Meta(ge=0.005, le=1)] = 0.01

    def __post_init__(self) -> None:
        if len(self.thresholds) != len(self.centres_hz):
            raise ValueError("thresholds needs one value for each of centres_hz")

    def input(self) -> Waveform:
        return Waveform(RATE, stereo=True)

    def frame_columns(self) -> list[Column]:
        return [
            Column(f"{cue}{centre:.0f}", centre)
            for cue in ("itd", "ild", "coherence")
            for centre in self.centres_hz
        ]

    def start(self, rate: int, ops: Arithmetic) -> Stage:
        bands, read = auditory_bands(self.centres_hz), read_cues(ops)
        sums = running_sums(1 / (self.decay_seconds * RATE), ops)  # eq. 5
        return lambda samples: read(sums(bands(samples)))

    def summarise(self, frames: Array) -> Array:
        coherence = frames[:, -len(self.thresholds) :]
        highest = np.quantile(coherence, 1 - LEAST_SELECTED, axis=0, method="lower")
        selected = coherence >= np.minimum(self.thresholds, highest)
        where = np.hstack([selected, selected, np.ones_like(selected)])
        return np.concatenate([frames.mean(axis=0, where=where), frames.std(axis=0, where=where)])


@hookimpl
def edged_plugins() -> dict[str, type[Plugin]]:
    return {"cues": Cues}
