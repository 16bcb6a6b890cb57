"""Measure, store and recall the sound pressure level that an input's full scale stands for."""

import queue
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from edged.analysers.levels.analyser import measure
from edged.base.files import write_atomically
from edged.errors import EdgedError, UsageError
from edged.features.pipeline import Step
from edged.inputs.capture.settings import InputSettings

FILE = "calibration.json"
FORMAT = 1
STEPS = 3
WAIT_SECONDS = 20.0
STEADY_DB = 2.0
"""The most that the level may differ between steps."""
_PISTONPHONE_OCTAVE = "250"
_PURE_TONE_DB = 0.2
"""An octave that is this near the whole level holds all of the sound."""


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    """With no `db`, the calibration is removed."""

    db: Annotated[float, msgspec.Meta(ge=20, le=160)] | None


class _Stored(msgspec.Struct, frozen=True):
    format: int
    source: str
    channels: tuple[int, ...]
    full_scale_db: float


class Calibration:
    """`command` runs on its caller's thread, which waits for the audio and does the writing."""

    def __init__(self, state_dir: Path, settings: InputSettings) -> None:
        self.input = settings
        self.problem: str | None = None
        self._path = state_dir / FILE
        self._stored = self._read()
        self._listeners: list[queue.SimpleQueue[Step]] = []

    @property
    def full_scale_db(self) -> float | None:
        """None unless these very channels of this very source have been calibrated."""
        stored, here = self._stored, (self.input.name, self.input.channels)
        return stored.full_scale_db if stored and (stored.source, stored.channels) == here else None

    @property
    def note(self) -> str | None:
        if self._stored and self.full_scale_db is None:
            return "The calibration is not used, as it is of another source or other channels."
        return None

    def hear(self, step: Step) -> None:
        for steps in self._listeners.copy():
            steps.put(step)

    def command(self, arguments: dict[str, Any]) -> dict[str, float | None]:
        try:
            db = msgspec.convert(arguments, _Request, strict=False).db
        except msgspec.ValidationError as error:
            raise UsageError(f"calibrate takes a level from 20 to 160 dB: {error}") from error
        heard_dbfs = stored = None
        if db is not None:
            heard_dbfs = _steady_level(self._next_steps())
            full_scale_db = round(db - heard_dbfs, 2)
            stored = _Stored(FORMAT, self.input.name, self.input.channels, full_scale_db)
        try:
            self._write(stored)
        except OSError as error:
            raise EdgedError(f"{self._path}: {error.strerror}. Nothing was changed.") from error
        self._stored, self.problem = stored, None
        return {"heard_dbfs": heard_dbfs, "full_scale_db": self.full_scale_db}

    def _next_steps(self) -> list[Step]:
        """The first step to come began before the command, and is passed over."""
        steps: queue.SimpleQueue[Step] = queue.SimpleQueue()
        self._listeners.append(steps)
        try:
            return [steps.get(timeout=WAIT_SECONDS / STEPS) for _ in range(STEPS + 1)][1:]
        except queue.Empty:
            source = self.input.name
            raise EdgedError(f"no audio comes from {source}. Nothing was changed.") from None
        finally:
            self._listeners.remove(steps)

    def _read(self) -> _Stored | None:
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError, UnicodeError):
            stored = None
        if stored and stored.format == FORMAT:
            return stored
        self.problem = f"{self._path} is damaged or from a newer release. Calibrate again."
        return None

    def _write(self, stored: _Stored | None) -> None:
        if stored:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path, msgspec.json.encode(stored))
        else:
            self._path.unlink(missing_ok=True)


def _steady_level(steps: list[Step]) -> float:
    """The level in dBFS: A-weighted, as a meter shows it, unless it is a pistonphone's tone."""
    if not all(step.window.signal.has_sound for step in steps):
        raise EdgedError("the input gives only zeros. Check that it is not muted.")
    readings = [measure(step.pcm, step.rate) for step in steps]
    if any(reading.clipped for reading in readings):
        raise EdgedError("the sound clips. Lower the capture gain, and calibrate again.")
    is_pistonphone = all(
        one.lzeq - one.octaves[_PISTONPHONE_OCTAVE] < _PURE_TONE_DB for one in readings
    )
    levels = np.array([one.lceq if is_pistonphone else one.laeq for one in readings])
    if np.ptp(levels) > STEADY_DB:
        raise EdgedError(
            f"the level moved by {np.ptp(levels):.1f} dB while it was measured. "
            "Play a steady tone or noise, and calibrate again."
        )
    return round(float(10 * np.log10(np.mean(10 ** (levels / 10)))), 2)
