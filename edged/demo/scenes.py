"""Generated scenes, for the demo and the tests. None of them is a recording."""

import wave
from pathlib import Path

import numpy as np

from edged.dsp.arithmetic import Array

SCENES = ("birds", "machine", "rain", "traffic")


def _noise(rng: np.random.Generator, count: int, rate: int, slope: float) -> Array:
    """Noise of unit power that falls by `slope` times 6 dB per octave."""
    spectrum = np.fft.rfft(rng.standard_normal(count))
    noise = np.fft.irfft(spectrum / (np.fft.rfftfreq(count, 1 / rate) + 80) ** slope, count)
    result: Array = noise / noise.std()
    return result


def generate(scene: str, seconds: float, *, seed: int = 0, rate: int = 48000) -> Array:
    """Mono float32 PCM, shaped (samples, 1). Each seed is another take of the scene."""
    rng, count = np.random.default_rng([SCENES.index(scene), seed]), round(seconds * rate)
    time, vary = np.arange(count) / rate, rng.uniform(0.93, 1.07)
    if scene == "birds":
        phase = (time * 1.7 * vary + 0.3 * np.sin(time * 1.3 + rng.uniform(0, 6))) % 1
        chirps = np.sin(2 * np.pi * np.cumsum(3000 * vary + 4000 * phase) / rate)
        sound = 0.2 * _noise(rng, count, rate, 0.7) + chirps * np.exp(-(((phase - 0.2) * 14) ** 2))
    elif scene == "machine":
        hum = sum(np.sin(2 * np.pi * 110 * vary * k * time) / k for k in range(1, 9))
        sound = hum + 0.4 * _noise(rng, count, rate, 0.5)
    elif scene == "rain":
        drops = (rng.random(count) < 40 * vary / rate) * rng.normal(0, 12, count)
        sound = 0.7 * _noise(rng, count, rate, 0.2) + np.convolve(drops, np.hanning(5), "same")
    else:
        swell = 1 + 0.6 * np.sin(2 * np.pi * 0.3 * vary * time + rng.uniform(0, 6))
        sound = swell * _noise(rng, count, rate, 1.0)
    pcm: Array = (0.04 * rng.uniform(0.6, 1.4) * sound).astype(np.float32)[:, None]
    return pcm


def write_wav(path: Path, pcm: Array, rate: int = 48000) -> None:
    """Save float PCM, shaped (samples, channels), with 16 bits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((pcm.shape[1], 2, rate, len(pcm), "NONE", ""))
        file.writeframes(np.rint(pcm * 32768).clip(-32768, 32767).astype("<i2").tobytes())
