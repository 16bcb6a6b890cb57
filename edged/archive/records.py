"""What is found in recordings. A list of any of these goes into `pandas.DataFrame` as it is.

`start` and `end` are seconds into the recording. `time` is the clock time of the start in
ISO 8601, if the recording tells when it began. An array has no `file` and no `time`.
"""

from dataclasses import dataclass

from edged.base.messages import LevelUnit


@dataclass(frozen=True)
class Span:
    file: str | None
    start: float
    end: float
    time: str | None


@dataclass(frozen=True)
class Scene(Span):
    """A part of the timeline. `confidence` is the scene's mean score over its windows."""

    scene: str
    confidence: float


@dataclass(frozen=True)
class Sound(Span):
    sound: str
    confidence: float


@dataclass(frozen=True)
class WindowScores(Span):
    """The verdict on one window alone, before it is steadied into the timeline."""

    scene: str
    confidence: float
    scores: dict[str, float]


@dataclass(frozen=True)
class Level(Span):
    """A sound level meter's figures, in `unit`."""

    unit: LevelUnit
    laeq: float
    lceq: float
    lzeq: float
    lafmax: float
    lafmin: float
    lcpeak: float
    la10: float
    la50: float
    la90: float
    octaves: dict[str, float]
    clipped: bool
    narrow_band: bool


@dataclass(frozen=True)
class Classification:
    """A whole recording's scene. The lists are None unless they were asked for."""

    file: str | None
    scene: str
    best: str | None
    confidence: float
    scores: dict[str, float]
    reason: str | None
    time: str | None
    seconds: float
    rate: int
    timeline: list[Scene] | None = None
    sounds: list[Sound] | None = None
    windows: list[WindowScores] | None = None
    levels: list[Level] | None = None
