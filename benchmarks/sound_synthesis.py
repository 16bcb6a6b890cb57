"""Generated test sounds, for the kinds of which there are few recordings. Each seed is one make."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soxr
from scipy import signal

from edged.dsp.arithmetic import Array
from edged.inputs.audio import open_audio

RATE = 48_000

_SENTENCES = (
    "Could you put the kettle on while I look for my keys?",
    "The parcel should arrive some time on Thursday morning.",
    "I think we left the window open in the bedroom again.",
    "Dinner will be ready in about twenty minutes.",
)
_VOICES = ("en-us", "en-gb+f3", "en-gb-scotland+m3", "en-us+f2", "de", "fr+f4")


def read(path: Path) -> Array:
    """A file as mono float32 at `RATE`."""
    with open_audio(path) as audio:
        pcm = np.concatenate(list(audio.blocks))[:, :2]
        samples = pcm.mean(axis=1) / (32768 if pcm.dtype == np.int16 else 1)
        return soxr.resample(samples.astype(np.float32), audio.rate, RATE)


def _time(seconds: float) -> Array:
    return np.arange(round(seconds * RATE)) / RATE


def _in_a_room(samples: Array, rng: np.random.Generator) -> Array:
    """With the echo of a small room."""
    decay_seconds = rng.uniform(0.25, 0.6)
    echo = rng.standard_normal(len(_time(decay_seconds)))
    echo *= 10 ** (-3 * _time(decay_seconds) / decay_seconds)
    echo = signal.lfilter([1], [1, -0.6], echo)
    echo *= rng.uniform(0.3, 1) / np.linalg.norm(echo)
    echo[0] = 1
    return signal.fftconvolve(samples, echo).astype(np.float32)


def _tone(hertz: Array, harmonics: dict[int, float]) -> Array:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return sum(gain * np.sin(number * phase) for number, gain in harmonics.items())


def smoke_alarm(seed: int) -> Array:
    """ISO 8201's three pulses of 0.5 s. Every fourth is the 520 Hz kind; the rest are piezos."""
    rng, time = np.random.default_rng(seed), _time(7)
    pulses = (time % 4 < 3) & (time % 1 < 0.5)
    if seed % 4 == 3:
        tone = _tone(np.full(len(time), 520), {n: 1 / n for n in range(1, 16, 2)})
    else:
        harmonics = {1: 1, 2: rng.uniform(0, 0.1), 3: rng.uniform(0, 0.2)}
        tone = _tone(np.full(len(time), rng.uniform(2800, 3500)), harmonics)
    return _in_a_room(tone * pulses, rng)


def doorbell(seed: int) -> Array:
    """Two struck bars, a third apart."""
    rng, time = np.random.default_rng(seed), _time(3)
    pitch, gap, ring = rng.uniform(600, 900), rng.uniform(0.35, 0.7), rng.uniform(0.4, 0.9)
    sound = np.zeros(len(time))
    for start, hertz in ((0, pitch), (gap, pitch * rng.choice([0.794, 0.841]))):
        since = np.maximum(time - start, 0)
        for ratio, gain in ((1, 1), (2.76, 0.35), (5.4, 0.2), (8.93, 0.1)):
            sound += (
                gain
                * np.sin(2 * np.pi * hertz * ratio * since)
                * np.exp(-since * ratio**0.7 / ring)
            )
    return _in_a_room(sound, rng)


def siren(seed: int) -> Array:
    """By turns a wail, a yelp and a two-tone horn."""
    rng, time = np.random.default_rng(seed), _time(6)
    sweeps = (
        0.5 - 0.5 * np.cos(2 * np.pi * time / rng.uniform(3, 5)),
        0.5 + 0.5 * signal.sawtooth(2 * np.pi * time * rng.uniform(2.5, 4), 0.6),
        0.3 * (time * rng.uniform(0.7, 1.1) % 1 < 0.5),
    )
    hertz = rng.uniform(550, 750) * (1 + 1.1 * sweeps[seed % 3])
    return _in_a_room(_tone(hertz, {1: 1, 2: 0.2, 3: 0.3, 5: 0.1}), rng)


def knock(seed: int) -> Array:
    """Three to five raps on a panel with many damped modes."""
    rng, time = np.random.default_rng(seed), _time(0.25)
    modes = np.exp(rng.uniform(np.log(90), np.log(3000), (60, 1)))
    gains = rng.standard_normal((60, 1)) / (1 + (modes / rng.uniform(400, 900)) ** 2)
    rap = (gains * np.sin(2 * np.pi * modes * time) * np.exp(-time * (35 + modes / 12))).sum(axis=0)
    count = rng.integers(3, 6)
    starts = np.cumsum(rng.uniform(0.16, 0.26) * rng.uniform(0.95, 1.05, count)) * RATE
    strikes = np.zeros(int(starts[-1] - starts[0]) + 1)
    strikes[(starts - starts[0]).astype(int)] = rng.uniform(0.7, 1, count)
    return _in_a_room(signal.fftconvolve(strikes, rap), rng)


def speech(seed: int) -> Array:
    """A sentence from espeak-ng."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "speech.wav"
        voice, text = _VOICES[seed % len(_VOICES)], _SENTENCES[seed % len(_SENTENCES)]
        subprocess.run(["espeak-ng", "-v", voice, "-w", str(path), text], check=True)
        return _in_a_room(read(path), np.random.default_rng(seed))


MAKERS = {
    "alarm": smoke_alarm,
    "doorbell": doorbell,
    "siren": siren,
    "knock": knock,
    "speech": speech,
}
