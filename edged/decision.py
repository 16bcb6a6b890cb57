"""From scores to a scene: when to name a label, when to abstain, and when to announce a change."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from edged.dsp.arithmetic import Array
from edged.dsp.probe import ZERO_DBFS
from edged.labels import NO_INPUT, SILENCE, UNCERTAIN
from edged.model import Model
from edged.pipeline import Window


@dataclass(frozen=True, slots=True)
class Verdict:
    """`scene` is a label or a reserved value, in which case `reason` says why.

    `best` is the top label even so, and `confidence` is its score. Audio that cannot be scored has
    no `best` and no `scores`.
    """

    scene: str
    best: str | None = None
    confidence: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)
    reason: str | None = None


def judge(model: Model, window: Window, min_confidence: float | None = None) -> Verdict:
    """The verdict on one window. `min_confidence` defaults to the model's."""
    info, signal = model.info, window.signal
    if not math.isfinite(signal.level_dbfs):
        return Verdict(NO_INPUT, reason="the audio holds samples that are NaN or infinite")
    if signal.level_dbfs <= ZERO_DBFS + 1:
        return Verdict(NO_INPUT, reason="the audio holds only zeros")
    scores = model.score(window)
    if scores is None or not np.isfinite(scores.probabilities).all():
        return Verdict(UNCERTAIN, reason=_why_unscored(model, window))
    verdict = _name(model, scores.probabilities, min_confidence)
    if signal.level_dbfs < info.silence_dbfs:
        reason = f"the level is under {info.silence_dbfs:.0f} dBFS, far below the training audio"
        return replace(verdict, scene=SILENCE, reason=reason)
    needed_hz = min(scores.bandwidth_hz, info.label_bandwidth_hz[scores.probabilities.argmax()])
    if signal.bandwidth_hz < needed_hz:
        reason = f"the audio is too narrow in band: the model needs sound up to {needed_hz:.0f} Hz"
        return replace(verdict, scene=UNCERTAIN, reason=reason)
    if scores.novelty > 1:
        return replace(verdict, scene=UNCERTAIN, reason="it sounds unlike any trained scene")
    return verdict


def _name(model: Model, probabilities: Array, min_confidence: float | None) -> Verdict:
    scores = dict(zip(model.info.labels, probabilities.tolist(), strict=True))
    best = model.info.labels[probabilities.argmax()]
    if scores[best] < (model.info.min_confidence if min_confidence is None else min_confidence):
        return Verdict(UNCERTAIN, best, scores[best], scores, "no label stands out from the others")
    return Verdict(best, best, scores[best], scores)


def _why_unscored(model: Model, window: Window) -> str:
    for name, error in window.errors.items():
        return f'the plugin "{name}" failed: {error}'
    spatial = [name for name, plugin in model.plugins.items() if plugin.input().needs_stereo]
    if spatial and window.signal.layout != "stereo":
        return f'"{spatial[0]}" needs true stereo, and the input is: {window.signal.layout}'
    return "the model gave scores that are not finite"


def whole_windows(windows: Iterable[Window], window_seconds: int) -> Iterator[Window]:
    """A recording's full-length windows, or its longest if it is shorter than one."""
    window = None
    for window in windows:
        if window.seconds >= window_seconds:
            yield window
    if window and window.seconds < window_seconds:
        yield window


def judge_recording(
    model: Model, windows: Iterable[Window], min_confidence: float | None = None
) -> Verdict | None:
    """One verdict from the mean scores of a recording's whole windows. None if it has no window."""
    total, scored = np.zeros(len(model.info.labels)), 0
    refusals: Counter[tuple[str, str | None]] = Counter()
    unscored = None
    for window in whole_windows(windows, model.info.window_seconds):
        verdict = judge(model, window, min_confidence=0)
        if verdict.best is None:
            unscored = verdict
            continue
        total += list(verdict.scores.values())
        scored += 1
        if verdict.reason:
            refusals[verdict.scene, verdict.reason] += 1
    if not scored:
        return unscored
    verdict = _name(model, total / scored, min_confidence)
    if refusals.total() * 2 > scored:
        (scene, reason), _ = refusals.most_common(1)[0]
        return replace(verdict, scene=scene, reason=reason)
    return verdict


class Tracker:
    """Follows one unbroken stream, and holds its scene steady through brief events and doubts."""

    def __init__(self, model: Model, min_confidence: float | None = None) -> None:
        self._model, self._min_confidence = model, min_confidence
        self._current: Verdict | None = None
        self._last: Verdict | None = None
        self._candidate, self._count = "", 0

    def update(self, window: Window) -> Verdict | None:
        """What to publish now. None until the stream's first scene is known."""
        verdict = self._last = judge(self._model, window, self._min_confidence)
        self._count = self._count + 1 if verdict.scene == self._candidate else 1
        self._candidate = verdict.scene
        if self._count >= 2 or (self._current and self._current.scene == verdict.scene):
            self._current = verdict
        return self._current

    def finish(self) -> Verdict | None:
        """At the end of a stream too short to have settled on a scene, its last verdict."""
        return None if self._current else self._last
