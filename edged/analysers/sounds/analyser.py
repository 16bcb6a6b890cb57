"""The sounds as an analyser: a `SoundChange` when one begins or ends, and a `SoundSpan` after."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from edged.analysers.sounds.evidence import Evidence
from edged.analysers.sounds.findings import SoundChange, SoundSpan
from edged.analysers.sounds.foreground import FRAME_SECONDS, Background, Foreground
from edged.analysers.sounds.names import LOUD
from edged.analysers.sounds.settings import DEFAULT_THRESHOLD, SoundsSettings
from edged.analysers.sounds.switch import Switch
from edged.analysers.sounds.taught import BACKBONE, BAND_LEVELS, TaughtSound, sound_plugins
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array, Float32
from edged.features.pipeline import Pipeline, Step

HYSTERESIS = 1.0
"""A sound that is on stays on down to this many logits under its threshold."""
LOUD_DB_PER_LOGIT = 4.0
CARRIED_SECONDS = 1.0
"""How far a sound's start may lie back in the step before the one in which it is recognised."""

Finding = SoundChange | SoundSpan


class SoundsAnalyser:
    """`sounds` are the names that it listens for. Without the `backbone`, only `loud` is left."""

    def __init__(
        self, settings: SoundsSettings, taught: Sequence[TaughtSound] = (), backbone: bool = True
    ) -> None:
        listen = [name for name in settings.listen if backbone or name == LOUD]
        named = [name for name in listen if name != LOUD]
        taught = taught if backbone and listen else ()
        self.sounds = tuple(dict.fromkeys([*listen, *(sound.name for sound in taught)]))
        self.plugins = sound_plugins() if listen else {}
        if not named and not taught:
            self.plugins.pop(BACKBONE, None)
        self._settings, self._evidence = settings, Evidence(named, taught)
        self._switches = {name: Switch() for name in self.sounds}
        self._background = Background()
        self._last_step: Step | None = None
        self._carried_seconds = 0.0

    def hear(self, step: Step, end: float, earlier: Sequence[object]) -> list[Finding]:
        levels = step.frames.get(BAND_LEVELS)
        foreground = None if levels is None else self._background.hear(levels)
        heard = self._recognise(step, foreground) if foreground else {}
        peak_dbfs = _peak_dbfs(step.pcm) if heard else 0.0
        findings: list[Finding] = []
        for name, switch in self._switches.items():
            if foreground and name in heard:
                start = end - foreground.first - self._carried(step, foreground)
                confidence = 1 / (1 + math.exp(-heard[name]))
                part = SoundSpan(name, start, end - foreground.last, confidence, peak_dbfs)
                findings += switch.heard(part)
            else:
                findings += switch.missed()
        self._remember(step, foreground)
        return findings

    def interrupt(self) -> list[Finding]:
        """What is known of the background is kept, as it is still the same place."""
        self._last_step, self._carried_seconds = None, 0.0
        return [finding for switch in self._switches.values() for finding in switch.close()]

    def finish(self) -> list[Finding]:
        return self.interrupt()

    def _recognise(self, step: Step, foreground: Foreground) -> dict[str, float]:
        """The margin of each sound that is in the step."""
        heard: dict[str, float] = {}
        if LOUD in self._switches:
            margin = (foreground.jump_db - self._settings.loud_db) / LOUD_DB_PER_LOGIT
            self._add_passing(heard, [(LOUD, margin)], {})
        frame = self._backbone_frame(step)
        if frame is not None:
            named = self._evidence.named(frame, foreground)
            self._add_passing(heard, named, self._settings.thresholds)
            taught = self._evidence.taught(frame, foreground)
            self._add_passing(heard, taught, self._settings.taught_thresholds)
            self._evidence.settle(frame, foreground, heard)
        return heard

    def _add_passing(
        self,
        heard: dict[str, float],
        margins: Iterable[tuple[str, float]],
        thresholds: Mapping[str, float],
    ) -> None:
        for name, margin in margins:
            threshold = thresholds.get(name, DEFAULT_THRESHOLD)
            needed = math.log(threshold / (1 - threshold)) - HYSTERESIS * self._switches[name].on
            if margin >= needed:
                heard[name] = max(margin, heard.get(name, margin))

    def _backbone_frame(self, step: Step) -> Array | None:
        """The short last step of a file gives no frame, so its last 2 s are heard on their own."""
        frames = step.frames.get(BACKBONE)
        if frames is not None and not len(frames) and self._last_step:
            pcm = np.concatenate([self._last_step.pcm, step.pcm])[-STEP_SECONDS * step.rate :]
            pipeline = Pipeline({BACKBONE: self.plugins[BACKBONE]}, step.rate, pcm.shape[1])
            frames = pipeline.steps(pcm)[0].frames.get(BACKBONE)
        return frames[-1] if frames is not None and len(frames) else None

    def _carried(self, step: Step, foreground: Foreground) -> float:
        """How long before this step its sound began."""
        from_the_start = foreground.first >= len(step.pcm) / step.rate - FRAME_SECONDS
        return self._carried_seconds if from_the_start else 0.0

    def _remember(self, step: Step, foreground: Foreground | None) -> None:
        self._last_step, self._carried_seconds = step, 0.0
        if foreground and not foreground.last and foreground.first <= CARRIED_SECONDS:
            self._carried_seconds = foreground.first


def _peak_dbfs(pcm: Array) -> float:
    extremes = Float32().samples(np.array([pcm.min(), pcm.max()]))
    return 20 * math.log10(max(float(np.abs(extremes).max()), 1e-10))
