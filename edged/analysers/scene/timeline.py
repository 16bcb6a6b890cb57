"""A recording's scenes over time, as the daemon would have announced them."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edged.analysers.scene.decision import Tracker, Verdict, judge
from edged.base.labels import NO_INPUT, SILENCE
from edged.base.step import STEP_SECONDS
from edged.features.pipeline import Window
from edged.model.file import Model

_LOOK_BACK_WINDOWS = 15
_QUIET = (NO_INPUT, SILENCE)


@dataclass(slots=True)
class Segment:
    """Times are in seconds. `confidence` is the mean over the segment's windows."""

    start: float
    end: float
    scene: str
    confidence: float


class Timeline:
    """`segments` cover the audio that has passed through `add`, with no gaps."""

    def __init__(self, model: Model, min_confidence: float | None = None) -> None:
        self.segments: list[Segment] = []
        self._model, self._min_confidence, self._count = model, min_confidence, 0
        self._recent: deque[Window] = deque(maxlen=_LOOK_BACK_WINDOWS)

    def add(self, window: Window, verdict: Verdict | None) -> None:
        """Take each window with what a `Tracker` made of it. The last may come again."""
        if not self._recent or self._recent[-1].end != window.end:
            self._recent.append(window)
        if verdict:
            self._extend(verdict, window)

    def follow(self, windows: Iterable[Window]) -> Iterator[Window]:
        """Pass on the windows of a whole recording, tracking its scene on the way."""
        tracker, window = Tracker(self._model, self._min_confidence), None
        for window in windows:
            self.add(window, tracker.update(window))
            yield window
        if window:
            self.add(window, tracker.finish())

    def _extend(self, verdict: Verdict, window: Window) -> None:
        last = self.segments[-1] if self.segments else None
        if last is None or last.scene != verdict.scene:
            start = 0.0
            if last:
                start = last.end = max(
                    self._onset(verdict, last.scene), last.start + STEP_SECONDS / 2
                )
            last, self._count = Segment(start, window.end, verdict.scene, 0.0), 0
            self.segments.append(last)
        self._count += 1
        last.end = window.end
        score = verdict.scores.get(verdict.scene, verdict.confidence)
        last.confidence += (score - last.confidence) / self._count

    def _onset(self, verdict: Verdict, before: str) -> float:
        """A change is announced late. It lies mid-way in the first window that pointed to it.

        But quiet shows only when it fills a window, and ends with the first step of sound.
        """
        first = self._recent[-1]
        for window in reversed(self._recent):
            own = judge(self._model, window)
            if verdict.scene not in (own.scene, own.best):
                break
            first = window
        if verdict.scene in _QUIET:
            return first.end - first.seconds
        return first.end - (STEP_SECONDS if before in _QUIET else first.seconds / 2)
