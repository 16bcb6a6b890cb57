"""From scores to a scene: when to name a label, when to abstain, and when to announce a change."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from edged.base.labels import NO_INPUT, SILENCE, UNCERTAIN
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window
from edged.model.file import Model

UNFAMILIAR = "it sounds unlike any trained scene"
CLOSE_CALL = "no label stands out from the others"
UNSTEADY = "the best label keeps changing"
LEAST_SECONDS = 1.0

_BEATEN_SCORE = 0.05
_NEW_BACKGROUND_DB = 3.0
_FIRST_PATIENCE = 4
_STEPS_PAST_WINDOW = 3
_STEADY_STREAK = 3
_RECENT_STEPS = 5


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
    sounds_like: str | None = None
    """The starter's broad label, when no taught label fits."""
    changing: bool = False
    """Whether `scene` is being held while the newest audio points elsewhere."""
    alone: "Verdict | None" = field(default=None, compare=False, repr=False)
    """From a `Tracker`, the verdict on the newest window alone."""


def judge(model: Model, window: Window, min_confidence: float | None = None) -> Verdict:
    """The verdict on one window. `min_confidence` defaults to the model's."""
    info, signal = model.info, window.signal
    if not math.isfinite(signal.level_dbfs):
        return Verdict(NO_INPUT, reason="the audio holds samples that are NaN or infinite")
    if signal.is_zeros:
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
    if window.seconds < LEAST_SECONDS:
        return replace(verdict, scene=UNCERTAIN, reason="there is under a second of sound")
    if scores.novelty > 1:
        return replace(verdict, scene=UNCERTAIN, reason=UNFAMILIAR)
    return verdict


def _name(model: Model, probabilities: Array, min_confidence: float | None) -> Verdict:
    scores = dict(zip(model.info.labels, probabilities.tolist(), strict=True))
    best = model.info.labels[probabilities.argmax()]
    if scores[best] < (model.info.min_confidence if min_confidence is None else min_confidence):
        return Verdict(UNCERTAIN, best, scores[best], scores, CLOSE_CALL)
    return Verdict(best, best, scores[best], scores)


def _why_unscored(model: Model, window: Window) -> str:
    for name, error in window.errors.items():
        return f'the plugin "{name}" failed: {error}'
    spatial = [name for name, plugin in model.plugins.items() if plugin.input().needs_stereo]
    if spatial and window.signal.layout != "stereo":
        return f'"{spatial[0]}" needs true stereo, and the input is: {window.signal.layout}'
    return "the model gave scores that are not finite"


def whole_windows(windows: Iterable[Window], window_seconds: int) -> Iterator[Window]:
    """A recording's full-length windows of sound. Failing those, the one with the most sound."""
    best, found = None, False
    for window in windows:
        if window.signal.has_sound and window.seconds >= window_seconds:
            found = True
            yield window
        elif best is None or _sound_seconds(window) >= _sound_seconds(best):
            best = window
    if best and not found:
        yield best


def _sound_seconds(window: Window) -> float:
    return window.seconds if window.signal.has_sound else 0.0


def judge_recording(
    model: Model, windows: Iterable[Window], min_confidence: float | None = None
) -> Verdict | None:
    """One verdict from the mean scores of a recording's whole windows. None if it has no window."""
    whole = whole_windows(windows, model.info.window_seconds)
    return mean_verdict(model, (judge(model, window) for window in whole), min_confidence)


def mean_verdict(
    model: Model, verdicts: Iterable[Verdict], min_confidence: float | None = None
) -> Verdict | None:
    """The verdict on the mean of several windows' scores, unless most of them were refused."""
    total, scored = np.zeros(len(model.info.labels)), 0
    refusals: Counter[tuple[str, str | None]] = Counter()
    unscored = None
    for verdict in verdicts:
        if verdict.best is None:
            unscored = verdict
            continue
        total += list(verdict.scores.values())
        scored += 1
        if verdict.reason not in (None, CLOSE_CALL):
            refusals[verdict.scene, verdict.reason] += 1
    if not scored:
        return unscored
    verdict = _name(model, total / scored, min_confidence)
    if refusals.total() * 2 > scored:
        (scene, reason), _ = refusals.most_common(1)[0]
        return replace(verdict, scene=scene, reason=reason)
    return verdict


class Tracker:
    """Follows one unbroken stream, and holds its scene steady through brief events and doubts.

    A door slam stays in the window for all its length, so waiting it out would delay every change.
    But it leaves the background as it was. So a clear new scene with a new background is taken at
    once, and any other change has to outlast the window. No scene is held for more than twice that
    long after the last window that named it.
    """

    def __init__(self, model: Model, min_confidence: float | None = None) -> None:
        self._model, self._min_confidence = model, min_confidence
        self._patience = model.info.window_seconds // STEP_SECONDS + _STEPS_PAST_WINDOW
        self._backgrounds: deque[Array] = deque(maxlen=2 * _RECENT_STEPS)
        self._current: Verdict | None = None
        self._last: Verdict | None = None
        self._last_seconds, self._is_filling = 0.0, True
        self._streak = 0
        """How many windows in a row have had the same best label."""
        self._doubts = 0
        """How many windows in a row have not given the current scene."""

    def update(self, window: Window) -> Verdict | None:
        """What to publish now. None until the stream's first scene is known."""
        verdict = judge(self._model, window, self._min_confidence)
        if verdict.scene == NO_INPUT and self._doubts > 1 and (unsettled := self.finish()):
            # Sound that ends in zeros is owed its verdict, like sound that ends with its file.
            self._current, self._last, self._doubts = None, verdict, 0
            return replace(unsettled, alone=verdict)
        self._streak = self._streak + 1 if self._last and self._last.best == verdict.best else 1
        self._last, current = verdict, self._current
        self._is_filling, self._last_seconds = window.seconds > self._last_seconds, window.seconds
        self._backgrounds.append(window.background)
        self._doubts += 1
        if (current and current.scene == verdict.scene) or self._convinces(verdict):
            self._current, self._doubts = verdict, 0
        elif self._doubts >= 2 * self._patience:
            self._current, self._doubts = replace(verdict, scene=UNCERTAIN, reason=UNSTEADY), 0
        elif current and current.best:
            changing = not _leans_to(verdict, current.scene)
            self._current = replace(
                verdict, scene=current.scene, reason=current.reason, changing=changing
            )
        return self._current and replace(self._current, alone=verdict)

    def finish(self) -> Verdict | None:
        """At the end of sound too short to have settled on a scene, its last verdict."""
        current = self._current
        is_settled = current and (current.scene != NO_INPUT or self._doubts <= 1)
        return None if is_settled else self._last

    def _convinces(self, verdict: Verdict) -> bool:
        current = self._current
        if verdict.best is None:  # no label outlives the numbers behind it
            return True
        agreed = verdict.scene != UNCERTAIN and self._streak >= 2
        if current is None or current.best is None:
            return agreed or self._doubts >= _FIRST_PATIENCE
        # Until the window is full, each one has heard more than the last.
        if self._is_filling:
            return agreed
        if _leans_to(verdict, current.scene):
            return self._doubts >= 2 * self._patience
        if self._doubts >= self._patience:
            return verdict.reason is not None or self._streak >= _STEADY_STREAK
        if verdict.scene == UNCERTAIN or not self._background_moved():
            return False
        beaten = verdict.scores.get(current.scene, 0) < _BEATEN_SCORE
        return verdict.scene == SILENCE or (beaten and agreed)

    def _background_moved(self) -> bool:
        """Whether both newest steps differ from how things were before this window."""
        steps = np.array(self._backgrounds)
        before = np.median(steps[: max(len(steps) - _RECENT_STEPS, 1)], axis=0)
        return bool(np.abs(steps[-2:] - before).mean(axis=1).min() > _NEW_BACKGROUND_DB)


def _leans_to(verdict: Verdict, scene: str) -> bool:
    """Whether `scene` still leads, though by too little to be named afresh."""
    return verdict.reason == CLOSE_CALL and verdict.best == scene
