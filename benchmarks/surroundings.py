"""More scenes for the starter, made by placing its recordings in generated surroundings.

People publish recordings in which the subject is near and clear. A microphone that is left
somewhere hears the same things from further off, over the rumble of wind, traffic or ventilation.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import soxr
from scipy import fft, signal

from benchmarks.corpus import read
from edged.dsp.arithmetic import Array
from edged.train.examples import Clip
from edged.train.extract import Extractor, Recording
from edged.train.microphones import Alterer

Rng = np.random.Generator

SCENES_PER_LABEL = 90
SECONDS = 10
RUMBLE_DB = {
    "nature": (0, 25),
    "quiet_room": (-5, 20),
    "vehicle": (0, 20),
    "street": (-10, 5),
    "crowd": (-10, 5),
    "water": (-10, 10),
}
"""The rumble's level over the recording's. Most of it lies below what people hear well."""
LEVEL_DBFS = {
    "nature": (-60, -35),
    "quiet_room": (-65, -40),
    "vehicle": (-35, -15),
    "street": (-45, -20),
    "crowd": (-45, -25),
    "water": (-50, -20),
}
CABIN_SHARE = 0.5
"""Of `vehicle`: traffic, as it sounds inside a car, bus or tram."""
CABIN_HZ, DISTANT_HZ = (150, 1000), (1500, 20_000)
"""Where walls, and mere distance, begin to muffle a sound."""
VOICES_SHARE = {"vehicle": 0.5, "street": 0.3, "quiet_room": 0.15}
VOICES_DB = (-18, -3)


def scenes(clips: Sequence[Recording], extractor: Extractor) -> Iterator[Clip]:
    rng = np.random.default_rng(0)
    for label in RUMBLE_DB:
        for _ in range(SCENES_PER_LABEL):
            cabin = label == "vehicle" and rng.random() < CABIN_SHARE
            source = "street" if cabin else label
            clip = _draw(clips, source, rng)
            pcm, rate = _excerpt(clip, rng)
            if cabin:
                pcm = _muffled(pcm, rate, np.exp(rng.uniform(*np.log(CABIN_HZ))))
            if rng.random() < VOICES_SHARE.get(label, 0):
                pcm = _with_voices(pcm, rate, _draw(clips, "crowd", rng), rng)
            pcm = _surround(pcm, rate, rng, label)
            if (condition := rng.choice(["", "", "microphone", "camera"])) != "":
                pcm, rate = Alterer(pcm, rate, rng).copy(condition)
            windows = list(extractor.pipeline(rate, 1).run([pcm]))
            yield Clip(label, clip.group, windows)


def _draw(clips: Sequence[Recording], label: str, rng: Rng) -> Recording:
    own = [clip for clip in clips if clip.label == label]
    lengths = np.sqrt([len(clip.windows) for clip in own])
    return own[rng.choice(len(own), p=lengths / lengths.sum())]


def _muffled(pcm: Array, rate: int, corner_hz: float) -> Array:
    return signal.sosfilt(signal.butter(1, min(corner_hz, 0.45 * rate), fs=rate, output="sos"), pcm)


def _with_voices(pcm: Array, rate: int, crowd: Recording, rng: Rng) -> Array:
    voices = np.resize(soxr.resample(*_excerpt(crowd, rng), rate), len(pcm))
    return pcm + voices * pcm.std() / voices.std() * 10 ** (rng.uniform(*VOICES_DB) / 20)


def _excerpt(clip: Recording, rng: Rng) -> tuple[Array, int]:
    start = rng.uniform(0, max(clip.windows[-1].end - SECONDS, 0))
    pcm, rate = read(clip.entry.path, start, start + SECONDS)
    return pcm.mean(axis=1, dtype=np.float32), rate


def _surround(pcm: Array, rate: int, rng: Rng, label: str) -> Array:
    size = fft.next_fast_len(len(pcm), real=True)
    hz = fft.rfftfreq(size, 1 / rate)
    sound = fft.rfft(_muffled(pcm, rate, np.exp(rng.uniform(*np.log(DISTANT_HZ)))), size)
    noise = fft.rfft(rng.standard_normal(size, np.float32))
    rumble = noise / np.hypot(rng.uniform(10, 80), hz) ** rng.uniform(0.9, 1.6)
    if label == "vehicle" and rng.random() < 0.5:
        rumble += _engine(hz, rng) * np.linalg.norm(rumble)
    rumble *= 10 ** (rng.uniform(*RUMBLE_DB[label]) / 20) / np.linalg.norm(rumble)
    mixed = fft.irfft(sound / np.linalg.norm(sound) + rumble, size)[: len(pcm), None]
    return (mixed / mixed.std() * 10 ** (rng.uniform(*LEVEL_DBFS[label]) / 20)).astype(np.float32)


def _engine(hz: Array, rng: Rng) -> Array:
    """A spectrum of unit length: the harmonics of a firing rate that wavers a little."""
    orders, pitch_hz = np.arange(1, 9)[:, None], rng.uniform(20, 70)
    peaks = np.exp(-(((hz - orders * pitch_hz) / (0.5 * orders)) ** 2)) / orders
    spectrum = (rng.random(len(orders)) @ peaks) * np.exp(2j * np.pi * rng.random(len(hz)))
    return spectrum / np.linalg.norm(spectrum)
