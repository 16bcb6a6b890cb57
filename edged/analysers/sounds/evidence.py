"""What one step says for each sound, as a margin: the logit of its confidence."""

from collections.abc import Collection, Sequence

import numpy as np

from edged.analysers.sounds.foreground import Foreground
from edged.analysers.sounds.names import STEADY_SOUNDS
from edged.analysers.sounds.patterns import PatternScores, shipped_space
from edged.analysers.sounds.scores import ClassScores, calibrations, faintness
from edged.analysers.sounds.taught import TaughtSound
from edged.dsp.arithmetic import Array

LOGITS_PER_LIKENESS = 15.0
"""How fast a taught sound's confidence rises with its likeness."""


class Evidence:
    """The backbone's evidence for the named sounds and the taught ones, in one input."""

    def __init__(self, names: Sequence[str], taught: Sequence[TaughtSound]) -> None:
        self._names, self._taught = names, [sound.name for sound in taught]
        typical, self._thresholds = np.reshape([calibrations()[n] for n in names], (-1, 2)).T
        self._classes = ClassScores(names, typical)
        patterns = [sound.pattern for sound in taught]
        self._patterns = PatternScores(patterns, shipped_space()) if taught else None
        self._taught_is_on = False

    def named(self, frame: Array, foreground: Foreground) -> list[tuple[str, float]]:
        if not foreground.stands_out:
            return []
        scores = self._classes.score(frame, foreground.prominence_db)
        margins = (scores - self._thresholds).tolist()
        return [
            (name, margin)
            for name, margin in zip(self._names, margins, strict=True)
            if foreground.adds_noise or name not in STEADY_SOUNDS
        ]

    def taught(self, frame: Array, foreground: Foreground) -> list[tuple[str, float]]:
        if self._patterns is None or not foreground.stands_out:
            return []
        margins = LOGITS_PER_LIKENESS * (self._patterns.likeness(frame) - shipped_space().threshold)
        margins -= 0 if self._taught_is_on else faintness(foreground.prominence_db)
        return list(zip(self._taught, margins.tolist(), strict=True))

    def settle(self, frame: Array, foreground: Foreground, on: Collection[str]) -> None:
        """Count the frame as background, except for the sounds that are `on`."""
        is_on = np.array([name in on for name in self._names], bool)
        self._classes.settle(frame, foreground.prominence_db, is_on)
        self._taught_is_on = any(name in on for name in self._taught)
        if self._patterns and not self._taught_is_on:
            self._patterns.settle(frame)
