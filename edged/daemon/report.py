"""Turn the analysers' findings into dated messages, and give each message to every output."""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import asdict

from edged.analysers.levels.analyser import LevelReading
from edged.analysers.scene.decision import Verdict
from edged.analysers.sounds.findings import SoundChange, SoundSpan
from edged.base.clock import Clock
from edged.base.messages import (
    Levels,
    Message,
    Output,
    SceneEvent,
    SoundEvent,
    SoundState,
    State,
    Teaching,
    Vocabulary,
)

_SCORE_DIGITS = 4


class Reporter:
    """`state`, `sounds` and `levels` are the newest of each. Any thread may read them."""

    def __init__(self, clock: Clock) -> None:
        self.outputs: Sequence[Output] = ()
        self.state: State | None = None
        self.sounds: dict[str, bool] = {}
        self.levels: Levels | None = None
        self.vocabulary = Vocabulary(labels=())
        self._clock, self._model = clock, ""
        self._teaching: Teaching | None = None
        self._since = self._at = -math.inf

    def send(self, message: Message) -> None:
        for output in self.outputs:
            output.take(message)

    def attach(self, outputs: Sequence[Output]) -> None:
        """New outputs learn the vocabulary, and take the next scene as their first."""
        self.outputs, self.state, self._teaching = outputs, None, None
        self.announce(self.vocabulary, self._model)

    def announce(self, vocabulary: Vocabulary, model: str) -> None:
        """Call before any finding of a new set of analysers."""
        self.vocabulary, self._model = vocabulary, model
        self.sounds = {sound: self.sounds.get(sound, False) for sound in vocabulary.sounds}
        if self.levels and self.levels.unit != vocabulary.level_unit:
            self.levels = None
        self.send(vocabulary)
        for sound, on in self.sounds.items():
            if on:
                self.send(SoundState(sound, on))

    def tell_teaching(self, teaching: Teaching) -> None:
        """Only if it has changed."""
        if teaching != self._teaching:
            self._teaching = teaching
            self.send(teaching)

    def report(self, findings: Iterable[object], at: float, level_dbfs: float = math.nan) -> None:
        """`at` is when their audio ended, on the clock."""
        for finding in findings:
            match finding:
                case Verdict():
                    self._scene(finding, at, level_dbfs)
                case SoundChange():
                    self.sounds = {**self.sounds, finding.sound: finding.on}
                    self.send(SoundState(finding.sound, finding.on))
                case SoundSpan():
                    self.send(self._sound_event(finding))
                case LevelReading():
                    self.levels = self._levels(finding)
                    self.send(self.levels)

    def _scene(self, verdict: Verdict, at: float, level_dbfs: float) -> None:
        at = self._at = max(at, self._at)
        time, previous = self._clock.iso(at), self.state.scene if self.state else None
        if verdict.scene != previous:
            lasted = round(at - self._since, 1) if previous else None
            self._since = at
            self.send(
                SceneEvent(
                    time=time, scene=verdict.scene, previous=previous, previous_seconds=lasted
                )
            )
        self.state = State(
            time=time,
            scene=verdict.scene,
            confidence=round(verdict.confidence, _SCORE_DIGITS),
            scores={label: round(score, _SCORE_DIGITS) for label, score in verdict.scores.items()},
            since=self._clock.iso(self._since),
            level_dbfs=round(level_dbfs, 1) if math.isfinite(level_dbfs) else None,
            model=self._model,
            best=verdict.best,
            reason=verdict.reason,
            sounds_like=verdict.sounds_like,
            changing=verdict.changing,
        )
        self.send(self.state)

    def _levels(self, reading: LevelReading) -> Levels:
        figures = asdict(reading)
        del figures["start"], figures["end"]
        return Levels(time=self._clock.iso(reading.start), **figures)

    def _sound_event(self, span: SoundSpan) -> SoundEvent:
        return SoundEvent(
            time=self._clock.iso(span.start),
            sound=span.sound,
            seconds=round(span.end - span.start, 1),
            confidence=round(span.confidence, _SCORE_DIGITS),
            peak_dbfs=round(span.peak_dbfs, 1) or 0.0,  # not -0.0
        )
