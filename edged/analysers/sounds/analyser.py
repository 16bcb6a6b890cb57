"""The sounds as an analyser: a `SoundChange` when one begins or ends, and a `SoundSpan` after."""

import math
from collections.abc import Sequence

import numpy as np

from edged.analysers.sounds.findings import SoundChange, SoundSpan
from edged.analysers.sounds.foreground import Background
from edged.analysers.sounds.names import CLASSES, LOUD
from edged.analysers.sounds.settings import DEFAULT_THRESHOLD, SoundsSettings
from edged.analysers.sounds.switch import Switch
from edged.analysers.sounds.taught import BACKBONE, BAND_LEVELS, Matcher, TaughtSound, sound_plugins
from edged.features.pipeline import Step
from edged.model.backbone import layout


class SoundsAnalyser:
    """`sounds` are the names that it listens for. Without the `backbone`, that is `loud` at most."""

    def __init__(
        self, settings: SoundsSettings, taught: Sequence[TaughtSound] = (), backbone: bool = True
    ) -> None:
        self._settings = settings
        names = [name for name in settings.listen if backbone or name == LOUD]
        self._matchers = [Matcher(sound) for sound in taught if backbone and settings.listen]
        self.sounds = tuple(dict.fromkeys([*names, *(m.name for m in self._matchers)]))
        self.plugins = sound_plugins() if self.sounds else {}
        if self.sounds == (LOUD,):
            del self.plugins[BACKBONE]
        self._classes = {
            name: [layout.class_names().index(c) for c in CLASSES.get(name, (name,))]
            for name in names
            if name != LOUD
        }
        self._switches = {name: Switch() for name in self.sounds}
        self._background = Background()

    def hear(
        self, step: Step, end: float, earlier: Sequence[object]
    ) -> list[SoundChange | SoundSpan]:
        levels = step.frames.get(BAND_LEVELS)
        foreground = None if levels is None else self._background.hear(levels)
        margins = {}
        if foreground and foreground.stands_out:
            margins[LOUD] = (foreground.jump_db - self._settings.loud_db) / 4
            for frame in step.frames.get(BACKBONE, ()):
                margins |= {n: frame[layout.LOGITS][c].max() + 1 for n, c in self._classes.items()}
                for m in self._matchers:
                    margins[m.name] = max(margins.get(m.name, -20), m.margin(frame))
        findings: list[SoundChange | SoundSpan] = []
        for name, switch in self._switches.items():
            confidence = 1 / (1 + math.exp(-margins.get(name, -20)))
            if foreground and confidence >= self._settings.thresholds.get(name, DEFAULT_THRESHOLD):
                scale = 32768 if step.pcm.dtype == np.int16 else 1
                peak = 20 * math.log10(max(float(step.pcm.max()) / scale, 1e-7))
                times = end - foreground.first, end - foreground.last
                findings += switch.heard(SoundSpan(name, *times, confidence, peak))
            else:
                findings += switch.missed()
        return findings

    def interrupt(self) -> list[SoundChange | SoundSpan]:
        return [finding for switch in self._switches.values() for finding in switch.close()]

    def finish(self) -> list[SoundChange | SoundSpan]:
        return self.interrupt()
