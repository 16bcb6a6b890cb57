"""Choose the windows to keep: many while the sound is new, and one a minute once it is steady."""

from collections import deque
from dataclasses import replace

import numpy as np

from edged.base.labels import RESERVED
from edged.base.step import STEP_SECONDS
from edged.dsp.arithmetic import Array
from edged.teach.example import Row
from edged.teach.moment import Moment, Syllabus
from edged.teach.unnamed.summaries import Summary

LONGEST_INTERVAL_SECONDS = 60
_INTERVAL_PER_AGE = 0.25
"""The wait for the next window, as a share of how long the sound has been steady."""
_SECONDS_PER_CREDIT, _MAX_CREDIT = 50, 360
"""Each window costs a credit. This bounds a day's writes however much the sound changes."""
_CHANGE_DB = 4.0


class Sampler:
    def __init__(self) -> None:
        self.starved = False
        """Whether the station computes no window that an example could hold."""
        self._credit = float(_MAX_CREDIT)
        self._backgrounds: deque[Array] = deque(maxlen=3)
        self._newest: tuple[Summary, Array, str | None] | None = None
        """The summary that stands for the present sound, with its background and its label."""
        self._steady_seconds = self._waited_seconds = 0.0

    def hear(self, moment: Moment, syllabus: Syllabus, by_starter: bool) -> Summary | None:
        """A new summary, if one is due. Until the sound changes, its `end` keeps moving."""
        self._credit = min(self._credit + moment.seconds / _SECONDS_PER_CREDIT, _MAX_CREDIT)
        if not moment.is_sound:
            self.interrupt()
            return None
        window, verdict = moment.step.window, moment.verdict
        label = verdict.scene if verdict and verdict.scene not in RESERVED else None
        own_label = None if by_starter else label
        self._backgrounds.append(window.background)
        self._steady_seconds += moment.seconds
        self._waited_seconds += moment.seconds
        self._follow(moment.at, own_label)
        if not self._is_due(syllabus.window_seconds):
            return None
        summaries = {
            name: window.summaries[key]
            for name, key in syllabus.shared_with(moment).items()
            if key in window.summaries
        }
        self.starved = not summaries or abs(window.seconds - syllabus.window_seconds) > STEP_SECONDS
        if self.starved:
            return None
        start = moment.at - window.seconds
        guess = label if by_starter else verdict.sounds_like if verdict else None
        row = Row.of(replace(window, summaries=summaries))
        summary = Summary(start, moment.at, own_label is not None, guess, row)
        if self._newest:
            self._newest[0].end = start
        self._newest = summary, self._background(), own_label
        self._credit, self._waited_seconds = self._credit - 1, 0.0
        return summary

    def interrupt(self) -> None:
        self._backgrounds.clear()
        self._newest, self._steady_seconds, self._waited_seconds = None, 0.0, 0.0

    def _follow(self, at: float, label: str | None) -> None:
        if self._newest is None:
            return
        summary, background, its_label = self._newest
        clock_was_set = abs(at - summary.end) > 5 * STEP_SECONDS
        moved = np.abs(self._background() - background).mean() > _CHANGE_DB
        if moved or label != its_label or clock_was_set:
            self._newest, self._steady_seconds, self._waited_seconds = None, 0.0, 0.0
        else:
            summary.end = at

    def _is_due(self, window_seconds: int) -> bool:
        """No two windows overlap, and none reaches back over a change."""
        interval = min(self._steady_seconds * _INTERVAL_PER_AGE, LONGEST_INTERVAL_SECONDS)
        return self._credit >= 1 and self._waited_seconds >= max(interval, window_seconds)

    def _background(self) -> Array:
        """The median of the last three steps, so that a passing sound does not move it."""
        ordered = np.sort(np.array(self._backgrounds), axis=0)
        return np.asarray(ordered[len(ordered) // 2])
