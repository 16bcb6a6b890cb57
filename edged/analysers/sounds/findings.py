"""What the sounds analyser finds. Times are seconds on the caller's axis."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SoundChange:
    """A sound began or ended at `time`. An end is known only a few seconds after it."""

    sound: str
    on: bool
    time: float


@dataclass(frozen=True, slots=True)
class SoundSpan:
    """A finished sound, with its highest confidence and the input's highest sample during it."""

    sound: str
    start: float
    end: float
    confidence: float
    peak_dbfs: float
