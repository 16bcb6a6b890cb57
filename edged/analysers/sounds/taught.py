"""Learn a user's own sound from a few repeats, and find it again."""

from collections.abc import Sequence

import msgspec
import numpy as np

from edged.analysers.sounds.foreground import BandLevels
from edged.dsp.arithmetic import Array
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Step
from edged.model.backbone import layout
from edged.plugin import Plugin

BACKBONE, BAND_LEVELS = "audioset", "sound levels"
MIN_REPEATS = 3


class TaughtSound(msgspec.Struct, frozen=True, kw_only=True):
    """What is kept of one lesson. It holds no audio."""

    format: int = 1
    name: str
    repeats: int
    prototypes: bytes


def sound_plugins() -> dict[str, Plugin]:
    """The plugins whose frames the steps must hold."""
    return {BACKBONE: registry.create(BACKBONE, {}), BAND_LEVELS: BandLevels()}


def learn(name: str, steps: Sequence[Step]) -> TaughtSound:
    """The sound that is repeated in `steps`, which come from a pipeline of `sound_plugins()`."""
    steps = [step for step in steps if len(step.frames.get(BACKBONE, ()))]
    peaks = np.array([step.frames[BAND_LEVELS].max() for step in steps])
    loudest = [step for step, peak in zip(steps, peaks, strict=True) if peak > peaks.min() + 10]
    if len(loudest) < MIN_REPEATS:
        raise EdgedError("Too few repeats were heard. Make the sound five times, with pauses.")
    rows = np.array([step.frames[BACKBONE][0, layout.LOGITS.stop :] for step in loudest])
    return TaughtSound(name=name, repeats=len(rows), prototypes=rows.astype("<f2").tobytes())


class Matcher:
    def __init__(self, sound: TaughtSound) -> None:
        self.name = sound.name
        rows = np.frombuffer(sound.prototypes, "<f2").reshape(-1, layout.EMBEDDING).astype("f4")
        self._rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def margin(self, frame: Array) -> float:
        embedding = frame[layout.LOGITS.stop :]
        return 20 * (float((self._rows @ embedding).max() / np.linalg.norm(embedding)) - 0.85)
