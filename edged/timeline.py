"""A recording's scenes over time, as the daemon would have announced them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edged.decision import Tracker, Verdict
from edged.model import Model
from edged.pipeline import Window


@dataclass(slots=True)
class Segment:
    """Times are in seconds. `confidence` is the mean over the segment's windows."""

    start: float
    end: float
    scene: str
    confidence: float


class Timeline:
    """`segments` cover the audio that has passed through `follow`, with no gaps."""

    def __init__(self, model: Model, min_confidence: float | None = None) -> None:
        self.segments: list[Segment] = []
        self._tracker = Tracker(model, min_confidence)
        self._count = 0

    def follow(self, windows: Iterable[Window]) -> Iterator[Window]:
        window = None
        for window in windows:
            if verdict := self._tracker.update(window):
                self._add(verdict, window)
            yield window
        if window and (verdict := self._tracker.finish()):
            self._add(verdict, window)

    def _add(self, verdict: Verdict, window: Window) -> None:
        last = self.segments[-1] if self.segments else None
        if last is None or last.scene != verdict.scene:
            start = 0.0
            if last:  # a change is noticed late: it is dated to the middle of that window
                start = last.end = max(window.end - window.seconds / 2, (last.start + last.end) / 2)
            last, self._count = Segment(start, window.end, verdict.scene, 0.0), 0
            self.segments.append(last)
        self._count += 1
        last.end = window.end
        last.confidence += (verdict.confidence - last.confidence) / self._count
