"""The work on one recording, with the daemon's own analysers. Each job pickles, for workers."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from edged import __version__
from edged.analysers.contract import Analyser
from edged.analysers.levels.analyser import LevelReading, LevelsAnalyser
from edged.analysers.listener import Heard, Listener
from edged.analysers.scene.analyser import SceneAnalyser
from edged.analysers.scene.decision import Verdict, judge, judge_recording
from edged.analysers.scene.timeline import Timeline
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.findings import SoundSpan
from edged.analysers.sounds.settings import SoundsSettings
from edged.archive.records import Classification, Level, Scene, Sound, Span, WindowScores
from edged.archive.times import clock_time, start_time
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.dsp.frontend import Numerics
from edged.dsp.wiring import Wiring
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Window
from edged.inputs.audio import Audio, open_audio
from edged.model.file import Model

Result = TypeVar("Result")

_LEVEL_FIGURES = [field.name for field in fields(Level)[len(fields(Span)) :]]


@dataclass(frozen=True, kw_only=True)
class Job(Generic[Result]):
    """Its results have no `file`, which only the caller knows by the name that the user gave."""

    zone: tzinfo | None = None

    def __call__(self, path: Path) -> Result:
        with open_audio(path) as audio:
            return self.hear(audio, start_time(path, self.zone))

    def hear(self, audio: Audio, started: datetime | None) -> Result:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Measure(Job[list[Level]]):
    full_scale_db: float | None = None
    interval: float | None = None

    def analyser(self) -> LevelsAnalyser:
        return LevelsAnalyser(self.full_scale_db, self.interval)

    def hear(self, audio: Audio, started: datetime | None) -> list[Level]:
        hearing = _Hearing(audio, Listener([self.analyser()], window_seconds=STEP_SECONDS))
        deque(hearing, maxlen=0)
        levels = _levels(hearing.findings, started)
        if not levels:
            raise EdgedError("it is too short to measure.")
        return levels


@dataclass(frozen=True, kw_only=True)
class Classify(Job[Classification]):
    """`setup` is `describe_setup` as the caller found it. A worker with another refuses."""

    model: str
    features: tuple[str, ...] | None = None
    numerics: Numerics = "float32"
    min_confidence: float | None = None
    timeline: bool = False
    scores: bool = False
    sounds: SoundsSettings | None = None
    levels: Measure | None = None
    setup: str = ""

    def describe_setup(self, model: Model) -> str:
        """What the results depend on that lies outside this job."""
        plugins = [item for analyser in self._analysers(model) for item in analyser.plugins.items()]
        names = [f"{name} {plugin.revision} {plugin.fingerprint()}" for name, plugin in plugins]
        return ", ".join([f"edged {__version__}", f"model {model.digest}", *map(str.strip, names)])

    def loaded_model(self) -> Model:
        return _load(self.model, self.setup)

    def _analysers(self, model: Model) -> list[Analyser]:
        scene = SceneAnalyser(model, self.features, self.min_confidence, numerics=self.numerics)
        analysers: list[Analyser] = [scene if self.timeline else _FeaturesOnly(scene)]
        if self.sounds:
            backbone = backbone_problem(self.numerics) is None
            analysers.append(SoundsAnalyser(self.sounds, backbone=backbone))
        if self.levels:
            analysers.append(self.levels.analyser())
        return analysers

    def hear(self, audio: Audio, started: datetime | None) -> Classification:
        model = self.loaded_model()
        if (setup := self.describe_setup(model)) != self.setup:
            raise EdgedError(f"the run began with {self.setup}, but this worker has {setup}.")
        listener = Listener(
            self._analysers(model),
            numerics=self.numerics,
            window_seconds=model.info.window_seconds,
            keep_frames=model.info.per_frame,
        )
        hearing, timeline = _Hearing(audio, listener), Timeline(model, self.min_confidence)
        scores: list[WindowScores] = []

        def windows() -> Iterator[Window]:
            window = None
            for heard in hearing:
                window = heard.step.window
                timeline.add(window, _verdict_in(heard.findings))
                if self.scores:
                    scores.append(self._scored(model, window, started))
                yield window
            if window:  # a short recording's scene is settled only by its end
                timeline.add(window, _verdict_in(hearing.findings))

        verdict = judge_recording(model, windows(), self.min_confidence)
        if verdict is None:
            raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")
        scenes = [
            Scene(*_span(part.start, part.end, started), part.scene, part.confidence)
            for part in timeline.segments
        ]
        return Classification(
            file=None,
            scene=verdict.scene,
            best=verdict.best,
            confidence=verdict.confidence,
            scores=verdict.scores,
            reason=verdict.reason,
            time=clock_time(started, 0),
            seconds=round(hearing.seconds, 3),
            rate=audio.rate,
            timeline=scenes if self.timeline else None,
            sounds=_sounds(hearing.findings, started) if self.sounds else None,
            windows=scores if self.scores else None,
            levels=_levels(hearing.findings, started) if self.levels else None,
        )

    def _scored(self, model: Model, window: Window, started: datetime | None) -> WindowScores:
        verdict = judge(model, window, self.min_confidence)
        span = _span(window.end - window.seconds, window.end, started)
        return WindowScores(*span, verdict.scene, verdict.confidence, verdict.scores)


def backbone_problem(numerics: Numerics) -> str | None:
    """Why the sounds that need the backbone cannot be heard, if they cannot."""
    return registry.unavailable(registry.create("audioset", {}), numerics)


def named(result: Classification, file: str | None) -> Classification:
    lists: dict[str, Any] = {
        key: [replace(span, file=file) for span in spans]
        for key, spans in vars(result).items()
        if isinstance(spans, list)
    }
    return replace(result, file=file, **lists)


class _FeaturesOnly:
    """Has the scene's plugins run, where no verdict for each step is wanted."""

    def __init__(self, scene: SceneAnalyser) -> None:
        self.plugins = scene.plugins

    def hear(self, step: object, end: float, earlier: Sequence[object]) -> list[object]:
        return []

    def interrupt(self) -> list[object]:
        return []

    def finish(self) -> list[object]:
        return []


class _Hearing:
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


@lru_cache(maxsize=2)
def _load(model: str, setup: str) -> Model:
    """`setup` holds the model's digest, so a file that was trained again is read again."""
    return Model.load(model)


def _verdict_in(findings: list[object]) -> Verdict | None:
    return next((finding for finding in findings if isinstance(finding, Verdict)), None)


def _span(
    start: float, end: float, started: datetime | None
) -> tuple[None, float, float, str | None]:
    start = max(float(start), 0.0)
    return None, round(start, 3), round(float(end), 3), clock_time(started, start)


def _sounds(findings: list[object], started: datetime | None) -> list[Sound]:
    spans = sorted((f for f in findings if isinstance(f, SoundSpan)), key=lambda span: span.start)
    return [Sound(*_span(s.start, s.end, started), s.sound, float(s.confidence)) for s in spans]


def _levels(findings: list[object], started: datetime | None) -> list[Level]:
    return [
        Level(*_span(f.start, f.end, started), *(getattr(f, name) for name in _LEVEL_FIGURES))
        for f in findings
        if isinstance(f, LevelReading)
    ]
