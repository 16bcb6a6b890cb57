"""What a station tells its outputs. Each struct is the JSON payload that users see.

Times are ISO 8601 in UTC. `epoch` and `seq` are filled in by the journal, which numbers each kind
of event separately for each input.
"""

from typing import Literal, Protocol, TypeAlias

import msgspec

LevelUnit: TypeAlias = Literal["dBFS", "dB SPL"]


class State(msgspec.Struct, frozen=True, kw_only=True):
    """The scene after each step, and every few seconds while the input is lost."""

    time: str
    scene: str
    confidence: float
    scores: dict[str, float]
    since: str
    level_dbfs: float | None
    model: str
    best: str | None
    reason: str | None
    sounds_like: str | None = None
    """The starter's broad label, when no taught label fits."""
    changing: bool = False
    """Whether `scene` is being held while the newest audio points elsewhere."""


class SceneEvent(msgspec.Struct, frozen=True, kw_only=True):
    """A change of scene. It comes just before the first `State` of the new scene."""

    epoch: str = ""
    seq: int = 0
    time: str
    scene: str
    previous: str | None
    previous_seconds: float | None


class SoundState(msgspec.Struct, frozen=True):
    """A sound has begun or ended."""

    sound: str
    on: bool


class SoundEvent(msgspec.Struct, frozen=True, kw_only=True):
    """A finished sound, which began at `time`."""

    epoch: str = ""
    seq: int = 0
    time: str
    sound: str
    seconds: float
    confidence: float
    peak_dbfs: float


class Levels(msgspec.Struct, frozen=True, kw_only=True):
    """A sound level meter's figures for an interval that began at `time`, in `unit`.

    `seconds` is how much of the interval was heard. `octaves` go by their nominal centre in hertz.
    `energy_by_scene` and `energy_by_sound` are shares, from 0 to 1, of the A-weighted energy.
    """

    epoch: str = ""
    seq: int = 0
    time: str
    seconds: float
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
    energy_by_scene: dict[str, float] = {}
    energy_by_sound: dict[str, float] = {}


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True):
    """What a station may say. It comes at the start, and again before anything new is said."""

    labels: tuple[str, ...]
    sounds: tuple[str, ...] = ()
    level_unit: LevelUnit | None = None
    """None while levels are turned off."""


class Teaching(msgspec.Struct, frozen=True, kw_only=True):
    """The state of teaching. `message` is the newest outcome, for people."""

    state: Literal["idle", "listening", "training"] = "idle"
    message: str = ""
    ok: bool = True
    labels: tuple[str, ...] = ()
    accuracy: float | None = None
    optimistic: bool | None = None


class InputHealth(msgspec.Struct, frozen=True, kw_only=True):
    state: Literal["starting", "ok", "lost"] = "starting"
    reason: str | None = None
    source: str
    rate: int | None = None
    channels: int | None = None
    layout: str | None = None
    bandwidth_hz: float | None = None


class BrokerHealth(msgspec.Struct, frozen=True):
    url: str
    connected: bool


class Health(msgspec.Struct, frozen=True, kw_only=True):
    """Each minute, and when the condition changes. `notes` are limits that are not faults."""

    time: str
    ok: bool
    problems: tuple[str, ...]
    notes: tuple[str, ...] = ()
    input: InputHealth
    plugins: tuple[str, ...]
    plugin_errors: dict[str, str]
    dropped_seconds: float
    broker: BrokerHealth | None
    backlog: int
    dropped_events: int
    cpu_percent: float
    memory_mb: float
    uptime_seconds: int
    version: str
    model: str
    model_digest: str
    model_origin: Literal["configured", "taught", "fleet"]
    location: dict[str, str] = {}
    teaching: Teaching


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """A station's snapshot, for `edged status`, the page and metrics.

    `inputs` names every input of the daemon. `sounds` says of each sound whether it is on.
    """

    name: str
    version: str
    inputs: tuple[str, ...]
    labels: tuple[str, ...]
    page: str | None
    state: State | None
    sounds: dict[str, bool]
    levels: Levels | None
    health: Health


Event: TypeAlias = SceneEvent | SoundEvent | Levels
"""The messages that outlive an absent broker."""

Message: TypeAlias = Event | State | SoundState | Vocabulary | Teaching | Health


class Output(Protocol):
    """Takes one station's messages, on that station's thread."""

    def take(self, message: Message) -> None:
        """Returns at once: it waits for neither the disk nor the network."""

    def close(self) -> None:
        """Nothing is taken after this."""
