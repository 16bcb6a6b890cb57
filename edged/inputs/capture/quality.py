"""Judge a few seconds of a microphone's audio, for `edged check`."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from edged.dsp.arithmetic import Array
from edged.dsp.probe import Probe

_FULL_SCALE = 0.98  # G.711 and 8-bit audio peak here
_MAX_CLIPPED = 0.001
_NOTABLE_DC, _MAX_DC = 0.01, 0.1
_FULL_BAND_HZ = 14_000
_GAIN = "the capture gain (`alsamixer`, then F4)"


class Finding(NamedTuple):
    """After a `warn` edged works, though less well than it could."""

    grade: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str


def assess(
    pcm: Array, rate: int, channels: Sequence[int], silence_dbfs: float, needed_hz: float
) -> Iterator[Finding]:
    """`pcm` is float32 from the source's `channels`. The last two are the model's limits."""
    if not np.isfinite(pcm).all():
        yield Finding("FAIL", "level", "samples are NaN or infinite. Repair what makes the audio.")
        return
    probe = Probe(rate)
    signal = probe.signal([probe.read(part) for part in np.array_split(pcm, len(pcm) // rate)])
    if signal.is_zeros:
        yield Finding("FAIL", "level", "no signal. Check that it is wired up and not muted.")
        return
    level = f"{signal.level_dbfs:.0f} dBFS"
    if signal.level_dbfs < silence_dbfs:
        text = f"{level}, and the model takes less than {silence_dbfs:.0f} for silence."
        yield Finding("FAIL", "level", f"{text} Raise {_GAIN}.")
    else:
        yield Finding("ok", "level", level)
    yield _clipping(float(np.mean(np.abs(pcm) >= _FULL_SCALE)))
    yield _offset(float(np.abs(pcm.mean(axis=0, dtype=np.float64)).max()))
    yield _bandwidth(signal.bandwidth_hz, needed_hz)
    if signal.layout == "dead channel":
        good = int(np.diff(pcm, axis=0).std(axis=0).argmax())
        text = f"channel {channels[1 - good]} is dead. Check its wiring, or set channels = "
        yield Finding("FAIL", "channels", f"{text}[{channels[good]}] under [input].")
    elif signal.layout == "duplicated":
        text = "duplicated: both carry the same sound, so it counts as mono. If it is a stereo "
        yield Finding("warn", "channels", f"{text}microphone, look for a mono switch or downmix.")
    else:
        yield Finding("ok", "channels", signal.layout)


def _clipping(share: float) -> Finding:
    if share > _MAX_CLIPPED:
        return Finding("FAIL", "clipping", f"{share:.1%} of samples clip. Lower {_GAIN}.")
    return Finding("ok", "clipping", f"{share:.2%} of samples")


def _offset(offset: float) -> Finding:
    text = f"{offset:.1%} of full scale"
    if offset < _NOTABLE_DC:
        return Finding("ok", "DC offset", text)
    fix = "It costs headroom. Check the wiring and power, or turn on the device's high-pass filter."
    return Finding("warn" if offset < _MAX_DC else "FAIL", "DC offset", f"{text}. {fix}")


def _bandwidth(found_hz: float, needed_hz: float) -> Finding:
    text = f"sound up to {found_hz / 1000:.1f} kHz"
    fix = "Use a higher rate or gain, no lossy codec or voice filter, or train on this microphone."
    if found_hz < needed_hz:
        needs = f"the model needs {needed_hz / 1000:.1f}"
        return Finding("FAIL", "bandwidth", f"{text}, and {needs}. {fix}")
    if found_hz < _FULL_BAND_HZ:
        return Finding("warn", "bandwidth", f"{text}, which may cost accuracy. {fix}")
    return Finding("ok", "bandwidth", text)
