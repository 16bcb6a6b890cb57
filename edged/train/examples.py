"""Labelled windows: what every classifier learns from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window

Condition: TypeAlias = Literal["tones", "microphone", "camera"]
"""How a copy was altered. "tones" adds hum and whine, but leaves the microphone as it was."""


@dataclass(frozen=True)
class Copy:
    """The windows of an altered piece of a clip, with times on the clip's axis."""

    condition: Condition
    windows: list[Window]


@dataclass(frozen=True)
class Clip:
    """The windows of one file, or one span of it, or one taught example, in order of time.

    They include the short windows at its start. Clips of one `group` come from one recording and
    never go on both sides of a split. `digest` identifies the audio, if there was a file.
    """

    label: str
    group: str
    windows: Sequence[Window]
    digest: str | None = None
    copies: Sequence[Copy] = ()

    def part(self, indices: Collection[int]) -> Self:
        """Only these of its windows, and those of its copies that end at the same times."""
        windows = [self.windows[index] for index in indices]
        ends = {round(window.end) for window in windows}
        copies = [
            replace(copy, windows=kept)
            for copy in self.copies
            if (kept := [window for window in copy.windows if round(window.end) in ends])
        ]
        return replace(self, windows=windows, copies=copies)


def summaries(windows: Sequence[Window], plugins: Sequence[str]) -> Array:
    """The summaries of `plugins` side by side, shaped (windows, columns)."""
    return np.hstack([np.array([w.summaries[name] for w in windows]) for name in plugins])
