"""A recording's scenes over time, as the daemon would have announced them."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from edged.analysers.scene.decision import Verdict
from edged.base.labels import NO_INPUT, SILENCE
from edged.base.step import STEP_SECONDS
from edged.features.pipeline import Window

_LOOK_BACK_WINDOWS = 15


@dataclass(slots=True)
class Segment:
    """Times are in seconds. `confidence` is the mean over the segment's windows."""

    start: float
    end: float
    scene: str
    confidence: float


class _Judged(NamedTuple):
    start: float
    end: float
    verdict: Verdict


class Timeline:
    """`segments` cover the audio that has passed through `add`, with no gaps."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self._count = 0
        self._recent: deque[_Judged] = deque(maxlen=_LOOK_BACK_WINDOWS)

    def add(self, window: Window, alone: Verdict, steady: Verdict | None) -> None:
        """Take each window with its own verdict, and with what a `Tracker` made of that."""
        self._recent.append(_Judged(window.end - window.seconds, window.end, alone))
        if steady:
            self.extend(steady)

    def extend(self, steady: Verdict) -> None:
        """The scene as of the newest window."""
        last, end = self.segments[-1] if self.segments else None, self._recent[-1].end
        if last is None or last.scene != steady.scene:
            start = 0.0
            if last:
                onset = self._onset(steady.scene, last.scene)
                start = last.end = max(onset, last.start + STEP_SECONDS / 2)
            last, self._count = Segment(start, end, steady.scene, 0.0), 0
            self.segments.append(last)
        self._count += 1
        last.end = end
        score = steady.scores.get(steady.scene, steady.confidence)
        last.confidence += (score - last.confidence) / self._count

    def _onset(self, scene: str, before: str) -> float:
        """A change is announced late. It lies mid-way in the first window that pointed to it.

        But quiet shows only when it fills a window, and ends with the first step of sound.
        """

        def belongs(own: Verdict) -> bool:
            if before == NO_INPUT:  # whatever the first sound was taken for, it was input
                return own.scene != NO_INPUT
            return scene in (own.scene, own.best)

        first = self._recent[-1]
        for judged in islice(reversed(self._recent), 1, None):
            if not belongs(judged.verdict):
                break
            first = judged
        if before == NO_INPUT or (before == SILENCE and scene != NO_INPUT):
            return first.end - STEP_SECONDS
        return first.start if scene in (NO_INPUT, SILENCE) else (first.start + first.end) / 2
