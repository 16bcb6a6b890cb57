"""Turn a sound's confidence in each step into a steady ON and OFF."""

from dataclasses import replace

from edged.analysers.sounds.findings import SoundChange, SoundSpan
from edged.analysers.sounds.names import LASTING_SOUNDS

MISSED_STEPS = 2
"""A sound ends after this many steps without it, so a short pause does not split it."""
LONG_SECONDS = 6
"""A sound that has lasted this long may miss one step more."""
LASTING_MISSED_STEPS = 4


class Switch:
    """The state of one sound."""

    def __init__(self) -> None:
        self._span: SoundSpan | None = None
        self._missed = 0

    @property
    def on(self) -> bool:
        return self._span is not None

    def heard(self, part: SoundSpan) -> list[SoundChange]:
        """The sound is in this step, in `part`."""
        self._missed = 0
        if self._span is None:
            self._span = part
            return [SoundChange(part.sound, True, part.start)]
        self._span = replace(
            self._span,
            end=part.end,
            confidence=max(self._span.confidence, part.confidence),
            peak_dbfs=max(self._span.peak_dbfs, part.peak_dbfs),
        )
        return []

    def missed(self) -> list[SoundChange | SoundSpan]:
        """The sound is not in this step."""
        if self._span is None:
            return []
        self._missed += 1
        is_long = self._span.end - self._span.start >= LONG_SECONDS
        limit = (
            LASTING_MISSED_STEPS if self._span.sound in LASTING_SOUNDS else MISSED_STEPS + is_long
        )
        return self.close() if self._missed >= limit else []

    def close(self) -> list[SoundChange | SoundSpan]:
        span, self._span = self._span, None
        return [SoundChange(span.sound, False, span.end), span] if span else []
