"""Find the steady tones that power supplies put into audio: mains hum and USB whine."""

import math
from typing import NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array, Float32

_FLOOR_BINS = 40
_PROMINENCE = 10 ** (13 / 10)  # over the floor, in each second; noise never gets there by chance
_LOWEST_HZ = 20
_MAINS_HZ = (50, 60)
_MAINS_DRIFT = 0.004
_LOBE_HZ = 2  # how far the window spreads a line
_WHINE_FROM_HZ = 950
_USB_FRAME_HZ = 1000


class Tone(NamedTuple):
    """A tone with its harmonics. `share_db` is their power against that of all the audio."""

    hz: int
    share_db: float


class Tones(NamedTuple):
    hum: Tone | None
    whine: Tone | None


def steady_tones(pcm: Array, rate: int) -> Tones:
    """`pcm` is shaped (samples, 1 or 2), and at least 2 s long."""
    ops, count = Float32(), len(pcm) // rate
    seconds = ops.downmix(pcm[: count * rate]).reshape(count, rate)
    seconds = seconds - seconds.mean(axis=1, keepdims=True)
    powers = ops.power(ops.transform(np.hanning(rate), rate)(seconds))  # in bins of 1 Hz
    powers = powers[:, : powers.shape[1] // _FLOOR_BINS * _FLOOR_BINS]
    mean = powers.mean(axis=0)
    floor = np.sort(mean.reshape(-1, _FLOOR_BINS))[:, _FLOOR_BINS // 2].repeat(_FLOOR_BINS)
    lines = np.flatnonzero(powers.min(axis=0) > floor * _PROMINENCE)
    over_floor = np.maximum(mean - floor, 0)
    total = float(mean[_LOWEST_HZ:].sum())

    def tone(hz: int, own: Array) -> Tone | None:
        return Tone(hz, 10 * math.log10(float(over_floor[own].sum()) / total)) if len(own) else None

    low, high = lines[lines < _WHINE_FROM_HZ], lines[lines >= _WHINE_FROM_HZ]
    mains_hz = max(_MAINS_HZ, key=lambda hz: mean[low[_are_harmonics(low, hz)]].sum())
    harmonics = low[_are_harmonics(low, mains_hz)]
    if len(harmonics):  # then the fundamental counts too, though rumble may half hide it
        harmonics = np.array([*{*harmonics.tolist(), mains_hz - 1, mains_hz, mains_hz + 1}])
    hum = tone(mains_hz, harmonics)
    if hum:  # a buzz reaches far up
        high = high[~_are_harmonics(high, mains_hz) | _are_harmonics(high, _USB_FRAME_HZ)]
    strongest_hz = int(high[mean[high].argmax()]) if len(high) else 0
    return Tones(hum, tone(strongest_hz, high))


def _are_harmonics(lines: Array, hz: int) -> Array:
    nearest = np.maximum(np.rint(lines / hz), 1) * hz
    leeway = _LOBE_HZ + np.minimum(nearest, _WHINE_FROM_HZ) * _MAINS_DRIFT
    return np.asarray(np.abs(lines - nearest) <= leeway)
