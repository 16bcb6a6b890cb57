"""The work on one recording, with the daemon's own analysers. Each job pickles, for workers."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from edged import __version__
from edged.analysers.contract import Analyser
from edged.analysers.levels.analyser import LevelsAnalyser
from edged.analysers.listener import Listener
from edged.analysers.scene.analyser import SceneAnalyser
from edged.analysers.scene.decision import Verdict, judge, mean_verdict, whole_windows
from edged.analysers.scene.timeline import Timeline
from edged.analysers.sounds.analyser import SoundsAnalyser
from edged.analysers.sounds.settings import SoundsSettings
from edged.archive.findings import Hearing, level_records, sound_records, span_fields
from edged.archive.records import Classification, Level, Scene, Sound, WindowScores
from edged.archive.times import clock_time, start_time
from edged.base.step import STEP_SECONDS
from edged.dsp.frontend import Numerics
from edged.errors import EdgedError
from edged.features import registry
from edged.features.pipeline import Window
from edged.inputs.audio import Audio, open_audio
from edged.model.file import Model

Result = TypeVar("Result")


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
        hearing = Hearing(audio, Listener([self.analyser()], window_seconds=STEP_SECONDS))
        deque(hearing, maxlen=0)
        levels = level_records(hearing.findings, started)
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
        return f"model {model.digest}, {_describe(self._analysers(model))}"

    def loaded_model(self) -> Model:
        return _load(self.model, self.setup)

    def _analysers(self, model: Model) -> list[Analyser]:
        scene = SceneAnalyser(model, self.features, self.min_confidence, numerics=self.numerics)
        analysers: list[Analyser] = [scene if self.timeline else _FeaturesOnly(scene)]
        if self.sounds:
            analysers.append(_sounds_analyser(self.sounds, self.numerics))
        if self.levels:
            analysers.append(self.levels.analyser())
        return analysers

    def hear(self, audio: Audio, started: datetime | None) -> Classification:
        model = self.loaded_model()
        _check_setup(self.setup, self.describe_setup(model))
        listener = Listener(
            self._analysers(model),
            numerics=self.numerics,
            window_seconds=model.info.window_seconds,
            keep_frames=model.info.per_frame,
            skip_padding=True,
        )
        hearing, timeline = Hearing(audio, listener), Timeline()
        judge = _Judge(model, self.min_confidence)
        scores: list[WindowScores] = []

        def windows() -> Iterator[Window]:
            for heard in hearing:
                window, steady = heard.step.window, _verdict_in(heard.findings)
                judge.note(window, steady)
                if self.timeline:
                    timeline.add(window, judge(window), steady)
                if self.scores:
                    scores.append(_scored(window, judge(window), started))
                yield window
            if unsettled := _verdict_in(hearing.findings):  # as a short recording's scene is
                timeline.extend(unsettled)

        whole = whole_windows(windows(), model.info.window_seconds)
        verdict = mean_verdict(model, map(judge, whole), self.min_confidence)
        if verdict is None:
            raise EdgedError(f"it is too short: a scene needs at least {STEP_SECONDS} s of audio.")
        scenes = [
            Scene(*span_fields(part.start, part.end, started), part.scene, part.confidence)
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
            sounds=sound_records(hearing.findings, started) if self.sounds else None,
            windows=scores if self.scores else None,
            levels=level_records(hearing.findings, started) if self.levels else None,
        )


@dataclass(frozen=True, kw_only=True)
class FindSounds(Job[list[Sound]]):
    """The sounds of `Classify`, without the work that the scene takes."""

    sounds: SoundsSettings
    setup: str = ""

    def describe_setup(self) -> str:
        return _describe([_sounds_analyser(self.sounds, "float32")])

    def hear(self, audio: Audio, started: datetime | None) -> list[Sound]:
        _check_setup(self.setup, self.describe_setup())
        analysers = [_sounds_analyser(self.sounds, "float32")]
        hearing = Hearing(audio, Listener(analysers, skip_padding=True))
        if not deque(hearing, maxlen=1):
            raise EdgedError(f"it is too short: sounds need at least {STEP_SECONDS} s of audio.")
        return sound_records(hearing.findings, started)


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


def _describe(analysers: Sequence[Analyser]) -> str:
    plugins = [item for analyser in analysers for item in analyser.plugins.items()]
    names = [f"{name} {plugin.revision} {plugin.fingerprint()}" for name, plugin in plugins]
    return ", ".join([f"edged {__version__}", *map(str.strip, names)])


def _check_setup(wanted: str, found: str) -> None:
    if found != wanted:
        raise EdgedError(f"the run began with {wanted}, but this worker has {found}.")


def _sounds_analyser(settings: SoundsSettings, numerics: Numerics) -> SoundsAnalyser:
    return SoundsAnalyser(settings, backbone=backbone_problem(numerics) is None)


class _Judge:
    """Gives the verdict on a window alone, and does not score the newest one twice."""

    def __init__(self, model: Model, min_confidence: float | None) -> None:
        self._model, self._min_confidence = model, min_confidence
        self._newest: tuple[Window, Verdict] | None = None

    def note(self, window: Window, steady: Verdict | None) -> None:
        if steady and steady.alone:
            self._newest = window, steady.alone

    def __call__(self, window: Window) -> Verdict:
        if self._newest is None or self._newest[0] is not window:
            self._newest = window, judge(self._model, window, self._min_confidence)
        return self._newest[1]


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


@lru_cache(maxsize=2)
def _load(model: str, setup: str) -> Model:
    """`setup` holds the model's digest, so a file that was trained again is read again."""
    return Model.load(model)


def _verdict_in(findings: list[object]) -> Verdict | None:
    return next((finding for finding in findings if isinstance(finding, Verdict)), None)


def _scored(window: Window, verdict: Verdict, started: datetime | None) -> WindowScores:
    span = span_fields(window.end - window.seconds, window.end, started)
    return WindowScores(*span, verdict.scene, verdict.confidence, verdict.scores)
