"""Learn a user's own sound from a few repeats.

Each repeat is cut out of the lesson and mixed again into generated backgrounds, at any point of a
step. The mean response to those mixtures is the sound's pattern, which therefore holds in other
scenes than that of the lesson.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from edged.analysers.sounds.foreground import BandLevels
from edged.analysers.sounds.patterns import contrast_of, shipped_space
from edged.analysers.sounds.repeats import MIN_REPEATS, find_repeats
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Float32
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Step
from edged.model.backbone import installed, layout, mel
from edged.model.backbone.answers import describe
from edged.plugin import Plugin

BACKBONE, BAND_LEVELS = "audioset", "sound levels"

BACKGROUNDS = 12
MIXTURES_PER_REPEAT = 12
MOST_REPEATS = 12
OVER_BACKGROUND_DB = (3, 20)
STRAY_SHARE = 0.5
"""A repeat is some other sound if it is less than this as like the rest as is usual among them."""
LEAST_LIKENESS = 0.1

_HOW = (
    "Make the sound about five times, near the microphone, with a pause of two seconds after each."
)
_WIDTH = layout.INNER.stop


class TaughtSound(msgspec.Struct, frozen=True, kw_only=True):
    """What is kept of one lesson: the mean of each of the backbone's inner channels. No audio."""

    format: Literal[1] = 1
    name: str
    repeats: int
    pattern: Annotated[tuple[float, ...], msgspec.Meta(min_length=_WIDTH, max_length=_WIDTH)]


def sound_plugins() -> dict[str, Plugin]:
    """The plugins that listening for sounds needs."""
    return {BACKBONE: registry.create(BACKBONE, {}), BAND_LEVELS: BandLevels()}


def learn(name: str, steps: Sequence[Step]) -> TaughtSound:
    """The sound that is repeated in the audio of `steps`."""
    steps = [step for step in steps if step.rate == steps[-1].rate]
    samples = [Float32().downmix(step.pcm) for step in steps]
    repeats = find_repeats(np.concatenate(samples), steps[0].rate) if steps else []
    if len(repeats) < MIN_REPEATS:
        heard = ("no sound stood out", "the sound was heard once", "the sound was heard twice")
        raise EdgedError(f"{heard[len(repeats)]}, which is too little to learn from. {_HOW}")
    mixer = _Mixer(steps[0].rate)
    patterns = _alike(np.array([mixer.pattern(pieces) for pieces in repeats[:MOST_REPEATS]]))
    pattern = tuple(patterns.mean(axis=0).tolist())
    return TaughtSound(name=name, repeats=len(patterns), pattern=pattern)


def _alike(patterns: Array) -> Array:
    """Without the odd cough or footstep that was heard between the repeats."""
    space = shipped_space()
    others = (patterns.sum(axis=0) - patterns) / (len(patterns) - 1)
    likeness = np.sum(space.unit(patterns) * space.unit(others), axis=1)
    kept = likeness >= max(STRAY_SHARE * float(np.median(likeness)), LEAST_LIKENESS)
    if kept.sum() < MIN_REPEATS:
        raise EdgedError(f"the sounds that were heard are not alike. {_HOW}")
    return np.asarray(patterns[kept])


class _Mixer:
    """Plays pieces of sound to the backbone over generated backgrounds."""

    def __init__(self, rate: int) -> None:
        self._rate, self._network = rate, installed.load()
        self._rng = np.random.default_rng(0)
        self._noises = [self._noise() for _ in range(BACKGROUNDS)]
        self._responses = [self._inner(noise) for noise in self._noises]

    def pattern(self, pieces: Sequence[Array]) -> Array:
        contrasts = []
        for index in range(MIXTURES_PER_REPEAT):
            placed = self._placed(pieces[index % len(pieces)])
            choice = self._rng.integers(BACKGROUNDS)
            inner = self._inner(placed + self._noises[choice])
            contrasts.append(contrast_of(inner, self._responses[choice]))
        return np.asarray(np.mean(contrasts, axis=0))

    def _placed(self, piece: Array) -> Array:
        """A step that holds at least two thirds of `piece`, louder than a background."""
        length, spare = STEP_SECONDS * self._rate, len(piece) // 3
        level = self._level(np.pad(piece, (0, length - len(piece)))) * np.sqrt(length / len(piece))
        gain = 10 ** (self._rng.uniform(*OVER_BACKGROUND_DB) / 20) / level
        start = self._rng.integers(len(piece) - spare, length + spare)
        return np.asarray(np.pad(piece * gain, length)[start : start + length], np.float32)

    def _noise(self) -> Array:
        """Noise that falls by 1 to 7 dB per octave, with a ripple of a few dB, at a level of 1."""
        length = STEP_SECONDS * self._rate
        octaves = np.log2(np.fft.rfftfreq(length, 1 / self._rate) + 100)
        ripple = np.interp(octaves, np.linspace(6.5, 14.5, 8), self._rng.normal(0, 4, 8))
        decibels = ripple - self._rng.uniform(1, 7) * (octaves - 10)
        spectrum = np.fft.rfft(self._rng.standard_normal(length)) * 10 ** (decibels / 20)
        noise = np.fft.irfft(spectrum, length).astype(np.float32)
        return noise / self._level(noise)

    def _level(self, samples: Array) -> float:
        front_end = mel.front_end(self._rate)
        return float(np.sqrt(front_end.mean_square(front_end.power(samples))))

    def _inner(self, samples: Array) -> Array:
        return describe(self._network, samples, self._rate).inner
