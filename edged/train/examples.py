"""Labelled windows: what every classifier learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edged.dsp.arithmetic import Array
from edged.features.pipeline import Window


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


def summaries(windows: Sequence[Window], plugins: Sequence[str]) -> Array:
    """The summaries of `plugins` side by side, shaped (windows, columns)."""
    return np.hstack([np.array([w.summaries[name] for w in windows]) for name in plugins])
