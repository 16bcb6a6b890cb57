"""One recording through a `Listener`, and what that finds as records."""

from collections import deque
from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime

import numpy as np

from edged.analysers.levels.analyser import LevelReading, LevelsAnalyser
from edged.analysers.listener import Heard, Listener
from edged.analysers.sounds.findings import SoundSpan
from edged.archive.records import Level, Sound, Span
from edged.archive.times import clock_time
from edged.dsp.arithmetic import Array
from edged.dsp.wiring import Wiring
from edged.inputs.audio import Audio

_LEVEL_FIGURES = [field.name for field in fields(Level)[len(fields(Span)) :]]


class Hearing:
    """Gives each step. Then `findings` are all sounds, all levels and what was left open."""

    def __init__(self, audio: Audio, listener: Listener) -> None:
        self._audio, self._listener = audio, listener
        self.findings: list[object] = []
        self.seconds = 0.0
        self._last: Heard | None = None

    def __iter__(self) -> Iterator[Heard]:
        rate, samples = self._audio.rate, 0
        newest: deque[Array] = deque(maxlen=2)
        for block in self._audio.blocks:
            samples += len(block)
            newest.append(block)
            yield from map(self._note, self._listener.feed(block, rate, samples / rate))
        yield from map(self._note, self._listener.flush())
        self.seconds = samples / rate
        if rest := samples - (round(self._last.end * rate) if self._last else 0):
            self._measure_rest(np.concatenate(newest)[-rest:])
        self.findings += self._listener.finish()

    def _note(self, heard: Heard) -> Heard:
        self._last = heard
        self.findings += [f for f in heard.findings if isinstance(f, SoundSpan | LevelReading)]
        return heard

    def _measure_rest(self, pcm: Array) -> None:
        """What is too short for a step has no scene, but it may hold the loudest sound."""
        rate = self._audio.rate
        route = self._last.step.route if self._last else Wiring(rate, pcm.shape[1]).route
        for analyser in self._listener.analysers:
            if isinstance(analyser, LevelsAnalyser):
                self.findings += analyser.add(route.apply(pcm), rate, self.seconds)


def span_fields(
    start: float, end: float, started: datetime | None
) -> tuple[None, float, float, str | None]:
    """The fields of a `Span`, as yet without its file."""
    start = max(float(start), 0.0)
    return None, round(start, 3), round(float(end), 3), clock_time(started, start)


def sound_records(findings: list[object], started: datetime | None) -> list[Sound]:
    spans = sorted((f for f in findings if isinstance(f, SoundSpan)), key=lambda span: span.start)
    return [
        Sound(*span_fields(s.start, s.end, started), s.sound, float(s.confidence)) for s in spans
    ]


def level_records(findings: list[object], started: datetime | None) -> list[Level]:
    return [
        Level(*span_fields(f.start, f.end, started), *(getattr(f, name) for name in _LEVEL_FIGURES))
        for f in findings
        if isinstance(f, LevelReading)
    ]
