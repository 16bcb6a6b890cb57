"""How strongly a step's logits speak for each sound, given what the place usually scores."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from edged.analysers.sounds.names import CLASSES, NEAR_RIVALS, RIVAL_VOICES
from edged.dsp.arithmetic import Array
from edged.model.backbone import layout

BACKGROUND_WEIGHT = 0.3
"""Where the background itself scores one logit more than is typical, a sound needs this more."""
QUIETEST_BACKGROUND = -2.0
"""A background further under the typical score than this lowers the bar no more."""
OPENING_BACKGROUND = 2.0
"""The first step stands in for its own background, up to this far over the typical score."""
EVENT_DB = 20.0
"""A step that is this prominent holds an event, and tells nothing of the background."""
MEMORY_STEPS = 8
"""About how many steps the background is averaged over."""
VOICE_WEIGHT, NEAR_SLACK = 5.0, 1.0
"""A rival voice's lead counts against a sound this many times, and a near rival's less this."""
PROMINENT_DB, LOGITS_PER_DB = 12.0, 0.15
"""The network hears every step at one level, and so makes much of faint things. A sound that is
less prominent than this needs a higher logit to begin."""


class Calibration(NamedTuple):
    """A sound's usual logit in other audio, and the score at which its confidence is one half."""

    typical: float
    threshold: float


@cache
def calibrations() -> dict[str, Calibration]:
    """For our names and every AudioSet class. `benchmarks/sound_calibration.py` writes them."""
    lines = (files(__package__) / "thresholds.txt").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {name: Calibration(float(typical), float(bar)) for name, typical, bar in rows}


def faintness(prominence_db: float) -> float:
    """How many logits more a sound needs to begin."""
    return LOGITS_PER_DB * max(PROMINENT_DB - prominence_db, 0)


def class_indices(groups: Sequence[Sequence[str]]) -> Array:
    """Shaped (groups, longest group). A shorter group repeats its classes."""
    width = max(map(len, groups), default=1)
    index = {name: number for number, name in enumerate(layout.class_names())}
    rows = [[index[group[i % len(group)]] for i in range(width)] for group in groups]
    return np.array(rows, int).reshape(len(groups), width)


class ClassScores:
    """Follows the named sounds in one input. Scores are logits, in the order of the names."""

    def __init__(self, names: Sequence[str], typical: Array) -> None:
        # A sound with no rivals stands in for them itself, and so they never lead.
        self._own, self._voices, self._near = (
            class_indices([table.get(name) or CLASSES.get(name, (name,)) for name in names])
            for table in (CLASSES, RIVAL_VOICES, NEAR_RIVALS)
        )
        self._typical = typical
        self._background = np.full(len(names), QUIETEST_BACKGROUND)
        self._is_on = np.zeros(len(names), bool)
        self._steps = 0

    def score(self, frame: Array, prominence_db: float) -> Array:
        """From a frame of the `audioset` plugin."""
        logits = frame[layout.PEAK_LOGITS]
        own = logits[self._own].max(axis=1)
        if not self._steps and prominence_db < EVENT_DB:
            self._background = np.minimum(own - self._typical, OPENING_BACKGROUND)
        background = np.maximum(self._background, QUIETEST_BACKGROUND)
        rivalry = VOICE_WEIGHT * np.maximum(logits[self._voices].max(axis=1) - own, 0)
        rivalry += np.maximum(logits[self._near].max(axis=1) - own - NEAR_SLACK, 0)
        doubt = ~self._is_on * faintness(prominence_db)
        return np.asarray(own - BACKGROUND_WEIGHT * background - rivalry - doubt)

    def settle(self, frame: Array, prominence_db: float, is_on: Array) -> None:
        """Count the frame as background, for those sounds that are not on."""
        self._is_on = is_on
        if prominence_db >= EVENT_DB:
            return
        self._steps += 1
        usual = frame[layout.LOGITS][self._own].max(axis=1) - self._typical
        self._background += ~is_on * (usual - self._background) / min(self._steps, MEMORY_STEPS)
